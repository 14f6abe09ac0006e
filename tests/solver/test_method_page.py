import doctest
from pathlib import Path


def test_the_example_runs():
    page = Path(__file__).parents[2] / "docs" / "method.md"
    result = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert result.attempted
    assert not result.failed
