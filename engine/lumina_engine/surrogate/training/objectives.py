"""The paper's three objectives, with r the balance residuals and h the excess over limits:

    mse   the solution's squared error alone
    al    + lambda r + mu h + rho / 2 (r^2 + h^2)       augmented Lagrangian
    vbl   + lambda |r| + mu h                           violation-based Lagrangian

Every term is divided by its size at the model's starting point on that grid, so that grids and
families weigh alike. Each constraint has its own multiplier, raised by dual ascent.
"""

from dataclasses import dataclass, field

import torch

from lumina_engine.surrogate.ops import Array, Arrays
from lumina_engine.surrogate.training.physics import EQUALITIES

OBJECTIVES = ("mse", "al", "vbl")
ASCENT_EVERY = 4  # batches of one grid
ASCENT_RATE = 0.25  # of the penalty
REVIEW_EVERY = 100  # batches
GROWTH, MOST_GROWTH = 1.3, 8.0  # of the penalty: at one review, and in all
ENOUGH_PROGRESS = 0.9
# A violation never averages zero, so the multipliers of those would otherwise grow without end.
FORGETTING = 0.05


@dataclass(eq=False)
class Duals:
    """One grid's multipliers, with the residuals seen since they last moved."""

    scale: dict[str, float]
    values: Arrays = field(default_factory=dict)
    seen: list[Arrays] = field(default_factory=list)


class Objective:
    def __init__(self, kind: str, penalty: float) -> None:
        self.kind, self.penalty, self._first_penalty = kind, penalty, penalty
        self.norm = self.change = 0.0  # of the multipliers that moved last
        self._violations: list[float] = []
        self._reviewed = float("inf")

    def constraint_terms(self, duals: Duals, residuals: Arrays, weight: Array) -> Array:
        """`weight` is each scenario's share of the batch. Also takes any ascent step now due."""
        total, means, violation = torch.zeros((), device=weight.device), {}, 0.0
        for family, residual in residuals.items():
            r = residual / duals.scale[family]
            signed = self.kind == "al" and family in EQUALITIES
            mean, count = (r if signed else r.abs()) @ weight, max(len(r), 1)
            square = (r.square() @ weight).sum() / count
            if family in duals.values:
                total = total + duals.values[family] @ mean / count
            if self.kind == "al":
                total = total + self.penalty / 2 * square
            means[family], violation = mean.detach(), violation + float(square.detach())
        duals.seen.append(means)
        if len(duals.seen) == ASCENT_EVERY:
            self._ascend(duals)
        self._review(violation)
        return total

    def _ascend(self, duals: Duals) -> None:
        steps = []
        for family in duals.seen[0]:
            mean = torch.stack([seen[family] for seen in duals.seen]).mean(0)
            old = duals.values.get(family, torch.zeros_like(mean))
            steps.append(ASCENT_RATE * self.penalty * mean - FORGETTING * old)
            duals.values[family] = old + steps[-1]
        duals.seen.clear()
        self.change = _rms(steps)
        self.norm = _rms(list(duals.values.values()))

    def _review(self, violation: float) -> None:
        """The penalty grows while the violation fails to fall."""
        self._violations.append(violation)
        if len(self._violations) == REVIEW_EVERY:
            median = float(torch.tensor(self._violations).median())
            if median > ENOUGH_PROGRESS * self._reviewed:
                self.penalty = min(self.penalty * GROWTH, MOST_GROWTH * self._first_penalty)
            self._reviewed, self._violations = median, []


def _rms(parts: list[Array]) -> float:
    return float(torch.cat(parts).square().mean().sqrt())
