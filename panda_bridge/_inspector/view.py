"""The open inspector's panel."""

from __future__ import annotations

from panda3d.core import ClockObject, LPoint2f, ModelNode, TransparencyAttrib

from .._inner_seam import holds_on_clock
from ..extension import ButtonChange, Extension, Picker, Scene, Stage
from .colliders import ColliderOverlay
from .guard import prints_errors
from .highlight import Highlight
from .pace import SPEED_CYCLE, Pace
from .rows import DIM, WARN, Row
from .sections.details import Details
from .sections.feed import Feed
from .sections.statistics import Statistics
from .sections.tree import Tree
from .text_field import TextFilter
from .widgets import HEADER_HEIGHT, ROW_HEIGHT, WIDTH, Header, Section, paged, place, share_lines

# The sections are refreshed one at a time, so that no frame pays for them all.
_FRAMES_BETWEEN_REFRESHES = 3
_HEIGHT = 720
_ROOM_FOR_A_NOTE = 6


class View:
    def __init__(
        self, scene: Scene, tree: Tree, feed: Feed, wanted: TextFilter, pace: Pace
    ) -> None:
        """Build the panel, and refresh it in each frame."""
        self._extension = Extension(scene, self._on_close)
        self._scene, self._tree, self._feed, self._pace = scene, tree, feed, pace
        self._filter, self._details = wanted, Details(scene, tree)
        self._clock = ClockObject.get_global_clock()
        self._is_filtering = self._is_folded = False
        self._clicks_select = True
        self._root = scene.base.aspect2d.attach_new_node(ModelNode("inspector"))
        self._root.node().set_preserve_transform(ModelNode.PT_no_touch)
        self._root.set_tag("unrecorded", "")
        self._root.set_bin("gui-popup", 1)
        self._root.set_transparency(TransparencyAttrib.M_alpha)
        self._highlight = Highlight(scene.base, self._root.attach_new_node("highlight holder"))
        self._colliders = ColliderOverlay(scene.base)
        self.statistics = Statistics(self._clock.frame_time, len(scene.detached()))
        panel = self._panel = self._root.attach_new_node("panel")
        self._scene_section = Section(panel, "Scene", 3, tree.rows)
        self._selected = Section(panel, "Selected", 7, paged(self._detail_rows))
        self._messages = Section(panel, "Messages", 3, feed.rows)
        self._causes = Section(panel, "Cause and effect", 4, paged(feed.causes))
        self._totals = Section(panel, "Statistics", 2, paged(self._statistics_rows))
        self._sections = [
            self._scene_section,
            self._selected,
            self._messages,
            self._causes,
            self._totals,
        ]
        self._toolbar, self._filter_bar = Header(panel), Header(panel)
        self._add_buttons(self._toolbar, self._messages.header)
        self._turn = 0
        self._shown_cause: object = None
        self._shown_selection: object = None
        self._shown_filter, self._has_typed = wanted.text, False
        # How far down the panel the pointer is, and its section when the height was last shared.
        self._pointer_y: float | None = None
        self._hovered: Section | None = None
        self._extension.run_at(Stage.DESTROY, self.tick)
        self._arrange()
        self.tick()

    @property
    def is_typing(self) -> bool:
        return self._is_filtering or self._details.editor.field is not None

    def _add_buttons(self, tools: Header, messages: Header) -> None:
        """Give the two bars and the header of the messages their buttons."""
        pace, feed, colliders = self._pace, self._feed, self._colliders

        def flip(owner: object, name: str) -> None:
            setattr(owner, name, not getattr(owner, name))

        def pause() -> tuple[str, bool]:
            return f"{'Run' if pace.paused else 'Pause'} F7", pace.paused

        def mouse() -> tuple[str, bool]:
            return f"Mouse {'selects' if self._clicks_select else 'plays'}", False

        def typed() -> tuple[str, bool]:
            if self._is_filtering:
                return self._filter.with_cursor(30), True
            return self._filter.text or "Filter", False

        for header, left, width, caption, click in (
            (tools, 3, 70, pause, self.pause),
            (tools, 76, 60, lambda: ("Step F6", False), pace.step),
            (tools, 139, 48, lambda: (f"{pace.speed:g}x", pace.speed != 1), self._change_speed),
            (tools, 190, 98, mouse, lambda: flip(self, "_clicks_select")),
            (tools, 291, 46, lambda: ("Open" if self._is_folded else "Fold", False), self._fold),
            (self._filter_bar, 3, 265, typed, lambda: flip(self, "_is_filtering")),
            (
                self._filter_bar,
                271,
                66,
                lambda: ("Colliders", colliders.is_on),
                lambda: flip(colliders, "is_on"),
            ),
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

    def _section_at(self, y: float | None) -> Section | None:
        return next((s for s in self._sections if y and 0 <= y - s.top < s.height), None)

    def _arrange(self) -> None:
        """Share the height by need. While the pointer stays in a section, its row stays put."""
        sections, y = self._sections, self._pointer_y
        lines = (_HEIGHT - HEADER_HEIGHT * (len(sections) + 2)) // ROW_HEIGHT
        sharing = [section for section in sections if section.is_open and not self._is_folded]
        kept: dict[Section, int] = {}
        least: dict[Section, int] = {}
        if y and (hovered := self._section_at(y)) is self._hovered and hovered in sharing:
            kept = {section: section.length for section in sharing if section.top < hovered.top}
            least[hovered] = int(y - hovered.top - HEADER_HEIGHT) // ROW_HEIGHT + 1
        sharing = [section for section in sharing if section not in kept]
        lengths = kept | share_lines(sharing, lines - sum(kept.values()), least)
        top = 0.0 if self._is_folded else 2 * HEADER_HEIGHT
        place(self._filter_bar.path, 0, -top / 2)
        (self._filter_bar.path.show if top else self._filter_bar.path.hide)()
        for section in sections:
            section.arrange(top, lengths.get(section, 0))
            top += 0 if self._is_folded else section.height
        self._bottom, self._hovered = max(top, HEADER_HEIGHT), self._section_at(y)

    def close(self) -> None:
        self._extension.close()

    def _on_close(self) -> None:
        self._feed.deselect()
        self._feed.frozen = False
        self._colliders.close()
        self._highlight.follow(None)
        self._root.remove_node()

    def _on_panel(self, where: LPoint2f) -> tuple[float, float]:
        base, scale = self._scene.base, self._root.get_sx()
        return (where.x - 1) * base.a2dRight / scale + WIDTH, (1 - where.y) * base.a2dTop / scale

    def covers(self, where: LPoint2f) -> bool:
        x, y = self._on_panel(where)
        return x >= 0 and y < self._bottom

    def point_at(self, where: LPoint2f | None) -> None:
        is_on_panel = where is not None and self.covers(where)
        self._pointer_y = self._on_panel(where)[1] if where is not None and is_on_panel else None

    def _stop_typing(self) -> None:
        self._is_filtering = False
        self._details.editor.cancel()

    def press(self, button: str, where: LPoint2f) -> bool:
        """Returns whether the inspector has used the press, so that the game must not get it."""
        if self.covers(where):
            self._press_panel(button, *self._on_panel(where))
            return True
        self._stop_typing()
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
        section = self._section_at(y)
        if button == "mouse1":
            was_filtering = self._is_filtering
            self._stop_typing()
            if y < HEADER_HEIGHT:
                self._toolbar.click(x)
            elif section is None:
                self._filter_bar.click(x)
            else:
                section.click(x, y - section.top)
            self._is_filtering &= not was_filtering
            if section is None or y - section.top < HEADER_HEIGHT:
                # A section may have opened or folded, so all must share the height again.
                self._hovered = None
            self.refresh()
        elif button in ("wheel_up", "wheel_down") and section is not None:
            section.scroll(-3 if button == "wheel_up" else 3)
            section.refresh()

    @prints_errors
    def type(self, change: ButtonChange) -> None:
        editor, key = self._details.editor, change.button if change.action == "down" else ""
        if key == "escape" or (key == "enter" and self._is_filtering):
            self._stop_typing()
        elif editor.field is None:
            if self._is_filtering:
                self._filter.type(change)
        elif key == "enter":
            self._details.finish_edit()
        else:
            editor.field.type(change)
        self._has_typed = True

    @prints_errors
    def refresh(self) -> None:
        """Bring every section up to date, with the height that it now needs."""
        self._toolbar.refresh()
        self._filter_bar.refresh()
        if (shown := self._tree.selected and id(self._tree.selected)) != self._shown_selection:
            self._shown_selection = shown
            self._selected.scroll_to(0)
        for section in self._sections:
            section.refresh()
        if self._tree.must_scroll:
            self._hovered = None
        self._arrange()
        if self._tree.must_scroll:
            self._scene_section.scroll_to(self._tree.place_of_selected())
            self._scene_section.refresh()
        if self._details.editor.key is not None:
            self._selected.keep_selected_in_view(self._selected.length + _ROOM_FOR_A_NOTE)
        self._highlight.follow(self._tree.selected)

    @prints_errors
    def tick(self) -> None:
        """Fit the panel to the window, and refresh what has changed or is due."""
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
        elif self._shown_filter != self._filter.text:
            self._shown_filter = self._filter.text
            self._scene_section.scroll_to(0)
            self._messages.scroll_to(0)
            self.refresh()
        elif self._has_typed:
            self.refresh()
        elif not wait:
            self._sections[turn % len(self._sections)].refresh()
            self._toolbar.refresh()
            self._arrange()
        self._has_typed = False
        self._colliders.update()
        self._totals.note.show(f"now at frame {self._scene.frame:,}", DIM)
        self._highlight.follow(self._tree.selected)

    def _detail_rows(self) -> list[Row]:
        objects, listeners = self._extension.game_object_count, self._scene.bus.registration_count
        self._scene_section.note.show(f"{objects:,} GameObjects, {listeners:,} registrations", DIM)
        self._highlight.measure(self._tree.selected)
        return self._details.rows()

    def _statistics_rows(self) -> list[Row]:
        holders = holds_on_clock(self._extension)
        holds = [Row(f"{name} holds", call, WARN, WARN) for name, call in holders]
        if self._scene.paused and not any(row.note == "pause_scene" for row in holds):
            holds.append(Row("scene.paused is set", colour=WARN))
        return holds + self.statistics.rows(self._clock.frame_time, len(self._scene.detached()))
