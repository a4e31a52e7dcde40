"""A ShowBase that leaves nothing behind for the next test."""

from __future__ import annotations

import builtins
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import ceil

from direct.gui.DirectGuiBase import DirectGuiWidget
from direct.interval.IntervalManager import ivalMgr
from direct.showbase import ShowBaseGlobal
from direct.showbase.MessengerGlobal import messenger
from direct.showbase.ShowBase import ShowBase
from direct.task.TaskManagerGlobal import taskMgr
from panda3d.core import (
    ClockObject,
    EventQueue,
    Filename,
    NodePath,
    PandaNode,
    load_prc_file_data,
    unload_prc_file,
)

from panda_bridge.extension import REPEATABLE_LOADS

_FRAME = 1 / 60
_SETTINGS = (
    "audio-library-name null\nnotify-level-device fatal\nnotify-level-util error\nmodel-cache-dir"
)
_LASTING_ROOTS: list[NodePath] = [
    ShowBaseGlobal.render2d,
    ShowBaseGlobal.aspect2d,
    ShowBaseGlobal.hidden,
]


@contextmanager
def headless_base() -> Iterator[ShowBase]:
    """A new ShowBase with no window and a fixed frame rate. The engine's globals are restored."""
    if hasattr(builtins, "base"):
        raise RuntimeError(
            "A ShowBase already exists, and Panda3D allows one. Do not make one at import, or "
            "override the dx_base fixture to return yours."
        )
    with ExitStack() as undo:
        undo.callback(unload_prc_file, load_prc_file_data("", _SETTINGS))
        # The engine looks for models beside the main script, which here is pytest's own.
        folder = Filename.from_os_specific(os.getcwd())
        # On Windows the engine refuses a path in another letter case.
        folder.make_true_case()
        undo.callback(
            unload_prc_file, load_prc_file_data("", f"model-path {folder.get_fullpath()}")
        )
        REPEATABLE_LOADS.acquire()
        undo.callback(REPEATABLE_LOADS.release)
        clock = ClockObject.get_global_clock()
        undo.callback(clock.set_mode, clock.mode)
        undo.callback(_clear_leftovers, set(taskMgr.getAllTasks()), set(messenger.getEvents()))
        for root in _LASTING_ROOTS:
            pristine = PandaNode("pristine")
            pristine.copy_all_properties(root.node())
            undo.callback(root.node().copy_all_properties, pristine)
            undo.callback(_clear_tags, root.node())
        base = ShowBase(windowType="none")
        undo.callback(base.destroy)
        undo.callback(_destroy_widgets, set(DirectGuiWidget.guiDict))
        clock.set_mode(ClockObject.M_non_real_time)
        clock.set_dt(_FRAME)
        clock.frame_time = 0
        yield base


def _clear_leftovers(old_tasks: set[object], old_events: set[str]) -> None:
    """Clear what `ShowBase.destroy` carries over to the next ShowBase."""
    for task in taskMgr.getAllTasks():
        if task not in old_tasks:
            task.remove()
    # After an exception, the next step would only finish the broken frame. So that is done here.
    taskMgr.add(lambda task: None, "finish the frame", sort=2**30)
    taskMgr.mgr.poll()
    for scripted in ivalMgr.getIntervalsMatching("*"):
        scripted.pause()
    for index in range(ivalMgr.get_max_index()):
        if interval := ivalMgr.get_c_interval(index):
            interval.pause()
    ivalMgr.step()
    for event in set(messenger.getEvents()) - old_events:
        for listener in list(messenger.whoAccepts(event) or ()):
            messenger.ignore(event, messenger._getObject(listener))  # type: ignore[attr-defined]
    EventQueue.get_global_event_queue().clear()
    kept: list[NodePath] = [ShowBaseGlobal.aspect2d]
    for root in _LASTING_ROOTS:
        for child in (*root.get_children(), *root.get_stashed_children()):
            if child not in kept:
                child.detach_node()


def _destroy_widgets(older: set[str]) -> None:
    """DirectGui keeps each widget until it is destroyed, and with it the game of its command."""
    widgets = DirectGuiWidget.guiDict
    for name in [name for name in widgets if name not in older]:
        # Destroying a widget also destroys the widgets that are its parts.
        if name in widgets and not widgets[name].is_empty():
            widgets[name].destroy()
        widgets.pop(name, None)


def _clear_tags(node: PandaNode) -> None:
    for key in node.get_tag_keys():
        node.clear_tag(key)
    for python_key in node.get_python_tag_keys():
        node.clear_python_tag(python_key)


def step(frames: int = 1, *, dt: float = _FRAME, seconds: float | None = None) -> None:
    if not isinstance(frames, int):
        raise TypeError(f"frames must be a whole number. For a time, write seconds={frames!r}.")
    clock = ClockObject.get_global_clock()
    for _ in range(frames if seconds is None else ceil(seconds / dt - 1e-9)):
        clock.set_dt(dt)
        taskMgr.step()
