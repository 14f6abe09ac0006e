"""What must not change an answer."""

import pickle
from dataclasses import fields, replace

import numpy as np
import pytest

from benchmarks.common import pglib_case, varied
from lumina_engine.arrays import take
from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.state import Conditions
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.results import Verdict

ROWS = 40


@pytest.fixture(scope="module")
def study():
    case = read_case(pglib_case("118_ieee"))
    loads = varied(case, np.linspace(1.1, 1.45, ROWS), spread=0.05)
    solver = OpfSolver(case, loads)
    found = answers(solver.assess(loads))
    assert set(found[:, 0]) == {Verdict.OK, Verdict.TIGHT, Verdict.INFEASIBLE}
    return solver, loads, found


def answers(assessment):
    shed = np.bincount(assessment.relief.row, assessment.relief.shed_mw, len(assessment.verdict))
    return np.c_[
        assessment.verdict, assessment.cause, assessment.optimum.cost, assessment.headroom_pct, shed
    ]


def close_to(found):
    return pytest.approx(found, rel=1e-4, abs=5e-3, nan_ok=True)


@pytest.mark.parametrize("seed", range(3))
def test_order_and_company_change_no_digit(study, seed):
    solver, loads, found = study
    rows = np.random.default_rng(seed).permutation(ROWS)[: (ROWS, 11, 1)[seed]]
    np.testing.assert_array_equal(answers(solver.assess(take(loads, rows))), found[rows])


def test_a_pickled_prover_changes_no_digit(study):
    solver, loads, found = study
    np.testing.assert_array_equal(answers(pickle.loads(pickle.dumps(solver)).assess(loads)), found)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("poison", [np.nan, np.inf, 1e300])
def test_a_hopeless_scenario_fails_alone(study, poison):
    solver, loads, found = study
    pd = loads.pd.copy()
    pd[3, 7] = poison
    poisoned = answers(solver.assess(replace(loads, pd=pd)))
    assert poisoned[3, 0] in (Verdict.UNRESOLVED, Verdict.INFEASIBLE)
    np.testing.assert_array_equal(np.delete(poisoned, 3, axis=0), np.delete(found, 3, axis=0))


def test_warm_and_flat_starts_agree(study):
    solver, loads, found = study
    assert answers(OpfSolver(solver.network).assess(loads)) == close_to(found)


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_buses_units_and_branches_does_not_matter(study, seed):
    solver, loads, found = study
    case, random = solver.network, np.random.default_rng(seed)
    order = random.permutation(len(case.buses))
    place = np.argsort(order)
    gens, branches = (shuffled(part, random) for part in (case.gens, case.branches))
    other = replace(
        case,
        buses=replace(take(case.buses, order), number=random.permutation(900)[:118] + 1),
        gens=replace(gens, bus=place[gens.bus]),
        branches=replace(
            branches, from_bus=place[branches.from_bus], to_bus=place[branches.to_bus]
        ),
    )
    moved = Conditions(loads.pd[:, order], loads.qd[:, order])
    assert answers(OpfSolver(other, moved).assess(moved)) == close_to(found)


def shuffled(table, random):
    order = random.permutation(len(table))
    tuples = (f.name for f in fields(table) if isinstance(getattr(table, f.name), tuple))
    listed = {name: tuple(getattr(table, name)[i] for i in order) for name in tuples}
    return replace(take(table, order), **listed)


def test_an_outage_is_the_case_without_that_element(study):
    solver, loads, _ = study
    case, loads = solver.network, take(loads, np.arange(0, ROWS, 5))
    branch_on, gen_on = np.arange(len(case.branches)) != 40, np.arange(len(case.gens)) != 11
    without = replace(
        case,
        branches=replace(case.branches, status=branch_on),
        gens=replace(case.gens, status=gen_on),
    )
    outaged = replace(loads, branch_on=np.tile(branch_on, (8, 1)), gen_on=np.tile(gen_on, (8, 1)))
    assert answers(solver.assess(outaged)) == close_to(answers(OpfSolver(without).assess(loads)))
