"""What a power flow is asked and what it returns. Importing this loads no compiled code."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network.state import Conditions
from lumina_engine.solver.results import Flow, Limits


@dataclass(frozen=True)
class FlowSettings:
    slack: Literal["shared", "single"] = "shared"
    q_limits: bool = True
    # A reference bus holds its voltage, as in other programs, and its units' MVAr limits are only
    # checked. But an optimum may put them right at a limit: there they give way like any others.
    limits_reference: bool = False
    # An optimum leaves many limits exactly met, so the least disturbance nudges some past. These
    # say how far past a limit a power flow may go before it counts.
    tolerance_pct: float = 0.1  # of a rating
    voltage_tolerance: float = 1e-3  # p.u.
    angle_tolerance: float = 0.1  # degrees
    unit_tolerance: float = 1e-3  # of the base power: 0.1 MW or MVAr on a base of 100
    max_voltage_change_pct: float | None = None


class FlowStatus(IntEnum):
    SOLVED = 0
    COLLAPSE = 1  # a continuation towards the row turns back at a nose
    UNRESOLVED = 2


@dataclass(frozen=True, eq=False)
class FlowSummary:
    """One entry for each row. Where a value does not apply it is NaN, and its element is -1."""

    status: Ints
    loadability_pct: Floats  # collapse: the share of the row's load and generation at the nose
    weakest_bus: Ints  # collapse: where the voltage falls fastest at the nose
    lost_load_mw: Floats
    breaks: Bools  # some limit is broken, whether or not `violated` lists it
    max_loading_pct: Floats
    max_loading_branch: Ints
    min_vm: Floats
    min_vm_bus: Ints
    max_vm: Floats
    max_vm_bus: Ints
    max_voltage_change_pct: Floats  # outage rows: the largest, up or down, from the intact flow
    max_voltage_change_bus: Ints
    # [row, 2]: the MW and the MVAr by which a reference bus's units are above their minimum
    reference_room: Floats
    violated: Limits  # by row, each row's worst first; no prices


@dataclass(frozen=True, eq=False)
class FlowResult(Flow):
    summary: FlowSummary
    conditions: Conditions  # with each row's outage, and the buses that lose supply
