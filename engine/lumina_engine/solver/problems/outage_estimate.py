"""What each outage of one element would do to an operating point, to first order.

An estimate, never a solution. Trained models read it, so a change here or in its kernel calls for
training them again. Values are per unit and radians, and a loading is a share of the rating.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network.islands import de_energise, islands
from lumina_engine.network.physics import by_bus
from lumina_engine.scenarios.outages import Outages
from lumina_engine.solver.kernels import estimate_state as kernel
from lumina_engine.solver.kernels import symmetric
from lumina_engine.solver.kernels.lanes import WIDTH, lane_array
from lumina_engine.solver.kernels.outage_estimate import estimate
from lumina_engine.solver.kernels.program import Indices
from lumina_engine.solver.kernels.reactive_limits import STATE, Sources
from lumina_engine.solver.kernels.threatened_limits import ANGLE, BUCKETS, KEPT, THERMAL, VOLTAGE
from lumina_engine.solver.problems.intact_state import AT_Q_LIMIT, IntactState
from lumina_engine.solver.problems.split_islands import SplitIslands
from lumina_engine.solver.symbolic import eliminate, indices

KINDS = np.repeat(np.arange(len(KEPT)), KEPT)  # of each of an outage's threatened limits
STIFF = 1e4  # a unit that holds its voltage, beside the branches at its bus
LEAK = 1e-6  # to ground, so that a dead part of the grid leaves the matrices regular
# A part of the grid is passed over where an outage can use only this share of each limit's room,
# and changes angles and voltages, or the units' power, by less than these. Not on a small grid.
SMALL_SHARE, SMALL_CHANGE, SMALL_POWER, FEWEST_BUSES_TO_PASS_OVER = 0.1, 1.5e-3, 0.02, 1000
UNSTABLE = -0.5  # an amplification; past the Q-V curve's turn, the least is -1 or under
HEAVIEST_WEIGHT = 300  # the flow in a shorter line is set by its neighbours
LEAST_X_BY_R = 0.1  # keeps the weights of a purely resistive line finite


@dataclass(frozen=True, eq=False)
class OutageEstimate:
    """Arrays are [scenario, outage, ...], but for the first."""

    # [scenario, bus]: a rise in voltage adds charging and saves MVAr losses, and so raises the
    # voltages by this share again.
    amplification: Floats
    near: Ints  # the bus of the unit, or of the branch's sending or surviving end
    far: Ints  # the branch's other bus; a unit's own
    given: Floats  # [..., row], as the kernel names the rows of an outage
    totals: Floats  # [..., row], as it names what is found
    # False where the estimate does not apply: an island lives on and may break a limit, the other
    # units have no room for what is lost, a schedule's reference unit is lost, a unit is past a
    # limit already, the intact voltages are unstable, or maintenance has made the branch a bridge.
    applies: Bools
    lost_load_mw: Floats  # exact, where it applies; with any that the intact grid loses
    lacking_share: Floats  # of the room that the units have to make up for it
    limit: Ints  # [..., threatened], as in `limited_values`; -1 for none
    change: Floats  # [..., threatened]: of that limit's value
    details: Floats  # [..., threatened, 4]: see `threatened_limits`


class _Elements(NamedTuple):
    """By contingency."""

    branch: Ints  # -1 for a unit
    gen: Ints
    dead_end: Ints  # of a bridge: 0 for its from bus, 1 for its to bus; else -1


class _Weights(NamedTuple):
    """[scenario, branch], as the kernel defines them."""

    active: Floats
    reactive: Floats
    to_ground: Floats  # in B'', at each end


class OutageEstimator:
    """Thread-safe. It serves any network that has the branches and units of `outages.network`."""

    def __init__(self, outages: Outages) -> None:
        network, branches = outages.network, outages.network.branches
        self._island, self._elements = islands(network), _elements(outages)
        self.covers: Bools = np.maximum(self._elements.branch, self._elements.gen) >= 0
        lines = np.flatnonzero(network.branch_on & (branches.from_bus != branches.to_bus))
        count, ends = len(network.buses), np.c_[branches.from_bus, branches.to_bus][lines]
        self._node, plan = eliminate(count, *ends.T)
        self._bus, self._pattern = np.argsort(self._node), (plan.column_start, plan.row)
        first, last = np.sort(self._node[ends]).T
        order = np.argsort(first * count + last)
        self._branch, self._line = lines[order], np.full(len(branches), -1)
        self._line[self._branch] = np.arange(len(lines))
        self._first_line = np.searchsorted(first[order], np.arange(count + 1))
        start = np.arange(count, dtype=float)[:, None]
        tree = symmetric.Factor(*self._pattern, np.empty(0), np.empty(0))
        symmetric.over_subtrees(tree, start, np.empty((count, 0)))
        self._subtree_start = start[:, 0].astype(np.int64)
        keys = plan.column.astype(np.int64) * count + plan.row
        self._entry = np.searchsorted(keys, (first * count + last)[order])
        parted, dc = outages.separated(), network.dc_lines
        self._separated = csr_array(
            (np.ones(len(parted.items)), parted.items, parted.starts), (len(outages), count)
        )
        of_one_branch = diags_array((self._elements.branch >= 0).astype(float))
        self._split_islands = SplitIslands(network, of_one_branch @ self._separated)
        self._has_dc_line = np.isin(np.arange(count), np.r_[dc.from_bus, dc.to_bus])
        self._is_ground = np.zeros(count)
        self._is_ground[np.unique(self._island, return_index=True)[1]] = 1

    def estimate(self, intact: IntactState, which: Ints) -> OutageEstimate:
        """Of these contingencies, which it must cover, in every scenario."""
        count, groups = len(intact.point), -(-len(which) // WIDTH)
        weights, near_node, far_node, lines = self._lines(intact)
        nodes, diagonal, to_ground, shares = self._nodes(intact, weights)
        near, far, given = self._outages(intact, which, weights, nodes[:, :, kernel.STIFFNESS])
        totals = np.empty((count, len(which), kernel.TOTALS))
        limits = np.empty((count, len(which), len(KINDS), 5))
        amplification = np.empty(to_ground.shape)
        work, every_node = self._work(), np.arange(len(self._node))[::-1].copy()
        for row in range(count):
            active, reactive = (
                self._factor(w[row], x[row]) for w, x in zip(weights, diagonal, strict=False)
            )
            by_node = nodes[row, self._bus]
            gain = amplification[row] = self._amplification(reactive, to_ground[row], every_node)
            self._fill_pick_up(active, by_node, shares[row, self._bus], every_node)
            self._fill_small_changes(active, by_node, lines[row], shares[row, self._bus], gain)
            sources = self._sources(reactive, by_node, intact.sources[2:, row], every_node, work)
            ends, tree = (near_node[row], far_node[row]), (self._first_line, self._subtree_start)
            grid = kernel.Grid(*ends, lines[row], by_node, *tree, sources)
            order = _alike_together(given[row])
            padded = given[row, order[np.minimum(np.arange(groups * WIDTH), len(which) - 1)]]
            in_lanes = padded.reshape(groups, WIDTH, -1).swapaxes(1, 2).copy()
            in_groups = [np.empty((groups, *x.shape[2:], WIDTH)) for x in (totals, limits)]
            estimate(active, reactive, grid, in_lanes, work, *in_groups)
            for whole, x in zip((totals, limits), in_groups, strict=True):
                whole[row, order] = np.moveaxis(x, -1, 1).reshape(-1, *x.shape[1:-1])[: len(which)]

        share, applies, lost = self._balance(intact, which, near, given[..., kernel.LACKING])
        applies &= (~intact.breaks_unit_limit & (amplification.min(axis=1) > UNSTABLE))[:, None]
        applies &= (np.abs(totals[..., kernel.P_LEFT]) > LEAK) & np.isfinite(totals).all(axis=2)
        found = near, far, given, totals, applies, lost, share, *self._threatened(intact, limits)
        return OutageEstimate(amplification[:, self._node], *found)

    def _balance(
        self, intact: IntactState, which: Ints, near: Ints, lacking: Floats
    ) -> tuple[Floats, Bools, Floats]:
        """The share of the units' room that is used, whether all parts balance, and the MW lost."""
        separated, gen = self._separated[which], self._elements.gen[which]
        live = intact.point.vm > 0

        def parted(of_buses: Floats) -> Floats:
            return np.asarray((separated @ (of_buses * live).T).T)

        def taken_out(of_units: Floats) -> Floats:
            return np.asarray(parted(intact.at_buses(of_units)) + of_units[:, gen] * (gen >= 0))

        rooms, island = (intact.up, intact.down), self._island[near]
        whole = [np.take_along_axis(self._by_island(intact, x), island, 1) for x in rooms]
        gone = [taken_out((x + LEAK) * intact.picks_up) for x in rooms]
        room, room_gone = (np.where(lacking > 0, *x) for x in (whole, gone))
        lost = parted(np.maximum(intact.conditions.pd, 0))
        may_live = (lost > 0) & (parted(intact.at_buses(intact.running) + self._has_dc_line) > 0)
        dies, lives = (x[:, which] for x in self._split_islands.fates(intact))
        balances = (~may_live | dies | lives) & (np.abs(lacking) + LEAK / 2 < room - room_gone)
        # Another bus may then become the reference, and hold its voltage past its units' limits.
        at_reference = intact.holds_past_limits[:, intact.network.gens.bus] & intact.running
        balances &= taken_out(at_reference.astype(float)) == 0
        lost = lost * ~lives + de_energise(intact.network, intact.conditions)[1][:, None]
        return lacking / (room + LEAK), balances, lost

    def _work(self) -> kernel.Work:
        size = len(self._node)
        by_node = *(lane_array(size) for _ in range(8)), np.zeros(size, np.int64)
        best, lists = lane_array(2 * len(KEPT) * BUCKETS), np.empty((3, size), np.int64)
        return kernel.Work(*by_node, best, lane_array(STATE * size), *lists)  # type: ignore[call-arg, arg-type]

    def _amplification(
        self, reactive: symmetric.Factor, to_ground: Floats, every_node: Ints
    ) -> Floats:
        """By node."""
        x = lane_array(len(every_node))
        x[:, 0] = np.maximum(-to_ground[self._bus], 0)
        symmetric.solve(reactive, x, every_node)
        return x[:, 0]

    def _fill_pick_up(
        self,
        active: symmetric.Factor,
        nodes: Floats,
        shares: Floats,
        every_node: Ints,
    ) -> None:
        picked = lane_array(len(nodes))
        picked[:, :2] = shares
        symmetric.eliminated(active, picked, every_node)
        nodes[:, kernel.UP : kernel.DOWN + 1] = picked[:, :2] * active.inverse_pivot[:, None]

    def _fill_small_changes(
        self, active: symmetric.Factor, nodes: Floats, lines: Floats, shares: Floats, gain: Floats
    ) -> None:
        if len(nodes) < FEWEST_BUSES_TO_PASS_OVER:
            nodes[:, kernel.SMALL_CHANGE :] = -1
            return
        column, owner = lines.T, np.repeat(np.arange(len(nodes)), np.diff(self._first_line))
        power = np.hypot(column[kernel.P], column[kernel.Q])
        with np.errstate(all="ignore"):
            room = np.sqrt(column[kernel.LOADING_ROOM] / column[kernel.PER_RATING] ** 2 + power**2)
            room -= power
            angle = room / np.minimum(np.abs(column[kernel.WEIGHT]), HEAVIEST_WEIGHT)
        angle = np.fmin.reduce([angle, column[kernel.LEAD_ROOM], column[kernel.LAG_ROOM]])
        least = np.full((len(nodes), 2), np.inf)
        least[:, 0] = nodes[:, [kernel.RISE_ROOM, kernel.FALL_ROOM]].min(axis=1)
        np.fmin.at(least, owner, np.c_[angle, room])
        least = np.minimum(SMALL_SHARE * least, (SMALL_CHANGE, SMALL_POWER))
        least /= np.maximum(gain, 1)[:, None]
        share = shares.max(axis=1, keepdims=True)
        symmetric.over_subtrees(active, least, share)
        nodes[:, kernel.SMALL_CHANGE :] = least / np.c_[np.ones(len(share)), share + LEAK**2]

    def _sources(
        self,
        reactive: symmetric.Factor,
        nodes: Floats,
        band: Floats,
        every_node: Ints,
        work: kernel.Work,
    ) -> Sources:
        is_source = nodes[:, kernel.IS_LIMITED] > 0
        node = np.flatnonzero(is_source)
        impedance = np.empty((len(node), len(node)))
        symmetric.inverse_among(reactive, node, every_node, work.u, impedance)
        return Sources(np.cumsum(is_source) - 1, node, band.T[self._bus[node]].copy(), impedance)

    def _lines(self, intact: IntactState) -> tuple[_Weights, Indices, Indices, Floats]:
        """Each branch's weights, and the kernel's lines."""
        branches, y, vm = intact.network.branches, intact.y, intact.point.vm
        own = (
            vm[:, branches.from_bus] ** 2 * y.yff.conj(),
            vm[:, branches.to_bus] ** 2 * y.ytt.conj(),
        )
        mutual = [
            s - x * intact.closed for s, x in zip((intact.at_from, intact.at_to), own, strict=True)
        ]
        weight = -(mutual[0] + mutual[1]).imag / 2
        g, p = (mutual[0] + mutual[1]).real / 2, (mutual[0] - mutual[1]).real / 2
        per_weight = weight / (weight**2 + LEAST_X_BY_R**2 * (g**2 + p**2) + LEAK**2)
        weights = _Weights(weight, weight + (g**2 + p**2) * per_weight, -2 * p**2 * per_weight)
        turned, count = intact.is_turned, len(branches)
        power = np.where(turned, intact.at_to, intact.at_from)
        lead, lag = intact.rise[:, count : 2 * count], intact.fall[:, count : 2 * count]
        columns = [
            weight,
            branches.r * intact.closed,
            power.real,
            power.imag,
            np.where(turned, mutual[1].real, mutual[0].real),
            np.where(turned, mutual[0].real, mutual[1].real),
            intact.per_rating,
            (intact.rise[:, :count] + intact.loading) ** 2 - intact.loading**2,
            np.where(turned, lag, lead),
            np.where(turned, lead, lag),
            np.broadcast_to(branches.is_rated_by_current, turned.shape),
        ]
        ends = self._node[branches.from_bus], self._node[branches.to_bus]
        near, far = (
            indices(np.where(turned, b, a)[:, self._branch]) for a, b in (ends, ends[::-1])
        )
        return weights, near, far, np.stack(columns, axis=2).take(self._branch, axis=1)

    def _nodes(
        self, intact: IntactState, weights: _Weights
    ) -> tuple[Floats, list[Floats], Floats, Floats]:
        """By bus: the kernel's columns, the diagonals of B' and B'', the part of the latter that
        goes to ground, and the shares of a gap."""
        network, point, conditions = intact.network, intact.point, intact.conditions
        branches, vm = network.branches, np.maximum(point.vm, LEAK)
        ends = np.r_[branches.from_bus, branches.to_bus]
        active, reactive, to_ground, strength = (
            by_bus(network, ends, np.tile(w * (self._line >= 0), 2))
            for w in (*weights, abs(weights.active))
        )
        supply, absorb = intact.sources[:2]
        is_limited = ~intact.holds_past_limits & (supply + absorb > AT_Q_LIMIT)
        stiffness = STIFF * (strength + 1) * (intact.holds | intact.holds_past_limits)
        injected = (intact.at_buses(point.qg) - conditions.qd * (point.vm > 0)) / network.base_mva
        first = 2 * len(branches)
        rooms = intact.rise[:, first:] / vm, intact.fall[:, first:] / vm, supply, absorb
        columns = np.broadcast_arrays(stiffness, *rooms, is_limited, self._island, *np.zeros(4))
        shares = []
        for room in (intact.up, intact.down):
            total = self._by_island(intact, room)[:, self._island] + LEAK**2
            shares.append(intact.at_buses((room + LEAK) * intact.picks_up) / total)
        to_ground += 2 * injected + stiffness + LEAK
        diagonals = [active + self._is_ground + LEAK**2, reactive + to_ground]
        return np.stack(columns, axis=2), diagonals, to_ground, np.stack(shares, axis=2)

    def _by_island(self, intact: IntactState, room: Floats) -> Floats:
        """The room of the units that make up a gap."""
        island = self._island[intact.network.gens.bus]
        return by_bus(intact.network, island, (room + LEAK) * intact.picks_up)

    def _outages(
        self, intact: IntactState, which: Ints, weights: _Weights, stiffness: Floats
    ) -> tuple[Ints, Ints, Floats]:
        network, base = intact.network, intact.network.base_mva
        branch, gen, dead_end = (column[which] for column in self._elements)
        shape = len(intact.point), len(which)
        near, far = np.zeros((2, *shape), np.int64)
        given = np.zeros((*shape, kernel.OUTAGE_ROWS))

        units, gen = np.flatnonzero(gen >= 0), gen[gen >= 0]
        near[:, units] = far[:, units] = bus = network.gens.bus[gen]
        pg, qg = intact.point.pg[:, gen] / base, intact.point.qg[:, gen] / base
        is_last = intact.regulates[:, gen] & (intact.at_buses(intact.regulates)[:, bus] == 1)
        of_units = self._node[bus], -1, -1, 0, 0, stiffness[:, bus] * is_last, -pg, -qg, 0, pg
        rooms = np.array([intact.supply[:, gen], intact.absorb[:, gen]])
        lost = np.minimum(rooms, intact.sources[:2, :, bus])
        given[:, units, : kernel.OWN_LOSS] = np.stack(np.broadcast_arrays(*of_units, *lost), axis=2)

        lines = np.flatnonzero(branch >= 0)
        branch, splits = branch[lines], dead_end[lines] >= 0
        at_from, at_to = intact.at_from[:, branch], intact.at_to[:, branch]
        turned = np.where(splits, dead_end[lines] == 0, at_from.real < at_to.real)
        sent, received = np.where(turned, at_to, at_from), np.where(turned, at_from, at_to)
        ends = network.branches.from_bus[branch], network.branches.to_bus[branch]
        near[:, lines], far[:, lines] = np.where(turned, *ends[::-1]), np.where(turned, *ends)
        rows = (
            self._node[near[:, lines]],
            self._node[far[:, lines]],
            self._line[branch],
            splits,
            weights.active[:, branch] * ~splits,
            weights.reactive[:, branch],
            np.where(splits, sent.real, (sent.real - received.real) / 2),
            sent.imag,
            received.imag * ~splits,
            -sent.real * splits,
        )
        given[:, lines, : len(rows)] = np.stack(np.broadcast_arrays(*rows), axis=2)
        given[:, lines, kernel.OWN_LOSS] = (sent + received).real * ~splits
        return near, far, given

    def _factor(self, weight: Floats, diagonal: Floats) -> symmetric.Factor:
        lower = np.bincount(self._entry, -weight[self._branch], len(self._pattern[1]))
        factor = symmetric.Factor(*self._pattern, lower.astype(float), diagonal[self._bus])
        symmetric.factorise(factor)
        return factor

    def _threatened(self, intact: IntactState, found: Floats) -> tuple[Ints, Floats, Floats]:
        element, details = found[..., 0].astype(np.int64), found[..., 1:]
        count, row = len(self._line), np.arange(len(found))[:, None, None]
        limit, change = np.empty_like(element), np.empty(element.shape)
        lines = np.r_[self._branch, 0]
        thermal, angle, voltage = KINDS == THERMAL, KINDS == ANGLE, KINDS >= VOLTAGE
        turned = intact.is_turned
        if count:
            limit[..., thermal] = branch = lines[element[..., thermal]]
            power = np.where(turned, intact.at_to, intact.at_from)[row, branch]
            after = np.hypot(
                power.real + details[..., thermal, 0], power.imag + details[..., thermal, 1]
            )
            change[..., thermal] = (after - np.abs(power)) * intact.per_rating[row, branch]
            limit[..., angle] = count + (branch := lines[element[..., angle]])
            change[..., angle] = details[..., angle, 2] * np.where(turned[row, branch], -1, 1)
        limit[..., voltage] = 2 * count + (bus := self._bus[element[..., voltage]])
        change[..., voltage] = details[..., voltage, 0] * intact.point.vm[row, bus]
        return np.where(element < 0, -1, limit), change, details


