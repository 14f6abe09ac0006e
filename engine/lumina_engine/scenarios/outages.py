"""Contingencies: which elements go out together, and what that does to a batch of scenarios."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network.islands import bridges, cut_off
from lumina_engine.network.labels import branch_key, gen_key
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions
from lumina_engine.scenarios.ragged import Ragged
from lumina_engine.scenarios.region import Region
from lumina_engine.wording import some


@dataclass(frozen=True)
class Contingency:
    """Elements are 0-based rows here; names count from 1, as users do."""

    name: str
    branches: tuple[int, ...] = ()
    gens: tuple[int, ...] = ()
    shunts: tuple[int, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """Without shunts where it has none, so that the digests of stored runs still hold."""
        return {key: value for key, value in vars(self).items() if value or key != "shunts"}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Contingency":
        rows = (tuple(fields.get(kind, ())) for kind in ("branches", "gens", "shunts"))
        return cls(fields["name"], *rows)


def n_minus_one(
    network: Network, region: Region | None = None, committed: Bools | None = None
) -> list[Contingency]:
    """Each in-service branch, then each unit that runs in the case or is `committed` by a sweep."""
    region = region or Region()
    running = network.gen_on if committed is None else network.gen_on | committed
    branches = np.flatnonzero(network.branch_on & region.branches(network))
    gens = np.flatnonzero(running & ~network.gens.is_load & region.buses(network)[network.gens.bus])
    return [
        *branch_outages(network, branches),
        *(Contingency(gen_key(network, row), gens=(row,)) for row in gens.tolist()),
    ]


def branch_outages(network: Network, rows: Ints) -> list[Contingency]:
    """One for each of these branches. A three-winding transformer goes out whole, and once."""
    wholes = dict.fromkeys(network.whole(row) for row in rows.tolist())
    closed = [tuple(leg for leg in legs if network.branch_on[leg]) for legs in wholes]
    return [Contingency(branch_key(network, legs[0]), legs) for legs in closed]


def outage_notes(network: Network, contingencies: Sequence[Contingency]) -> tuple[str, ...]:
    """Names the contingencies that take out a branch which is already open."""
    already_open = set(np.flatnonzero(~network.branch_on).tolist())
    idle = [one.name for one in contingencies if already_open.intersection(one.branches)]
    return (f"A branch that the case has out of service is part of {some(idle)}.",) if idle else ()


class Outages:
    """A list of contingencies on one network, with the buses that each de-energises."""

    def __init__(self, network: Network, contingencies: Sequence[Contingency]) -> None:
        self.network = network
        self.contingencies = tuple(contingencies)
        self._branches = Ragged.of([one.branches for one in contingencies])
        self._gens = Ragged.of([one.gens for one in contingencies])
        self._shunts = Ragged.of([one.shunts for one in contingencies])
        self._trips_shunts = any(one.shunts for one in contingencies)
        self._is_bridge = bridges(network)
        self._dead: dict[int, Ints] = {}  # found on first use: thousands of them take seconds

    def __len__(self) -> int:
        return len(self.contingencies)

    def dead_buses(self, which: int) -> Ints:
        """The positions of the buses that one contingency de-energises."""
        if which not in self._dead:
            opened = self.contingencies[which].branches
            may_split = len(opened) > 1 or self._is_bridge[list(opened)].any()
            self._dead[which] = cut_off(self.network, opened) if may_split else np.empty(0, int)
        return self._dead[which]

    def apply(self, conditions: Conditions, which: Ints) -> tuple[Conditions, Floats]:
        """Row `i` under contingency `which[i]`, and the MW of load that each row loses.

        Loads are left as they are: `bus_on` says which of them are no longer served.
        """
        network, count = self.network, len(conditions)
        distinct, places = np.unique(which, return_inverse=True)
        dead = Ragged.of([self.dead_buses(one).tolist() for one in distinct.tolist()]).cells(places)
        outaged = replace(
            conditions,
            branch_on=_without(
                conditions.branch_on, network.branch_on, count, self._branches.cells(which)
            ),
            gen_on=_without(conditions.gen_on, network.gen_on, count, self._gens.cells(which)),
            bus_on=_without(conditions.bus_on, network.bus_on, count, dead),
        )
        if self._trips_shunts:
            tripped = self._shunts.cells(which)
            shunt_on = _without(conditions.shunt_on, network.shunt_on, count, tripped)
            outaged = replace(outaged, shunt_on=shunt_on)
        # A negative load is embedded generation: losing it does not offset customers cut off.
        lost = np.bincount(dead[0], np.maximum(conditions.pd[dead], 0), minlength=count)
        return outaged, lost.astype(np.float64)


def _without(status: Bools | None, in_case: Bools, count: int, cells: tuple[Ints, Ints]) -> Bools:
    status = np.tile(in_case, (count, 1)) if status is None else status.copy()
    status[cells] = False
    return status
