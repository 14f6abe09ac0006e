"""Whether a sweep's columns fit the case: known elements, known units and believable sizes."""

from typing import Protocol

import numpy as np

from lumina_engine.arrays import Floats, Ints
from lumina_engine.errors import InputError
from lumina_engine.io.sweeps.headings import LOAD_ROLES, Heading
from lumina_engine.network.model import Network
from lumina_engine.scenarios.sampling import Grouping, numbers_of
from lumina_engine.scenarios.table import (
    BRANCH_ROLES,
    BUS_ROLES,
    GROUPS,
    Column,
    natural_unit,
)
from lumina_engine.wording import some

MANY_TIMES = 5

_PLURALS = {"bus": "buses", "area": "areas", "zone": "zones"}


class ErrorMaker(Protocol):
    def __call__(
        self, problem: str, remedy: str, index: int, as_shapes: bool = False
    ) -> InputError:
        """An error placed at one column. `as_shapes` suggests a map that scales the loads."""


def column_for(grouping: str, number: int) -> Column:
    return Column("pd" if grouping == "bus" else grouping, number)


def case_values(network: Network, columns: list[Column], error_at: ErrorMaker) -> Floats:
    """What each column would hold if it repeated the case. Refuses elements that it lacks."""
    buses, gens, branches = network.buses, network.gens, network.branches
    position = {number: i for i, number in enumerate(buses.number.tolist())}
    values = np.ones(len(columns))
    unknown: dict[str, list[int]] = {}
    for index, column in enumerate(columns):
        role, number = column.role, column.number
        if role in BUS_ROLES:
            if number in position:
                values[index] = 0 if role == "add" else getattr(buses, role)[position[number]]
            else:
                unknown.setdefault("bus", []).append(index)
        elif role in GROUPS:
            values[index] = buses.pd[column.members(network)].sum()
            if role != "total" and number not in numbers_of(network, role):
                unknown.setdefault(role, []).append(index)
        elif role in BRANCH_ROLES:
            if not 1 <= number <= len(branches):
                remedy = f"Branches go by their row in the case, 1 to {len(branches)}."
                raise error_at(f"The case has no branch {number}.", remedy, index)
            values[index] = (branches.rate_a if role == "rating" else branches.status)[number - 1]
        elif role != "scale":
            if not 1 <= number <= len(gens):
                remedy = f"Generators go by their row in the case, 1 to {len(gens)}, not by bus."
                raise error_at(f"The case has no generator {number}.", remedy, index)
            if role == "pmax" and gens.is_load[number - 1]:
                problem = f"Generator {number} is a dispatchable load, which has no MW available."
                raise error_at(problem, f"Switch it with status_{number}.", index)
            values[index] = getattr(gens, role)[number - 1]
    for grouping, indices in unknown.items():
        missing = list(dict.fromkeys(columns[index].number for index in indices))
        raise error_at(
            f"The case has no {grouping} {some(missing)}.",
            f"Its {_PLURALS[grouping]} are {some(np.unique(numbers_of(network, grouping)))}. "
            "Is this sweep for another case?",
            indices[0],
        )
    return values


def grouping_of(network: Network, numbers: list[int], error_at: ErrorMaker) -> Grouping:
    """What bare numbers stand for, when only one reading fits the case."""
    readings: tuple[Grouping, ...] = ("bus", "area", "zone")
    missing = {by: np.flatnonzero(~np.isin(numbers, numbers_of(network, by))) for by in readings}
    fits = [by for by in readings if not missing[by].size]
    if not fits:
        closest = min(readings, key=lambda by: missing[by].size)
        raise error_at(
            f"The case has no {closest} {some([numbers[i] for i in missing[closest]])}, and the "
            "numbered columns are not all buses, all areas or all zones.",
            "Is this sweep for another case?",
            int(missing[closest][0]),
        )

    def loads_covered(by: Grouping) -> Ints:
        group = numbers_of(network, by)
        loaded = (network.buses.pd != 0) | (network.buses.qd != 0) | (by == "bus")
        return np.where(np.isin(group, numbers) & loaded, group, -1)

    if any((loads_covered(by) != loads_covered(fits[0])).any() for by in fits[1:]):
        raise error_at(
            f"The columns {some(numbers)} could be {' or '.join(_PLURALS[by] for by in fits)}.",
            f"Say which with --columns {'|'.join(fits)}, or name them like "
            f"{column_for(fits[-1], numbers[0]).name}.",
            0,
        )
    return fits[0]


