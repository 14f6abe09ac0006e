"""Two-terminal DC lines, held at their schedule, and what their converters draw from the grid."""

import math
from typing import NamedTuple

from lumina_engine.errors import InputError
from lumina_engine.io.cases.draft import Draft, Element
from lumina_engine.io.cases.powerio_tables import Record
from lumina_engine.io.cases.psse.sections import Fields

_CONTROL_FIELDS = ("vcmod", "rcomp")
_BRIDGE_FIELDS = ("nb", "anmx", "anmn", "rc", "xc", "ebas", "tr", "tap")
_VOLTAGE_CONTROL, _POWER_CONTROL, _CURRENT_ORDER = 1, 2, 2


class _Link(NamedTuple):
    ka: float
    rectifier_kv: float
    inverter_kv: float


def line_commutated(draft: Draft, line: Record) -> Element:
    extras = line["extras"]

    def fields(names: tuple[str, ...], part: str) -> Fields:
        return Fields(
            dict(zip(names, extras.get(f"psse_dc_{part}_tail", ()), strict=False)), draft.path
        )

    name = extras.get("psse_dc_name", "").strip()
    element = {"from_bus": line["from"], "to_bus": line["to"], "name": name}
    element["status"] = line["in_service"]
    if not line["in_service"] or not line["pf"]:
        return element
    link = _operating_point(line, fields(_CONTROL_FIELDS, "control").number("rcomp"))
    if link is None:
        problem = f"The DC line from bus {line['from']} cannot carry its schedule at its voltage."
        raise InputError(problem, "Check its SETVL, VSCHD and RDC.", draft.path)
    rectifier, inverter = (fields(_BRIDGE_FIELDS, end) for end in ("rectifier", "inverter"))
    taken, qf = _drawn(draft, line["from"], rectifier, link.ka, link.rectifier_kv, sign=1)
    given, qt = _drawn(draft, line["to"], inverter, link.ka, link.inverter_kv, sign=-1)
    statement = "DC lines keep their scheduled MW, and the MVAr drawn at the stored voltage"
    draft.note(statement, line["from"], "line")
    element |= _scheduled(taken, given)
    return element | _reactive("f", -qf, -qf, -qf) | _reactive("t", -qt, -qt, -qt)


def _operating_point(line: Record, rcomp: float) -> _Link | None:
    """The schedule holds V_inverter + RCOMP * I, and a current or the power at one end."""
    extras = line["extras"]
    kv, rdc = extras.get("psse_dc_vschd", 0.0), extras.get("psse_dc_rdc", 0.0)
    if kv <= 0:
        return None
    if extras.get("psse_dc_mdc") == _CURRENT_ORDER:
        ka = line["pf"] / kv
    else:  # P = (kv + r * I) * I
        at_inverter = extras.get("psse_dc_setvl_at_inverter")
        mw, r = (line["pt"], -rcomp) if at_inverter else (line["pf"], rdc - rcomp)
        if kv**2 + 4 * r * mw < 0:
            return None
        ka = 2 * mw / (kv + math.sqrt(kv**2 + 4 * r * mw))
    link = _Link(ka, kv + (rdc - rcomp) * ka, kv - rcomp * ka)
    return link if min(link) > 0 else None


def _drawn(
    draft: Draft, bus: int, bridge: Fields, ka: float, kv: float, sign: int
) -> tuple[float, float]:
    """The MW that a converter passes and the MVAr that it draws, by Kimbark's equations.

    With a the firing or extinction angle, u the overlap and V0 the ideal no-load voltage:

        V = V0 cos a - n (3 X / pi +- 2 R) I        cos(a + u) = cos a - 6 n X I / (pi V0)
        Q / P = (2 u + sin 2a - sin 2(a + u)) / (cos 2a - cos 2(a + u))
    """
    bridges = bridge.number("nb", 1)
    resistive = sign * 2 * bridges * bridge.number("rc") * ka
    commutation = 3 / math.pi * bridges * bridge.number("xc") * ka
    valve_kv = bridge.number("ebas") * bridge.number("tr", 1) / (bridge.number("tap") or 1)
    no_load = 3 * math.sqrt(2) / math.pi * bridges * valve_kv * draft.bus(bus)["vm"]
    needed = kv + resistive + commutation
    if not 0 <= commutation < needed / 2:
        problem = f"The DC converter at bus {bus} cannot commutate its scheduled current."
        raise InputError(problem, "Check its bridges and commutating reactance.", draft.path)
    # Where the stored tap would put the angle out of range, the tap changer brings it back.
    angle = math.degrees(math.acos(needed / max(no_load, needed)))
    angle = math.radians(max(min(angle, bridge.number("anmx", 90)), bridge.number("anmn")))
    end = math.acos(math.cos(angle) * (1 - 2 * commutation / needed))
    q_per_p = math.tan(angle)
    if end - angle > 1e-6:
        q_per_p = 2 * (end - angle) + math.sin(2 * angle) - math.sin(2 * end)
        q_per_p /= math.cos(2 * angle) - math.cos(2 * end)
    mw = (kv + resistive) * ka
    return mw, mw * q_per_p


