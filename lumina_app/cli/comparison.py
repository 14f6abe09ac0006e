"""Two runs side by side."""

from typing import Any

import polars as pl
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from lumina_app.cli.summary import SHOWN, row_name
from lumina_app.cli.terminal import show, table
from lumina_engine.network import printable
from lumina_engine.results import Comparison, Run, unserved_mw
from lumina_engine.study import in_brief

_EFFECTS = (
    ("flagged", "Newly flagged", "after", ""),
    ("worse", "Worse", "after", ""),
    ("cured", "Cured", "before", "Was: "),
    ("eased", "Eased, but still flagged", "after", ""),
    ("unresolved", "Unresolved in one run", "after", ""),
)


def show_comparison(before: Run, after: Run, comparison: Comparison) -> None:
    heading = [
        Text(
            printable(
                f"{side} {run.folder.name}: {run.record.title} · {run.record.dispatch} dispatch"
            ),
            "bold",
        )
        for side, run in (("Before", before), ("After ", after))
    ]
    sections: list[RenderableType] = [Group(*heading, comparison.headline)]
    sections += [_edits(comparison.edits), _totals(comparison)]
    for effect, title, side, prefix in _EFFECTS:
        if len(rows := comparison.changed.filter(effect=effect)):
            sections.append(_rows(title, rows, side, prefix))
    if len(comparison.elements):
        moved = table("Limits that moved", "", ">rows before", ">after")
        for name, finding, was, now in comparison.elements.head(2 * SHOWN).iter_rows():
            moved.add_row(name, finding, f"{was:,}", f"{now:,}")
        sections.append(moved)
    if comparison.notes:
        sections.append(Text("\n".join(comparison.notes), "yellow"))
    show(*sections)


def _edits(edits: tuple[str, ...]) -> RenderableType:
    if not edits:
        return Text("The two cases are the same.", "yellow")
    more = f"  {SHOWN} of {len(edits):,}" if len(edits) > SHOWN else ""
    return Group(Text.assemble(("Changed in the case", "bold"), (more, "dim")), *edits[:SHOWN])


def _totals(comparison: Comparison) -> Table:
    totals = table("", ">before", ">after", ">change")
    lines = [(name, was, now, 0) for name, was, now in comparison.verdicts.iter_rows()]
    lines += [(name, was, now, 1) for name, was, now in comparison.totals.iter_rows()]
    for label, was, now, places in lines:
        change = f"{now - was:+,.{places}f}" if round(now - was, places) else ""
        totals.add_row(label, f"{was:,.{places}f}", f"{now:,.{places}f}", change)
    return totals


def _rows(title: str, rows: pl.DataFrame, side: str, prefix: str) -> Group:
    listing = table("", "", "")
    order = [f"verdict_{side}", f"mw_{side}", f"loading_pct_{side}"]
    rows = rows.with_columns(mw_before=unserved_mw("before"), mw_after=unserved_mw("after"))
    rows = rows.sort(order, descending=True, nulls_last=True, maintain_order=True)
    for row in rows.head(SHOWN).to_dicts():
        was, now = (
            ("predicted " if row[f"evidence_{end}"] == "predicted" else "") + row[f"verdict_{end}"]
            for end in ("before", "after")
        )
        if row["verdict_before"] == row["verdict_after"]:
            was, now = _amounts(row)
        listing.add_row(row_name(row), f"{was} → {now}", prefix + in_brief(row[f"reason_{side}"]))
    more = f"  {SHOWN} of {len(rows):,}; --csv lists them all" if len(rows) > SHOWN else ""
    return Group(Text.assemble((title, "bold"), (more, "dim")), listing)


def _amounts(row: dict[str, Any]) -> tuple[str, str]:
    """Of a row with one verdict in both runs: the load unserved, else the limit that is passed."""
    name, decimals, unit = "voltage_excess_pu", 3, "p.u."
    if row["mw_before"] or row["mw_after"]:
        name, decimals, unit = "mw", 1, "MW"
    elif max(row["loading_pct_before"] or 0, row["loading_pct_after"] or 0) > 100:
        name, decimals, unit = "loading_pct", 1, "%"
    was, now = (f"{row[f'{name}_{side}'] or 0:,.{decimals}f}" for side in ("before", "after"))
    return was, f"{now} {unit}"
