"""The footer, the palette and the help all list the same bindings."""

from collections.abc import Iterator
from typing import Any

from textual.binding import Binding
from textual.dom import DOMNode
from textual.screen import Screen


def described_keys(screen: Screen[Any]) -> Iterator[tuple[DOMNode, Binding]]:
    """What can be done now, nearest the focus first. A key with no tooltip explains itself."""
    seen = set()
    for node, binding, enabled, tooltip in screen.active_bindings.values():
        if enabled and tooltip and binding.action not in seen:
            seen.add(binding.action)
            yield node, binding
