"""Whole-grid signs of trouble, from which the model rates a scenario's risk and places it."""

from dataclasses import dataclass

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network.model import Network
from lumina_engine.network.physics import in_service, output_limits
from lumina_engine.network.state import Conditions
from lumina_engine.solver.limits import Operation, broken, worst_first
from lumina_engine.solver.opf_solver import OUTAGE_ALLOWANCE
from lumina_engine.solver.problems.feasibility_cuts import FeasibilityCuts, heaviest
from lumina_engine.solver.results import Family, Flow, Verdict
from lumina_engine.surrogate.ops import Array

SIGNALS = 13
NEAR = 0.01  # the share of the load at which a slack stops being small


@dataclass(frozen=True, eq=False)
class RiskIndicators:
    signals: Array  # [1, signal, scenario]
    slack: Floats  # how far, as a share, loads can rise beyond the margin
    verdict: Ints  # if it is flagged
    bus: Ints
    family: Ints


def risk_indicators(
    network: Network,
    conditions: Conditions,
    cuts: FeasibilityCuts,
    margin_pct: float,
    flows: tuple[Flow, Flow] | None,
) -> RiskIndicators:
    """`flows` are the power flows before and after an outage, at the same dispatch."""
    count, level, on = len(conditions), 1 + margin_pct / 100, in_service(network, conditions)
    load = conditions.pd.sum(axis=1, where=on.buses)
    least, most = (limit.sum(axis=1) for limit in output_limits(network, conditions))
    size = np.maximum(np.abs(load), 1e-6)
    surplus = (load - least) / size
    # Total capacity is one more cut, and the only one where no other was found.
    demand, offer = (
        np.c_[np.broadcast_to(side, (count, len(cuts))), total / size]
        for side, total in zip(cuts.balance(network, conditions), (load, most), strict=True)
    )
    slacks = offer - level * demand
    nearest, slack = slacks.argmin(axis=1), slacks.min(axis=1)
    bus, family = np.r_[cuts.bus, -1][nearest], np.r_[cuts.family, Family.GEN_P][nearest]
    unraised = (offer - demand).min(axis=1)
    verdict = np.where(np.minimum(unraised, surplus) < 0, Verdict.INFEASIBLE, Verdict.TIGHT)
    bus[surplus < slack], family[surplus < slack] = -1, Family.GEN_P

    after = np.zeros((5, count))
    if flows is not None:
        after, broken_bus, broken_family = _after_outage(network, conditions, *flows)
        verdict[verdict == Verdict.TIGHT] = Verdict.NEEDS_ACTION
        bus, family = (
            np.where(verdict == Verdict.NEEDS_ACTION, new, old)
            for new, old in ((broken_bus, bus), (broken_family, family))
        )
    shares = np.array([slack, unraised, slacks[:, -1], surplus])
    rest = [
        np.clip(slack / NEAR, -10, 10) / 3,
        margin_pct / 3,
        _any_lost(on.branches, network.branch_on),
        _any_lost(on.gens, network.gen_on),
    ]
    signals = np.vstack(
        [np.arcsinh(shares.clip(-1, 1) / NEAR) / 2, *np.broadcast_arrays(*rest), after]
    )
    return RiskIndicators(signals[None].astype(np.float32), slack, verdict, bus, family)


def _any_lost(on: Bools, in_case: Bools) -> Bools:
    return np.asarray((in_case & ~on).any(axis=1))


def _after_outage(
    network: Network, conditions: Conditions, before: Flow, after: Flow
) -> tuple[Floats, Ints, Ints]:
    """Only what the outage adds counts: the predicted dispatch may itself be a little over."""
    buses, known = network.buses, before.solved & after.solved
    with np.errstate(invalid="ignore"):
        thermal = after.loading_pct - np.maximum(before.loading_pct, 100)
        vm, was = after.point.vm, before.point.vm
        voltage = np.maximum(vm - np.maximum(was, buses.vmax), np.minimum(was, buses.vmin) - vm)
    excesses = [
        (excess.max(axis=1, where=counts, initial=-np.inf) / OUTAGE_ALLOWANCE[family] - 1)
        for excess, counts, family in (
            (thermal, known[:, None], Family.THERMAL),
            (voltage, known[:, None] & (vm > 0), Family.VOLTAGE),
        )
    ]
    levels = [np.where(known, np.arcsinh(x).clip(-6, 6) / 2, 0) for x in excesses]
    operation = Operation(network, conditions, after.point, after.loading_pct)
    limits = worst_first(broken(operation, OUTAGE_ALLOWANCE), network.base_mva)
    signals = np.array([*levels, np.maximum(*levels), known, before.solved & ~after.solved])
    return signals, *heaviest(network, limits, len(conditions))
