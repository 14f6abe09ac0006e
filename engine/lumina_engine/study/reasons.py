"""Each row's finding in an operator's words, and then its remedy, built a column at a time.

`pl.format` gives null if any part is null, so a clause whose facts are missing drops out.
"""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import polars as pl

from lumina_engine.arrays import Ints
from lumina_engine.solver.results import Control, Failure, Family, Verdict
from lumina_engine.study import limit_wording as wording
from lumina_engine.study.findings import Columns, Stage, column
from lumina_engine.study.limit_wording import amount, more
from lumina_engine.study.lines import Lines, picked, series

HEADROOM_CEILING_PCT = 100.0

_SERVED, _RELIEVED = "With all load served", "With that relief"
_LOOP_FLOW = "The phase shift or tap of {} drives power round a loop."
_FAILURES = {
    Failure.NO_CONVERGENCE: "The solver found neither a dispatch nor a relief.",
    Failure.NO_OPTIMUM: "It needs no relief, yet the solver found no least-cost dispatch.",
    Failure.NO_HEADROOM: "Every limit holds, but the margin could not be settled.",
    Failure.NO_POWER_FLOW: "The power flow did not converge, and no point of collapse was found.",
    Failure.NO_LEAST_ACTION: "Re-dispatch cures it, but the least move was not found.",
    Failure.NOT_SOUGHT: "No cure was sought.",
}
_HEADROOM = pl.col("headroom_pct")
_PLAIN = len(Verdict)  # an ok row with nothing more to say, as most outages are


class _Facts:
    """What is known of some rows of one verdict, each as a column."""

    def __init__(self, found: "_Found", rows: Ints) -> None:
        self._found, self._rows, self.limits = found, rows, found.limits

    def __call__(self, name: str, kind: type = float) -> pl.Expr:
        return pl.lit(series(name, column(self._found.scenarios, name, kind)[self._rows]))

    def own(self, by_row: np.ndarray) -> pl.Expr:
        return pl.lit(pl.Series(by_row[self._rows], nan_to_null=True))

    def name(self, index: Ints) -> pl.Expr:
        return self.pick(self._found.names, index)

    def pick(self, choices: pl.Series, index: Ints) -> pl.Expr:
        return pl.lit(picked(choices, index[self._rows]))

    def limit(self, lines: Ints, words: wording.ByFamily) -> pl.Expr:
        """One line of each row's limits, in the words that its family has."""
        limits, lines = self.limits, lines[self._rows]

        def of_family(family: int, places: Ints) -> pl.Series:
            chosen = {name: limits[name][lines[places]] for name in wording.NEEDED}
            name = picked(self._found.names, limits["name_index"][lines[places]])
            return pl.DataFrame(chosen | {"name": name}).select(words(Family(family))).to_series()

        return pl.lit(_by_case(limits.values("family", lines), of_family))

    def failure(self) -> pl.Expr:
        words = pl.Series([_FAILURES.get(failure) for failure in Failure], dtype=pl.String)
        return self.pick(words, self._found.scenarios["failure"])


class _Found:
    def __init__(
        self, scenarios: Columns, limits: Lines, relief: Lines, actions: Lines, names: pl.Series
    ) -> None:
        self.scenarios, self.limits, self.names = scenarios, limits, names
        self.relief, self.actions = relief, actions

    @cached_property
    def broken(self) -> Ints:
        return self.limits.first(self.limits.at(Stage.BEFORE_REDISPATCH))

    @cached_property
    def limiting(self) -> Ints:
        return self.limits.first(self.limits.at(Stage.ENDS_HEADROOM, Stage.FORCES_RELIEF))

    @cached_property
    def congested(self) -> Ints:
        limits = self.limits
        return limits.first(limits.at(Stage.BINDING) & (limits["family"] == Family.THERMAL))

    def reasons(self) -> pl.Series:
        scenarios = self.scenarios
        plain = (scenarios["verdict"] == Verdict.OK) & (self.congested < 0)
        plain &= np.isnan(column(scenarios, "headroom_pct")) & ~(scenarios["lost_load_mw"] > 0)

        def of_verdict(verdict: int, rows: Ints) -> pl.Series:
            if verdict == _PLAIN:
                return pl.repeat("Meets every limit.", len(rows), eager=True)
            parts = _SENTENCES[Verdict(verdict)](self, _Facts(self, rows))
            return pl.select(_sentences(parts)).to_series()

        return _by_case(np.where(plain, _PLAIN, scenarios["verdict"]), of_verdict)


def explain(
    scenarios: Columns, limits: Lines, relief: Lines, actions: Lines, names: pl.Series
) -> pl.Series:
    """The `reason` of solved rows."""
    return _Found(scenarios, limits, relief, actions, names).reasons().alias("reason")


