"""The menu entry, and the browser that is opened."""

import configparser
import plistlib
import shlex
import stat
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest

from lumina_app.cli.app import run
from lumina_app.desktop import window
from lumina_app.desktop.launcher import install_launcher

PYTHON = "/opt/grid tools/100%/python"
COMMAND = [PYTHON, "-P", "-m", "lumina_app.desktop"]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These use Linux's folders.")


@pytest.fixture(autouse=True)
def private_menu(tmp_path, monkeypatch):
    for name in ("HOME", "XDG_DATA_HOME", "APPDATA"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(sys, "executable", PYTHON)


def test_install_adds_a_desktop_entry(tmp_path):
    assert run(["desktop", "--install"]) == 0
    entry = configparser.ConfigParser(interpolation=None)
    entry.read(tmp_path / "applications" / "lumina-app.desktop")
    assert shlex.split(entry["Desktop Entry"]["Exec"].replace("%%", "%")) == COMMAND
    assert Path(entry["Desktop Entry"]["Icon"]).is_file()


def test_the_macos_bundle_names_its_script():
    contents = install_launcher("darwin") / "Contents"
    name = plistlib.loads((contents / "Info.plist").read_bytes())["CFBundleExecutable"]
    script = contents / "MacOS" / name
    assert script.stat().st_mode & stat.S_IXUSR
    assert shlex.split(script.read_text())[-4:] == COMMAND


def test_the_windows_script_quotes_its_command():
    assert '"/opt/grid tools/100%%/python" "-P"' in install_launcher("win32").read_text()


def test_the_secret_reaches_the_browser_through_a_private_file(monkeypatch):
    commands = []
    monkeypatch.setattr(window.shutil, "which", lambda name: name)
    monkeypatch.setattr(subprocess, "Popen", lambda command, **_: commands.append(command))
    with window.opened_window("http://127.0.0.1:1/hush/"):
        (command,) = commands
        page = Path(url2pathname(urlparse(command[1].removeprefix("--app=")).path))
        assert "hush" not in " ".join(command)
        assert "hush" in page.read_text()
        assert stat.S_IMODE(page.parent.stat().st_mode) == 0o700
    assert not page.exists()