def voltage_source(draft: Draft, line: Fields) -> Element:
    """One converter holds the DC voltage, and the other feeds DCSET MW into its AC bus."""
    kinds = {line.whole(f"type{end}", 1): end for end in "12"}
    element: Element = {"name": line.text("name")}
    if not line.whole("mdc", 1) or 0 in kinds:
        ends = {"from_bus": line.whole("ibus1"), "to_bus": line.whole("ibus2")}
        return element | ends | {"status": False}
    kv = line.number(f"dcset{kinds.get(_VOLTAGE_CONTROL)}")
    if kinds.keys() != {_VOLTAGE_CONTROL, _POWER_CONTROL} or kv <= 0:
        problem = "This VSC line needs one converter that sets its kV and one that sets its MW."
        raise InputError(problem, "Check their TYPE and DCSET.", line.path, line.place)
    ordered, held = kinds[_POWER_CONTROL], kinds[_VOLTAGE_CONTROL]
    fed, ka = {ordered: line.number(f"dcset{ordered}")}, 0.0
    for _ in range(20):  # the losses depend on the current, which is small beside kv / RDC
        ka = (fed[ordered] + _loss(line, ordered, ka) + line.number("rdc") * ka * ka) / kv
        ka = max(min(ka, 1e3), -1e3)
    fed[held] = -kv * ka - _loss(line, held, ka)
    source, sink = sorted(fed, key=lambda end: fed[end])
    element |= {"from_bus": line.whole(f"ibus{source}"), "to_bus": line.whole(f"ibus{sink}")}
    element |= _scheduled(-fed[source], fed[sink])
    draft.note("VSC lines keep their scheduled MW", element["from_bus"], "line")
    for side, end in (("f", source), ("t", sink)):
        element |= _voltage_source_reactive(draft, line, end, side, fed[end])
    return element


def _loss(line: Fields, end: str, ka: float) -> float:
    kw = line.number(f"aloss{end}") + line.number(f"bloss{end}") * 1e3 * abs(ka)
    return max(kw, line.number(f"minloss{end}")) / 1e3


def _voltage_source_reactive(draft: Draft, line: Fields, end: str, side: str, mw: float) -> Element:
    bus, setting = line.whole(f"ibus{end}"), line.number(f"acset{end}", 1)
    least, most = sorted((line.number(f"minq{end}", -9999), line.number(f"maxq{end}", 9999)))
    if mva := line.number(f"smax{end}"):
        room = math.sqrt(max(mva**2 - mw**2, 0))
        least, most = (max(min(limit, room), -room) for limit in (least, most))
    if line.whole(f"mode{end}", 1) != _VOLTAGE_CONTROL:
        q = max(min(mw * q_per_p(setting), most), least)
        return _reactive(side, q, q, q)
    setting = own_set_point(draft, bus, line.whole(f"vsreg{end}"), setting, "converter")
    return _reactive(side, max(min(0, most), least), least, most) | {f"v{side}": setting}


def q_per_p(power_factor: float) -> float:
    """A negative power factor gives Q the other sign than P."""
    return math.tan(math.acos(max(min(power_factor or 1, 1), -1)))


def own_set_point(draft: Draft, bus: int, regulated: int, setting: float, noun: str) -> float:
    """The voltage that a device holds at its own bus."""
    if regulated in (0, bus) or regulated not in draft.buses:
        return setting
    draft.note("What regulates a remote bus holds its own at the stored voltage", bus, noun)
    return float(draft.bus(bus)["vm"])


def _scheduled(taken: float, given: float) -> Element:
    return {"pf": taken, "pmin": taken, "pmax": taken, "loss0": taken - given}


def _reactive(side: str, q: float, least: float, most: float) -> Element:
    return {f"q{side}": q, f"qmin{side}": least, f"qmax{side}": most}
