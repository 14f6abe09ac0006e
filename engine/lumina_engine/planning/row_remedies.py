"""The ways to cure one infeasible row, side by side."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lumina_engine.arrays import take
from lumina_engine.network.labels import bus_label, counted
from lumina_engine.planning.additions import RELATIVE_COST, listed
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.problems.reinforcement import Addition, Reinforcement, prices_of
from lumina_engine.solver.results import Verdict
from lumina_engine.study.solved import Solved

_OFFERS = {
    "Reactive support": (Addition.SUPPLY_MVAR, Addition.ABSORB_MVAR),
    "Uprating": (Addition.UPRATE,),
}
_SPILLED = "generation spilled"
_NAMED = 3
_ITEM = {"remedy": str, "name": str, "amount": float, "unit": str}


@dataclass(frozen=True, eq=False)
class Alternative:
    """The least of one kind of remedy that cures the row on its own."""

    title: str
    items: pl.DataFrame  # `remedy`, `name`, `amount` and `unit`, the largest first

    @property
    def total(self) -> str:
        """`150.0 MVAr`."""
        unit = pl.when(remedy=_SPILLED).then(pl.lit("MW spilled")).otherwise("unit")
        sums = self.items.group_by(unit, maintain_order=True).agg(pl.sum("amount"))
        return " and ".join(f"{_shown(amount)} {unit}" for unit, amount in sums.iter_rows())

    @property
    def text(self) -> str:
        """`reactor at bus 106, 50.0 MVAr; ...`."""
        parts = [
            f"{remedy} {'of' if remedy == 'uprating' else 'at'} {name}, {_shown(amount)} {unit}"
            for remedy, name, amount, unit in self.items.head(_NAMED).iter_rows()
        ]
        rest = len(self.items) - _NAMED
        return "; ".join(parts) + (f"; and {counted(rest, 'smaller one')}" if rest > 0 else "")


def alternatives(solved: Solved, place: int = 0) -> list[Alternative]:
    """Each that works for one of the solved rows, the cheapest to build first, and shedding last.

    There are none unless the row is infeasible.
    """
    if solved.proof.verdict[place] != Verdict.INFEASIBLE:
        return []
    network, conditions = solved.network, take(solved.conditions, np.array([place]))
    circuit = Circuit(network, ratings_vary=conditions.rating is not None)
    priced = []
    for title, kinds in _OFFERS.items():
        prices = prices_of(network, {kind: RELATIVE_COST[kind] for kind in kinds})
        amounts = Reinforcement(circuit, prices).solve(conditions, persist=False)[0]
        if (chosen := np.flatnonzero(amounts > 0)).size:
            items = listed(network, chosen, amounts[chosen]).drop("kind", "element")
            priced.append((prices[chosen] @ amounts[chosen], _largest_first(title, items)))
    built = [alternative for _, alternative in sorted(priced, key=lambda pair: pair[0])]
    return [*built, _shedding(solved, place)]


def alternatives_table(found: list[Alternative]) -> pl.DataFrame:
    """A line for each item, under its `alternative`."""
    lines = [(one.title, *item) for one in found for item in one.items.iter_rows()]
    return pl.DataFrame(lines, {"alternative": str, **_ITEM}, orient="row")


def _shedding(solved: Solved, place: int) -> Alternative:
    relief = take(solved.proof.relief, solved.proof.relief.row == place)
    kinds = (
        ("load shed", relief.shed_mw, "MW"),
        (_SPILLED, relief.spill_mw, "MW"),
        ("capacitor", relief.added_mvar, "MVAr"),
        ("reactor", -relief.added_mvar, "MVAr"),
    )
    lines = [
        (remedy, bus_label(solved.network, bus), float(amount), unit)
        for remedy, amounts, unit in kinds
        for bus, amount in zip(relief.bus, amounts, strict=True)
        if amount > 0
    ]
    items = pl.DataFrame(lines, _ITEM, orient="row")
    return _largest_first("Load shedding" if relief.shed_mw.any() else "Curtailment", items)


def _largest_first(title: str, items: pl.DataFrame) -> Alternative:
    return Alternative(title, items.sort("amount", descending=True, maintain_order=True))


def _shown(amount: float) -> str:
    return f"{amount:,.1f}" if amount >= 1 else f"{amount:.2g}"
