"""An entry in the applications menu."""

import os
import plistlib
import re
import shlex
import sys
from pathlib import Path

from platformdirs import user_data_path

from lumina_engine.atomic import replacing
from lumina_engine.processes import module_command

ICON = Path(__file__).with_name("icon.svg")


def install_launcher(platform: str = sys.platform) -> Path:
    install = {"win32": _windows, "darwin": _macos}.get(platform, _freedesktop)
    return install(module_command("lumina_app.desktop"))


def _freedesktop(command: list[str]) -> Path:
    entry = {
        "Type": "Application",
        "Name": "Lumina",
        "Comment": "Screen power grid scenarios",
        "Exec": " ".join(map(_exec_argument, command)).replace("\\", "\\\\"),
        "Icon": str(ICON).replace("\\", "\\\\"),
        "Terminal": "false",
        "Categories": "Science;Engineering;",
    }
    text = "[Desktop Entry]\n" + "".join(f"{key}={value}\n" for key, value in entry.items())
    return _write(user_data_path() / "applications" / "lumina-app.desktop", text.encode())


def _exec_argument(text: str) -> str:
    """Quoted as the Desktop Entry Specification asks."""
    return '"' + re.sub(r'(["`$\\])', r"\\\1", text).replace("%", "%%") + '"'


def _macos(command: list[str]) -> Path:
    bundle = Path.home() / "Applications" / "Lumina.app"
    details = {"CFBundleName": "Lumina", "CFBundleExecutable": "lumina", "LSUIElement": True}
    _write(bundle / "Contents" / "Info.plist", plistlib.dumps(details))
    script = f'#!/bin/sh\ncd "$HOME" && exec {shlex.join(command)}\n'
    _write(bundle / "Contents" / "MacOS" / "lumina", script.encode()).chmod(0o755)
    return bundle


def _windows(command: list[str]) -> Path:
    menu = Path(os.environ["APPDATA"]) / "Microsoft" / "Windows" / "Start Menu" / "Programs"
    line = " ".join(f'"{part}"' for part in command).replace("%", "%%")
    script = f'@chcp 65001 >nul\r\n@start "Lumina" /min /d "%USERPROFILE%" {line}\r\n'
    return _write(menu / "Lumina.cmd", script.encode())


def _write(path: Path, content: bytes) -> Path:
    with replacing(path) as draft:
        draft.write_bytes(content)
    return path
