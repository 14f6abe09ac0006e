"""Each row's finding in plain words, built a column at a time.

`pl.format` gives null if any part is null, so a clause whose facts are missing drops out.
"""

import polars as pl

from lumina_engine.solver.results import Failure
from lumina_engine.study.columns import BROKEN, LIMITING, unit_of_family

HEADROOM_CEILING_PCT = 100.0

_SERVED = "With all load served"
_FAILURES = {
    Failure.NO_CONVERGENCE: "The solver found neither a dispatch nor a relief.",
    Failure.NO_OPTIMUM: "It needs no relief, yet the solver found no least-cost dispatch.",
    Failure.NO_HEADROOM: "A dispatch meets every limit, but the margin could not be settled.",
}
_LIMIT_NAMES = {
    "voltage": "voltage limit",
    "thermal": "limit",
    "angle": "angle limit",
    "gen_p": "MW limit",
    "gen_q": "MVAr limit",
}

_name, _family, _value, _limit = map(pl.col, ("name", "family", "value", "limit"))
_stage, _verdict, _cause = map(pl.col, ("stage", "verdict", "cause"))


def explain(
    scenarios: pl.DataFrame, limits: pl.DataFrame, relief: pl.DataFrame, names: pl.DataFrame
) -> pl.LazyFrame:
    """The `row` and `reason` of solved rows."""
    leading = limits.filter(pl.col("rank") == 0).join(names, on=["kind", "element"]).lazy()
    broken = limits.lazy().filter(_stage.is_in(BROKEN)).group_by("row").len("broken_count")
    limiting = limits.lazy().filter(_stage.is_in(LIMITING)).group_by("row").len("limiting_count")
    buses = names.lazy().filter(pl.col("kind") == "bus").select(bus="element", place="name")
    places = (
        relief.lazy()
        .group_by("row")
        .agg(pl.first("bus"), absorbs=pl.sum("added_mvar") < 0, places=pl.len())
    )
    nearest = (
        limits.lazy()
        .filter(_stage == "forces_relief", pl.col("rank") > 0)
        .join(scenarios.lazy().select("row", rank="nearest_limit"), on=["row", "rank"])
        .join(names.lazy(), on=["kind", "element"])
    )
    clauses = (
        nearest.select("row", near=pl.format("{} is at its {}", _name, _which_limit())),
        leading.filter(_stage.is_in(BROKEN)).select("row", breaks=_breaks()),
        leading.filter(_stage.is_in(LIMITING)).select("row", holder=_name, held=_which_limit()),
        leading.filter(_stage == "binding", _family == "thermal").select("row", congested=_name),
        broken,
        limiting,
        places.join(buses, on="bus"),
    )
    facts = scenarios.lazy()
    for clause in clauses:
        facts = facts.join(clause, on="row", how="left")
    table = facts.collect()
    lost = pl.col("lost_load_mw")
    cut_off = pl.when(lost > 0).then(pl.format("Cuts off {} MW of load.", _amount(lost)))
    return pl.concat(
        part.lazy().select("row", reason=_sentences(*_SENTENCES[str(verdict)](), cut_off))
        for (verdict,), part in table.partition_by("verdict", as_dict=True).items()
    )


def predicted() -> pl.Expr:
    percent = (100 * pl.col("risk")).round().cast(pl.Int64)
    flagged = _verdict != "ok"
    return _sentences(
        pl.format("Predicted, not solved: {} % risk of being flagged.", percent),
        pl.when(flagged).then(pl.format("Likeliest at bus {}.", "predicted_bus")),
        pl.when("out_of_range").then(pl.lit("The model has not seen inputs like these.")),
    )


def in_brief(reason: str) -> str:
    """Without an infeasible row's second view."""
    return reason.partition(" " + _SERVED)[0]


def shown_headroom() -> pl.Expr:
    """Rounded down, so that 2.97 % never reads as the 3 % that it failed to reach."""
    return (pl.col("headroom_pct") + 1e-9).truncate(1)


def _ok() -> list[pl.Expr]:
    headroom = pl.col("headroom_pct")
    return [
        pl.lit("Meets every limit."),
        pl.when(headroom >= HEADROOM_CEILING_PCT)
        .then(pl.lit("Loads could double."))
        .when(headroom.is_not_null())
        .then(_headroom("Loads can rise {} %"))
        .otherwise(pl.format("Congested at {}.", "congested")),
    ]


def _tight() -> list[pl.Expr]:
    sliver = pl.col("headroom_pct") < 0.1
    return [
        pl.when(sliver)
        .then(pl.format("Loads cannot rise by even 0.1 %{}.", _what_ends_it()))
        .otherwise(_headroom("Loads can rise only {} %"))
    ]


def _headroom(template: str) -> pl.Expr:
    return pl.format(template + "{}.", shown_headroom(), _what_ends_it())


def _what_ends_it() -> pl.Expr:
    return (
        pl.when(pl.col("held") == "upper MW limit")
        .then(pl.lit(" before generation runs out"))
        .otherwise(pl.format(", held by {} at its {}", "holder", "held"))
        .fill_null("")
    )


def _needs_action() -> list[pl.Expr]:
    no_flow = pl.col("before_min_vm").is_null()
    cheapest = pl.format("; the cheapest moves {} MW", _amount(pl.col("moved_mw")))
    return [
        pl.when(no_flow)
        .then(pl.lit("No power flow was found at the intact dispatch."))
        .otherwise(pl.format("Before re-dispatch {}{}.", "breaks", _others_broken())),
        pl.format("Re-dispatch cures it{}.", cheapest.fill_null("")),
    ]


