"""The rows of a run that an export holds, and what every export says about them."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import cached_property

import polars as pl

from lumina_engine.grid.labels import counted, printable
from lumina_engine.screening.run import Run
from lumina_engine.screening.summary import Summary, summarise
from lumina_engine.verify.opinion import OUTCOMES

Progress = Callable[[int, int], None]

_PIECE_ROWS = 50_000
# What a reader wants beside the verdict; the rest keep the run's order.
_FIRST = ("scenario", "outage", "verdict", "evidence", "verification", "cause")


class Selection:
    def __init__(
        self, run: Run, rows: Iterable[int] | None, everything: bool, progress: Progress | None
    ) -> None:
        self.run, self._progress = run, progress
        self.kind = "chosen" if rows is not None else "all" if everything else "flagged"
        table = run.scan(None if rows is None else list(rows))
        if self.kind == "flagged":
            table = table.filter(pl.col("verdict") != "ok")
        self.table = table.select(*_FIRST, pl.exclude(_FIRST))
        self.rows = table.select("row").collect()["row"]

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.run)

    @property
    def scope(self) -> str:
        """`12 flagged scenarios`."""
        noun = "case" if self.run.record.contingencies else "scenario"
        return counted(len(self), noun if self.kind == "all" else f"{self.kind} {noun}")

    @cached_property
    def verification(self) -> str:
        outcomes = self.run.verification()["verification"]
        if outcomes.is_empty():
            return "Not verified with pandapower."
        counts = ((outcome, int((outcomes == outcome).sum())) for outcome in OUTCOMES)
        tally = ", ".join(f"{count:,} {outcome}" for outcome, count in counts if count)
        return f"Verified with pandapower: {tally}."

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return (*map(printable, self.summary.notes), self.verification)

    def provenance(self) -> dict[str, str]:
        record, options = self.run.record, self.run.record.options
        facts = {
            "Case": record.case_file,
            "Loads": record.sweep,
            "Scenarios": f"{record.scenarios:,}",
            "Outages": f"{record.contingencies:,} ({options.outages})" if options.outages else "",
            "Margin": f"{options.intact_margin:g} %"
            + (f"; {options.outage_margin:g} % after an outage" if options.outages else ""),
            "Model": record.model or "none",
            "Proved by the solver": options.confirm,
            "Screened": f"{record.created}, in {record.seconds:,.1f} s",
            "Exported": f"{datetime.now(UTC).isoformat(timespec='seconds')}: {self.scope}",
            "Made with": f"lumina-app {record.version}",
            "Case fingerprint": record.identity["case"],
            "Loads fingerprint": record.identity["sweep"],
        }
        return {label: printable(text) for label, text in facts.items() if text}

    def pieces(self, size: int = _PIECE_ROWS) -> Iterator[pl.Series]:
        """The rows in runs of bounded size, at least one, with progress."""
        for start in range(0, max(len(self), 1), size):
            self.report(start)
            yield self.rows.slice(start, size)

    def scenarios(self, rows: pl.Series) -> pl.DataFrame:
        return self.run.scenarios(rows).select(*_FIRST, pl.exclude(_FIRST))

    def violations(self, rows: pl.Series) -> pl.DataFrame:
        shown = ("name", "family", "side", "value", "limit", "excess", "unit", "stage", "change")
        return self._beside(self.run.violations(rows), rows, [*shown, "kind", "element"])

    def relief(self, rows: pl.Series) -> pl.DataFrame:
        shown = ["name", "shed_mw", "shed_mvar", "spill_mw", "added_mvar", "bus"]
        return self._beside(self.run.relief(rows), rows, shown)

    def report(self, done: int) -> None:
        if self._progress:
            self._progress(done, len(self))

    def _beside(self, table: pl.DataFrame, rows: pl.Series, shown: list[str]) -> pl.DataFrame:
        standing = ("verdict", "evidence", "verification")
        verdicts = self.run.scan(rows).select("row", *standing).collect()
        table = table.select("scenario", "outage", *shown, "row")
        return table.join(verdicts, on="row", maintain_order="left").select(
            pl.exclude("row"), "row"
        )
