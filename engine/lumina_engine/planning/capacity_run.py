"""A stored hosting or transfer run: the screening that it began with, and its answers."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from lumina_engine.arrays import Ints
from lumina_engine.errors import InputError
from lumina_engine.network.labels import counted, printable
from lumina_engine.planning.columns import BY_SCENARIO, RANKING, STORED, VERIFICATION
from lumina_engine.planning.questions import Hosting, holds_dispatch, question_from_json
from lumina_engine.remedy import WithRemedy
from lumina_engine.results import folder
from lumina_engine.results.run import Run
from lumina_engine.study.columns import BROKEN, FAMILY_KIND, KIND, schema

_mw, _family = pl.col("mw"), pl.col("family")


class CapacityRun(Run):
    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        if not (planning := self.record.planning):
            problem = "This run has no hosting capacity or transfer."
            raise InputError(problem, "Make one with `lumina-app hosting`.", self.folder)
        self.question = question_from_json(planning)
        self.answered = folder.stored_chunks(self.folder, folder.CAPACITY)
        self.is_answered = len(self.answered) == planning["chunks"]

    @property
    def by_power_flow(self) -> bool:
        return holds_dispatch(self.record.dispatch, self.record.options)

    @cached_property
    def rows_apart(self) -> Ints:
        """The rows that break a limit before anything is added, ascending."""
        return rows_that_break(self)

    def ranking(self, size: float | None = None) -> pl.DataFrame:
        """A line for each candidate that is finished, the one that takes most first.

        `size`, in MW, takes the place of the one that the run was given.
        """
        size, checks = size or self.question.size, self._checks()
        idle = ("curtailed",) * (not size) + ("verification",) * checks.is_empty()
        shown = {name: column for name, column in RANKING.items() if not name.startswith(idle)}
        table = self.firm_answers(size).join(
            checks, on="candidate", how="left", maintain_order="left"
        )
        return table.select(*shown).cast(schema(shown))

    def firm_answers(self, size: float | None = None) -> pl.DataFrame:
        """The ranking, with the stored columns of the answer that sets each firm value."""
        hours = self.record.hours_per_row or 1.0
        ranked, taken = _mw.drop_nulls().sort(), _mw.count()
        short = ((size or 0.0) - _mw).clip(0)
        lowest = pl.col("row", "ended_by", "family", "element", "side").sort_by(
            "mw", nulls_last=True, maintain_order=True
        )
        totals = (
            self._answers()
            .group_by("candidate")
            .agg(
                lowest.first(),
                pl.sum("unresolved"),
                firm_mw=_mw.min(),
                p99_mw=ranked.filter(pl.int_range(taken) == taken // 100).first(),
                median_mw=ranked.filter(pl.int_range(taken) == taken // 2).first(),
                curtailed_hours=pl.when(taken > 0).then((short > 0).sum() * hours),
                curtailed_mwh=pl.when(taken > 0).then(short.sum() * hours),
                scenarios=taken.cast(pl.Int64),
                answers=pl.len(),
            )
        )
        finished = totals.filter(pl.col("answers") == self.record.scenarios).collect()
        finished = finished.with_columns(row=pl.when(pl.col("scenarios") > 0).then("row"))
        table = self._in_words(finished).with_columns(flagged_before=self.flagged_before)
        order = "firm_mw", "p99_mw", -pl.col("candidate")
        return table.sort(order, descending=True, nulls_last=True)

    def maximised(self) -> int:
        """How many combinations of candidate and row were solved; the rest were pruned."""
        return int(self._answers().select(pl.sum("maximised")).collect().item())

    def save_checks(self, outcomes: pl.DataFrame) -> None:
        """Adds these, in place of any that their candidates had."""
        merged = pl.concat([self._checks(), outcomes]).unique("candidate", keep="last")
        folder.save_table(self.folder / folder.CAPACITY / folder.VERIFICATION, merged)

    def by_scenario(self, bus: int | None = None) -> pl.DataFrame:
        """Each scenario's answer, for one candidate or for all. `mw` is empty where it is apart."""
        answers, question = self._answers(), self.question
        if bus is not None:
            if not isinstance(question, Hosting) or bus not in question.buses:
                raise InputError(f"Bus {bus} is not one of the run's candidates.", file=self.folder)
            answers = answers.filter(candidate=question.buses.index(bus))
        return self._in_words(answers.collect()).select(BY_SCENARIO)

    def by_scenario_in_pieces(self) -> Iterator[pl.DataFrame]:
        """Every candidate's, in pieces of bounded size; at least one."""
        for chunks in [[chunk] for chunk in self.answered] or [[]]:
            yield self._in_words(self._answers(chunks).collect()).select(BY_SCENARIO)

    @cached_property
    def flagged_before(self) -> int:
        """The rows that are counted apart, with every row of a scenario whose intact one is."""
        scenario, slot = np.divmod(self.rows_apart, self.record.width)
        whole = scenario[slot == 0]
        return len(whole) * self.record.width + int((~np.isin(scenario, whole)).sum())

    @property
    def headline(self) -> str:
        ranking = self._ranking.drop_nulls("firm_mw")
        if self._ranking.is_empty():
            return "No candidate is finished yet."
        if ranking.is_empty() and self._ranking["unresolved"].sum():
            return "There is no answer: the solver reached no conclusion."
        if ranking.is_empty():
            return "There is no answer: every scenario breaks a limit before anything is added."
        best, worst = ranking.row(0, named=True), ranking.row(-1, named=True)
        if not isinstance(self.question, Hosting):
            return f"{shown_mw(best['firm_mw'])} MW more can be sent from {best['name']}."
        text = f"B{best['name'][1:]} takes {shown_mw(best['firm_mw'])} MW of {self.question.add}"
        if len(ranking) > 1:
            text += f", the most; {worst['name']} takes the least, {shown_mw(worst['firm_mw'])} MW"
        return text + "."

    @property
    def notes(self) -> tuple[str, ...]:
        record = self.record
        notes: list[str] = []
        if not self.is_answered:
            done = f"{len(self._ranking):,} of {counted(len(self.question), 'candidate')}"
            partial = f"The run is partial: {done} finished."
            notes.append(WithRemedy(partial, "The same command carries on."))
        whole = int((self.rows_apart % record.width == 0).sum())
        parts = [f"{whole:,} of {counted(record.scenarios, 'scenario')}"] if whole else []
        if outages := self.flagged_before - whole * record.width:
            among = (record.scenarios - whole) * record.contingencies
            parts.append(f"{outages:,} of {among:,} combinations of scenario and outage")
        if parts:
            why = "a limit is broken" if self.by_power_flow else "no dispatch meets every limit"
            notes.append(
                f"Not counted, because {why} before anything is added: {', and '.join(parts)}."
            )
        undecided = self._table("scenarios").select((pl.col("verdict") == "unresolved").sum())
        if rows := undecided.collect().item():
            notes.append(
                f"Those include {counted(rows, 'row')} that the screening left unresolved."
            )
        if unresolved := int(self._ranking["unresolved"].sum()):
            notes.append(
                f"The solver reached no conclusion on {counted(unresolved, 'row')}, so the "
                "candidates that have any under `unresolved` may take less than is shown."
            )
        if self.question.size and record.hours_per_row is None:
            notes.append("The sweep is not a time series, so each scenario counts as one hour.")
        held = "The schedule" if record.dispatch == "scheduled" else "The least-cost dispatch"
        notes.append(
            f"{held} is held: the answer is where the power flow first breaks a limit."
            if self.by_power_flow
            else "Dispatch is optimal: units may be re-dispatched, after an outage too."
        )
        return (*notes, *map(printable, record.notes))

    @cached_property
    def _ranking(self) -> pl.DataFrame:
        return self.ranking()

    def _checks(self) -> pl.DataFrame:
        path = self.folder / folder.CAPACITY / folder.VERIFICATION
        return (
            self._scan_files([path]).collect()
            if path.exists()
            else pl.DataFrame(schema=schema(VERIFICATION))
        )

    def _answers(self, chunks: list[int] | None = None) -> pl.LazyFrame:
        if not (chunks := chunks or self.answered):
            return pl.LazyFrame(schema=schema(STORED))
        files = [folder.chunk_file(self.folder, folder.CAPACITY, chunk) for chunk in chunks]
        return self._scan_files(files)

    def _in_words(self, answers: pl.DataFrame) -> pl.DataFrame:
        """With the candidate's bus and name, the row's labels, and the limit."""
        question, names = self.question, self.names
        if isinstance(question, Hosting):
            buses = names.filter(kind="bus").select("name", bus="element")
            candidates = pl.DataFrame({"bus": question.buses}).join(
                buses, on="bus", how="left", maintain_order="left"
            )
            source = sink = ""
        else:
            candidates = pl.DataFrame(
                {"bus": pl.Series([None], dtype=pl.Int64), "name": [question.name]}
            )
            source, sink = (
                f" {'at' if part.startswith('bus') else 'in'} {part}" for part in question.parts
            )
        labels = self._table("scenarios", answers["row"].drop_nulls().unique())
        return (
            answers.with_columns(kind=_family.replace_strict(FAMILY_KIND, return_dtype=KIND))
            .join(
                names.rename({"name": "of"}),
                on=["kind", "element"],
                how="left",
                maintain_order="left",
            )
            .with_columns(*candidates[answers["candidate"]], limit=_limit(source, sink))
            .join(
                labels.select("row", "scenario", "outage", "time").collect(),
                on="row",
                how="left",
                maintain_order="left",
            )
        )


