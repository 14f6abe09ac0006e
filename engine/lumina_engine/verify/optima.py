"""The checks that rest on `runopp`: can pandapower do better than the run says anyone can?

Its optimum is local too. So one that is worse than ours decides nothing, and one that is better
counts only once a power flow has shown it to meet every limit.
"""

from collections.abc import Iterator
from typing import NamedTuple

from lumina_engine.network.model import Network
from lumina_engine.network.state import Point
from lumina_engine.verify import units
from lumina_engine.verify.comparison import COST_TOLERANCE
from lumina_engine.verify.limit_values import LimitValues
from lumina_engine.verify.optimiser import optimise
from lumina_engine.verify.pandapower_net import PandapowerNet
from lumina_engine.verify.reported_row import ReportedRow, at_point
from lumina_engine.verify.result import Check, Outcome, Value

HEADROOM_TOLERANCE = 0.1  # points
RELIEF_TOLERANCE = 0.01, 1e-4  # a share of the relief, plus p.u.
_MOST_TELLING = "disagrees", "confirmed", "inconclusive"


class OptimumTest(NamedTuple):
    """The run's figure, and a unit set whose least cost is that figure times `price`."""

    value: Value
    unit_set: units.UnitSet
    price: float
    tolerance: float
    verdict_stands: str = ""  # what to say if a better figure is still above zero


def optimum_checks(pandapower_net: PandapowerNet, reported: ReportedRow) -> Iterator[Check]:
    """From a flat start and from dispatches at loads nearby. The most telling outcome counts."""
    point = reported.held or reported.optimum or reported.corrected
    case = at_point(reported.case, point) if point else reported.case
    for test in _optimum_tests(reported):
        checks = [
            _tested_from(pandapower_net, case, test, start) for start in [None, *reported.starts]
        ]
        ranks = [
            (_MOST_TELLING.index(check.outcome), test.price * (check.values[0].pandapower or 0.0))
            for check in checks
        ]
        yield checks[ranks.index(min(ranks))]


def _optimum_tests(reported: ReportedRow) -> Iterator[OptimumTest]:
    case, stored = reported.case, reported.stored
    if stored["verdict"] == "infeasible":
        shed, spill, mvar = (stored[c] or 0.0 for c in ("shed_mw", "surplus_mw", "relief_mvar"))
        relief, (share, floor) = shed + spill + units.MVAR_WEIGHT * mvar, RELIEF_TOLERANCE
        name, unit = ("Least weighted relief", "") if mvar else ("Least relief", "MW")
        # No better relief could have more MVAr than this.
        unit_set = units.with_relief(case, 2 * relief / units.MVAR_WEIGHT if mvar else 0.0)
        tolerance = share * relief + floor * case.base_mva
        stands = " Both find it infeasible; only the amount differs."
        value = Value(name, unit, None, relief, None)
        yield OptimumTest(value, unit_set, units.RELIEF_PRICE, tolerance, stands)
        return
    if stored["moved_mw"] and reported.flow and reported.flow.point:
        (share, floor), value = (
            RELIEF_TOLERANCE,
            Value("Least move", "MW", None, stored["moved_mw"], None),
        )
        tolerance = share * stored["moved_mw"] + floor * case.base_mva
        yield OptimumTest(
            value, units.with_moves(case, reported.flow.point), units.RELIEF_PRICE, tolerance
        )
    if reported.optimum is None:
        return
    if case.gens.p_cost:
        value = Value("Least cost", "$/h", None, stored["cost"], None)
        tolerance = COST_TOLERANCE * abs(stored["cost"] or 0.0) + 0.01
        yield OptimumTest(value, units.units_of(case), 1.0, tolerance)
    headroom = stored["headroom_pct"]
    if (
        headroom is not None
        and headroom < reported.headroom_ceiling_pct
        and case.buses.pd[case.bus_on].any()
    ):
        value = Value("Headroom", "%", None, headroom, None)
        unit_set = units.with_growth(case, headroom + 5)
        yield OptimumTest(value, unit_set, -units.HEADROOM_WORTH, HEADROOM_TOLERANCE)


def _tested_from(
    pandapower_net: PandapowerNet, case: Network, test: OptimumTest, start: Point | None
) -> Check:
    value, name = test.value, test.value.name.lower()

    def check(outcome: Outcome, detail: str) -> Check:
        return Check(name, outcome, detail, (value,), essential=False)

    optimum = optimise(pandapower_net, case, test.unit_set, start)
    if optimum is None:
        return check("inconclusive", f"Its optimiser did not converge on the {name}.")
    theirs = optimum.cost / test.price
    value = value._replace(pandapower=theirs)
    found = f"{value.spelt(theirs)} {value.unit}".rstrip()
    if value.solved is None:
        return check("inconclusive", f"pandapower's optimiser found a {name} of {found}.")
    if abs(theirs - value.solved) <= test.tolerance:
        return check("confirmed", f"Its optimiser finds the same {name}.")
    if optimum.cost > value.solved * test.price:
        return check("inconclusive", f"Its optimiser stopped at a poorer {name}, {found}.")
    state = pandapower_net.flow(case, test.unit_set, optimum.output, optimum.voltage, as_given=True)
    if state is None or LimitValues(case, test.unit_set, state).faults():
        return check("inconclusive", f"Its optimiser's {name}, {found}, breaks a limit.")
    ours = value.spelt(value.solved)
    stands = test.verdict_stands if theirs > test.tolerance else ""
    return check("disagrees", f"pandapower's {name} is {found}, where the run has {ours}.{stands}")
