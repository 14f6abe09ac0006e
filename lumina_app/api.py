"""The Python API: the command line's work, with polars frames for results."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypedDict, Unpack

import polars as pl

from lumina_engine.errors import InputError
from lumina_engine.export import Exported, Table, export_comparison, export_run
from lumina_engine.io import MapEntries, read_sweep
from lumina_engine.network import Network
from lumina_engine.planning import (
    Add,
    CapacityAnalysis,
    CapacityRun,
    Hosting,
    Remedies,
    Transfer,
    alternatives,
    alternatives_table,
    find_remedies,
    verify_capacity,
)
from lumina_engine.results import Comparison, Run, Summary, rankings, summarise
from lumina_engine.results import compare as compare_runs
from lumina_engine.scenarios import Grouping, Sweep
from lumina_engine.screening import Screening, Update
from lumina_engine.study import (
    Confirm,
    Dispatch,
    Options,
    Rating,
    Slack,
    Solved,
    Span,
    Study,
    WhatIf,
    open_study,
    what_if,
)
from lumina_engine.verify import OPTIMISED_ROWS, TIME_LIMIT_SECONDS, Verification

Case = str | Path | Mapping[str, Any]  # a file, a sample, or a pandapower network
Loads = str | Path | pl.DataFrame | Sequence[str | Path | pl.DataFrame]


class Results(Run):
    """A run's tables and rankings. Nothing is read until it is asked for."""

    def summary(self) -> Summary:
        return summarise(self)

    def problems(self) -> pl.DataFrame:
        return rankings.problems(self)

    def buses(self) -> pl.DataFrame:
        return rankings.buses(self)

    def branches(self) -> pl.DataFrame:
        return rankings.branches(self)

    def families(self) -> pl.DataFrame:
        return rankings.families(self)

    def contingencies(self) -> pl.DataFrame:
        return rankings.contingencies(self)

    def curtailment(self) -> pl.DataFrame:
        return summarise(self).curtailment

    def contingency_violations(self) -> pl.DataFrame:
        return rankings.contingency_violations(self)

    def solution(self, scenario: str, outage: str | None = None) -> Solved:
        """One row solved again, with its voltages, dispatch, prices and loadings."""
        return self.solve_one(self.find(scenario, outage)[0])

    def what_if(
        self,
        scenario: str,
        outage: str | None = None,
        *,
        scale: float = 1.0,
        area_load: Mapping[int, float] | None = None,
        bus_load: Mapping[int, float] | None = None,
        rating: Mapping[int, float] | None = None,
        opened: Sequence[int] = (),
    ) -> Solved:
        """One row solved with a change. The run stays as it is."""
        change = WhatIf(scale, area_load or {}, bus_load or {}, rating or {}, tuple(opened))
        return what_if(self.study, self.find(scenario, outage)[0], change)

    def alternatives(self, scenario: str, outage: str | None = None) -> pl.DataFrame:
        """`lumina-app remedies --scenario`: each least remedy that cures one infeasible row."""
        return alternatives_table(alternatives(self.solution(scenario, outage)))

    def remedies(
        self,
        to: str | Path | None = None,
        *,
        out: str | Path | None = None,
        overwrite: bool = False,
        jobs: int | None = None,
    ) -> Remedies:
        """`lumina-app remedies`: additions that cure the infeasible rows, and the upgraded case."""
        return find_remedies(self, to, out, overwrite, jobs)

    def verify(
        self,
        rows: Iterable[int] | None = None,
        *,
        sample: int | None = None,
        optimise: int | None = OPTIMISED_ROWS,
        time_limit: float = TIME_LIMIT_SECONDS,
        jobs: int | None = None,
    ) -> pl.DataFrame:
        """`lumina-app verify`: these rows, or the flagged ones, with pandapower's check."""
        checked_rows = Verification(self, rows, jobs, time_limit, optimise, sample)
        verified = self.scenarios([checked_row.row for checked_row in checked_rows])
        first = "scenario", "outage", "verdict", "verification", "verification_detail"
        return verified.select(*first, pl.exclude(first))

    def export(
        self,
        to: str | Path,
        rows: Iterable[int] | None = None,
        *,
        everything: bool = False,
        loads: bool = False,
        table: Table | None = None,
        overwrite: bool = False,
    ) -> Exported:
        """`lumina-app export`: these rows, or the flagged ones, in the format that `to` ends in."""
        return export_run(self, to, rows, everything, loads, overwrite, table=table)


class CapacityResults(CapacityRun, Results):
    """A hosting or transfer run: `ranking`, `by_scenario`, and the screening that it began with."""

    def verify(
        self,
        rows: Iterable[int] | None = None,
        *,
        sample: int | None = None,
        optimise: int | None = OPTIMISED_ROWS,
        time_limit: float = TIME_LIMIT_SECONDS,
        jobs: int | None = None,
    ) -> pl.DataFrame:
        """`lumina-app verify`: the firm values, or else these rows of the screening."""
        if rows is None:
            return verify_capacity(self, sample, jobs, time_limit, optimise)
        return super().verify(
            rows, sample=sample, optimise=optimise, time_limit=time_limit, jobs=jobs
        )


