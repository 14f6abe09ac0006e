"""The classes by which the style sheet adapts a screen to the terminal's size."""

from typing import TypeVar

from textual import events
from textual.screen import Screen

Answer = TypeVar("Answer")
ACROSS, DOWN = [(0, "-narrow"), (120, "-wide")], [(0, "-short"), (36, "-tall")]


class StyledOnce(Screen[Answer]):
    """Textual would style a screen as it mounts, as it is shown, and once it has a size."""

    def __init__(self) -> None:
        super().__init__()
        for cells, classes in zip(self.app.size, (ACROSS, DOWN), strict=True):
            self.add_class([name for least, name in classes if cells >= least][-1], update=False)

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        event.refresh_styles = False
