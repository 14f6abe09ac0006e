"""The tables of docs/planning.md: `python -m benchmarks.planning [accuracy | year | outages]`."""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.capacity_peers import MATPOWER, IpoptCapacity, matpower_holds
from benchmarks.common import pglib_case, table
from benchmarks.peer import Ipopt
from benchmarks.referee import Grid
from benchmarks.speed import timed
from lumina_engine.cores import usable_cores
from lumina_engine.io.sweeps.storage import sweep_table
from lumina_engine.planning import CapacityAnalysis, CapacityRun, Hosting, Transfer
from lumina_engine.study import Options, Study, open_study

STEP, SAMPLED_ROWS = 0.005, 6
SINGLE = {"dispatch": "scheduled", "slack": "single"}
SHARED = {"dispatch": "scheduled", "q_limits": False}
# The case, its loads, its options, and the questions: a number of buses, or a transfer.
STUDIES = (
    (pglib_case("14_ieee"), "0.7:1.0:7", {"outages": "n-1"}, {"load": 2, "generation": 2}),
    (pglib_case("30_ieee"), "0.6:0.9:7", {"outages": "n-1"}, {"load": 2, "generation": 2}),
    (
        pglib_case("73_ieee_rts"),
        "0.7:1.0:7",
        {},
        {"load": 2, "area:1": "area:2", "area:3": "area:1"},
    ),
    (pglib_case("118_ieee"), "0.7:0.9:5", {"outages": "n-1"}, {"load": 3, "generation": 3}),
    (MATPOWER / "data" / "case9.m", "0.9:1.1:7", SINGLE, {"load": 2, "bus:3": "bus:2"}),
    (MATPOWER / "data" / "case30.m", "0.88:0.92:5", SINGLE, {"load": 2, "generation": 1}),
    (
        MATPOWER / "data" / "case30.m",
        "0.6:0.8:5",
        SHARED | {"outages": "branches"},
        {"load": 2, "area:2": "area:1"},
    ),
    (
        MATPOWER / "data" / "case_ACTIVSg200.m",
        "0.95:1.05:3",
        SHARED | {"outages": "branches"},
        {"load": 2, "generation": 2},
    ),
)
TWENTY_BUSES = "3,9,15,21,27,33,39,45,51,57,63,69,75,81,87,93,99,105,111,117"


def accuracy() -> str:
    """Each firm value, less 0.5 % in the row named and in sampled ones, and plus 0.5 % there."""
    random, lines = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        for case, scale, options, questions in STUDIES:
            study = _opened(case, scale, options, Path(folder))
            outcomes = [
                outcome
                for question in _questions(study, questions, random)
                for run in [CapacityAnalysis(study, question, Path(folder) / "run", True).run()]
                for outcome in _judged(case, run, random)
            ]
            below, above = (sum(side) for side in zip(*outcomes, strict=True))
            dispatch = study.dispatch + f", {study.options.slack} slack" * (
                study.dispatch != "optimal"
            )
            lines.append({
                "Case": case.stem.removeprefix("pglib_opf_"),
                "Dispatch": dispatch,
                "Outages": len(study.contingencies),
                "Answers": len(outcomes),
                "Takes 0.5 % less": below,
                "Refuses 0.5 % more": above,
            })  # fmt: skip
    return table(lines)


def _opened(case: Path, scale: str, options: dict, folder: Path) -> Study:
    if options.get("outages") == "branches":  # those that leave the grid whole
        whole = open_study(case, options=Options(outages="n-1"))
        splits = np.diff(whole.outages.separated().starts) > 0
        kept = (one for one, split in zip(whole.contingencies, splits, strict=True) if not split)
        (path := folder / "branches.txt").write_text("\n".join(c.name for c in kept if c.branches))
        options = options | {"outages": str(path)}
    return open_study(case, scale=scale, options=Options(**options))


def _questions(study: Study, questions: dict, random: np.random.Generator) -> Iterator:
    """Buses that an outage cuts off are left out: their answer is zero, with nothing to check."""
    buses = np.delete(study.case.buses.number, study.outages.separated().items)
    for key, value in questions.items():
        if ":" in key:
            yield Transfer.of(study.sweep, key, value)
        else:
            yield Hosting.of(
                study.case, ",".join(map(str, random.choice(buses, value, False))), key
            )


def _judged(
    case: Path, run: CapacityRun, random: np.random.Generator
) -> Iterator[tuple[bool, bool]]:
    width, rows = run.record.width, np.arange(run.record.rows)
    counted = rows[~np.isin(rows, run.rows_apart) & ~np.isin(rows - rows % width, run.rows_apart)]
    for line in run.firm_answers().to_dicts():
        sampled = np.r_[line["row"], random.choice(counted, min(SAMPLED_ROWS, len(counted)), False)]
        asked = np.r_[line["row"], sampled]
        mw = line["firm_mw"] * np.r_[1 + STEP, np.full(len(sampled), 1 - STEP)]
        takes = (_matpower if run.by_power_flow else _ipopt)(
            case, run, line["candidate"], asked, mw
        )
        print(case.stem, line["name"], line["firm_mw"], line["limit"], takes, file=sys.stderr)
        yield takes[1:].all(), not takes[0]


