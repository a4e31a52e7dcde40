"""A window that needs no display, and whose input comes from a program."""

from __future__ import annotations

from functools import partial
from typing import Any

from direct.gui.DirectGuiBase import DirectGuiWidget
from direct.showbase.ShowBase import ShowBase
from direct.task.TaskManagerGlobal import taskMgr
from panda3d.core import (
    FrameBufferProperties,
    GraphicsPipe,
    GraphicsPipeSelection,
    GraphicsWindow,
    GraphicsWindowInputDevice,
    MouseAndKeyboard,
    PythonCallbackObject,
    WindowProperties,
)

from dxmessaging import MessagingError

from ._watching.leftovers import actors

__all__ = ["VirtualWindow"]
_TASK = "panda_bridge.virtual_window"


class VirtualWindow:
    """Feeds the engine's own data graph, so events, polling and DirectGui all see its input.

    It becomes the main window of a ShowBase that has none, and otherwise takes over the input.
    """

    def __init__(self, base: ShowBase, size: tuple[int, int] | None = None) -> None:
        own: Any = base
        properties = WindowProperties(size=size or own.get_size(), foreground=True)
        pipes = GraphicsPipeSelection.get_global_ptr()
        is_main = own.win is None
        if is_main:
            pipe, host = pipes.make_pipe("TinyOffscreenGraphicsPipe", "p3tinydisplay"), []
        else:
            pipe, host = own.win.get_pipe(), [own.win.get_gsg(), own.win]
        buffer: Any = pipe and own.graphicsEngine.make_output(
            pipe,
            "virtual window",
            0,
            FrameBufferProperties(),
            WindowProperties(size=(8, 6)),
            GraphicsPipe.BF_refuse_window,
            *host,
        )
        if buffer is None:
            raise MessagingError(
                "Input without a window needs Panda3D's software renderer, which did not load. "
                "On Linux, install libx11-6."
            )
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
        self._base, self._buffer, self._frames = own, buffer, 0
        self._regions: dict[str, Any] = {}
        taskMgr.add(self._look, _TASK, sort=49)
        # By name: holding the task would make a cycle that the collector cannot see.
        own.finalExitCallbacks.append(partial(taskMgr.remove, _TASK))
        if is_main:
            own.pipe = own.pipe or pipe
        elif own.mouseWatcherNode is None:
            own.setupMouse(self.window)
        else:
            source = MouseAndKeyboard(self.window, 0, "virtual")
            own.mouseWatcher.reparent_to(own.dataRoot.attach_new_node(source))
        self._pipe = pipe  # a window does not keep its pipe alive

    def _look(self, task: object) -> bool:
        """A widget takes clicks, and an Actor moves its joints, only while a camera looks at it.

        Looking can double the time of a frame, so each camera waits until it is needed.
        """
        base, regions, self._frames = self._base, self._regions, self._frames + 1
        searches = self._frames % 256 == 1  # for what neither DirectGui nor a scene has listed
        if "cam2d" not in regions and (
            DirectGuiWidget.guiDict or (searches and base.render2d.find("**/+PGItem"))
        ):
            self._look_through("cam2d", "cam2dp")
        if "cam" not in regions and (
            actors.by_node or (searches and base.render.find("**/+Character"))
        ):
            self._look_through("cam")
        self._buffer.set_active(bool(regions))
        return True

    def _look_through(self, *names: str) -> None:
        for name in names:
            if camera := getattr(self._base, name):
                region = self._regions[name] = self._buffer.make_display_region()
                region.set_camera(camera)
                region.set_draw_callback(PythonCallbackObject(id))  # which draws nothing
                # The engine may free a region after Python has ended, and would crash on that.
                self._base.finalExitCallbacks.append(region.clear_draw_callback)
