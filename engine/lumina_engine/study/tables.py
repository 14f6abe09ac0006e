"""Turns findings and predictions into the tables that are stored and shown."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from lumina_engine.arrays import Ints
from lumina_engine.network import labels
from lumina_engine.network.model import Network
from lumina_engine.solver.results import Control, Family
from lumina_engine.study import columns, reasons
from lumina_engine.study.columns import KIND
from lumina_engine.study.definition import Study
from lumina_engine.study.findings import KIND_OF_FAMILY, Columns, Findings, Stage, column, kept
from lumina_engine.study.lines import Lines, frame, picked

_PREDICTIONS = (
    "risk",
    "out_of_range",
    *(n for n in columns.SCENARIOS if n.startswith("predicted")),
)


class Tables(NamedTuple):
    scenarios: pl.DataFrame
    limits: pl.DataFrame
    relief: pl.DataFrame
    actions: pl.DataFrame
    curtailment: pl.DataFrame


@lru_cache(maxsize=4)  # each scenario that is opened needs them, and they are slow to write
def element_names(network: Network) -> pl.DataFrame:
    """The `kind`, `element` and `name` of everything that has limits."""
    kinds = (
        ("bus", network.buses.number, labels.bus_label),
        ("branch", np.arange(len(network.branches)) + 1, labels.branch_label),
        ("gen", np.arange(len(network.gens)) + 1, labels.gen_label),
    )
    return pl.concat(
        pl.DataFrame(
            {
                "kind": [kind] * len(numbers),
                "element": numbers,
                "name": [label(network, row) for row in range(len(numbers))],
            },
            schema={"kind": KIND, "element": pl.Int64, "name": pl.String},
        )
        for kind, numbers, label in kinds
    )


def tabulate(
    study: Study, names: pl.DataFrame, findings: Findings | None, predictions: Columns | None = None
) -> Tables:
    """Rows that the predictions cover and the findings do not are marked as predicted."""
    tables = Tables(*map(columns.empty, Tables._fields))
    if findings is not None and len(findings.scenarios["row"]):
        tables = _solved(findings, names["name"])
    scenarios = tables.scenarios
    if predictions is not None:
        estimates = frame({name: predictions[name] for name in ("row", *_PREDICTIONS)})
        scenarios = scenarios.drop(_PREDICTIONS).join(
            estimates, on="row", how="left", maintain_order="left"
        )
        if (unsolved := ~np.isin(predictions["row"], scenarios["row"].to_numpy())).any():
            predicted = _predicted(kept(predictions, unsolved))
            scenarios = pl.concat([scenarios, predicted], how="diagonal").sort("row")
    scenarios = scenarios.with_columns(
        *_identity(study, scenarios["row"].to_numpy()),
        dispatch=pl.lit(study.dispatch, columns.DISPATCH),
    )
    return tables._replace(scenarios=scenarios.select(*columns.SCENARIOS))


def _solved(findings: Findings, names: pl.Series) -> Tables:
    scenarios = _sorted(findings.scenarios, findings.scenarios["row"])
    rows = scenarios["row"]
    limits = Lines(_ranked(findings.limits), rows)
    relief, actions, curtailment = (
        Lines(_sorted(table, table["row"]), rows) for table in findings[2:]
    )
    scenarios |= {"evidence": np.zeros_like(rows), **_leading(scenarios, limits, relief)}
    words = _families(limits), reasons.explain(scenarios, limits, relief, actions, names)

    def of_rows(lines: Lines) -> Columns:
        return {name: column(scenarios, name, int)[lines.owner] for name in ("verdict", "cause")}

    of_unit = {"kind": np.where(actions["control"] == Control.GEN_MW, 2, 0)}
    return Tables(
        _stored("scenarios", scenarios).with_columns(words),
        _stored("limits", limits.table | of_rows(limits)),
        _stored("relief", relief.table | of_rows(relief)),
        _stored("actions", actions.table | of_unit),
        _stored("curtailment", curtailment.table),
    )


def _stored(name: str, table: Columns) -> pl.DataFrame:
    """With exactly the stored table's columns."""
    empty, count = columns.empty(name), len(table["row"])
    if not count:
        return empty
    known = frame({name: table[name] for name in empty.columns if name in table})
    return pl.DataFrame([known[c.name] if c.name in table else c.clear(count) for c in empty])


