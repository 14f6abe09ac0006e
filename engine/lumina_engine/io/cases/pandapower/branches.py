"""Lines, transformers, impedances and switches, by pandapower's own per-unit conversion."""

import copy
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandapower
from pandapower.converter.pypower.to_ppc import to_ppc
from pandapower.pypower.idx_brch import BR_B, BR_R, BR_X, SHIFT, TAP

from lumina_engine.io.cases.draft import Draft, Element
from lumina_engine.io.cases.pandapower.saved import Row, rows
from lumina_engine.network.model import BusKind

_ENDS = {
    "line": ("from_bus", "to_bus"),
    "trafo": ("hv_bus", "lv_bus"),
    "impedance": ("from_bus", "to_bus"),
}
_SWITCHED = {"l": "line", "t": "trafo", "t3": "trafo3w"}
_SIDES = ("hv", "mv", "lv")


class _Pi(NamedTuple):
    """Per unit. `_asym` is what the to end has over the from end."""

    r: float
    x: float
    b: float
    tap: float
    shift: float
    g: float
    r_asym: float
    x_asym: float
    g_asym: float
    b_asym: float


def add_branches(draft: Draft, net: Any) -> None:
    converted, opened = _converted(net, draft.base_mva), defaultdict(set)
    for switch in rows(net, "switch"):
        if switch["et"] in _SWITCHED and not switch["closed"]:
            opened[f"{_SWITCHED[switch['et']]} {switch['element']}"].add(switch["bus"])
    for row, branch in _branches(draft, net, converted):
        branch |= {"circuit": row["id"], "name": row["name"], "status": row["in_service"]}
        open_ends = opened[row["id"]]
        if row["id"].startswith("line"):  # only a line stays charged at a bus that is out
            open_ends |= {
                bus
                for bus in (branch["from_bus"], branch["to_bus"])
                if draft.bus(bus)["kind"] == BusKind.ISOLATED
            }
        _open(draft, branch, open_ends, net.user_pf_options.get("neglect_open_switch_branches"))
        draft.branches.append(branch)
    draft.branches += [_switch(draft, net, row) for row in rows(net, "switch") if row["et"] == "b"]


def _converted(net: Any, base_mva: float) -> dict[str, list[_Pi]]:
    """Each table's pi sections, with every element in service and no switches."""
    passive = pandapower.create_empty_network(f_hz=net.f_hz, sn_mva=base_mva, add_stdtypes=False)
    for table in ("bus", *_ENDS, "trafo3w"):
        passive[table] = net[table].assign(in_service=True)
    if "trafo_characteristic_table" in net:
        passive["trafo_characteristic_table"] = copy.copy(net.trafo_characteristic_table)
    pandapower.create_ext_grid(passive, passive.bus.index[0])
    options = net.user_pf_options
    case = to_ppc(
        passive,
        calculate_voltage_angles=options.get("calculate_voltage_angles") is not False,
        trafo_model=options.get("trafo_model", "t"),
        check_connectivity=False,
        init="flat",
        mode="pf",
    )
    matrix = case["branch"].real
    added = (case.get(f"branch_{name}", np.zeros(len(matrix))).real for name in _Pi._fields[5:])
    sections = [
        _Pi(*row) for row in np.c_[matrix[:, [BR_R, BR_X, BR_B, TAP, SHIFT]], *added].tolist()
    ]
    spans = passive._pd2ppc_lookups["branch"]
    return {table: sections[slice(*spans.get(table, (0, 0)))] for table in (*_ENDS, "trafo3w")}


