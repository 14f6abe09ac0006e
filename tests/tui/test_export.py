"""The export dialog."""

from pathlib import Path

import polars as pl
import pytest

import lumina_app
from lumina_engine.results.run import Run


async def export(operator, path=None, format=None):
    await operator.press("e")
    if format:
        await operator.choose("format", format)
    if path:
        await operator.fill("path", path)
    await operator.press("enter")
    await operator.waits()


async def test_it_takes_the_flagged_or_the_filtered_and_asks_before_replacing(console, ramp):
    async with console(ramp) as operator:
        for keys in ([], ["space", "space"]):
            await operator.press(*keys)
            await export(operator, "out.csv")
            assert sorted(pl.read_csv("out.csv")["row"]) == sorted(Run(ramp).flagged()["row"])
        assert "Replace it" in operator.screen
        await operator.press("enter")
        await operator.waits()
        assert set(pl.read_csv("out.csv")["verdict"]) == {"infeasible"}
        assert "chosen by the filter “infeasible”" in operator.news


async def test_one_scenario_and_a_bad_name(console, ramp):
    async with console(ramp) as operator:
        await operator.press("enter")
        await export(operator, "out.docx")
        await operator.sees("cannot be exported as .docx")
        await operator.fill("path", "worst.csv")
        await operator.choose("format", "MATPOWER")
        await operator.press("enter")
        await operator.waits()
    assert len(list(Path("worst").glob("*.m"))) == 1


@pytest.mark.parametrize(("format", "ending"), [("Table (.csv)", ""), ("Their loads", "_loads")])
async def test_the_name_that_it_suggests_is_never_that_of_a_file(console, town, format, ending):
    loads = Path(f"town{ending}.csv")
    loads.write_text(content := "scenario,scale\npeak,1.45\n")
    async with console(lumina_app.screen(town, loads, model="none").folder) as operator:
        await export(operator, format=format)
    assert pl.read_csv(f"town{ending}_2.csv")["scenario"].to_list() == ["peak"]
    assert loads.read_text() == content


async def test_the_chosen_format_holds_for_a_bare_name_and_for_a_folder(console, ramp):
    Path("there").mkdir()
    names = {
        "out": "out.csv",
        "v1.2": "v1.2.csv",
        "there": "there/town.csv",
        "new/": "new/town.csv",
    }
    async with console(ramp) as operator:
        for typed, written in names.items():
            await export(operator, typed, "Table (.csv)")
            assert len(pl.read_csv(written)) == Run(ramp).count_flagged()
    assert not list(Path().rglob("*.m"))


async def test_the_order_on_screen_is_kept_and_no_match_exports_nothing(console, ramp):
    async with console(ramp) as operator:
        await operator.click("Scenario  ")
        await operator.press("S")
        await export(operator, "out.csv")
        assert pl.read_csv("out.csv")["row"].equals(Run(ramp).flagged()["row"].reverse())
        await operator.press("/")
        await operator.type("nothing-like-it")
        await operator.press("enter", "e")
        assert "nothing to export" in operator.news
        assert "enter exports" not in operator.screen


async def test_a_table_of_values_has_the_scenarios_that_were_chosen(console, ramp):
    async with console(ramp) as operator:
        await export(operator, format="Each bus's voltage")
    assert set(pl.read_csv("town_voltages.csv")["scenario"]) == set(Run(ramp).flagged()["scenario"])
