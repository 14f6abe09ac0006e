"""One scenario, and what a change would do to it."""

from dataclasses import replace

import polars as pl
import pytest

import lumina_app
from lumina_app.tui.scenario.links import links_at
from lumina_app.tui.scenario.views import views_of
from lumina_engine.planning import alternatives
from lumina_engine.results.run import Run
from lumina_engine.results.summary import worst_first


def banner(operator):
    lines = operator.screen.splitlines()
    return " ".join(line[1:].strip() for line in lines if line.startswith("█"))


async def test_it_opens_with_the_finding_and_steps_through_the_list(console, ramp):
    reasons = worst_first(lumina_app.open_run(ramp).scenarios())["reason"]
    async with console(ramp) as operator:
        await operator.press("enter")
        assert reasons[0] in banner(operator)
        assert "✗ breaks" in operator.selected
        await operator.press("n")
        assert reasons[1] in banner(operator)
        await operator.press("o")
        await operator.tab("Loading")
        assert "limits held" in banner(operator)
        assert "▲ 100.0" in operator.selected


async def test_an_outage_shows_the_flows_before_and_after_re_dispatch(console, outages):
    row = lumina_app.open_run(outages).flagged().filter(verdict="needs_action").row(-1, named=True)
    async with console(outages) as operator:
        await operator.press("/")
        await operator.type(f"needs action {row['outage']}")
        await operator.press("enter", "enter")
        await operator.tab("Loading")
        assert f"✗ {row['before_loading_pct']:.1f}" in operator.selected
        await operator.press("o")
        assert "after the least action" in banner(operator)
        assert "✗" not in operator.selected
        await operator.tab("Remedy")
        action = Run(outages).actions([row["row"]]).row(0, named=True)
        assert action["name"] in operator.selected
        assert f"{action['after']:.2f}" in operator.selected


async def test_an_infeasible_scenario_lists_what_would_cure_it(console, ramp):
    async with console(ramp) as operator:
        await operator.press("enter")
        await operator.tab("Remedy")
        for alternative in alternatives(operator.app.screen.subject.solved):
            assert f"{alternative.title.lower()}, {alternative.total}" in operator.text
        assert "uprating" in operator.selected


async def test_a_surplus_has_its_own_column(console, town):
    town.write_text(town.read_text().replace("400 0;", "400 100;"))
    run = lumina_app.screen(town, scale=(0.3, 1, 2), model="none")
    async with console(run.folder, size=(160, 48)) as operator:
        assert "Surplus" in operator.line("Finding")
        assert f" {run.flagged()['surplus_mw'][0]:.1f}  " in operator.selected


async def test_the_diagram_walks_from_bus_to_bus(console, ramp):
    async with console(ramp) as operator:
        await operator.press("enter", "enter")
        assert "bus 3 · " in operator.screen
        await operator.press("enter")
        assert "bus 1 · " in operator.screen
        assert "gen 1" in operator.screen
        await operator.press("o")
        assert "bus 1 · " in operator.screen


def test_the_diagram_marks_a_unit_past_its_mw_limit(ramp):
    view = views_of(Run(ramp).solve_one(0))[0]
    view = replace(view, point=replace(view.point, pg=view.point.pg + 400))
    unit = next(link for link in links_at(view, 0)[0] if link.end == "gen 1")
    assert (unit.end_value.plain[0], unit.label, unit.state) == ("✗", "gen 1: max. 400 MW", 2)


def test_what_a_power_flow_is_allowed_is_not_shown_as_broken(town):
    run = lumina_app.screen(town, outages="n-1", model="none", tolerance=100)
    row = run.scenarios().sort("before_loading_pct", nulls_last=True, descending=True)[0]
    branches = views_of(run.solve_one(row["row"][0]))[0].branches
    assert branches["loading"].max() > 100
    assert branches["loading_state"].max() == 1


async def test_the_bus_that_causes_the_trouble_leads_the_voltages(console):
    run = lumina_app.screen("case118", scale=(1.2, 1.3, 11), model="none")
    blamed = run.limits().filter(pl.col("stage") != "binding", family="voltage", verdict="tight")
    async with console(run.folder) as operator:
        await operator.press("/")
        await operator.type(blamed["scenario"][0])
        await operator.press("enter", "enter")
        await operator.tab("Voltages")
        assert f"{blamed['name'][0]} " in operator.selected


@pytest.mark.parametrize(
    ("kind", "fields", "change"),
    [
        ("Load at bus", {"element": 3, "value": 170}, {"bus_load": {3: 170}}),
        ("Load of area", {"element": 2, "value": 250}, {"area_load": {2: 250}}),
        ("All loads", {"value": 150}, {"scale": 1.5}),
        ("Rating", {"element": 5, "value": 10}, {"rating": {5: 10}}),
        ("Open branch", {"element": 2}, {"opened": [2]}),
    ],
)
async def test_what_if_solves_again_and_saves_nothing(console, ramp, kind, fields, change):
    files = {path: path.read_bytes() for path in ramp.rglob("*") if path.is_file()}
    async with console(ramp) as operator:
        await operator.press("end", "enter", "w")
        scenario = operator.app.screen.stored["scenario"]
        await operator.choose("kind", kind)
        for name, value in fields.items():
            await operator.fill(name, value)
        await operator.press("enter")
        assert lumina_app.open_run(ramp).what_if(scenario, **change).reason in banner(operator)
        assert "was ✓ ok ✗ infeasible" in banner(operator)
        assert "not saved" in operator.screen
    assert files == {path: path.read_bytes() for path in ramp.rglob("*") if path.is_file()}


async def test_changes_add_up_a_bad_one_is_refused_and_each_can_be_undone(console, ramp):
    async with console(ramp) as operator:
        await operator.press("end", "enter")
        before = banner(operator)
        await operator.press("w", "0", "enter", "w")
        await operator.choose("kind", "Rating")
        await operator.fill("element", 99)
        await operator.fill("value", 10)
        await operator.press("enter")
        assert "The case has no branch 99" in operator.screen
        await operator.press("up")
        assert operator.app.screen.query_one("#value").value == ""
        await operator.press("5", "0", "enter")
        assert "all loads at 50 %, branch 2 unlimited" in banner(operator)
        assert "v Verify" not in operator.screen
        for _ in range(2):  # faster than they are solved
            operator.app.screen.action_undo()
        await operator.settle()
        assert banner(operator) == before


async def test_all_loads_takes_in_a_bus_set_earlier_and_changes_are_not_lost_unasked(console, ramp):
    async with console(ramp) as operator:
        await operator.press("end", "enter")
        for kind, fields in (("at bus", {"element": 3, "value": 100}), ("All", {"value": 50})):
            await operator.press("w")
            await operator.choose("kind", kind)
            for name, value in fields.items():
                await operator.fill(name, value)
            await operator.press("enter")
        assert "all loads at 50 %, bus 3 at 50 MW" in banner(operator)
        await operator.press("p")
        assert "What-if changes are not saved" in operator.screen
        await operator.press("escape")
        assert "What if:" in banner(operator)
        await operator.press("p", "enter")
        assert "What if:" not in banner(operator)
