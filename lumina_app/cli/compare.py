"""`lumina-app compare`: what changed between two runs."""


def compare() -> None:
    """Show what became flagged, what was cured and which elements moved."""
