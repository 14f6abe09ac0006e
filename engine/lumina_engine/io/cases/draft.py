"""A network in the making, for formats that list their elements one by one.

An element is a dict of the network's own fields. It names its buses by number, and leaves out
whatever takes the default.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lumina_engine.errors import InputError
from lumina_engine.io.cases.validation import CaseErrors, check_network, is_concave, is_unordered
from lumina_engine.network.labels import counted, printable
from lumina_engine.network.model import (
    ALMOST_ZERO_MW,
    Branches,
    Buses,
    BusKind,
    DcLines,
    Generators,
    Network,
    Polynomial,
    Shunts,
)

Element = dict[str, Any]

STAR_VOLTAGE = (0.5, 1.5)  # so wide that the windings' own buses always bind first
USUAL_VOLTAGE = (0.9, 1.1)

_INF = np.inf
_BUS_FIELDS = ("bus", "from_bus", "to_bus")


def _zeros(names: str) -> Element:
    return dict.fromkeys(names.split(), 0.0)


# A default's type is its column's.
_BUS = _zeros("pd qd gs bs va base_kv") | {"number": 0, "kind": 1, "area": 1, "zone": 1, "vm": 1.0}
_BUS |= {"vmin": USUAL_VOLTAGE[0], "vmax": USUAL_VOLTAGE[1]}
_GEN = _zeros("pg qg qmax qmin mbase pmax pmin pc1 pc2 qc1min qc1max qc2min qc2max")
_GEN |= {"bus": 0, "vg": 1.0, "status": True}
_LINK = {"from_bus": 0, "to_bus": 0, "status": True}
_BRANCH = _zeros("r x b rate_a rate_b rate_c ratio shift") | {"angmin": -_INF, "angmax": _INF}
_DC_LINE = _zeros("pf qf qt pmin pmax qminf qmaxf qmint qmaxt loss0 loss1") | {"vf": 1.0, "vt": 1.0}
_SHUNT = _zeros("gs bs bmin bmax") | {"bus": 0, "status": True, "vlow": np.nan, "vhigh": np.nan}


class Draft:
    def __init__(self, path: Path, base_mva: float) -> None:
        self.path, self.base_mva = path, base_mva
        self.buses: dict[int, Element] = {}
        self.gens: list[Element] = []
        self.branches: list[Element] = []
        self.shunts: list[Element] = []
        self.dc_lines: list[Element] = []
        self.area_names: dict[int, str] = {}
        self.zone_names: dict[int, str] = {}
        self.notes: list[str] = []
        self._noted: dict[tuple[str, str], list[int]] = {}
        self._highest_number = 0

    def add_bus(self, number: int, **fields: Any) -> Element:
        if number in self.buses:
            raise InputError(f"Bus {number} is listed twice.", "Delete one of them.", self.path)
        self._highest_number = max(self._highest_number, number)
        self.buses[number] = _BUS | fields | {"number": number}
        return self.buses[number]

    def add_star(self, beside: int, **fields: Any) -> int:
        """An inner node, numbered after the case's own buses, in the area of the bus beside it."""
        place = {key: self.bus(beside).get(key) for key in ("area", "zone", "base_kv", "position")}
        band = dict(zip(("vmin", "vmax"), STAR_VOLTAGE, strict=True))
        self.add_bus(self._highest_number + 1, is_star=True, **place, **band, **fields)
        return self._highest_number

    def bus(self, number: int) -> Element:
        if number not in self.buses:
            problem = f"An element is connected to bus {number}, which the case does not have."
            raise InputError(problem, "Add or correct the bus.", self.path)
        return self.buses[number]

    def add_load(self, number: int, p: Sequence[float], q: Sequence[float]) -> None:
        """MW and MVAr at 1 p.u., as constant power, then constant current and impedance if any."""
        bus = self.bus(number)
        for field, parts in (("pd", p), ("qd", q)):
            bus[field] += sum(part * bus["vm"] ** power for power, part in enumerate(parts))
        if any(p[1:]) or any(q[1:]):
            self.note("Voltage-dependent loads are fixed at the stored voltage", number, "load")

    def note(self, statement: str, bus: int, noun: str) -> None:
        """One note for all the elements that a statement holds for."""
        self._noted.setdefault((statement, noun), []).append(bus)

    def refusal(self, what: str, remedy: str, place: str = "") -> InputError:
        problem = f"The case has {what}, which would change the result and is not modelled."
        return InputError(printable(problem), remedy, self.path, place)

    def network(self) -> Network:
        """The finished network, checked."""
        if not self.buses:
            raise InputError("The file has no buses.", "Check that it is a whole case.", self.path)
        if not self.gens:
            problem = "The case has no generator, so nothing can supply its load."
            raise InputError(problem, "Add one at the swing bus or external grid.", self.path)
        self._isolate_unused_stars()
        notes = [
            f"{statement}: {counted(len(buses), noun)}, first at bus {buses[0]}."
            for (statement, noun), buses in self._noted.items()
        ]
        shunts = self._shunts()
        network = Network(
            printable(self.path.stem),
            self.base_mva,
            self._buses(shunts),
            self._gens(),
            self._branches(),
            DcLines(
                **self._columns(self.dc_lines, _DC_LINE | _LINK, name=""),
                cost=_costs(self.dc_lines, "cost"),
            ),
            (*notes, *self.notes),
            shunts,
            {number: printable(name) for number, name in self.area_names.items()},
            {number: printable(name) for number, name in self.zone_names.items()},
        )
        errors = CaseErrors(self.path)
        with np.errstate(all="ignore"):
            check_network(errors, network)
        for costs in filter(None, (network.gens.p_cost, network.gens.q_cost)):
            bad = np.array([is_unordered(cost) or is_concave(cost) for cost in costs])
            remedy = "Give segments in rising order of output and of price."
            errors.add("gen", bad, "{who} has a cost curve that is not convex.", remedy)
        errors.raise_if_any()
        return network

    def _isolate_unused_stars(self) -> None:
        fed = {
            leg["to_bus"]
            for leg in self.branches
            if leg.get("status", True) and self.bus(leg["from_bus"])["kind"] != BusKind.ISOLATED
        }
        for number, bus in self.buses.items():
            if bus.get("is_star") and number not in fed:
                bus["kind"] = BusKind.ISOLATED

    def _buses(self, shunts: Shunts) -> Buses:
        rows = list(self.buses.values())
        columns = self._columns(rows, _BUS, name="", is_star=False, owner=1)
        for field in ("gs", "bs"):
            in_service = getattr(shunts, field) * shunts.status
            columns[field] = np.bincount(shunts.bus, in_service, len(rows)).astype(float)
        for limit in ("vmin", "vmax"):
            band = np.array([bus.get(f"emergency_{limit}") or bus[limit] for bus in rows], float)
            if (band != columns[limit]).any():
                columns[f"emergency_{limit}"] = band
        if any(bus.get("position") for bus in rows):
            unknown = (np.nan, np.nan)
            columns["position"] = np.array([bus.get("position") or unknown for bus in rows], float)
        return Buses(**columns)

    def _gens(self) -> Generators:
        _make_distinct(self.gens, "id")
        gens = Generators(
            **self._columns(self.gens, _GEN, name="", id=""),
            p_cost=_costs(self.gens, "p_cost"),
            q_cost=_costs(self.gens, "q_cost"),
        )
        return replace(
            gens,
            pmax=np.where(gens.is_load, ALMOST_ZERO_MW, gens.pmax),
            mbase=np.where(gens.mbase > 0, gens.mbase, self.base_mva),
        )

    def _branches(self) -> Branches:
        _make_distinct(self.branches, "circuit")
        columns = self._columns(
            self.branches, _BRANCH | _LINK, name="", circuit="", shunt_from=0j, shunt_to=0j
        )
        is_rated = np.zeros(len(self.branches), bool)
        for rating in ("rate_a", "rate_b", "rate_c"):
            is_rated |= columns[rating] > 0
            columns[rating][~(columns[rating] > 0)] = np.inf
        rated_vm = np.array([row.get("rated_vm", (np.nan, np.nan)) for row in self.branches])
        rated_vm[~is_rated] = np.nan
        if not np.isnan(rated_vm).all():
            columns["rated_vm"] = rated_vm
        return Branches(**columns)

    def _shunts(self) -> Shunts:
        _make_distinct(self.shunts, "id")
        rows = [{"bmin": shunt["bs"], "bmax": shunt["bs"]} | shunt for shunt in self.shunts]
        return Shunts(**self._columns(rows, _SHUNT, name="", id=""))

    def _columns(self, rows: list[Element], defaults: Element, **optional: Any) -> dict[str, Any]:
        """An optional column is left out where every element has its default."""
        columns: dict[str, Any] = {}
        positions = {number: row for row, number in enumerate(self.buses)}
        for field, default in (defaults | optional).items():
            values = [default if (value := row.get(field)) is None else value for row in rows]
            if field in optional and all(value == default for value in values):
                continue
            if field in _BUS_FIELDS:
                values = [positions[self.bus(number)["number"]] for number in values]
            kind = np.int64 if type(default) is int else type(default)
            columns[field] = tuple(values) if kind is str else np.array(values, kind)
        return columns


def _costs(rows: list[Element], field: str) -> Any:
    if not any(row.get(field) for row in rows):
        return None
    return tuple(row.get(field) or Polynomial((0.0,)) for row in rows)


def _make_distinct(rows: list[Element], field: str) -> None:
    """Where a file gives two elements in one place the same id, the second becomes `1.2`."""
    seen: Counter[tuple[frozenset[int], str]] = Counter()
    for row in rows:
        if row.get(field):
            key = frozenset(row[end] for end in _BUS_FIELDS if end in row), row[field].upper()
            seen[key] += 1
            if seen[key] > 1:
                row[field] += f".{seen[key]}"
