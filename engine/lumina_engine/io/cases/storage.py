"""The typed network as a run keeps it, so that a later version of a reader cannot change it."""

import io
import json
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from lumina_engine.network.model import (
    Branches,
    Buses,
    DcLines,
    Generators,
    Network,
    Piecewise,
    Polynomial,
    Shunts,
)

_TABLES = {
    "buses": Buses,
    "gens": Generators,
    "branches": Branches,
    "dc_lines": DcLines,
    "listed_shunts": Shunts,
}
_REST = "rest"


def network_bytes(network: Network) -> bytes:
    """An `.npz` file: an array for each column of numbers, and all the rest as JSON."""
    rest, arrays = asdict(network), {}
    for table in _TABLES:
        for name, column in list((rest[table] or {}).items()):
            if isinstance(column, np.ndarray):
                arrays[f"{table}.{name}"] = rest[table].pop(name)
    content = io.BytesIO()
    np.savez_compressed(content, **arrays, rest=np.frombuffer(json.dumps(rest).encode(), np.uint8))
    return content.getvalue()


def network_from_bytes(content: bytes) -> Network:
    with np.load(io.BytesIO(content), allow_pickle=False) as stored:
        arrays = dict(stored)
    fields = json.loads(arrays.pop(_REST).tobytes(), object_hook=_with_tuples)
    for key, column in arrays.items():
        table, name = key.split(".")
        fields[table][name] = column
    for table, kind in _TABLES.items():
        fields[table] = fields[table] and kind(**fields[table])
    for names in ("area_names", "zone_names"):
        fields[names] = {int(number): name for number, name in fields[names].items()}
    return Network(**fields)


def as_version_1(network: Network) -> Network:
    """Release 0.1 took a `.mat` file of loose variables for MATPOWER's version 1."""
    gens, branches = network.gens, network.branches
    curves: dict[str, Any] = {name: 0 * gens.pg for name in vars(gens) if name[:2] in ("pc", "qc")}
    free = np.full(len(branches), np.inf)
    branches = replace(branches, angmin=-free, angmax=free)
    return replace(network, gens=replace(gens, **curves), branches=branches)


def _with_tuples(fields: dict[str, Any]) -> Any:
    fields = {key: tuple(one) if isinstance(one, list) else one for key, one in fields.items()}
    if "coefficients" in fields:
        return Polynomial(**fields)
    return Piecewise(**fields) if "output" in fields else fields
