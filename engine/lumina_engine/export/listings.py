"""The report's tables: the head of each ranking, in words that need no manual."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import polars as pl

from lumina_engine.export.charts import SEVERITY
from lumina_engine.export.selection import Selection
from lumina_engine.export.words import problem_text, verdict_label
from lumina_engine.network.labels import printable
from lumina_engine.results import top_elements
from lumina_engine.results.summary import Summary, worst_first
from lumina_engine.study.columns import FAMILY_NAME
from lumina_engine.study.reasons import shown_headroom

SHOWN, _SHOWN_NARROW, MOST_SCENARIOS = 10, 6, 2_000

# The measure; its title and caption; the heading and decimals of how far it goes.
_PANELS = (
    (top_elements.OVERLOADS, "Overloaded branches", "Past their rating.", "Up to, %", 1),
    (
        top_elements.VOLTAGES,
        "Voltages out of limits",
        "Above or below their band.",
        "By up to, p.u.",
        4,
    ),
    (
        top_elements.SHEDDING,
        "Where shedding load helps",
        "The least that keeps every limit.",
        "Up to, MW",
        1,
    ),
    (
        top_elements.REACTIVE_RELIEF,
        "Where reactive support helps",
        "Shedding load cannot do it.",
        "Up to, MVAr",
        1,
    ),
    (
        top_elements.CONGESTION,
        "Congestion",
        "At their rating, which raises the cost.",
        "Worth, $/MVAh",
        2,
    ),
    (
        top_elements.PREDICTED,
        "Where trouble is predicted",
        "By the model alone, not solved.",
        "Risk, up to",
        2,
    ),
)

Line = dict[str, Any]


class Cell(NamedTuple):
    text: str
    badge: str = ""  # a verdict or an outcome, to colour it by
    bar: tuple[tuple[str, float], ...] = ()  # verdicts, each with its percent of the full width


class Listing(NamedTuple):
    title: str
    caption: str
    headings: list[str]  # one that starts with ">" heads numbers
    lines: list[list[Cell]]
    total: int
    narrow: bool  # half the page

    @property
    def verdicts(self) -> list[str]:
        """Those that colour its bars."""
        used = {verdict for line in self.lines for cell in line for verdict, _ in cell.bar}
        return [verdict for verdict in SEVERITY if verdict in used]


Column = Callable[[Line], Cell | str]


def rankings(selection: Selection) -> Iterator[Listing]:
    found = []
    if selection.run.record.contingencies:
        found += [_outages(selection.summary), _element_by_contingency(selection.summary)]
    found += [
        _problems(selection),
        _families(selection),
        *_elements(selection),
        _closest(selection),
    ]
    return (listing for listing in found if listing.total)


def scenarios(selection: Selection) -> Listing:
    kept = selection.scenarios(selection.rows.clear())
    for rows in selection.pieces():
        kept = worst_first(pl.concat([kept, selection.scenarios(rows)])).head(MOST_SCENARIOS)
    columns: dict[str, Column] = {
        selection.noun.capitalize(): selection.label,
        "Verdict": lambda line: Cell(verdict_label(line["verdict"]), line["verdict"]),
        "Evidence": lambda line: line["evidence"],
        "pandapower": lambda line: Cell(line["verification"] or "–", line["verification"] or ""),
        ">Load, MW": _number("load_mw", 0),
        "Finding": _finding,
    }
    if kept["verification"].is_null().all():
        del columns["pandapower"]
    title = f"The {selection.scope}, worst first" if len(selection) > 1 else f"The {selection.noun}"
    listing = _listing(title, "", kept, columns, MOST_SCENARIOS)
    return listing._replace(total=len(selection))


def _finding(line: Line) -> str:
    doubted = line["verification"] in ("disagrees", "inconclusive")
    return f"{line['reason']} {line['verification_detail']}" if doubted else str(line["reason"])


def _problems(selection: Selection) -> Listing:
    problems, record = selection.summary.problems, selection.run.record
    columns: dict[str, Column] = {
        "Where": lambda line: line["name"],
        _rows_noun(selection): _verdict_bar(problems, _flagged_verdicts(problems)),
        "At its worst": problem_text,
        "Worst in": lambda line: selection.label(line, "worst_"),
    }
    if record.hours_per_row not in (None, 1) and not record.contingencies:
        columns[">Hours"] = _number("hours", 0)
    caption = "Each limit that breaks, or that is the first to stop loads from rising."
    return _listing("What goes wrong", caption, problems, columns)


def _families(selection: Selection) -> Listing:
    table = selection.summary.families
    columns: dict[str, Column] = {
        "Kind of limit": lambda line: FAMILY_NAME[line["family"]],
        _rows_noun(selection): _verdict_bar(table, ("scenarios",)),
        ">Elements": _number("elements", 0),
        ">Passed by up to": _in_its_unit("excess"),
    }
    return _listing("Which kinds of limit break", "", table, columns)


def _outages(summary: Summary) -> Listing:
    table = summary.contingencies.filter(pl.col("ok") < pl.col("scenarios"))
    verdicts = _flagged_verdicts(table)
    columns: dict[str, Column] = {"Loss of": lambda line: line["name"]}
    if summary.run.record.scenarios > 1:
        columns["Flagged in"] = _verdict_bar(table, verdicts)
        columns["At its worst"] = lambda line: f"{line['worst_scenario']}: {line['reason']}"
    else:
        columns["Verdict"] = lambda line: next(
            Cell(verdict_label(v), v) for v in verdicts if line[v]
        )
        columns["Finding"] = lambda line: line["reason"]
    caption = "Those that bring a new or worse problem come first."
    return _listing("Which outages matter", caption, table, columns)


def _element_by_contingency(summary: Summary) -> Listing:
    record, table = summary.run.record, summary.contingency_violations
    columns: dict[str, Column] = {
        "Monitored": lambda line: line["name"],
        "Loss of": lambda line: line["outage_name"] or "nothing: the intact grid",
        ">Before": _in_its_unit("intact_value"),
        ">After": _in_its_unit("value"),
        ">Limit": _in_its_unit("limit"),
    }
    if record.scenarios > 1:
        columns["Worst in"] = lambda line: line["worst_scenario"]
        columns[">Scenarios"] = _number("scenarios", 0)
    if record.hours_per_row:
        columns.pop(">Scenarios", None)
        columns |= {">Hours": _number("hours", 0), ">MWh over": _number("excess_mwh", 1)}
    # The intact grid's lines come first, and must not crowd out those of the outages.
    kept = pl.int_range(pl.len()).over(pl.col("outage").is_null()) < SHOWN
    caption = "Each limit that breaks before any action. The intact grid's are listed once."
    listing = _listing("Limits by outage", caption, table.filter(kept), columns, 2 * SHOWN)
    return listing._replace(total=len(table))


def _elements(selection: Selection) -> Iterator[Listing]:
    summary = selection.summary
    for measure, title, caption, heading, decimals in _PANELS:
        table = top_elements.top_elements(summary, measure)
        columns: dict[str, Column] = {
            "Where": lambda line: line["name"],
            _rows_noun(selection): _verdict_bar(table, (measure.often,)),
            f">{heading}": _number(measure.extent, decimals),
        }
        yield _listing(title, caption, table, columns, _SHOWN_NARROW)
    if summary.run.record.contingencies:
        table = top_elements.top_elements(summary, top_elements.LOAD_CUT_OFF)
        yield _hardest_outages(summary)
        columns = {"Loss of": lambda line: line["name"], ">Up to, MW": _number("lost_load_mw", 1)}
        yield _listing("Load cut off", "Left with no supply.", table, columns, _SHOWN_NARROW)


def _hardest_outages(summary: Summary) -> Listing:
    loading = "before_loading_pct"
    table = summary.contingencies.filter(pl.col(loading) > 100)
    table = table.sort(loading, descending=True, maintain_order=True)
    columns: dict[str, Column] = {
        "Loss of": lambda line: line["name"],
        "Up to, %": _verdict_bar(table, (loading,), 1),
    }
    caption = "The highest branch loading before any action."
    return _listing("How hard outages hit", caption, table, columns, _SHOWN_NARROW)


def _closest(selection: Selection) -> Listing:
    columns: dict[str, Column] = {
        "Scenario": selection.label,
        ">Load, MW": _number("load_mw", 0),
        ">Loads can rise, %": _number("headroom_pct", 1),
    }
    table = selection.summary.closest.head(_SHOWN_NARROW).with_columns(shown_headroom())
    caption = "The OK scenarios with the least room for more load."
    return _listing("Closest calls", caption, table, columns, _SHOWN_NARROW)


def _listing(
    title: str, caption: str, table: pl.DataFrame, columns: dict[str, Column], shown: int = SHOWN
) -> Listing:
    def cell(content: Cell | str) -> Cell:
        return content if isinstance(content, Cell) else Cell(printable(content))

    lines = [[cell(of(line)) for of in columns.values()] for line in table.head(shown).to_dicts()]
    return Listing(title, caption, list(columns), lines, len(table), shown == _SHOWN_NARROW)


def _number(column: str, decimals: int) -> Column:
    return lambda line: "" if line[column] is None else f"{line[column]:,.{decimals}f}"


def _in_its_unit(column: str) -> Column:
    def text(line: Line) -> str:
        value, decimals = line[column], 3 if line["unit"] == "p.u." else 1
        return "" if value is None else f"{value:,.{decimals}f} {line['unit']}"

    return text


def _flagged_verdicts(table: pl.DataFrame) -> tuple[str, ...]:
    """Those that a ranking counts, the worst first."""
    return tuple(verdict for verdict in SEVERITY[:0:-1] if verdict in table.columns)


def _verdict_bar(table: pl.DataFrame, parts: tuple[str, ...], decimals: int = 0) -> Column:
    longest = table.select(pl.sum_horizontal(parts).max()).item() or 1

    def column(line: Line) -> Cell:
        bar = tuple((part, round(100 * line[part] / longest, 1)) for part in parts if line[part])
        return Cell(f"{sum(line[part] for part in parts):,.{decimals}f}", bar=bar)

    return column


def _rows_noun(selection: Selection) -> str:
    return f"{selection.noun.capitalize()}s"
