"""Joins a traverser or a Bullet world to a scene."""

from __future__ import annotations

from typing import Any, Self

from dxmessaging import MessagingError

from ..extension import Extension, Scene, Stage
from .messages import COLLISION
from .physics import Physics
from .touches import Touches

_watched: set[tuple[object, Physics]] = set()


class CollisionWatcher:
    """Sends the collision messages of a traverser or a Bullet world. It closes with its scene."""

    def __init__(self, scene: Scene, physics: Any) -> None:
        """Only `watch_collisions` and `watch_bullet` make one."""
        if isinstance(scene, Scene) and (scene, physics) in _watched:
            raise MessagingError(
                "The scene already watches this, and would send each collision twice. Call it "
                "once, or close() the first watcher."
            )
        extension = self._extension = Extension(scene, self._let_go)
        self._scene = scene
        self._physics: Physics = physics
        self._touches = Touches(extension, scene.bus)
        _watched.add((scene, physics))
        physics.open(extension, self._touches)
        extension.sends(COLLISION)
        extension.run_at(Stage.COLLISIONS, self._run)

    def close(self) -> None:
        """Stop watching, and put back what is parked. May be repeated."""
        self._extension.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _run(self) -> None:
        self._physics.detect(self._touches, self._scene.base.render)
        self._touches.tell()

    def _let_go(self) -> None:
        _watched.remove((self._scene, self._physics))
        self._physics.close(self._extension)
        self._touches.clear()
