"""Polls an end in each frame, and builds and removes the host's nodes on every guest."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, Self

import msgspec
from panda3d.core import NodePath

from dxmessaging import MessagingError
from dxmessaging._for_bridge import brief
from dxmessaging.codec import Codec
from dxmessaging.net import End, Host, NetworkError, Sharing

from .._naming import SceneNodes
from ..extension import Extension, GameObject, Scene, Stage, spawner_of

Kinds = Mapping[str, Callable[..., "NodePath | GameObject"]]
_Change = tuple[int, str | None, Any]  # a node's number and, unless it is removed, how to build it


def share(scene: Scene, end: End, kinds: Kinds | None = None) -> Shared:
    """Poll a Host or a Guest in each frame, and let nodes be addresses and fields.

    `kinds` maps a name to a function that builds a node and returns it. The end closes with this.
    """
    if not isinstance(end, End):
        raise TypeError(f"The second argument is a Host or a Guest, not {brief(end)}.")
    if isinstance(scene, Scene) and end.bus is not scene.bus:
        raise NetworkError("That end is on another bus. Make it with bus=scene.bus.")
    if end.closed or end.sharing is not None:
        raise NetworkError("That end is closed, or already shared. Share each once.")
    if not isinstance(kinds, Mapping | None) or not all(
        isinstance(name, str) and callable(build) for name, build in (kinds or {}).items()
    ):
        raise TypeError("kinds maps names to functions, as in {'ball': build_ball}.")
    return Shared(scene, end, dict(kinds or {}))


class Shared:
    """A scene's part in a game between machines. It closes with its scene."""

    def __init__(self, scene: Scene, end: End, kinds: Kinds) -> None:
        """Only `share` makes one."""
        self._end = end
        self._extension = Extension(scene, self._let_go)
        self._nodes = _Nodes(scene, self._extension, end, kinds)
        end.sharing = self._nodes
        self._extension.run_at(Stage.POSTS, end.receive)
        self._extension.run_at(Stage.DESTROY, end.send)

    def _let_go(self) -> None:
        self._end.close()

    def spawn(self, kind: str, /, *args: object, **kwargs: object) -> NodePath:
        """On the host: call a kind's function with these arguments, here and on every guest."""
        return self._nodes.spawn(kind, args, kwargs)

    def close(self) -> None:
        """Close the end, and leave the nodes as they are. May be repeated."""
        self._extension.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


class _Nodes(SceneNodes, Sharing):
    def __init__(self, scene: Scene, extension: Extension, end: End, kinds: Kinds) -> None:
        self._spawner = spawner_of(scene)
        super().__init__(scene, self._spawner.names)
        self._extension, self._end, self._kinds = extension, end, scene.kinds
        self._kinds.update(kinds)
        self.spawned: dict[int, NodePath] = {}
        self._codec, self._counter = Codec(self), count(1)
        self._spawns: dict[int, tuple[int, bytes]] = {}  # each with its moment
        self._unannounced: list[tuple[int, int, str, object]] = []  # while a kind is building

    def spawn(self, kind: str, args: tuple[object, ...], kwargs: dict[str, object]) -> NodePath:
        host = self._end
        if not isinstance(host, Host) or self._extension.closed:
            raise NetworkError(
                "Only an open host spawns. From a guest, send an order that asks it to."
            )
        self._require_kind(kind)
        is_outermost, number, arguments = not self._unannounced, next(self._counter), (args, kwargs)
        if is_outermost:
            arguments = self._pack(kind, arguments)
        with host.holding_news() as moment:
            self._unannounced.append((number, moment, kind, arguments))
            try:
                built = self._build(number, kind, args, kwargs)
            finally:
                if is_outermost:
                    self._announce(host)
        return built

    def _pack(self, kind: str, arguments: object) -> Any:
        return self._codec.pack(arguments, name=f"The arguments of {kind!r}")

    def _announce(self, host: Host) -> None:
        """One that is spawned inside another may have that as an argument."""
        spawns, self._unannounced = self._unannounced, []
        for index, (number, moment, kind, arguments) in enumerate(spawns):
            if number in self.spawned:
                packed = self._pack(kind, arguments) if index else arguments
                host.announce(data := msgspec.msgpack.encode((number, kind, packed)))
                self._spawns[number] = moment, data

    def _require_kind(self, kind: str) -> None:
        if kind not in self._kinds:
            raise NetworkError(
                f"There is no kind {brief(kind)}, only {brief(sorted(self._kinds))}. Give share() "
                "the same kinds on every end."
            )

    def _build(self, number: int, kind: str, args: Any, kwargs: Any) -> NodePath:
        built = self._spawner.spawn(kind, args, kwargs, f"@{number}")
        path = self.spawned[number] = self._extension.node_path(built)
        self._extension.follow(path, _Follower(self, number, self.name(path)))
        return built

    def forget(self, number: int, name: object) -> None:
        if isinstance(host := self._end, Host) and not host.closed:
            host.revoke_all(name)
            if self._spawns.pop(number, None):
                host.announce(msgspec.msgpack.encode((number, None, None)))
        del self.spawned[number]

    def for_newcomer(self) -> list[tuple[int, bytes]]:
        return list(self._spawns.values())

    def hear(self, data: bytes) -> None:
        try:
            number, kind, arguments = msgspec.msgpack.decode(data, type=_Change)
            args, kwargs = self._codec.unpack(arguments) if kind is not None else ((), {})
        except (MessagingError, ValueError, TypeError, KeyError, RecursionError) as error:
            raise NetworkError(f"The host spawned what this end cannot: {brief(error)}") from None
        if kind is not None and number not in self.spawned:
            self._require_kind(kind)
            self._build(number, kind, args, kwargs)
            if self.is_gone((path := self.spawned[number]).get_top()):
                path.reparent_to(self.scene.base.render)  # it has outlived the parent that it had
        elif kind is None and number in self.spawned:
            path = self.spawned[number].get_ancestor(0)
            # The host may have moved these away first. If not, their own removal follows.
            spawned = {*self.spawned.values()}
            for each in path.find_all_matches("**/*;+s"):
                if each in spawned:
                    each.wrt_reparent_to(self.scene.base.render)
            path.remove_node()


class _Follower:
    def __init__(self, nodes: _Nodes, number: int, name: object) -> None:
        self._nodes, self._number, self._name = nodes, number, name

    def node_moved(self, active: bool) -> None:
        pass

    def node_removed(self) -> None:
        self._nodes.forget(self._number, self._name)