def _alike_together(given: Floats) -> Ints:
    """An order in which the outages that share the lanes reach much the same nodes."""
    size = np.floor(np.log(np.abs(given[:, kernel.MW]) + 0.1))
    return np.lexsort((given[:, kernel.NEAR], size, given[:, kernel.LACKING] != 0))


def _elements(outages: Outages) -> _Elements:
    """Neither a branch nor a unit where a contingency is more than one that is in service."""
    network, found = outages.network, _Elements(*np.full((3, len(outages)), -1))
    owner, bus = outages.separated().cells(np.arange(len(outages)))
    for index, one in enumerate(outages.contingencies):
        if len(one.branches) + len(one.gens) == 1 and not one.shunts:
            (found.gen if one.gens else found.branch)[index] = (one.gens or one.branches)[0]
    lines = np.flatnonzero(found.branch >= 0)
    ends = np.full((2, len(outages)), -1)
    for side, end in enumerate((network.branches.from_bus, network.branches.to_bus)):
        ends[side, lines] = end[found.branch[lines]]
    is_parted = [np.bincount(owner, bus == end[owner], len(outages)) > 0 for end in ends]
    found.dead_end[is_parted[0]], found.dead_end[is_parted[1]] = 0, 1
    found.branch[lines[~network.branch_on[found.branch[lines]]]] = -1
    found.branch[(ends[0] == ends[1]) | (is_parted[0] & is_parted[1])] = -1
    return found
