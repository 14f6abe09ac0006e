"""What the commands that make a run share: where it goes, its cores, and its progress bar."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from lumina_app.cli.study_options import option
from lumina_app.cli.terminal import note, progress
from lumina_engine.errors import InputError
from lumina_engine.export import FOLDER, FORMATS

if TYPE_CHECKING:
    from lumina_engine.results import Run
    from lumina_engine.screening import Screening, Update

Format = Literal["summary", "csv", "json"]
JobsOption = Annotated[int | None, option("Cores to use; by default all.", "N", min=1)]
SchedulerOption = Annotated[str | None, option("Solve on a Dask cluster.", "ADDRESS")]
OutOption = Annotated[Path | None, option("The folder to keep the run in.", "RUN")]
OverwriteOption = Annotated[bool, option("Replace the run there.", None, "--overwrite")]
FormatOption = Annotated[Format, option("What goes to stdout.")]


def prepare(jobs: int | None, out: Path | None) -> None:
    if out and out.suffix.lower() in FORMATS.keys() - {FOLDER} and not out.exists():
        remedy = f"Name a folder, and then use `lumina-app export RUN --to {out.name}`."
        raise InputError("--out is the folder that keeps the run, not a file.", remedy, out)
    # Batches already run side by side; the libraries read these when they are first imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if jobs:
        os.environ.setdefault("POLARS_MAX_THREADS", str(min(jobs, os.cpu_count() or 1)))


def with_progress(screening: "Screening") -> "Run":
    try:
        return _followed(screening)
    except KeyboardInterrupt:
        note(f"Interrupted. The same command carries on with {screening.folder}")
        raise


def _followed(screening: "Screening") -> "Run":
    with progress() as bar:
        task = bar.add_task("", total=0, visible=False)

        def follow(update: "Update") -> None:
            for text in update.notes:
                bar.console.print(text, soft_wrap=True)
            flagged = sum(update.counts.values()) - update.counts["ok"]
            stage = f"{update.stage} ({flagged:,} flagged)" if flagged else update.stage
            bar.update(
                task, description=stage, completed=update.done, total=update.total, visible=True
            )

        return screening.run(follow)
