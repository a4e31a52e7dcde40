"""The open inspector: its panels, and the trace that fills them."""

from __future__ import annotations

from collections.abc import Callable

from panda3d.core import ClockObject, ModelNode, PGItem

from dxmessaging.diagnostics import EmitRecord, trace

from ..extension import Extension, Scene, Stage
from .feed import Feed
from .guard import harmless
from .highlight import Highlight
from .rows import DIM, Row
from .statistics import Statistics
from .tree import Tree
from .widgets import WIDTH, Section, panel, place, switch, text_field, whole

_SECONDS_BETWEEN_REFRESHES = 0.05  # one section at a time, so that no frame pays for all


class View:
    def __init__(self, scene: Scene, tree: Tree, key: str, close: Callable[[], None]) -> None:
        self._extension = Extension(scene, self._let_go)
        self._scene, self._tree = scene, tree
        self._clock = ClockObject.get_global_clock()
        self._root = scene.base.aspect2d.attach_new_node(ModelNode("inspector"))
        self._root.node().set_preserve_transform(ModelNode.PT_no_touch)
        self._root.set_bin("gui-popup", 1)
        self._root.set_scale(2 / 720)
        self._feed, self._highlight = Feed(), Highlight(scene.base, self._root)
        self._statistics = Statistics(self._clock.frame_time, len(scene.detached()))
        left, right = self._panels = (panel(self._root), panel(self._root))
        self._sections = [
            Section(left, "Scene", 0, 19, tree.rows, self.refresh),
            Section(left, "Selected", 376, 17, whole(self._details), self.refresh),
            Section(right, "Messages", 0, 15, whole(self._feed.rows), self.refresh),
            Section(right, "Cause and effect", 304, 9, whole(self._feed.causes), self.refresh),
            Section(right, "Statistics", 500, 10, whole(self._health), self.refresh),
        ]
        header = self._sections[2].header
        switch(header, 306, ("Pause", "Resume"), self._pause)
        field = text_field(header, 136, "Filter", self._filter)
        # While it has the focus, the field takes every key.
        field.bind(
            f"{PGItem.get_press_prefix()}{key}-",
            lambda event: close() if field.guiItem.get_focus() else None,
        )
        field.bind(
            f"{PGItem.get_press_prefix()}escape-", lambda event: field.guiItem.set_focus(False)
        )
        self._turn = 0
        self._refreshed = self._clock.frame_time
        self._recording = trace(scene.bus, limit=1, on_emit=self._see)
        self._extension.run_at(Stage.DESTROY, self._tick)
        self.refresh()

    def close(self) -> None:
        self._extension.close()

    def _let_go(self) -> None:
        self._recording.stop()
        self._highlight.follow(None)
        for frame in self._panels:
            frame.destroy()
        self._root.remove_node()

    @harmless
    def refresh(self) -> None:
        for section in self._sections:
            section.refresh()
        self._highlight.follow(self._tree.selected)

    @harmless
    def _see(self, record: EmitRecord) -> None:
        self._feed.add(record)
        self._statistics.add(record)

    @harmless
    def _tick(self) -> None:
        base = self._scene.base
        place(self._panels[0], base.a2dLeft * 360, base.a2dTop * 360)
        place(self._panels[1], base.a2dRight * 360 - WIDTH, base.a2dTop * 360)
        if abs(self._clock.frame_time - self._refreshed) >= _SECONDS_BETWEEN_REFRESHES:
            self._refreshed = self._clock.frame_time
            self._turn = (self._turn + 1) % len(self._sections)
            self._sections[self._turn].refresh()
        self._highlight.follow(self._tree.selected)

    def _details(self) -> list[Row]:
        objects, listeners = self._extension.game_object_count, self._scene.bus.registration_count
        self._sections[0].note.show(f"{objects:,} GameObjects, {listeners:,} registrations", DIM)
        self._highlight.measure(self._tree.selected)
        return self._tree.details()

    def _health(self) -> list[Row]:
        return self._statistics.rows(self._clock.frame_time, len(self._scene.detached()))

    def _pause(self, paused: bool) -> None:
        self._feed.paused = paused
        self.refresh()

    def _filter(self, text: str) -> None:
        self._feed.filter = text.strip()
        self._sections[2].refresh()
