"""Checks a network from any format, and reports every offending element in one error."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.errors import InputError
from lumina_engine.network import labels
from lumina_engine.network.labels import counted
from lumina_engine.network.model import Cost, Network, Piecewise
from lumina_engine.network.physics import load_q_per_p

SHOWN_OF_A_KIND = 20
COST_ROUNDING = 1e-4  # the share of a curve's largest cost by which it may miss being convex

_RANGES = {
    lower: lower.replace("min", "max")
    for lower in ("vmin", "pmin", "qmin", "qminf", "qmint", "angmin")
}
_UPPER_LIMITS = (*_RANGES.values(), "rate_a", "rate_b", "rate_c")
_MAY_BE_UNKNOWN = ("position", "vlow", "vhigh", "rated_vm")
_LABELS = {
    "bus": labels.bus_label,
    "gen": labels.gen_label,
    "branch": labels.branch_label,
    "dcline": labels.dc_line_label,
    "shunt": labels.shunt_label,
}


class _CaseError(NamedTuple):
    line: int
    problem: str
    remedy: str


class CaseErrors:
    """`row_lines` gives the line of each row of a table, where the format has lines."""

    def __init__(self, path: Path, row_lines: Callable[[str], Ints] | None = None) -> None:
        self.path, self._row_lines = path, row_lines
        self.network: Network | None = None
        self._found: list[_CaseError] = []
        self._count = 0

    def add(
        self, table: str, bad: Bools, problem: str, remedy: str, *values: Floats | Ints
    ) -> None:
        """`problem` is formatted with the 1-based `row`, its label `who`, and each of `values`."""
        rows = np.flatnonzero(bad)
        if not len(rows):
            return
        lines = self._row_lines(table) if self._row_lines else np.zeros(len(bad), int)
        self._count += len(rows)
        for row in rows[:SHOWN_OF_A_KIND].tolist():
            who = _LABELS[table](self.network, row) if self.network and table in _LABELS else ""
            text = problem.format(*(_spelt(column[row]) for column in values), row=row + 1, who=who)
            self._found.append(_CaseError(int(lines[row]), text[0].upper() + text[1:], remedy))

    def raise_if_any(self) -> None:
        if self._count == 1:
            line, problem, remedy = self._found[0]
            raise InputError(problem, remedy, self.path, f"line {line}" if line else "")
        if not self._count:
            return
        text = [f"The case has {counted(self._count, 'problem')}."]
        for position, (line, problem, remedy) in enumerate(self._found, 1):
            text.append(f"  line {line}: {problem}" if line else f"  {problem}")
            if position == len(self._found) or self._found[position].remedy != remedy:
                text.append(f"    {remedy}")
        if hidden := self._count - len(self._found):
            text.append(f"  and {hidden:,} more of these kinds.")
        raise InputError("\n".join(text), file=self.path)


def _spelt(value: float) -> str:
    return f"{value:.15g}".replace("inf", "Inf").replace("nan", "NaN")


def is_usable(field: str, column: Floats) -> Bools:
    """Finite, or a limit that is left open."""
    open_end = np.inf if field in _UPPER_LIMITS else -np.inf if field in _RANGES else 0.0
    return np.asarray(np.isfinite(column) | (column == open_end))


def is_unordered(cost: Cost) -> bool:
    return isinstance(cost, Piecewise) and list(cost.output) != sorted(set(cost.output))


def is_concave(cost: Cost) -> bool:
    """An OPF charges the highest of the segments' lines, which should pass through the points."""
    if not isinstance(cost, Piecewise):
        return False
    x, y = np.array(cost.output), np.array(cost.cost)
    charged = (y[:-1] + np.diff(y) / np.diff(x) * (x[:, None] - x[:-1])).max(axis=1)
    return not (charged - y <= COST_ROUNDING * np.abs(y).max()).all()


def check_network(errors: CaseErrors, network: Network) -> None:
    """What no solver could do without. Elements that are out of service may hold nonsense."""
    errors.network, buses, branches = network, network.buses, network.branches
    if not network.bus_on.any():
        raise InputError("Every bus is isolated (type 4).", "Check the bus types.", errors.path)
    _check_columns(errors, "bus", buses, network.bus_on)
    _check_columns(errors, "gen", network.gens, network.gen_on)
    _check_columns(errors, "branch", branches, network.branch_on)
    _check_columns(errors, "dcline", network.dc_lines, network.dc_line_on)
    _check_columns(errors, "shunt", network.shunts, network.shunt_on)
    errors.add(
        "bus",
        network.bus_on & (buses.vmax <= 0),
        "{who} has VMAX = {0}.",
        "Give its voltage limits in per unit, such as 1.1 and 0.9.",
        buses.vmax,
    )
    errors.add(
        "branch",
        network.branch_on & (branches.from_bus == branches.to_bus),
        "{who} runs from bus {0} to itself.",
        "Correct one end, or take it out of service.",
        buses.number[branches.from_bus],
    )
    _check_dispatchable_loads(errors, network)
    _check_capability_curves(errors, network)


def _check_columns(errors: CaseErrors, table: str, elements: Any, on: Bools) -> None:
    for name, column in vars(elements).items():
        if isinstance(column, np.ndarray) and name not in _MAY_BE_UNKNOWN:
            problem = f"{{who}} has no usable value of {name.upper()}."
            errors.add(table, ~is_usable(name, column), problem, "Give it a finite value.")
        if name in _RANGES:
            most = getattr(elements, _RANGES[name])
            problem = f"{{who}} has {name.upper()} = {{0}} above {_RANGES[name].upper()} = {{1}}."
            remedy = "Correct or swap the two limits."
            errors.add(table, on & (column > most), problem, remedy, column, most)


def _check_dispatchable_loads(errors: CaseErrors, network: Network) -> None:
    gens = network.gens
    qg = gens.pg * load_q_per_p(network)
    has_q = network.gen_on & gens.is_load & ((gens.qmin != 0) | (gens.qmax != 0))
    errors.add(
        "gen",
        has_q & ~(np.abs(gens.qg - qg) <= 1e-6 * network.base_mva),
        "{who} is a dispatchable load with QG = {0}, where its limits imply {1}.",
        "Make PG and QG agree with the power factor of its limits; 0 and 0 always do.",
        gens.qg,
        qg,
    )


def _check_capability_curves(errors: CaseErrors, network: Network) -> None:
    gens = network.gens
    limits = np.array([gens.qmax, gens.qc1min, gens.qc1max, gens.qc2min, gens.qc2max])
    curved = network.gen_on & ((gens.pc1 != 0) | (gens.pc2 != 0)) & (limits != gens.qmin).any(0)
    errors.add(
        "gen",
        curved & (gens.pc1 >= gens.pc2),
        "{who} has a capability curve with PC1 = {0} not below PC2 = {1}.",
        "Put the lower output first, or set both to 0 for no curve.",
        gens.pc1,
        gens.pc2,
    )
    errors.add(
        "gen",
        curved & (gens.qc1max <= gens.qc1min) & (gens.qc2max <= gens.qc2min),
        "{who} has a capability curve that leaves no reactive range.",
        "Put QC1MAX above QC1MIN or QC2MAX above QC2MIN, or set PC1 and PC2 to 0.",
    )
