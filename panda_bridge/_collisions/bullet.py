"""Collision messages from a Bullet world. Bullet itself is imported only when one is watched."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..extension import Scene
from .watcher import CollisionWatcher

if TYPE_CHECKING:
    from panda3d.bullet import BulletWorld
else:
    # `get_type_hints` needs this name, and must not load Bullet either.
    BulletWorld = Any


def watch_bullet(scene: Scene, world: BulletWorld) -> CollisionWatcher:
    """Send CollisionEnter, CollisionStay and CollisionExit for a world's bodies and ghosts.

    Attach bodies and call `world.do_physics` as usual, best from a `fixed_update`.
    """
    from panda3d.bullet import BulletWorld

    from .bullet_world import WatchedWorld

    if not isinstance(world, BulletWorld):
        raise TypeError(f"Expected a BulletWorld, not {world!r}.")
    engine: Any = world
    return CollisionWatcher(scene, WatchedWorld.watched.get(engine.this) or WatchedWorld(engine))
