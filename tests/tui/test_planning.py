"""Hosting capacity, transfers, remedies and comparisons."""

from pathlib import Path

import polars as pl

import lumina_app
from lumina_engine.planning import CapacityRun, shown_mw
from lumina_engine.results.run import Run


def answers(operator):
    return CapacityRun(operator.app.screen.session.folder)


async def test_hosting_capacity_is_ranked_drawn_and_mapped(console, ramp):
    async with console(ramp, size=(100, 40)) as operator:
        await operator.press("h")
        await operator.type("3, 99")
        await operator.press("enter")
        assert "99" in operator.text.partition("curtailed")[2]
        await operator.fill("at", "3, 5")
        await operator.fill("size", 20)
        await operator.press("enter")
        await operator.waits()
        best, worst = answers(operator).ranking().to_dicts()
        assert operator.selected.split()[1:3] == [str(best["bus"]), shown_mw(best["firm_mw"])]
        assert f"{best['name']}: MW taken in at least" in operator.screen
        await operator.press("e")
        await operator.fill("path", "ranking.csv")
        await operator.press("enter")
        await operator.waits()
        assert pl.read_csv("ranking.csv")["bus"].to_list() == [best["bus"], worst["bus"]]
        await operator.tab("Map")
        assert f"{worst['name']} · {shown_mw(worst['firm_mw'])} MW" in operator.screen
        await operator.press("enter")
        assert operator.app.screen.scenarios.table.frame["row"].to_list() == [worst["row"]]
        await operator.press("escape", "escape")
        await operator.click("Hosting capacity for load at 2 buses")
        assert best["name"] in operator.selected


async def test_a_transfer(console, ramp):
    async with console(ramp) as operator:
        await operator.press("h")
        await operator.choose("question", "A transfer")
        await operator.fill("source", "bus:1")
        await operator.fill("sink", "bus:2")
        await operator.press("enter")
        await operator.waits()
        assert answers(operator).headline in operator.text
        await operator.press("V")
        await operator.waits()
        assert "✓ confirmed" in operator.selected


async def test_remedies_are_listed_and_compared_with_the_run(console, ramp):
    async with console(ramp) as operator:
        await operator.press("u")
        await operator.waits()
        infeasible = len(Run(ramp).flagged().filter(verdict="infeasible"))
        assert f"all {infeasible} infeasible scenarios" in operator.text
        await operator.tab("Summary")
        assert operator.line("infeasible  ").split()[1:3] == [str(infeasible), "0"]


async def test_a_run_is_compared_with_an_earlier_one_either_way(console, town):
    before = lumina_app.screen(town, scale=(1.3, 1.48, 4), model="none")
    town.write_text(town.read_text().replace("110 155", "300 300"))
    after = lumina_app.screen(town, scale=(1.3, 1.48, 4), model="none")
    cured = len(lumina_app.compare(before, after).cured)
    async with console(after.folder) as operator:
        await operator.press("d", "enter")
        assert f"{cured} cured" in operator.screen
        assert "110 → 300" in operator.screen
        await operator.press("e", "enter")
        await operator.waits()
        assert f"{cured} cured" in Path("town_comparison.html").read_text(encoding="utf-8")
        await operator.press("b")
        await operator.tab("Scenarios")
        assert operator.screen.count("newly flagged") == cured > 0