def _ipopt(case: Path, run: CapacityRun, candidate: int, rows, mw) -> np.ndarray:
    study, question, most = run.study, run.question, {}
    for row in set(rows.tolist()):
        loads, slot = study.conditions(np.array([row])), row % study.width
        grid, pd, qd = Grid(case), loads.pd[0], loads.qd[0]
        if slot:
            outage = study.contingencies[slot - 1]
            dead = () if loads.bus_on is None else np.flatnonzero(~loads.bus_on[0])
            grid = Grid(case, outage.branches, outage.gens, dead)
        if isinstance(question, Transfer):
            optimum = Ipopt(grid).solve(pd, qd)
            most[row] = IpoptCapacity(grid).transfer(pd, qd, optimum, *question.units(study.case))
        else:
            bus = question.positions(study.case)[candidate]
            most[row] = IpoptCapacity(grid).hosting(pd, qd, bus, question.drawn).objective
    assert np.isfinite(most[rows[0]]), "Ipopt's failure would not show that it takes no more"
    return np.array([most[row] for row in rows]) >= mw


def _matpower(case: Path, run: CapacityRun, candidate: int, rows, mw) -> np.ndarray:
    study, question = run.study, run.question
    loads = study.sweep.conditions(rows // study.width)
    opened = np.array([0, *(one.branches[0] + 1 for one in study.contingencies)])
    asked = {"opened": opened[rows % study.width], "transfer": 0 * mw}
    if isinstance(question, Transfer):
        asked |= dict(
            zip(("raised", "lowered"), question.units(study.case), strict=True), transfer=mw
        )
    else:
        bus = question.positions(study.case)[candidate]
        loads.pd[:, bus] += mw * question.drawn.real
        loads.qd[:, bus] += mw * question.drawn.imag
    return matpower_holds(case, study.options.slack == "shared", pd=loads.pd, qd=loads.qd, **asked)


def year(sampled_hours: int = 8) -> str:
    """The whole command beside Ipopt, flat and from each bus's own answer at the median load."""
    with tempfile.TemporaryDirectory() as out:
        ours = timed(
            "hosting", "case118", "--loads", "case118_year", "--at", TWENTY_BUSES, "--out", out
        )
        run = CapacityRun(out)
        study, answers, drawn = run.study, run.by_scenario().drop_nulls("mw"), run.question.drawn
    grid, seconds, apart = Grid(pglib_case("118_ieee")), {"warm": [], "flat": []}, []
    peers = {"warm": IpoptCapacity(grid, warm=True), "flat": IpoptCapacity(grid)}
    totals = study.conditions(np.arange(len(study))).pd.sum(axis=1)
    median = study.conditions(np.argsort(totals)[[len(totals) // 2]])
    for number, bus in zip(run.question.buses, run.question.positions(study.case), strict=True):
        warm = peers["flat"].hosting(median.pd[0], median.qd[0], bus, drawn).start
        chosen = answers.filter(bus=number).sample(sampled_hours, seed=number)
        loads = study.conditions(chosen["row"].to_numpy())
        for pd, qd, mw in zip(loads.pd, loads.qd, chosen["mw"], strict=True):
            for name, start in (("warm", warm), ("flat", None)):
                began = time.perf_counter()
                apart.append(peers[name].hosting(pd, qd, bus, drawn, start).objective / mw - 1)
                seconds[name].append(time.perf_counter() - began)
    each = ours.seconds / len(answers)
    theirs = {name: np.mean(times) / usable_cores() for name, times in seconds.items()}
    return table([{
        "Answers": len(answers),
        "Seconds": f"{ours.seconds:.1f}",
        "Memory, MB": round(ours.megabytes),
        "ms each": f"{1e3 * each:.3f}",
        **{f"Ipopt {name}, ms each": f"{1e3 * one:.1f}" for name, one in theirs.items()},
        **{f"Times faster than {name}": round(one / each) for name, one in theirs.items()},
        "Largest difference": f"{100 * np.nanmax(np.abs(apart)):.2f} %",
    }])  # fmt: skip


def outages(hours: int = 120) -> str:
    """With and without pruning, on spread hours of the sample year and on the sample schedule."""
    with tempfile.TemporaryDirectory() as folder:
        sweep, loads = open_study("case118", "case118_year").sweep, Path(folder) / "hours.parquet"
        sweep_table(sweep, sweep.spread_rows(hours)).write_parquet(loads)
        studies = [
            open_study("case118", one, options=Options(outages="n-1"))
            for one in (loads, "case118_schedule")
        ]
        return table([_with_and_without_pruning(one, Path(folder) / "run") for one in studies])


def _with_and_without_pruning(study: Study, out: Path) -> dict:
    question, seconds, answers, solved = Hosting.of(study.case, TWENTY_BUSES), [], [], []
    for prune in (True, False):
        began = time.perf_counter()
        run = CapacityAnalysis(study, question, out, overwrite=True, prune=prune).run()
        seconds.append(time.perf_counter() - began)
        answers.append(run.by_scenario()["mw"])
        solved.append(run.maximised())
    return {
        "Dispatch": study.dispatch,
        "Hours": len(study.sweep),
        "Combinations": len(study) * len(question),
        "Solved": f"{100 * solved[0] / solved[1]:.1f} %",
        "Seconds": f"{seconds[0]:.1f}",
        "Seconds unpruned": f"{seconds[1]:.1f}",
        "Times faster": f"{seconds[1] / seconds[0]:.1f}",
        "Largest difference, MW": f"{(answers[0] - answers[1]).abs().max():.3f}",
    }


if __name__ == "__main__":
    for name in sys.argv[1:] or ("accuracy", "year", "outages"):
        print(f"{name}\n{globals()[name]()}\n", flush=True)
