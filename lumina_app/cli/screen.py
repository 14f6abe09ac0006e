"""`lumina-app screen`: judge every scenario of a sweep."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from lumina_app.cli.terminal import note, progress
from lumina_engine.errors import InputError
from lumina_engine.export import FOLDER, FORMATS
from lumina_engine.study import Confirm, Options, Rating

if TYPE_CHECKING:
    from lumina_engine.results import Run
    from lumina_engine.screening import Screening, Update

FLAGGED = 3

Columns = Literal["bus", "area", "zone"]
Device = Literal["auto", "cpu", "cuda", "mps"]
Format = Literal["summary", "csv", "json"]


def _option(text: str, metavar: str | None = None, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, case_sensitive=False, **more)


def screen(
    case: Annotated[str, typer.Argument(metavar="CASE", help="A MATPOWER file, or a sample.")],
    loads: Annotated[str | None, _option("A sweep: CSV, Parquet or xlsx.", "FILE")] = None,
    scale: Annotated[
        str | None, _option("Scale all loads in steps, or by one factor.", "LO:HI:STEPS")
    ] = None,
    random: Annotated[int | None, _option("N scenarios, each load varied ±20 %.", "N")] = None,
    columns: Annotated[Columns | None, _option("What bare numbers as headers are.")] = None,
    seed: Annotated[int, _option("Seed of --random and of the audit.", "N", min=0)] = 0,
    outages: Annotated[str | None, _option("Outages to cross with the sweep.", "n-1|FILE")] = None,
    outage_area: Annotated[str | None, _option("Take out only in these areas.", "N,N")] = None,
    outage_kv: Annotated[str | None, _option("Take out only at these kV.", "LO[:HI]")] = None,
    monitor_area: Annotated[str | None, _option("Watch only these areas.", "N,N")] = None,
    monitor_kv: Annotated[str | None, _option("Watch only these kV.", "LO[:HI]")] = None,
    emergency_voltage: Annotated[
        str | None, _option("Voltage limits after an outage, in p.u.", "LO:HI")
    ] = None,
    rating: Annotated[Rating | None, _option("Branch rating: A, or B after an outage.")] = None,
    margin: Annotated[
        str | None, _option("Load rise that ok must bear: 3, or 0 after an outage.", "PCT")
    ] = None,
    relax_pmin: Annotated[bool, _option("Let units run down to 0.", None, "--relax-pmin")] = False,
    model: Annotated[
        str | None, _option("The model; by default the best for the case.", "NAME|PATH|none")
    ] = None,
    confirm: Annotated[Confirm, _option("Which predictions the solver proves.")] = "all",
    jobs: Annotated[int | None, _option("Cores to use; by default all.", "N", min=1)] = None,
    device: Annotated[Device, _option("Where the model runs.")] = "auto",
    scheduler: Annotated[str | None, _option("Solve on a Dask cluster.", "ADDRESS")] = None,
    out: Annotated[Path | None, _option("The folder to keep the run in.", "RUN")] = None,
    overwrite: Annotated[bool, _option("Replace the run there.", None, "--overwrite")] = False,
    format: Annotated[Format, _option("What goes to stdout.")] = "summary",
    fail_on_flagged: Annotated[
        bool, _option("Exit with 3 if anything is flagged.", None, "--fail-on-flagged")
    ] = False,
) -> None:
    """Judge every scenario of a sweep: predict, then solve."""
    _keep_libraries_within(jobs)
    from lumina_app.cli.output import write_rows
    from lumina_app.cli.summary import show_summary
    from lumina_engine.screening import Screening
    from lumina_engine.study import open_study

    if out and out.suffix.lower() in FORMATS.keys() - {FOLDER} and not out.exists():
        remedy = f"Name a folder, and then use `lumina-app export RUN --to {out.name}`."
        raise InputError("--out is the folder that keeps the run, not a file.", remedy, out)
    options = Options(
        outages=outages,
        outage_areas=_areas(outage_area),
        outage_kv=_span(outage_kv),
        monitor_areas=_areas(monitor_area),
        monitor_kv=_span(monitor_kv),
        emergency_voltage=_span(emergency_voltage),
        rating=rating,
        margin=_percent(margin),
        relax_pmin=relax_pmin,
        model=model,
        confirm=confirm,
        seed=seed,
    )
    study = open_study(case, loads, scale, random, columns, options)
    screening = Screening(study, out, overwrite, jobs, device, scheduler)
    try:
        run = _screen_with_progress(screening)
    except KeyboardInterrupt:
        note(f"Interrupted. The same command carries on with {screening.folder}")
        raise
    if format == "summary":
        show_summary(run)
    else:
        write_rows(run, format)
    if fail_on_flagged and run.count_flagged():
        raise typer.Exit(FLAGGED)


def _keep_libraries_within(jobs: int | None) -> None:
    """Batches already run side by side; the libraries read these when they are first imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if jobs:
        os.environ.setdefault("POLARS_MAX_THREADS", str(min(jobs, os.cpu_count() or 1)))


def _screen_with_progress(screening: "Screening") -> "Run":
    with progress() as bar:
        task = bar.add_task("", total=0, visible=False)

        def follow(update: "Update") -> None:
            for text in update.notes:
                bar.console.print(text, soft_wrap=True)
            flagged = update.done - update.counts["ok"]
            stage = f"{update.stage} ({flagged:,} flagged)" if flagged else update.stage
            bar.update(
                task, description=stage, completed=update.done, total=update.total, visible=True
            )

        return screening.run(follow)


def _areas(text: str | None) -> tuple[int, ...]:
    try:
        return tuple(sorted({int(area) for area in (text or "").replace(",", " ").split()}))
    except ValueError:
        raise InputError(f"{text!r} is not a list of areas.", "Write it as 1,2,5.") from None


def _percent(text: str | None) -> float | None:
    try:
        return None if text is None else float(text.replace(",", ".").removesuffix("%"))
    except ValueError:
        raise InputError(f"{text!r} is not a percentage.", "Write it as --margin 5.") from None


def _span(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    low, _, high = text.replace(",", ".").partition(":")
    try:
        return float(low or 0), float(high or "inf")
    except ValueError:
        raise InputError(f"{text!r} is not a range.", "Write it as LO:HI.") from None
