"""The sources of MVAr that an outage drives to a limit, or brings back from one, to first order.

A source is a bus with units or a switched shunt. It keeps its voltage change u within a band, as
far as its room to supply or absorb allows. Seen from it, the grid is an admittance Y behind an
open-circuit voltage, so its best output is

    q = clip(Y (clip(u_open, low, high) - u_open), -absorb, supply),   u_open = u - q / Y.

The sources take turns at this (projected Gauss-Seidel). B'' is not factored again: a source of
stiffness k there injects s = q + k u, and Z = inv(B'') among the sources tells the others.
"""

from typing import NamedTuple

from lumina_engine.arrays import Floats, Ints
from lumina_engine.solver.kernels.lanes import (
    Lanes,
    add,
    any_less,
    formula,
    get,
    if_less,
    kernel,
    larger,
    spread,
)

SWEEPS, SETTLED = 16, 3e-5  # per unit of voltage
# Columns of a source, and the rows of its state. REACH is Z e, for the outage's rank-one update.
LOW, HIGH = range(2)
STIFFNESS, SUPPLY, ABSORB, U, REACH, INJECTED, STATE = range(7)


class Sources(NamedTuple):
    at_node: Ints  # the source there, or -1
    node: Ints
    band: Floats  # [source, column]
    impedance: Floats  # Z


@formula
def _clip(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return larger(if_less(x, high, x, high), low)


@kernel
def settle(sources: Sources, chosen: Ints, update: Lanes, state: Floats) -> tuple[Lanes, Lanes]:
    """Z is `impedance + update * reach reach'`.

    Gives the MVAr that the limits withhold, and the most that the last sweep moved a voltage.
    """
    withheld = moved = spread(0.0)
    for _ in range(SWEEPS):
        moved = spread(0.0)
        for place in range(len(chosen)):
            source, at = chosen[place], STATE * place
            stiffness, u, reach = get(state, at), get(state, at + U), get(state, at + REACH)
            impedance = sources.impedance[source]
            admittance = 1.0 / (impedance[source] + update * reach * reach) - stiffness
            per_mvar, q = 1.0 / admittance, get(state, at + INJECTED) - stiffness * u
            open_u = u - q * per_mvar
            held = _clip(open_u, sources.band[source, LOW], sources.band[source, HIGH])
            rooms = -get(state, at + ABSORB), get(state, at + SUPPLY)
            more = _clip((held - open_u) * admittance, rooms[0], rooms[1]) - q
            more = if_less(SETTLED, abs(more) * per_mvar, more, 0.0)
            if any_less(0.0, abs(more)):
                injected = if_less(0.0, abs(more), more * (1.0 + stiffness * per_mvar), 0.0)
                through, withheld = injected * update * reach, withheld - more
                moved = larger(abs(more * per_mvar), moved)
                add(state, at + INJECTED, injected)
                for other in range(len(chosen)):
                    by_outage = through * get(state, STATE * other + REACH)
                    add(state, STATE * other + U, injected * impedance[chosen[other]] + by_outage)
        if not any_less(0.0, moved):
            break
    return withheld, moved
