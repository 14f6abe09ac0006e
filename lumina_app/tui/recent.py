"""The recent runs, each described by all that tells it from the others."""

from datetime import datetime
from pathlib import Path

from textual.content import Content

from lumina_app.tui.messages import unusual_options
from lumina_app.tui.words import dotted, plain_name, shortened, toned
from lumina_engine.errors import InputError
from lumina_engine.network import counted, printable
from lumina_engine.planning import CapacityRun
from lumina_engine.results import Run, recent_runs


def recent_entries() -> list[tuple[Content, Path]]:
    return [(_describe(run), run.folder) for run in recent_runs()]


def _describe(run: Run) -> Content:
    record, outcome = run.record, toned("partial", "warning")
    if run.complete:
        try:
            word = "predicted" if record.options.confirm == "none" else "flagged"
            outcome = toned(f"{run.count_flagged():,} {word}")
        except InputError:
            outcome = toned("damaged", "error")
    when = datetime.fromisoformat(record.created).astimezone()
    case = toned(shortened(printable(plain_name(record.case)), 30), bold=True)
    outages = counted(record.contingencies, "outage") if record.contingencies else None
    sweep = shortened(printable(record.sweep), 52 - case.cell_length)
    details = [f"{when:%d %b %H:%M:%S}", outages, *unusual_options(record.options)]
    if record.planning:
        details.insert(1, CapacityRun(run.folder).question.title)
    second = toned(" · ".join(filter(None, details)), "muted")
    return Content.assemble("  ", dotted(case, sweep, outcome), "\n    ", second)
