"""What of a run can be exported, and as what."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl
from textual.widget import Widget

from lumina_app.tui.export.dialog import Format
from lumina_app.tui.export.job import Export, Writer
from lumina_app.tui.session import Session
from lumina_engine.export import FORMATS

if TYPE_CHECKING:
    from lumina_engine.export import Exported

PLAIN_FORMATS = {suffix: Format(label, suffix) for suffix, label in FORMATS.items()}
_TABLES = {
    "dispatch": "Each generator's output",
    "flows": "Each branch's flow",
    "voltages": "Each bus's voltage",
    "prices": "Each bus's price",
}
_FORMATS = PLAIN_FORMATS | {
    "loads": Format(
        "Their loads, as a sweep to screen again (.csv)", ".csv", {"loads": True}, "_loads"
    ),
    **{
        table: Format(f"{words} in each (.csv)", ".csv", {"table": table}, f"_{table}")
        for table, words in _TABLES.items()
    },
}
_CAPACITY_FORMATS = {suffix: one for suffix, one in PLAIN_FORMATS.items() if suffix} | {
    "capacity": Format(
        "The MW in each scenario (.csv)", ".csv", {"table": "capacity"}, "_by_scenario"
    )
}


class Offer(NamedTuple):
    """Rows to export, in their order. With no `rows`, they are the run's flagged ones, or all."""

    name: str
    rows: pl.Series | None = None
    chosen_by: str = ""


FLAGGED, EVERYTHING = Offer("The flagged scenarios"), Offer("All the scenarios")


def export_scenarios(owner: Widget, session: Session, offers: list[Offer]) -> None:
    verdicts, choices = session.results.rows.select("row", "verdict"), dict[str, Writer]()
    for offer in offers:
        rows = offer.rows
        if rows is None:
            rows = verdicts.filter((offer is EVERYTHING) | (pl.col("verdict") != "ok"))[
                "row"
            ].sort()
        if len(saved := session.saved(rows)):
            of = "" if len(saved) == len(rows) else f" saved of {len(rows):,}"
            choices[f"{offer.name} ({len(saved):,}{of})"] = partial(_write, session, offer, saved)
    if choices:
        Export(owner, session.record.case, choices, _FORMATS).ask()
    else:
        owner.notify("Nothing is saved yet. Let the screening get further first.")


def export_capacity(owner: Widget, session: Session) -> None:
    choices = {"The ranking": partial(_export, session)}
    Export(owner, f"{session.record.case}_capacity", choices, _CAPACITY_FORMATS).ask()


def _write(session: Session, offer: Offer, rows: pl.Series, path: Path, **how: Any) -> "Exported":
    if offer is EVERYTHING:
        return _export(session, path, everything=True, **how)
    if offer is FLAGGED and not (session.record.planning or "table" in how):
        return _export(session, path, **how)  # in these, the engine's default is the flagged rows
    return _export(session, path, rows=rows, chosen_by=offer.chosen_by, **how)


def _export(session: Session, path: Path, **how: Any) -> "Exported":
    from lumina_engine.export import export_run

    return export_run(session.run(solvable=True), path, **how)