def _infeasible() -> list[pl.Expr]:
    shed, spill, mvar, off = map(
        pl.col, ("shed_mw", "surplus_mw", "relief_mvar", "switched_off_mw")
    )
    direction = pl.when("absorbs").then(pl.lit("absorbed")).otherwise(pl.lit("added"))
    remedies = [
        pl.when(mvar > 0).then(pl.format("{} MVAr {}", _amount(mvar), direction)),
        pl.when(shed > 0).then(pl.format("{} MW shed", _amount(shed))),
        pl.when(spill > 0).then(pl.format("{} MW spilled", _amount(spill))),
    ]
    relief = (
        pl.when(spill == 0, mvar == 0)
        .then(pl.format("{} MW short", _amount(shed)))
        .otherwise("Needs " + pl.concat_str(remedies, separator=" and ", ignore_nulls=True))
    )
    elsewhere = _more(pl.col("places"), " and {} other bus", " and {} other buses")
    switched_off = pl.when(off > 0).then(pl.format("; {} MW is switched off", _amount(off)))
    idle = pl.col("stranded_mw")
    stranded = pl.when(~pl.col("has_islands"), idle > 0.05 * shed + 0.01).then(
        pl.format(", and the grid's limits leave {} MW of it unused", _amount(idle))
    )
    generation = (
        pl.when("has_islands")
        .then(pl.format(" at {}{}: generation in that island", "place", elsewhere))
        .otherwise(pl.lit(": generation"))
    )
    whole_grid = _cause.is_in(["capacity", "surplus"]).fill_null(False)
    return [
        pl.when(_cause == "capacity")
        .then(
            pl.format(
                "{} MW short{} cannot cover load and losses{}{}.",
                _amount(shed),
                generation,
                stranded.fill_null(""),
                switched_off.fill_null(""),
            )
        )
        .when(_cause == "surplus")
        .then(pl.format("{} MW of surplus{} cannot run that low.", _amount(spill), generation))
        .otherwise(pl.format("{} at {}{}{}.", relief, "place", elsewhere, _what_forces_it()))
        .fill_null("No dispatch meets every limit."),
        pl.when(~whole_grid).then(pl.format(_SERVED + " {}{}.", "breaks", _others_broken())),
        pl.when(pl.col("failure") == Failure.NO_SOFT_LIMIT_POINT).then(
            pl.lit(_SERVED + " the solver found no point, so no broken limits are listed.")
        ),
    ]


def _what_forces_it() -> pl.Expr:
    """The heaviest limit can be far from the bus that is named, and easing it do little there, so a
    limit beside that bus comes first. Relief in several places may answer yet other limits."""
    several, near = pl.col("places") > 1, pl.col("near") + " and "
    unnamed = pl.col("limiting_count") - 1 - near.is_not_null()
    among = pl.when(several, unnamed > 0).then(pl.lit(", among others"))
    parts = near.fill_null(""), "holder", "held", among.fill_null("")
    return pl.format(": {}{} is at its {}{}", *parts).fill_null("")


def _unresolved() -> list[pl.Expr]:
    failures = {int(failure): text for failure, text in _FAILURES.items()}
    return [pl.col("failure").replace_strict(failures, default=_FAILURES[Failure.NO_CONVERGENCE])]


_SENTENCES = {
    "ok": _ok,
    "tight": _tight,
    "needs_action": _needs_action,
    "infeasible": _infeasible,
    "unresolved": _unresolved,
}


def _breaks() -> pl.Expr:
    unit = unit_of_family()
    beyond = pl.when(_value > _limit).then(pl.lit("above")).otherwise(pl.lit("below"))
    lacks = pl.when(_value > 0).then(pl.lit("lacks")).otherwise(pl.lit("has a surplus of"))
    return (
        pl.when(_family == "thermal")
        .then(pl.format("{} carries {} % of its rating", _name, _past(100 * _value / _limit, 100)))
        .when(_family == "voltage")
        .then(pl.format("{} is at {} p.u., {} {}", _name, _value.round(4), beyond, _limit.round(4)))
        .when(_family.is_in(["p_balance", "q_balance"]))
        .then(pl.format("{} {} {} {}", _name, lacks, _amount(_value.abs()), unit))
        .otherwise(
            pl.format(
                "{} is {} {} {} its limit of {}",
                _name,
                _amount(pl.col("excess")),
                unit,
                beyond,
                _limit.round(1),
            )
        )
    )


def _which_limit() -> pl.Expr:
    limit = _family.replace_strict(_LIMIT_NAMES, default="limit", return_dtype=pl.String)
    one_sided = _family.is_in(["thermal", "angle"])
    return pl.when(one_sided).then(limit).otherwise(pl.format("{} {}", "side", limit))


def _others_broken() -> pl.Expr:
    return _more(pl.col("broken_count"), ", and {} more limit breaks", ", and {} more limits break")


def _more(count: pl.Expr, one: str, several: str) -> pl.Expr:
    return (
        pl.when(count == 2)
        .then(pl.lit(one.format(1)))
        .when(count > 2)
        .then(pl.format(several, count - 1))
        .otherwise(pl.lit(""))
    )


def _amount(value: pl.Expr) -> pl.Expr:
    """A small amount keeps two figures, so that it never reads as none."""
    return pl.when(value < 1).then(value.round(6).round_sig_figs(2)).otherwise(value.round(1))


def _past(value: pl.Expr, limit: float) -> pl.Expr:
    """A value only just past its limit keeps the figures that show it."""
    return pl.when(value < limit + 0.1).then(value.round(3)).otherwise(value.round(1))


def _sentences(*parts: pl.Expr) -> pl.Expr:
    return pl.concat_str(parts, separator=" ", ignore_nulls=True)
