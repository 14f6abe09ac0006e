"""What the model reads: the grid, the scenario, and the solver's estimate of its optimum.

Inputs are float32 arrays [element, feature, scenario], in per unit and radians, by these names:

    bus, gen, <relation>    features, compressed to about -3..3 so that any grid looks alike
    <relation>.closed       1 for an edge in service
    <type>.start            the estimate of (va, vm) or (pg, qg), held within its limits
    <type>.lower, .upper    those limits
    <type>.moves            directions in which the model may correct each of the two
    progress                how near the estimate is to converging
"""

from collections.abc import Sequence

import numpy as np

from lumina_engine.arrays import Bools, Floats
from lumina_engine.grid.network import Network
from lumina_engine.grid.physics import admittances, in_service, output_limits, turns_ratio
from lumina_engine.grid.state import Conditions, Point
from lumina_engine.solver.sensitivity import Estimate
from lumina_engine.surrogate.graph import Graph, degrees
from lumina_engine.surrogate.ops import Array, Arrays

NODE_FEATURES = {"bus": 22, "gen": 22}
EDGE_FEATURES = {"line": 10, "transformer": 12, "feeds": 1, "hosts": 1}
PROGRESS_FEATURES = 8
MOVES = 6
LAST_STEP, WHOLE_WAY, BIAS, OVERSHOOT, ANYWHERE, SHARE = range(MOVES)
WIDEST = 1e3  # per unit or radians: stands for no limit


def values_of(network: Network, point: Point) -> Arrays:
    """Operating points in the model's layout and units."""
    per_unit = 1 / network.base_mva
    return {
        "bus": stacked([point.va, point.vm], [np.pi / 180, 1.0]),
        "gen": stacked([point.pg, point.qg], [per_unit, per_unit]),
    }


def point_of(network: Network, values: Arrays, rest: Point) -> Point:
    """The reverse of `values_of`; DC lines are as in `rest`."""
    (va, vm), (pg, qg) = (values[kind].transpose(1, 2, 0).astype(float) for kind in ("bus", "gen"))
    base = network.base_mva
    return Point(np.degrees(va), vm, pg * base, qg * base, rest.dc_pf, rest.dc_qf, rest.dc_qt)


def estimate_of(inputs: Arrays) -> Arrays:
    return {kind: inputs[f"{kind}.start"] for kind in NODE_FEATURES}


def scenarios_of(arrays: Arrays, chosen: Bools) -> Arrays:
    if chosen.all():
        return arrays
    return {name: x if x.shape[-1] == 1 else x[..., chosen] for name, x in arrays.items()}


