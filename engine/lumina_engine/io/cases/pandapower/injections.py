"""Loads, shunts, generators of each kind, DC lines and network equivalents."""

import math
from itertools import accumulate
from typing import Any

from lumina_engine.io.cases.draft import Draft, Element
from lumina_engine.io.cases.pandapower.saved import Row, rows
from lumina_engine.network.model import BusKind, Cost, Piecewise, Polynomial

Costs = dict[tuple[str, str], Cost]  # by element id, and "p" or "q"


def add_loads(draft: Draft, net: Any) -> None:
    by_voltage = net.user_pf_options.get("voltage_depend_loads", True)
    for row in _in_service(net, "load"):
        parts = []
        for power, total in (("p", row["p_mw"]), ("q", row["q_mvar"])):
            shares = [
                row.get(f"const_{kind}_{power}_percent", 0) / 100 * by_voltage for kind in "iz"
            ]
            parts.append([total * row["scaling"] * share for share in (1 - sum(shares), *shares)])
        draft.add_load(row["bus"], *parts)
        if row.get("controllable"):
            draft.note("Controllable loads are served in full", row["bus"], "load")
    for row in _in_service(net, "motor"):
        mw = row["pn_mech_mw"] * row["loading_percent"] / row["efficiency_percent"] * row["scaling"]
        draft.add_load(row["bus"], [mw], [mw * math.tan(math.acos(row["cos_phi"]))])
    for table, sign in (("asymmetric_load", 1), ("asymmetric_sgen", -1)):
        for row in _in_service(net, table):
            mw = sum(row[f"p_{phase}_mw"] for phase in "abc") * sign * row["scaling"]
            mvar = sum(row[f"q_{phase}_mvar"] for phase in "abc") * sign * row["scaling"]
            draft.add_load(row["bus"], [mw], [mvar])
            draft.note(
                "Unbalanced loads and generators count as balanced load", row["bus"], "element"
            )


def add_shunts(draft: Draft, net: Any) -> None:
    for row in rows(net, "shunt"):
        mva = complex(row["p_mw"], -row["q_mvar"]) * row["step"]
        if row.get("step_dependency_table"):
            steps = net.shunt_characteristic_table.set_index(["id_characteristic", "step"])
            step = steps.loc[row["id_characteristic_table"], row["step"]]
            mva = complex(step["p_mw"], -step["q_mvar"])
        kv = draft.bus(row["bus"])["base_kv"]
        mva *= (kv / row.get("vn_kv", kv)) ** 2
        draft.shunts.append(_identity(row) | {"gs": mva.real, "bs": mva.imag})


def add_equivalents(draft: Draft, net: Any) -> None:
    """A ward is a load and a shunt. An extended ward adds a voltage source behind an impedance."""
    for row in (*_in_service(net, "ward"), *_in_service(net, "xward")):
        bus = row["bus"]
        draft.add_load(bus, [row["ps_mw"]], [row["qs_mvar"]])
        draft.shunts.append(_identity(row) | {"gs": row["pz_mw"], "bs": -row["qz_mvar"]})
        if "x_ohm" in row:
            vm, ohms = row["vm_pu"], draft.bus(bus)["base_kv"] ** 2 / draft.base_mva
            source = draft.add_star(bus, vm=vm, va=draft.bus(bus)["va"], name=row["id"])
            draft.bus(source).update(kind=BusKind.GENERATOR, vmin=vm, vmax=vm)
            link = {"from_bus": bus, "to_bus": source, "circuit": row["id"]}
            draft.branches.append(link | {"r": row["r_ohm"] / ohms, "x": row["x_ohm"] / ohms})
            unit = {"bus": source, "vg": vm, "qmin": -math.inf, "qmax": math.inf}
            draft.gens.append(_identity(row) | unit)


def add_generators(draft: Draft, net: Any) -> None:
    """In the order ext_grid, gen, sgen, storage."""
    units = [_external_grid(draft, row) for row in rows(net, "ext_grid")]
    units += [_generator(draft, row) for row in rows(net, "gen")]
    held = {unit["bus"]: unit["vg"] for unit in reversed(units) if unit["status"]}
    for table, sign in (("sgen", 1), ("storage", -1)):
        for row in rows(net, table):
            set_point = held.get(row["bus"], draft.bus(row["bus"])["vm"])
            units.append(_static_generator(row, sign) | {"vg": set_point})
    costs = _costs(net)
    for unit in units:
        unit |= {f"{power}_cost": costs.get((unit["id"], power)) for power in "pq"}
    draft.gens += units
    for row in rows(net, "dcline"):
        draft.dc_lines.append(_dc_line(row) | {"cost": costs.get((row["id"], "p"))})


def _in_service(net: Any, table: str) -> list[Row]:
    return [row for row in rows(net, table) if row["in_service"]]


def _identity(row: Row) -> Element:
    return {"bus": row["bus"], "status": row["in_service"], "id": row["id"], "name": row["name"]}


