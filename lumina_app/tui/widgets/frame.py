"""What every full screen has: a top bar with the work in progress, and numbered tabs."""

from collections.abc import Iterable, Sequence
from textwrap import wrap
from typing import ClassVar, Protocol, cast

from textual import events, on
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget
from textual.widgets import TabbedContent, TabPane

from lumina_app.tui.background import Job, Jobs
from lumina_app.tui.settings import Settings
from lumina_app.tui.widgets.sized import StyledOnce
from lumina_app.tui.words import dotted, shortened, toned

_BAR_CELLS, _LEAST_NAME_CELLS = 12, 24


class AppState(Protocol):
    settings: Settings
    jobs: Jobs
    forms: dict[str, dict[str, str]]  # what each was last left holding


def app_of(widget: Widget) -> AppState:
    return cast(AppState, widget.app)


class Remark(Widget):
    """A few lines, as about the selected row. An ellipsis shows if there is more."""

    text = reactive("")

    def render(self) -> Content:
        width, height = max(self.size.width, 20), max(self.size.height, 1)
        return toned("\n".join(wrap(self.text, width, max_lines=height, placeholder=" …")))


class Chips(Widget):
    """Short items side by side. Those that do not fit go on the next line, whole."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._chips: Sequence[Content] = ()

    def on_mount(self) -> None:
        self.auto_links = False  # or those that can be clicked would lose their colours

    def show(self, chips: Sequence[Content]) -> None:
        self._chips = chips
        self.refresh(layout=len(self._lines(self.size.width)) != self.size.height)

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return len(self._lines(width))

    def render(self) -> Content:
        return Content("\n").join(self._lines(self.size.width))

    def _lines(self, width: int) -> list[Content]:
        lines = [Content()]
        for chip in self._chips:
            if lines[-1] and lines[-1].cell_length + chip.cell_length > width:
                lines.append(Content())
            lines[-1] += chip
        return lines


class TopBar(Widget):
    """The place on the left; on the right the jobs, or how things stand when there are none."""

    def __init__(self, place: str = "", method: str = "") -> None:
        super().__init__()
        self._method = method
        self._place, self._standing, self._right = place, Content(), Content()
        self._busy = False

    def on_mount(self) -> None:
        self.set_interval(0.2, self._look)

    def show(self, place: str | None = None, standing: Content | None = None) -> None:
        self._place = self._place if place is None else place
        self._standing = self._standing if standing is None else standing
        self._look()
        self.refresh()

    def render(self) -> Content:
        left = Content.assemble((" LUMINA ", "bold $background on $primary"), " ")
        room = max(self.size.width - left.cell_length - self._right.cell_length - 3, 0)
        name, method = toned(self._place, bold=True), self._method
        if name.cell_length + len(method) + 3 > room:
            method = method.partition(" ")[0]
        told = toned(f" · {method}", "muted") if method else Content()
        cells = max(room - told.cell_length, _LEAST_NAME_CELLS)
        name = toned(shortened(name.plain, cells), bold=True)  # its end may be a number
        place = (name + told).truncate(room, ellipsis=True, pad=True)
        return Content.assemble(left, place, "  ", self._right)

    def _look(self) -> None:
        jobs = list(app_of(self).jobs.values())
        right = dotted(*(_progress(job, len(jobs) == 1) for job in jobs)) or self._standing
        if right.plain != self._right.plain:
            self._right = right
            self.refresh()
        if self._busy != bool(jobs):
            self._busy = bool(jobs)
            self.refresh_bindings()


def _progress(job: Job, in_full: bool) -> Content:
    name = toned(job.name, "primary", bold=True)
    if job.cancelled:
        return name + " is stopping…"
    if job.fraction is None:
        return name + "…"
    if not in_full:
        return name + f" {100 * job.fraction:.0f} %"
    done = round(job.fraction * _BAR_CELLS)
    track = toned("━" * done, "primary") + toned("─" * (_BAR_CELLS - done), "muted")
    return Content(" ").join([name, track, toned(job.status)])


class Pane(TabPane):
    """A tab that is filled only when it is in view."""

    def __init__(self, name: str) -> None:
        super().__init__(name, id=name.lower().replace(" ", "-"))
        self.label, self.stale, self.is_built = name, True, False

    def contents(self) -> Iterable[Widget]:
        """Unlike those of `compose`, these are mounted when the tab is opened, which saves time."""
        return ()

    async def build(self) -> None:
        if not self.is_built:
            await self.mount_all(list(self.contents()))
            self.is_built = True

    def fill(self) -> None:
        raise NotImplementedError

    def take_focus(self) -> None:
        for widget in self.query("*"):
            if widget.focusable and widget.display:
                widget.focus(scroll_visible=False)
                return
        self.screen.set_focus(None)


class TabbedScreen(StyledOnce[None]):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(str(n), f"tab({n})", f"Tab {n}", show=False) for n in range(1, 10)),
        Binding("x", "stop", "Stop", tooltip="Cancel the latest job in the top bar."),
    ]

    def tabs(self, *panes: Pane) -> TabbedContent:
        self.panes = panes
        self._tabs = TabbedContent()
        fit = sum(len(pane.label) + 3 for pane in panes) < self.app.size.width
        for number, pane in enumerate(panes, 1):
            key = f"{number} " if fit else "¹²³⁴⁵⁶⁷⁸⁹"[number - 1]
            pane._title = Content.assemble((key, "dim"), pane.label)
            self._tabs.compose_add_child(pane)
        return self._tabs

    @property
    def pane(self) -> Pane:
        return next((one for one in self.panes if one.id == self._tabs.active), self.panes[0])

    def refill(self) -> None:
        """The data has changed: fills the tab in view now, and the others when they are opened."""
        for pane in self.panes:
            pane.stale = True
        self.fill_if_stale()

    def open_tab(self, pane: Pane) -> None:
        self.set_focus(None)
        self._tabs.active = pane.id or ""

    def action_tab(self, number: int) -> None:
        if number <= len(self.panes) and self.panes[number - 1] is not self.pane:
            self.open_tab(self.panes[number - 1])

    def action_stop(self) -> None:
        if names := (jobs := app_of(self).jobs).at_work:
            jobs[names[-1]].cancel()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return bool(app_of(self).jobs) if action == "stop" else True

    @on(events.Mount)
    def _keep_focus_off_the_tabs(self) -> None:
        self._tabs.query_one("Tabs").can_focus = False

    @on(TabbedContent.TabActivated)
    async def _opened(self) -> None:
        await self.pane.build()
        self.fill_if_stale()
        self.pane.take_focus()
        self.refresh_bindings()

    def fill_if_stale(self) -> None:
        if self.pane.stale and self.pane.is_built:
            self.pane.stale = False
            self.pane.fill()
