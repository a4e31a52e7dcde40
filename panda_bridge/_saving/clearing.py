"""Takes the old game away, and removes what a load has built and must not leave."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from functools import partial
from typing import Any

from direct.actor.Actor import Actor
from direct.gui.DirectGuiBase import DirectGuiWidget
from panda3d.core import NodePath

from .._inner_seam import (
    Attachment,
    Building,
    SceneState,
    Spawn,
    head_of,
    path_of,
    remove_with_leftovers,
)
from ..extension import Patch, Scene, attempt
from .building import Builder
from .ledger import all_spawns, outermost, parts_of, strays_below


class Clearing:
    """What hooks raise meanwhile goes to `errors`."""

    def __init__(self, scene: Scene, state: SceneState, errors: list[BaseException]) -> None:
        self._scene, self._state, self._errors = scene, state, errors
        self._names = state.names

    def put_aside(self, keys: set[int], riders: list[NodePath]) -> None:
        """Hide the nodes with these keys. What rides on them, such as the camera, gets off."""
        self._older = {*filter(None, map(outermost, self._names.by_key.values()))}
        outsiders = self._outsiders_below(keys)
        self._places = [
            (path, path.get_parent(), path.get_transform())
            for path in (self._scene.base.camera, *outsiders, *riders)
            if path and path.has_parent()
        ]
        self._move_to_safety(outsiders)
        self._old_tops = self._tops(keys)
        self._old = self._state.aside(self._old_tops)

    def bring_back(self) -> None:
        self._old.show()
        for path, parent, transform in self._places:
            if path.get_parent() != parent:
                attempt([], path.reparent_to, parent)
            path.set_transform(transform)

    def remove_the_old(self, deliver_posts: Callable[[], None]) -> None:
        """Their hooks find their own game, and cannot reach the new one."""
        has_hooks = self._old.has_hooks
        (self._old.show if has_hooks else self._old.let_go)()
        new = self._state.aside(self._tops(self._keys_of(self._newer())) if has_hooks else [])
        try:
            self._remove([path for path in self._old_tops if path.get_key() in self._names.by_key])
            deliver_posts()
        finally:
            new.show()

    def remove_what_was_built(self, failures: list[Building], heads: dict[str, str]) -> None:
        """With the plain nodes beside each spawn, and all that a kind had made when it raised."""
        built = {*heads.values()} - {""}
        paths = [
            named.path for name, named in self._names.by_name.items() if head_of(name) in built
        ]
        for building in failures:
            paths += building.placed.values()
            paths += [path_of(each) for each in building.game_objects if not each.active]
        base, keys = self._scene.base, {path.get_key() for path in paths}
        if base.camera and not keys.isdisjoint(_keys_above(base.camera)):
            base.camera.reparent_to(base.render)
        for _ in range(2):  # the first round's hooks may spawn
            self._remove_spawns(self._newer())
        paths = [path for path in paths if path.has_parent() or self._state.is_known(path)]
        for path in paths:  # as a GameObject, it takes its lights and widgets with it
            attempt([], self._scene.attach, path)
        self._remove(paths)

    def remove_the_dead(self, builder: Builder) -> None:
        for attachment in builder.dead_components:
            builder.run_again(attachment.remove)
        for path in builder.dead_nodes:
            if self._state.is_known(path):
                builder.run_again(path.get_ancestor(0).remove_node)
            elif path.has_parent():  # or it went with an ancestor
                builder.run_again(partial(remove_with_leftovers, path))
        if builder.has_dead:  # whose hooks may have moved the living
            builder.finish_parents()

    def remove_unlisted(self, builder: Builder, may_start: bool) -> bool:
        """What hooks have spawned or added, such as loot. Returns whether there was any."""
        spawns = self._newer({*builder.finder.spawns.values()})
        components = builder.unlisted_components()
        tops = self._tops(self._keys_of(spawns))
        below = [each for top in tops for each in self._state.attachments_below(top)]
        for attachment in (*below, *components) if may_start else ():
            if attachment.active:  # its `on_destroy` may undo what `start` does
                builder.run_again(attachment.start_now)
        for attachment in components:
            builder.run_again(attachment.remove)
        self._remove_spawns(spawns)
        return bool(spawns or components)

    @contextmanager
    def protecting(self, builder: Builder) -> Iterator[None]:
        """Hooks cannot remove what is listed. A barrel that dies again must kill no survivor."""
        keys = builder.keys()

        def unless_listed(original: Callable[..., object]) -> Callable[..., object]:
            return lambda attachment: attachment in builder.matched or original(attachment)

        def unless_protected(original: Callable[..., object]) -> Callable[..., object]:
            def wrapper(node: NodePath, /, *args: Any, **kwargs: Any) -> object:
                below = () if NodePath.is_empty(node) else NodePath.find_all_matches(node, "**;+s")
                is_free = keys.isdisjoint(map(NodePath.get_key, below))
                return original(node, *args, **kwargs) if is_free else None

            return wrapper

        methods = (NodePath, "remove_node"), (Actor, "cleanup"), (DirectGuiWidget, "destroy")
        wraps: list[Any] = [(cls, name, unless_protected) for cls, name in methods]
        patch = Patch([*wraps, (Attachment, "remove", unless_listed)])
        patch.acquire()
        try:
            yield
        finally:
            patch.release()

    def _newer(self, but: Set[Spawn] = frozenset()) -> list[Spawn]:
        """The spawns that have been made since the load began."""
        return all_spawns(self._names, but=self._older | but)

    def _keys_of(self, spawns: list[Spawn]) -> set[int]:
        return {named.key for each in spawns for _, named in parts_of(each, self._names) if named}

    def _tops(self, keys: set[int]) -> list[NodePath]:
        by_key = self._names.by_key
        paths = [by_key[key].path for key in sorted(keys) if key in by_key]
        is_below: dict[NodePath, bool] = {}  # by parent
        for parent in {*map(NodePath.get_parent, paths)}:
            is_below[parent] = bool(parent) and not keys.isdisjoint(
                map(NodePath.get_key, parent.get_ancestors())
            )
        return [path for path in paths if not is_below[path.get_parent()]]

    def _outsiders_below(self, keys: set[int]) -> list[NodePath]:
        strays = strays_below(keys, self._state, self._scene.base.camera) if keys else []
        return [path for path, _, is_outsider in strays if is_outsider]

    def _move_to_safety(self, paths: list[NodePath]) -> None:
        for path in paths:
            attempt(self._errors, path.wrt_reparent_to, self._scene.base.render)

    def _remove_spawns(self, spawns: list[Spawn]) -> None:
        self._move_to_safety(self._outsiders_below(keys := self._keys_of(spawns)))
        self._remove(self._tops(keys))

    def _remove(self, paths: list[NodePath]) -> None:
        for path in paths:
            attempt(self._errors, path.get_ancestor(0).remove_node)


def _keys_above(path: NodePath) -> Iterator[int]:
    while path := path.get_parent():
        yield path.get_key()
