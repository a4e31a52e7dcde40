"""A window that needs no display, and whose input comes from a program."""

from __future__ import annotations

from functools import partial
from typing import Any

from direct.actor.Actor import Actor
from direct.gui.DirectGuiBase import DirectGuiWidget
from direct.showbase.ShowBase import ShowBase
from direct.task.TaskManagerGlobal import taskMgr
from panda3d.core import (
    ButtonHandle,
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
from dxmessaging._for_bridge import do_nothing

from ._base.patching import Patch, followed_by
from ._scene.stepping import take_buttons

__all__ = ["VirtualWindow"]
_TASK = "panda_bridge.virtual_window"
_actors_loaded = 0


@followed_by
def _count_actor_load(*args: Any, **kwargs: Any) -> None:
    global _actors_loaded
    _actors_loaded += 1


_ACTOR_PATCH = Patch((Actor, name, _count_actor_load) for name in ("load_model", "copy_actor"))


class VirtualWindow:
    """Feeds the engine's own data graph, so events, polling and DirectGui all see its input.

    This becomes the main window of a ShowBase that has none, and otherwise takes over the input.
    """

    def __init__(self, base: ShowBase, size: tuple[int, int] | None = None) -> None:
        """Open the window, and a tiny buffer through which cameras can look at the scene."""
        app: Any = base
        properties = WindowProperties(size=size or app.get_size(), foreground=True)
        pipes = GraphicsPipeSelection.get_global_ptr()
        is_main = app.win is None
        if is_main:
            pipe, host = pipes.make_pipe("TinyOffscreenGraphicsPipe", "p3tinydisplay"), []
        else:
            pipe, host = app.win.get_pipe(), [app.win.get_gsg(), app.win]
        buffer: Any = pipe and app.graphicsEngine.make_output(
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
        window = (app.openMainWindow if is_main else app.openWindow)(
            props=properties,
            pipe=pipe,
            gsg=buffer.get_gsg(),
            type="onscreen",
            name=None if is_main else "virtual window",
            makeCamera=is_main,
            callbackWindowDict={"inputDevices": ["keyboard_mouse"]},
        )
        self.window: GraphicsWindow = app.win if is_main else window
        """The window is never drawn. Ask it for a new size as you would any window."""
        self.window.set_active(False)
        device: Any = self.window.get_input_device(0)
        self.device: GraphicsWindowInputDevice = device
        """What is pressed or moved on this device reaches the game in the next frame."""
        self._base, self._buffer, self._frames = app, buffer, 0
        self._regions_by_camera: dict[Any, Any] = {}
        self._actors_before, self._has_widgets, self._has_actors = _actors_loaded, False, False
        self._former_mouse_source: Any = None
        _ACTOR_PATCH.acquire()
        app.finalExitCallbacks.append(_ACTOR_PATCH.release)
        taskMgr.add(self._update_cameras, _TASK, sort=49)
        # The task is removed by name, since holding it would make a cycle that is never collected.
        app.finalExitCallbacks.append(partial(taskMgr.remove, _TASK))
        if is_main:
            app.pipe = app.pipe or pipe
        elif app.mouseWatcherNode is None:
            app.setupMouse(self.window)
        else:
            source = MouseAndKeyboard(self.window, 0, "virtual")
            self._former_mouse_source = app.mouseWatcher.get_parent()
            app.mouseWatcher.reparent_to(app.dataRoot.attach_new_node(source))
        # A window does not keep its pipe alive.
        self._pipe = pipe

    def close(self) -> None:
        """Give the input back to the window that it was taken from, with every key released."""
        base, former, self._former_mouse_source = self._base, self._former_mouse_source, None
        if former is not None and getattr(base, "mouseWatcher", None) and base.win:
            take_buttons(base.win)
            for button in _buttons_down(base.mouseWatcherNode):
                base.win.get_input_device(0).button_up(button)
                base.win.get_input_device(0).raw_button_up(button)
            base.mouseWatcher.reparent_to(former)

    def _update_cameras(self, task: object) -> bool:
        """A widget takes clicks, and an Actor moves its joints, only while a camera looks at it.

        Looking can double the time of a frame, so each camera waits until it is needed.
        """
        base, regions, self._frames = self._base, self._regions_by_camera, self._frames + 1
        # An occasional search finds widgets and characters that DirectGui or Actor did not make.
        searches = self._frames % 256 == 1
        self._has_widgets = self._has_widgets or bool(
            DirectGuiWidget.guiDict or (searches and base.render2d.find("**/+PGItem"))
        )
        self._has_actors = self._has_actors or bool(
            _actors_loaded != self._actors_before
            or (searches and base.render.find("**/+Character"))
        )
        cameras = [base.cam2d, base.cam2dp] if self._has_widgets else []
        for window in base.winList if self._has_actors else ():
            cameras += [each.camera for each in window.get_active_display_regions()]
        for camera in filter(None, cameras):
            if camera not in regions:
                region = regions[camera.get_ancestor(0)] = self._buffer.make_display_region()
                region.set_camera(camera)
                # The callback replaces the drawing, so nothing is drawn.
                region.set_draw_callback(PythonCallbackObject(do_nothing))
                # The engine may free a region after Python has ended, and a callback would crash.
                base.finalExitCallbacks.append(region.clear_draw_callback)
        for camera, region in regions.items():
            region.set_active(camera in cameras)
        self._buffer.set_active(bool(regions))
        return True


def _buttons_down(mouse: Any) -> list[ButtonHandle]:
    return [
        button for index in range(1, 256) if mouse.is_button_down(button := ButtonHandle(index))
    ]