class Features:
    def __init__(self, network: Network, graph: Graph) -> None:
        self._network, self._graph = network, graph
        buses, gens, branches, base = (
            network.buses,
            network.gens,
            network.branches,
            network.base_mva,
        )
        self._strength = np.abs(admittances(network).yft)
        stiff = np.bincount(
            np.r_[branches.from_bus, branches.to_bus], np.tile(self._strength, 2), len(buses)
        )
        self._bus = _columns(
            np.log1p(stiff) / 2 - 2,
            np.log1p(degrees(network)) - 1,
            np.arcsinh(10 * buses.bs / base) / 2,
            np.minimum(buses.vmax - buses.vmin, 0.4) * 10 - 1.5,
        )
        self._gen = _columns(np.bincount(gens.bus, minlength=len(buses))[gens.bus] > 1)
        self._branch = _columns(
            np.ones(len(branches)),
            np.log1p(self._strength) / 2 - 1.5,
            np.arctan2(np.abs(branches.r), branches.x),
            np.arcsinh(10 * branches.b) / 2,
            np.log1p(np.minimum(branches.rate_a / base, 100)) - 1.5,
        )
        self._tap = _columns(10 * np.log(np.abs(turns_ratio(branches))), branches.shift / 10)

    def __call__(self, conditions: Conditions, estimate: Estimate) -> Arrays:
        network, inputs = self._network, self._limits(conditions)
        with np.errstate(all="ignore"):
            anchor = values_of(network, estimate.start)
            unmoved = _tamed(values_of(network, estimate.unmoved), anchor)
            stepped = _tamed(values_of(network, estimate.stepped.point), unmoved)
            final = _tamed(values_of(network, estimate.final.point), stepped)
            compliance = stacked([estimate.p_compliance, estimate.q_compliance])
            compliance = np.fmin(compliance, WIDEST)
            rooms, sizes = {}, []
            for kind in ("bus", "gen"):
                lower, upper = inputs[f"{kind}.lower"], inputs[f"{kind}.upper"]
                bias = anchor[kind] - unmoved[kind]
                aim = final[kind] + bias
                inputs[f"{kind}.start"] = start = np.minimum(np.maximum(aim, lower), upper)
                moves = np.zeros((len(start), 2, MOVES, len(conditions)), np.float32)
                moves[:, :, LAST_STEP] = final[kind] - stepped[kind]
                moves[:, :, WHOLE_WAY] = 0.3 * (aim - anchor[kind])
                moves[:, :, BIAS], moves[:, :, OVERSHOOT] = bias, aim - start
                squares = np.einsum("nvks,nvks->kvs", moves, moves) / max(len(start), 1)
                moves[:, :, ANYWHERE] = 0.3 * np.sqrt(squares.sum(axis=0))
                inputs[f"{kind}.moves"], rooms[kind] = moves, (upper - start, start - lower)
                sizes.append(np.sqrt(squares[LAST_STEP]))
            spilt = self._share_out(inputs["gen.moves"], compliance, rooms["gen"])
            inputs["bus"] = self._buses(conditions, estimate, inputs, rooms["bus"])
            inputs["gen"] = self._gens(inputs, compliance, rooms["gen"])
            inputs |= self._edges(conditions, estimate, inputs["bus.moves"][:, 0, LAST_STEP])
            progress = _logarithm(np.vstack([*sizes, estimate.gap.astype(np.float32)]) * 300)
            overload = np.maximum(estimate.final.loading_pct.max(axis=1, initial=0) - 100, 0)
            progress = np.vstack([progress, _squashed(np.vstack([100 * spilt, overload]))])
            inputs["progress"] = progress[None].astype(np.float32)
        return inputs

    def _limits(self, conditions: Conditions) -> Arrays:
        network, on = self._network, in_service(self._network, conditions)
        buses, gens, per_unit = network.buses, network.gens, [1 / network.base_mva] * 2
        pmin, pmax = output_limits(network, conditions)
        limits = {}
        for side, sign, vm, pg, qg in (
            ("lower", -1, buses.vmin, pmin, gens.qmin),
            ("upper", 1, buses.vmax, pmax, gens.qmax),
        ):
            bus = stacked([sign * WIDEST * on.buses, np.where(on.buses, vm, 0)])
            gen = stacked([pg, np.where(on.gens, qg, 0)], per_unit)
            limits[f"bus.{side}"], limits[f"gen.{side}"] = (
                x.clip(-WIDEST, WIDEST) for x in (bus, gen)
            )
        return limits

    @staticmethod
    def _share_out(moves: Array, compliance: Array, rooms: tuple[Array, Array]) -> Array:
        """One move gives the output that limits cut off to the units that can take it."""
        spilt = moves[:, :, OVERSHOOT].sum(axis=0)
        room = np.where(spilt > 0, *rooms)
        share = np.sqrt(compliance) * np.minimum(room, np.abs(spilt))
        moves[:, :, SHARE] = share * (spilt / (share.sum(axis=0) + 1e-20))
        return spilt

    def _buses(
        self, conditions: Conditions, estimate: Estimate, inputs: Arrays, rooms: tuple[Array, Array]
    ) -> Array:
        moves, stepped, final = inputs["bus.moves"], estimate.stepped, estimate.final
        per_unit = 1 / self._network.base_mva
        changes = [
            conditions.pd,
            conditions.pd - estimate.anchor.pd,
            conditions.qd - estimate.anchor.qd,
            final.p_price - 1,
            final.p_price - stepped.p_price,
            final.q_price,
            final.q_price - stepped.q_price,
        ]
        scales = [10 * per_unit, 100 * per_unit, 100 * per_unit, 3, 100, 1000, 1000]
        signed = [
            stacked(changes, scales),
            moves[:, 0, :OVERSHOOT] * 1000,
            moves[:, 1, :ANYWHERE] * 3000,
            *(room[:, 1:] * 1000 for room in rooms),
        ]
        stiffness = _logarithm(stacked([estimate.voltage_stiffness]))
        live = inputs["bus.upper"][:, :1] > 0
        return _joined([_squashed(_joined(signed)), stiffness, live, self._bus])

    def _gens(self, inputs: Arrays, compliance: Array, rooms: tuple[Array, Array]) -> Array:
        moves = inputs["gen.moves"]
        span = inputs["gen.upper"] - inputs["gen.lower"]
        signed = [moves[:, 0] * 300, moves[:, 1] * 300, *(room * 300 for room in rooms), span * 3]
        free = span[:, :1] > 0
        return _joined([_squashed(_joined(signed)), _logarithm(compliance), free, self._gen])

    def _edges(self, conditions: Conditions, estimate: Estimate, turn: Array) -> Arrays:
        """`turn` is each bus's last change of angle."""
        on, loading = in_service(self._network, conditions), estimate.final.loading_pct
        changes = stacked([100 - loading, loading - estimate.stepped.loading_pct])
        stiffness = _logarithm(stacked([estimate.thermal_stiffness]))
        of_branch = _joined([self._branch, _squashed(changes * 2), stiffness])
        closed = {"branch": stacked([on.branches]), "gen": stacked([on.gens])}
        va = np.nan_to_num(stacked([estimate.stepped.point.va], [np.pi / 180]))[:, 0]
        found = {}
        for relation, edges in self._graph.edges.items():
            rows, count = edges.element, len(edges.element)
            if EDGE_FEATURES[relation] == 1:
                found[relation] = np.ones((count, 1, 1), np.float32)
                found[f"{relation}.closed"] = closed["gen"][rows]
                continue
            flows = np.stack([x[edges.source] - x[edges.target] for x in (va, 100 * turn)], axis=1)
            flows *= 3 * self._strength[rows, None, None].astype(np.float32)
            parts = [of_branch[rows], _squashed(flows)]
            if relation == "transformer":
                parts.append(self._tap[rows] * np.repeat([1, -1], count // 2)[:, None, None])
            found[relation], found[f"{relation}.closed"] = _joined(parts), closed["branch"][rows]
        return found


def stacked(parts: Sequence[np.ndarray], scales: Sequence[float] = ()) -> Array:
    """From several [1 or scenario, element] to [element, part, 1 or scenario]."""
    out = np.empty((parts[0].shape[1], len(parts), max(map(len, parts))), np.float32)
    for index, part in enumerate(parts):
        out[:, index] = part.T
    if scales:
        out *= np.array(scales, np.float32)[:, None]
    return out


def _columns(*parts: np.ndarray) -> Array:
    return stacked([part[None] for part in parts])


def _joined(parts: Sequence[Array]) -> Array:
    scenarios = max(part.shape[-1] for part in parts)
    parts = [np.broadcast_to(part, (*part.shape[:2], scenarios)) for part in parts]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _squashed(x: Array) -> Array:
    """Linear near zero and logarithmic far from it. NaN counts as very large."""
    return np.fmax(np.fmin(np.arcsinh(x) * 0.5, 4), -4)


def _logarithm(x: Floats) -> Array:
    return np.fmin(np.log(x + 1e-7) * 0.25, 4)


def _tamed(values: Arrays, fallback: Arrays) -> Arrays:
    """A scenario whose step diverged stays where it was."""
    sane = np.all([np.abs(x).max(axis=(0, 1), initial=0) < WIDEST for x in values.values()], axis=0)
    if sane.all():
        return values
    return {kind: np.where(sane, x, fallback[kind]) for kind, x in values.items()}
