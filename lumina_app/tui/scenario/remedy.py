"""What cures one scenario: the least corrective action, or else what would have to be built."""

import polars as pl
from textual.app import ComposeResult
from textual.widgets import Static

from lumina_app.tui.background import Lane
from lumina_app.tui.scenario.panes import ScenarioPane
from lumina_app.tui.scenario.subject import Subject
from lumina_app.tui.widgets.fields import Field, mixed
from lumina_app.tui.widgets.table import Table
from lumina_app.tui.words import number, toned
from lumina_engine.study import element_names

_CONTROLS = {
    "gen_mw": ("output", "MW"),
    "voltage": ("voltage set point", "p.u."),
    "shunt_mvar": ("shunt", "MVAr"),
    "dc_line_mw": ("DC line's flow", "MW"),
}
_ACTIONS = [
    Field("what", "Change"),
    Field("name", "At", order="element", widest=32),
    mixed("before", "From"),
    mixed("after", "To"),
    mixed("step", "By", tone="accent"),
    Field("unit", "", tone="muted"),
]
_ALTERNATIVES = [
    Field("alternative", "Cure"),
    Field("remedy", "What"),
    Field("name", "At", widest=32),
    mixed("amount", "Size", tone="accent"),
    Field("unit", "", tone="muted"),
]
Remedy = tuple[str, list[Field], pl.DataFrame]


class RemedyPane(ScenarioPane):
    HELP = (
        "If re-dispatch cures the scenario, this is the least of it: voltage set points first, "
        "then the fewest MW. If nothing does, these are the alternatives, each enough on its own: "
        "reactive support, higher ratings, or shedding load."
    )

    def __init__(self) -> None:
        super().__init__("Remedy")
        self._table, self._finding = Table([]), Lane(self)
        self._shown: Subject | None = None

    def contents(self) -> ComposeResult:
        yield Static(id="headline")
        yield self._table

    def fill(self) -> None:
        if (subject := self.subject) and subject is not self._shown:
            self._shown = subject
            self._show(("Solving…", [], pl.DataFrame()))
            self._finding.submit(lambda: _remedy(subject), self._show)

    def _show(self, remedy: Remedy) -> None:
        headline, fields, lines = remedy
        self.query_one(Static).update(toned(headline))
        self._table.reset(fields, ["place"])
        self._table.show(lines.with_row_index("place"))


def _remedy(subject: Subject) -> Remedy:
    from lumina_engine.planning import alternatives, alternatives_table

    solved, row = subject.solved, subject.row
    if found := alternatives(solved):
        totals = "; ".join(f"{one.title.lower()}, {one.total}" for one in found)
        cure = pl.col("alternative").cast(pl.String)  # the lines of one cure are all needed
        named = pl.when(cure.is_first_distinct()).then(cure).otherwise(pl.lit("  and"))
        lines = alternatives_table(found).with_columns(named)
        lead = "Any one of these cures it" if len(found) > 1 else "This cures it"
        return f"{lead}: {totals}.", _ALTERNATIVES, lines
    actions, control = solved.tables.actions, pl.col("control").cast(pl.String)
    if len(actions):
        lines = actions.join(
            element_names(solved.study.case),
            on=["kind", "element"],
            how="left",
            maintain_order="left",
        ).with_columns(
            what=control.replace_strict({name: words[0] for name, words in _CONTROLS.items()}),
            unit=control.replace_strict({name: words[1] for name, words in _CONTROLS.items()}),
            step=pl.col("after") - pl.col("before"),
        )
        moved = number(row["moved_mw"] or 0, 1)
        return f"The least action that meets every limit moves {moved} MW.", _ACTIONS, lines
    if row["verdict"] in ("ok", "tight"):
        return "No limit breaks, so nothing has to be done.", [], pl.DataFrame()
    if not solved.study.options.redispatch:
        return "No cure was sought: this run only reports violations.", [], pl.DataFrame()
    if row["verdict"] == "load_lost":
        return "No re-dispatch reaches load that is cut off.", [], pl.DataFrame()
    return "No cure was found.", [], pl.DataFrame()
