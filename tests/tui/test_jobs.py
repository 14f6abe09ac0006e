"""Verifying and fine-tuning, and how any job runs in the background."""

from threading import Event

import psutil
import pytest

import lumina_app
from lumina_app.tui.app import LuminaApp
from lumina_engine.results.run import Run, recent_runs


def workers():
    commands = {
        child: child.as_dict(["cmdline"])["cmdline"] for child in psutil.Process().children()
    }
    return [
        child
        for child, words in commands.items()
        if words and words[-1].endswith(".worker_process")
    ]


async def fine_tune(operator, minutes):
    await operator.press("f")
    await operator.type(str(minutes))
    await operator.press("enter")
    await operator.until(lambda: workers() or not operator.app.jobs)


async def test_verification_marks_rows_and_is_saved(console, ramp):
    async with console(ramp) as operator:
        await operator.press("end", "enter", "v")
        await operator.waits()
        await operator.tab("Checks")
        assert "pandapower: ✓ confirmed" in operator.screen
        assert "Side by side" in operator.screen
        assert len(Run(ramp).verification()) == 1
        await operator.press("escape", "V")
        await operator.waits()
        assert f"{Run(ramp).count_flagged()} ✓ confirmed" in operator.news
    async with console(ramp) as operator:
        assert "✓ confirmed" in operator.selected
        await operator.press("enter")
        await operator.tab("Checks")
        await operator.sees("Side by side")


@pytest.mark.parametrize("name", ["Screening", "Verifying", "Fine-tuning", "Exporting"])
async def test_a_job_that_was_stopped_by_going_back_can_start_again(console, ramp, name):
    release, order = Event(), []

    def slow(job):
        release.wait(60)
        order.append(f"first, cancelled: {job.cancelled}")

    async with console(ramp) as operator:
        app = operator.app
        app.jobs.start(name, app.screen, slow, order.append)
        await operator.press("escape", "enter")
        assert "Try a sample" in operator.screen
        app.jobs.start(name, app.screen, lambda job: "second", order.append)
        release.set()
        await operator.waits()
    assert order == ["first, cancelled: True", "second"]


async def test_a_crash_leaves_its_traceback(home):
    with pytest.raises(ZeroDivisionError):
        async with LuminaApp().run_test() as pilot:
            pilot.app.call_later(lambda: 1 / 0)
            await pilot.pause()
    assert "ZeroDivisionError" in (home / "settings" / "last-fault.txt").read_text()


async def test_the_prediction_stands_beside_the_solution(console, town):
    run = lumina_app.screen(town, scale=(1, 1.1, 9))
    async with console(run.folder, size=(100, 40)) as operator:
        await operator.tab("Model")
        assert "Model: foundation" in operator.screen
        assert "Cost gap" in operator.screen
        await operator.press("1", "enter")
        await operator.tab("Checks")
        row = operator.app.screen.stored
        cost = operator.line("Cost ($/h)")
        assert cost.split()[-2:] == [f"{row[name]:,.0f}" for name in ("predicted_cost", "cost")]
        assert "Generator 1 (MW)" in operator.screen


async def test_fine_tuning_draws_curves_and_compares(console, ramp, home):
    async with console(ramp, size=(120, 48)) as operator:
        await fine_tune(operator, 0.05)
        await operator.waits()
        for text in ("Error (loss)", "Violation", "Before → after"):
            assert text in operator.screen
        kept = [model.stem for model in (home / "models").iterdir()]  # it depends on the clock
        assert ("Press r to screen again" in operator.screen) == bool(kept)
        await operator.press("r")
        await operator.waits()
    assert [recent_runs()[0].record.model] == (kept or ["foundation"])


async def test_a_worker_is_stopped_by_a_key_is_missed_if_it_dies_and_ends_with_the_app(
    console, ramp, home
):
    async with console(ramp) as operator:
        await fine_tune(operator, 5)
        await operator.press("x")
        await operator.sees("Stopped. The model is as it was")
        assert not workers()

        await fine_tune(operator, 5)
        workers()[0].kill()
        await operator.sees("it was killed")

        await fine_tune(operator, 5)
        last = workers()
        await operator.press("q")
        assert "Still under way: fine-tuning" in operator.screen
        operator.app.simulate_key("enter")
        await operator.until(lambda: operator.app.return_code == 0, settle=False)
    assert not psutil.wait_procs(last, timeout=30)[1]
    assert not list((home / "models").iterdir())


async def test_a_row_that_is_shown_but_not_saved_cannot_be_verified_yet(console, ramp):
    async with console(ramp) as operator:
        session = operator.app.screen.session  # as while its chunk is still being solved:
        session.is_running, session.complete, session.whole_chunks = True, False, []
        await operator.press("v")
        await operator.waits()
        assert "That is not saved yet" in operator.news