def rows_that_break(run: Run) -> Ints:
    """Ascending. Where any dispatch may be used, they are the rows that have none."""
    is_held = holds_dispatch(run.record.dispatch, run.record.options)
    words = ["infeasible", "unresolved", *(["needs_action", "collapse"] if is_held else [])]
    tables = [span.filter(pl.col("verdict").is_in(words)) for span in run.spans("scenarios")]
    if is_held:  # a row that loses load may break limits too
        tables += [span.filter(pl.col("stage").is_in(BROKEN)) for span in run.spans("limits")]
    return np.unique(np.concatenate([one.select("row").collect()["row"] for one in tables]))


def shown_mw(mw: float) -> str:
    """Rounded down, so that what is shown is taken."""
    return f"{np.floor(mw * 10 + 1e-6) / 10:,.1f}"


def _limit(source: str, sink: str) -> pl.Expr:
    high, ended_by = pl.col("side") == "upper", pl.col("ended_by").cast(pl.String)
    what = {
        "thermal": "rating of ",
        "angle": "angle limit of ",
        "p_balance": "no unit to balance ",
        "gen_p": "MW limit of ",
        "gen_q": "MVAr limit of ",
        "voltage_change": "voltage change at ",
    }
    otherwise = {
        "no_room_up": f"generation runs out{source}",
        "no_room_down": f"units{sink} cannot run lower",
        "nothing": "no limit is reached, even at this much",
        "cut_off": "the bus is cut off",
        "collapse": "voltage collapse",
        "no_power_flow": "no power flow is found beyond it",
    }
    kind = (
        pl.when(_family == "voltage")
        .then(pl.when(high).then(pl.lit("high voltage at ")).otherwise(pl.lit("low voltage at ")))
        .otherwise(_family.cast(pl.String).replace(what))
    )
    return (
        pl.when(ended_by == "limit")
        .then(kind + pl.col("of"))
        .otherwise(ended_by.replace(otherwise))
    )
