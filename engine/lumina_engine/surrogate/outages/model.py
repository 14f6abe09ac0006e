"""The outage network: HGT layers over the intact grid, then heads on its outages and their limits.

For each limit that an outage threatens, it corrects the estimated change and says how unsure it
is. The chance that the limit breaks is then that of a logistic distribution passing the room left.
Each outage hears from its limits, and they from it, before either is rated.

A network that is tuned to one grid also has a memory: a learned vector for each of its buses.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lumina_engine.solver.kernels.threatened_limits import KEPT, VOLTAGE
from lumina_engine.surrogate.hgt.graph import NODE_TYPES, RELATIONS, Graph
from lumina_engine.surrogate.hgt.layer import HgtLayer, layer_shapes
from lumina_engine.surrogate.ops import (
    Array,
    Arrays,
    Ops,
    affine_shapes,
    initial_weights,
    perceptron_shapes,
    prefixed,
    under,
)
from lumina_engine.surrogate.outages.features import EDGE_FEATURES, FEATURES

LIMITS, AT_BRANCHES = sum(KEPT), sum(KEPT[:VOLTAGE])
PARTS = "outage", "limit"
ENDS = tuple(f"{part}.{end}" for part in PARTS for end in ("near", "far"))
LARGEST = {"width": 512, "layers": 16, "heads": 16, "limit_width": 512}
WIDEST_LOGIT = 15.0


@dataclass(frozen=True)
class OutageArchitecture:
    width: int = 64
    layers: int = 4  # with none, no messages pass at all
    heads: int = 4
    limit_width: int = 48

    def __post_init__(self) -> None:
        for name, most in LARGEST.items():
            least = int(name != "layers")
            if type(getattr(self, name)) is not int or not least <= getattr(self, name) <= most:
                raise ValueError(f"{name} must be a whole number from {least} to {most}")
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")

    def shapes(self) -> dict[str, tuple[int, ...]]:
        width, narrow = self.width, self.limit_width
        found: dict[str, tuple[int, ...]] = {}
        for kind in (*NODE_TYPES, "outage"):
            found |= perceptron_shapes(f"{kind}.encode", FEATURES[kind], width, width)
        for index in range(self.layers):
            found |= prefixed(f"layer{index}", layer_shapes(width, self.heads, EDGE_FEATURES))
            found |= perceptron_shapes(f"mix{index}", width, 2 * width, width)
        found |= affine_shapes("limit.encode", FEATURES["limit"], narrow)
        for end in ("near", "far"):
            found[f"outage.{end}"], found[f"limit.{end}"] = (width, width), (narrow, width)
        for name, inputs, outputs in (
            ("outage.tell", width, narrow),
            ("limit.think", narrow, narrow),
            ("limit.rethink", narrow, narrow),
            ("limit.head", narrow, 3),
        ):
            found |= affine_shapes(name, inputs, outputs)
        if self.layers:
            found |= perceptron_shapes("outage.listen", width + 2 * narrow, 2 * width, width)
            found |= affine_shapes("outage.retell", width, narrow)
        return found | perceptron_shapes("outage.head", width + LIMITS, 2 * width, 4)

    def memory_shapes(self, buses: int) -> dict[str, tuple[int, ...]]:
        widths = {"outage": self.width, "limit": self.limit_width}
        return {f"memory.{part}": (buses, width, 1) for part, width in widths.items()}

    def initial_weights(self, seed: int) -> Arrays:
        mixes = (f"mix{index}.1" for index in range(self.layers))
        return initial_weights(self.shapes(), ("limit.head", "outage.head.1", *mixes), seed)


class Outputs(NamedTuple):
    """[outage] or [outage, limit]. All but the first two are logits."""

    change: Array  # compressed, as in the features
    log_spread: Array
    breaks: Array
    worst: Array  # among the outage's limits, and one more place for "none of these"
    flagged: Array  # some limit breaks, or there is no power flow
    no_flow: Array
    infeasible: Array  # if it is flagged: no re-dispatch cures it, so load is shed or MW spilled


class OutageModel:
    """Its weights are arrays of the library that `ops` stands for."""

    def __init__(self, architecture: OutageArchitecture, weights: Arrays, ops: Ops) -> None:
        self._weights, self._ops = weights, ops
        self._depth = architecture.layers

    @cached_property
    def _layers(self) -> list[HgtLayer]:
        return [HgtLayer(self._ops, under(f"layer{i}", self._weights)) for i in range(self._depth)]

    def embed(self, inputs: Arrays) -> Arrays:
        """What each bus tells an outage or a limit that is at it, at either end."""
        ops, weights, ends = self._ops, self._weights, {}
        for name in RELATIONS:
            source, target = inputs[f"{name}.source"], inputs[f"{name}.target"]
            ends[name] = source, target, source
        # The graph has only closed edges, and each one's first feature is 1.
        inputs = inputs | {f"{name}.closed": inputs[name][:, :1] for name in RELATIONS}
        graph = Graph(ends, ops)
        x = {kind: ops.perceptron(weights, f"{kind}.encode", inputs[kind]) for kind in NODE_TYPES}
        for index, layer in enumerate(self._layers):
            x = layer(graph, inputs, x)
            x["bus"] = x["bus"] + ops.perceptron(weights, f"mix{index}", x["bus"])
        return {name: ops.linear(weights[name], x["bus"]) for name in ENDS}

    def at_ends(self, inputs: Arrays, at_buses: Arrays) -> Arrays:
        near, far = (
            {
                part: self._ops.gather(at_buses[f"{part}.{end}"], inputs[f"{part}.{end}"])
                for part in PARTS
            }
            for end in ("near", "far")
        )
        return {part: near[part] + far[part] for part in PARTS}

    def rate(self, inputs: Arrays, heard: Arrays) -> Outputs:
        """`heard` is what each outage and each limit is told from its ends: see `at_ends`."""
        ops, weights, count = self._ops, self._weights, len(inputs["outage"])
        x = {
            "outage": ops.perceptron(weights, "outage.encode", inputs["outage"]),
            "limit": ops.affine(weights, "limit.encode", inputs["limit"]),
        }
        for part in PARTS:
            x[part] += heard[part]
            if (memory := weights.get(f"memory.{part}")) is not None:
                for end in ("near", "far"):
                    x[part] += ops.gather(memory, inputs[f"{part}.{end}"] % len(memory))
        outage = ops.relu(x["outage"])
        limit = self._told(x["limit"], ops.affine(weights, "outage.tell", outage))
        limit = ops.relu(ops.affine(weights, "limit.think", limit))
        thought = ops.affine(weights, "limit.rethink", limit)
        if self._depth:
            each = limit.reshape(count, LIMITS, -1, 1)
            most = (ops.largest(x, 1) for x in (each[:, :AT_BRANCHES], each[:, AT_BRANCHES:]))
            listened = ops.perceptron(weights, "outage.listen", ops.concat([outage, *most], 1))
            outage = outage + listened
            thought = self._told(thought, ops.affine(weights, "outage.retell", outage))
        else:
            thought = ops.relu(thought)
        found = ops.exact(ops.affine(weights, "limit.head", thought)).reshape(count, LIMITS, 3)

        change, log_spread = inputs["limit.change"] + found[..., 0], found[..., 1].clip(-4, 4) - 1
        up, down = change - inputs["limit.rise"], -change - inputs["limit.fall"]
        past = (up + down + abs(up - down)) / 2 * ops.exp(-log_spread)
        breaks = past / (1 + (past / WIDEST_LOGIT) ** 2) ** 0.5
        both = ops.concat([ops.exact(outage), breaks[..., None] / 5], 1)
        own = ops.exact(ops.perceptron(weights, "outage.head", both))[..., 0]
        worst = ops.concat([breaks / 2 + found[..., 2] * 3, own[:, :1]], 1)
        flagged = ops.largest(breaks, 1) + own[:, 1]
        return Outputs(change, log_spread, breaks, worst, flagged, own[:, 2] - 4, own[:, 3])

    def _told(self, limit: Array, of_outage: Array) -> Array:
        each = limit.reshape(len(of_outage), LIMITS, -1, 1) + of_outage[:, None]
        return self._ops.relu(each).reshape(limit.shape)
