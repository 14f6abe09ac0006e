"""The one-screen summary of a run."""

from collections.abc import Iterator
from typing import Any

import polars as pl
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from lumina_app.cli.terminal import WIDEST, show, stdout, table
from lumina_engine.network import counted, printable
from lumina_engine.results import Run, Summary, count, summarise, top_elements, worst_first
from lumina_engine.study import in_brief

SHOWN = 3
BAR = 16
STYLES = {
    "ok": "green",
    "tight": "yellow",
    "needs_action": "dark_orange",
    "load_lost": "deep_pink3",
    "collapse": "dark_red",
    "infeasible": "red",
    "unresolved": "magenta",
}


def show_summary(run: Run) -> None:
    summary = summarise(run)
    heading = Group(
        Text(f"{summary.title} · {run.record.dispatch} dispatch", "bold"), summary.headline
    )
    notes = [Text(note, "dim" if note in summary.method else "yellow") for note in summary.notes]
    closing = Group(*filter(None, [summary.agreement if summary.predicted else None]), *notes)
    show(heading, *(_findings(summary) if summary.rows else ()), closing)
    saved = f"{counted(summary.rows, 'row')} in {run.record.seconds:,.1f} s, saved to {run.folder}"
    stdout().print(printable(saved), style="dim", soft_wrap=True)


def row_name(row: dict[str, Any]) -> str:
    """As `verify --scenario` takes it."""
    return printable("/".join(filter(None, (row["scenario"], row["outage"]))))


def _findings(summary: Summary) -> Iterator[RenderableType]:
    yield _verdicts(summary)
    if count(summary.tally, pl.col("change").is_in(["new", "worse"])):
        yield _outages(summary, summary.contingencies.filter(pl.col("new") > 0))
    elif len(worst := _examples(summary)) or len(summary.closest):
        closest = summary.closest.head(max(SHOWN - len(worst), 0))
        titles = [name for name, rows in (("worst", worst), ("closest", closest)) if len(rows)]
        yield _scenarios(" and ".join(titles).capitalize(), pl.concat([worst, closest]))
    if summary.run.record.contingencies and len(summary.contingency_violations):
        yield _by_contingency(summary)
    yield from _in_pairs(list(_rankings(summary)))
    yield from (Text(text) for text in (summary.energy_at_risk, summary.curtailed) if text)


