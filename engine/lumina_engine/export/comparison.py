"""Two runs before and after a change, as a document."""

import polars as pl

from lumina_engine.export.document import Document, Section
from lumina_engine.export.selection import Selection
from lumina_engine.results.comparison import Comparison
from lumina_engine.results.run import Run

# The effect; its title and caption; the run whose finding says most.
_EFFECTS = (
    ("flagged", "Newly flagged", "OK before, and flagged after.", "after"),
    (
        "worse",
        "Worse",
        "Flagged in both, with a worse verdict or by more after.",
        "after",
    ),
    ("cured", "Cured", "Flagged before, and OK after.", "before"),
    (
        "eased",
        "Eased",
        "Still flagged, with a milder verdict or by less.",
        "after",
    ),
    ("unresolved", "Unresolved", "The solver reached no conclusion in one of the runs.", "after"),
)
_FACTS = ("Case", "Loads", "Outages", "Dispatch", "Screened", "Case fingerprint")


def comparison_document(before: Run, after: Run, comparison: Comparison) -> Document:
    counts = comparison.verdicts.select(
        Verdict="verdict",
        Before=pl.col("rows_before").cast(int),
        After=pl.col("rows_after").cast(int),
    )
    totals = comparison.totals.select(Measure="measure", Before="before", After="after")
    moved = comparison.elements.select(
        Element="name", Finding="finding", Before="scenarios_before", After="scenarios_after"
    )
    change = {"Change": pl.col("After") - pl.col("Before")}
    edits = pl.DataFrame({"Edit": comparison.edits}, {"Edit": pl.String})
    sections = [
        Section("Changes to the case", "How the second case differs from the first.", edits),
        Section("Verdicts", "Rows that both runs have.", counts.with_columns(**change)),
        Section("Totals", "Over the same rows.", totals.with_columns(**change)),
        Section("Limits that moved", "The rows in which each limit breaks or binds.", moved),
        *(
            Section(title, caption, _rows(comparison.changed.filter(effect=effect), side))
            for effect, title, caption, side in _EFFECTS
        ),
    ]
    facts = {
        f"{side}: {label.lower()}": text
        for side, run in (("Before", before), ("After", after))
        for label, text in Selection(run, [], False, None).provenance(16).items()
        if label in _FACTS
    }
    subject = f"From {before.record.title} to {after.record.title}"
    notes = [*comparison.notes, *([] if comparison.edits else ["The two cases are the same."])]
    return Document("Before and after", comparison.headline, subject, notes, sections, facts)


def _rows(changed: pl.DataFrame, side: str) -> pl.DataFrame:
    """The worst first. A verdict that is only predicted says so."""
    order = [f"verdict_{side}", f"shed_mw_{side}", f"loading_pct_{side}"]
    predicted = pl.concat_str(
        *(
            pl.when(pl.col(f"evidence_{s}") == "predicted").then(pl.lit(s))
            for s in ("before", "after")
        ),
        separator=" and ",
        ignore_nulls=True,
    )
    return changed.sort(order, descending=True, nulls_last=True, maintain_order=True).select(
        pl.col("scenario").alias("Scenario"),
        pl.col("outage").alias("Outage"),
        pl.col("verdict_before").alias("Before"),
        pl.col("verdict_after").alias("After"),
        predicted.replace("", None).alias("Only predicted"),
        pl.col("shed_mw_before").alias("Shed before (MW)"),
        pl.col("shed_mw_after").alias("Shed after (MW)"),
        pl.col("loading_pct_before").alias("Loading before (%)"),
        pl.col("loading_pct_after").alias("Loading after (%)"),
        pl.col(f"reason_{side}").alias(f"Finding {side}"),
    )
