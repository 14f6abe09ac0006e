"""The application: its themes, its settings and the keys that work everywhere."""

import time
from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar

from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.driver import Driver
from textual.screen import Screen

from lumina_app.tui import pacing, themes
from lumina_app.tui.background import Jobs, record_fault
from lumina_app.tui.keys import described_keys
from lumina_app.tui.settings import Settings
from lumina_app.tui.start.screen import StartScreen
from lumina_app.tui.widgets import sized
from lumina_app.tui.widgets.dialog import Confirm
from lumina_app.tui.widgets.frame import TabbedScreen
from lumina_app.tui.words import lines


class LuminaApp(App[None]):
    TITLE = "Lumina"
    CSS_PATH = "app.tcss"
    HORIZONTAL_BREAKPOINTS, VERTICAL_BREAKPOINTS = sized.ACROSS, sized.DOWN
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "question_mark,f1", "help", "Help", show=False, tooltip="Keys, verdicts and terms."
        ),
        Binding("t", "toggle_dark", "Light or dark", show=False, tooltip="Switch the theme."),
        Binding("q", "quit", "Quit", show=False, tooltip="Runs are saved as they go."),
        Binding("ctrl+q", "quit", show=False, priority=True),
        Binding(
            "ctrl+p",
            "command_palette",
            "Commands",
            show=False,
            priority=True,
            tooltip="Search everything that can be done here.",
        ),
    ]

    def __init__(
        self,
        target: str | None = None,
        loads: str | None = None,
        driver: type[Driver] | None = None,
    ) -> None:
        super().__init__(driver)
        self.animation_level = "none"
        self.settings, self.jobs = Settings.load(), Jobs()
        self.forms: dict[str, dict[str, str]] = {}
        self._target, self._loads = target, loads
        self._last_input = time.monotonic()
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        known = self.settings.theme in self.available_themes
        self.theme = self.settings.theme if known else themes.DARK.name

    def get_default_screen(self) -> Screen[Any]:
        return StartScreen(self._target, self._loads)

    def on_mount(self) -> None:
        self.watch(self, "theme", self._keep_theme, init=False)
        if self.is_web:
            self.watch(self, "theme", self._colour_the_window)
        self.set_interval(pacing.LULL_SECONDS, lambda: pacing.collect_in_a_lull(self._last_input))
        if self.settings.problem:
            self.notify(lines(self.settings.problem), severity="warning", markup=False)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent):
            self._last_input = time.monotonic()
        await super().on_event(event)

    def on_app_blur(self, event: events.AppBlur) -> None:
        """The focus stays where it is. A desktop window starts blurred, and would take no keys."""
        event.prevent_default()

    def on_unmount(self) -> None:
        self.jobs.cancel()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for node, binding in described_keys(screen):
            if binding.action != "command_palette":
                title = f"{binding.description}  ({self.get_key_display(binding)})"
                run = partial(self.run_action, binding.action, node)
                yield SystemCommand(title, binding.tooltip, run)
        if isinstance(screen, TabbedScreen):
            for number, pane in enumerate(screen.panes, 1):
                title = f"Go to {pane.label}  ({number})"
                yield SystemCommand(title, "Show that tab.", partial(screen.action_tab, number))
        yield SystemCommand("Theme", "Choose from all the themes.", self.action_change_theme)

    def action_help(self) -> None:
        from lumina_app.tui.help import HelpScreen

        if not isinstance(self.screen, HelpScreen):
            self.push_screen(HelpScreen(self.screen))

    def action_toggle_dark(self) -> None:
        self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name

    async def action_quit(self) -> None:
        if self.jobs.at_work and not isinstance(self.screen, Confirm):
            self.push_screen(Confirm.stopping(self.jobs.at_work, "quit", self.exit))
        else:
            self.exit()

    def _keep_theme(self, name: str) -> None:
        self.settings.change(theme=name)

    def _colour_the_window(self) -> None:
        """OSC 11 sets the terminal's own background, which shows around its cells."""
        if self._driver:
            self._driver.write(f"\x1b]11;{self.current_theme.background or '#000000'}\x07")

    def _handle_exception(self, error: Exception) -> None:
        """A desktop window has no terminal in which a crash's traceback would stay."""
        record_fault(error)
        super()._handle_exception(error)
