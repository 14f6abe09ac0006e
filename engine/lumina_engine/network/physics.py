"""The AC network equations in plain NumPy, for batches of operating points.

Each branch is a pi section behind an ideal transformer at its from end, with a further shunt at
each of its buses:

    [I_from]   [yff  yft] [V_from]
    [I_to  ] = [ytf  ytt] [V_to  ]
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Complexes, Floats, Ints
from lumina_engine.network.model import TIE_IMPEDANCE, Branches, Network
from lumina_engine.network.state import Conditions, Point


class Admittances(NamedTuple):
    yff: Complexes
    yft: Complexes
    ytf: Complexes
    ytt: Complexes


class InService(NamedTuple):
    """Masks that broadcast against [scenario, element]."""

    buses: Bools
    gens: Bools
    branches: Bools
    dc_lines: Bools


def turns_ratio(branches: Branches) -> Floats:
    return np.where(branches.ratio == 0, 1.0, branches.ratio)


def impedances(branches: Branches) -> Complexes:
    """Series r + jx per unit, with each tie's raised to `TIE_IMPEDANCE`."""
    return np.where(branches.is_tie, 1j * TIE_IMPEDANCE, branches.r + 1j * branches.x)


def admittances(network: Network) -> Admittances:
    """Per unit; zero for a branch that the case has out of service."""
    branches, on = network.branches, network.branch_on
    series = on / impedances(branches)
    ratio = turns_ratio(branches)
    tap = ratio * np.exp(1j * np.radians(branches.shift))
    own = series + 0.5j * branches.b * on
    at_from, at_to = end_shunts(branches)
    return Admittances(
        own / ratio**2 + at_from * on, -series / tap.conj(), -series / tap, own + at_to * on
    )


def end_shunts(branches: Branches) -> tuple[Complexes, Complexes]:
    """Per unit, what each branch connects to ground at its from bus and at its to bus."""
    none = np.zeros(len(branches), complex)
    at_from, at_to = branches.shunt_from, branches.shunt_to
    return none if at_from is None else at_from, none if at_to is None else at_to


def bus_shunts(network: Network, conditions: Conditions, point: Point | None = None) -> Complexes:
    """[1 or scenario, bus]: GS + j BS at the point's settings, less the shunts that are tripped."""
    total, shunts = (network.buses.gs + 1j * network.buses.bs)[None], network.shunts
    on = shunts.status if conditions.shunt_on is None else shunts.status & conditions.shunt_on
    if conditions.shunt_on is not None:
        tripped = (shunts.gs + 1j * shunts.bs) * (shunts.status & ~on)
        total = total - by_bus(network, shunts.bus, tripped)
    if point is not None and point.bs is not None:
        total = total + 1j * by_bus(network, shunts.bus, np.nan_to_num(point.bs - shunts.bs) * on)
    return np.asarray(total)


def in_service(network: Network, conditions: Conditions) -> InService:
    """The case's statuses with each scenario's on top."""
    buses = network.bus_on[None]
    if conditions.bus_on is not None:
        buses = buses & conditions.bus_on
    gens = network.gens.status if conditions.gen_on is None else conditions.gen_on
    changed = np.flatnonzero((buses != network.bus_on).any(axis=1))  # few rows, as a rule

    def connected(in_case: Bools, *ends: Ints) -> Bools:
        on = np.tile(in_case, (len(buses), 1))
        for end in ends:
            on[changed] &= buses[changed].take(end, axis=1)
        return on

    branches = connected(network.branch_on, network.branches.from_bus, network.branches.to_bus)
    dc_lines = connected(network.dc_line_on, network.dc_lines.from_bus, network.dc_lines.to_bus)
    if conditions.branch_on is not None:
        branches = branches & conditions.branch_on
    gens = gens & connected(network.bus_on[network.gens.bus], network.gens.bus)
    return InService(buses, gens, branches, dc_lines)


def output_limits(network: Network, conditions: Conditions) -> tuple[Floats, Floats]:
    """Each unit's least and greatest MW in each scenario; both 0 where it is off."""
    on = in_service(network, conditions).gens
    pmax = network.gens.pmax if conditions.pmax is None else conditions.pmax
    pmin = network.gens.pmin if conditions.pmin is None else conditions.pmin
    return np.where(on, np.minimum(pmin, pmax), 0.0), np.where(on, pmax, 0.0)


def branch_ratings(network: Network, conditions: Conditions) -> Floats:
    """Each branch's monitored rating in MVA. It broadcasts against [scenario, branch]."""
    rating = network.branches.rate_a[None]
    return rating if conditions.rating is None else rating * conditions.rating


