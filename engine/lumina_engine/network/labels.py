"""How elements are named for people. Each function takes a 0-based row."""

import re

from lumina_engine.network.model import Branches, DcLines, Network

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
    return _name(network.buses.name, row)


def bus_label(network: Network, row: int) -> str:
    """`bus 44`, or `bus 44 (Name)`."""
    label, name = f"bus {network.buses.number[row]}", bus_name(network, row)
    return f"{label} ({name})" if name else label


def branch_label(network: Network, row: int) -> str:
    """`branch 38 (26–30)`."""
    return f"branch {row + 1} ({_ends(network, network.branches, row)})"


def dc_line_label(network: Network, row: int) -> str:
    """`DC line 1 (113–316)`."""
    return f"DC line {row + 1} ({_ends(network, network.dc_lines, row)})"


def gen_label(network: Network, row: int) -> str:
    """`generator 3 (bus 10)`, or `generator 3 (Name, bus 10)`."""
    place, name = (
        f"bus {network.buses.number[network.gens.bus[row]]}",
        _name(network.gens.name, row),
    )
    return f"generator {row + 1} ({name}, {place})" if name else f"generator {row + 1} ({place})"


def _name(names: tuple[str, ...] | None, row: int) -> str:
    return " ".join(printable(names[row]).split()) if names else ""


def _ends(network: Network, links: Branches | DcLines, row: int) -> str:
    number = network.buses.number
    return f"{number[links.from_bus[row]]}–{number[links.to_bus[row]]}"
