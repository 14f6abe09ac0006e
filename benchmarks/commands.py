"""Times each command, whole process, on a small study and on a large one."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import table
from benchmarks.speed import timed

# The case, a sweep of which some scenarios are infeasible, twenty buses or all, and two buses.
STUDIES = {
    "14 buses, s": ("case14", "0.8:1.3:24", "all", ("bus:1", "bus:2")),
    "2,000 buses, s": (
        "case2000",
        "0.8:1.35:168",
        ",".join(map(str, range(50, 2001, 100))),
        ("area:1", "area:2"),
    ),
}


def _jobs(folder: Path, case: str, scale: str, at: str, ends: tuple[str, str]) -> Iterator[tuple]:
    sweep, n_1, upgraded = (folder / name for name in ("sweep", "n-1", "upgraded"))
    study, day = (case, "--scale", scale), (case, "--scale", "0.8:1:24")
    yield "`--help`", "--help"
    yield "`inspect`", "inspect", case
    yield "`screen`, one scenario", "screen", case, "--out", folder / "one"
    yield "`screen`, the sweep", "screen", *study, "--out", sweep
    yield "`screen`, one scenario with N-1", "screen", case, "--outages", "n-1", "--out", n_1
    yield "`hosting`, 24 scenarios", "hosting", *day, "--at", at, "--out", folder / "hosting"
    yield (
        "`transfer`, 24 scenarios",
        "transfer",
        *day,
        "--from",
        ends[0],
        "--to",
        ends[1],
        "--out",
        folder / "transfer",
    )
    yield "`remedies` for the sweep", "remedies", sweep, "--out", upgraded
    yield "`compare` the sweep with its upgrade", "compare", sweep, upgraded
    yield "`export` the N-1 as a workbook", "export", n_1, "--to", folder / "n-1.xlsx"
    yield "`export` the N-1 as a report", "export", n_1, "--to", folder / "n-1.html"
    yield "`verify` the sweep's worst scenario", "verify", sweep, "--sample", 1, "--optimise", 0


def commands() -> str:
    lines: dict[str, dict] = {}
    for heading, study in STUDIES.items():
        with tempfile.TemporaryDirectory() as folder:
            for job, *arguments in _jobs(Path(folder), *study):
                seconds = timed(*arguments).seconds
                lines.setdefault(job, {"Command": job})[heading] = f"{seconds:.1f}"
                print(job, heading, seconds, file=sys.stderr, flush=True)
    return table(list(lines.values()))
