"""What joins one bus, for the one-line diagram."""

from dataclasses import dataclass, replace

import numpy as np
from textual.content import Content

from lumina_app.tui.scenario.views import View
from lumina_app.tui.widgets.fields import STATES, Row
from lumina_app.tui.words import number, toned
from lumina_engine.network import counted

_NAMED_BEYOND = 4


@dataclass(frozen=True)
class Link:
    inward: bool
    end: str
    end_value: Content
    label: str = ""  # over the wire
    reading: str = ""  # on it
    state: int = 0
    loading: float = 0.0
    is_open: bool = False
    bus: int | None = None  # at its far end
    beyond: str = ""  # the buses that lie past that one


def links_at(view: View, bus: int) -> tuple[list[Link], list[Link]]:
    """What brings power in and what takes it away; whatever is at a limit comes first."""
    links = [*_branches(view, bus), *_dc_lines(view, bus), *_units(view, bus), *_load(view, bus)]
    links.sort(key=lambda link: (-abs(link.state), not link.is_open, -round(link.loading)))
    return [one for one in links if one.inward], [one for one in links if not one.inward]


def voltage(bus: Row, unit: str = "") -> Content:
    if bus["vm"] is None:
        return toned("dead", "muted")
    sign, _, tone = STATES[bus["vm_state"]]
    return toned(f"{sign} {bus['vm']:.3f}{unit}".strip(), tone)


def _branches(view: View, bus: int) -> list[Link]:
    ends, links = (view.network.branches.from_bus, view.network.branches.to_bus), []
    for near, far, sent in ((*ends, view.flows[0]), (*ends[::-1], view.flows[1])):
        for index in np.flatnonzero(near == bus).tolist():
            branch = view.branches.row(index, named=True)
            link = _to_bus(view, bus, int(far[index]), f"branch {index + 1}", -sent[index].real)
            if branch["status"]:
                link = replace(link, label=f"branch {index + 1}", reading="open", is_open=True)
            elif (loading := branch["loading"]) is not None:
                state = branch["loading_state"]
                reading = f"{STATES[state].sign} {number(loading, int(state > 1))} %".strip()
                link = replace(link, reading=reading, state=state, loading=loading)
            links.append(link)
    return links


def _dc_lines(view: View, bus: int) -> list[Link]:
    dc, taken = view.network.dc_lines, view.point.dc_pf[0]
    return [
        _to_bus(view, bus, int(far[index]), f"DC line {index + 1}", brought[index])
        for near, far, brought in (
            (dc.from_bus, dc.to_bus, -taken),
            (dc.to_bus, dc.from_bus, dc.delivered(taken)),
        )
        for index in np.flatnonzero((near == bus) & view.on.dc_lines[0]).tolist()
    ]


def _units(view: View, bus: int) -> list[Link]:
    units = view.gens.filter((view.network.gens.bus == bus) & view.on.gens[0])
    if units.is_empty():
        return []
    mw, mvar = float(units["pg"].sum()), float(units["qg"].sum())
    state = max(units["qg_state"].to_list(), key=abs)
    end = f"gen {units['gen'][0]}" if len(units) == 1 else counted(len(units), "unit")
    reading = f"{STATES[state].sign} {number(mvar)} MVAr".strip()
    output, past = toned(f"{number(mw)} MW", "success"), ""
    if abs(worst := max(units["pg_state"].to_list(), key=abs)) > 1:
        unit = units.filter(pg_state=worst).row(0, named=True)
        output, state = toned(f"{STATES[worst].sign} {number(mw)} MW", "error"), worst
        side = "max" if worst > 0 else "min"
        past = f"gen {unit['gen']}: {side}. {number(unit[f'pg_{side}'])} MW"
    return [Link(mw > -0.5, end, output, past, reading, state)]


def _load(view: View, bus: int) -> list[Link]:
    here = view.buses.row(bus, named=True)
    if here["vm"] is None or not (here["pd"] or here["qd"]):
        return []
    value = toned(f"{number(here['pd'], 1)} MW", "primary")
    return [Link(here["pd"] < 0, "load", value, reading=f"{number(here['qd'])} MVAr")]


def _to_bus(view: View, here: int, far: int, name: str, mw: float) -> Link:
    network, there = view.network, view.buses.row(far, named=True)
    first, second = network.branches.from_bus, network.branches.to_bus
    closed = view.on.branches[0]
    onward = np.setdiff1d(
        np.r_[second[closed & (first == far)], first[closed & (second == far)]], here
    )
    numbers = [*map(str, network.buses.number[onward[:_NAMED_BEYOND]])]
    beyond = ", ".join(numbers + ["…"] * (len(onward) > _NAMED_BEYOND))
    label = f"{name} · {number(abs(mw))} MW"
    return Link(
        mw > 0,
        f"bus {there['bus']}",
        voltage(there),
        label,
        bus=far,
        beyond=beyond and f"joins {beyond}",
    )
