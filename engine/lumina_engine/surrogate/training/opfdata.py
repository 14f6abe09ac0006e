"""OPFData (Lovett et al., 2024): solved instances, from its JSON or torch_geometric's `OPFDataset`.

Powers there are per unit and angles radians. Instances of one grid are gathered together.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lumina_engine.arrays import Floats, stack
from lumina_engine.errors import InputError
from lumina_engine.io.text import read_text
from lumina_engine.network.fingerprint import grid_fingerprint
from lumina_engine.network.model import Branches, Buses, DcLines, Generators, Network, Polynomial
from lumina_engine.network.state import Conditions, Point
from lumina_engine.surrogate.labels import Labelled

Solved = tuple[Network, Labelled]
_LINKS = {"generator_link": "generator", "load_link": "load", "shunt_link": "shunt"}


def read_opfdata(paths: Iterable[Path]) -> list[Solved]:
    """Files, or folders to search, such as the root that `OPFDataset` downloads into."""
    return _gathered(_read(file) for path in paths for file in _files(path))


def from_dataset(dataset: Iterable[Any]) -> list[Solved]:
    """From the `HeteroData` items of an `OPFDataset`."""
    return _gathered(_instance(_as_json(item)) for item in dataset)


def _files(path: Path) -> list[Path]:
    files = sorted(path.rglob("*.json")) if path.is_dir() else [path]
    if not files:
        raise InputError("This folder holds no .json file.", "Unpack OPFData's archives.", path)
    return files


def _read(path: Path) -> tuple[Network, Point]:
    try:
        return _instance(json.loads(read_text(path)))
    except (ValueError, KeyError, TypeError, IndexError, RecursionError) as error:
        raise InputError(f"This is not an OPFData instance ({error!r}).", file=path) from error


def _gathered(instances: Iterator[tuple[Network, Point]]) -> list[Solved]:
    networks: dict[str, Network] = {}
    rows: dict[str, list[tuple[Floats, Floats, Point]]] = defaultdict(list)
    for network, point in instances:
        grid = grid_fingerprint(network)
        networks.setdefault(grid, network)
        rows[grid].append((network.buses.pd, network.buses.qd, point))
    gathered = []
    for grid, network in networks.items():
        pd, qd, points = zip(*rows[grid], strict=True)
        gathered.append((network, Labelled(Conditions(np.array(pd), np.array(qd)), stack(points))))
    return gathered


def _as_json(item: Any) -> dict[str, Any]:
    edges = {}
    for relation in ("ac_line", "transformer", *_LINKS):
        store = item[_LINKS.get(relation, "bus"), relation, "bus"]
        edges[relation] = dict(zip(("senders", "receivers"), store.edge_index, strict=True))
        edges[relation]["features"] = store.get("edge_attr")
    nodes = {kind: item[kind].x for kind in ("bus", *_LINKS.values())}
    return {
        "grid": {"nodes": nodes, "edges": edges, "context": item.x},
        "solution": {"nodes": {kind: item[kind].y for kind in ("bus", "generator")}},
    }


def _instance(data: dict[str, Any]) -> tuple[Network, Point]:
    nodes, edges = data["grid"]["nodes"], data["grid"]["edges"]
    base = float(np.asarray(data["grid"]["context"]).flat[0])
    base_kv, kind, vmin, vmax = _columns(nodes["bus"], 4)
    count, ones = len(kind), np.ones(len(kind), dtype=int)

    def buses_at(relation: str, end: str = "receivers") -> Any:
        return np.arange(count)[np.asarray(edges[relation][end]).astype(int)]

    def totals(name: str) -> list[Floats]:
        bus = buses_at(f"{name}_link")
        return [np.bincount(bus, base * x, count).astype(float) for x in _columns(nodes[name], 2)]

    (pd, qd), (bs, gs) = totals("load"), totals("shunt")
    buses = Buses(
        number=np.arange(1, count + 1), kind=kind.astype(int), pd=pd, qd=qd, gs=gs, bs=bs,
        area=ones, vm=ones * 1.0, va=ones * 0.0, base_kv=base_kv, zone=ones, vmax=vmax, vmin=vmin,
    )  # fmt: skip

    mbase, *powers, vg, square, linear, fixed = _columns(nodes["generator"], 11)
    pg, pmin, pmax, qg, qmin, qmax = (base * power for power in powers)
    costs = tuple(map(Polynomial, zip(fixed, linear / base, square / base**2, strict=True)))
    bus, running, no_curve = buses_at("generator_link"), np.ones(len(pg), bool), [0 * pg] * 6
    gens = Generators(bus, pg, qg, qmax, qmin, vg, mbase, running, pmax, pmin, *no_curve, costs)  # type: ignore[call-arg]

    # Lines, in the transformers' order of columns.
    lines = _columns(edges["ac_line"]["features"], 9)
    lines = np.r_[lines[[0, 1, 4, 5, 6, 7, 8]], 0 * lines[:2], lines[2:4]]
    table = np.c_[lines, _columns(edges["transformer"]["features"], 11)]
    angmin, angmax, r, x, *ratings, ratio, shift, b_from, b_to = table
    near, far = (
        np.r_[buses_at("ac_line", end), buses_at("transformer", end)]
        for end in ("senders", "receivers")
    )
    rate_a, rate_b, rate_c = (np.where(rating > 0, base * rating, np.inf) for rating in ratings)
    branches = Branches(
        near, far, r, x, b_from + b_to, rate_a, rate_b, rate_c, ratio, np.degrees(shift),
        np.ones(len(r), bool), np.degrees(angmin), np.degrees(angmax),
    )  # fmt: skip

    va, vm = _columns(data["solution"]["nodes"]["bus"], 2).reshape(2, 1, count)
    pg, qg = base * _columns(data["solution"]["nodes"]["generator"], 2).reshape(2, 1, len(gens))
    point = Point(np.degrees(va), vm, pg, qg, *np.empty((3, 1, 0)))
    return Network("OPFData", base, buses, gens, branches, DcLines.none()), point


def _columns(rows: Any, width: int) -> Floats:
    table = np.asarray(rows).astype(float).reshape(len(rows), width)
    if not np.isfinite(table).all():
        raise ValueError("a value is not a finite number")
    return table.T