def load_q_per_p(network: Network) -> Floats:
    """The ratio that its limits fix for each dispatchable load; zero for any other unit."""
    gens = network.gens
    limit = np.where(gens.qmin == 0, gens.qmax, gens.qmin)
    return np.divide(limit, gens.pmin, out=np.zeros(len(gens)), where=gens.is_load)


def end_power(g0: Any, b0: Any, g: Any, b: Any, v: Any, w: Any, cos: Any, sin: Any) -> Any:
    """P and Q entering a branch at one end, for NumPy's arrays or torch's.

    The end has own admittance g0 + j b0, mutual admittance g + j b and voltage v. It leads the
    other end's voltage w by an angle with this cosine and sine.
    """
    return v * (g0 * v + w * (g * cos + b * sin)), v * (w * (g * sin - b * cos) - b0 * v)


def end_powers(y: Admittances, start: Any, end: Any, va: Floats, vm: Floats) -> list[Complexes]:
    """Per unit, entering each branch at its `start` and at its `end`. Angles are in radians."""
    lead, v, w = va[:, start] - va[:, end], vm[:, start], vm[:, end]
    cos, sin = np.cos(lead), np.sin(lead)
    powers = (
        end_power(y.yff.real, y.yff.imag, y.yft.real, y.yft.imag, v, w, cos, sin),
        end_power(y.ytt.real, y.ytt.imag, y.ytf.real, y.ytf.imag, w, v, cos, -sin),
    )
    return [p + 1j * q for p, q in powers]


def branch_flows(
    network: Network, conditions: Conditions, point: Point
) -> tuple[Complexes, Complexes]:
    """MW + j MVAr entering each branch at its from end and at its to end."""
    ends = network.branches.from_bus, network.branches.to_bus
    at_from, at_to = end_powers(admittances(network), *ends, np.radians(point.va), point.vm)
    scale = network.base_mva * in_service(network, conditions).branches
    return scale * at_from, scale * at_to


def end_weights(rated_vm: Floats | None, start: Any, end: Any, vm: Floats) -> list[Any]:
    """What one MVA at each end counts for against the rating: rated_vm / V if that is a current."""
    if rated_vm is None:
        return [1.0, 1.0]
    return [
        np.divide(rated, v, out=np.ones(v.shape), where=~np.isnan(rated) & (v > 0))
        for rated, v in zip(rated_vm.T, (vm[:, start], vm[:, end]), strict=True)
    ]


def heavier_end(powers: Iterable[Complexes], weights: list[Any]) -> Floats:
    first, second = (np.abs(s) * weight for s, weight in zip(powers, weights, strict=True))
    return np.asarray(np.maximum(first, second))


def monitored_flows(network: Network, conditions: Conditions, point: Point) -> Floats:
    """What each rating limits: the heavier end's MVA, or its current as MVA at rated voltage."""
    branches = network.branches
    weights = end_weights(branches.rated_vm, branches.from_bus, branches.to_bus, point.vm)
    return heavier_end(branch_flows(network, conditions, point), weights)


def by_bus(network: Network, bus: Ints, values: np.ndarray) -> np.ndarray:
    """Sums [scenario, element] values at each element's bus."""
    rows, buses = len(values), len(network.buses)
    if np.iscomplexobj(values):
        return by_bus(network, bus, values.real) + 1j * by_bus(network, bus, values.imag)
    cells = (np.arange(rows)[:, None] * buses + bus).ravel()
    return np.bincount(cells, values.ravel(), rows * buses).reshape(rows, buses)


def scheduled(network: Network, conditions: Conditions, point: Point) -> Complexes:
    """MW + j MVAr that units and DC lines inject at each bus."""
    dc, on = network.dc_lines, in_service(network, conditions)
    injected = [
        (point.pg + 1j * point.qg) * on.gens,
        (-point.dc_pf + 1j * point.dc_qf) * on.dc_lines,
        (dc.delivered(point.dc_pf) + 1j * point.dc_qt) * on.dc_lines,
    ]
    return by_bus(network, np.r_[network.gens.bus, dc.from_bus, dc.to_bus], np.hstack(injected))


def mismatch(network: Network, conditions: Conditions, point: Point) -> Complexes:
    """MW + j MVAr that each bus lacks: what leaves it, less what enters."""
    branches, shunts = network.branches, bus_shunts(network, conditions, point)
    drawn = conditions.pd + 1j * conditions.qd + point.vm**2 * shunts.conj()
    flows = np.hstack(branch_flows(network, conditions, point))
    drawn += by_bus(network, np.r_[branches.from_bus, branches.to_bus], flows)
    lack = drawn - scheduled(network, conditions, point)
    return np.asarray(lack * in_service(network, conditions).buses)
