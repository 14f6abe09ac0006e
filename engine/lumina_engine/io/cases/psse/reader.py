"""Reads a PSS/E case. Whatever would change a result is modelled, noted or refused by name."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from lumina_engine.errors import InputError
from lumina_engine.io.cases import powerio_tables
from lumina_engine.io.cases.draft import Draft, Element
from lumina_engine.io.cases.powerio_tables import Record, Treatment, is_live
from lumina_engine.io.cases.psse import converters, transformers
from lumina_engine.io.cases.psse.sections import Fields, Sections, raw_sections, rawx_sections
from lumina_engine.io.cases.psse.substations import read_substations
from lumina_engine.io.text import read_text
from lumina_engine.network.labels import counted
from lumina_engine.network.model import BusKind, Network
from lumina_engine.network.physics import mismatch
from lumina_engine.network.state import Conditions, Point
from lumina_engine.wording import quoted

_TREATMENT = Treatment(
    without_effect=(
        # Read from the sections instead.
        r"(VSC DC LINE|MULTI-TERMINAL DC|ZONE|FACTS DEVICE|GNE|INDUCTION MACHINE) section",
        r"RAWX `(vscdc|ntermdc\w*|impcor|zone|facts|gne|indmach)` table",
        r"RAWX `caseid\.",
        r"terminal refers to equipment",
        r"interruptible/DG/flag fields",  # distributed generation is netted out of the load
        # Bookkeeping, and PSS/E's own solver settings.
        r"(OWNER|INTER-AREA TRANSFER|MULTI-SECTION LINE|SUBSTATION) section",
        r"RAWX `(owner|iatransfer|msline|general|gauss|newton|adjust|tysl|solver|rating)` table",
        r"PSS/E system wide ",
        r"fields (name|droopname|droopname, name|bp) are not modeled",
        r"impedance correction table\(s\) that no transformer names",
        r"CONT references missing bus",  # taps stay as set
        r"RAWX `subswd` declared",
    ),
    noted=(
        r"(IREG|SWREM) references missing bus",
        r"impedance correction table",
        r"block status is not represented",
        r"unsupported C[WZM]=0;",  # left unset, and read as the default
    ),
)
_UNLIMITED = 9999.0  # PSS/E's default limit, where powerio's is zero
_SAME_VOLTAGE = 1e-3
_BALANCED = 0.1  # the mismatch that a stored solution may have, as a share of the output
_POWER_FACTOR_LIMITS, _FIXED_POWER_FACTOR = 2, 3


def read_psse(path: Path) -> Network:
    text = read_text(path)
    if path.suffix.lower() == ".rawx":
        tables, draft = powerio_tables.parse(text, "psse-rawx", path, _TREATMENT)
        sections = rawx_sections(text, path)
    else:
        text, sections = raw_sections(text, path)
        tables, draft = powerio_tables.parse(text, "psse", path, _TREATMENT)
    _refuse_what_is_not_modelled(draft, tables, sections)
    read_substations(draft, tables)
    draft.zone_names = {
        zone.whole("izone"): name for zone in sections["zone"] if (name := zone.text("zoname"))
    }
    for gen, fields in zip(tables["generators"], sections["generator"], strict=True):
        draft.gens.append(_unit(draft, gen, fields))
    powerio_tables.open_unstated_swing_limits(draft)
    draft.gens += [_statcom(draft, one) for one in sections["facts"] if not one.whole("jbus")]
    draft.shunts = [_shunt(draft, shunt) for shunt in tables["shunts"]]
    _add_branches(draft, tables)
    _mark_current_ratings(draft, sections["caseid"][0])
    draft.dc_lines = [converters.line_commutated(draft, line) for line in tables["hvdc"]]
    draft.dc_lines += [converters.voltage_source(draft, line) for line in sections["vscdc"]]
    _note_controls(draft, tables)
    return _with_load_bus_units_settled(draft.network())


def _with_load_bus_units_settled(network: Network) -> Network:
    """PSS/E takes a unit at a type 1 bus as off. Other programs write a fixed output that way."""
    gens = network.gens
    there = network.gen_on & (network.buses.kind[gens.bus] == BusKind.LOAD)
    if not there.any():
        return network
    lacking = mismatch(network, Conditions.of(network), Point.stated(network))[0]
    output = np.hypot(gens.pg, gens.qg)[there].sum()
    runs = np.abs(lacking[np.unique(gens.bus[there])]).sum() < _BALANCED * output
    meaning = (
        "hold their MW and MVAr, as in the stored solution" if runs else "are off, as in PSS/E"
    )
    first = network.buses.number[gens.bus[there][0]]
    note = (
        f"Units at load buses (type 1) {meaning}: "
        f"{counted(int(there.sum()), 'generator')}, first at bus {first}."
    )
    gens = replace(gens, status=gens.status & (runs | ~there))
    return replace(network, gens=gens, notes=(*network.notes, note))


def _refuse_what_is_not_modelled(draft: Draft, tables: Record, sections: Sections) -> None:
    header = sections["caseid"][0]
    if header.whole("ic") and not any(bus["kind"] == "REF" for bus in tables["buses"]):
        problem = "This file holds changes to another case (IC = 1), not a whole case."
        raise InputError(
            problem, "Apply it in PSS/E, and save the result.", draft.path, header.place
        )
    series = [device for device in sections["facts"] if device.whole("jbus")]
    for records, status, what, identifier in (
        (sections["ntermdc"], "mdc", "the multi-terminal DC line", "name"),
        (series, "mode", "the series FACTS device", "name"),
        (sections["indmach"], "stat", "an induction machine at bus", "ibus"),
        (sections["gne"], "stat", "the user-written (GNE) device", "name"),
    ):
        for record in records:
            if record.whole(status, 1):
                remedy = "Replace it with loads and branches, or delete it to screen without it."
                raise draft.refusal(
                    f"{what} {quoted(record.text(identifier))}", remedy, record.place
                )
    extras = (one["extras"] for one in tables["branches"] + tables["transformers_3w"])
    if sections["impcor"] and any(key.startswith("psse_tab") for one in extras for key in one):
        raise draft.refusal("impedance correction tables in RAWX form", "Save it as a .raw file.")


def _unit(draft: Draft, gen: Record, fields: Fields) -> Element:
    unit: Element = powerio_tables.unit(gen) | {"id": fields.text("machid") or "1"}
    for upper, lower, top, bottom in (("pmax", "pmin", "pt", "pb"), ("qmax", "qmin", "qt", "qb")):
        unit |= {upper: fields.number(top, _UNLIMITED), lower: fields.number(bottom, -_UNLIMITED)}
    mode, mvar = fields.whole("wmod"), unit["pg"] * converters.q_per_p(fields.number("wpf", 1))
    if mode == _POWER_FACTOR_LIMITS:
        unit |= {"qmin": -abs(mvar), "qmax": abs(mvar)}
    elif mode == _FIXED_POWER_FACTOR:
        unit |= {"qmin": mvar, "qmax": mvar, "qg": mvar}
    if draft.bus(unit["bus"])["kind"] == BusKind.GENERATOR and unit["status"]:
        remote = gen["regulated_bus"] or 0
        unit["vg"] = converters.own_set_point(draft, unit["bus"], remote, unit["vg"], "generator")
    return unit


def _statcom(draft: Draft, device: Fields) -> Element:
    """A shunt FACTS device, as a unit that makes no active power."""
    bus, mvar, on = device.whole("ibus"), device.number("shmx", _UNLIMITED), device.whole("mode", 1)
    unit = {"bus": bus, "qmin": -mvar, "qmax": mvar, "status": bool(on)}
    if on:
        setting = device.number("vset", 1)
        unit["vg"] = converters.own_set_point(draft, bus, device.whole("fcreg"), setting, "STATCOM")
        draft.note("STATCOMs are listed as generators of 0 MW", bus, "STATCOM")
        if draft.bus(bus)["kind"] == BusKind.LOAD:
            draft.bus(bus)["kind"] = BusKind.GENERATOR
    return unit | {"id": "FACTS", "name": device.text("name")}


def _shunt(draft: Draft, record: Record) -> Element:
    """A switched shunt's id starts with SW, because PSS/E numbers them apart from fixed ones."""
    control, bus, extras = record["control"], record["bus"], record["extras"]
    shunt = powerio_tables.shunt(record, "SW" * bool(control) + extras.get("id", "1"))
    if not control or control["mode"] == "locked" or not record["in_service"]:
        return shunt
    if "psse_modsw" in extras or not 0 < control["vlow"] <= control["vhigh"]:
        draft.note("Switched shunts without a voltage band of their own stay as set", bus, "shunt")
        return shunt
    blocks = [block["steps"] * block["b"] for block in control["blocks"]]
    shunt["bmin"] = min(sum(mvar for mvar in blocks if mvar < 0), shunt["bs"])
    shunt["bmax"] = max(sum(mvar for mvar in blocks if mvar > 0), shunt["bs"])
    return shunt | _band(draft, shunt, control)


