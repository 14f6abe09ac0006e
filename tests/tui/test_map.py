"""The map of a run and of a scenario."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual import events

import lumina_app
from lumina_app.tui.map.geometry import Geometry, Viewport
from lumina_app.tui.map.layer import Layer, bands
from lumina_app.tui.map.picture import FIRST_MARK, draw
from lumina_app.tui.words import Mark
from lumina_engine.results import Run, rankings


def grid(positions, ends, dc_ends=()):
    positions, ends = np.array(positions, float), np.array(ends, int).reshape(-1, 2)
    kinds = ["bus"] * len(positions) + ["branch"] * len(ends)
    numbers = np.r_[: len(positions), : len(ends)] + 1
    elements = pl.DataFrame({"kind": kinds, "element": numbers, "place": np.arange(len(kinds))})
    elements = elements.with_columns(name=pl.format("{} {}", "kind", "element"))
    dc_ends = np.array(dc_ends, int).reshape(-1, 2)
    return Geometry(positions, ends, np.ones(len(ends), bool), numbers, elements, True, dc_ends)


def marked(kind, elements):
    lines = pl.DataFrame({"kind": kind, "element": elements, "reading": ""})
    return Mark("✗", "breaks", "error"), lines


def text(picture):
    return "\n".join("".join(map(chr, line)) for line in picture.letters)


def selection(operator):
    return operator.screen.splitlines()[-2]


def test_one_bus_in_trouble_shows_among_ten_thousand():
    random = np.random.default_rng(0)
    geometry = grid(random.random((10_000, 2)), random.integers(0, 10_000, (2_000, 2)))
    picture = draw(Layer.of(geometry, [marked("bus", [777])]), Viewport(geometry, (80, 18)), None)
    assert text(picture).count("✗777") == 1
    assert set(picture.places[picture.inks == FIRST_MARK]) == {776}


@given(
    st.floats(1, 500), st.floats(-90, 90), st.floats(-30, 30), st.integers(0, 90), st.integers(0, 9)
)
def test_any_view_is_drawn_and_zooming_keeps_what_is_under_the_pointer(zoom, x, y, width, height):
    geometry = grid([(0, 0), (1, 0), (1, 1), (0.5, 0.5)], [(0, 1), (1, 2), (2, 0), (3, 3)])
    viewport = Viewport(geometry, (width, height), zoom).panned(np.array([x, y]))
    layer = Layer.of(geometry, [marked("branch", [3])])
    assert draw(layer, viewport, 3).letters.shape == (height, width)
    middle = np.array([0.5, 0.5])
    before = viewport.dots(middle)
    assert viewport.zoomed(1.02, before / [2, 4]).dots(middle) == pytest.approx(before, abs=1e-6)


def test_a_branch_that_only_crosses_the_view_is_drawn():
    geometry = grid([(0, 0), (1, 0)], [(0, 1)])
    picture = draw(Layer.of(geometry, []), Viewport(geometry, (40, 9), 50), None)
    assert text(picture).splitlines()[4] == "⠉" * 40


def test_a_dense_map_shows_its_lower_voltages_only_when_zoomed_in():
    positions = np.mgrid[:50, :50].reshape(2, -1).T / 49
    geometry = grid(positions, [(1275, 1325), (1276, 1326)])
    geometry.backbone[0] = False
    for zoom, drawn in ((1, {2501}), (4, {2500, 2501})):
        picture = draw(Layer.of(geometry, []), Viewport(geometry, (80, 24), zoom), None)
        assert set(picture.places[picture.places >= 2500]) == drawn


def test_a_dc_line_is_dashed():
    geometry = grid([(0, 0), (1, 0)], [], dc_ends=[(0, 1)])
    picture = draw(Layer.of(geometry, []), Viewport(geometry, (42, 9), 50), None)
    assert "⠈⠉ " * 13 in text(picture).splitlines()[4]


def test_bands_keep_equal_values_together():
    frame = pl.DataFrame({"bus": range(6), "price": [30, 30, 30, 30, 20, None]}, strict=False)
    grades = bands(frame.cast({"price": float}), "price", "$/MWh", 0, "high")
    assert [(mark.word, len(lines)) for mark, lines in grades] == [("30", 4), ("20 $/MWh", 1)]


async def test_a_runs_map_leads_from_the_worst_branch_to_its_scenarios(console, ramp):
    worst = rankings.branches(Run(ramp)).row(0, named=True)
    async with console(ramp) as operator:
        await operator.tab("Map")
        await operator.click("Loading")
        assert worst["name"] in selection(operator)
        assert f"×{worst['violations']}, to {worst['max_loading_pct']:.1f} %" in selection(operator)
        await operator.press("enter")
        assert f"{worst['violations']} of 21" in operator.screen
        await operator.press("escape")
        assert worst["name"] in selection(operator)


async def test_search_click_wheel_and_keys(console, ramp):
    async with console(ramp) as operator:
        await operator.tab("Map")
        canvas = operator.app.screen.pane.panel.canvas
        for typed, found in (("4", "bus 4"), ("5-4", "branch 5"), ("branch 1", "branch 1 ")):
            await operator.press("/")
            await operator.type(typed)
            await operator.press("enter")
            assert found in selection(operator)
        await operator.click("•1")
        assert "bus 1" in selection(operator)
        whole = operator.screen
        canvas.post_message(events.MouseScrollUp(canvas, 5, 5, 0, 0, 0, False, False, False))
        await operator.press("plus", "right")
        assert canvas.viewport.zoom == pytest.approx(2.8)
        assert operator.screen != whole
        await operator.press("0")
        assert operator.screen == whole


async def test_predicted_trouble_has_its_own_sign(console, town):
    async with console(
        lumina_app.screen(town, scale=(1, 1.48, 21), confirm="none").folder
    ) as operator:
        await operator.tab("Map")
        assert "○ only predicted" in operator.screen
        assert "✗" not in operator.screen
        await operator.press("enter")
        assert "predicted" in operator.selected


async def test_outages_on_the_runs_map_and_on_a_scenarios(console, outages):
    async with console(outages, size=(140, 40)) as operator:
        await operator.tab("Map")
        await operator.press(*"mmmm")
        await operator.press("/")
        await operator.type("branch 2")
        await operator.press("enter", "enter")
        assert set(operator.app.screen.scenarios.table.frame["outage"]) == {"branch:2"}
        await operator.press("enter")
        await operator.tab("Map")
        assert "open" in operator.line("╳  branch 2")
        for layer in ("Voltage", "Loading", "Price", "Trouble"):
            await operator.press("m")
            assert operator.app.screen.pane.panel.chosen == layer
        await operator.press("enter")
        assert operator.app.screen.pane.label == "Diagram"


async def test_a_collapse_is_marked_and_never_reads_as_all_well(console, town):
    options = {"dispatch": "scheduled", "redispatch": False, "model": "none"}
    run = lumina_app.screen(town, scale=(8, 9, 2), **options)
    weakest = f"▼ bus {run.scenarios()['worst_bus'][0]}"
    async with console(run.folder) as operator:
        await operator.tab("Problems")
        assert "The 2 with no power flow" in operator.screen
        await operator.tab("Map")
        assert f"{weakest} · collapses ×2" in selection(operator)
        await operator.press("enter", "enter")
        assert "no limit can be checked" in operator.screen
        await operator.tab("Map")
        assert weakest in selection(operator)
