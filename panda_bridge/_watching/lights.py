"""Switches a light off as its GameObject or spawn is removed. The engine would keep it on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from panda3d.core import LightAttrib, NodePath

from .._base.life import BARE, RELEASED
from .._base.patching import Wrap, followed_by
from .._graph.links import Link, ancestor_of
from .._graph.mirror import Mirror

_FEW = 64
_open: list[Lights] = []


class Lights:
    """The lights that the game has switched on, in one scene."""

    def __init__(self, mirror: Mirror, is_spawn: Callable[[int], bool]) -> None:
        self.mirror, self.is_spawn = mirror, is_spawn
        self.by_path: dict[NodePath, _Light] = {}
        _open.append(self)
        for root in [link._key for link in mirror.roots.values()]:  # lit before the scene opened
            attribute: Any = root.get_attrib(LightAttrib)
            for light in attribute.on_lights if attribute else ():
                self.switched_on(root, light)

    def switched_on(self, lit: NodePath, path: NodePath) -> None:
        if (light := self.by_path.get(path)) is None:
            light = self.by_path[path] = _Light(self, path)
            self.mirror.follow(path, light)
        light.add(lit)

    def switched_off(self, lit: NodePath, path: NodePath) -> None:
        if (light := self.by_path.get(path)) is not None:
            light.lit.discard(lit)
            if not light.lit:
                self.mirror.unfollow(self.by_path.pop(path))

    def close(self) -> None:
        _open.remove(self)
        self.by_path.clear()


class _Light:
    """Follows one light's node. `lit` has the nodes that it was set on."""

    link: Link

    def __init__(self, lights: Lights, path: NodePath) -> None:
        self._lights, self._path = lights, path
        self.lit: set[NodePath] = set()
        self._prune_at = _FEW

    def add(self, lit: NodePath) -> None:
        if len(self.lit) > self._prune_at:  # the sun must not keep each dead enemy that it has lit
            known = self._lights.mirror.links
            self.lit = {each for each in self.lit if each.get_top() in known}
            self._prune_at = _FEW + 2 * len(self.lit)
        self.lit.add(lit)

    def node_moved(self, active: bool) -> None:
        pass

    def node_removed(self) -> None:
        self._lights.by_path.pop(self._path, None)
        for lit in self.lit if self._has_an_owner() else ():
            lit.clear_light(self._path)

    def _has_an_owner(self) -> bool:
        link: Link | None = self.link
        while link and link._life in (BARE, RELEASED) and not self._lights.is_spawn(link._id):
            link = link._parent
        return link is not None


def _telling(method: Callable[[Lights, NodePath, NodePath], None]) -> Wrap:
    def tell(lit: NodePath, /, light: NodePath | None = None, *args: Any, **kwargs: Any) -> None:
        for lights in _open if light is not None else ():
            if lights.mirror.main_thread.is_current():
                method(lights, ancestor_of(lit, 0), ancestor_of(light, 0))  # type: ignore[arg-type]

    return followed_by(tell)


LIGHT_WRAPS: list[tuple[type, str, Wrap]] = [
    (NodePath, "set_light", _telling(Lights.switched_on)),
    (NodePath, "clear_light", _telling(Lights.switched_off)),
]
