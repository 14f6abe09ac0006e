"""The table of scenarios, the rankings, and a screening that is stopped."""

import polars as pl
import pytest

import lumina_app
from lumina_app.tui.run.rankings import BUSES, COUNTS
from lumina_app.tui.run.search import Search
from lumina_app.tui.session import Session
from lumina_app.tui.widgets.fields import count
from lumina_engine.results import folder, rankings, record, summarise
from lumina_engine.results.run import Run, recent_runs
from lumina_engine.results.top_elements import SHEDDING, VOLTAGES, top_elements
from lumina_engine.screening.chunk import Chunk

THERMAL = pl.col("families").str.contains("thermal") | (pl.col("cause") == "thermal")


def listed(operator):
    return operator.app.screen.scenarios.table.frame


@pytest.mark.parametrize(
    ("text", "condition"),
    [
        ("Tight INFEASIBLE", pl.col("verdict").is_in(["tight", "infeasible"])),
        ("needs action", pl.col("verdict") == "needs_action"),
        ("flagged branch:2", (pl.col("verdict") != "ok") & (pl.col("outage") == "branch:2")),
        ("thermal", THERMAL),
        ("infeasible, thermal", (pl.col("verdict") == "infeasible") & THERMAL),
        ("5-4", (pl.col("outage") == "branch:5") | (pl.col("worst_branch") == 5)),
        ("intact", pl.col("outage").is_null()),
        ("generator 2", pl.col("outage") == "gen:2"),
        ("CUTS off", pl.col("lost_load_mw") > 0),
    ],
)
def test_the_filter_reads_words(outages, text, condition):
    session = Session.of_run(Run(outages))
    rows = session.results.rows
    found = Search(text=text).apply(session, rows)
    assert 0 < len(found) < len(rows)
    assert found.equals(rows.filter(condition))


@pytest.mark.parametrize(
    ("labels", "text"),
    [
        (["2030-07-01 00:00", "2030-08-01 00:00"], "July"),
        (["2030-07-01 00:00", "2030-08-01 00:00"], "2030-07"),
        (["Gen 5 retired", "Gen 55 retired"], "gen 5 retired"),
        (["Tight budget", "Loose budget"], "Tight budget"),
    ],
)
def test_the_filter_finds_months_and_names(town, labels, text):
    pl.DataFrame({"scenario": labels, "scale": 1.0}).write_csv("loads.csv")
    session = Session.of_run(Run(lumina_app.screen(town, "loads.csv", model="none").folder))
    found = Search(text=text).apply(session, session.results.rows)
    assert found["scenario"].to_list() == labels[:1]


def test_a_clicked_verdict_and_a_typed_one_add_up(ramp):
    session = Session.of_run(Run(ramp))
    found = Search("infeasible", "tight").apply(session, session.results.rows)
    assert set(found["verdict"]) == {"infeasible", "tight"}


def test_a_small_shortfall_does_not_read_as_zero():
    assert count("shed_mw", "Short", "MW", 1).cell({"shed_mw": 0.02})[0] == "0.02"
    assert count("shed_mw", "Short", "MW", 1).cell({"shed_mw": 4e-5})[0] == "0.00004"


@pytest.mark.parametrize("tab", ["Buses", "Branches"])
async def test_a_lines_scenarios_are_as_many_as_its_first_count(console, outages, tab):
    async with console(outages) as operator:
        await operator.tab(tab)
        lines = operator.app.screen.pane.table.frame.to_dicts()
        for line in lines:
            await operator.press("enter")
            assert len(listed(operator)) == next(filter(None, map(line.get, COUNTS)))
            await operator.press("escape", "down")
    assert lines


def test_buses_are_in_the_order_of_the_report(outages):
    run = Run(outages)
    lists = (top_elements(summarise(run), measure)["bus"] for measure in (VOLTAGES, SHEDDING))
    reported = pl.concat(lists).unique(maintain_order=True).to_list()
    assert len(reported) > 2
    assert BUSES.rank(run)["bus"].to_list()[: len(reported)] == reported


