"""One scenario, and what a change would do to it."""

import pytest

import lumina_app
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
        await operator.press("o", "4")
        assert "limits held" in banner(operator)
        assert "▲ 100.0" in operator.selected


async def test_an_outage_shows_the_flows_before_and_after_re_dispatch(console, outages):
    row = lumina_app.open_run(outages).flagged().filter(verdict="needs_action").row(-1, named=True)
    async with console(outages) as operator:
        await operator.press("/")
        await operator.type(f"needs action {row['outage']}")
        await operator.press("enter", "enter", "4")
        assert f"✗ {row['before_loading_pct']:.1f}" in operator.selected
        await operator.press("o")
        assert "after re-dispatch" in banner(operator)
        assert "✗" not in operator.selected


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


@pytest.mark.parametrize(
    ("kind", "fields", "change"),
    [
        ("Load at bus", {"element": 3, "value": 170}, {"bus_load": {3: 170}}),
        ("Load of area", {"element": 2, "value": 250}, {"area_load": {2: 250}}),
        ("All loads", {"value": 130}, {"scale": 1.3}),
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
        await operator.press("w", "0", "enter")
        await operator.fill("element", 99)
        await operator.press("enter")
        assert "The case has no branch 99" in operator.screen
        await operator.press("up")
        await operator.fill("value", 50)
        await operator.press("enter", "escape")
        assert "all loads at 50 %, branch 2 unlimited" in banner(operator)
        assert "v Verify" not in operator.screen
        await operator.press("u", "u")
        assert banner(operator) == before
