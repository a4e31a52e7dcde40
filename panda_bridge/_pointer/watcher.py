"""Turns the mouse's moves and buttons into hovers, clicks and drags."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import Any, TypeVar

from direct.showbase.DirectObject import DirectObject
from panda3d.core import BitMask32, Camera, LPoint2f, LPoint3f, LVector3f, NodePath

from dxmessaging import MessagingError
from dxmessaging._for_bridge import Closable, brief

from .._inner_seam import CHORDS
from .._picking.picker import pickers_in_use
from ..extension import (
    Extension,
    GameObject,
    Pick,
    Picker,
    Scene,
    Stage,
    Story,
    attempt,
    raise_first,
)
from .messages import (
    EVERY_HOVER,
    POINTER,
    Click,
    Drag,
    DragEnd,
    DragStart,
    PointerDown,
    PointerEnter,
    PointerExit,
    PointerUp,
)

_BUTTONS = ("mouse1", "mouse2", "mouse3")
_DRAG_PIXELS = 5
_IDLE_FRAMES = 600
_WORLD_SPACE = NodePath()
_watched: set[tuple[Scene, NodePath | None]] = set()

Errors = list[BaseException]
M = TypeVar("M", bound=POINTER)


def watch_pointer(
    scene: Scene,
    *,
    mask: BitMask32 | None = None,
    camera: NodePath | None = None,
    while_paused: bool = False,
) -> PointerWatcher:
    """Send the mouse's hovers, clicks and drags to the owner of the nearest thing under it.

    By default it picks visible geometry, through `base.cam`, and rests while the scene is paused.
    """
    if camera is not None and not (
        isinstance(camera, NodePath) and camera and isinstance(camera.node(), Camera)
    ):
        raise TypeError(f"camera is a NodePath with a lens, such as base.cam, not {brief(camera)}.")
    if (scene, camera) in _watched:
        raise MessagingError(
            "The scene already watches the pointer, and would send each click twice. Call it once, "
            "or close() the first watcher."
        )
    return PointerWatcher(scene, mask, camera, while_paused)


class _Hover(Story):
    __slots__ = ("_watcher",)
    kinds = EVERY_HOVER
    outlives_owner = True

    def __init__(self, watcher: PointerWatcher, owner: GameObject) -> None:
        super().__init__(watcher._extension, owner)
        self._watcher = watcher

    def beginning(self) -> PointerEnter:
        return self._watcher._make_message(PointerEnter, None)

    def ending(self) -> PointerExit:
        return self._watcher._make_message(PointerExit, None)


@dataclass
class _Press:
    """A button that is held down."""

    owner: GameObject
    # The owner and each owner above it. The first that is still active hears of the release.
    owners_up: list[GameObject]
    place: LPoint2f
    start: DragStart
    is_dragging: bool = False
    # The ray of the last Drag. A camera that scrolls changes the ray, although the mouse is still.
    ray: object = None


class PointerWatcher(Closable):
    """Sends the pointer's messages. It closes with its scene."""

    def __init__(
        self, scene: Scene, mask: BitMask32 | None, camera: NodePath | None, while_paused: bool
    ) -> None:
        """Only `watch_pointer` makes one."""
        self.enabled: bool = True
        """While False the watcher rests as in a pause, for a cutscene or the enemy's turn."""
        self._base, self._picker = scene.base, Picker(scene, mask, camera)
        self._extension = Extension(scene, self._on_close)
        self._scene, self._while_paused, self._key = scene, while_paused, (scene, camera)
        _watched.add(self._key)
        pickers_in_use.append(self._picker)
        # Each button that has changed since the last frame, and whether it went down.
        self._events: deque[tuple[str, bool]] = deque()
        self._presses: dict[str, _Press] = {}
        # The messages that end a press, for owners that left the scene during that press.
        self._unsent: list[tuple[GameObject, list[Any]]] = []
        self._hover: _Hover | None = None
        self._place = LPoint2f()
        # This frame's pick, which is made only once something needs it.
        self._pick: Pick | None = None
        self._surface = LPoint3f(), LVector3f()
        self._last_pick_frame = 0
        self._has_lost_focus, self._was_focused = False, True
        listener = self._listener = DirectObject()
        for button in _BUTTONS:
            for chord in CHORDS:
                listener.accept(chord + button, self._events.append, [(button, True)])
            listener.accept(f"{button}-up", self._events.append, [(button, False)])
        listener.accept("window-event", self._follow_focus)
        self._extension.sends(POINTER)
        self._extension.run_at(Stage.POSTS, self._run)
        # The pointer is elsewhere after a load, so what was under way in the save is ended.
        for button in _BUTTONS:
            for cls in (DragEnd, PointerUp):
                self._end_after_a_load(cls, button)
        self._end_after_a_load(PointerExit, None)

    def _end_after_a_load(self, cls: type[POINTER], button: str | None) -> None:
        """Have a save note each owner that is still due a `cls`, and have a load send that."""

        def under_way() -> list[tuple[NodePath, NodePath]]:
            if button is None:
                owners = [self._hover.owner] if self._hover else []
            else:
                press = self._presses.get(button)
                owners = [press.owner] if press and (press.is_dragging or cls is PointerUp) else []
            return [(owner.node, owner.node) for owner in owners if not owner.destroyed]

        def end(pairs: list[tuple[NodePath, NodePath]]) -> None:
            for owner in filter(None, (self._scene.game_object(node) for node, _ in pairs)):
                message = self._make_message(cls, button, cancelled=button is not None)
                self._unsent.append((owner, [message]))

        self._extension.saves_pairs(f"{cls.__name__} {button or ''}".strip(), under_way, end)

    def close(self) -> None:
        """Stop watching. May be repeated."""
        self._extension.close()

    def _on_close(self) -> None:
        _watched.remove(self._key)
        pickers_in_use.remove(self._picker)
        self._listener.ignore_all()
        self._picker.close()
        self._presses.clear()
        self._unsent.clear()
        self._hover = self._pick = None

    def _follow_focus(self, window: Any) -> None:
        properties = window.get_properties()
        self._has_lost_focus |= self._was_focused and not properties.get_foreground()
        self._was_focused = properties.get_foreground()

    def _is_enabled(self) -> bool:
        return self.enabled and (self._while_paused or not self._scene.paused)

    def _run(self) -> None:
        """Send one frame's messages: first of the held buttons, then the hover, then new clicks."""
        errors: Errors = []
        mouse, extension, self._pick = self._base.mouseWatcherNode, self._extension, None
        extension.send_owed_ends(errors)
        if self._unsent:
            self._send_unsent(errors)
        is_live = bool(mouse and mouse.has_mouse()) and self._is_enabled()
        moved = False
        if is_live and mouse is not None and (place := mouse.get_mouse()) != self._place:
            self._place, moved = LPoint2f(place), True
        if self._presses:
            self._continue_presses(is_live, moved, errors)
        self._has_lost_focus = False
        if self._hover is not None or is_live:
            hovers = is_live and extension.listens_for(PointerEnter, PointerExit)
            self._move_hover(self._current_pick().owner if hovers else None, errors)
        if self._events:
            self._handle_buttons(is_live, errors)
        if self._pick is None and self._scene.frame - self._last_pick_frame == _IDLE_FRAMES:
            # An idle picker would hold on to the nodes that are removed from now on.
            self._picker.close()
        self._pick = None
        if errors:
            raise_first(errors)

    def _continue_presses(self, is_live: bool, moved: bool, errors: Errors) -> None:
        for button, press in [*self._presses.items()]:
            if not is_live or self._has_lost_focus or not press.owner.active:
                self._release(button, errors, may_click=False)
            elif moved or (press.is_dragging and self._picker.ray(self._place) != press.ray):
                self._drag(button, press, errors)

    def _handle_buttons(self, is_live: bool, errors: Errors) -> None:
        while self._events and not self._extension.closed:
            # The event stays queued meanwhile, so that a pick is a thorough one and not a hover's.
            button, is_down = self._events[0]
            self._release(button, errors, may_click=not is_down)
            if is_down and is_live and self._is_enabled():
                self._press(button, errors)
            self._events.popleft()

    def _current_pick(self) -> Pick:
        if self._pick is None or (self._pick.owner is not None and not self._pick.owner.active):
            favourite = self._hover.owner if self._hover else None
            self._last_pick_frame = self._scene.frame
            self._pick = self._picker.pick(self._place, favourite, is_hover=not self._events)
        return self._pick

    def _make_message(
        self,
        cls: type[M],
        button: str | None,
        over: GameObject | None = None,
        cancelled: bool = False,
    ) -> M:
        """A message about this frame's pick. With nothing picked, it has the last surface."""
        ray = self._picker.ray()
        if self._pick is not None and (entry := self._pick.entry) is not None:
            normal = entry.get_surface_normal(_WORLD_SPACE) if entry.has_surface_normal() else None
            # A back face, or left-handed coordinates, give a normal that points away from the eye.
            if normal and normal.dot(ray[1]) > 0:
                normal = -normal
            point = entry.get_surface_point(_WORLD_SPACE)
            self._surface = LPoint3f(point), LVector3f(normal.normalized() if normal else 0)
            # The entry is read only once, since a handler may move the node that was picked.
            self._pick = self._pick._replace(entry=None)
        point, normal = self._surface
        node = self._pick and self._pick.node and self._pick.node.get_ancestor(0)
        return cls(button, LPoint3f(point), LVector3f(normal), ray, over, cancelled, node)

    def _move_hover(self, owner: GameObject | None, errors: Errors) -> None:
        hover = self._hover
        if hover is not None and hover.owner is not owner:
            self._hover = None
            hover.end(errors)
        if owner is not None and owner.active and not self._extension.closed:
            hover = self._hover = self._hover or _Hover(self, owner)
            hover.go_on(errors)

    def _press(self, button: str, errors: Errors) -> None:
        owners_up, owner = [], self._current_pick().owner
        while owner is not None:
            owners_up.append(owner)
            parent = NodePath.get_parent(owner.node)
            owner = self._scene.owner_of(parent) if parent else None
        if owners_up:
            start = self._make_message(DragStart, button)
            self._presses[button] = _Press(owners_up[0], owners_up, self._place, start)
            attempt(
                errors, self._scene.emit_up, self._make_message(PointerDown, button), owners_up[0]
            )

    def _drag(self, button: str, press: _Press, errors: Errors) -> None:
        if not press.is_dragging:
            (width, height), (x, y) = self._base.get_size(), self._place - press.place
            if max(abs(x * width), abs(y * height)) / 2 < _DRAG_PIXELS:
                return
            press.is_dragging = True
            attempt(errors, self._scene.emit_up, press.start, press.owner)
        press.ray = self._picker.ray(self._place)
        if press.owner.active and self._extension.listens_for(Drag):
            self._current_pick()
            drag = self._make_message(Drag, button, self._owner_behind(press))
            attempt(errors, self._scene.emit_up, drag, press.owner)

    def _owner_behind(self, press: _Press) -> GameObject | None:
        return self._picker.pick(self._place, through=press.owner, is_hover=not self._events).owner

    def _release(self, button: str, errors: Errors, may_click: bool) -> None:
        if (press := self._presses.pop(button, None)) is None:
            return
        pressed = press.owner
        clicks = may_click and self._current_pick().owner is pressed and not press.is_dragging
        kinds = (DragEnd, PointerUp) if press.is_dragging else (PointerUp,)
        over = self._owner_behind(press) if may_click and press.is_dragging else None
        messages = [self._make_message(kind, button, over, not may_click) for kind in kinds]
        if not pressed.active and not pressed.destroyed:
            self._unsent.append((pressed, messages))
        for message in messages:
            if first := next((each for each in press.owners_up if each.active), None):
                attempt(errors, self._scene.emit_up, message, first)
        if clicks and pressed.active:
            attempt(errors, self._scene.emit_up, self._make_message(Click, button), pressed)

    def _send_unsent(self, errors: Errors) -> None:
        unsent, self._unsent = self._unsent, []
        for game_object, messages in unsent:
            if game_object.active:
                for message in messages:
                    attempt(errors, self._scene.bus.emit_at, message, game_object)
            elif not game_object.destroyed:
                self._unsent.append((game_object, messages))
