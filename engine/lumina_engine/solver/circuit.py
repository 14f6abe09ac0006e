"""A network as the kernels see it: per unit, and in elimination order."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu, spsolve

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network.islands import best_of_each, energised, islands, islands_by_row
from lumina_engine.network.model import BusKind, Network
from lumina_engine.network.physics import (
    Admittances,
    admittances,
    branch_ratings,
    bus_shunts,
    end_powers,
    end_weights,
    heavier_end,
    in_service,
    turns_ratio,
)
from lumina_engine.network.state import Conditions
from lumina_engine.solver.equipment import Equipment
from lumina_engine.solver.kernels.program import Lines, Nodes
from lumina_engine.solver.symbolic import eliminate, indices, matrix_entry

UNLIMITED = 1e12
REFERENCE_WEIGHT = 1e4  # no flow depends on an island's own angle, so any weight holds it exactly
SMOOTHING = 5.0  # p.u.: a branch of much more admittance keeps its two ends alike
LEAST_VOLTAGE_BAND = 2e-7  # a barrier needs some room inside


class Circuit:
    def __init__(self, network: Network, ratings_vary: bool = False) -> None:
        """`ratings_vary` says that scenarios will bring ratings of their own."""
        self.ratings_vary = ratings_vary
        self.network, buses, branches = network, network.buses, network.branches
        self.base = _base_power(network)
        self.equipment = Equipment(network, self.base)
        self.island = islands(network)

        ends = np.c_[branches.from_bus, branches.to_bus][network.branch_on]
        size = len(buses) + self.equipment.spare_nodes
        self.place, self.symbolic = eliminate(size, *np.r_[ends, self.equipment.links].T)
        self.node = self.place[: len(buses)]  # of each bus

        ends = self.node[ends]
        order = np.lexsort((ends.max(axis=1), ends.min(axis=1)))
        self.branch = np.flatnonzero(network.branch_on)[order]  # of each line
        self.is_turned = (ends[:, 0] > ends[:, 1])[order]  # its near end is its to end
        self.is_reference = self._references()
        self.nodes, self.lines = self._nodes(), self._lines(np.sort(ends[order]))

    def __len__(self) -> int:
        return len(self.place)

    def by_node(self, by_bus: np.ndarray, spare: float = 0.0) -> Floats:
        values = np.full((*by_bus.shape[:-1], len(self)), spare)
        values[..., self.node] = by_bus
        return values

    def balance_row(self, balance: Ints) -> Ints:
        """From 2 * bus (+ 1 for reactive power) to the row of x with that balance's multiplier."""
        return 4 * self.place[balance // 2] + 2 * (balance % 2) + 1

    def topology(self, conditions: Conditions) -> tuple[Floats, Floats, Floats]:
        """Which nodes are live, which are held at their reference angle, and the closed lines."""
        live = energised(self.network, conditions, self.island)
        closed = in_service(self.network, conditions).branches
        closed = closed & live[:, self.network.branches.from_bus]
        held = self.is_reference | ~live
        if conditions.branch_on is not None or conditions.bus_on is not None:
            held = ~live | best_of_each(islands_by_row(self.network, conditions), self.is_reference)
        weight = REFERENCE_WEIGHT * self.by_node(held, 1.0)
        return self.by_node(live), weight, closed[:, self.branch].astype(float)

    def ratings(self, conditions: Conditions) -> Floats:
        """[1 or scenario, line], per unit."""
        return np.minimum(
            branch_ratings(self.network, conditions)[:, self.branch] / self.base, UNLIMITED
        )

    def shunts(self, conditions: Conditions, live: Floats) -> Floats:
        """[1 or scenario, 2 * node]: G and B per unit, switched shunts as the case sets them."""
        y = bus_shunts(self.network, conditions) / self.base
        parts = [live * self.by_node(part) for part in (y.real, y.imag)]
        return np.stack(parts, axis=-1).reshape(len(parts[0]), 2 * len(self))

    def flows(self, va: Floats, vm: Floats) -> Floats:
        """[scenario, line]: what each rating limits, for voltages by node."""
        lines = self.lines
        y = Admittances(*lines.y.view(complex).T[[0, 1, 3, 2]])
        rated_vm = lines.rated_vm if len(lines.rated_vm) else None
        weights = end_weights(rated_vm, lines.near, lines.far, vm)
        return heavier_end(end_powers(y, lines.near, lines.far, va, vm), weights)

    @cached_property
    def flat_voltages(self) -> tuple[Floats, Floats]:
        """By bus, a flat start: the angles and magnitudes that least excite taps and shifters."""
        branches, held = self.network.branches, 1e6 * self.is_reference
        weighted, laplacian = self._laplacian
        shifts = (
            weighted @ np.radians(branches.shift) + held * self.nodes.reference_angle[self.node]
        )
        va = spsolve((laplacian + sparse.diags_array(held)).tocsc(), shifts)
        middle = (np.maximum(self.nodes.vmin, 0.9) + np.minimum(self.nodes.vmax, 1.1)) / 2
        middle = np.clip(middle, self.nodes.vmin, self.nodes.vmax)[self.node]
        taps = weighted @ np.log(turns_ratio(branches)) + np.log(np.maximum(middle, 0.1))
        vm = np.exp(spsolve((laplacian + sparse.eye_array(len(held))).tocsc(), taps))
        return np.atleast_1d(va), vm

    def smoothed(self, by_bus: Floats) -> Floats:
        """[pattern, bus]: evened out across strong branches, with a root mean square of one."""
        smoothing = self._laplacian[1] + SMOOTHING * sparse.eye_array(len(self.node))
        patterns = splu(smoothing.tocsc()).solve(by_bus.T).T
        patterns -= patterns.mean(axis=1, keepdims=True) / 2  # else all buses would move as one
        return np.asarray(patterns / np.sqrt(np.square(patterns).mean(axis=1, keepdims=True)))

    @cached_property
    def _laplacian(self) -> tuple[sparse.sparray, sparse.sparray]:
        """A' |y| and A' |y| A, for the incidence matrix A."""
        branches, buses = self.network.branches, sparse.eye_array(len(self.node), format="csr")
        incidence = buses[branches.from_bus] - buses[branches.to_bus]
        weighted = incidence.T * np.abs(admittances(self.network).yft)
        return weighted, weighted @ incidence

    def _references(self) -> Bools:
        """One bus of each island: its first reference bus, or else its first bus."""
        stated_first = np.argsort(self.network.buses.kind != BusKind.REFERENCE, kind="stable")
        chosen = stated_first[np.unique(self.island[stated_first], return_index=True)[1]]
        return np.isin(np.arange(len(self.island)), chosen)

    def _nodes(self) -> Nodes:
        buses, on = self.network.buses, self.network.bus_on
        vmin = np.where(on, np.maximum(buses.vmin, 0.0), 0.9)
        vmax = np.where(on, np.minimum(buses.vmax, 10.0), 1.1)
        widen = np.maximum(LEAST_VOLTAGE_BAND - (vmax - vmin), 0) / 2
        angle = np.zeros(self.island.max() + 1)
        angle[self.island[self.is_reference]] = buses.va[self.is_reference]
        return Nodes(
            bus=self.by_node(np.arange(len(buses)), -1).astype(np.int64),
            gs=self.by_node(buses.gs / self.base),
            bs=self.by_node(buses.bs / self.base),
            vmin=self.by_node(vmin - widen, 0.9),
            vmax=self.by_node(vmax + widen, 1.1),
            reference_angle=self.by_node(
                np.radians(np.where(self.is_reference, buses.va, angle[self.island]))
            ),
        )

    def _lines(self, ends: Ints) -> Lines:
        branches, turned = self.network.branches, self.is_turned[:, None]
        y = np.stack(admittances(self.network), axis=1)[self.branch]
        y = np.where(turned, y[:, [3, 2, 0, 1]], y[:, [0, 1, 3, 2]])
        angle = np.radians(np.c_[branches.angmax, branches.angmin])[self.branch]
        block = matrix_entry(self.symbolic, 4 * ends[:, 0], 4 * ends[:, 1])
        rated_vm = np.empty((0, 2))
        if branches.rated_vm is not None:
            rated_vm = branches.rated_vm[self.branch]
            rated_vm = np.where(turned, rated_vm[:, ::-1], rated_vm)
        return Lines(
            near=indices(ends[:, 0]),
            far=indices(ends[:, 1]),
            block=indices(block),
            is_parallel=np.diff(block, prepend=-1) == 0,
            y=np.ascontiguousarray(y * (self.network.base_mva / self.base)).view(float),
            rating=self.ratings(Conditions.of(self.network))[0].copy(),
            rated_vm=np.ascontiguousarray(rated_vm),
            angle=np.clip(np.where(turned, -angle[:, ::-1], angle), -4 * np.pi, 4 * np.pi).copy(
                "C"
            ),
        )


def _base_power(network: Network) -> float:
    """Tolerances are per unit, so a feeder that is far below its base power gets a smaller one.

    The units count too, since the case's own loads may be mere placeholders for a sweep's.
    """
    load, pmax = np.abs(network.buses.pd).sum(), network.gens.pmax
    size = max(load, 1e-3 * pmax[np.isfinite(pmax)].sum()) if load else np.inf
    return float(np.clip(size, 1e-3, network.base_mva))