def _branches(
    draft: Draft, net: Any, converted: dict[str, list[_Pi]]
) -> Iterator[tuple[Row, Element]]:
    by_power = net.user_pf_options.get("trafo_loading") == "power"
    for table, (start, end) in _ENDS.items():
        for row, pi in zip(rows(net, table), converted[table], strict=True):
            if row["in_service"] and (pi.r_asym or pi.x_asym):
                what = f"an impedance that differs by direction ({row['id']})"
                raise draft.refusal(what, "Make rft_pu equal rtf_pu, and xft_pu equal xtf_pu.")
            branch = _pi_section(pi, is_transformer=table == "trafo")
            branch |= {"from_bus": row[start], "to_bus": row[end]}
            if table == "trafo":
                branch["rate_a"] = row.get("sn_mva", 0)
                if not by_power:
                    branch["rated_vm"] = _rated_vm(draft, row, "hv"), _rated_vm(draft, row, "lv")
            else:
                branch |= _current_rating(draft, branch, row.get("max_i_ka", 0))
            yield row, branch | {"rate_a": branch["rate_a"] * _share(row)}
    for place, row in enumerate(rows(net, "trafo3w")):
        stored = draft.bus(row["hv_bus"])
        star = draft.add_star(row["hv_bus"], vm=stored["vm"], va=stored["va"], name="star point")
        for side, pi in zip(_SIDES, converted["trafo3w"][place :: len(net.trafo3w)], strict=True):
            leg = _pi_section(pi, is_transformer=True)
            leg = leg if side == "hv" else _reversed(leg)
            leg |= {"from_bus": row[f"{side}_bus"], "to_bus": star}
            if not by_power:
                leg["rated_vm"] = _rated_vm(draft, row, side), 0.0
            yield row, leg | {"rate_a": row[f"sn_{side}_mva"] * _share(row)}


def _current_rating(draft: Draft, branch: Element, ka: float) -> Element:
    kv, other_kv = (draft.bus(branch[end])["base_kv"] for end in ("from_bus", "to_bus"))
    return {"rate_a": math.sqrt(3) * kv * ka, "rated_vm": (1.0, kv / other_kv)}


def _rated_vm(draft: Draft, row: Row, side: str) -> float:
    """A winding's rated voltage need not be its bus's nominal one."""
    return float(row[f"vn_{side}_kv"] / draft.bus(row[f"{side}_bus"])["base_kv"])


def _share(row: Row) -> float:
    return float(
        row.get("df", 1) * row.get("parallel", 1) * row.get("max_loading_percent", 100) / 100
    )


def _pi_section(pi: _Pi, is_transformer: bool) -> Element:
    ratio = pi.tap or 1.0
    charging = 0.0 if is_transformer else pi.b
    at_from = complex(pi.g, pi.b - charging) / 2
    at_to = at_from + complex(pi.g_asym, pi.b_asym) / 2
    return {
        "r": pi.r,
        "x": pi.x,
        "b": charging,
        "ratio": ratio * is_transformer,
        "shift": pi.shift,
        "shunt_from": at_from / ratio**2,
        "shunt_to": at_to,
    }


def _reversed(leg: Element) -> Element:
    """The same transformer, with its ratio at the other end."""
    ratio = leg["ratio"]
    turned = {"ratio": 1 / ratio, "shift": -leg["shift"], "r": leg["r"] * ratio**2}
    turned |= {"x": leg["x"] * ratio**2, "shunt_from": leg["shunt_to"]}
    return leg | turned | {"shunt_to": leg["shunt_from"]}


def _open(draft: Draft, branch: Element, buses: set[int], is_neglected: bool | None) -> None:
    """A branch that is open at one end carries nothing, but still draws current at the other."""
    closed = [end for end in ("from", "to") if branch[f"{end}_bus"] not in buses]
    if len(closed) == 2 or not branch["status"]:
        return
    branch["status"] = False
    if not closed or is_neglected:
        return
    squared = (branch["ratio"] or 1.0) ** 2
    ground = {"from": branch["shunt_from"] * squared, "to": branch["shunt_to"]}
    near = ground.pop(closed[0]) + 0.5j * branch["b"]
    far = ground.popitem()[1] + 0.5j * branch["b"]
    drawn = near + far / (1 + far * complex(branch["r"], branch["x"]))
    drawn *= draft.base_mva / (squared if closed == ["from"] else 1)
    if drawn:
        bus = branch[f"{closed[0]}_bus"]
        draft.shunts.append(
            {"bus": bus, "gs": drawn.real, "bs": drawn.imag, "id": branch["circuit"]}
        )
        draft.note("Branches open at one end count as a shunt at the other", bus, "branch")


def _switch(draft: Draft, net: Any, row: Row) -> Element:
    bus, r_per_x = row["bus"], net.user_pf_options.get("switch_rx_ratio", 2)
    z = row.get("z_ohm", 0) * draft.base_mva / draft.bus(bus)["base_kv"] ** 2
    x = z / math.hypot(1, r_per_x)
    tie = {"from_bus": bus, "to_bus": row["element"], "r": x * r_per_x, "x": x}
    tie |= _current_rating(draft, tie, row.get("in_ka", 0)) | {"status": row["closed"]}
    return tie | {"circuit": row["id"], "name": row["name"]}
