"""Where each bus is drawn on a map of the grid."""

import io
import subprocess
from contextlib import suppress
from hashlib import sha256

import numpy as np

from lumina_engine.arrays import Floats, Ints
from lumina_engine.atomic import replacing
from lumina_engine.folders import user_folder
from lumina_engine.network.islands import islands
from lumina_engine.network.model import Network
from lumina_engine.processes import child_environment, module_command

_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def bus_positions(network: Network) -> Floats:
    """[bus, 2]: x to the right and y upwards, from 0. The longer side of the map is 1.

    It follows the case's coordinates. Without them, the first call for a grid can take seconds.
    """
    edges, given = _edges(network), network.buses.position
    positions = _graph_layout(edges) if given is None else _completed(_projected(given), edges)
    return _in_unit_square(_spread_out(_in_unit_square(positions)))


def _projected(given: Floats) -> Floats:
    """Degrees of longitude shrink towards the poles. Larger numbers are no degrees."""
    if (np.abs(given) > (180, 90)).any():
        return given
    return np.asarray(given * (np.cos(np.radians(np.nanmean(given[:, 1]))), 1))


def _completed(given: Floats, edges: Ints) -> Floats:
    """A bus with no coordinates takes those of a neighbour."""
    positions, (near, far) = given.copy(), np.r_[edges, edges[:, ::-1]].T
    while True:
        known = np.isfinite(positions.sum(axis=1))
        if not (reached := known[near] & ~known[far]).any():
            return np.nan_to_num(positions)
        positions[far[reached]] = positions[near[reached]]


def _edges(network: Network) -> Ints:
    """Open branches count too, and each island hangs from the next, so that the graph is whole."""
    branches, dc = network.branches, network.dc_lines
    first = np.unique(islands(network, np.ones(len(branches), bool)), return_index=True)[1]
    start = np.r_[branches.from_bus, dc.from_bus, first[:-1]]
    ends = np.sort(np.c_[start, np.r_[branches.to_bus, dc.to_bus, first[1:]]])
    return np.unique(ends[ends[:, 0] != ends[:, 1]], axis=0).astype(np.int64)


def _graph_layout(edges: Ints) -> Floats:
    """In a process of its own, since NetworKit holds the interpreter's lock while it works."""
    if len(edges) < 4:  # too few for its method
        angle = np.linspace(0, 2 * np.pi, edges.max(initial=0) + 1, endpoint=False)
        return np.c_[np.cos(angle), np.sin(angle)]
    path = user_folder("runs") / "layouts" / f"{sha256(edges.tobytes()).hexdigest()[:32]}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.asarray(np.load(path))
    content = subprocess.run(
        module_command(f"{__name__}_process"),
        input=edges.tobytes(),
        capture_output=True,
        check=True,
        env=child_environment(),
    ).stdout
    with suppress(OSError), replacing(path) as draft:
        draft.write_bytes(content)
    return np.asarray(np.load(io.BytesIO(content)))


def _spread_out(positions: Floats) -> Floats:
    """Buses that share a place, as those of one substation do, go on a small spiral around it."""
    step = 0.15 / np.sqrt(len(positions))
    place = np.unique(np.round(positions / step), axis=0, return_inverse=True)[1].ravel()
    order = np.argsort(place, kind="stable")
    rank = np.empty(len(place))
    rank[order] = np.arange(len(place)) - np.searchsorted(place[order], place[order])
    offset = step * np.sqrt(rank) * np.exp(1j * _GOLDEN_ANGLE * rank)
    return np.asarray(positions + np.c_[offset.real, offset.imag])


def _in_unit_square(positions: Floats) -> Floats:
    return np.asarray((positions - positions.min(axis=0)) / (np.ptp(positions, axis=0).max() or 1))