def _in_pairs(panels: list[Table]) -> Iterator[Table]:
    """Side by side where they fit."""
    console = stdout()
    while panels:
        left, *right = (console.measure(panel).maximum for panel in panels[:2])
        left = max(left + 3, min(console.width, WIDEST) // 2 + 1)
        fit = 2 if right and left + right[0] <= min(console.width, WIDEST) else 1
        pair = Table.grid()
        pair.add_column(min_width=min(left, console.width))
        pair.add_row(*panels[:fit])
        panels = panels[fit:]
        yield pair


def _verdicts(summary: Summary) -> Group:
    outage = pl.col("outage")
    with_outages = summary.run.record.contingencies
    groups = {">intact": ~outage, ">outages": outage} if with_outages else {">": ~outage}
    grid = table("", *groups, "", "")
    grid.show_header = bool(with_outages)
    for verdict, rows in summary.counts.items():
        if rows or verdict == "ok":
            this = pl.col("verdict") == verdict
            bar = "█" * round(BAR * rows / summary.rows) or ("▏" if rows else "")
            grid.add_row(
                Text(verdict, STYLES[verdict]),
                *(f"{count(summary.tally, this, group):,}" for group in groups.values()),
                Text(bar, STYLES[verdict]),
                _gloss(summary, verdict),
            )
    lines, rankings = [], [("What breaks", summary.families[["name", "scenarios"]])]
    if summary.predicted:
        rankings.append(("Predicted to break", summary.predicted_families[["name", "predicted"]]))
    for title, families in rankings:
        if broken := [f"{name}, in {counted(n, 'row')}" for name, n in families.iter_rows()]:
            lines.append(f"{title}: {'; '.join(broken)}.")
    return Group(grid, *lines)


def _gloss(summary: Summary, verdict: str) -> str:
    options = summary.run.record.options
    guessed = count(summary.tally, pl.col("verdict") == verdict, pl.col("evidence") == "predicted")
    if guessed:
        return f"{guessed:,} predicted, not solved"
    margin = f"{options.intact_margin:g} % more load"
    with_margin = options.intact_margin and not options.outages and summary.counts["ok"]
    causes = ", ".join(f"{cause} in {rows:,}" for cause, rows in summary.causes.items())
    return {
        "ok": f"even with {margin}" if with_margin else "",
        "tight": f"cannot take {margin}",
        "needs_action": "re-dispatch cures it" if options.redispatch else "a limit breaks",
        "load_lost": "load is cut off",
        "collapse": "no power flow exists",
        "infeasible": f"cause: {causes}" if causes else "",
        "unresolved": "the solver reached no conclusion",
    }[verdict]


def _examples(summary: Summary) -> pl.DataFrame:
    """The worst of each kind of trouble says more than three of the same kind."""
    candidates = pl.concat([summary.worst_by_cause, summary.worst])
    return worst_first(candidates.unique("row", keep="first", maintain_order=True).head(SHOWN))


def _scenarios(title: str, rows: pl.DataFrame) -> Table:
    grid = table(title, ">load, MW", "")
    grid.columns[0].max_width = 24
    for row in rows.to_dicts():
        name = Text(row_name(row), STYLES[row["verdict"]])
        grid.add_row(name, f"{row['load_mw']:,.0f}", in_brief(row["reason"]))
    return grid


def _outages(summary: Summary, serious: pl.DataFrame) -> Table:
    several = summary.run.record.scenarios > 1
    found = f"{counted(len(serious), 'outage')} with new or worse problems"
    grid = table("Worst outages", *([">rows"] if several else []), found)
    grid.columns[0].max_width, grid.columns[-1].header_style = 24, "not bold dim"
    for row in serious.head(SHOWN).to_dicts():
        verdict = next(name for name in reversed(STYLES) if row[name] and name != "unresolved")
        cells = [in_brief(row["reason"])]
        if several:
            cells = [f"{row['new']:,}", f"{printable(row['worst_scenario'])}: {cells[0]}"]
        grid.add_row(Text(printable(row["name"]), STYLES[verdict]), *cells)
    return grid


def _by_contingency(summary: Summary) -> Table:
    """The intact grid's worst, then the worst of each of several elements after an outage."""
    record, lines = summary.run.record, summary.contingency_violations
    intact = pl.col("outage").is_null()
    after = lines.filter(~intact).unique(["kind", "element"], keep="first", maintain_order=True)
    often = [">hours" if record.hours_per_row else ">rows"] if record.scenarios > 1 else []
    grid = table(f"Violations ({len(lines):,})", "without", ">before", ">after", ">limit", *often)
    for line in pl.concat([lines.filter(intact).head(SHOWN - 1), after.head(SHOWN + 1)]).to_dicts():
        before, value = line["intact_value"], line["value"]
        if line["outage"] is None:
            before, value = value, None
        digits = 3 if line["family"] == "voltage" else 1
        cells = ["" if number is None else f"{number:,.{digits}f}" for number in (before, value)]
        cells.append(f"{line['limit']:,.{digits}f} {line['unit']}")
        cells += [f"{line['hours'] or line['scenarios']:,g}" for _ in often]
        grid.add_row(printable(line["name"]), printable(line["outage_name"] or "(intact)"), *cells)
    return grid


def _rankings(summary: Summary) -> Iterator[Table]:
    """Small tables of elements: in how many rows each shows, and how far it goes."""
    wanted = [
        ("Overloads", top_elements.OVERLOADS, "{:,.0f} %"),
        ("Voltages", top_elements.VOLTAGES, "{voltage}"),
        ("Shed load at", top_elements.SHEDDING, "{:,.1f} MW"),
        ("MVAr relief at", top_elements.REACTIVE_RELIEF, "{:,.1f} MVAr"),
        ("Congestion", top_elements.CONGESTION, "{:,.2f}"),
        ("Predicted at", top_elements.PREDICTED, "{percent:.0f} % risk"),
    ]
    if summary.run.record.contingencies:
        wanted.append(("Load cut off by", top_elements.LOAD_CUT_OFF, "{:,.1f} MW"))
    panels = [_panel(summary, *one) for one in wanted]
    if sum(panel is not None for panel in panels) in (0, 1, 3, 5):  # it fills a gap, no more
        panels.append(_panel(summary, "Price spikes", top_elements.PRICE_SPIKES, "{:,.0f} $/MWh"))
    return (panel for panel in panels if panel is not None)


def _panel(
    summary: Summary, title: str, measure: top_elements.Measure, template: str
) -> Table | None:
    ranking, rows, extent = (
        top_elements.top_elements(summary, measure),
        measure.often,
        measure.extent,
    )
    if ranking.is_empty():
        return None
    more = f" ({len(ranking):,})" if len(ranking) > SHOWN else ""
    headings = {top_elements.CONGESTION: ">$/MVAh", top_elements.VOLTAGES: ">p.u."}
    how_far = headings.get(measure, ">up to")
    grid = table(title + more, *([">rows"] if rows else []), how_far)
    for row in ranking.head(SHOWN).to_dicts():
        counts = [f"{row[rows]:,}"] if rows else []
        size = ""
        if (value := row[extent]) is not None:
            size = template.format(value, percent=100 * value, voltage=_worst_voltage(row))
        grid.add_row(printable(row["name"]), *counts, size)
    return grid


def _worst_voltage(bus: dict[str, Any]) -> str:
    """The undervoltage, if the bus has both."""
    sides = (("undervoltage", bus.get("min_vm")), ("overvoltage", bus.get("max_vm")))
    return next((f"{word}, {vm:.3f}" for word, vm in sides if vm is not None), "")
