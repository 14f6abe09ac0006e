"""Impedance correction, and three-winding transformers as stars."""

import numpy as np

from lumina_engine.io.cases.draft import Draft, Element
from lumina_engine.io.cases.powerio_tables import Record


def corrected(branch: Element, table: Record | None) -> Element:
    """With its impedance scaled by the correction table, at its present ratio or angle."""
    if not table:
        return branch
    z = complex(branch["r"], branch["x"]) * _factor(table, branch["ratio"], branch["shift"])
    return branch | {"r": z.real, "x": z.imag}


def _factor(table: Record | None, ratio: float, shift: float) -> complex:
    if not table or not table["points"]:
        return 1
    points = sorted(table["points"], key=lambda point: point["value"])
    factors = [complex(point["factor_re"], point["factor_im"]) for point in points]
    setting = shift if table["variable"] == "angle" else ratio
    return complex(np.interp(setting, [point["value"] for point in points], factors))


def add_three_winding(draft: Draft, transformer: Record) -> None:
    """A leg from each winding's bus to a star bus: z1 = (z12 + z31 - z23) / 2, and so on."""
    windings, extras = transformer["windings"], transformer["extras"]
    tables = extras.get("impedance_correction") or [None] * 3
    pairs = np.array([complex(z["r"], z["x"]) for z in transformer["z"]])  # 1-2, 2-3, 3-1
    if extras.get("psse_zcod") == 1 and any(tables):  # the tables are for the pairs, not the legs
        moved = next(w for w in windings if w.get("control") and w["control"]["mode"] != "fixed")
        pairs *= [_factor(table, moved["tap"], moved["shift"]) for table in tables]
        tables = [None] * 3
    legs = pairs.sum() / 2 - np.roll(pairs, -1)
    star = draft.add_star(
        windings[0]["bus"],
        vm=transformer["star_vm"] or 1.0,
        va=transformer["star_va"],
        name="star point",
    )
    closed = extras.get("winding_in_service", [True] * 3)
    magnetising = complex(transformer["mag_g"], transformer["mag_b"])
    for winding, z, table, on in zip(windings, legs, tables, closed, strict=True):
        leg = {field: winding[field] for field in ("shift", "rate_a", "rate_b", "rate_c")}
        leg |= {"from_bus": winding["bus"], "to_bus": star, "ratio": winding["tap"]}
        leg |= {"r": z.real, "x": z.imag, "status": on and transformer["in_service"]}
        leg |= {"name": transformer["name"], "circuit": extras.get("id", "1")}
        if on:
            leg["shunt_to"], magnetising = magnetising, 0j
        draft.branches.append(corrected(leg, table))
