"""Hashes of what a case means, unchanged by its names, comments and formatting."""

import hashlib
from dataclasses import fields

import numpy as np

from lumina_engine.network.model import Cost, Network, Polynomial

_LOADS_AND_OPERATING_POINT = frozenset(
    {"pd", "qd", "vm", "va", "pg", "qg", "vg", "pf", "qf", "qt", "vf", "vt"}
)
_DESCRIPTIONS = frozenset({"name", "id", "circuit", "position", "owner"})
# These count only where a case has them, so that stored runs and models still find their case.
_EXTENSIONS = frozenset(
    {
        "is_star",
        "shunt_from",
        "shunt_to",
        "rated_vm",
        "emergency_vmax",
        "emergency_vmin",
        "max_drop",
        "max_rise",
    }
)


def fingerprint(network: Network) -> str:
    """Equal for two cases only if every result would be too."""
    return _digest(network, frozenset())


def grid_fingerprint(network: Network) -> str:
    """Equal for the same equipment, limits and costs, whatever the loads and stored dispatch."""
    return _digest(network, _LOADS_AND_OPERATING_POINT)


def _digest(network: Network, skipped: frozenset[str]) -> str:
    parts = [np.array([network.base_mva])]
    tables = network.buses, network.gens, network.branches, network.dc_lines, network.listed_shunts
    for table in tables:
        for field in fields(table) if table is not None else ():
            column = getattr(table, field.name)
            if field.name in _DESCRIPTIONS | skipped:
                continue
            if field.name in _EXTENSIONS and column is None:
                continue
            if not isinstance(column, np.ndarray):
                column = np.array([number for cost in column or () for number in _numbers(cost)])
            parts.append(np.r_[column.real, column.imag] if np.iscomplexobj(column) else column)
    digest = hashlib.sha256()
    for part in parts:
        # The length marks where a column ends, and adding zero turns -0.0 into 0.0.
        digest.update((np.append(len(part), part) + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()[:32]


def _numbers(cost: Cost) -> tuple[float, ...]:
    if not isinstance(cost, Polynomial):
        return (-len(cost.output), *cost.output, *cost.cost)
    terms = max((power + 1 for power, value in enumerate(cost.coefficients) if value), default=0)
    return (terms, *cost.coefficients[:terms])
