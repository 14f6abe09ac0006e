"""How one limit is put into words. Each function gives the expression for one family's lines."""

from collections.abc import Callable

import polars as pl

from lumina_engine.solver.results import Family
from lumina_engine.study.columns import FAMILY_UNIT

ByFamily = Callable[[Family], pl.Expr]
NEEDED = ("side", "value", "limit", "excess")  # of the limits' columns, beside `name`

_LIMIT_NAMES = {
    Family.VOLTAGE: "voltage limit",
    Family.ANGLE: "angle limit",
    Family.GEN_P: "MW limit",
    Family.GEN_Q: "MVAr limit",
    Family.VOLTAGE_CHANGE: "limit of voltage change",
}
_HEADINGS = {
    Family.P_BALANCE: "Power imbalance",
    Family.Q_BALANCE: "Reactive power imbalance",
    Family.THERMAL: "Overload",
    Family.ANGLE: "Angle too wide",
    Family.GEN_P: "Generator MW limit",
    Family.GEN_Q: "Generator MVAr limit",
    Family.VOLTAGE_CHANGE: "Voltage step",
}

_name, _value, _limit = map(pl.col, ("name", "value", "limit"))


def name(_: Family) -> pl.Expr:
    return _name


def finding(family: Family) -> pl.Expr:
    """`Undervoltage: bus 5 is at 0.734 p.u., below 0.94`."""
    if family == Family.VOLTAGE:
        return _by_side("Undervoltage: ", "Overvoltage: ") + breach(family)
    return f"{_HEADINGS[family]}: " + breach(family)


def breach(family: Family) -> pl.Expr:
    unit, beyond = FAMILY_UNIT[family.name.lower()], _by_side("below", "above")
    if family == Family.THERMAL:
        loading = 100 * _value / _limit  # one only just past 100 keeps the figures that show it
        shown = pl.when(loading < 100.1).then(loading.round(3)).otherwise(loading.round(1))
        return pl.format("{} carries {} % of its rating", _name, shown)
    if family == Family.VOLTAGE:
        shown = pl.when(pl.col("excess") < 0.002).then(_value.round(4)).otherwise(_value.round(3))
        return pl.format("{} is at {} p.u., {} {}", _name, shown, beyond, _limit.round(4))
    if family in (Family.P_BALANCE, Family.Q_BALANCE):
        lacks = _by_side("has a surplus of", "lacks")
        return pl.format("{} {} {} " + unit, _name, lacks, amount(_value.abs()))
    if family == Family.VOLTAGE_CHANGE:
        sizes = _value.abs().round(2), _limit.abs().round(2)
        return pl.format(
            "{} {} by {} %, against {} % allowed", _name, _by_side("falls", "rises"), *sizes
        )
    template = "{} is {} " + unit + " {} its limit of {}"
    return pl.format(template, _name, amount(pl.col("excess")), beyond, _limit.round(1))


def trouble(family: Family) -> pl.Expr:
    """A limit that forces relief: `Low voltage at bus 76`."""
    if family == Family.VOLTAGE:
        return _by_side("Low voltage at ", "Upper voltage limit reached at ") + _name
    if family == Family.THERMAL:
        return "Overload of " + _name
    if family == Family.GEN_Q:
        return _by_side("Too much reactive power for ", "Too little reactive power from ") + _name
    return "Held by " + _name + " at its " + _which_limit(family)


def at_limit(family: Family) -> pl.Expr:
    return _name + " is at its " + _which_limit(family)


def ends_headroom(family: Family) -> pl.Expr:
    held = ", held by " + _name + " at its " + _which_limit(family)
    if family == Family.GEN_P:
        return (
            pl.when(pl.col("side") > 0).then(pl.lit(" before generation runs out")).otherwise(held)
        )
    return held


def more(count: pl.Expr, one: str, several: str) -> pl.Expr:
    """Counts those after the first."""
    return (
        pl.when(count == 2)
        .then(pl.lit(one.format(1)))
        .when(count > 2)
        .then(pl.format(several, count - 1))
        .otherwise(pl.lit(""))
    )


def amount(value: pl.Expr) -> pl.Expr:
    """A small amount keeps two figures, so that it never reads as none."""
    return pl.when(value < 1).then(value.round(6).round_sig_figs(2)).otherwise(value.round(1))


def _which_limit(family: Family) -> pl.Expr:
    limit = _LIMIT_NAMES.get(family, "limit")
    if family in (Family.VOLTAGE, Family.GEN_P, Family.GEN_Q):
        return _by_side(f"lower {limit}", f"upper {limit}")
    return pl.lit(limit)


def _by_side(lower: str, upper: str) -> pl.Expr:
    return pl.when(pl.col("side") > 0).then(pl.lit(upper)).otherwise(pl.lit(lower))
