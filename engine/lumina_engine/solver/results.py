"""What the solver returns. Importing this loads no compiled code.

Dense arrays are [scenario] or [scenario, element], NaN where a value does not apply. Long tables
have one entry per finding, with `row` the scenario's place in the batch. Elements are 0-based.
"""

from dataclasses import dataclass
from enum import IntEnum

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network.state import Point


class Verdict(IntEnum):
    """Mildest first: a row takes the worst that applies. Files hold the names, never the codes."""

    OK = 0
    TIGHT = 1
    NEEDS_ACTION = 2
    LOAD_LOST = 3
    COLLAPSE = 4
    INFEASIBLE = 5
    UNRESOLVED = 6


class Cause(IntEnum):
    NONE = 0
    CAPACITY = 1
    SURPLUS = 2
    THERMAL = 3
    VOLTAGE = 4
    ANGLE = 5
    REACTIVE = 6


class Family(IntEnum):
    """A kind of constraint, with its element and unit."""

    P_BALANCE = 0  # bus, MW lacking
    Q_BALANCE = 1  # bus, MVAr lacking
    VOLTAGE = 2  # bus, p.u.
    THERMAL = 3  # branch, MVA at the heavier end
    ANGLE = 4  # branch, degrees from its from bus to its to bus
    GEN_P = 5  # generator, MW
    GEN_Q = 6  # generator, MVAr
    VOLTAGE_CHANGE = 7  # bus, percent of its voltage before the outage


class Control(IntEnum):
    """What a corrective action can change, with its element and unit."""

    GEN_MW = 0  # generator, MW
    DC_LINE_MW = 1  # the line's from bus, MW taken there
    VOLTAGE = 2  # a bus with a unit, p.u.
    SHUNT_MVAR = 3  # a bus with a switched shunt, MVAr at 1 p.u.


class Failure(IntEnum):
    """What the solver could not settle."""

    NONE = 0
    NO_CONVERGENCE = 1  # unresolved: neither a dispatch nor a relief was found
    NO_OPTIMUM = 2  # unresolved: it needs no relief, yet no least-cost dispatch was found
    NO_HEADROOM = 3  # unresolved: feasible, but the margin is neither met nor refuted
    NO_SOFT_LIMIT_POINT = 4  # infeasible, but the view that serves the load did not converge
    NO_POWER_FLOW = 5  # unresolved: neither a power flow nor a collapse was found
    NO_LEAST_ACTION = 6  # a dispatch meets every limit, but the nearest one was not found
    NOT_SOUGHT = 7  # the power flow is in trouble, and the study seeks no corrective action


@dataclass(frozen=True, eq=False)
class Limits:
    """Limits that bind or break."""

    row: Ints
    family: Ints
    element: Ints
    upper: Bools  # the upper limit rather than the lower
    value: Floats
    limit: Floats
    price: Floats  # what one more unit of limit is worth; see each field of `Assessment`


@dataclass(frozen=True, eq=False)
class Relief:
    """The least relief, by bus. Every limit holds once a bus's load becomes

    pd - shed_mw + spill_mw,   qd - shed_mvar - added_mvar.
    """

    row: Ints
    bus: Ints
    shed_mw: Floats
    shed_mvar: Floats  # goes with the load, at its power factor
    spill_mw: Floats  # output below the units' minimum, or negative load curtailed
    added_mvar: Floats  # negative where it is absorbed


@dataclass(frozen=True, eq=False)
class Optimum:
    """Least-cost dispatches. Not being solved is no proof of infeasibility."""

    solved: Bools
    cost: Floats  # $/h; NaN where the case has no costs
    point: Point
    price: Floats  # $/MWh at each bus
    loading_pct: Floats  # of each branch's rating at its heavier end; 0 where it has none
    binding: Limits  # voltage, thermal and angle limits, priced in $/h per unit
    iterations: Ints
    attempt: Ints | None = None  # the `Attempt` that settled each row, infeasible ones too


@dataclass(frozen=True, eq=False)
class Flow:
    """Power flows at given set points."""

    solved: Bools
    point: Point
    loading_pct: Floats


@dataclass(frozen=True, eq=False)
class Headroom:
    """How far all loads can rise together."""

    pct: Floats
    limiting: Limits  # priced by their share in ending it; none where it reaches the ceiling
    concave_share: Floats | None = None  # of the solution: see `nonconvexity.py`


@dataclass(frozen=True, eq=False)
class Correction:
    """Operating points after the least corrective action."""

    solved: Bools
    point: Point
    loading_pct: Floats
    moved_mw: Floats  # half the sum of the units' changes; 0 where set points alone do it


@dataclass(frozen=True, eq=False)
class Actions:
    """What the least corrective action changes."""

    row: Ints
    control: Ints
    element: Ints
    before: Floats
    after: Floats


@dataclass(frozen=True, eq=False)
class Assessment:
    """A row starts from its optimum, or from a power flow: at a schedule, or after an outage."""

    verdict: Ints
    cause: Ints  # of an infeasible row, or of what ends a tight row's headroom
    failure: Ints
    optimum: Optimum  # a row that starts from a power flow has one only if it was asked for
    headroom_pct: Floats  # tight rows
    # Tight rows: the limits that end the headroom. Infeasible rows: those that force the relief.
    # Priced by their share. Each row's start with the heaviest of its cause's family.
    limiting: Limits
    relief: Relief
    support: Relief  # infeasible rows that far fewer MVAr alone would cure: only `added_mvar`
    after_relief: Point  # infeasible rows: every limit holds, with the relief applied to the loads
    stressed: Point  # infeasible rows: all load served, whatever breaks; other rows: `before`
    stressed_loading_pct: Floats
    violated: Limits  # what breaks at `stressed`, each row's worst first; no prices
    before: Flow  # the power flow before any action
    violated_before: Limits  # what breaks there
    correction: Correction
    actions: Actions

    @property
    def corrected(self) -> Point:
        return self.correction.point

    @property
    def moved_mw(self) -> Floats:
        return self.correction.moved_mw
