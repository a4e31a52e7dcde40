"""A mouse and a keyboard for tests."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase
    from panda3d.core import LVecBase2f, LVecBase3f, NodePath

    from panda_bridge import GameObject, MessageAwareComponent

_NodeLike: TypeAlias = "NodePath | GameObject | MessageAwareComponent | str"
Place: TypeAlias = "_NodeLike | LVecBase3f | LVecBase2f | tuple[float, ...]"
_DRAG_STEPS = 4


class Input:
    """Presses keys and moves the mouse. Each method runs the frames that it needs.

    A place is a node, a GameObject, a path, a widget, a point in the world, or (x, y) on the screen
    from -1 to 1.
    """

    def __init__(self, base: ShowBase, step: Callable[[], None]) -> None:
        """Only the `dx_input` fixture makes one."""
        from panda_bridge.virtual_window import VirtualWindow

        self._base: Any = base
        self._step, self._window = step, VirtualWindow(base)
        self._device = self._window.device
        self._pixel = (0, 0)
        # The default trackball would hold the camera at the origin.
        base.disableMouse()

    def press(self, key: str) -> None:
        """Hold down a key or a mouse button, such as "w" or "mouse1"."""
        self._set_button(key, True)

    def release(self, key: str) -> None:
        """Release a key or a mouse button."""
        self._set_button(key, False)

    def tap(self, key: str) -> None:
        """Press a key or a mouse button for one frame."""
        self.press(key)
        self.release(key)

    def move_to(self, where: Place | None) -> None:
        """Put the mouse over a place, or with None outside the window."""
        # After a frame, a new widget has been drawn and the camera has caught up.
        self._step()
        self._move(None if where is None else self._pixel_of(where))

    def click(self, where: Place, button: str = "mouse1") -> None:
        """Move the mouse to a place, press and release."""
        self.move_to(where)
        self.tap(button)

    def drag(self, start: Place, end: Place, button: str = "mouse1") -> None:
        """Press at one place, move to another over a few frames, and release."""
        self.move_to(start)
        (x, y), (end_x, end_y) = self._pixel, self._pixel_of(end)
        self.press(button)
        for step in range(1, _DRAG_STEPS + 1):
            share = step / _DRAG_STEPS
            self._move((round(x + (end_x - x) * share), round(y + (end_y - y) * share)))
        self.release(button)

    def _set_button(self, key: str, down: bool) -> None:
        from panda3d.core import ButtonRegistry, MouseButton

        button, device = ButtonRegistry.ptr().find_button(key), self._device
        if not button:
            raise ValueError(
                f"There is no button {key!r}. Name one key as its event does: 'w', 'space', "
                "'arrow_left', 'shift' or 'mouse1'."
            )
        (device.button_down if down else device.button_up)(button)
        if not MouseButton.is_mouse_button(button):
            (device.raw_button_down if down else device.raw_button_up)(button)
        if down and button.has_ascii_equivalent():
            text = button.get_ascii_equivalent()
            is_shifted = self._base.mouseWatcherNode.is_button_down("shift")
            device.keystroke(ord(text.upper() if is_shifted else text))
        self._step()

    def _move(self, pixel: tuple[int, int] | None) -> None:
        if pixel is None:
            self._device.set_pointer_out_of_window()
        else:
            self._pixel = pixel
            self._device.set_pointer_in_window(*pixel)
        self._step()

    def _pixel_of(self, where: Any) -> tuple[int, int]:
        from ._places import screen_place

        width, height = self._window.window.get_size()
        x, y = screen_place(self._base, where, (width, height))
        column, row = round((x + 1) / 2 * width), round((1 - y) / 2 * height)
        return min(column, width - 1), min(row, height - 1)
