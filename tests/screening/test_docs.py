import doctest
import re
import shlex
from pathlib import Path

import pytest
import typer

from lumina_app.cli.app import app, run
from lumina_engine.io.samples import find_case
from lumina_engine.study import columns

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("name", ["python-api", "outages", "verdicts", "long-runs", "models"])
def test_the_examples_run(name):
    page = str(DOCS / f"{name}.md")
    result = doctest.testfile(page, False, optionflags=doctest.ELLIPSIS, encoding="utf-8")
    assert result.attempted
    assert not result.failed


def test_every_column_is_documented_as_it_is_defined():
    page = (DOCS / "verdicts.md").read_text(encoding="utf-8")
    for table in (*columns.STORED.values(), columns.VERIFICATION, columns.DERIVED):
        for name, column in table.items():
            assert f"| `{name}` | {column.unit} | {column.meaning} |" in page


def test_every_option_of_screen_is_documented():
    page = (DOCS / "cli.md").read_text(encoding="utf-8")
    screen = typer.main.get_command(app).commands["screen"]
    options = [name for parameter in screen.params for name in parameter.opts if name[0] == "-"]
    assert len(options) > 20
    assert [name for name in options if f"`{name}" not in page] == []


def test_the_first_study_shows_what_its_page_says(tmp_path, monkeypatch, capsys):
    page = (DOCS / "first-study.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "110")
    for language, text in blocks:
        if language == "matlab":
            Path("upgraded.m").write_text(find_case("case118").read_text() + text)
        elif language == "sh":
            for _, *words in (shlex.split(line, comments=True) for line in text.splitlines()):
                if words[0] not in ("verify", "finetune"):  # slow, and tested on their own
                    assert run(words) == 0
            printed = capsys.readouterr().out
        else:
            assert text in printed
    assert Path("report.html").exists()
