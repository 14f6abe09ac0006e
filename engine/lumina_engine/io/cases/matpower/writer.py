"""Writes a network as a version 2 case file, which MATPOWER runs to the same voltages."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lumina_engine.arrays import Floats
from lumina_engine.atomic import replacing
from lumina_engine.io.cases.matpower import columns
from lumina_engine.io.cases.matpower.casefile import RATED_VM
from lumina_engine.io.cases.matpower.matlab.constants import KEYWORDS
from lumina_engine.network.labels import branch_label, gen_label, printable
from lumina_engine.network.model import (
    TIE_IMPEDANCE,
    Branches,
    Buses,
    Cost,
    DcLines,
    Generators,
    Network,
    Polynomial,
)
from lumina_engine.network.physics import by_bus, end_shunts, impedances

_LONGEST_NAME = 63  # MATLAB's namelengthmax
_COST_HEADINGS = ("MODEL", "STARTUP", "SHUTDOWN", "NCOST", "COST")


def function_name(text: str) -> str:
    """A valid MATLAB name. A case file runs only if its stem is one too."""
    unaccented = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    name = re.sub(r"\W+", "_", unaccented).strip("_")
    if not name[:1].isalpha() or name in KEYWORDS:
        name = f"case_{name}"
    return name[:_LONGEST_NAME]


def write_case(network: Network, path: Path, comments: Iterable[str] = ()) -> None:
    with replacing(path) as draft:
        draft.write_bytes(case_text(network, path.stem, comments).encode())


def case_text(network: Network, name: str, comments: Iterable[str] = ()) -> str:
    labels = _labels(network)
    network, changes = _in_matpower_terms(network)
    gens, dc_lines = network.gens, network.dc_lines
    parts = [
        f"function mpc = {function_name(name)}",
        *(f"% {printable(comment)}".rstrip() for comment in (*comments, *changes)),
        "mpc.version = '2';",
        f"mpc.baseMVA = {_plain(repr(float(network.base_mva)))};",
        _elements(network, network.buses, columns.BUS),
        _elements(network, gens, columns.GEN, labels[0]),
        _elements(network, network.branches, columns.BRANCH, labels[1]),
    ]
    if (rated_vm := network.branches.rated_vm) is not None:
        parts.append(_table(RATED_VM, ("FROM", "TO"), np.nan_to_num(rated_vm)))
    if gens.p_cost:
        parts.append(_costs("gencost", gens.p_cost + (gens.q_cost or ())))
    for field, names in (("bus_name", network.buses.name), ("gen_name", gens.name)):
        if names:
            quoted = "".join("\t'{}';\n".format(printable(n).replace("'", "''")) for n in names)
            parts.append(f"\nmpc.{field} = {{\n{quoted}}};")
    if len(dc_lines):
        parts.append(_elements(network, dc_lines, columns.DC_LINE))
        if dc_lines.cost:
            parts.append(_costs("dclinecost", dc_lines.cost))
        if dc_lines.status.any():
            parts.append("mpc = toggle_dcline(mpc, 'on');")  # MATPOWER ignores them otherwise
    return "\n".join(parts) + "\n"


def _labels(network: Network) -> tuple[list[str], list[str]]:
    """MATPOWER has no columns for ids and circuits, so they go in a comment on each row."""
    gens, branches = network.gens, network.branches
    return (
        [gen_label(network, row) for row in range(len(gens.id or ()))],
        [branch_label(network, row) for row in range(len(branches.circuit or ()))],
    )


def _in_matpower_terms(network: Network) -> tuple[Network, list[str]]:
    """Without what MATPOWER has no place for, and a sentence on each change."""
    buses, branches, changes = network.buses, network.branches, []
    if (offset := 1 - buses.number.min()) > 0:
        buses = replace(buses, number=buses.number + offset)
        changes.append(f"MATPOWER counts from 1, so each bus is numbered {offset} higher here.")
    if (at_ends := np.concatenate(end_shunts(branches)) * np.tile(network.branch_on, 2)).any():
        ends = np.r_[branches.from_bus, branches.to_bus]
        added = by_bus(network, ends, at_ends[None])[0] * network.base_mva
        buses = replace(buses, gs=buses.gs + added.real, bs=buses.bs + added.imag)
        changes.append("GS and BS include magnetising and line shunts of the branches in service.")
    if branches.is_tie.any():
        z = impedances(branches)
        branches = replace(branches, r=z.real, x=z.imag)
        changes.append(f"Switches and ties have BR_X = {TIE_IMPEDANCE:g}.")
    if branches.rated_vm is not None:
        changes += [
            "Some ratings are currents, which MATPOWER cannot mix with MVA. It takes all as MVA,",
            f"or all as currents with opf.flow_lim = 'I'. lumina-app goes by {RATED_VM}: the",
            "p.u. voltage at each end at which the rated current gives RATE_A, or 0 0 for MVA.",
        ]
    if network.shunts.is_switched.any():
        changes.append("Switched shunts are fixed at their present setting.")
    return replace(network, buses=buses, branches=branches), changes


def _elements(
    network: Network,
    elements: Buses | Generators | Branches | DcLines,
    layout: columns.Layout,
    labels: Sequence[str] = (),
) -> str:
    table = np.zeros((len(elements), len(layout.columns)))
    for position, (heading, field) in enumerate(layout.columns.items()):
        if field:
            table[:, position] = _as_filed(network, field, getattr(elements, field))
        elif heading == "PT" and isinstance(elements, DcLines):
            table[:, position] = elements.delivered(elements.pf) * elements.status
    return _table(layout.table, list(layout.columns), table, labels)


def _as_filed(network: Network, field: str, values: Floats) -> Floats:
    if field in columns.BUS_REFERENCES:
        return network.buses.number.take(values.astype(int)).astype(float)
    if field in columns.RATINGS:
        return np.where(np.isinf(values), 0, values)
    if field in ("angmin", "angmax"):
        return values.clip(-360, 360)
    return values


def _costs(field: str, costs: Sequence[Cost]) -> str:
    rows = [
        [columns.POLYNOMIAL, 0, 0, len(cost.coefficients), *reversed(cost.coefficients)]
        if isinstance(cost, Polynomial)
        else [columns.PIECEWISE, 0, 0, len(cost.output), *np.ravel([cost.output, cost.cost], "F")]
        for cost in costs
    ]
    width = max(map(len, rows))
    return _table(field, _COST_HEADINGS, np.array([row + [0] * (width - len(row)) for row in rows]))


def _table(field: str, headings: Sequence[str], table: Floats, labels: Sequence[str] = ()) -> str:
    if not len(table):
        return f"\nmpc.{field} = zeros(0, {len(headings)});"
    # Most cells repeat, and spelling a float is the slow part.
    distinct, which = np.unique(table + 0.0, return_inverse=True)
    spelt = np.array([_plain(repr(value)) for value in distinct.tolist()], object)
    endings = [f";\t% {label}" for label in labels] or [";"] * len(table)
    cells = map("\t".join, spelt[which.reshape(table.shape)].tolist())
    rows = "\n\t".join(row + ending for row, ending in zip(cells, endings, strict=True))
    return "\n%\t" + "\t".join(headings) + f"\nmpc.{field} = [\n\t{rows}\n];"


def _plain(number: str) -> str:
    return number.removesuffix(".0").replace("inf", "Inf")
