"""The rows of a run that an export holds, and what every export says about them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import polars as pl

from lumina_engine.network.labels import counted, printable
from lumina_engine.remedy import WithRemedy
from lumina_engine.results.run import Run
from lumina_engine.results.summary import Summary, summarise
from lumina_engine.verify.result import tally

Progress = Callable[[int, int], None]

_PIECE_ROWS = 50_000
# What a reader wants beside the verdict; the rest keep the run's order.
_FIRST = ("scenario", "outage", "verdict", "evidence", "verification", "cause")
_flagged = pl.col("verdict") != "ok"
_SOLVED = {
    "all": "every row",
    "flagged": "the risky rows, and a sample of the rest",
    "none": "none",
}


class Selection:
    def __init__(
        self,
        run: Run,
        rows: Iterable[int] | None,
        everything: bool,
        progress: Progress | None,
        chosen_by: str = "",
    ) -> None:
        """`rows` keep their order. `chosen_by` says what picked them, such as a filter."""
        self.run, self._progress, self._chosen_by = run, progress, chosen_by
        self.kind = "chosen" if rows is not None else "all" if everything else "flagged"
        table = run.scan() if rows is None else _in_order(run, run.held(rows))
        if self.kind == "flagged":
            table = table.filter(_flagged)
        self.table = table.select(*_FIRST, pl.exclude(_FIRST))
        self.rows = table.select("row").collect()["row"]

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.run)

    @property
    def noun(self) -> str:
        """What a row is called."""
        return "case" if self.run.record.contingencies else "scenario"

    @property
    def scope(self) -> str:
        """`12 flagged scenarios`."""
        return counted(len(self), self.noun if self.kind == "all" else f"{self.kind} {self.noun}")

    def label(self, line: dict[str, Any], prefix: str = "") -> str:
        """`peak, without branch 8 (8–5)`; the scenario is left out if there is no other."""
        scenario, outage = line[f"{prefix}scenario"], line.get(f"{prefix}outage")
        if not outage:
            return printable(scenario)
        start = f"{scenario}, without" if self.run.record.scenarios > 1 else "Without"
        return printable(f"{start} {self._outage_names[outage]}")

    @cached_property
    def _outage_names(self) -> dict[str, str]:
        return dict(self.summary.contingencies["outage", "name"].iter_rows())

    @cached_property
    def verification(self) -> str:
        outcomes = self.run.verification()["verification"]
        if outcomes.is_empty():
            return "Not verified with pandapower."
        text = f"pandapower checked {counted(len(outcomes), self.noun)}: {tally(outcomes)}."
        unchecked = self.run.scan().filter(_flagged, pl.col("verification").is_null())
        if left := unchecked.select(pl.len()).collect().item():
            text += f" It has not checked {counted(left, f'flagged {self.noun}')}."
        return text

    @cached_property
    def notes(self) -> tuple[str, ...]:
        chosen = [f"The rows were chosen by {self._chosen_by}."] if self._chosen_by else []
        notes = (n if isinstance(n, WithRemedy) else printable(n) for n in self.summary.notes)
        return (*map(printable, chosen), *notes, self.verification)

    def provenance(self, digits: int | None = None) -> dict[str, str]:
        record, options = self.run.record, self.run.record.options
        created = datetime.fromisoformat(record.created)
        facts = {
            "Case": record.case_file,
            "Loads": record.sweep,
            "Scenarios": f"{record.scenarios:,}",
            "Dispatch": record.dispatch,
            "Outages": f"{record.contingencies:,} ({options.outages})" if options.outages else "",
            "Margin": f"{options.intact_margin:g} %"
            + (f"; {options.outage_margin:g} % after an outage" if options.outages else ""),
            "Model": record.model or "none",
            "Solved exactly": _SOLVED[options.confirm],
            "Screened": f"{_clock(created)}, in {record.seconds:,.1f} s",
            "Exported": f"{_clock(datetime.now(UTC))}, {self.scope}",
            "Rows chosen by": self._chosen_by,
            "Made with": f"lumina-app {record.version}",
            "Case fingerprint": record.identity["case"][:digits],
            "Loads fingerprint": record.identity["sweep"][:digits],
        }
        return {label: printable(text) for label, text in facts.items() if text}

    def pieces(self) -> Iterator[pl.Series]:
        """The rows in runs of bounded size, at least one, with progress."""
        for start in range(0, max(len(self), 1), _PIECE_ROWS):
            self.report(start)
            yield self.rows.slice(start, _PIECE_ROWS)

    def scenarios(self, rows: pl.Series) -> pl.DataFrame:
        return _in_order(self.run, rows).select(*_FIRST, pl.exclude(_FIRST)).collect()

    def violations(self, rows: pl.Series) -> pl.DataFrame:
        shown = ("name", "family", "side", "value", "limit", "excess", "unit", "stage", "change")
        return self._beside(
            self.run.violations(rows), rows, [*shown, "kind", "element", "intact_value"]
        )

    def relief(self, rows: pl.Series) -> pl.DataFrame:
        shown = ["name", "shed_mw", "shed_mvar", "spill_mw", "added_mvar", "bus"]
        return self._beside(self.run.relief(rows), rows, shown)

    def actions(self, rows: pl.Series) -> pl.DataFrame:
        shown = ["name", "control", "before", "after", "kind", "element", "bus"]
        return self._beside(self.run.actions(rows), rows, shown)

    def report(self, done: int) -> None:
        if self._progress:
            self._progress(done, len(self))

    def _beside(self, table: pl.DataFrame, rows: pl.Series, shown: list[str]) -> pl.DataFrame:
        standing = ("verdict", "evidence", "verification")
        verdicts = _in_order(self.run, rows).select("row", *standing).collect()
        table = table.select("scenario", "outage", *shown, "row")
        return table.join(verdicts, on="row", maintain_order="right_left").select(
            pl.exclude("row"), "row"
        )


def _in_order(run: Run, rows: Sequence[int] | pl.Series) -> pl.LazyFrame:
    wanted = pl.Series("row", rows, pl.Int64).unique(maintain_order=True)
    if wanted.is_sorted():
        return run.scan(wanted)
    return run.scan(wanted).join(wanted.to_frame().lazy(), on="row", maintain_order="right")


def _clock(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
