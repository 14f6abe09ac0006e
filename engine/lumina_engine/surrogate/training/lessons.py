"""Labelled scenarios of one grid, cut into the batches that training reads."""

from dataclasses import dataclass, field, replace

import numpy as np

from lumina_engine.arrays import take
from lumina_engine.grid.network import Network
from lumina_engine.grid.physics import in_service, scheduled
from lumina_engine.grid.state import Conditions, Point
from lumina_engine.surrogate.features import (
    EDGE_FEATURES,
    NODE_FEATURES,
    stacked,
    values_of,
)
from lumina_engine.surrogate.labels import Labelled
from lumina_engine.surrogate.ops import Arrays, prefixed
from lumina_engine.surrogate.setting import Setting, departure, flow_rows

BATCH_NODES = 4096


@dataclass(eq=False)
class Lesson:
    """Beside the model's inputs a batch holds `label.bus`, `label.gen`, `solved` and `flagged`
    (-1 if unknown), and for the physics `demand` and `closed`."""

    network: Network
    batches: list[Arrays] = field(default_factory=list)
    reach: float = 0.0

    def add(self, setting: Setting, labelled: Labelled) -> None:
        size = batch_rows(self.network)
        for first in range(0, len(labelled.conditions), size):
            self._add(setting, labelled, slice(first, first + size))

    def _add(self, setting: Setting, labelled: Labelled, rows: slice) -> None:
        network = self.network
        conditions, point = take(labelled.conditions, rows), take(labelled.point, rows)
        estimate, batch = setting.read(conditions)
        self.reach = max(self.reach, float(departure(conditions, estimate).max()))
        for name in batch.keys() & {*NODE_FEATURES, *EDGE_FEATURES}:
            batch[name] = batch[name].astype(np.float16)
        intact = labelled.intact and flow_rows(labelled.intact, rows)
        batch["signals"] = setting.signs(conditions, labelled.margin_pct, intact).signals
        batch["solved"] = labelled.solved[rows]
        unknown = np.full(len(conditions), -1)
        batch["flagged"] = unknown if labelled.flagged is None else labelled.flagged[rows]
        point = Point(*map(np.nan_to_num, vars(point).values()))
        batch |= prefixed("label", values_of(network, point))
        self.batches.append(batch | physics_inputs(network, conditions, point))


def physics_inputs(network: Network, conditions: Conditions, point: Point) -> Arrays:
    """DC lines count as loads, at their flows in `point`."""
    on, idle = in_service(network, conditions), np.zeros_like(point.pg)
    dc = scheduled(network, conditions, replace(point, pg=idle, qg=idle))
    demand = (conditions.pd + 1j * conditions.qd - dc) * on.buses / network.base_mva
    return {"demand": stacked([demand.real, demand.imag]), "closed": stacked([on.branches])}


def batch_rows(network: Network) -> int:
    return int(np.clip(BATCH_NODES // len(network.buses) // 8, 1, 8)) * 8
