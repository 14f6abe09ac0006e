"""The case, sweep, outage and dispatch options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from lumina_engine.errors import InputError
from lumina_engine.study import Dispatch, Options, Rating, Slack

if TYPE_CHECKING:
    from lumina_engine.study import Study

Columns = Literal["bus", "area", "zone"]


def option(text: str, metavar: str | None = None, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, case_sensitive=False, **more)


ColumnMap = Annotated[
    list[str] | None,
    option("What a column of --loads is. Repeat it, or name a file.", "HEADING=MEANING"),
]


@dataclass(frozen=True)
class StudyArguments:
    """As typed on the command line."""

    case: Annotated[str, typer.Argument(metavar="CASE", help="A case file, or a sample.")]
    loads: Annotated[
        list[str] | None, option("A sweep: CSV, Parquet or xlsx. Repeat to join files.", "FILE")
    ] = None
    map: ColumnMap = None
    period: Annotated[str | None, option("Only these days of --loads.", "DAY[..DAY]")] = None
    scale: Annotated[
        str | None, option("Scale all loads in steps, or by one factor.", "LO:HI:STEPS")
    ] = None
    random: Annotated[int | None, option("N scenarios, each load varied ±20 %.", "N")] = None
    columns: Annotated[Columns | None, option("What bare numbers as headers are.")] = None
    seed: Annotated[int, option("Seed of --random and of the audit.", "N", min=0)] = 0
    outages: Annotated[str | None, option("Outages to cross with the sweep.", "n-1|FILE")] = None
    outage_area: Annotated[str | None, option("Take out only in these areas.", "N,N")] = None
    outage_kv: Annotated[str | None, option("Take out only at these kV.", "LO[:HI]")] = None
    monitor_area: Annotated[str | None, option("Watch only these areas.", "N,N")] = None
    monitor_kv: Annotated[str | None, option("Watch only these kV.", "LO[:HI]")] = None
    monitor: Annotated[str | None, option("Watch only what a .mon file lists.", "FILE")] = None
    subsystems: Annotated[str | None, option("The .sub file for .con and .mon.", "FILE")] = None
    emergency_voltage: Annotated[
        str | None, option("Voltage limits after an outage, in p.u.", "LO:HI")
    ] = None
    rating: Annotated[Rating | None, option("Branch rating: A, or B after an outage.")] = None
    margin: Annotated[
        str | None, option("Load rise that ok must bear: 3, or 0 after an outage.", "PCT")
    ] = None
    relax_pmin: Annotated[bool, option("Let units run down to 0.", None, "--relax-pmin")] = False
    dispatch: Annotated[
        Dispatch | None,
        option("Start from the least-cost dispatch, or from your schedule (if there is one)."),
    ] = None
    slack: Annotated[
        Slack, option("Who makes up a gap between schedule and load: all units, or the reference.")
    ] = "shared"
    no_q_limits: Annotated[
        bool, option("Power flows ignore the units' reactive limits.", None, "--no-q-limits")
    ] = False
    no_redispatch: Annotated[
        bool, option("Power flows only: seek no corrective action.", None, "--no-redispatch")
    ] = False
    allow_lost_load: Annotated[
        float, option("Load that an outage may cut off without being flagged.", "MW")
    ] = 0.0
    max_voltage_change: Annotated[
        str | None, option("Flag an outage that moves a bus's voltage by more.", "PCT")
    ] = None
    tolerance: Annotated[
        str | None, option("How far a power flow may pass a rating: 0.1.", "PCT")
    ] = None

    def open(self, **own_options: Any) -> "Study":
        """`own_options` are the fields of `Options` that only this command takes."""
        from lumina_engine.study import open_study

        tolerance = _percent(self.tolerance, "--tolerance")
        options = Options(
            outages=self.outages,
            outage_areas=_areas(self.outage_area),
            outage_kv=_span(self.outage_kv),
            monitor_areas=_areas(self.monitor_area),
            monitor_kv=_span(self.monitor_kv),
            monitor=self.monitor,
            subsystems=self.subsystems,
            emergency_voltage=_span(self.emergency_voltage),
            rating=self.rating,
            margin=_percent(self.margin, "--margin"),
            relax_pmin=self.relax_pmin,
            seed=self.seed,
            dispatch=self.dispatch,
            slack=self.slack,
            q_limits=not self.no_q_limits,
            redispatch=not self.no_redispatch,
            allow_lost_load=self.allow_lost_load,
            max_voltage_change=_percent(self.max_voltage_change, "--max-voltage-change"),
            tolerance=Options.tolerance if tolerance is None else tolerance,
            **own_options,
        )
        return open_study(
            self.case,
            self.loads or None,
            self.scale,
            self.random,
            self.columns,
            options,
            self.map,
            self.period,
        )


def takes_study(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of `StudyArguments` in place of the command's first parameter."""
    shared = inspect.signature(StudyArguments).parameters
    _, *own = inspect.signature(command).parameters.values()
    parameters = [one.replace(kind=one.KEYWORD_ONLY) for one in (*shared.values(), *own)]

    @wraps(command)
    def with_study(**given: Any) -> None:
        command(StudyArguments(**{name: given.pop(name) for name in shared}), **given)

    with_study.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_study.__annotations__ = {one.name: one.annotation for one in parameters}
    return with_study


def _areas(text: str | None) -> tuple[int, ...]:
    try:
        return tuple(sorted({int(area) for area in (text or "").replace(",", " ").split()}))
    except ValueError:
        raise InputError(f"{text!r} is not a list of areas.", "Write it as 1,2,5.") from None


def _percent(text: str | None, flag: str) -> float | None:
    try:
        return None if text is None else float(text.replace(",", ".").removesuffix("%"))
    except ValueError:
        raise InputError(f"{text!r} is not a percentage.", f"Write it as {flag} 5.") from None


def _span(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    low, _, high = text.replace(",", ".").partition(":")
    try:
        return float(low or 0), float(high or "inf")
    except ValueError:
        raise InputError(f"{text!r} is not a range.", "Write it as LO:HI.") from None
