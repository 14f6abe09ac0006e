"""The theme's colours, for widgets that draw their own cells."""

from typing import get_args

from rich.style import Style
from textual.color import Color
from textual.widget import Widget

from lumina_app.tui.words import Tone


def palette(widget: Widget) -> dict[Tone, Color]:
    theme = widget.app.theme_variables
    foreground, background = Color.parse(theme["foreground"]), Color.parse(theme["background"])
    plain: dict[Tone, Color] = {"": foreground, "muted": background.blend(foreground, 0.62)}
    if background.ansi is not None:  # the terminal's own colours, which may be light or dark
        plain["muted"] = Color(128, 128, 128)
    return {tone: plain.get(tone) or Color.parse(theme[f"text-{tone}"]) for tone in get_args(Tone)}


def rich_styles(widget: Widget) -> dict[Tone, Style]:
    return {tone: Style(color=color.rich_color) for tone, color in palette(widget).items()}