def _predicted(predictions: Columns) -> pl.DataFrame:
    return frame(predictions).with_columns(
        evidence=pl.lit("predicted", columns.EVIDENCE), reason=reasons.predicted()
    )


def _leading(scenarios: Columns, limits: Lines, relief: Lines) -> Columns:
    """Each row's columns that come from its limits and its relief."""
    telling, family = ~limits.at(Stage.BINDING), limits["family"]
    congested = ~telling & (family == Family.THERMAL)
    bus = _first_known(
        relief.values("bus", relief.first()),
        limits.values("bus", limits.first(telling & (limits["bus"] >= 0))),
    )
    branch = _first_known(
        limits.values("element", limits.first(telling & (limits["kind"] == 1))),
        limits.values("element", limits.first(congested)),
        scenarios["most_loaded"],
    )
    voltage = limits.at(Stage.BEFORE_REDISPATCH) & (family == Family.VOLTAGE)
    has_optimum = column(scenarios, "has_optimum", bool)
    return {
        "worst_bus": _first_known(bus, column(scenarios, "collapse_bus", int)),
        "worst_branch": branch,
        "before_excess_pu": limits.values("excess", limits.first(voltage)),
        "binding_branches": np.where(has_optimum, limits.count(congested), -1),
    }


def _first_known(*choices: Ints) -> Ints:
    return np.select([choice >= 0 for choice in choices], choices, -1)


def _families(limits: Lines) -> pl.Series:
    """Such as `thermal+voltage`: each row's order of families is one number, named once."""
    broken, names = (
        limits.at(Stage.SERVING_LOAD, Stage.BEFORE_REDISPATCH),
        columns.FAMILY.categories,
    )
    firsts = [limits.first(broken & (limits["family"] == family)) for family in Family]
    lines = np.sort(np.concatenate([first[first >= 0] for first in firsts]))
    owner, base = limits.owner[lines], len(Family) + 1
    digit = base ** (np.arange(len(lines)) - np.searchsorted(owner, owner))
    code = np.bincount(owner, (limits["family"][lines] + 1) * digit, len(firsts[0]))
    orders = np.unique(code[code > 0])
    words = ["+".join(names[int(d) - 1] for d in np.base_repr(int(o), base)[::-1]) for o in orders]
    index = np.where(code > 0, np.searchsorted(orders, code), -1)
    return picked(pl.Series("families", words, pl.String), index)


def _sorted(table: Columns, key: Ints) -> Columns:
    return dict(table) if (key[1:] >= key[:-1]).all() else kept(table, key.argsort(kind="stable"))


def _ranked(limits: Columns) -> Columns:
    """Sorted by row and stage, each group keeping its order, which `rank` then counts."""
    limits = _sorted(limits, limits["row"] * len(Stage) + limits["stage"])
    group, place = limits["row"] * len(Stage) + limits["stage"], np.arange(len(limits["row"]))
    first = np.maximum.accumulate(np.where(np.diff(group, prepend=-1) != 0, place, 0))
    return limits | {"rank": place - first, "kind": KIND_OF_FAMILY[limits["family"]]}


def _identity(study: Study, rows: np.ndarray) -> list[pl.Series]:
    index, slot = np.divmod(rows, study.width)
    distinct, inverse = np.unique(index, return_inverse=True)
    outages = pl.Series("outage", [None, *(one.name for one in study.contingencies)], pl.String)
    result = [
        pl.Series("scenario", study.sweep.labels(distinct), pl.String).gather(inverse),
        pl.Series("scenario_index", index),
        outages.gather(slot),
    ]
    if (times := study.sweep.timestamps(index)) is not None:
        result.append(pl.Series("time", times.astype("datetime64[ms]")))
    return result