def _band(draft: Draft, shunt: Element, control: Record) -> Element:
    """A band at the shunt's own bus, of the stated width, under which the stored state holds."""
    bus = shunt["bus"]
    vm, remote = draft.bus(bus)["vm"], control["control_bus"] or bus
    low, high = (control[end] + vm - draft.bus(remote)["vm"] for end in ("vlow", "vhigh"))
    if remote != bus:
        draft.note("Shunts that regulate a remote bus hold their own instead", bus, "shunt")
    offset = (vm - low) * (vm < low and shunt["bs"] < shunt["bmax"])
    offset += (vm - high) * (vm > high and shunt["bs"] > shunt["bmin"])
    if vm == 1:  # a flat start, not a solution
        offset = 0.0
    if abs(offset) > _SAME_VOLTAGE:
        draft.note(
            "Switched shunts stored outside their band hold the stored voltage", bus, "shunt"
        )
    return {"vlow": low + offset, "vhigh": high + offset}


def _add_branches(draft: Draft, tables: Record) -> None:
    for record in tables["branches"]:
        extras = record["extras"]
        branch = powerio_tables.branch(record, extras.get("id", "1"))
        draft.branches.append(transformers.corrected(branch, extras.get("impedance_correction")))
    for transformer in tables["transformers_3w"]:
        transformers.add_three_winding(draft, transformer)
    for switch in tables["switches"]:
        extras = switch["extras"]
        tie = {"from_bus": switch["from"], "to_bus": switch["to"], "status": switch["closed"]}
        tie |= {"x": extras.get("psse_xpu"), "rate_a": switch["thermal_rating"]}
        tie |= {"rate_b": extras.get("psse_rate2"), "rate_c": extras.get("psse_rate3")}
        tie |= {"circuit": extras.get("psse_ckt", "1"), "name": extras.get("psse_name")}
        draft.branches.append(tie)


def _mark_current_ratings(draft: Draft, header: Fields) -> None:
    """PSS/E gives a current as MVA at 1 p.u. A winding's is taken at its own bus."""
    of_transformers, of_others = (header.number(field) > 0 for field in ("xfrrat", "nxfrat"))
    for branch in draft.branches:
        if of_transformers if branch.get("ratio") else of_others:
            branch["rated_vm"] = 1.0, 0.0 if draft.bus(branch["to_bus"]).get("is_star") else 1.0


def _note_controls(draft: Draft, tables: Record) -> None:
    windings = [(one["from"], one) for one in tables["branches"] if one["in_service"]]
    for transformer in tables["transformers_3w"]:
        windings += [(w["bus"], w) for w in transformer["windings"] if transformer["in_service"]]
    for bus, winding in windings:
        if (winding.get("control") or {}).get("enabled") and is_live(draft, bus):
            draft.note("Regulating taps and phase shifters stay as set", bus, "winding")
    if any(area["slack_bus"] and area["net_interchange"] for area in tables["areas"]):
        draft.notes.append("Area interchange schedules are not enforced.")
