"""Two runs side by side, and the additions that turned one into the other."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import polars as pl
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from lumina_app.tui.background import Lane
from lumina_app.tui.export.choices import PLAIN_FORMATS
from lumina_app.tui.export.job import Export
from lumina_app.tui.keys import KeyBar
from lumina_app.tui.widgets.dialog import Section, Sections, aligned
from lumina_app.tui.widgets.fields import Field, Row, amount, count, marked, outage, trouble
from lumina_app.tui.widgets.frame import Pane, Remark, TabbedScreen, TopBar
from lumina_app.tui.widgets.table import Table
from lumina_app.tui.words import VERDICTS, Mark, number, plain_name, toned
from lumina_engine.export import DOCUMENT_FORMATS
from lumina_engine.results import Comparison, Run, compare

if TYPE_CHECKING:
    from lumina_engine.export import Exported
    from lumina_engine.planning import Remedies

_EFFECTS = {
    "flagged": Mark("✗", "newly flagged", "error"),
    "worse": Mark("▼", "worse", "accent"),
    "unresolved": Mark("?", "unresolved", "secondary"),
    "eased": Mark("▲", "eased", "warning"),
    "cured": Mark("✓", "cured", "success"),
}
_MOST_EDITS = 200


@dataclass(frozen=True, eq=False)
class Compared:
    before: Run
    after: Run
    comparison: Comparison
    remedies: "Remedies | None" = None

    @classmethod
    def of(cls, before: Run, after: Run, remedies: "Remedies | None" = None) -> "Compared":
        """Slow: call it from a thread."""
        return cls(before, after, compare(before, after), remedies)

    def export(self, path: Path, overwrite: bool, progress: object) -> "Exported":
        from lumina_engine.export import export_comparison

        return export_comparison(self.before, self.after, path, overwrite, self.comparison)


class _TablePane(Pane):
    def __init__(
        self, name: str, about: str, fields: list[Field], lines: pl.DataFrame, empty: str
    ) -> None:
        super().__init__(name)
        self.HELP = about  # type: ignore[misc]
        self.table, self._lines, self._empty = Table(fields, ["place"]), lines, empty

    def compose(self) -> ComposeResult:
        yield self.table

    def fill(self) -> None:
        self.table.show(self._lines.with_row_index("place"), self._empty)


class _ChangedPane(_TablePane):
    def __init__(self, compared: Compared) -> None:
        changed, outage_names = (
            compared.comparison.changed,
            dict(compared.after.outage_names.rows()),
        )
        order = pl.col("effect").replace_strict({name: n for n, name in enumerate(_EFFECTS)})
        fields = [
            marked("effect", "Effect", _EFFECTS),
            Field("scenario", "Scenario", order="row_after", widest=20),
            outage("outage", "Outage", outage_names.get, order="row_after", widest=20),
            *(_verdict(side) for side in ("before", "after")),
            count("shed_mw_before", "Short", "MW before", 1, optional=True),
            count("shed_mw_after", "Short", "MW after", 1, optional=True),
            amount("loading_pct_before", "Loading", "% before", 1, optional=True),
            amount("loading_pct_after", "Loading", "% after", 1, optional=True),
            amount("cost_before", "Cost", "$/h before", 0, optional=True),
            amount("cost_after", "Cost", "$/h after", 0, optional=True),
        ]
        about = "The scenarios whose verdict or severity differs, those that got worse first."
        lines = changed.sort(order, maintain_order=True)
        super().__init__("Scenarios", about, fields, lines, "No verdict and no severity differs.")

    def compose(self) -> ComposeResult:
        yield from (self.table, Remark(), Remark())

    @on(Table.Highlighted)
    def _highlighted(self) -> None:
        if line := self.table.row:
            for remark, side in zip(self.query(Remark), ("before", "after"), strict=True):
                remark.text = f"{side.title()}: {line[f'reason_{side}']}"


class _Verdict(Field):
    def text(self, row: Row) -> str:
        predicted = row[self.name.replace("verdict", "evidence")] == "predicted"
        return f"{VERDICTS[row[self.name]]}" + ", predicted" * predicted


def _verdict(side: str) -> Field:
    name = f"verdict_{side}"
    return _Verdict(name, side.title(), tone=lambda row: VERDICTS[row[name]].tone)


class _RemediesPane(_TablePane):
    def __init__(self, remedies: "Remedies") -> None:
        about = (
            "A short list of additions that cures the infeasible scenarios. Each is credited with "
            "what would be infeasible if it alone were left out. The other tabs compare the run "
            "with that of the upgraded case."
        )
        fields = [
            Field("remedy", "Add"),
            Field("name", "Where", order="element"),
            Field("amount", "Size", "{:,g}".format, numeric=True),
            Field("unit", "", tone="muted"),
            count("rows_cured", "Needed in", "scenarios", about="Infeasible without it."),
            trouble("max_shed_mw", "Saves up to", "MW shed", about="The most shed without it."),
            trouble("shed_mwh", "Saves", "MWh", optional=True, about="Shed without it."),
        ]
        super().__init__("Remedies", about, fields, remedies.table, "")
        self._remedies = remedies

    def compose(self) -> ComposeResult:
        remedies = self._remedies
        notes = " ".join([*remedies.notes, f"The upgraded case: {remedies.case}"])
        yield Static(
            toned(remedies.headline, bold=True) + "\n" + toned(notes, "muted"), id="headline"
        )
        yield self.table


class _SummaryPane(Pane):
    HELP = "Scenarios are matched by their labels, and branches and generators by their buses."

    def __init__(self, compared: Compared) -> None:
        super().__init__("Summary")
        self._compared = compared

    def compose(self) -> ComposeResult:
        yield VerticalScroll(Sections())

    def fill(self) -> None:
        compared, comparison = self._compared, self._compared.comparison
        edits = comparison.edits
        totals = [
            (VERDICTS[verdict].word, number(was), number(now))
            for verdict, was, now in comparison.verdicts.iter_rows()
        ]
        totals += [(n, number(was, 1), number(now, 1)) for n, was, now in comparison.totals.rows()]
        more = [f"and {len(edits) - _MOST_EDITS:,} more"] * (len(edits) > _MOST_EDITS)
        runs = {"Before": compared.before, "After": compared.after}
        self.query_one(Sections).show(
            [
                Section(
                    comparison.headline,
                    [
                        (side, f"{plain_name(run.record.title)} ({run.folder.name})")
                        for side, run in runs.items()
                    ],
                ),
                Section("Worth knowing", text="\n".join(comparison.notes)),
                Section("Totals", aligned(("before", "after"), totals)),
                Section(
                    "Changed in the case",
                    text="\n".join([*edits[:_MOST_EDITS], *more]) or "Nothing.",
                ),
            ]
        )


def _limits_pane(elements: pl.DataFrame) -> Pane:
    fields = [
        Field("name", "Element", widest=36),
        Field("finding", "Limit"),
        count("scenarios_before", "Before", "times"),
        count("scenarios_after", "After", "times"),
    ]
    about = "The limits that break or bind more or less often than they did."
    return _TablePane("Limits", about, fields, elements, "No limit differs.")


class ComparisonScreen(TabbedScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "app.pop_screen", "Back", tooltip="To the run."),
        Binding("e", "export", "Export", tooltip="Save it as a report or a workbook."),
        Binding("b", "swap", "Swap", tooltip="Exchange before and after."),
    ]

    def __init__(self, compared: Compared) -> None:
        super().__init__()
        self._compared, self._swapping = compared, Lane(self)

    def compose(self) -> ComposeResult:
        compared, comparison = self._compared, self._compared.comparison
        yield TopBar(
            " → ".join(plain_name(run.record.case) for run in (compared.before, compared.after))
        )
        yield self.tabs(
            *([_RemediesPane(compared.remedies)] if compared.remedies else []),
            _SummaryPane(compared),
            _ChangedPane(compared),
            _limits_pane(comparison.elements),
        )
        yield KeyBar()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "swap":
            return self._compared.remedies is None
        return super().check_action(action, parameters)

    def action_export(self) -> None:
        formats = {suffix: PLAIN_FORMATS[suffix] for suffix in DOCUMENT_FORMATS}
        name = f"{self._compared.after.record.case}_comparison"
        Export(self, name, {"The comparison": self._compared.export}, formats).ask()

    def action_swap(self) -> None:
        before, after = self._compared.before, self._compared.after
        self._swapping.submit(lambda: Compared.of(after, before), self._replace)

    def _replace(self, compared: Compared) -> None:
        if self.is_active:
            self.app.switch_screen(ComparisonScreen(compared))
