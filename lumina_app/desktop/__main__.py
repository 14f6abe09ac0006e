"""What the menu launcher runs."""

from lumina_app.cli.desktop import desktop

desktop()
