"""Getting from nothing to a screened run, and back to it later."""

import json
import math
import re
import shutil
import subprocess
import sys
from pathlib import Path
from threading import Event

import pytest

import lumina_app
from lumina_app.tui.start.request import Request, samples
from lumina_engine.io.samples import find_case, find_sweep
from lumina_engine.results.run import recent_runs
from lumina_engine.study import Options


async def test_a_few_keys_screen_a_sample_and_it_can_be_opened_again(console):
    async with console() as operator:
        await operator.press("down", "down", "down", "enter")
        await operator.waits()
        (run,) = recent_runs()
        counts = f"⚑ {run.count_flagged()} flagged"
        assert run.complete
        assert counts in operator.screen
        assert "✗ infeasible" in operator.selected
    async with console() as operator:
        await operator.click(counts[2:])
        assert counts in operator.screen
        assert not operator.app.jobs


def test_every_sample_is_bundled():
    for _, _, request in samples():
        assert find_case(request.target).is_file()
        assert request.loads is None or find_sweep(request.loads).is_file()


@pytest.mark.parametrize(
    ("loads", "fields", "rows", "sweep"),
    [
        ("A range", {"low": 90, "high": 110, "steps": 5}, 5, "all loads × 0.9 to 1.1"),
        ("area by area", {"count": 12, "spread": 5}, 12, "±5 % by area"),
    ],
)
async def test_the_form_makes_a_sweep(console, town, loads, fields, rows, sweep):
    async with console(town) as operator:
        await operator.choose("loads", loads)
        await operator.choose("method", "without the model")
        for name, value in (fields | {"margin": 7}).items():
            await operator.fill(name, value)
        await operator.press("enter")
        await operator.waits()
    (run,) = recent_runs()
    assert (len(run), run.record.options.margin, run.record.model) == (rows, 7, None)
    assert sweep in run.record.sweep


async def test_the_form_takes_outages_and_leaves_the_loads_as_chosen(console, town):
    async with console(town) as operator:
        await operator.fill("steps", 2)
        await operator.choose("outages", "N-1")
        await operator.fill("floor", 90)
        await operator.fill("ceiling", 110)
        await operator.press("enter")
        assert "“Voltages” is in per unit" in operator.screen
        await operator.fill("floor", 0.9)
        await operator.fill("ceiling", 1.12)
        await operator.press("enter")
        await operator.waits()
        assert "7 outages" in operator.screen
        await operator.press("i")
        assert "3 % more load on the intact grid, 0 % after an outage" in operator.text
        await operator.press("escape", "escape", "o")
        assert "N-1: each branch and generator" in operator.screen
        assert "More options (2 changed)" in operator.screen
    (run,) = recent_runs()
    assert (run.record.scenarios, run.record.options.emergency_voltage) == (2, (0.9, 1.12))


async def test_each_field_of_the_form_sets_its_option(console, town):
    menus = {
        "outages": "N-1",
        "dispatch": "Scheduled:",
        "rating": "C",
        "slack": "reference bus",
        "q-limits": "Ignored",
        "cure": "Only report",
        "costs": "every outage",
        "units": "0 MW",
        "method": "risky",
        "device": "processor",
    }
    fields = {"area": "2, 1", "kv": 100, "margin": 1, "tolerance": 2, "floor": 0.9, "ceiling": 1.1}
    fields |= {"change": 5, "lost": 25, "monitor": "a.mon", "subsystems": "a.sub"}
    async with console(town) as operator:
        form = operator.app.screen
        for menu, label in menus.items():
            await operator.choose(menu, label)
        for name, value in fields.items():
            form.query_one(f"#{name}").value = str(value)
        request = form._request()
    assert request.device == "cpu"
    assert request.options == Options(
        **{"outages": "n-1", "outage_areas": (1, 2), "outage_kv": (100, math.inf), "margin": 1},
        **{"emergency_voltage": (0.9, 1.1), "rating": "c", "relax_pmin": True, "tolerance": 2},
        **{"dispatch": "scheduled", "slack": "single", "q_limits": False, "redispatch": False},
        **{"outage_costs": True, "allow_lost_load": 25, "max_voltage_change": 5},
        **{"monitor": "a.mon", "subsystems": "a.sub", "confirm": "flagged"},
    )


@pytest.mark.parametrize("outages", ["None", "N-1"])
async def test_unfolding_the_other_options_changes_none(console, town, outages):
    async with console(town) as operator:
        await operator.choose("outages", outages)
        folded = operator.app.screen._request()
        await operator.field("margin")
        unfolded = operator.app.screen._request()
    assert (folded.options, folded.device) == (unfolded.options, unfolded.device)


async def test_the_picker_finds_a_case_and_remembers_it(console, town, home):
    Path("grids").mkdir()
    case = town.rename("grids/[red]town.m")
    Path("grids/notes.docx").touch()
    async with console() as operator:
        await operator.press("o", "enter")
        await operator.click("grids/")
        assert "notes.docx" not in operator.screen
        await operator.click("[red]town.m")
        await operator.press("enter")
        await operator.waits()
        assert "✓ 41 ok" in operator.screen
    settings = json.loads((home / "settings" / "console.json").read_text())
    assert settings["recent_files"] == [str(case.resolve())]


async def test_the_picker_takes_paths_as_people_give_them(console, town):
    Path("a b/deep").mkdir(parents=True)
    for name in ("a b/deep/first.m", "a b/wrong.m"):
        Path(name).touch()
    async with console() as operator:
        await operator.press("o", "enter")
        await operator.click("a b/", times=2)
        assert "wrong.m" in operator.screen
        assert "Choose a case" in operator.screen
        await operator.type("deep/")
        await operator.press("enter")
        assert "first.m" in operator.screen
        await operator.type("nowhere/x")
        assert "There is no such folder" in operator.text
        await operator.press("ctrl+u")
        await operator.type(f"'{town.resolve()}'")
        await operator.press("enter")
        assert operator.app.screen.text("case") == str(town.resolve())


