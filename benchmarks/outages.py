"""N-1 through the whole pipeline, as a user runs it.

python -m benchmarks.outages time RELEASE    beside a checkout of release 0.1, with all defaults
python -m benchmarks.outages memory HOURS... the peak on ACTIVSg10k, for schedules this long
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.common import table
from benchmarks.contingency import write_schedule
from benchmarks.runpf import MATPOWER
from benchmarks.speed import Timed, timed
from lumina_engine.io.samples import find_sweep

EVERY = 11  # of the year's hours; a prime, so that it meets every hour of the day


def _screened(*arguments: object, **environment: str) -> Timed:
    with tempfile.TemporaryDirectory() as out:
        return timed("screen", *arguments, "--outages", "n-1", "--out", out, **environment)


def time_beside(release: Path, folder: Path) -> str:
    heading, *hours = find_sweep("case118_year").read_text().splitlines()
    (loads := folder / "hours.csv").write_text("\n".join([heading, *hours[::EVERY]]))
    studies = {
        "ACTIVSg2000": [MATPOWER / "data" / "case_ACTIVSg2000.m"],
        f"The sample year, every {EVERY}th hour": ["case118", "--loads", loads],
    }
    earlier = {"PYTHONPATH": f"{release}{os.pathsep}{release / 'engine'}"}
    for environment in ({}, earlier):  # so that neither is timed while it compiles
        _screened("case30", "--scale", "0.8:1.2:9", **environment)
    lines = []
    for name, study in studies.items():
        was, now = _screened(*study, **earlier).seconds, _screened(*study).seconds
        shown = {
            "Release 0.1, s": f"{was:.1f}",
            "Release 0.2, s": f"{now:.1f}",
            "Ratio": f"{now / was:.2f}",
        }
        lines.append({"N-1 of": name} | shown)
    return table(lines)


def memory(lengths: list[int], folder: Path) -> str:
    name, lines = "case_ACTIVSg10k", []
    for hours in lengths:
        write_schedule(loads := folder / "schedule.parquet", name, hours)
        took = _screened(MATPOWER / "data" / f"{name}.m", "--loads", loads, "--no-redispatch")
        lines.append({"Hours": hours, "Peak memory, MB": round(took.megabytes)})
    return table(lines)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1] == "time":
            print(time_beside(Path(sys.argv[2]).resolve(), Path(scratch)))
        else:
            print(memory(list(map(int, sys.argv[2:])), Path(scratch)))
