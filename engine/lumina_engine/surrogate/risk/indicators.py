"""Whole-grid signs of trouble, from which the model rates a scenario's risk and places it."""

from dataclasses import dataclass

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network.model import Network
from lumina_engine.network.physics import in_service, output_limits
from lumina_engine.network.state import Conditions
from lumina_engine.solver.problems.feasibility_cuts import WIDEST, FeasibilityCuts
from lumina_engine.solver.results import Family, Verdict
from lumina_engine.surrogate.ops import Array

SIGNALS = 8
NEAR = 0.01  # the share of the load at which a slack stops being small


@dataclass(frozen=True, eq=False)
class RiskIndicators:
    signals: Array  # [1, signal, scenario]
    slack: Floats  # how far, as a share, loads can rise beyond the margin
    verdict: Ints  # if it is flagged
    bus: Ints
    family: Ints


def risk_indicators(
    network: Network, conditions: Conditions, cuts: FeasibilityCuts, margin_pct: float
) -> RiskIndicators:
    count, level, on = len(conditions), 1 + margin_pct / 100, in_service(network, conditions)
    load = conditions.pd.sum(axis=1, where=on.buses)
    least, most = np.clip(output_limits(network, conditions), -WIDEST, WIDEST).sum(axis=2)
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

    shares = np.array([slack, unraised, slacks[:, -1], surplus])
    rest = [
        np.clip(slack / NEAR, -10, 10) / 3,
        margin_pct / 3,
        _any_lost(on.branches, network.branch_on),
        _any_lost(on.gens, network.gen_on),
    ]
    signals = np.vstack([np.arcsinh(shares.clip(-1, 1) / NEAR) / 2, *np.broadcast_arrays(*rest)])
    return RiskIndicators(signals[None].astype(np.float32), slack, verdict, bus, family)


def _any_lost(on: Bools, in_case: Bools) -> Bools:
    return np.asarray((in_case & ~on).any(axis=1))
