"""What the user asks to see, and the samples to begin with. Opening one is slow: use a thread."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from threading import Lock
from typing import TYPE_CHECKING, Literal

from lumina_engine.errors import InputError
from lumina_engine.folders import expanded
from lumina_engine.study import Options

if TYPE_CHECKING:
    from lumina_app.tui.session import Session
    from lumina_engine.network import Network
    from lumina_engine.scenarios import Sweep

_loading = Lock()  # Numba's modules import each other, so two threads must not load them at once


def warm_up() -> None:
    """Loads what any choice will need, while the user is choosing. It compiles nothing."""
    _import_the_screens_of_a_run()
    with _loading:
        from numba.core.registry import cpu_target

        cpu_target.target_context.refresh()  # as loading the first kernel would


def _import_the_screens_of_a_run() -> None:
    """The interface's own thread must not wait for them."""
    with _loading:
        import_module("lumina_app.tui.run.screen")


@dataclass(frozen=True)
class Request:
    target: str  # a case, or a saved run
    loads: "str | Sequence[str] | Callable[[Network], Sweep] | None" = None
    columns: Literal["bus", "area", "zone"] | None = None
    options: Options = field(default_factory=Options)
    device: str = "auto"
    column_map: Mapping[str, str] | None = None
    period: str | None = None

    def open(self) -> "Session":
        from lumina_app.tui.session import Session
        from lumina_engine.results import Run, is_run
        from lumina_engine.screening import Screening
        from lumina_engine.study import open_study

        _import_the_screens_of_a_run()
        if not is_run(folder := expanded(self.target)):
            study = open_study(
                self.target,
                self.loads,
                columns=self.columns,
                options=self.options,
                column_map=self.column_map,
                period=self.period,
            )
            return Session.of_screening(Screening(study, device=self.device))
        if isinstance(self.loads, str):
            raise InputError("A saved run has its own loads.", "Leave them out.", folder)
        return Session.of_run(Run(folder))


# Sample name: its case, and what it shows.
_SWEEPS = {
    "case118_year": "A year of hourly loads",
    "case14_ramp": "All loads rising until the grid gives out",
    "case30_day": "A day of loads, in fine steps",
    "case57_buses": "Loads given bus by bus",
    "case500_wind": "A week with changing wind",
    "case2000_week": "A summer week on a large grid",
}


def samples() -> list[tuple[str, str, Request]]:
    """The case, a description and the request of each sample."""
    found = []
    for sweep, description in _SWEEPS.items():
        case = sweep.split("_")[0]
        found.append((case, description, Request(case, sweep)))
    n_minus_one = Options(outages="n-1")
    found[1:1] = [
        (
            "case118",
            "Does a day's schedule survive N-1?",
            Request("case118", "case118_schedule", options=n_minus_one),
        ),
        ("case118", "N-1 at the least-cost dispatch", Request("case118", options=n_minus_one)),
    ]
    return found
