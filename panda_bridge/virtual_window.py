"""A window that needs no display, and whose input comes from a program."""

from __future__ import annotations

from typing import Any

from direct.showbase.ShowBase import ShowBase
from panda3d.core import (
    FrameBufferProperties,
    GraphicsPipe,
    GraphicsPipeSelection,
    GraphicsWindow,
    GraphicsWindowInputDevice,
    MouseAndKeyboard,
    WindowProperties,
)

from dxmessaging import MessagingError

__all__ = ["VirtualWindow"]


class VirtualWindow:
    """Feeds the engine's own data graph, so events, polling and DirectGui all see its input.

    It becomes the main window of a ShowBase that has none, and otherwise takes over the input.
    """

    def __init__(self, base: ShowBase, size: tuple[int, int] | None = None) -> None:
        own: Any = base
        properties = WindowProperties(size=size or own.get_size(), foreground=True)
        pipes = GraphicsPipeSelection.get_global_ptr()
        pipe = pipes.make_pipe("TinyOffscreenGraphicsPipe", "p3tinydisplay")
        buffer: Any = pipe and own.graphicsEngine.make_output(
            pipe,
            "virtual window",
            0,
            FrameBufferProperties(),
            WindowProperties(size=(8, 6)),
            GraphicsPipe.BF_refuse_window,
        )
        if buffer is None:
            raise MessagingError(
                "Input without a window needs Panda3D's software renderer, which did not load. "
                "On Linux, install libx11-6."
            )
        is_main = own.win is None
        window = (own.openMainWindow if is_main else own.openWindow)(
            props=properties,
            pipe=pipe,
            gsg=buffer.get_gsg(),
            type="onscreen",
            makeCamera=is_main,
            callbackWindowDict={"inputDevices": ["keyboard_mouse"]},
        )
        self.window: GraphicsWindow = own.win if is_main else window
        """Never drawn. Ask it for a new size as you would any window."""
        self.window.set_active(False)
        device: Any = self.window.get_input_device(0)
        self.device: GraphicsWindowInputDevice = device
        """What is pressed or moved on it reaches the game in the next frame."""
        if is_main:
            own.pipe = own.pipe or pipe
            # DirectGui says where its widgets are as it is drawn, so it is drawn, very small.
            for camera in filter(None, (own.cam2d, own.cam2dp)):
                buffer.make_display_region().set_camera(camera)
        elif own.mouseWatcherNode is None:
            own.setupMouse(self.window)
        else:
            source = MouseAndKeyboard(self.window, 0, "virtual")
            own.mouseWatcher.reparent_to(own.dataRoot.attach_new_node(source))
        self._pipe = pipe  # a window does not keep its pipe alive