def _ranges(row: Row, mw: float | None = None) -> Element:
    """Without MW limits a slack is unlimited, but a unit scheduled at `mw` has only its size."""
    least, most = (
        (-math.inf, math.inf) if mw is None else (min(mw, 0), max(mw, float(row.get("sn_mva", 0))))
    )
    return {
        "pmin": row.get("min_p_mw", least),
        "pmax": row.get("max_p_mw", max(most, float(row.get("min_p_mw", most)))),
        "qmin": row.get("min_q_mvar", -math.inf),
        "qmax": row.get("max_q_mvar", math.inf),
    }


def _hold_voltage(draft: Draft, row: Row, kind: BusKind) -> Element:
    bus = draft.bus(row["bus"])
    if row["in_service"] and bus["kind"] < kind:
        bus.update(kind=kind, vm=row["vm_pu"])
        bus["va"] = row.get("va_degree", bus["va"])
    return _identity(row) | {"vg": row["vm_pu"], "mbase": row.get("sn_mva")}


def _external_grid(draft: Draft, row: Row) -> Element:
    """As in `runopp`, its voltage is not the dispatch's to move, unless it is controllable."""
    bus = draft.bus(row["bus"])
    unit = _hold_voltage(draft, row, BusKind.REFERENCE) | _ranges(row)
    if row["in_service"] and not row.get("controllable"):
        bus.setdefault("emergency_vmin", min(bus["vmin"], row["vm_pu"]))
        bus.setdefault("emergency_vmax", max(bus["vmax"], row["vm_pu"]))
        bus.update(vmin=row["vm_pu"], vmax=row["vm_pu"])
    return unit


def _generator(draft: Draft, row: Row) -> Element:
    mw, is_slack = row["p_mw"] * row["scaling"], row.get("slack")
    unit = _hold_voltage(draft, row, BusKind.REFERENCE if is_slack else BusKind.GENERATOR)
    unit |= _ranges(row, None if is_slack else mw) | {"pg": mw}
    return unit if row.get("controllable", True) or is_slack else unit | {"pmin": mw, "pmax": mw}


def _static_generator(row: Row, sign: int) -> Element:
    """Storage has the sign of a load."""
    mw, mvar = (row[power] * row["scaling"] for power in ("p_mw", "q_mvar"))
    limits = {"pmin": mw, "pmax": mw, "qmin": mvar, "qmax": mvar}
    if row.get("controllable"):
        limits = _ranges(row, mw)
    unit = _identity(row) | {"pg": sign * mw, "qg": sign * mvar, "mbase": row.get("sn_mva")}
    for lower, upper in (("pmin", "pmax"), ("qmin", "qmax")):
        unit[lower], unit[upper] = (sign * limits[end] for end in (lower, upper)[::sign])
    return unit


def _dc_line(row: Row) -> Element:
    """From its sending end."""
    mw, ends = abs(row["p_mw"]), ("from", "to")[:: -1 if row["p_mw"] < 0 else 1]
    line = {"status": row["in_service"], "name": row["name"] or row["id"], "pf": mw}
    line |= {"loss0": row["loss_mw"], "loss1": row["loss_percent"] / 100}
    line |= (
        {"pmin": 0.0, "pmax": row["max_p_mw"]} if "max_p_mw" in row else {"pmin": mw, "pmax": mw}
    )
    for ours, theirs in zip(("from", "to"), ends, strict=True):
        line[f"{ours}_bus"], line[f"v{ours[0]}"] = row[f"{theirs}_bus"], row[f"vm_{theirs}_pu"]
        line[f"qmin{ours[0]}"] = row.get(f"min_q_{theirs}_mvar", -math.inf)
        line[f"qmax{ours[0]}"] = row.get(f"max_q_{theirs}_mvar", math.inf)
    return line


def _costs(net: Any) -> Costs:
    costs: Costs = {}
    for row in rows(net, "poly_cost"):
        sign = -1 if row["et"] == "storage" else 1
        for power, unit in (("p", "mw"), ("q", "mvar")):
            names = f"c{power}0_eur", f"c{power}1_eur_per_{unit}", f"c{power}2_eur_per_{unit}2"
            terms = tuple(row.get(name, 0.0) * sign**order for order, name in enumerate(names))
            if any(terms):
                costs[f"{row['et']} {int(row['element'])}", power] = Polynomial(terms)
    for row in rows(net, "pwl_cost"):
        sign = -1 if row["et"] == "storage" else 1
        segments = row["points"]  # from, to, price
        start, _, first_price = segments[0]
        output = [start, *(high for _, high, _ in segments)]
        steps = ((high - low) * price for low, high, price in segments)
        cost = list(accumulate(steps, initial=start * first_price))
        curve = Piecewise(tuple(sign * mw for mw in output[::sign]), tuple(cost[::sign]))
        costs[f"{row['et']} {int(row['element'])}", row["power_type"]] = curve
    return costs
