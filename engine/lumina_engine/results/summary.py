"""A run in brief: what every report starts from."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from lumina_engine.network.labels import counted, printable
from lumina_engine.remedy import WithRemedy
from lumina_engine.results import rankings
from lumina_engine.results.curtailment import curtailment, curtailment_in_words
from lumina_engine.results.energy_at_risk import energy_at_risk
from lumina_engine.results.folder import was_read_as_version_1
from lumina_engine.results.run import Run
from lumina_engine.study.columns import VERDICT, empty
from lumina_engine.study.notes import method_notes
from lumina_engine.surrogate.risk.prediction import FLAGGED_RISK

KEPT_ROWS = 20
CLOSEST_CALLS = 8  # so many of each chunk's are sure to be measured

_URGENCY = ("infeasible", "collapse", "load_lost", "needs_action", "unresolved", "tight", "ok")
_verdict, _risk = pl.col("verdict"), pl.col("risk")
_place_in_kind = pl.int_range(pl.len()).over("verdict", "cause")
_solved = pl.col("evidence") == "solved"
_surplus = (_verdict == "infeasible") & (pl.col("cause") == "surplus")


@dataclass(frozen=True, eq=False)
class Summary:
    run: Run
    title: str
    rows: int
    complete: bool
    counts: dict[str, int]  # of each verdict, solved or predicted
    causes: dict[str, int]  # of the infeasible rows, commonest first
    predicted: int
    headline: str
    agreement: str | None
    notes: tuple[str, ...]  # every report shows them all
    method: tuple[str, ...]  # those of the notes that only say how the study was set up
    tally: pl.DataFrame  # the count, `n`, of each outage flag, verdict, evidence, cause and change

    @cached_property
    def worst(self) -> pl.DataFrame:
        """The worst of the flagged rows, in order."""
        return self._leading.head(KEPT_ROWS)

    @cached_property
    def worst_by_cause(self) -> pl.DataFrame:
        return self._leading.filter(_place_in_kind == 0)

    @cached_property
    def closest(self) -> pl.DataFrame:
        """The intact ok rows with the least headroom."""
        return self._first(
            (_verdict == "ok") & pl.col("headroom_pct").is_not_null(),
            lambda rows: rows.sort("headroom_pct", "row").head(CLOSEST_CALLS),
        )

    @cached_property
    def _leading(self) -> pl.DataFrame:
        return self._first(
            _verdict != "ok", lambda rows: worst_first(rows).filter(_place_in_kind < KEPT_ROWS)
        )

    def _first(self, which: pl.Expr, keep: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
        kept = empty("scenarios")
        for span in self.run.spans("scenarios"):
            kept = keep(pl.concat([kept, span.filter(which).collect()]))
        return kept

    @cached_property
    def problems(self) -> pl.DataFrame:
        return rankings.problems(self.run)

    @cached_property
    def buses(self) -> pl.DataFrame:
        return rankings.buses(self.run)

    @cached_property
    def predicted_buses(self) -> pl.DataFrame:
        return rankings.predicted_buses(self.run)

    @cached_property
    def predicted_families(self) -> pl.DataFrame:
        return rankings.predicted_families(self.run)

    @cached_property
    def branches(self) -> pl.DataFrame:
        return rankings.branches(self.run)

    @cached_property
    def families(self) -> pl.DataFrame:
        return rankings.families(self.run)

    @cached_property
    def contingencies(self) -> pl.DataFrame:
        return rankings.contingencies(self.run)

    @cached_property
    def contingency_violations(self) -> pl.DataFrame:
        return rankings.contingency_violations(self.run)

    @cached_property
    def energy_at_risk(self) -> str | None:
        return energy_at_risk(
            self.run, self.contingencies if self.run.record.contingencies else None
        )

    @cached_property
    def curtailment(self) -> pl.DataFrame:
        return curtailment(self.run)

    @property
    def curtailed(self) -> str | None:
        """The curtailment in a sentence, if the sweep gives any availability."""
        text = curtailment_in_words(self.run, self.curtailment)
        return f"{text} Predicted rows are left out." if text and self.predicted else text


def summarise(run: Run) -> Summary:
    tally = pl.concat(
        _tally(span, run.record.options.allow_lost_load) for span in run.spans("scenarios")
    )
    by_cause = tally.filter(_verdict == "infeasible").drop_nulls("cause").group_by("cause")
    causes = by_cause.agg(pl.sum("n")).sort("n", "cause", descending=[True, False])
    record = run.record
    method = method_notes(record.options, record.dispatch)
    return Summary(
        run=run,
        title=record.title,
        rows=len(run),
        complete=run.complete,
        counts={name: count(tally, _verdict == name) for name in VERDICT.categories},
        causes=dict(causes.iter_rows()),
        predicted=count(tally, ~_solved),
        headline=_headline(run, tally),
        agreement=_agreement(run, tally),
        notes=(*_findings_notes(run, tally), *record.notes, *method),
        method=method,
        tally=tally,
    )


def worst_first(scenarios: pl.DataFrame) -> pl.DataFrame:
    """Solved before predicted, and what an outage adds before what the intact grid already had.

    Surplus comes last: a sweep without unit commitment has so much that it would bury the rest.
    """
    grade = (
        pl.when(_surplus)
        .then(_URGENCY.index("ok"))
        .otherwise(
            _verdict.replace_strict(
                {name: place for place, name in enumerate(_URGENCY)}, return_dtype=pl.Int32
            )
        )
    )
    headroom = pl.when(_verdict.is_in(["ok", "tight"])).then(-pl.col("headroom_pct"))
    size = pl.coalesce(headroom, rankings.trouble_size())
    as_intact = pl.col("change").eq_missing("same")
    # The model is as sure of a mild overload as of a severe one, so its load tells them apart.
    likely = pl.when(~_solved).then(-_risk.round(2)), pl.when(~_solved).then(-pl.col("load_mw"))
    order = [_verdict == "ok", ~_solved, as_intact, grade, -size, *likely, -_risk, "row"]
    return scenarios.sort(order, nulls_last=True)


def count(tally: pl.DataFrame, *conditions: pl.Expr) -> int:
    return int(tally.filter(True, *conditions)["n"].sum())


def _tally(table: pl.LazyFrame, allowed_lost_mw: float) -> pl.DataFrame:
    lost = pl.col("lost_load_mw")
    gap = 100 * (pl.col("predicted_cost") / pl.col("cost") - 1).abs()
    gap = pl.when(gap.is_finite()).then(gap)
    return (
        table.group_by(
            "verdict",
            "evidence",
            "cause",
            "change",
            "out_of_range",
            outage=pl.col("outage").is_not_null(),
            foreseen=_risk >= FLAGGED_RISK,
            only_voltage=(_verdict == "needs_action") & (pl.col("families") == "voltage"),
            loses_load=(lost > 0) & (lost <= allowed_lost_mw),
        )
        .agg(n=pl.len().cast(pl.Int64), gap_sum=gap.sum(), gap_count=gap.count().cast(pl.Int64))
        .collect()
    )


def _headline(run: Run, tally: pl.DataFrame) -> str:
    flagged, outage = _verdict != "ok", pl.col("outage")

    def share(which: pl.Expr, noun: str) -> str:
        is_guess = run.record.options.confirm == "none" and count(tally, which, ~_solved)
        word = "predicted to be flagged" if is_guess else "flagged"
        some, total = count(tally, which, flagged), count(tally, which)
        if total == 1:
            return f"the {noun} is {'' if some else 'not '}{word}"
        verb = "is" if some <= 1 else "are"
        text = f"{f'{some:,}' if some else 'none'} of {counted(total, noun)} {verb} {word}"
        kinds = {"for lost load": _verdict == "load_lost", "for surplus generation": _surplus}
        apart = [f"{n:,} {why}" for why, kind in kinds.items() if (n := count(tally, which, kind))]
        return f"{text} ({', '.join(apart)})" if apart else text

    if not len(run):
        return "Nothing has been screened yet."
    if not run.record.contingencies:
        return share(~outage, "scenario").capitalize() + "."
    text = f"{share(outage, 'outage case')}; {share(~outage, 'intact scenario')}."
    return text.capitalize()


def _agreement(run: Run, tally: pl.DataFrame) -> str | None:
    tally = tally.filter(_solved, _verdict != "unresolved", pl.col("foreseen").is_not_null())
    if run.record.model is None or tally.is_empty():
        return None
    flagged, foreseen = _verdict != "ok", pl.col("foreseen")
    alarms = counted(count(tally, ~flagged, foreseen), "false alarm")
    text = f"Model {printable(run.record.model)} raised {alarms}"
    if trouble := count(tally, flagged):
        text += f" and foresaw {count(tally, flagged, foreseen):,} of {trouble:,} flagged"
    if costed := tally["gap_count"].sum():
        gap = float(tally["gap_sum"].sum()) / float(costed)
        text += f"; its cost was off by {gap:.2g} % on average"
    return text + "."


def _findings_notes(run: Run, tally: pl.DataFrame) -> list[str]:
    record = run.record
    notes: list[str] = []
    if not run.complete:
        text = f"Partial: {len(run):,} of {record.rows:,} rows are screened."
        notes.append(WithRemedy(text, "The same command carries on."))
    if was_read_as_version_1(run.folder, record):
        notes.append(
            "Release 0.1 left out this case's angle limits and capability curves, so these "
            "verdicts ignore them. Screen the case again."
        )
    if predicted := count(tally, ~_solved):
        rows = counted(predicted, "row")
        text = f"Predicted, not solved, and left out of the element rankings: {rows}."
        if audits := run.audits():
            from lumina_engine.surrogate.risk.triage import Audit, missed_at_most

            missed = missed_at_most([Audit(**audit) for audit in audits])
            text += " With 95 % confidence, "
            if found := count(tally, _solved, _verdict != "ok"):
                recall = math.floor(1000 * found / (found + missed)) / 10
                text += f"at least {recall:g} % of all flagged rows were found: "
            text += f"at most {missed:,} of these would be flagged."
        if unseen := count(tally, ~_solved, pl.col("out_of_range")):
            text += f" The model has seen nothing like {unseen:,} of them."
        notes.append(WithRemedy(text, "" if audits else "--confirm all solves them."))
    surplus = count(tally, _surplus)
    if surplus and not record.options.relax_pmin:
        text = (
            f"Surplus generation in {counted(surplus, 'row')} usually means that the sweep has no "
            "unit commitment."
        )
        notes.append(WithRemedy(text, "Try --relax-pmin."))
    voltage = count(tally, pl.col("only_voltage"), pl.col("outage"))
    if 2 * voltage > count(tally, _verdict != "ok") and not record.options.emergency_voltage:
        text = (
            f"In {counted(voltage, 'outage case')} only voltages break. They are held to the "
            "case's own limits."
        )
        remedy = "If more is allowed after an outage, give --emergency-voltage."
        notes.append(WithRemedy(text, remedy))
    if allowed := count(tally, pl.col("loses_load")):
        notes.append(
            f"In {counted(allowed, 'row')} load is cut off, and flags nothing: "
            + (
                "release 0.1 judged only the rest."
                if record.format == 1
                else "the study allows that much lost load."
            )
        )
    return notes
