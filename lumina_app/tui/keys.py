"""The footer, the palette and the help all list the same bindings."""

from collections.abc import Iterator
from typing import Any

from textual.binding import Binding
from textual.content import Content
from textual.dom import DOMNode
from textual.screen import Screen
from textual.style import Style
from textual.widget import Widget

from lumina_app.tui.words import toned


def described_keys(screen: Screen[Any]) -> Iterator[tuple[DOMNode, Binding]]:
    """What can be done now, nearest the focus first. A key with no tooltip explains itself."""
    seen = set()
    for node, binding, enabled, tooltip in screen.active_bindings.values():
        if enabled and tooltip and binding.action not in seen:
            seen.add(binding.action)
            yield node, binding


class KeyBar(Widget):
    """The footer: the main keys, then as many others as fit, and always the key for help."""

    def on_mount(self) -> None:
        self.auto_links = False  # or the keys would lose their colours
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        keys = list(described_keys(self.screen))
        others = sorted(keys, key=lambda key: key[0] is not self.screen)
        bindings = [b for _, b in keys if b.show] + [b for _, b in others if not b.show]
        last = Content("").join(self._key(one) for one in bindings if one.action == "help")
        line, room = Content(), self.size.width - last.cell_length
        for binding in bindings:
            key = self._key(binding)
            if binding.action != "help" and line.cell_length + key.cell_length <= room:
                line += key
        return line.truncate(room, pad=True) + last

    def _key(self, binding: Binding) -> Content:
        key = toned(self.app.get_key_display(binding), "primary", bold=True)
        click = Style.from_meta({"@click": f"app.simulate_key({binding.key!r})"})
        return Content.assemble(" ", key, f" {binding.description} ").stylize(click)