@pytest.mark.parametrize("size", [(80, 24), (120, 36)])
async def test_a_refusal_and_the_buttons_stay_in_view_under_all_the_options(console, town, size):
    async with console(town, size=size) as operator:
        await operator.choose("outages", "N-1")
        await operator.fill("watch-area", "north")
        await operator.press("enter")
        assert "The areas must be whole numbers" in operator.text
        assert "Cancel" in operator.screen


async def test_long_entries_can_be_read(console):
    async with console() as operator:
        await operator.press("o")
        await operator.type("folder/" * 12 + "the_end.m")
        await operator.fill("steps", 123456789012)
        assert "the_end.m" in operator.screen
        assert re.search(r"\d{7}", operator.screen)


@pytest.mark.parametrize(
    ("low", "high", "said"),
    [(0.8, 1.2, "Did you mean 80 to 120?"), (-5, 100, "must be from 0 to 10,000 %")],
)
async def test_a_range_is_questioned_in_percent(console, town, low, high, said):
    async with console(town) as operator:
        await operator.fill("low", low)
        await operator.fill("high", high)
        await operator.press("enter")
        assert said in operator.text


async def test_a_saved_run_as_the_case_hides_what_would_be_ignored(console, ramp):
    async with console() as operator:
        await operator.press("o")
        await operator.type(str(ramp))
        assert "opens with its own loads" in operator.screen
        assert "Outages" not in operator.screen
        await operator.press("enter")
        assert "flagged" in operator.screen


@pytest.mark.parametrize("over", ["Browse", "f1"])
async def test_a_dialog_may_be_opened_while_the_files_are_read(console, town, monkeypatch, over):
    release, read = Event(), Request.open
    monkeypatch.setattr(Request, "open", lambda request: release.wait(60) and read(request))
    async with console(town) as operator:
        form = operator.app.screen
        await operator.pilot.click("#go")
        await (operator.pilot.press(over) if over == "f1" else operator.pilot.click(".browse"))
        release.set()
        await operator.settle()
        assert operator.app.screen is not form
        await operator.press("escape")
        await operator.waits()
        assert ("✓ 41 ok" if over == "f1" else "More options") in operator.screen


async def test_recent_runs_can_be_told_apart(console, town):
    for ending, margin in (("north", 1), ("south", 1), ("south", 2)):
        case = shutil.copy(town, f"planning_case_for_the_summer_peak_of_2031_{ending}.m")
        lumina_app.screen(case, margin=margin, model="none")
    async with console(size=(80, 40)) as operator:
        for text, times in (("north", 1), ("south", 2), ("margin 1", 2), ("margin 2", 1)):
            assert operator.screen.count(text) == times


async def test_bad_input_is_explained_and_the_form_keeps_what_was_typed(console, town):
    Path("loads.csv").write_text("scenario,pd_3\nnoon,lots\n")
    async with console(town, "loads.csv") as operator:
        assert "loads.csv" in operator.screen
        assert "lots" in operator.screen
        await operator.fill("margin", "1,5")
        await operator.press("enter")
        assert "The margin has a comma" in operator.screen
        Path("loads.csv").write_text("scenario,pd_3\nnoon,90\n")
        await operator.fill("margin", "1.5")
        await operator.press("enter")
        await operator.waits()
        assert "noon" in operator.selected


async def test_a_case_that_is_not_there_is_told_at_once(console):
    async with console("nowhere.m") as operator:
        assert "There is no such case file" in operator.screen


async def test_a_damaged_run_is_refused_with_its_file(console, ramp):
    (ramp / "scenarios" / "000000.parquet").write_text("spoilt")
    async with console(ramp) as operator:
        shown = operator.text
        assert "missing or damaged" in shown
        assert "--overwrite" not in shown


async def test_a_screening_that_fails_keeps_its_message_in_view(console, town, home):
    home.mkdir()
    (home / "runs").touch()
    async with console(town) as operator:
        await operator.press("enter")
        await operator.waits()
        assert "cannot be saved here" in " ".join(operator.screen.split())


async def test_names_are_never_read_as_markup_or_terminal_codes(console, town):
    label = "[b]x[/i] \x1b[31m"
    Path("[u]loads.csv").write_text(f"scenario,scale\n{label},1.45\n")
    run = lumina_app.screen(town, "[u]loads.csv", model="none")
    async with console(run.folder) as operator:
        assert "[u]loads.csv" in operator.screen
        for keys in ([], ["3"], ["1", "enter"]):
            await operator.press(*keys)
            assert "[b]x[/i]" in operator.screen
            assert "\x1b" not in operator.screen


def test_without_a_terminal_it_names_the_other_commands():
    command = [sys.executable, "-c", "from lumina_app.cli import main; main()"]
    result = subprocess.run(command, input="", capture_output=True, text=True, timeout=60)
    assert result.returncode == 2
    assert "lumina-app screen" in result.stderr


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("app", {"numba", "numpy", "pandapower", "plotext", "polars", "scipy", "torch"}),
        ("run.screen", {"numba", "pandapower", "torch"}),
    ],
)
def test_a_screen_loads_no_heavy_library_that_it_can_do_without(module, heavy):
    code = f"import sys, lumina_app.cli, lumina_app.tui.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not heavy & set(loaded)


def test_a_folder_left_empty_by_a_crash_does_not_block_its_study(town):
    folder = Request(str(town)).open().folder
    folder.mkdir(parents=True)
    assert Request(str(town)).open().folder == folder
