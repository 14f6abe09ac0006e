"""What the menu launcher runs."""

from lumina_app.desktop.server import serve

serve(print, True)
