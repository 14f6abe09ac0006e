"""The model: how far it can be trusted on this case, and fine-tuning it."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalScroll
from textual.content import Content
from textual.widgets import Button, Input, Label, Static

from lumina_app.tui.background import Job, Lane
from lumina_app.tui.messages import note_here
from lumina_app.tui.session import Session
from lumina_app.tui.widgets.chart import Canvas, Chart
from lumina_app.tui.widgets.dialog import Dialog, Section, Sections, buttons, labelled
from lumina_app.tui.widgets.frame import Pane, app_of
from lumina_app.tui.widgets.inputs import Number
from lumina_app.tui.words import Tone, lines, toned
from lumina_engine.errors import InputError

if TYPE_CHECKING:
    from lumina_engine.surrogate import Finished, Progress

FINE_TUNING = "Fine-tuning"
FINE_TUNE_HELP = "Train the model on this case, in the background."


class ModelPane(Pane):
    HELP = (
        "The model estimates the risk of each scenario or outage, so that the riskiest are solved "
        "first. Solved verdicts never depend on it. Fine-tuning teaches it this study; the result "
        "is tried on scenarios that it has not seen, and kept only if it is better."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "screen.fine_tune", "Fine-tune", tooltip=FINE_TUNE_HELP)
    ]

    def __init__(self, session: Session) -> None:
        super().__init__("Model")
        self._session = session
        self._trust: list[Section] | None = None
        self._tuning: list[Section] = []
        self._measuring = Lane(
            self, lambda problem: self._trusted([Section("Model", text=problem)])
        )
        self.steps: list[Progress] = []

    def compose(self) -> ComposeResult:
        with HorizontalGroup(id="curves"):
            yield Chart("loss")
            yield Chart("violation")
        yield VerticalScroll(Sections())

    def fill(self) -> None:
        if self._trust is None:
            self._trusted([Section("Model", text="Trying the model on this case…")])
            self._measuring.submit(self._measure, self._trusted)
        self._write()

    def ask_to_fine_tune(self) -> None:
        if FINE_TUNING not in app_of(self).jobs:
            self.app.push_screen(_Budget("Fine-tune the model on this case"), self._start)

    def _trusted(self, sections: list[Section]) -> None:
        self._trust = sections
        self._write()

    def _write(self) -> None:
        agreement = Section("In this run", text=self._session.results.agreement or "")
        self.query_one(Sections).show([*self._tuning, *(self._trust or ()), agreement])

    def _measure(self) -> list[Section]:
        from lumina_engine.screening import outage_setup
        from lumina_engine.surrogate import reliability_report, resolve_model

        study, used = self._session.study, self._session.record.model
        choice = study.options.model
        model = resolve_model(study.intact, None if choice == "none" else choice)
        trust = reliability_report(model, study.intact, study.sweep, outages=outage_setup(study))
        about = model.description
        if model.name != used:
            about += f"\nThis run was screened with {used or 'the solver alone'}."
        return [
            Section(f"Model: {model.name}", text=about),
            Section("How far it can be trusted here", text=f"{trust.headline} {trust.advice}"),
            Section("Measured against the solver", trust.facts),
        ]

    def _start(self, minutes: float | None) -> None:
        if minutes:
            self.steps = []
            self._report("Starting…")
            work = partial(self._train, minutes)
            app_of(self).jobs.start(FINE_TUNING, self.screen, work, self._finish, self._report)

    def _train(self, minutes: float, job: Job) -> "Finished | None":
        from lumina_engine.screening import fine_tuning
        from lumina_engine.surrogate import Failed, Finished, Progress

        study, finished = self._session.study, None
        tuning = fine_tuning(study, study.sweep, minutes)
        job.on_cancel(tuning.cancel)
        for event in tuning:
            if isinstance(event, Progress):
                job.fraction, job.status = event.fraction, f"{100 * event.fraction:.0f} %"
                job.post(self._advance, event)
            elif isinstance(event, Failed):
                raise InputError(event.message)
            elif isinstance(event, Finished):
                finished = event
        return finished

    def _advance(self, step: "Progress") -> None:
        if FINE_TUNING in app_of(self).jobs:
            self._report(f"{step.stage}. You can go on working; x stops it.")
        if step.loss is not None:
            self.steps = [*self.steps, step]
            self.query_one("#curves").display = True
            self.query_one("#loss", Chart).draw(
                partial(_curve, self.steps, "loss", "Error (loss)", "primary")
            )
            self.query_one("#violation", Chart).draw(
                partial(_curve, self.steps, "violation", "Violation of the physics", "accent")
            )

    def _finish(self, finished: "Finished | None") -> None:
        if finished is None:
            self._report("Stopped. The model is as it was.")
            return
        message = note_here(finished.message) + " Press r to screen again with it." * finished.kept
        changes = [(label, f"{before} → {after}") for label, before, after in finished.comparison]
        self._report(message, changes)
        if not (self.display and self.screen.is_active):
            self.notify(lines(message), title=FINE_TUNING, timeout=10, markup=False)
        if finished.kept:
            self._measuring.submit(self._measure, self._trusted)

    def _report(self, text: str, changes: Sequence[tuple[str, str]] = ()) -> None:
        self._tuning = [Section(FINE_TUNING, text=text), Section("Before → after", changes)]
        self._write()


def _curve(
    steps: list["Progress"], name: str, title: str, tone: Tone, canvas: Canvas
) -> Content | str:
    known = [(100 * step.fraction, value) for step in steps if (value := getattr(step, name))]
    x, y = np.array([point for point in known if np.isfinite(point[1])]).reshape(-1, 2).T
    if not len(x):
        return ""
    heights = np.log10(y)
    canvas.line(x, heights, tone)
    canvas.x_axis(0, 100, "{:.0f} %".format)
    canvas.y_axis(
        heights.min(), heights.max(), lambda height: f"{10**height:.1e}".replace("e-0", "e-")
    )
    return toned(title, bold=True) + toned(f"  {y[-1]:.2g}", tone)


class _Budget(Dialog[float]):
    AUTO_FOCUS = "Input"
    hint = "enter starts · esc cancels"

    def body(self) -> ComposeResult:
        yield Static(
            "The model learns from scenarios like this run's, in the background and on the GPU if "
            "there is one. It is kept only if it gets better. Solved verdicts do not change."
        )
        yield labelled("Train for", Number("The time", "3"), Label("minutes"), id="budget")
        yield Static(id="message")
        yield buttons("Fine-tune")

    @on(Input.Submitted)
    @on(Button.Pressed, "#go")
    def _go(self) -> None:
        try:
            minutes = self.query_one(Number).real()
        except InputError as error:
            self.say(str(error))
            return
        if minutes > 0:
            self.dismiss(minutes)
        else:
            self.say("The time must be above zero.")
