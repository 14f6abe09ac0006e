"""Labelled scenarios of one grid, cut into the batches that training reads."""

from dataclasses import dataclass, field, replace

import numpy as np

from lumina_engine.network.model import Network
from lumina_engine.network.physics import in_service, scheduled
from lumina_engine.network.state import Conditions, Point
from lumina_engine.surrogate.hgt.features import EDGE_FEATURES, NODE_FEATURES, stacked, values_of
from lumina_engine.surrogate.labels import Labelled
from lumina_engine.surrogate.ops import Arrays, prefixed
from lumina_engine.surrogate.predictor.grid_context import GridContext, departure
from lumina_engine.surrogate.predictor.primal_dual import PrimalDualPredictor

BATCH_NODES = 4096


@dataclass(eq=False)
class GridDataset:
    """Beside the model's inputs a batch holds `label.bus`, `label.gen`, `cost_slopes`, `solved`
    and `flagged` (-1 if unknown), and for the physics `demand` and `closed`."""

    network: Network
    batches: list[Arrays] = field(default_factory=list)
    reach: float = 0.0

    def add(
        self,
        context: GridContext,
        labelled: Labelled,
        primal_dual: PrimalDualPredictor | None = None,
    ) -> None:
        size = batch_rows(self.network)
        for first in range(0, len(labelled.conditions), size):
            self._add(context, labelled.at(slice(first, first + size)), primal_dual)

    def _add(
        self, context: GridContext, labelled: Labelled, primal_dual: PrimalDualPredictor | None
    ) -> None:
        network, conditions, point = self.network, labelled.conditions, labelled.point
        estimate, batch = context.read(conditions, primal_dual)
        self.reach = max(
            self.reach, float(departure(conditions, estimate.base_point.conditions).max())
        )
        for name in batch.keys() & {*NODE_FEATURES, *EDGE_FEATURES}:
            batch[name] = batch[name].astype(np.float16)
        batch["signals"] = context.indicators(conditions, labelled.margin_pct).signals
        batch["solved"] = labelled.solved
        unknown = np.full(len(conditions), -1)
        batch["flagged"] = unknown if labelled.flagged is None else labelled.flagged
        point = Point(*map(np.nan_to_num, vars(point).values()))
        batch |= prefixed("label", values_of(network, point))
        batch["cost_slopes"] = context.cost_slopes(conditions, point).T * network.base_mva
        self.batches.append(batch | physics_inputs(network, conditions, point))


def physics_inputs(network: Network, conditions: Conditions, point: Point) -> Arrays:
    """DC lines count as loads, at their flows in `point`."""
    on, idle = in_service(network, conditions), np.zeros_like(point.pg)
    dc = scheduled(network, conditions, replace(point, pg=idle, qg=idle))
    demand = (conditions.pd + 1j * conditions.qd - dc) * on.buses / network.base_mva
    return {"demand": stacked([demand.real, demand.imag]), "closed": stacked([on.branches])}


def batch_rows(network: Network) -> int:
    return int(np.clip(BATCH_NODES // len(network.buses) // 8, 1, 8)) * 8
