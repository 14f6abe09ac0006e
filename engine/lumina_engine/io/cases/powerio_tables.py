"""What PSS/E, PowerWorld and PSLF cases share: powerio's typed tables, and how they map to ours."""

import io
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import powerio

from lumina_engine.errors import InputError
from lumina_engine.io.cases.draft import Draft, Element
from lumina_engine.network.labels import printable
from lumina_engine.network.model import BusKind, Polynomial

Record = dict[str, Any]

_KINDS = {"PQ": 1, "PV": 2, "REF": 3, "ISOLATED": 4}
_RATINGS = ("rate_a", "rate_b", "rate_c")
_MOST_NOTES = 5


class Treatment(NamedTuple):
    """Patterns for powerio's diagnostics. One that neither matches refuses the case."""

    without_effect: Sequence[str]
    noted: Sequence[str] = ()


def parse(text: str, form: str, path: Path, treatment: Treatment) -> tuple[Record, Draft]:
    """The tables, and a draft that holds the buses and loads."""
    content = text.encode()
    try:
        module = powerio.parse(io.BytesIO(content), format=form, name=f"case{path.suffix}")
        serialised = powerio.serialize(module).text or ""
    except powerio.PowerIOError as error:
        cause = printable(str(error).split("read error: ")[-1][:300])
        remedy = "Correct it, or save the case again."
        raise InputError(
            f"Cannot read the case: {cause}.", remedy, path, _line_of(cause, text)
        ) from None
    if found := re.search(r'(?<!"name)": ?"(-?Infinity|NaN)"', serialised):
        raise InputError(f"A value in the case is {found[1]}.", "Give it a finite value.", path)
    tables: Record = json.loads(serialised)["value"]["data"]
    # A transformer with one winding out of service comes wrapped.
    tables["transformers_3w"] = [one.get("value", one) for one in tables["transformers_3w"]]
    draft = Draft(path, tables["base_mva"])
    _treat(draft, module.diagnostics, content, treatment)
    _add_buses_and_loads(draft, tables)
    return tables, draft


def _treat(
    draft: Draft, diagnostics: list[powerio.Diagnostic], content: bytes, treatment: Treatment
) -> None:
    harmless, noted = (re.compile("|".join(patterns) or "$^") for patterns in treatment)
    notes = []
    for found in diagnostics:
        if harmless.search(found.message):
            continue
        message = printable(re.sub(r"[;:] (retained|preserved) only.*", "", found.message)[:300])
        if not noted.search(found.message):
            raise InputError(
                f"The case cannot be read as it stands: {message}.",
                "Correct or remove that data.",
                draft.path,
                _line(content, found),
            )
        notes.append(f"{message}.")
    draft.notes += notes[:_MOST_NOTES]
    if len(notes) > _MOST_NOTES:
        draft.notes.append(f"{len(notes) - _MOST_NOTES:,} more such records were read likewise.")


def _line(content: bytes, found: powerio.Diagnostic) -> str:
    return f"line {content.count(10, 0, found.spans[0].byte_start) + 1}" if found.spans else ""


def _line_of(cause: str, text: str) -> str:
    """powerio quotes a value that is no number, but not its line."""
    value = re.search(r'"(.+)" is not a', cause)
    found = value and re.search(rf"(?<![^\s,]){re.escape(value[1])}(?![^\s,])", text)
    return f"line {text.count(chr(10), 0, found.start()) + 1}" if found else ""


def _add_buses_and_loads(draft: Draft, tables: Record) -> None:
    for bus in tables["buses"]:
        place = bus.get("location")
        draft.add_bus(
            bus["id"],
            **{field: bus[field] for field in ("vm", "va", "base_kv", "vmax", "vmin", "name")},
            kind=_KINDS[bus["kind"]],
            area=bus["area"] or 1,
            zone=bus["zone"] or 1,
            owner=bus["extras"].get("psse_owner"),
            emergency_vmax=bus["evhi"],
            emergency_vmin=bus["evlo"],
            position=place and (place["x"], place["y"]),
        )
    for load in tables["loads"]:
        if load["in_service"]:
            draft.add_load(load["bus"], _load_parts(load, "p"), _load_parts(load, "q"))
    draft.area_names = {area["number"]: area["name"] for area in tables["areas"] if area["name"]}


def _load_parts(load: Record, power: str) -> list[float]:
    if not (model := load["voltage_model"]):
        return [load[power]]
    return [model[f"{power}_constant_{part}"] for part in ("power", "current", "impedance")]


def unit(gen: Record) -> Element:
    copied = ("bus", "pg", "qg", "pmax", "pmin", "qmax", "qmin", "vg", "mbase")
    cost = gen["cost"] and Polynomial(tuple(np.trim_zeros(gen["cost"]["coeffs"][::-1], "b")))
    return {field: gen[field] for field in copied} | {"status": gen["in_service"], "p_cost": cost}


def open_unstated_swing_limits(draft: Draft) -> None:
    """These programs never enforce the swing bus's limits, so files often leave both at zero."""
    for gen in draft.gens:
        if gen["status"] and draft.bus(gen["bus"])["kind"] == BusKind.REFERENCE:
            for power in "pq":
                if gen.get(f"{power}g") and not gen[f"{power}min"] and not gen[f"{power}max"]:
                    gen[f"{power}min"], gen[f"{power}max"] = -np.inf, np.inf
                    unit = "MW" if power == "p" else "MVAr"
                    statement = f"Swing units whose {unit} limits are both 0 count as unlimited"
                    draft.note(statement, gen["bus"], "generator")


def shunt(record: Record, identifier: str) -> Element:
    return {
        "bus": record["bus"],
        "gs": record["g"],
        "bs": record["b"],
        "status": record["in_service"],
        "id": identifier.strip(),
    }


def branch(record: Record, circuit: str) -> Element:
    element = {field: record[field] for field in ("r", "x", "b", "shift", *_RATINGS)}
    element["name"] = record.get("name")
    element |= {"from_bus": record["from"], "to_bus": record["to"], "ratio": record["tap"]}
    if ends := record["charging"]:
        # powerio has each end's admittance behind the tap. What both ends share is the charging.
        shared = min(ends["b_fr"], ends["b_to"], key=abs) if not record["tap"] else 0.0
        at_from = complex(ends["g_fr"], ends["b_fr"] - shared) / (record["tap"] or 1) ** 2
        at_to = complex(ends["g_to"], ends["b_to"] - shared)
        element |= {"b": 2 * shared, "shunt_from": at_from, "shunt_to": at_to}
    return element | {"status": record["in_service"], "circuit": circuit.strip()}


def is_live(draft: Draft, bus: int) -> bool:
    return bool(draft.bus(bus)["kind"] != BusKind.ISOLATED)
