"""Removes what a load has built and must not leave. None of that counts as a death."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Set
from typing import Any

from panda3d.core import NodePath

from .._inner_seam import Named, Resumer, Spawn, head_of, spawner_of
from ..extension import Scene, attempt
from .classes import items_of
from .files import SaveError
from .ledger import all_spawns, parts_of, strays_below

_MOST_ROUNDS = 8  # of removing what hooks have spawned meanwhile


class Clearing:
    """What hooks raise meanwhile goes to `errors`."""

    def __init__(self, scene: Scene, resumer: Resumer, errors: list[BaseException]) -> None:
        self._scene, self._resumer, self._errors = scene, resumer, errors
        self._spawner = spawner_of(scene)
        self._names = self._spawner.names

    def others(self, kept: Set[object]) -> list[Spawn]:
        return [spawn for spawn in all_spawns(self._names) if spawn not in kept]

    def keys_of(self, spawns: list[Spawn]) -> set[int]:
        return {named.key for each in spawns for _, named in parts_of(each, self._names) if named}

    def tops(self, keys: set[int]) -> list[NodePath]:
        by_key = self._names.by_key
        paths = [by_key[key].path.get_ancestor(0) for key in sorted(keys) if key in by_key]
        return [path for path in paths if not any(map(keys.__contains__, _keys_above(path)))]

    def outsiders_below(self, keys: set[int]) -> list[NodePath]:
        camera = self._scene.base.camera
        strays = strays_below(keys, self._spawner, self._resumer, camera) if keys else []
        return [path for path, _, is_outsider in strays if is_outsider]

    def remove_others(self, kept: Set[object]) -> None:
        """All that is spawned and is not to be, such as the loot that a removal has dropped."""
        for _ in range(_MOST_ROUNDS):
            if not (keys := self.keys_of(self.others(kept))):
                return
            for path in self.outsiders_below(keys):
                attempt(self._errors, path.wrt_reparent_to, self._scene.base.render)
            self.discard(self.tops(keys))
        raise SaveError("Hooks keep spawning while their nodes are removed.")

    def remove_what_was_built(self, failed: list[Any], heads: set[str], kept: Set[object]) -> None:
        """With the plain nodes beside each spawn, and all that a kind had made when it raised."""
        links = self._resumer.links
        paths = [n.path for name, n in self._names.by_name.items() if head_of(name) in heads]
        for building in failed:
            paths += building.placed.values()
            paths += [each._key for each in building.game_objects if not each._in_scene]
        base, keys = self._scene.base, {path.get_key() for path in paths}
        if base.camera and not keys.isdisjoint(_keys_above(base.camera)):
            base.camera.reparent_to(base.render)
        self.remove_others(kept)
        self.discard([path for path in paths if path.has_parent() or path in links])

    def _attachments_below(self, paths: list[NodePath]) -> list[Any]:
        tops = filter(None, map(self._resumer.links.get, paths))
        return [each for top in tops for link in top._descend() for each in link._members]

    def discard(self, paths: list[NodePath]) -> None:
        if paths:
            with self._resumer.unmourned():
                for path in paths:
                    self._resumer.skip_on_destroy(self._attachments_below([path]))
                    attempt(self._errors, path.get_ancestor(0).remove_node)

    def discard_component(self, attachment: Any) -> None:
        self._resumer.skip_on_destroy([attachment])
        attempt(self._errors, attachment.remove)

    def left_by(self, gone: list[NodePath], matched: Set[Any]) -> list[NodePath]:
        """What only they hold beside their spawn, such as a health bar."""
        dead = [each for each in self._attachments_below(gone) if each.blueprint.on_destroy]
        by_key, left = self._names.by_key, {}
        for path in nodes_held_by(dead):
            named = by_key.get(path.get_key())
            is_beside = type(named) is Named and "+" in named.name and "/" not in named.name
            if is_beside and path not in self._resumer.links:
                left[path.get_key()] = path
        for path in nodes_held_by(matched - {*dead}) if left else ():
            left.pop(path.get_key(), None)
        return [*left.values()]


def _keys_above(path: NodePath) -> Iterator[int]:
    while path := path.get_parent():
        yield path.get_key()


def nodes_held_by(attachments: Iterable[Any]) -> Iterator[NodePath]:
    for attachment in attachments:
        for value in getattr(attachment._subject, "__dict__", {}).values():
            yield from (item for item in items_of(value) if isinstance(item, NodePath) and item)