def predicted() -> pl.Expr:
    percent = (100 * pl.col("risk")).round().cast(pl.Int64)
    flagged, lost = pl.col("verdict") != "ok", pl.col("lost_load_mw").round(1)
    loading = pl.col("predicted_loading_pct").round().cast(pl.Int64, strict=False)
    vm = pl.col("predicted_vm").round(3)
    return _sentences([
        pl.format("Predicted, not solved: {} % risk of being flagged.", percent),
        pl.when(pl.col("verdict") == "load_lost").then(pl.format("It cuts off {} MW.", lost)),
        pl.when(flagged).then(pl.coalesce(
            pl.format("Likeliest: branch {}, at about {} %.", "predicted_branch", loading),
            pl.format("Likeliest: bus {}, at about {} p.u.", "predicted_bus", vm),
            pl.format("Likeliest at bus {}.", "predicted_bus"),
        )),
        pl.when("out_of_range").then(pl.lit("The model has not seen inputs like these.")),
    ])  # fmt: skip


def shown_headroom(headroom: pl.Expr = _HEADROOM) -> pl.Expr:
    """Rounded down, so that 2.97 % never reads as the 3 % that it failed to reach."""
    return (headroom + 1e-9).truncate(1)


def in_brief(reason: str) -> str:
    """Without the details of an infeasible row."""
    return reason.partition(" " + _RELIEVED)[0].partition(" " + _SERVED)[0]


def _ok(found: _Found, facts: _Facts) -> list[pl.Expr]:
    headroom = facts("headroom_pct")
    return [
        pl.lit("Meets every limit."),
        pl.when(headroom >= HEADROOM_CEILING_PCT)
        .then(pl.lit("Loads could double."))
        .when(headroom.is_not_null())
        .then(_headroom(found, facts, "Loads can rise {} %"))
        .otherwise(pl.format("Congested at {}.", facts.limit(found.congested, wording.name))),
        _cut_off(facts),
    ]


def _tight(found: _Found, facts: _Facts) -> list[pl.Expr]:
    sliver = pl.format("Loads cannot rise by even 0.1 %{}.", _what_ends_it(found, facts))
    more_room = _headroom(found, facts, "Loads can rise only {} %")
    return [pl.when(facts("headroom_pct") < 0.1).then(sliver).otherwise(more_room), _cut_off(facts)]


def _headroom(found: _Found, facts: _Facts, template: str) -> pl.Expr:
    shown = shown_headroom(facts("headroom_pct"))
    return pl.format(template + "{}.", shown, _what_ends_it(found, facts))


def _what_ends_it(found: _Found, facts: _Facts) -> pl.Expr:
    return facts.limit(found.limiting, wording.ends_headroom).fill_null("")


def _after_a_power_flow(found: _Found, facts: _Facts) -> list[pl.Expr]:
    return [_cut_off(facts), _flow_finding(found, facts), _cure(found, facts)]


def _cut_off(facts: _Facts) -> pl.Expr:
    lost = facts("lost_load_mw")
    return pl.when(lost > 0).then(pl.format("Cuts off {} MW of load.", amount(lost)))


def _flow_finding(found: _Found, facts: _Facts) -> pl.Expr:
    return pl.coalesce(_new_flow_finding(found, facts), _as_intact(facts))


def _as_intact(facts: _Facts) -> pl.Expr:
    words = pl.lit("Breaks only limits that the intact grid already breaks.")
    return pl.when(facts("breaks", bool)).then(words)


def _new_flow_finding(found: _Found, facts: _Facts) -> pl.Expr:
    count = facts.own(found.limits.count(found.limits.at(Stage.BEFORE_REDISPATCH)))
    breaks = pl.format("{}{}.", facts.limit(found.broken, wording.finding), _others_broken(count))
    if np.isnan(column(found.scenarios, "collapse_pct")).all():
        return breaks
    weakest = facts.name(column(found.scenarios, "weakest_bus", int))
    collapse = pl.format(
        "Voltage collapse{}: the power flow ends {} % short of this load.",
        (" near " + weakest).fill_null(""),
        amount(facts("collapse_pct")),
    )
    return pl.coalesce(collapse, breaks)


def _cure(found: _Found, facts: _Facts) -> pl.Expr:
    if np.isnan(column(found.scenarios, "moved_mw")).all():
        return facts.failure()
    moved = facts("moved_mw")
    return (
        pl.when(moved > 0)
        .then(pl.format("Moving {} MW cures it{}.", amount(moved), _redispatch(found, facts)))
        .when(moved == 0)
        .then(pl.format("Voltage set points alone cure it{}.", _set_points(found, facts)))
        .otherwise(facts.failure())
    )


