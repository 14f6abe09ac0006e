"""Writes the synthetic sample sweeps beside this file: `python sample_cases/make_sweeps.py`."""

from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from lumina_engine.arrays import Floats
from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.model import Network
from lumina_engine.scenarios.sampling import uniform
from lumina_engine.scenarios.sweep import scaled_loads
from lumina_engine.solver.opf_solver import OpfSolver

NEW_YEAR = datetime(2030, 1, 1)  # a Tuesday
JULY_WEEK = np.arange(195 * 24, 202 * 24)  # Monday 15 July to Sunday 21 July


def draws(seed: int, rows: int, columns: int = 1) -> Floats:
    """Uniform in [-1, 1), and the same with every version of NumPy."""
    return 2 * uniform(seed, np.arange(rows), np.arange(columns)) - 1


def weather(seed: int, hours: int, memory: float) -> Floats:
    """Noise of unit variance that forgets itself over `memory` hours."""
    kernel = np.exp(-np.arange(int(6 * memory)) / memory)
    noise = np.convolve(draws(seed, hours + len(kernel) - 1)[:, 0], kernel, "valid")
    return noise * np.sqrt(3 / (kernel**2).sum())


def bump(position: Floats, centre: float, width: float, period: float) -> Floats:
    distance = (position - centre + period / 2) % period - period / 2
    return np.exp(-0.5 * (distance / width) ** 2)


