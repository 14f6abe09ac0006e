import doctest
import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize("page", ["cases.md", "contingency-files.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copy(HERE / "cases" / "valley.raw", tmp_path)
    monkeypatch.chdir(tmp_path)
    result = doctest.testfile(str(HERE.parents[1] / "docs" / page), False, encoding="utf-8")
    assert result.attempted
    assert not result.failed
