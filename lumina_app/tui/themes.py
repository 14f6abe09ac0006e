"""A dark and a light theme. Verdicts take their colours from the theme's named ones."""

from textual.theme import Theme

DARK = Theme(
    name="lumina-dark",
    dark=True,
    primary="#4C9BE8",
    secondary="#B48EF0",
    accent="#FF8A3D",
    warning="#F2C744",
    error="#F5475B",
    success="#3DBE8B",
    foreground="#DDE3EC",
    background="#0F141C",
    surface="#161D28",
    panel="#222C3C",
    variables={
        "text-error": "#FF6B7A",
        "text-accent": "#FF9F5A",
        "text-warning": "#F2D06B",
        "text-success": "#5CCFA0",
        "text-primary": "#74B3F2",
    },
)
LIGHT = Theme(
    name="lumina-light",
    dark=False,
    primary="#1B64B8",
    secondary="#7443C4",
    accent="#D95B00",
    warning="#B58500",
    error="#CE2038",
    success="#12804F",
    foreground="#1B2430",
    background="#FBFCFD",
    surface="#F0F3F7",
    panel="#DCE3EC",
    variables={
        "text-error": "#C0152D",
        "text-accent": "#B84A00",
        "text-warning": "#856200",
        "text-success": "#0E7044",
        "text-primary": "#175AA8",
    },
)
