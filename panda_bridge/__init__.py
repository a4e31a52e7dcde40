"""Panda3D nodes as GameObjects, and attached behaviours as their components."""

from dxmessaging.engine import hide_frames, name_exports

from ._base.declarations import OWN_NODE, SELF, handles, intercepts, post_processes
from ._base.errors import PathError
from ._base.node_messages import NodeActivated, NodeDeactivated, NodeRemoved
from ._collisions.bullet import watch_bullet
from ._collisions.messages import CollisionEnter, CollisionExit, CollisionStay, Contact
from ._collisions.traverser import watch_collisions
from ._collisions.watcher import CollisionWatcher
from ._inspector.inspector import Inspector
from ._levels.errors import LevelError
from ._levels.tags import attach_tagged
from ._objects.component import MessageAwareComponent
from ._objects.game_object import GameObject
from ._scene.hierarchy import Bubble
from ._scene.scene import Scene
from ._work.handle import Handle

__all__ = [
    "OWN_NODE",
    "SELF",
    "Bubble",
    "CollisionEnter",
    "CollisionExit",
    "CollisionStay",
    "CollisionWatcher",
    "Contact",
    "GameObject",
    "Handle",
    "Inspector",
    "LevelError",
    "MessageAwareComponent",
    "NodeActivated",
    "NodeDeactivated",
    "NodeRemoved",
    "PathError",
    "Scene",
    "attach_tagged",
    "handles",
    "intercepts",
    "post_processes",
    "watch_bullet",
    "watch_collisions",
]

name_exports(globals())
hide_frames(__name__, but=("panda_bridge._collisions.stories", "panda_bridge._scene.frame"))
