from pathlib import Path

import pytest

from lumina_engine.io.cases.reader import read_case


@pytest.fixture
def five_buses():
    return read_case(Path(__file__).parents[1] / "grid" / "cases" / "plain.m")
