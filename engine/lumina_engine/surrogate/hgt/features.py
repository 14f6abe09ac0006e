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

from lumina_engine.arrays import Floats
from lumina_engine.network.model import Network
from lumina_engine.network.physics import admittances, in_service, output_limits, turns_ratio
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.problems.sensitivity import Estimate
from lumina_engine.surrogate.hgt.graph import Graph, degrees
from lumina_engine.surrogate.ops import Array, Arrays

NODE_FEATURES = {"bus": 24, "gen": 28}
EDGE_FEATURES = {"line": 9, "transformer": 11, "feeds": 1, "hosts": 1}
PROGRESS_FEATURES = 12
MOVES = 7
LAST_STEP, STEP_BEFORE, BIAS, OVERSHOOT, WHOLE_WAY, ANYWHERE, SHARE = range(MOVES)
STILL = 1e-6  # per unit or radians: a move too small to have a direction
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
        sigma = np.bincount(
            np.r_[branches.from_bus, branches.to_bus], np.tile(self._strength, 2), len(buses)
        )
        self._bus = _columns(
            np.log1p(sigma) / 2 - 2,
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
            base_point = _unless_diverged(
                values_of(network, estimate.base_point.optimum.point), None
            )
            path = [_unless_diverged(values_of(network, estimate.unmoved), base_point)]
            for point in (estimate.earlier, estimate.stepped.point, estimate.final.point):
                path.append(_unless_diverged(values_of(network, point), path[-1]))
            inverse_hessian = np.fmin(
                stacked([estimate.p_inverse_hessian, estimate.q_inverse_hessian]), WIDEST
            )
            bus, gen = (
                _Steps(base_point[kind], [values[kind] for values in path], inputs, kind)
                for kind in ("bus", "gen")
            )
            clipped = gen.share_out(inverse_hessian)
            inputs["bus"] = self._buses(conditions, estimate, inputs, bus)
            inputs["gen"] = self._gens(inputs, inverse_hessian, gen)
            inputs |= self._edges(conditions, estimate, path[-2]["bus"][:, 0])
            sizes = np.vstack([bus.typical_size, gen.typical_size, estimate.gap * 10])
            overload = np.maximum(estimate.final.loading_pct.max(axis=1, initial=0) - 100, 0)
            excesses = _squashed(np.vstack([100 * clipped, overload]))
            progress = np.vstack([_logarithm(sizes * 300), bus.onward, gen.onward, excesses])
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

    def _buses(
        self, conditions: Conditions, estimate: Estimate, inputs: Arrays, steps: "_Steps"
    ) -> Array:
        stepped, final, per_unit = estimate.stepped, estimate.final, 1 / self._network.base_mva
        changes = [
            conditions.pd - estimate.base_point.conditions.pd,
            final.p_price - 1,
            final.p_price - stepped.p_price,
            final.q_price,
            final.q_price - stepped.q_price,
        ]
        turns = steps.moves[:, 0, :BIAS] * 1000
        signed = _joined([stacked(changes, [100 * per_unit, 3, 300, 1000, 3000]), turns])
        sigma = _logarithm(stacked([estimate.voltage_sigma]))
        live, load = inputs["bus.upper"][:, :1] > 0, stacked([conditions.pd != 0])
        return _joined([_squashed(signed), *steps.shape(1), sigma, live, load, self._bus])

    def _gens(self, inputs: Arrays, inverse_hessian: Array, steps: "_Steps") -> Array:
        span = inputs["gen.upper"] - inputs["gen.lower"]
        shapes = *steps.shape(0), *steps.shape(1)
        signed = _squashed(_joined([steps.moves[:, :, SHARE] * 1000, span * 3]))
        return _joined([*shapes, signed, _logarithm(inverse_hessian), span[:, :1] > 0, self._gen])

    def _edges(self, conditions: Conditions, estimate: Estimate, va: Array) -> Arrays:
        on, loading = in_service(self._network, conditions), estimate.final.loading_pct
        changes = stacked([100 - loading, loading - estimate.stepped.loading_pct], [2, 6])
        sigma = _logarithm(stacked([estimate.thermal_sigma]))
        of_branch = _joined([self._branch, _squashed(changes), sigma])
        closed = {"branch": stacked([on.branches]), "gen": stacked([on.gens])}
        found = {}
        for relation, edges in self._graph.edges.items():
            rows, count = edges.element, len(edges.element)
            if EDGE_FEATURES[relation] == 1:
                found[relation] = np.ones((count, 1, 1), np.float32)
                found[f"{relation}.closed"] = closed["gen"][rows]
                continue
            flow = (va[edges.source] - va[edges.target])[:, None]
            flow *= 3 * self._strength[rows, None, None].astype(np.float32)
            parts = [of_branch[rows], _squashed(flow)]
            if relation == "transformer":
                parts.append(self._tap[rows] * np.repeat([1, -1], count // 2)[:, None, None])
            found[relation], found[f"{relation}.closed"] = _joined(parts), closed["branch"][rows]
        return found


class _Steps:
    """How the estimate moved at one type of node. Making one adds its start and moves to `inputs`.

    No move is much larger than the last steps, so a converged estimate is left alone.
    """

    def __init__(self, base_point: Array, path: list[Array], inputs: Arrays, kind: str) -> None:
        unmoved, earlier, stepped, final = path
        lower, upper, aim = (
            inputs[f"{kind}.lower"],
            inputs[f"{kind}.upper"],
            final + base_point - unmoved,
        )
        start = np.minimum(np.maximum(aim, lower), upper)
        self.rooms = upper - start, start - lower
        self.moves = moves = np.zeros((len(start), 2, MOVES, start.shape[-1]), np.float32)
        moves[:, :, LAST_STEP], moves[:, :, STEP_BEFORE] = final - stepped, (stepped - earlier) / 2
        moves[:, :, BIAS], moves[:, :, OVERSHOOT] = base_point - unmoved, aim - start
        own, whole = moves[:, :, :WHOLE_WAY], aim - base_point
        squares = np.einsum("nvks,nvks->nvs", own, own) + STILL**2
        self.size, total = np.sqrt(squares), squares.sum(axis=0) + STILL**2
        self.typical_size = np.sqrt(total / max(len(start), 1))
        moves[:, :, WHOLE_WAY] = whole * self.size / (np.abs(whole) + self.size)
        moves[:, :, ANYWHERE] = 0.3 * self.typical_size
        self.onward = 2 * np.einsum("nvs,nvs->vs", own[:, :, 0], own[:, :, 1]) / total
        inputs[f"{kind}.start"], inputs[f"{kind}.moves"] = start, moves

    def share_out(self, inverse_hessian: Array) -> Array:
        """One move gives the output that limits cut off to the units that can take it."""
        clipped = self.moves[:, :, OVERSHOOT].sum(axis=0)
        room = np.where(clipped > 0, *self.rooms)
        share = np.sqrt(inverse_hessian) * np.minimum(room, np.abs(clipped))
        self.moves[:, :, SHARE] = share * (clipped / (share.sum(axis=0) + 1e-20))
        return clipped

    def shape(self, variable: int) -> list[Array]:
        """Ten features, mostly the same whichever way and however far it moved."""
        moves, size = self.moves[:, variable], self.size[:, variable, None]
        rising, (up, down) = moves[:, :1] > 0, (room[:, variable, None] for room in self.rooms)
        unit = np.where(rising, np.float32(1.5), np.float32(-1.5)) / size
        beside = np.where(rising, up, down), np.where(rising, down, up), self.typical_size[variable]
        return [
            moves[:, :ANYWHERE] * unit,
            moves[:, :1] / (size + 0.3 * self.typical_size[variable]),
            *(2 * size / (size + other) - 0.5 for other in beside),
            _logarithm(size * 1000),
        ]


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


def _unless_diverged(values: Arrays, fallback: Arrays | None) -> Arrays:
    """A scenario whose step diverged stays where it was."""
    sane = np.all([np.abs(x).max(axis=(0, 1), initial=0) < WIDEST for x in values.values()], axis=0)
    if sane.all():
        return values
    return {
        kind: np.where(sane, x, fallback[kind] if fallback else 0) for kind, x in values.items()
    }
