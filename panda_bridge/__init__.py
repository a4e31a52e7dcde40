"""Panda3D nodes as GameObjects, and attached behaviours as their components."""

from importlib import import_module
from typing import TYPE_CHECKING

from dxmessaging._for_bridge import public_senders
from dxmessaging.engine import hide_frames

from ._base.declarations import OWN_NODE, SELF, handles, intercepts, post_processes
from ._base.errors import PathError
from ._base.node_messages import (
    GameLoaded,
    NodeActivated,
    NodeDeactivated,
    NodeRemoved,
    PauseChanged,
)
from ._objects.component import MessageAwareComponent
from ._objects.game_object import GameObject
from ._scene.hierarchy import Bubble
from ._scene.scene import Scene
from ._work.handle import Handle

if TYPE_CHECKING:  # which is also how a game's freezer finds them
    from ._collisions.bullet import watch_bullet
    from ._collisions.messages import CollisionEnter, CollisionExit, CollisionStay, Contact, RayHit
    from ._collisions.traverser import watch_collisions
    from ._collisions.watcher import CollisionWatcher
    from ._inspector.inspector import Inspector
    from ._levels.errors import LevelError
    from ._levels.tags import attach_tagged
    from ._pointer.messages import (
        Click,
        Drag,
        DragEnd,
        DragStart,
        PointerDown,
        PointerEnter,
        PointerExit,
        PointerUp,
    )
    from ._pointer.watcher import PointerWatcher, watch_pointer
    from ._saving.files import SaveError, read_summary
    from ._saving.loading import load_game
    from ._saving.saving import save_game
    from ._sharing.shared import Shared as Shared
    from ._sharing.shared import share as share

_OPTIONAL = {
    "_collisions.bullet": "watch_bullet",
    "_collisions.messages": "CollisionEnter CollisionExit CollisionStay Contact RayHit",
    "_collisions.traverser": "watch_collisions",
    "_collisions.watcher": "CollisionWatcher",
    "_inspector.inspector": "Inspector",
    "_levels.errors": "LevelError",
    "_levels.tags": "attach_tagged",
    "_pointer.messages": "Click Drag DragEnd DragStart "
    "PointerDown PointerEnter PointerExit PointerUp",
    "_pointer.watcher": "PointerWatcher watch_pointer",
    "_saving.files": "SaveError read_summary",
    "_saving.loading": "load_game",
    "_saving.saving": "save_game",
    "_sharing.shared": "Shared share",  # not in __all__, since `import *` must not need the extra
}

__all__ = [
    "OWN_NODE",
    "SELF",
    "Bubble",
    "Click",
    "CollisionEnter",
    "CollisionExit",
    "CollisionStay",
    "CollisionWatcher",
    "Contact",
    "Drag",
    "DragEnd",
    "DragStart",
    "GameLoaded",
    "GameObject",
    "Handle",
    "Inspector",
    "LevelError",
    "MessageAwareComponent",
    "NodeActivated",
    "NodeDeactivated",
    "NodeRemoved",
    "PathError",
    "PauseChanged",
    "PointerDown",
    "PointerEnter",
    "PointerExit",
    "PointerUp",
    "PointerWatcher",
    "RayHit",
    "SaveError",
    "Scene",
    "attach_tagged",
    "handles",
    "intercepts",
    "load_game",
    "post_processes",
    "read_summary",
    "save_game",
    "watch_bullet",
    "watch_collisions",
    "watch_pointer",
]

_OWN_SENDERS = {
    "panda_bridge._collisions.touches": "CollisionWatcher",
    "panda_bridge._pointer.watcher": "PointerWatcher",
    "panda_bridge._scene.frame": "Scene",
}
hide_frames(__name__, but=_OWN_SENDERS)
public_senders.update(_OWN_SENDERS)
public_senders["direct.showbase.Messenger"] = "messenger"
public_senders.update({f"direct.interval.{name}Interval": "Func" for name in ("", "Function")})


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Load an optional part when one of its names is first used."""
        part = next(
            (m.partition(".")[0] for m, names in _OPTIONAL.items() if name in names.split()), None
        )
        if part is None:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        for module, names in _OPTIONAL.items():
            if module.startswith(part):
                loaded = import_module(f".{module}", __name__)
                globals().update({each: getattr(loaded, each) for each in names.split()})
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