def _redispatch(found: _Found, facts: _Facts) -> pl.Expr:
    """The largest rise and fall, the DC line's move, and a count of the other changes."""
    actions = found.actions
    change, control = actions["after"] - actions["before"], actions["control"]
    of_unit, of_dc_line = control == Control.GEN_MW, control == Control.DC_LINE_MW
    clauses, named = [], np.zeros(len(found.scenarios["row"]), dtype=int)
    for template, which in (
        ("raise {} by {} MW", of_unit & (change > 0)),
        ("lower {} by {} MW", of_unit & (change < 0)),
        ("change the DC line from {} by {} MW", of_dc_line),
    ):
        if which.any():
            lines = actions.first(which)
            size = amount(facts.own(np.append(np.abs(change), np.nan)[lines]))
            clauses.append(
                pl.format(template, facts.name(actions.values("name_index", lines)), size)
            )
            named += lines >= 0
    moves = actions.count(of_unit | of_dc_line)
    clauses.append(_counted(facts, moves - named, "move {} more unit"))
    clauses.append(_counted(facts, actions.count() - moves, "change {} voltage set point"))
    return _after_a_colon(clauses)


def _set_points(found: _Found, facts: _Facts) -> pl.Expr:
    actions = found.actions
    lines = actions.first(actions["control"] == Control.VOLTAGE)
    bus = facts.name(actions.values("name_index", lines))
    first = pl.format(
        "set {} to {} p.u.", bus, facts.own(np.append(actions["after"], np.nan)[lines]).round(3)
    )
    others = _counted(facts, actions.count() - (lines >= 0), "adjust {} other")
    return _after_a_colon([first, others]).str.strip_suffix(".")


def _counted(facts: _Facts, counts: Ints, template: str) -> pl.Expr:
    """Null for none. The template's last word takes the plural."""
    words = [template.format(n) + "s" * (n > 1) if n else None for n in range(counts.max() + 1)]
    return facts.pick(pl.Series(words, dtype=pl.String), counts)


def _after_a_colon(clauses: list[pl.Expr]) -> pl.Expr:
    listed = pl.concat_str(clauses, separator=", ", ignore_nulls=True)
    return pl.when(listed != "").then(": " + listed).otherwise(pl.lit(""))


def _infeasible(found: _Found, facts: _Facts) -> list[pl.Expr]:
    limits, cause = found.limits, facts("cause", int)
    serving, of_flow = limits.at(Stage.SERVING_LOAD), _new_flow_finding(found, facts)
    worst, count = limits.first(serving), facts.own(limits.count(serving))
    whole_grid = cause.is_in(["capacity", "surplus"]).fill_null(False)
    limit, relief = _forcing_limit(found, facts), _relief(found, facts)
    broken = pl.format("{}{}.", facts.limit(worst, wording.finding), _others_broken(count))
    served = pl.format("{}{}.", facts.limit(worst, wording.breach), _others_broken(count))
    held = facts.limit(found.limiting, wording.at_limit)
    no_point = facts("failure", int) == Failure.NO_SOFT_LIMIT_POINT
    return [
        _cut_off(facts),
        pl.when(whole_grid).then(_generation(found, facts)).otherwise(
            pl.concat_str(
                pl.coalesce(of_flow, limit, broken, pl.lit("No dispatch meets every limit.")),
                relief.fill_null("No load shedding cures it."),
                pl.format(_LOOP_FLOW, facts.name(column(found.scenarios, "loop_driver", int))),
                separator=" ",
                ignore_nulls=True,
            )
        ),
        pl.when(whole_grid)
        .then(None)
        .when(of_flow.is_not_null())
        .then(pl.format(_RELIEVED + " {}.", held))
        .when(limit.is_not_null())
        .then(_SERVED + " " + served),
        pl.when(no_point & of_flow.is_null()).then(
            pl.lit(_SERVED + " the solver found no point, so no broken limits are listed.")
        ),
    ]  # fmt: skip


def _forcing_limit(found: _Found, facts: _Facts) -> pl.Expr:
    """The heaviest limit can be far from where the relief is, and easing it do little there, so
    a low voltage or one of its family beside that bus comes first."""
    limits, heaviest = found.limits, found.limiting
    rank = column(found.scenarios, "nearest_limit", int)
    near = np.where((heaviest >= 0) & (rank > 0), heaviest + rank, heaviest)
    family = limits.values("family", near)
    low_voltage = (family == Family.VOLTAGE) & (limits.values("side", near) == 0)
    lines = np.where(low_voltage | (family == limits.values("family", heaviest)), near, heaviest)
    thermal = limits.at(Stage.SERVING_LOAD) & (limits["family"] == Family.THERMAL)
    thermal &= limits["name_index"] != limits.values("name_index", lines)[limits.owner]
    overloads = facts.own(limits.count(thermal) + 1)
    also = (
        pl.when(facts.own(limits.values("family", lines)) == Family.THERMAL)
        .then(more(overloads, ", and {} more", ", and {} more"))
        .otherwise(more(overloads, ", and {} overload", ", and {} overloads"))
    )
    return pl.format("{}{}.", facts.limit(lines, wording.trouble), also)


