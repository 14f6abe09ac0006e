"""Each file in `cases/` has one quirk. `expected.csv` holds MATPOWER 8.1's optimal cost for it."""

import csv
from pathlib import Path

import pytest

from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.state import Conditions
from lumina_engine.solver.opf_solver import OpfSolver

CASES = Path(__file__).parent / "cases"
EXPECTED = list(csv.reader((CASES / "expected.csv").read_text().split()))[1:]


@pytest.mark.parametrize(("name", "cost"), EXPECTED)
def test_optimal_cost_is_matpowers(name, cost):
    case = read_case(CASES / name)
    assert OpfSolver(case).optimise(Conditions.of(case)).cost[0] == pytest.approx(
        float(cost), rel=1e-5
    )
