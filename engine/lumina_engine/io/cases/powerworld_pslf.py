"""Reads PowerWorld `.aux` and PSLF `.epc` cases that hold a solved power flow.

powerio passes over some of their fields without a word, such as a transformer's own base or its
fixed taps. So a case is accepted only if what was read gives back the solution stored with it.
"""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from lumina_engine.errors import InputError
from lumina_engine.io.cases import powerio_tables
from lumina_engine.io.cases.draft import Draft
from lumina_engine.io.cases.powerio_tables import Record, Treatment
from lumina_engine.io.text import read_text
from lumina_engine.network.labels import bus_label
from lumina_engine.network.model import BusKind, Network
from lumina_engine.network.physics import admittances, by_bus, mismatch
from lumina_engine.network.state import Conditions, Point

MAX_MISMATCH_MVA = 0.5  # five times the usual tolerance of both programs
_VOLTAGE_ROUNDING = 1e-6  # p.u., in the files

_PSLF_BUS = r'(?m)^ *([0-9]{1,18}) +"[^"]*" +(?:[0-9.]+ +)?'  # number, name and kV
_SAVE_AS_RAW = "Save it as a PSS/E .raw file, which is read in full."
_POWERWORLD = Treatment(
    # Any other object only describes the case, or shows in the check of the solution.
    without_effect=(r"DATA (?!(?i:\w*DC\w*|3WXFormer|LineShunt) has)",),
)
_PSLF = Treatment(
    without_effect=(
        r"^(area|zone|owner|substation|transaction|ba|interface\w*( branch)?) data:",
        r"ZIP load components",
        r"jump threshold",
        r"DC line/converter data",  # refused below
    ),
    noted=(r"controlled shunts \(svd data\)",),
)


def read_powerworld(path: Path) -> Network:
    text = read_text(path)
    if base := re.search(r'^\s*"?MVABase"?\s+"?([0-9]+\.?[0-9]*)', text, re.MULTILINE):
        text += f"\n// baseMVA {base[1]}\n"  # the only place where powerio looks for it
    tables, draft = powerio_tables.parse(text, "powerworld", path, _POWERWORLD)
    parallel: Counter[tuple[int, int]] = Counter()
    for record in tables["branches"]:
        parallel[ends := (record["from"], record["to"])] += 1
        circuit = record["extras"].get("LineCircuit", str(parallel[ends]))
        draft.branches.append(powerio_tables.branch(record, circuit))
    for row, record in enumerate(tables["shunts"], 1):
        identifier = record["extras"].get("ShuntID") or record["extras"].get("ID", str(row))
        draft.shunts.append(powerio_tables.shunt(record, identifier))
    block = re.search(r"\bGen\b[ ,(\[]*BusNum, *(?:Gen)?ID,[^{]*\{([^}]*)", text, re.IGNORECASE)
    _add_units(
        draft, tables, re.findall(r'(?m)^ *([0-9]{1,18}) +"([^"]*)"', block[1] if block else "")
    )
    if any(gen["p_cost"] for gen in draft.gens) and re.search(r'"Piecewise Linear"', text):
        raise draft.refusal(
            "piecewise-linear costs in PowerWorld's form", "Save it as a MATPOWER case."
        )
    return _checked(draft)


def read_pslf(path: Path) -> Network:
    text = read_text(path)
    tables, draft = powerio_tables.parse(text, "pslf", path, _PSLF)
    if tables["hvdc"]:
        raise draft.refusal("DC lines in PSLF's form", _SAVE_AS_RAW)
    for record in tables["branches"]:
        extras = record["extras"]
        if "pslf_section_id" in extras:
            what = f"a line of several sections from bus {record['from']}"
            raise draft.refusal(what, _SAVE_AS_RAW)
        branch = powerio_tables.branch(record, extras.get("pslf_circuit", "1"))
        scale = draft.base_mva / (extras.get("pslf_tbase") or draft.base_mva)
        draft.branches.append(branch | {"r": branch["r"] * scale, "x": branch["x"] * scale})
    for record in tables["shunts"]:
        draft.shunts.append(powerio_tables.shunt(record, record["extras"].get("id", "1")))
    _add_units(draft, tables, re.findall(rf'{_PSLF_BUS}" ?([^" ]*)', _section(text, "generator")))
    for bus in re.findall(rf"{_PSLF_BUS}: *-2 ", _section(text, "bus")):  # at a reactive limit
        draft.bus(int(bus))["kind"] = BusKind.GENERATOR
    return _checked(draft)


def _section(text: str, name: str) -> str:
    found = re.search(rf"(?ims)^{name} data[^\n]*(.*?)^[a-z]", text)
    return found[1] if found else ""


def _add_units(draft: Draft, tables: Record, listed: list[tuple[str, str]]) -> None:
    """powerio keeps no unit ids, so they are taken from the rows of bus and id, if those fit."""
    draft.gens = [powerio_tables.unit(gen) for gen in tables["generators"]]
    powerio_tables.open_unstated_swing_limits(draft)
    if [int(bus) for bus, _ in listed] == [gen["bus"] for gen in draft.gens]:
        for gen, (_, identifier) in zip(draft.gens, listed, strict=True):
            gen["id"] = identifier.strip()


def _checked(draft: Draft) -> Network:
    for gen in draft.gens:  # powerio does not say which bus a unit regulates
        gen["vg"] = draft.bus(gen["bus"])["vm"]
    draft.notes.append(
        "Every generator holds its own bus at the stored voltage. Taps and shunts stay as set."
    )
    network = draft.network()
    lacking = np.abs(mismatch(network, Conditions.of(network), Point.stated(network))[0])
    ends = np.r_[network.branches.from_bus, network.branches.to_bus]
    strength = by_bus(network, ends, np.tile(np.abs(admittances(network).yft), 2)[None])[0]
    excess = lacking - MAX_MISMATCH_MVA - _VOLTAGE_ROUNDING * network.base_mva * strength
    if excess[worst := int(excess.argmax())] > 0:
        raise InputError(
            f"The stored voltages leave {lacking[worst]:,.1f} MVA unbalanced at"
            f" {bus_label(network, worst)}. Either the case was saved unsolved, or it has"
            " equipment there that is not read from this format.",
            _SAVE_AS_RAW,
            draft.path,
        )
    return network