def demand(seed: int, cooling: float = 0.42, heating: float = 0.2) -> Floats:
    """A year of hourly load, peaking at 1: working days, summer afternoons, winter evenings."""
    hours = np.arange(8760.0)
    day = hours / 24
    warmth = weather(0, 8760, 72) + 0.5 * weather(seed, 8760, 36)
    working = np.where((hours // 24 + NEW_YEAR.weekday()) % 7 < 5, 1.0, 0.65)
    routine = 0.17 * working * (bump(hours, 10, 3, 24) + 1.1 * bump(hours, 18, 3.2, 24))
    summer = bump(day, 202, 38, 365) * (1 + 0.2 * warmth) * (0.3 + 0.7 * bump(hours, 16, 4, 24))
    dark = 0.5 + 0.3 * bump(hours, 7.5, 1.8, 24) + 0.5 * bump(hours, 18.5, 2.2, 24)
    winter = bump(day, 18, 40, 365) * (1 - 0.25 * warmth) * dark
    load = 0.52 + routine + cooling * summer + heating * winter
    # On the worst days most heaters or coolers are already running, so the peaks flatten.
    knee = np.quantile(load, 0.9)
    load = np.minimum(load, knee + 0.3 * (load - knee))
    return load / load.max()


def timestamps(hours: np.ndarray) -> list[str]:
    return [f"{NEW_YEAR + timedelta(hours=hour):%Y-%m-%d %H:%M}" for hour in hours.tolist()]


def case14_ramp(_: Network) -> pl.DataFrame:
    percent = np.arange(60, 161, 2)
    return pl.DataFrame({"scenario": [f"load_{p}" for p in percent], "scale": percent / 100})


def case30_day(network: Network) -> pl.DataFrame:
    buses, hours = network.buses, JULY_WEEK[48:72]
    rows = []
    for bus in np.flatnonzero(buses.pd).tolist():
        shape = demand(bus + 1)[hours]
        for hour, factor in enumerate(1.06 * shape / shape.max()):
            loads = round(factor * buses.pd[bus], 2), round(factor * buses.qd[bus], 2)
            rows.append((f"hour_{hour:02}", buses.number[bus], *loads))
    return pl.DataFrame(sorted(rows), ["scenario", "bus", "pd", "qd"], orient="row")


def case57_buses(network: Network) -> pl.DataFrame:
    buses, count = network.buses, 200
    factor = (0.95 + 0.12 * draws(57, count)) * (1 + 0.2 * draws(58, count, len(buses)))
    loads = np.round(factor * buses.pd, 2)
    columns = {f"pd_{buses.number[bus]}": loads[:, bus] for bus in np.flatnonzero(buses.pd)}
    return pl.DataFrame({"scenario": [f"s{row + 1:03}" for row in range(count)], **columns})


def case118_year(network: Network) -> pl.DataFrame:
    """A summer-peaking system, in which a few buses have seasons of their own."""
    hours, buses = np.arange(8760), network.buses
    system = 1.21 * demand(1)
    local = {
        45: 3.26 * demand(3, cooling=0.05, heating=0.9),
        76: 2.13 * demand(4, cooling=0.6, heating=0.05),
        90: 2.03 * demand(2, cooling=0.0, heating=0.15),
        112: 2.02 * demand(5, cooling=0.5, heating=0.0),
    }
    loads = {f"pd_{bus}": factor * buses.pd[buses.number == bus] for bus, factor in local.items()}
    total = system * buses.pd[~np.isin(buses.number, list(local))].sum() + sum(loads.values())
    columns = {name: np.round(load, 1) for name, load in {"area_1": total, **loads}.items()}
    return pl.DataFrame({"timestamp": timestamps(hours), **columns})


def case118_schedule(network: Network) -> pl.DataFrame:
    """A July day's least-cost dispatch, planned with some room on every limit but for no outage."""
    hours, buses, gens, branches = JULY_WEEK[48:72], network.buses, network.gens, network.branches
    shape = demand(1)[hours]
    scale = np.round(0.95 * shape / shape.max(), 3)
    cautious = replace(
        network,
        buses=replace(buses, vmin=buses.vmin + 0.025, vmax=buses.vmax - 0.02),
        gens=replace(gens, qmin=0.8 * gens.qmin, qmax=0.8 * gens.qmax, pmax=0.95 * gens.pmax),
        branches=replace(branches, rate_a=0.8 * branches.rate_a),
    )
    point = OpfSolver(cautious).optimise(scaled_loads(network, scale[:, None])).point
    columns = {f"pg_{g + 1}": np.round(point.pg[:, g], 1) for g in np.flatnonzero(gens.pmax > 0)}
    columns |= {f"vg_{g + 1}": np.round(point.vm[:, bus], 3) for g, bus in enumerate(gens.bus)}
    return pl.DataFrame({"timestamp": timestamps(hours), "scale": scale, **columns})


def case500_wind(network: Network) -> pl.DataFrame:
    """The three largest units follow the wind, and the fourth is out from Thursday."""
    gens, count = network.gens, len(JULY_WEEK)
    *farms, serviced = np.argsort(-gens.pmax * network.gen_on, kind="stable")[:4].tolist()
    shape = demand(500)[JULY_WEEK]
    columns = {"scale": np.round(1.09 * shape / shape.max(), 4)}
    for farm in sorted(farms):
        wind = weather(501, count, 18) + 0.5 * weather(farm, count, 6)
        columns[f"pmax_{farm + 1}"] = np.round(gens.pmax[farm] / (1 + np.exp(-1.5 * wind)), 1)
    columns[f"status_{serviced + 1}"] = (np.arange(count) < 72).astype(int)
    return pl.DataFrame({"timestamp": timestamps(JULY_WEEK), **columns})


def case2000_week(network: Network) -> pl.DataFrame:
    buses, columns = network.buses, {}
    for area in np.unique(buses.area).tolist():
        shape = demand(2000 + area)[JULY_WEEK]
        peak = 1.3 * buses.pd[buses.area == area].sum()
        columns[f"area_{area}"] = np.round(peak * shape / shape.max(), 1)
    return pl.DataFrame({"timestamp": timestamps(JULY_WEEK), **columns})


def main(folder: Path) -> None:
    for make in (
        case14_ramp,
        case30_day,
        case57_buses,
        case118_year,
        case118_schedule,
        case500_wind,
        case2000_week,
    ):
        network = read_case(make.__name__.split("_")[0])
        make(network).write_csv(folder / f"{make.__name__}.csv")


if __name__ == "__main__":
    main(Path(__file__).parent)
