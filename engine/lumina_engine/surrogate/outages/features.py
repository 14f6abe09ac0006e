"""What the outage network reads. All the scenarios of a batch form one graph.

    bus, gen, <relation>         the intact operating point, as [node or edge, feature, 1]
    <relation>.source, .target   the edges' ends
    outage                       what the element carried, and the estimate's totals
    limit                        the limits that each outage threatens most, outage by outage
    <outage or limit>.near, .far the buses that it is at
    limit.change, .rise, .fall   [outage, limit], on the scale of `compressed`
    limit.amplified              the change, with a rise in voltage grown as if units ran out
    limit.known                  0 where the grid has too few limits of that kind

Limits enter only as the room left, so one model serves any rating, voltage band and tolerance.
"""

import numpy as np

from lumina_engine.arrays import Floats, Ints
from lumina_engine.network.physics import by_bus, turns_ratio
from lumina_engine.solver.kernels import estimate_state as rows
from lumina_engine.solver.kernels.threatened_limits import KEPT, VOLTAGE
from lumina_engine.solver.problems.intact_state import AT_Q_LIMIT, IntactState
from lumina_engine.solver.problems.outage_estimate import KINDS, OutageEstimate
from lumina_engine.surrogate.hgt.graph import RELATIONS, edge_ends
from lumina_engine.surrogate.ops import Array, Arrays

FEATURES = {"bus": 20, "gen": 6, "outage": 23, "limit": 22}
EDGE_FEATURES = {"line": 10, "transformer": 10, "feeds": 1, "hosts": 1}
# The least change that matters: of a loading, an angle in radians, and a voltage.
RESOLUTION = np.array([2e-3, 2e-3, 5e-4, 5e-4], np.float32)[KINDS]
# The type of node that each array of indices points to.
INDICES = {
    **{f"{part}.{end}": "bus" for part in ("outage", "limit") for end in ("near", "far")},
    **{f"{name}.source": source for name, (source, _) in RELATIONS.items()},
    **{f"{name}.target": target for name, (_, target) in RELATIONS.items()},
}
WIDEST = 12.0


def compressed(change: np.ndarray) -> Array:
    """[..., limit]: linear within the resolution, and logarithmic beyond it."""
    return np.fmax(np.fmin(np.arcsinh(change.astype(np.float32) / RESOLUTION), WIDEST), -WIDEST)


def features(intact: IntactState, estimate: OutageEstimate) -> Arrays:
    with np.errstate(all="ignore"):
        return _nodes(intact, estimate) | _edges(intact) | _outages(intact, estimate)


def _nodes(intact: IntactState, estimate: OutageEstimate) -> Arrays:
    network, point, conditions = intact.network, intact.point, intact.conditions
    branches, base, first = network.branches, network.base_mva, 2 * len(network.branches)
    ends = np.r_[branches.from_bus, branches.to_bus]
    closed = np.hstack([intact.closed, intact.closed])
    strength = by_bus(network, ends, closed * np.tile(np.abs(intact.y.yft), 2)) + 0.1
    supply, absorb = intact.at_buses(intact.supply), intact.at_buses(intact.absorb)
    regulated, qd = intact.at_buses(intact.regulates) > 0, conditions.qd / base
    bus = _stacked(
        signed=[
            (point.vm - 1) * 30,
            intact.rise[:, first:] * 300,
            intact.fall[:, first:] * 300,
            conditions.pd * (10 / base),
            qd * 30,
            qd * 3000 / strength,
            intact.at_buses(point.pg) * (3 / base),
            intact.at_buses(point.qg) * (10 / base),
            supply * 30,
            absorb * 30,
            supply * 1000 / strength,
            absorb * 1000 / strength,
            network.buses.bs * (10 / base),
            estimate.amplification * 5,
        ],
        plain=[
            np.log(strength) / 2 - 2,
            np.log1p(by_bus(network, ends, closed)) - 1,
            regulated,
            intact.holds_past_limits,
            regulated & (supply <= AT_Q_LIMIT),
            regulated & (absorb <= AT_Q_LIMIT),
        ],
    )
    rooms = intact.up, intact.down, intact.supply, intact.absorb
    gen = _stacked([point.pg * (3 / base), *(room * 10 for room in rooms)], [intact.picks_up])
    return {"bus": bus, "gen": gen}


def _edges(intact: IntactState) -> Arrays:
    network = intact.network
    found: Arrays = {}
    sizes = {"bus": len(network.buses), "gen": len(network.gens)}
    for relation, (source, target, element) in edge_ends(network).items():
        if EDGE_FEATURES[relation] == 1:
            scenario, edge = np.nonzero(intact.running)
            found[relation] = np.ones((len(edge), 1, 1), np.float32)
        else:
            scenario, edge = np.nonzero(intact.closed[:, element])
            found[relation] = _of_branches(intact, scenario, element[edge], 2 * edge < len(element))
        ends = {"source": source, "target": target}
        for (name, node), kind in zip(ends.items(), RELATIONS[relation], strict=True):
            found[f"{relation}.{name}"] = scenario * sizes[kind] + node[edge]
    return found


def _of_branches(intact: IntactState, scenario: Ints, branch: Ints, forward: np.ndarray) -> Array:
    branches, y = intact.network.branches, intact.y.yft
    at_from, at_to = intact.at_from[scenario, branch], intact.at_to[scenario, branch]
    sent, tap = np.where(forward, at_from, at_to), np.log(np.abs(turns_ratio(branches)))
    signed = [
        sent.real * 3,
        sent.imag * 10,
        (at_from + at_to).imag * 30,
        sent.real * 100 / np.abs(y[branch]),
        branches.b[branch] * 10,
        tap[branch] * np.where(forward, 30, -30),
    ]
    strength, lossiness = np.log(np.abs(y)) / 2 - 1.5, np.arctan2(np.abs(y.real), y.imag)
    plain = [1.0, strength[branch], lossiness[branch], intact.loading[scenario, branch]]
    return _stacked(signed, plain)


