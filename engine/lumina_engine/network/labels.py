"""How elements are named for people. Each function takes a 0-based row."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the console's first screen needs `printable`, and does not wait for NumPy
    from lumina_engine.network.model import Network, Texts

# Control characters, line separators, marks that reorder text, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """The text on one line, with nothing that a terminal would act on."""
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)


def counted(count: int, noun: str) -> str:
    """`1 bus`, `2,000 buses`."""
    ending = "" if count == 1 else "es" if noun.endswith(("s", "ch")) else "s"
    return f"{count:,} {noun}{ending}"


def bus_name(network: Network, row: int) -> str:
    """The case's own name for the bus; empty if it has none."""
    return _text(network.buses.name, row)


def bus_label(network: Network, row: int) -> str:
    """`bus 44`, or `bus 44 (Name)`."""
    return _labelled(f"bus {network.buses.number[row]}", bus_name(network, row))


def branch_label(network: Network, row: int) -> str:
    """`branch 38 (26–30)`, or with all that a case may add, `branch 38 (Name, 26–30 circuit 1)`."""
    branches = network.branches
    place = "–".join(map(str, branch_buses(network, row)))
    place += _identified("circuit", _text(branches.circuit, row))
    winding = network.buses.number[branches.from_bus[row]]
    leg = f"winding at {winding}" if row in network.windings else ""
    return _labelled(f"branch {row + 1}", _text(branches.name, row), place, leg)


def dc_line_label(network: Network, row: int) -> str:
    """`DC line 1 (113–316)`."""
    lines, number = network.dc_lines, network.buses.number
    ends = f"{number[lines.from_bus[row]]}–{number[lines.to_bus[row]]}"
    return _labelled(f"DC line {row + 1}", _text(lines.name, row), ends)


def gen_label(network: Network, row: int) -> str:
    """`generator 3 (bus 10)`, or with all that a case may add, `... (Name, bus 10 unit G1)`."""
    gens = network.gens
    place = f"bus {network.buses.number[gens.bus[row]]}" + _identified("unit", _text(gens.id, row))
    return _labelled(f"generator {row + 1}", _text(gens.name, row), place)


def shunt_label(network: Network, row: int) -> str:
    """`shunt at bus 106`, or `shunt 1 at bus 106 (Name)`."""
    shunts = network.shunts
    which, bus = _prefixed(" ", _text(shunts.id, row)), network.buses.number[shunts.bus[row]]
    return _labelled(f"shunt{which.removeprefix(' shunt')} at bus {bus}", _text(shunts.name, row))


def branch_buses(network: Network, row: int) -> list[int]:
    """The numbers of a branch's two buses, or of a three-winding transformer's three."""
    branches, legs = network.branches, list(network.whole(row))
    ends = (
        branches.from_bus[legs] if len(legs) > 1 else [branches.from_bus[row], branches.to_bus[row]]
    )
    return network.buses.number[ends].tolist()


def branch_key(network: Network, row: int) -> str:
    """As a contingency file has it: `branch:38`, or `branch:26-30#1` if the case has circuits."""
    if circuit := compact_id(network.branches.circuit, row):
        return f"branch:{'-'.join(map(str, branch_buses(network, row)))}#{circuit}"
    return f"branch:{row + 1}"


def gen_key(network: Network, row: int) -> str:
    """`gen:3`, or `gen:10#G1` (bus and unit) if the case has unit ids."""
    if unit := compact_id(network.gens.id, row):
        return f"gen:{network.buses.number[network.gens.bus[row]]}#{unit}"
    return f"gen:{row + 1}"


def shunt_key(network: Network, row: int) -> str:
    """`shunt:106` (its bus), or `shunt:106#1` if the case has shunt ids."""
    bus = network.buses.number[network.shunts.bus[row]]
    return f"shunt:{bus}" + _prefixed("#", compact_id(network.shunts.id, row))


def compact_id(ids: Texts | None, row: int) -> str:
    """An element's id as one word."""
    return _text(ids, row).replace(" ", "")


def _identified(noun: str, identifier: str) -> str:
    """An id such as pandapower's `line 3` has its own noun."""
    return _prefixed(", " if " " in identifier else f" {noun} ", identifier)


def _text(texts: Texts | None, row: int) -> str:
    return " ".join(printable(texts[row]).split()) if texts else ""


def _prefixed(prefix: str, text: str) -> str:
    return prefix + text if text else ""


def _labelled(label: str, *details: str) -> str:
    return f"{label} ({', '.join(filter(None, details))})" if any(details) else label