class StudyKeywords(TypedDict, total=False):
    """The sweep, outage and dispatch options, with the command line's meanings and defaults."""

    scale: tuple[float, float, int] | None
    random: int | None
    columns: Grouping | None
    map: MapEntries | None
    period: str | None
    seed: int
    outages: str | Path | None
    outage_areas: Sequence[int]
    outage_kv: Span | None
    monitor: str | Path | None
    subsystems: str | Path | None
    monitor_areas: Sequence[int]
    monitor_kv: Span | None
    emergency_voltage: Span | None
    rating: Rating | None
    margin: float | None
    relax_pmin: bool
    dispatch: Dispatch | None
    slack: Slack
    q_limits: bool
    redispatch: bool
    allow_lost_load: float
    max_voltage_change: float | None
    tolerance: float


def screen(
    case: Case,
    loads: Loads | None = None,
    *,
    outage_costs: bool = False,
    model: str | Path | None = None,
    confirm: Confirm = "all",
    jobs: int | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    on_progress: Callable[[Update], object] | None = None,
    **keywords: Unpack[StudyKeywords],
) -> Results:
    """`lumina-app screen`. A frame of loads has the columns of a sweep file."""
    study = _study(case, loads, outage_costs=outage_costs, model=model, confirm=confirm, **keywords)
    screening = Screening(study, out, overwrite, jobs, device, scheduler)
    return Results(screening.run(on_progress).folder)


def hosting(
    case: Case,
    loads: Loads | None = None,
    *,
    at: int | str | Path | Iterable[int | str],
    add: Add = "load",
    size: float | None = None,
    power_factor: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    on_progress: Callable[[Update], object] | None = None,
    **keywords: Unpack[StudyKeywords],
) -> CapacityResults:
    """`lumina-app hosting`. `at` is buses, by number or name, or a file of them, or "all"."""
    study = _study(case, loads, **keywords)
    buses = (
        str(at)
        if isinstance(at, str | Path) or not isinstance(at, Iterable)
        else ",".join(map(str, at))
    )
    question = Hosting.of(study.case, buses, add, size, power_factor)
    analysis = CapacityAnalysis(study, question, out, overwrite, jobs, scheduler)
    return CapacityResults(analysis.run(on_progress).folder)


def transfer(
    case: Case,
    loads: Loads | None = None,
    *,
    source: str,
    sink: str,
    size: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    on_progress: Callable[[Update], object] | None = None,
    **keywords: Unpack[StudyKeywords],
) -> CapacityResults:
    """`lumina-app transfer`. `source` and `sink` are as `area:1`, `zone:2` or `bus:44`."""
    study = _study(case, loads, **keywords)
    question = Transfer.of(study.sweep, source, sink, size)
    analysis = CapacityAnalysis(study, question, out, overwrite, jobs, scheduler)
    return CapacityResults(analysis.run(on_progress).folder)


def open_run(folder: str | Path) -> Results:
    run = Results(folder)
    return CapacityResults(folder) if run.record.planning else run


def compare(
    before: Run | str | Path,
    after: Run | str | Path,
    *,
    to: str | Path | None = None,
    overwrite: bool = False,
) -> Comparison:
    """`lumina-app compare`. `to` names a report (.html) or workbook (.xlsx) to write as well."""
    first, second = (run if isinstance(run, Run) else Run(run) for run in (before, after))
    comparison = compare_runs(first, second)
    if to is not None:
        export_comparison(first, second, to, overwrite, comparison)
    return comparison


def _study(
    case: Case,
    loads: Loads | None,
    scale: tuple[float, float, int] | None = None,
    random: int | None = None,
    columns: Grouping | None = None,
    map: MapEntries | None = None,
    period: str | None = None,
    **options: Any,
) -> Study:
    for name, value in options.items():
        if isinstance(value, Path):
            options[name] = str(value)
        elif name.endswith("_areas"):
            options[name] = tuple(sorted(value))
    source = None if loads is None else partial(_sweep_of, loads, columns, map, period)
    steps = None if scale is None else ":".join(str(part) for part in scale)
    with TemporaryDirectory() as folder:
        if not isinstance(case, str | Path):
            from lumina_engine.io import save_net

            case = save_net(case, Path(folder))
        return open_study(case, source, steps, random, columns, Options(**options), map, period)


def _sweep_of(
    loads: Loads,
    columns: Grouping | None,
    column_map: MapEntries | None,
    period: str | None,
    network: Network,
) -> Sweep:
    """A frame goes through a file, so that it gets the same reading and the same checks."""
    sources: Any = [loads] if isinstance(loads, str | Path) or hasattr(loads, "columns") else loads
    with TemporaryDirectory() as folder:
        paths: list[str | Path] = []
        for source in sources:
            path = Path(folder) / f"loads{len(paths) + 1 if paths else ''}.parquet"
            if isinstance(source, pl.DataFrame):
                source.write_parquet(path)
            elif hasattr(source, "to_csv"):  # pandas needs another library to write Parquet
                has_labels = bool(source.index.name) or source.index.dtype.kind != "i"
                source.to_csv(path := path.with_suffix(".csv"), index=has_labels)
            else:
                path = source
            paths.append(path)
        try:
            return read_sweep(paths, network, columns, column_map, period)
        except InputError as error:
            if isinstance(error.file, Path) and error.file.is_relative_to(folder):
                error.file = error.file.stem
            raise