def question_sizes(
    network: Network,
    headings: dict[Column, Heading],
    usual: Floats,
    peaks: Floats,
    in_case: Floats,
    error_at: ErrorMaker,
) -> None:
    """Refuses values that look like kW, per unit or percent, unless their unit is stated.

    A wrong unit shows in a whole column. One extreme scenario is a question for the solver.
    """
    sizes = np.abs(in_case)
    columns, units = list(headings), [heading.unit for heading in headings.values()]
    roles = np.array([column.role for column in columns])
    unstated = np.array([not (h.unit or h.shape) for h in headings.values()]) & np.isfinite(in_case)
    whole_load = np.abs(network.buses.pd).sum()

    def question(index: int, guess: str, unit: str) -> InputError:
        name, natural = columns[index].name, natural_unit(columns[index].role)
        if_so = f"'{name} ({unit})' if so, or " if unit else ""
        is_load = columns[index].role in LOAD_ROLES
        return error_at(
            f"The values look like {guess}: {name} is about {usual[index]:,.6g}, "
            f"where the case has {in_case[index]:,.6g}.",
            f"State the unit in each heading: {if_so}'{name} ({natural})' to keep them."
            + " For another system's load, use its shape." * is_load,
            index,
            is_load,
        )

    for index in np.flatnonzero(roles == "scale").tolist():
        if unstated[index] and usual[index] > 20:
            raise question(index, "percentages", "%")
        if units[index] == "%" and peaks[index] < 0.2:  # Excel stores a cell of 105 % as 1.05
            problem = f"Read as percentages, the loads never pass {100 * peaks[index]:g} %."
            raise error_at(problem, "Write them as factors, under 'scale' without the %.", index)
    for family, kilo, per_unit in (
        (LOAD_ROLES, "kW", "pu"),
        (("qd",), "kVAr", "pu"),
        (("pmax",), "kW", "factor"),
    ):
        chosen = np.flatnonzero(unstated & np.isin(roles, family))
        value, peak, size = usual[chosen], peaks[chosen], sizes[chosen]
        # A small bus may really grow manyfold, but hardly to a tenth of the whole grid.
        huge = value > np.where(size > 0, np.maximum(200 * size, whole_load / 10), 5 * whole_load)
        if whole_load and huge.any():
            raise question(chosen[np.argmax(huge)], kilo, kilo)
        if value[size > 0].sum() > 200 * size.sum():
            raise question(chosen[np.argmax(size)], kilo, kilo)
        least = (0.2 if peak.max(initial=0) <= 1.5 else 0.03) * size.sum()
        if 0 < peak.sum() < least:
            raise question(chosen[np.argmax(peak)], "per unit or factors", per_unit)


def question_system(
    network: Network,
    headings: dict[Column, Heading],
    usual: Floats,
    in_case: Floats,
    error_at: ErrorMaker,
) -> list[str]:
    """Refuses loads that are plainly another system's, whatever their unit. Notes doubtful ones."""
    published = [
        index
        for index, (column, heading) in enumerate(headings.items())
        if not (heading.confirmed or heading.shape)
        and (column.role in GROUPS or (column.role == "pd" and (heading.named or heading.mapped)))
    ]
    given, own = usual[published].sum(), np.abs(in_case[published]).sum()
    sizes = f"about {given:,.0f} MW, where the case has {own:,.0f}"
    if own and given > MANY_TIMES * np.abs(network.buses.pd).sum():
        index = published[np.argmax(usual[published])]
        raise error_at(
            f"The series is many times the size of the case: {sizes}.",
            f"Head it '{list(headings)[index].name} (MW)' to keep it, or use its shape, scaled so "
            "that its peak is the case's load.",
            index,
            True,
        )
    if own and not 0.2 <= given / own <= 2:
        return [f"The series is {sizes}. If it is another system's, map it to shape."]
    return []


def check_groups(
    network: Network, columns: list[Column], peaks: Floats, error_at: ErrorMaker
) -> None:
    """Each MW total needs loads of its own to be spread over."""
    buses = network.buses
    free = (buses.pd != 0) & ~np.isin(buses.number, [c.number for c in columns if c.role == "pd"])
    owner = np.full(len(buses), -1)
    for index, column in enumerate(columns):
        if column.role not in GROUPS:
            continue
        members = column.members(network) & free
        if (shared := np.flatnonzero(members & (owner >= 0))).size:
            problem = (
                f"Bus {buses.number[shared[0]]} is in both {columns[owner[shared[0]]].name} "
                f"and {column.name}."
            )
            raise error_at(problem, "Keep one of the two.", index)
        owner[members] = index
        if peaks[index] and abs(buses.pd[members].sum()) < 1e-9:
            problem = f"The case has no load left in {column.name} to spread this total over."
            raise error_at(problem, "Give the load by bus alone, in pd_<bus> columns.", index)


def remarks(network: Network, columns: list[Column], peaks: Floats) -> list[str]:
    """What a user might not expect of these columns."""
    buses, gens = network.buses, network.gens

    def numbers(role: str) -> list[int]:
        return [c.number for c, peak in zip(columns, peaks, strict=True) if c.role == role and peak]

    named, added = (np.isin(buses.number, numbers(role)) for role in ("pd", "add"))
    given_q = np.isin(buses.number, [c.number for c in columns if c.role == "qd"])
    switched = {column.number for column in columns if column.role == "status"}
    notes = []
    if (new := buses.number[named & ~given_q & (buses.pd == 0)]).size:
        notes.append(
            f"Bus {some(new)} has no MW in the case, so no power factor: its MVAr stay as they are."
        )
    if (dead := buses.number[(named | added) & ~network.bus_on]).size:
        notes.append(f"Bus {some(dead)} is isolated in the case, so its load is not served.")
    if off := [n for n in numbers("pmax") if not gens.status[n - 1] and n not in switched]:
        notes.append(
            f"Generator {some(off)} is switched off in the case, so its pmax has no effect. "
            f"A status_{off[0]} column switches it on."
        )
    if numbers("scale") and any(column.role in ("qd", *LOAD_ROLES) for column in columns):
        notes.append("The scale column multiplies all loads, also those that other columns give.")
    return notes