async def test_a_branch_is_drawn_where_it_is_worst(console, outages):
    async with console(outages, size=(120, 40)) as operator:
        await operator.tab("Branches")
        for loading in operator.app.screen.pane.table.frame["max_loading_pct"].drop_nulls():
            assert f"✗ {loading:.1f} %" in operator.screen
            await operator.press("down")


async def test_each_limit_is_listed_by_outage(console, outages):
    worst = rankings.contingency_violations(Run(outages)).row(0, named=True)
    async with console(outages) as operator:
        await operator.tab("Problems")
        await operator.press("o")
        for text in (worst["name"], worst["outage_name"], f"{worst['value']:.2f}"):
            assert text in operator.selected
        await operator.press("enter")
        assert listed(operator)["outage"].to_list() == [worst["outage"]] * worst["scenarios"]


async def test_the_worst_outage_of_a_problem_is_named_in_words(console, outages):
    run = Run(outages)
    worst = rankings.problems(run)["worst_outage"][0]
    async with console(outages, size=(140, 24)) as operator:
        await operator.tab("Problems")
        assert dict(run.outage_names.rows())[worst] in operator.selected.split(maxsplit=3)[3]
        assert worst not in operator.screen


async def test_outages_sort_in_the_order_of_their_list(console, outages):
    async with console(outages) as operator:
        await operator.tab("Outages")
        await operator.press("s")
        shown = operator.app.screen.pane.table.frame["outage"].to_list()
    assert shown == [one.name for one in Run(outages).study.contingencies]


async def test_filtering_by_typing_by_key_and_by_mouse(console, ramp):
    verdicts = Run(ramp).scenarios()["verdict"]
    async with console(ramp) as operator:
        await operator.press("/")
        await operator.type("tight")
        assert f"{(verdicts == 'tight').sum()} of 21" in operator.screen
        await operator.type(" (.*")
        assert "No scenario matches" in operator.screen
        await operator.press("escape", "space")
        assert len(listed(operator)) == (verdicts != "ok").sum()
        await operator.click(f"{(verdicts == 'ok').sum()} ok")
        assert set(listed(operator)["verdict"]) == {"ok"}


async def test_sorting_by_a_heading_and_by_key(console, ramp):
    async with console(ramp) as operator:
        await operator.click("Scenario  ")
        assert listed(operator)["scenario"].to_list() == [f"{100 + 2.4 * n:g}%" for n in range(21)]
        await operator.press("S", "end")
        assert "Scenario▼" in operator.screen
        assert operator.selected.split()[2] == "100%"


async def test_a_ranking_leads_to_its_scenarios_and_back(console, ramp):
    broken = Run(ramp).violations().filter(kind="branch", element=3)
    async with console(ramp) as operator:
        await operator.tab("Problems")
        await operator.press("down")
        assert "branch 3" in operator.selected
        await operator.press("enter")
        assert sorted(listed(operator)["row"]) == sorted(broken["row"])
        await operator.press("escape")
        assert "branch 3" in operator.selected
        await operator.tab("Families")
        await operator.press("enter")
        assert set(listed(operator)["verdict"]) == {"infeasible"}


async def test_an_outage_leads_to_its_scenarios(console, outages):
    async with console(outages) as operator:
        await operator.tab("Outages")
        await operator.click("branch 5 (4–5)")
        assert "20.0" in operator.selected.split()  # MW cut off
        await operator.press("enter")
        assert listed(operator)["outage"].to_list() == ["branch:5"] * 2


async def screen_and_stop(operator, gate, rows):
    """Of 160 rows. They are solved in order, since there is no model."""
    gate.rows = rows
    await operator.choose("method", "without the model")
    await operator.fill("steps", 160)
    await operator.press("enter")
    await operator.until(lambda: len(listed(operator)) == rows)
    await gate.stop(operator)
    (run,) = recent_runs()
    return run


