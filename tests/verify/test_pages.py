import doctest
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["power-flow.md", "verify.md"])
def test_the_example_runs(page):
    path = str(Path(__file__).parents[2] / "docs" / page)
    result = doctest.testfile(path, False, optionflags=doctest.ELLIPSIS, encoding="utf-8")
    assert result.attempted
    assert not result.failed
