"""Whatever part of a stored result is wrong, pandapower must not confirm it."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from lumina_engine.verify.evidence import reported_rows
from lumina_engine.verify.flows import flow_checks
from lumina_engine.verify.optima import optimum_checks
from lumina_engine.verify.pandapower_net import PandapowerNet


def times(column, factor):
    return lambda lines: lines.with_columns(pl.col(column) * factor)


def set_to(**values):
    return lambda lines: lines.with_columns(**{n: pl.lit(value) for n, value in values.items()})


@pytest.mark.parametrize(
    ("label", "table", "change", "named"),
    [
        ("day", "scenarios", times("cost", 1.001), "cost"),
        ("day", "scenarios", times("load_mw", 1.001), "load"),
        ("day", "scenarios", times("min_vm", 0.999), "lowest voltage"),
        ("day", "scenarios", times("max_loading_pct", 0.99), "highest loading"),
        ("peak", "scenarios", set_to(verdict="ok"), "verdict"),
        ("heat", "scenarios", set_to(cause="angle"), "cause"),
        ("heat", "scenarios", times("shed_mw", 0.9), "load shed"),
        ("heat", "relief", times("shed_mw", 0.9), "after the relief"),
        ("heat", "relief", set_to(bus=30), "after the relief"),
        ("heat", "limits", times("value", 1.01), "flow of branch 1"),
        ("heat", "limits", times("limit", 1.01), "limit on the"),
        ("heat", "limits", lambda lines: lines.clear(), "does not list"),
        ("heat", "limits", set_to(element=999), "has no"),
        ("day/branch:7", "scenarios", times("before_loading_pct", 0.99), "before any action"),
        ("day/branch:7", "scenarios", times("moved_mw", 0.9), "power moved"),
        ("day/branch:7", "actions", times("after", 1.01), "after the least action"),
        ("day/branch:7", "scenarios", times("voltage_change_pct", 0.5), "voltage change"),
        ("day/branch:7", "limits", lambda lines: lines.clear(), "does not list"),
        ("day/branch:3", "scenarios", set_to(before_min_vm=None), "where the run has none"),
        ("day/branch:34", "scenarios", set_to(lost_load_mw=0.0), "load cut off"),
    ],
)
def test_a_corrupted_result_disagrees(own_study, corrupt, judge, label, table, change, named):
    (checked_row,) = judge(own_study, [corrupt(label, table, change)])
    assert checked_row.outcome == "disagrees"
    assert named in checked_row.detail


def test_headroom_that_no_dispatch_bears_out_is_not_confirmed(own_study, corrupt, judge):
    (checked_row,) = judge(own_study, [corrupt("peak", "scenarios", set_to(headroom_pct=2.9))])
    assert checked_row.outcome != "confirmed"


def test_the_optimiser_finds_headroom_that_the_run_missed(own_study, corrupt, judge):
    row = corrupt("peak", "scenarios", times("headroom_pct", 0.5))
    (checked_row,) = judge(own_study, [row], optimise=True)
    assert checked_row.outcome == "disagrees"
    assert "pandapower's headroom is" in checked_row.detail


def test_less_relief_disputes_the_amount_and_not_the_verdict(own_study, corrupt, judge):
    (checked_row,) = judge(own_study, [corrupt("heat", "scenarios", times("shed_mw", 2))], True)
    assert checked_row.outcome == "disagrees"
    assert "pandapower's least relief is" in checked_row.detail
    assert "Both find it infeasible" in checked_row.detail


@pytest.mark.parametrize("part", ["vm", "va", "pg"])
def test_a_point_that_is_no_power_flow_disagrees(study, part):
    """Solving again cannot expose a fault of the solver itself; pandapower must."""
    _, reported = next(reported_rows(study, np.array([0]), ()))
    values = getattr(reported.optimum, part).copy()
    values[0, 1] *= 1.002
    reported = replace(reported, optimum=replace(reported.optimum, **{part: values}))
    assert next(flow_checks(PandapowerNet(study.network), reported)).outcome == "disagrees"


@pytest.mark.parametrize(("label", "column"), [("day", "cost"), ("heat", "shed_mw")])
@pytest.mark.parametrize(("factor", "outcome"), [(1.05, "disagrees"), (0.95, "inconclusive")])
def test_only_a_better_optimum_counts_against_a_run(study, label, column, factor, outcome):
    _, reported = next(reported_rows(study, np.array(study.find(label)[:1]), ()))
    reported = replace(
        reported, stored=reported.stored | {column: reported.stored[column] * factor}
    )
    assert next(optimum_checks(PandapowerNet(study.network), reported)).outcome == outcome
