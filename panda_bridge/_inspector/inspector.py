"""The inspector's public class, which opens the panel and decides when the game's frames run."""

from __future__ import annotations

from collections.abc import Callable

from direct.showbase.DirectObject import DirectObject
from panda3d.core import CallbackGraphicsWindow, GraphicsWindow, NodePath

from dxmessaging._for_bridge import Tap
from dxmessaging.diagnostics import EmitRecord, Recording, trace

from ..extension import Extension, FrameWrapper, GameObject, Scene, Stage
from .guard import prints_errors
from .input_splitter import InputSplitter
from .pace import Pace
from .sections.feed import Feed
from .sections.history import History
from .sections.tree import Tree
from .text_field import TextFilter
from .view import View

inspectors: dict[Inspector, None] = {}


class Inspector:
    """An overlay of a scene's GameObjects and messages, which `key` opens and hides.

    The inspector can hold the whole game, which sees none of its use. It closes with its scene.
    While it is hidden it keeps the messages of the last `history` frames, which slows each emit.
    """

    def __init__(self, scene: Scene, key: str = "f1", *, history: int = 0) -> None:
        if type(history) is not int or history < 0:
            raise ValueError(f"history is a number of frames, such as 600, not {history!r}.")
        self._scene, self._key, self._history_frames = scene, key, history
        self._extension = Extension(scene, self._on_close)
        self._filter = TextFilter()
        self._tree, self._feed = Tree(self._extension, self._filter), Feed(self._filter)
        self._pace, self._input = Pace(scene.base), InputSplitter()
        self._view: View | None = None
        self._recording: Recording | None = None
        self._listener = DirectObject()
        # The key may be a chord or an event of the game's own, which only the messenger sends.
        self._listener.accept(key, self.toggle)
        self._wrapper = FrameWrapper(self._run_frame, outermost=True)
        inspectors[self] = None
        if history:
            self._extension.run_at(Stage.DESTROY, self._forget_old_messages)
            self._trace_if_needed()

    def _trace_if_needed(self) -> None:
        is_needed = self.visible or self._history_frames > 0
        if is_needed and self._recording is None:
            self._recording = trace(
                self._scene.bus, limit=1, on_emit=self._on_emit, reasons=self._wants_reasons
            )
        elif not is_needed and self._recording is not None:
            self._recording.stop()
            self._recording, self._feed.history = None, History()

    def _wants_reasons(self, record: EmitRecord) -> bool:
        # The search takes a large part of a frame in a large scene, which a player would feel.
        return self.visible and self._feed.wants_reasons(record)

    @prints_errors
    def _on_emit(self, record: EmitRecord) -> None:
        if (view := self._view) is None:
            self._feed.history.add(record, self._scene.frame)
            return
        view.statistics.add(record)
        if self._feed.add(record, self._scene.frame, may_break=not self._pace.paused):
            self._pace.paused = True

    @prints_errors
    def _forget_old_messages(self) -> None:
        if not self.visible:
            self._feed.history.forget_before(self._scene.frame - self._history_frames + 1)

    def _window(self) -> GraphicsWindow | None:
        window = self._scene.base.win
        return window if isinstance(window, GraphicsWindow) and window.has_pointer(0) else None

    def _run_frame(self, step: Callable[[], None]) -> None:
        """Read the inspector's input, and then run as many of the game's frames as are due."""
        pace, view = self._pace, self._view
        if (window := self._window()) is not None:
            keys = {"f7": view.pause, "f6": pace.step} if view else {}
            self._input.read(window, {**keys, self._key: self.toggle}, view, pace.paused)
            if window.is_closed():
                # The game must run in order to hear that its window has closed.
                pace.reset()
        is_unseen = window is None or isinstance(window, CallbackGraphicsWindow)
        if is_unseen and Tap.current is not None and Tap.current.is_replay:
            # A replay with no window has nobody to unpause it.
            pace.reset()
        due = pace.frames_due()
        if not due and self._view is not None:
            self._view.tick()
            pace.draw_held_frame()
        for turn in range(due):
            if turn and pace.paused:
                break
            if window is None:
                step()
            else:
                self._input.run_with_input(window, step)

    @property
    def visible(self) -> bool:
        """Whether the inspector is open. It may be set. Hiding the inspector lets the game run."""
        return self._view is not None

    @visible.setter
    def visible(self, visible: bool) -> None:
        if visible and self._view is None:
            self._view = View(self._scene, self._tree, self._feed, self._filter, self._pace)
        elif not visible and self._view is not None:
            view, self._view = self._view, None
            self._pace.reset()
            view.close()
        self._trace_if_needed()

    @property
    def selected(self) -> GameObject | None:
        """The GameObject that the inspector shows and highlights. It may be set."""
        return self._tree.selected

    @selected.setter
    def selected(self, game_object: GameObject | None) -> None:
        if not isinstance(game_object, GameObject | None):
            raise TypeError(f"Select a GameObject, from scene.game_object(), not {game_object!r}.")
        self._tree.reveal(game_object)
        if self._view is not None:
            self._view.refresh()

    @property
    def paused(self) -> bool:
        """While True, the panel is open and `taskMgr.step()` only draws. Not `scene.paused`."""
        return self._pace.paused

    @paused.setter
    def paused(self, paused: bool) -> None:
        self.visible |= bool(paused)
        self._pace.paused = bool(paused)

    def step(self) -> None:
        """Pause, and let one more frame run."""
        self.visible = True
        self._pace.step()

    @property
    def speed(self) -> float:
        """How fast the whole game runs while the inspector is open, from 0.01 to 16."""
        return self._pace.speed

    @speed.setter
    def speed(self, speed: float) -> None:
        if not isinstance(speed, int | float) or not 0.01 <= speed <= 16:
            raise ValueError(f"speed must be from 0.01 to 16, not {speed!r}. To stop, set paused.")
        self.visible |= speed != 1
        self._pace.speed = speed

    def break_on(self, text: str | None) -> None:
        """Open the inspector with this filter, and pause after a frame with a match. None stops."""
        if not isinstance(text, str | None):
            raise TypeError(f"Give the filter as text, such as 'Damage', not {text!r}.")
        self.visible |= text is not None
        self._filter.set(text or "")
        self._feed.breaks = text is not None

    def toggle(self) -> None:
        """Open the inspector, or hide it."""
        self.visible = not self.visible

    def close(self) -> None:
        """Hide the inspector and release its key. May be repeated."""
        self._extension.close()
        # The panel may have been opened again since the extension closed.
        self._on_close()

    def _on_close(self) -> None:
        self._history_frames, self.visible = 0, False
        self._listener.ignore_all()
        self._wrapper.close()
        inspectors.pop(self, None)
        if (window := self._window()) is not None:
            self._input.hand_over(window)


def pause_with_remark(inspector: Inspector, remark: str, node: NodePath | None) -> None:
    """Open the inspector, hold the game, show why, and select a node. A replay stops this way."""
    inspector.paused = True
    inspector._feed.remark = remark
    scene = inspector._scene
    if node is not None and (found := scene.game_object(node) or scene.owner_of(node)):
        inspector.selected = found
