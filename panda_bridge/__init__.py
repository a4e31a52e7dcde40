"""Panda3D nodes as GameObjects, and attached behaviours as their components."""

from dxmessaging.engine import hide_frames

from ._bullet import watch_bullet
from ._collision_messages import CollisionEnter, CollisionExit, CollisionStay, Contact
from ._collisions import CollisionWatcher
from ._component import MessageAwareComponent
from ._declarations import OWN_NODE, SELF, handles, intercepts, post_processes
from ._errors import LevelError, PathError
from ._game_object import GameObject
from ._handle import Handle
from ._hierarchy import Bubble
from ._inspector import Inspector
from ._levels import attach_tagged
from ._node_messages import NodeActivated, NodeDeactivated, NodeRemoved
from ._scene import Scene
from ._traverser import watch_collisions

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

hide_frames(__name__, but=("panda_bridge._collisions", "panda_bridge._frame"))