def _outages(intact: IntactState, estimate: OutageEstimate) -> Arrays:
    given, total = (np.moveaxis(x, -1, 0) for x in (estimate.given, estimate.totals))
    is_unit, splits = given[rows.LINE] < 0, given[rows.SPLITS] > 0
    at_ends = (np.take_along_axis(estimate.amplification, end, 1) for end in _ends(estimate))
    outage = _stacked(
        signed=[
            given[rows.MW] * 10,
            given[rows.NEAR_MVAR] * 30,
            given[rows.FAR_MVAR] * 30,
            total[rows.OPENING] * 30 * ~splits,
            *(total[row] * 1000 for row in (rows.NEAR_U, rows.FAR_U)),
            *(total[row] * 1000 for row in (rows.LOWEST_U, rows.HIGHEST_U)),
            total[rows.ABSORBED] * 100,
            total[rows.BEYOND_Q] * 100,
            estimate.lacking_share * 100,
            total[rows.UNSETTLED] * 1e4,
            total[rows.LOSSES] * 100,
            np.maximum(*at_ends) * 5,
        ],
        plain=[
            total[rows.OPENING] * 2 * ~splits,
            total[rows.LOWEST_U] * 10,
            estimate.lacking_share,
            np.log(np.abs(total[rows.P_LEFT])) / 2,
            np.log(np.abs(total[rows.Q_LEFT])) / 4,
            np.log1p(np.abs(given[rows.P_WEIGHT])) / 3,
            is_unit,
            splits,
            is_unit & (given[rows.Q_WEIGHT] > 0),
        ],
    )
    first = np.arange(len(intact.point))[:, None] * len(intact.network.buses)
    found = {"outage.near": (first + estimate.near), "outage.far": (first + estimate.far)}
    found = {name: x.ravel() for name, x in found.items()}
    return found | {"outage": outage} | _limits(intact, estimate)


def _limits(intact: IntactState, estimate: OutageEstimate) -> Arrays:
    network, known = intact.network, estimate.limit >= 0
    branches, buses = network.branches, np.arange(len(network.buses))
    limit, scenario = np.maximum(estimate.limit, 0), np.arange(len(known))[:, None, None]
    near, far = (np.r_[end, end, buses][limit] for end in (branches.from_bus, branches.to_bus))
    cell = scenario * intact.values.shape[1] + limit
    rise, fall = (np.where(known, x.take(cell), np.inf) for x in (intact.rise, intact.fall))
    change = np.where(known, estimate.change, 0)
    scaled = {"change": compressed(change), "rise": compressed(rise), "fall": compressed(fall)}
    used = change / np.maximum(np.where(change > 0, rise, fall), RESOLUTION)
    at_bus, details = KINDS >= VOLTAGE, np.moveaxis(estimate.details, -1, 0)
    per_rating = np.hstack([intact.per_rating, intact.per_rating, intact.point.vm]).take(cell)
    reactive_use = _reactive_use(intact, details[1], scenario * len(buses) + near) * at_bus
    amplification = estimate.amplification[scenario, near]
    limit = _stacked(
        signed=[
            used * 10,
            np.maximum(change - rise, -change - fall) / RESOLUTION,
            details[0] * per_rating * 300,
            details[1] * np.where(at_bus, 1, per_rating) * 300,
            details[2] * 300,
            10 * reactive_use,
            per_rating * ~at_bus * 3,
            (details[0] - details[3]) * ~at_bus * per_rating * 1000,
            amplification * 5,
        ],
        plain=[
            *(x / 3 for x in scaled.values()),
            np.abs(scaled["change"]) / 3,
            np.abs(used),
            np.abs(reactive_use) * intact.holds_past_limits[scenario, near] * 2,
            intact.values.take(cell),
            *((near == end[..., None]) | (far == end[..., None]) for end in _ends(estimate)),
            *(kind == KINDS for kind in range(len(KEPT))),
        ],
    )
    growth = np.where(at_bus & (change > 0), np.maximum(amplification, 1), 1)
    scaled["amplified"] = compressed(change * growth)
    found = {name: x.reshape(-1, len(KINDS)) for name, x in scaled.items()}
    found |= {"known": known.reshape(-1, len(KINDS)).astype(np.float32)}
    found |= {"near": near + scenario * len(buses), "far": far + scenario * len(buses)}
    found |= {name: found[name].ravel() for name in ("near", "far")}
    return {f"limit.{name}": x for name, x in found.items()} | {"limit": limit}


def _ends(estimate: OutageEstimate) -> tuple[Ints, Ints]:
    return estimate.near, estimate.far


def _reactive_use(intact: IntactState, supplied: Floats, cell: Ints) -> Floats:
    supply, absorb = (intact.at_buses(x).take(cell) for x in (intact.supply, intact.absorb))
    return supplied / (np.where(supplied > 0, supply, absorb) + AT_Q_LIMIT)


def _stacked(signed: list, plain: list) -> Array:
    """[item, feature, 1], within ±4: the plain features, then the signed ones, compressed."""
    shape = np.broadcast_shapes(*(np.shape(part) for part in (*plain, *signed)))
    out = np.empty((len(plain) + len(signed), *shape), np.float32)
    for index, part in enumerate((*plain, *signed)):
        out[index] = part
    np.arcsinh(out[len(plain) :], out=out[len(plain) :])
    out[len(plain) :] *= 0.5
    np.fmax(np.fmin(out, 4, out=out), -4, out=out)  # NaN counts as very large
    return out.reshape(len(out), -1).T[..., None]
