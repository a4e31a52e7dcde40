"""What the bridge's own optional parts use beyond `extension`. It changes without notice."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from operator import attrgetter
from typing import Any

from panda3d.core import NodePath

from dxmessaging._for_bridge import do_nothing

from ._base.node_messages import GameLoaded
from ._base.patching import Method, Wrap, followed_by
from ._graph.links import address_of
from ._graph.namesakes import path_as_a_value, shown_path
from ._names.as_built import BuiltNodes
from ._names.changes import Watch
from ._names.names import STAND_IN, Building, Names, NoSuchNode
from ._names.properties import (
    NODE_CLASSES,
    PROPERTIES,
    Four,
    Number,
    Three,
    all_data_of,
    bullet_worlds,
    set_tags,
    settle_body,
    transform_from,
    transform_numbers,
    traversers,
)
from ._names.records import GONE, Named, Spawn, escaped, head_of, parts_of, spell_step
from ._names.spawning import Spawner, keys_of
from ._objects.attachment import Attachment
from ._objects.destruction import destructions
from ._objects.fields import annotations_of
from ._objects.game_object import GameObject
from ._state import animations, listeners, work
from ._state.scene_state import (
    ClockRecord,
    HostRecord,
    SceneState,
    SharedScene,
    attachment_of,
    attachments_on,
    engine_node_of,
    has_ended,
    path_of,
    set_enabled_before_attach,
)
from ._watching.animation import controls_of
from ._watching.audit import LARGEST_SLICE, Audit
from ._watching.detail import FORCED_LEVEL
from ._watching.flatten import baked
from ._watching.leftovers import actors, entity_at
from ._watching.removal import remove_with_leftovers
from ._work.events import CHORDS
from ._work.handle import Handle, WorkCancelled
from .extension import Extension, Scene, Stage

__all__ = [
    "CHORDS",
    "FORCED_LEVEL",
    "GONE",
    "NODE_CLASSES",
    "PROPERTIES",
    "STAND_IN",
    "Attachment",
    "Building",
    "BuiltNodes",
    "ClockRecord",
    "Four",
    "GameLoaded",
    "Handle",
    "HostRecord",
    "Method",
    "Named",
    "Names",
    "NoSuchNode",
    "Number",
    "SceneState",
    "SharedScene",
    "Spawn",
    "Spawner",
    "Three",
    "WorkCancelled",
    "Wrap",
    "actors",
    "address_key_of",
    "address_of",
    "all_data_of",
    "animations",
    "annotations_of",
    "attachment_of",
    "attachments_on",
    "audit_as_0_3_0_did",
    "baked",
    "before_each_change",
    "before_each_removal",
    "bullet_worlds",
    "controls_of",
    "engine_node_of",
    "entity_at",
    "escaped",
    "followed_by",
    "game_object_at",
    "has_ended",
    "head_of",
    "holds_on_clock",
    "is_in_scene",
    "keys_of",
    "listeners",
    "move_pointer",
    "owner_finder",
    "parts_of",
    "path_as_a_value",
    "path_key_of",
    "path_of",
    "pointer_of",
    "private_names",
    "remove_with_leftovers",
    "require_main_thread",
    "roots_of",
    "set_enabled_before_attach",
    "set_tags",
    "settle_body",
    "shown_path",
    "spawner_of",
    "spell_step",
    "state_of",
    "take_part_in_loads",
    "transform_from",
    "transform_numbers",
    "traversers",
    "work",
]


def spawner_of(scene: Scene) -> Spawner:
    """What names its nodes and remembers its spawns. From now on, names follow their nodes."""
    scene._parts.main_thread.require_open("Naming")
    scene._parts.spawner.watch.begin()
    return scene._parts.spawner


def before_each_removal(
    extension: Extension, tell: Callable[[NodePath, list[NodePath]], object]
) -> None:
    """Give `tell` each GameObject's node before its name ends, and all that is being removed."""
    store = extension._parts.store
    store.on_removal = lambda path: tell(path, destructions.under_way)
    extension._undo.callback(setattr, store, "on_removal", None)


def before_each_change(extension: Extension, tell: Callable[[Named, bool], object]) -> None:
    """Tell of a named node that is about to be moved, stashed, renamed or, with True, removed."""
    watch = extension._parts.spawner.watch
    watch.before_change = tell
    extension._undo.callback(setattr, watch, "before_change", do_nothing)


def state_of(scene: Scene, action: str) -> SceneState:
    """The seam for saving. `action` names the call, for errors."""
    if not isinstance(scene, Scene):
        raise TypeError(f"The first argument of {action} is the Scene, not {scene!r}.")
    scene._parts.main_thread.require_open(action)
    scene._parts.spawner.watch.begin()
    return SceneState(scene._parts)


def require_main_thread(extension: Extension) -> None:
    extension._parts.main_thread.require("An Extension")


def take_part_in_loads(extension: Extension, host: SharedScene) -> None:
    extension._parts.host = host
    extension._undo.callback(setattr, extension._parts, "host", None)


def private_names(extension: Extension, mask_text: Callable[[str], str]) -> Names:
    """For a part that only looks on. A name is fixed when it is first asked for, so asking the
    scene's own could change what a save or another machine gets.
    """
    watch = Watch(Names(extension._parts.mirror, mask_text))
    watch.begin()
    extension._undo.callback(watch.close)
    extension.run_at(Stage.CATCH_UP, watch.next_frame)
    return watch.names


def owner_finder(scene: Scene) -> Callable[[NodePath], GameObject | None]:
    """A quicker `scene.owner_of`, which takes only a plain NodePath and checks nothing."""
    return scene._parts.store.owner_of


def holds_on_clock(extension: Extension) -> list[tuple[str, str]]:
    """The class of each component that pauses or slows the scene, and the call that it made."""
    return extension._holds()


def audit_as_0_3_0_did(undo: ExitStack) -> None:
    """For its replays, in which a small scene noticed a new name or tag in the next frame."""
    undo.callback(setattr, Audit, "smallest_slice", Audit.smallest_slice)
    Audit.smallest_slice = LARGEST_SLICE


def roots_of(scene: Scene) -> list[NodePath]:
    """The nodes under which everything is in the scene."""
    return [link._key for link in scene._parts.mirror.roots.values()]


# A recording reads these at each emit, so they are not Python functions.
address_key_of: Callable[[object], Any] = attrgetter("_key")
path_key_of: Callable[[GameObject], int] = attrgetter("_id")
# None for a plain node above a GameObject, whose place in the mirror is of the same class.
game_object_at: Callable[[GameObject], GameObject | None] = attrgetter("_game_object")
is_in_scene: Callable[[GameObject], bool] = attrgetter("_in_scene")


def pointer_of(window: Any) -> tuple[bool, float, float]:
    """Read from the device. The window would ask the system, for a place that no frame has had."""
    pointer = window.get_input_device(0).get_pointer()
    return pointer.in_window, pointer.x, pointer.y


def move_pointer(window: Any, pointer: tuple[bool, float, float]) -> None:
    is_inside, x, y = pointer
    (device := window.get_input_device(0)).set_pointer_in_window(x, y)
    if not is_inside:
        device.set_pointer_out_of_window()