def _relief(found: _Found, facts: _Facts) -> pl.Expr:
    shed, spill, mvar = map(facts, ("shed_mw", "surplus_mw", "relief_mvar"))
    direction = (
        pl.when(facts("absorbs", bool)).then(pl.lit("absorbing")).otherwise(pl.lit("adding"))
    )
    remedies = [
        pl.when(mvar > 0).then(pl.format("{} {} MVAr", direction, amount(mvar))),
        pl.when(shed > 0).then(pl.format("shedding {} MW", amount(shed))),
        pl.when(spill > 0).then(pl.format("spilling {} MW", amount(spill))),
    ]
    remedy = pl.concat_str(remedies, separator=" and ", ignore_nulls=True)
    instead = (_support(found, facts) + ", or else ").fill_null("")
    return pl.format("Curing it takes {}{}{}.", instead, remedy, _place(found, facts))


def _support(found: _Found, facts: _Facts) -> pl.Expr:
    """Null unless a few MVAr would do, which a planner would try before shedding anything."""
    absorbs = facts("support_absorbs", bool)
    return pl.format(
        "{} MVAr of {} at {}{}",
        amount(facts("support_mvar")),
        pl.when(absorbs).then(pl.lit("reactors")).otherwise(pl.lit("capacitors")),
        facts.name(column(found.scenarios, "support_name_index", int)),
        more(facts("support_buses", int), " and {} other bus", " and {} other buses"),
    )


def _place(found: _Found, facts: _Facts) -> pl.Expr:
    relief, first = found.relief, found.relief.first()
    bus, count = facts.name(relief.values("name_index", first)), facts.own(relief.count())
    size = relief["shed_mw"] + relief["spill_mw"] + np.abs(relief["added_mvar"])
    mostly = facts.own(2 * np.append(size, 0)[first] > np.bincount(relief.owner, size, len(first)))
    return (
        pl.when(count == 1)
        .then(" at " + bus)
        .when(mostly)
        .then(", mostly at " + bus)
        .otherwise(" at " + bus + more(count, " and {} other bus", " and {} other buses"))
    )


def _generation(found: _Found, facts: _Facts) -> pl.Expr:
    shed, off, idle = map(facts, ("shed_mw", "switched_off_mw", "stranded_mw"))
    has_islands = facts("has_islands", bool)
    switched_off = pl.when(off > 0).then(pl.format("; {} MW is switched off", amount(off)))
    stranded = pl.when(~has_islands, idle > 0.05 * shed + 0.01).then(
        pl.format(", and the grid's limits leave {} MW of it unused", amount(idle))
    )
    in_island = _place(found, facts) + ": generation in that island"
    generation = pl.when(has_islands).then(in_island).otherwise(pl.lit(": generation"))
    details = stranded.fill_null(""), switched_off.fill_null("")
    short = "{} MW short{} cannot cover load and losses{}{}."
    surplus = "{} MW of surplus{} cannot run that low."
    return (
        pl.when(facts("cause", int) == "capacity")
        .then(pl.format(short, amount(shed), generation, *details))
        .otherwise(pl.format(surplus, amount(facts("surplus_mw")), generation))
    )


def _unresolved(found: _Found, facts: _Facts) -> list[pl.Expr]:
    failure = facts.failure().fill_null(_FAILURES[Failure.NO_CONVERGENCE])
    return [_cut_off(facts), _flow_finding(found, facts), failure]


_SENTENCES = {
    Verdict.OK: _ok,
    Verdict.TIGHT: _tight,
    Verdict.NEEDS_ACTION: _after_a_power_flow,
    Verdict.LOAD_LOST: _after_a_power_flow,
    Verdict.COLLAPSE: _after_a_power_flow,
    Verdict.INFEASIBLE: _infeasible,
    Verdict.UNRESOLVED: _unresolved,
}


def _others_broken(count: pl.Expr) -> pl.Expr:
    return more(count, ", and {} more limit breaks", ", and {} more limits break")


def _sentences(parts: Iterable[pl.Expr]) -> pl.Expr:
    return pl.concat_str(parts, separator=" ", ignore_nulls=True)


def _by_case(case: Ints, words: Callable[[int, Ints], pl.Series]) -> pl.Series:
    """Words each case for its own places only, which a chain of `when` would not. -1 is null."""
    parts, index, taken = [pl.Series(dtype=pl.String)], np.full(len(case), -1), 0
    for one in np.flatnonzero(np.bincount(case + 1)[1:]).tolist():
        places = np.flatnonzero(case == one)
        parts.append(words(one, places))
        index[places], taken = taken + np.arange(len(places)), taken + len(places)
    return picked(pl.concat(parts), index)
