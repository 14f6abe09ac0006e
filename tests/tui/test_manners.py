"""Help, the palette, settings, and the manual."""

import ast
import re
from pathlib import Path

import pytest

from lumina_app.tui import messages, words
from lumina_app.tui.keys import described_keys
from lumina_app.tui.settings import Settings
from lumina_app.tui.widgets.tones import palette
from lumina_engine.errors import InputError
from lumina_engine.remedy import WithRemedy
from lumina_engine.study import columns

ROOT = Path(__file__).parents[2]


async def test_help_explains_every_verdict_family_and_cause(console, ramp):
    async with console(ramp) as operator:
        await operator.click("Help")
        text = operator.app.screen.query_one("Sections").render().plain
    for kinds in (columns.VERDICT, columns.FAMILY, columns.CAUSE):
        for name in kinds.categories:
            assert name in text or name.replace("_", " ") in text


async def test_the_palette_runs_a_command(console, ramp):
    async with console(ramp) as operator:
        await operator.press("ctrl+p")
        await operator.type("go to branches")
        await operator.sees("Show that tab")
        await operator.press("enter")
        assert "branch 2 (1–3)" in operator.selected


async def test_the_theme_and_the_charts_are_remembered(console, ramp):
    async with console(ramp) as operator:
        await operator.press("t", "c")
    async with console(ramp) as operator:
        assert not operator.app.current_theme.dark
        assert "Headroom (+)" not in operator.screen


@pytest.mark.parametrize("stored", ["{", "[]", '{"format": 99, "theme": "later"}'])
def test_settings_that_cannot_be_read_are_left_alone(home, stored):
    path = home / "settings" / "console.json"
    path.parent.mkdir(parents=True)
    path.write_text(stored)
    settings = Settings.load()
    settings.change(charts=False)
    assert str(path) in settings.problem
    assert path.read_text() == stored


def test_one_window_keeps_what_another_has_saved(town):
    first, second = Settings.load(), Settings.load()
    first.change(theme="lumina-light")
    first.remember(str(town))
    second.change(charts=False)
    second.remember(__file__)
    assert Settings.load() == Settings("lumina-light", False, [__file__, str(town.resolve())])


async def test_the_terminals_own_colours_leave_the_axes_visible(console):
    async with console() as operator:
        for name in (name for name in operator.app.available_themes if "ansi" in name):
            operator.app.theme = name
            await operator.settle()
            assert 0.3 < palette(operator.app.screen)["muted"].brightness < 0.7
        assert "ansi" in operator.app.theme


async def test_help_opens_over_the_form_and_dialogs_close_by_mouse(console):
    async with console() as operator:
        await operator.press("o", "f1")
        assert "Case is the grid" in operator.screen
        await operator.click("Close  ")
        await operator.click("Browse")
        assert "Choose a case" in operator.screen
        await operator.click("Cancel")
        assert "More options" in operator.screen


def test_no_two_verdicts_share_a_sign():
    assert len({mark.sign for mark in words.VERDICTS.values()}) == len(columns.VERDICT.categories)


async def test_the_manual_lists_every_key(console, ramp):
    manual = (ROOT / "docs" / "console.md").read_text(encoding="utf-8")
    async with console(ramp) as operator:
        for keys in ([], ["2"], ["1", "enter"]):
            await operator.press(*keys)
            for _, binding in described_keys(operator.app.screen):
                shown = operator.app.get_key_display(binding)
                assert f"`{binding.key}`" in manual or f"`{shown}`" in manual


async def test_the_manuals_example(console):
    manual = (ROOT / "docs" / "console.md").read_text(encoding="utf-8")
    command, shown = re.findall(r"```\w+\n(.*?)```", manual, re.DOTALL)[:2]
    async with console(*command.split()[1::2]) as operator:
        await operator.waits()
        assert set(shown.splitlines()) - {""} <= set(operator.screen.splitlines())


def test_every_remedy_that_is_reworded_is_one_that_the_engine_gives():
    """Else a new wording in the engine would leave a command line's option on the screen."""
    texts = [
        node.value
        for path in (ROOT / "engine").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    assert set(messages._REMEDIES) - set(texts) == set()


def test_an_option_becomes_a_field_and_a_remedy_that_has_none_is_left_out():
    refusal = InputError("--margin is not a--b.", "Give --rating.", "my --margin.csv")
    assert messages.refusal_here(refusal) == "my --margin.csv: “Margin” is not a--b. Give “Rating”."
    assert messages.note_here(WithRemedy("It is slow.", "Give --scheduler.")) == "It is slow."
    assert messages.note_here("Line --rating is open.") == "Line --rating is open."


async def test_a_form_has_every_field_that_a_message_may_name(console, ramp, town):
    Path("mine.csv").write_text("Case,Nord,Sud\nlow,90,50\n")
    async with console(town, "mine.csv") as operator:
        labels = {str(label.content) for label in operator.app.screen.query("Label")}
    async with console(ramp) as operator:
        for keys in (["h"], ["escape", "escape", "o"]):
            await operator.press(*keys)
            await operator.field("margin" if "o" in keys else "size")
            labels |= {str(label.content).strip() for label in operator.app.screen.query("Label")}
    assert set(messages.CAPTIONS.values()) <= labels
