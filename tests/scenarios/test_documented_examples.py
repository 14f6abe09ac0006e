import doctest
import re
from pathlib import Path

import pytest

from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.contingencies.reader import read_contingencies
from lumina_engine.io.sweeps.reader import read_sweep

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    ("page", "case", "reader", "sizes"),
    [
        ("sweeps.md", "case14", read_sweep, [2, 2, 2]),
        ("contingency-files.md", "case118", read_contingencies, [4, 2]),
    ],
)
def test_the_examples_read(tmp_path, page, case, reader, sizes):
    found = []
    for example in re.findall(r"```csv\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL):
        (tmp_path / "example.csv").write_text(example)
        found.append(len(reader(tmp_path / "example.csv", read_case(case))))
    assert found == sizes


def test_the_worked_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = str(DOCS / "sweeps.md")
    result = doctest.testfile(page, False, optionflags=doctest.ELLIPSIS, encoding="utf-8")
    assert result.attempted and not result.failed
