"""The checks that rest on `runopp`: can pandapower do better than the run says anyone can?

Its optimum is local too. So one that is worse than ours decides nothing, and one that is better
counts only once a power flow has shown it to meet every limit.
"""

from collections.abc import Iterator
from typing import NamedTuple

from lumina_engine.grid.network import Network
from lumina_engine.verify import units
from lumina_engine.verify.bridge import Bridge
from lumina_engine.verify.claim import Claim
from lumina_engine.verify.flows import COST_TOLERANCE
from lumina_engine.verify.opinion import Check, Outcome, Value
from lumina_engine.verify.optimiser import optimise
from lumina_engine.verify.readings import Readings

HEADROOM_TOLERANCE = 0.1  # points
RELIEF_TOLERANCE = 0.01, 1e-4  # a share of the relief, plus p.u.


class Contest(NamedTuple):
    """The run's figure, and a fleet whose least cost is that figure times `price`."""

    value: Value
    fleet: units.Fleet
    price: float
    tolerance: float
    verdict_stands: str = ""  # what to say if a better figure is still above zero


def optimum_checks(bridge: Bridge, claim: Claim) -> Iterator[Check]:
    for contest in _contests(claim):
        yield _held(bridge, claim.case, contest)


def _contests(claim: Claim) -> Iterator[Contest]:
    case, stored = claim.case, claim.stored
    if stored["verdict"] == "infeasible":
        shed, spill, mvar = (stored[c] or 0.0 for c in ("shed_mw", "surplus_mw", "relief_mvar"))
        relief, (share, floor) = shed + spill + units.MVAR_WEIGHT * mvar, RELIEF_TOLERANCE
        name, unit = ("Least weighted relief", "") if mvar else ("Least relief", "MW")
        # No better relief could have more MVAr than this.
        fleet = units.with_relief(case, 2 * relief / units.MVAR_WEIGHT if mvar else 0.0)
        tolerance = share * relief + floor * case.base_mva
        stands = " Both find it infeasible; only the amount differs."
        value = Value(name, unit, None, relief, None)
        yield Contest(value, fleet, units.RELIEF_PRICE, tolerance, stands)
        return
    if case.gens.p_cost:
        value = Value("Least cost", "$/h", None, stored["cost"], None)
        tolerance = COST_TOLERANCE * abs(stored["cost"] or 0.0) + 0.01
        yield Contest(value, units.fleet_of(case), 1.0, tolerance)
    headroom = stored["headroom_pct"]
    if (
        headroom is not None
        and headroom < claim.headroom_ceiling_pct
        and case.buses.pd[case.bus_on].any()
    ):
        value = Value("Headroom", "%", None, headroom, None)
        fleet = units.with_growth(case, headroom + 5)
        yield Contest(value, fleet, -units.HEADROOM_WORTH, HEADROOM_TOLERANCE)


def _held(bridge: Bridge, case: Network, contest: Contest) -> Check:
    value, name = contest.value, contest.value.name.lower()

    def check(outcome: Outcome, detail: str) -> Check:
        return Check(name, outcome, detail, (value,), essential=False)

    optimum = optimise(bridge, case, contest.fleet)
    if optimum is None:
        return check("inconclusive", f"Its optimiser did not converge on the {name}.")
    theirs = optimum.cost / contest.price
    value = value._replace(pandapower=theirs)
    found = f"{value.spelt(theirs)} {value.unit}".rstrip()
    if value.solved is None:
        return check("inconclusive", f"pandapower's optimiser found a {name} of {found}.")
    if abs(theirs - value.solved) <= contest.tolerance:
        return check("confirmed", f"Its optimiser finds the same {name}.")
    if optimum.cost > value.solved * contest.price:
        return check("inconclusive", f"Its optimiser stopped at a poorer {name}, {found}.")
    state = bridge.flow(case, contest.fleet, optimum.output, optimum.voltage, as_given=True)
    if state is None or Readings(case, contest.fleet, state).faults():
        return check("inconclusive", f"Its optimiser's {name}, {found}, breaks a limit.")
    ours = value.spelt(value.solved)
    stands = contest.verdict_stands if theirs > contest.tolerance else ""
    return check("disagrees", f"pandapower's {name} is {found}, where the run has {ours}.{stands}")
