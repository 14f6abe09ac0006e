import doctest
import re
import shlex
from pathlib import Path

from lumina_app.cli.app import run
from lumina_engine.planning.columns import RANKING

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "planning.md").read_text(encoding="utf-8")


def test_the_worked_study_shows_what_its_page_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "110")
    shown = re.findall(r"^```sh\n(.*)\n```\n\n```\n((?:.*\n)*?)```", PAGE, re.MULTILINE)
    assert len(shown) == 2
    for command, output in shown:
        assert run(shlex.split(command)[1:]) == 0
        assert output in capsys.readouterr().out
    for page in ("planning.md", "export.md"):
        result = doctest.testfile(str(DOCS / page), False, encoding="utf-8")
        assert result.attempted
        assert not result.failed


def test_every_column_of_the_ranking_is_documented_as_it_is_defined():
    for name, column in RANKING.items():
        assert f"| `{name}` | {column.unit} | {column.meaning} |" in PAGE