async def test_a_stopped_screening_is_partial_and_carries_on(console, town, gate, monkeypatch):
    monkeypatch.setattr(record, "_CHUNK_ROWS", (64, 64))
    async with console(town) as operator:
        run = await screen_and_stop(operator, gate, 96)
        assert "Partial: 96 of 160 saved" in operator.screen
        await operator.tab("Problems")
        assert "Only the 96 saved" in operator.screen
        assert "No limit breaks" not in operator.screen
        gate.rows = 160
        await operator.press("r")
        await operator.waits()
        assert Run(run.folder).complete, operator.news
        assert sorted(listed(operator)["row"]) == list(range(160))


async def test_a_stop_saves_every_row_that_is_shown(console, town, gate):
    async with console(town) as operator:
        run = await screen_and_stop(operator, gate, 32)  # all in one chunk
        assert sorted(listed(operator)["row"]) == list(run.scenarios()["row"]) == list(range(32))

        await operator.press("e")
        await operator.choose("rows", "All the scenarios (32)")
        await operator.fill("path", "partial.csv")
        await operator.press("enter")
        await operator.waits()
        assert len(pl.read_csv("partial.csv")) == 32

        gate.rows = 64
        await operator.press("r")
        await operator.until(lambda: len(listed(operator)) >= 64)
        assert sorted(listed(operator)["row"]) == list(range(64))
        await gate.stop(operator)
        assert "Partial: 64 of 160 saved" in operator.screen


async def test_what_is_saved_can_be_read_while_a_partial_chunk_is_replaced(
    console, town, gate, monkeypatch
):
    monkeypatch.setattr(record, "_CHUNK_ROWS", (64, 64))
    save = folder.save_chunk

    def save_beside_a_reader(place, chunk, *others):
        run = operator.app.screen.session.run()
        folder.chunk_file(place, "scenarios", chunk).unlink(missing_ok=True)  # as saving begins
        assert len(run) == len(run.scenarios())
        save(place, chunk, *others)

    async with console(town) as operator:
        stopped = await screen_and_stop(operator, gate, 96)
        gate.rows = 160
        monkeypatch.setattr(folder, "save_chunk", save_beside_a_reader)
        await operator.press("r")
        await operator.waits()
    assert Run(stopped.folder).complete, operator.news


async def test_the_models_buses_are_ranked_before_the_solver_reaches_them(
    console, town, gate, monkeypatch
):
    hand_out = Chunk._hand_out

    def after_the_model(chunk, rows):  # which needs the threads that the gate holds
        chunk._predictions.result()
        hand_out(chunk, rows)

    monkeypatch.setattr(Chunk, "_hand_out", after_the_model)
    async with console(town) as operator:
        await operator.fill("high", 160)
        await operator.press("enter")
        await operator.until(lambda: "Buses" in operator.screen)
        await operator.tab("Buses")
        await operator.press("o")
        await operator.until(lambda: "nothing here is solved" in operator.screen)
        assert "the solver has yet to reach" in operator.screen
        await gate.stop(operator)
        assert "yet to reach" not in operator.screen
        assert "nothing here is solved" not in operator.screen


async def test_a_prediction_is_never_shown_as_solved(console, town):
    run = lumina_app.screen(town, scale=(1, 1.48, 21), confirm="none")
    async with console(run.folder) as operator:
        assert "21 only predicted" in operator.screen
        assert "predicted" in operator.selected
        assert "148%" in operator.selected
        await operator.press("enter")
        assert "solved just now; the run only predicted" in operator.screen
        await operator.press("escape")
        await operator.tab("Problems")
        assert "only predicted are left out" in operator.screen
        assert "No limit breaks" not in operator.screen
        await operator.tab("Buses")
        assert "nothing here is solved" in operator.screen
        await operator.press("enter")
        assert set(listed(operator)["verdict"]) <= {"infeasible", "tight"}
        await operator.press("escape")
        await operator.press("r")
        await operator.waits()
        assert set(listed(operator)["evidence"]) == {"solved"}
