"""What a capacity run asks: how much a bus can host, or how much one part can send another."""

import math
import re
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from lumina_engine.arrays import Bools, Ints
from lumina_engine.errors import InputError
from lumina_engine.folders import file_names
from lumina_engine.io.bus_list import read_bus_list
from lumina_engine.network.labels import counted
from lumina_engine.network.model import Network
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.study.options import Dispatch, Options
from lumina_engine.wording import quoted, some

Add = Literal["load", "generation"]

_POWER_FACTOR = {"load": 0.98, "generation": 1.0}
_LARGEST_MW = 1_000_000
_PART = re.compile(r"(area|zone|bus)\s*[:_ ]\s*(.+)", re.IGNORECASE)


@dataclass(frozen=True)
class Hosting:
    buses: tuple[int, ...]  # the candidates' numbers; each is studied alone
    add: Add
    power_factor: float  # negative: a load that supplies MVAr, or a generator that absorbs them
    size: float | None = None  # MW of a flexible connection
    input_names: tuple[str, ...] = field(default=(), compare=False)  # of a file of candidates

    @classmethod
    def of(
        cls,
        network: Network,
        at: str,
        add: Add = "load",
        size: float | None = None,
        power_factor: float | None = None,
    ) -> "Hosting":
        """`at` is a list of buses, a file of them, or `all`."""
        if add not in _POWER_FACTOR:
            raise InputError(f"--add cannot be {add!r}.", "Use load or generation.")
        power_factor = _POWER_FACTOR[add] if power_factor is None else power_factor
        if not 0.1 <= abs(power_factor) <= 1:
            problem = f"A power factor of {power_factor:g} is out of range."
            raise InputError(problem, "Give --power-factor from 0.1 to 1, such as 0.95.")
        usable = network.buses.number[network.bus_on & ~network.is_star].tolist()
        buses = usable if at.strip().lower() == "all" else read_bus_list(at, network)
        if dead := sorted(set(buses) - set(usable)):
            raise InputError(f"Bus {some(dead)} is out of service.", "Leave it out of --at.")
        return cls(tuple(buses), add, float(power_factor), _checked(size), file_names(at))

    def __len__(self) -> int:
        return len(self.buses)

    @property
    def title(self) -> str:
        where = f"bus {self.buses[0]}" if len(self) == 1 else counted(len(self), "bus")
        return f"Hosting capacity for {self.add} at {where}, power factor {self.power_factor:g}"

    @property
    def drawn(self) -> complex:
        """The MW + j MVAr that the bus draws for each MW that is added."""
        each = complex(
            1, math.tan(math.copysign(math.acos(abs(self.power_factor)), self.power_factor))
        )
        return each if self.add == "load" else -each

    def positions(self, network: Network) -> Ints:
        order = np.argsort(network.buses.number)
        return order[np.searchsorted(network.buses.number, self.buses, sorter=order)]


@dataclass(frozen=True)
class Transfer:
    source: str  # `area:1`, `zone:2,3` or `bus:44`
    sink: str
    size: float | None = None

    @classmethod
    def of(cls, sweep: Sweep, source: str, sink: str, size: float | None = None) -> "Transfer":
        network = sweep.network
        transfer = cls(_part(network, source), _part(network, sink), _checked(size))
        raised, lowered = transfer.units(network)
        for part, units in ((transfer.source, raised), (transfer.sink, lowered)):
            if not (units & sweep.committed).any():
                remedy = "A transfer moves units' output. For new load or generation, use hosting."
                raise InputError(f"No unit runs in {_words(part)}.", remedy)
        if (both := np.flatnonzero(raised & lowered & sweep.committed)).size:
            problem = f"Generator {both[0] + 1} is in both {_words(transfer.source)} and "
            raise InputError(problem + f"{_words(transfer.sink)}.", "Choose two separate parts.")
        return transfer

    def __len__(self) -> int:
        return 1

    @property
    def parts(self) -> tuple[str, str]:
        """The source and the sink in words."""
        return _words(self.source), _words(self.sink)

    @property
    def name(self) -> str:
        return " to ".join(self.parts)

    @property
    def title(self) -> str:
        return f"Transfer capability from {self.name}"

    def units(self, network: Network) -> tuple[Bools, Bools]:
        """Those that are raised, and those that are lowered."""

        def inside(part: str) -> Bools:
            kind, _, numbers = part.partition(":")
            buses = np.isin(_membership(network, kind), [int(n) for n in numbers.split(",")])
            return buses[network.gens.bus] & ~network.gens.is_load

        return inside(self.source), inside(self.sink)


Question = Hosting | Transfer


def holds_dispatch(dispatch: Dispatch, options: Options) -> bool:
    """Whether power flows answer the question, as opposed to an OPF that may move any unit."""
    return dispatch == "scheduled" or not options.redispatch


def question_to_json(question: Question) -> dict[str, Any]:
    """The size is kept apart: it changes no answer, so a stored run serves any size."""
    fields = asdict(question)
    fields.pop("input_names", None)  # the record has them
    return {"size": fields.pop("size"), "question": fields}


def question_from_json(stored: dict[str, Any]) -> Question:
    fields = stored["question"] | {"size": stored["size"]}
    if "buses" in fields:
        return Hosting(**fields | {"buses": tuple(fields["buses"])})
    return Transfer(**fields)


def _checked(size: float | None) -> float | None:
    if size is not None and not 0 < size <= _LARGEST_MW:
        raise InputError(f"--size cannot be {size:g}.", f"Give it in MW, up to {_LARGEST_MW:,}.")
    return None if size is None else float(size)


def _membership(network: Network, kind: str) -> Ints:
    buses = network.buses
    return {"area": buses.area, "zone": buses.zone, "bus": buses.number}[kind]


def _words(part: str) -> str:
    return part.replace(":", " ")


def _part(network: Network, text: str) -> str:
    """As `kind:numbers`, whether it was given by number or by name."""
    if not (found := _PART.fullmatch(text.strip())):
        problem = f"{quoted(text)} is not a part of the grid."
        raise InputError(problem, "Write it as area:1, zone:2 or bus:44.")
    kind = found[1].lower()
    if kind == "bus":
        numbers = read_bus_list(found[2], network)
    else:
        present = np.unique(_membership(network, kind)).tolist()
        names = network.area_names if kind == "area" else network.zone_names
        known = {name.strip().casefold(): number for number, name in names.items()}
        known |= {str(number): number for number in present}
        entries = [entry.strip() for entry in found[2].split(",")]
        if unknown := [entry for entry in entries if entry.casefold() not in known]:
            remedy = f"Its {kind}s are {some(present, 20)}."
            raise InputError(f"The case has no {kind} {quoted(unknown[0])}.", remedy)
        numbers = [known[entry.casefold()] for entry in entries]
    return f"{kind}:{','.join(map(str, sorted(set(numbers))))}"
