"""The open inspector: its panel, and the trace that fills it."""

from __future__ import annotations

from panda3d.core import ClockObject, LPoint2f, ModelNode, TransparencyAttrib

from dxmessaging.diagnostics import EmitRecord, trace

from .._inner_seam import holds_on_clock
from ..extension import ButtonChange, Extension, Picker, Scene, Stage
from .guard import prints_errors
from .highlight import Highlight
from .pace import SPEED_CYCLE, Pace
from .rows import DIM, WARN, Row
from .sections.feed import Feed
from .sections.statistics import Statistics
from .sections.tree import Tree
from .widgets import HEADER_HEIGHT, ROW_HEIGHT, WIDTH, Header, Section, paged, place

# The sections are refreshed one at a time, so that no frame pays for them all.
_FRAMES_BETWEEN_REFRESHES = 3
_HEIGHT = 720


class View:
    def __init__(self, scene: Scene, tree: Tree, feed: Feed, pace: Pace) -> None:
        """Build the panel, and begin to trace the scene's bus."""
        self._extension = Extension(scene, self._on_close)
        self._scene, self._tree, self._feed, self._pace = scene, tree, feed, pace
        self._clock = ClockObject.get_global_clock()
        self.is_typing = self._is_folded = False
        # Windows and macOS send some characters as two UTF-16 surrogates.
        self._surrogates = b""
        self._clicks_select = True
        self._root = scene.base.aspect2d.attach_new_node(ModelNode("inspector"))
        self._root.node().set_preserve_transform(ModelNode.PT_no_touch)
        self._root.set_tag("unrecorded", "")
        self._root.set_bin("gui-popup", 1)
        self._root.set_transparency(TransparencyAttrib.M_alpha)
        self._highlight = Highlight(scene.base, self._root.attach_new_node("highlight holder"))
        self._statistics = Statistics(self._clock.frame_time, len(scene.detached()))
        panel = self._panel = self._root.attach_new_node("panel")
        self._scene_section = Section(panel, "Scene", 8, tree.rows)
        selected = Section(panel, "Selected", 7, paged(self._details))
        self._messages = Section(panel, "Messages", 7, paged(feed.rows))
        self._causes = Section(panel, "Cause and effect", 9, paged(feed.causes))
        self._totals = Section(panel, "Statistics", 8, paged(self._statistics_rows))
        self._sections = [self._scene_section, selected, self._messages, self._causes, self._totals]
        self._toolbar = Header(panel)
        self._add_buttons(self._toolbar, self._messages.header)
        self._turn = 0
        self._shown_cause: object = None
        self._recording = trace(
            scene.bus, limit=1, on_emit=self._on_emit, reasons=feed.wants_reasons
        )
        self._extension.run_at(Stage.DESTROY, self.tick)
        self._arrange()
        self.tick()

    def _add_buttons(self, tools: Header, messages: Header) -> None:
        """Give the toolbar and the header of the messages their buttons."""
        pace, feed = self._pace, self._feed

        def flip(owner: object, name: str) -> None:
            setattr(owner, name, not getattr(owner, name))

        def pause() -> tuple[str, bool]:
            return f"{'Run' if pace.paused else 'Pause'} F7", pace.paused

        def mouse() -> tuple[str, bool]:
            return f"Mouse {'selects' if self._clicks_select else 'plays'}", False

        def typed() -> tuple[str, bool]:
            return feed.filter[-13:] + "|" * self.is_typing or "Filter", self.is_typing

        for header, left, width, caption, click in (
            (tools, 3, 70, pause, self.pause),
            (tools, 76, 60, lambda: ("Step F6", False), pace.step),
            (tools, 139, 48, lambda: (f"{pace.speed:g}x", pace.speed != 1), self._change_speed),
            (tools, 190, 98, mouse, lambda: flip(self, "_clicks_select")),
            (tools, 291, 46, lambda: ("Open" if self._is_folded else "Fold", False), self._fold),
            (messages, 110, 122, typed, lambda: flip(self, "is_typing")),
            (messages, 235, 48, lambda: ("Break", feed.breaks), lambda: flip(feed, "breaks")),
            (messages, 286, 51, lambda: ("Freeze", feed.frozen), lambda: flip(feed, "frozen")),
        ):
            header.add_button(left, width, caption, click)

    def pause(self) -> None:
        self._pace.paused = not self._pace.paused
        self._feed.remark = ""
        self.refresh()

    def _change_speed(self) -> None:
        now = SPEED_CYCLE.index(self._pace.speed) if self._pace.speed in SPEED_CYCLE else -1
        self._pace.speed = SPEED_CYCLE[(now + 1) % len(SPEED_CYCLE)]

    def _fold(self) -> None:
        self._is_folded = not self._is_folded

    def _arrange(self) -> None:
        sections = self._sections
        lines = (_HEIGHT - HEADER_HEIGHT * (len(sections) + 1)) // ROW_HEIGHT
        shares = [section.share * (section.is_open and not self._is_folded) for section in sections]
        top = 0.0 if self._is_folded else HEADER_HEIGHT
        for section, share in zip(sections, shares, strict=True):
            section.arrange(top, share and lines * share // sum(shares))
            top += 0 if self._is_folded else section.height
        self._bottom = max(top, HEADER_HEIGHT)
        self.refresh()

    def close(self) -> None:
        self._extension.close()

    def _on_close(self) -> None:
        self._recording.stop()
        self._feed.clear()
        self._highlight.follow(None)
        self._root.remove_node()

    def _on_panel(self, where: LPoint2f) -> tuple[float, float]:
        base, scale = self._scene.base, self._root.get_sx()
        return (where.x - 1) * base.a2dRight / scale + WIDTH, (1 - where.y) * base.a2dTop / scale

    def covers(self, where: LPoint2f) -> bool:
        x, y = self._on_panel(where)
        return x >= 0 and y < self._bottom

    def press(self, button: str, where: LPoint2f) -> bool:
        """Returns whether the inspector has used the press, so that the game must not get it."""
        if self.covers(where):
            self._press_panel(button, *self._on_panel(where))
            return True
        self.is_typing = False
        if button != "mouse1" or not (self._clicks_select or self._pace.paused):
            return False
        picker = Picker(self._scene)
        # The game's own menus stay usable. The widget under the mouse is unknown during a pause.
        is_on_widget = not self._pace.paused and picker.is_on_widget(where)
        if not is_on_widget:
            self._tree.reveal(picker.pick(where, through_widgets=True).owner)
            self.refresh()
        picker.close()
        return not is_on_widget

    @prints_errors
    def _press_panel(self, button: str, x: float, y: float) -> None:
        section = next((s for s in self._sections if y < s.top + s.height), self._sections[-1])
        if button == "mouse1":
            was_typing = self.is_typing
            if y < HEADER_HEIGHT:
                self._toolbar.click(x)
            else:
                section.click(x, y - section.top)
            self.is_typing &= not was_typing
            self._arrange()
        elif button in ("wheel_up", "wheel_down"):
            section.scroll(-3 if button == "wheel_up" else 3)
            section.refresh()

    def type(self, change: ButtonChange) -> None:
        action, button, _ = change
        if action == "type" and button.isprintable():
            self._feed.filter += button
        elif action == "type-half":
            self._surrogates += int(button).to_bytes(2)
            is_second_of_pair = int(button) >= 0xDC00
            if is_second_of_pair:
                self._feed.filter += self._surrogates.decode("utf-16-be", "ignore")
                self._surrogates = b""
        elif action == "down" and button == "backspace":
            self._feed.filter = self._feed.filter[:-1]
        elif action == "down" and button in ("escape", "enter"):
            self.is_typing = False
        self._messages.refresh()

    @prints_errors
    def refresh(self) -> None:
        self._toolbar.refresh()
        if self._tree.must_scroll:
            self._scene_section.scroll_to(self._tree.place_of_selected())
        for section in self._sections:
            section.refresh()
        self._highlight.follow(self._tree.selected)

    @prints_errors
    def _on_emit(self, record: EmitRecord) -> None:
        self._statistics.add(record)
        if self._feed.add(record, may_break=not self._pace.paused):
            self._pace.paused = True

    @prints_errors
    def tick(self) -> None:
        base = self._scene.base
        scale = 2 * min(base.a2dTop, base.a2dRight * 1.2) / _HEIGHT
        self._root.set_scale(scale)
        place(self._panel, base.a2dRight / scale - WIDTH, base.a2dTop / scale)
        self._turn += 1
        turn, wait = divmod(self._turn, _FRAMES_BETWEEN_REFRESHES)
        if self._shown_cause != (cause := (self._feed.selected_emit, self._feed.remark)):
            self._shown_cause = cause
            self._causes.scroll_to(0)
            self.refresh()
        elif not wait:
            self._sections[turn % len(self._sections)].refresh()
            self._toolbar.refresh()
        self._totals.note.show(f"now at frame {self._scene.frame:,}", DIM)
        self._highlight.follow(self._tree.selected)

    def _details(self) -> list[Row]:
        objects, listeners = self._extension.game_object_count, self._scene.bus.registration_count
        self._scene_section.note.show(f"{objects:,} GameObjects, {listeners:,} registrations", DIM)
        self._highlight.measure(self._tree.selected)
        return self._tree.details()

    def _statistics_rows(self) -> list[Row]:
        holders = holds_on_clock(self._extension)
        holds = [Row(f"{name} holds", call, WARN, WARN) for name, call in holders]
        if self._scene.paused and not any(row.note == "pause_scene" for row in holds):
            holds.append(Row("scene.paused is set", colour=WARN))
        return holds + self._statistics.rows(self._clock.frame_time, len(self._scene.detached()))
