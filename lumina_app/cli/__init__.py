"""The command line. It presents what the engine finds, and imports the engine only when asked."""

from lumina_app.cli.app import main

__all__ = ["main"]
