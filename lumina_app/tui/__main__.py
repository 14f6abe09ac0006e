"""What the desktop window runs."""

from lumina_app.tui import launch

launch()
