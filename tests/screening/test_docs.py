import doctest
from pathlib import Path

import typer

from lumina_app.cli.app import app
from lumina_engine.screening import columns

DOCS = Path(__file__).parents[2] / "docs"


def test_the_api_examples_run():
    page = str(DOCS / "python-api.md")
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
