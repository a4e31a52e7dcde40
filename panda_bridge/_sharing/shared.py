"""Polls an end in each frame, and builds and removes the host's nodes on every guest."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, Self

import msgspec
from panda3d.core import NodePath

from dxmessaging import ANY, MessageRegistrationToken, MessagingError
from dxmessaging._for_bridge import brief
from dxmessaging.codec import Codec
from dxmessaging.net import End, Host, NetworkError, Sharing

from ..extension import Extension, GameObject, NodeRemoved, Scene, Stage
from .arguments import pack, unpack
from .names import SharedNames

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
        self._end, self._token = end, MessageRegistrationToken(end.bus)
        self._extension = Extension(scene, self._let_go)
        self._nodes = _Nodes(scene, self._extension, end, kinds)
        end.sharing = self._nodes
        if isinstance(end, Host):
            self._token.register(NodeRemoved, self._nodes.note_removal, source=ANY)
        self._extension.run_at(Stage.POSTS, end.receive)
        self._extension.run_at(Stage.DESTROY, end.send)

    def _let_go(self) -> None:
        self._token.close()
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


class _Nodes(SharedNames, Sharing):
    def __init__(self, scene: Scene, extension: Extension, end: End, kinds: Kinds) -> None:
        super().__init__(scene)
        self._extension, self._end, self._kinds = extension, end, kinds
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
            arguments = pack(self._codec, arguments)  # type: ignore[assignment]
        with host.holding_news() as moment:
            self._unannounced.append((number, moment, kind, arguments))
            try:
                self._keep(number, kind, built := self._kinds[kind](*args, **kwargs))
            finally:
                if is_outermost:
                    self._announce(host)
        return built.node if isinstance(built, GameObject) else built

    def _announce(self, host: Host) -> None:
        """One that is spawned inside another may have that as an argument."""
        spawns, self._unannounced = self._unannounced, []
        for index, (number, moment, kind, arguments) in enumerate(spawns):
            if number in self.spawned:
                packed = pack(self._codec, arguments) if index else arguments
                host.announce(data := msgspec.msgpack.encode((number, kind, packed)))
                self._spawns[number] = moment, data

    def _require_kind(self, kind: str) -> None:
        if kind not in self._kinds:
            raise NetworkError(
                f"There is no kind {brief(kind)}, only {brief(sorted(self._kinds))}. Give share() "
                "the same kinds on every end."
            )

    def _keep(self, number: int, kind: str, built: object) -> None:
        if not isinstance(built, NodePath | GameObject):
            raise TypeError(f"The function for {kind!r} must return its node, not {brief(built)}.")
        self.add(number, path := self._extension.node_path(built))
        self._extension.follow(path, _Follower(self, number))

    def forget(self, number: int) -> None:
        if isinstance(host := self._end, Host) and not host.closed:
            for guest in host.guests:
                host.revoke(guest, self.spawned[number])
            if self._spawns.pop(number, None):
                host.announce(msgspec.msgpack.encode((number, None, None)))
        self.remove(number)

    def for_newcomer(self) -> list[tuple[int, bytes]]:
        return list(self._spawns.values())

    def hear(self, data: bytes) -> None:
        try:
            number, kind, arguments = msgspec.msgpack.decode(data, type=_Change)
            args, kwargs = unpack(self._codec, arguments) if kind is not None else ((), {})
        except (MessagingError, ValueError, TypeError, KeyError, RecursionError) as error:
            raise NetworkError(f"The host spawned what this end cannot: {brief(error)}") from None
        if kind is not None and number not in self.spawned:
            self._require_kind(kind)
            self._keep(number, kind, self._kinds[kind](*args, **kwargs))
            if self.is_gone((path := self.spawned[number]).get_top()):
                path.reparent_to(self.scene.base.render)  # it has outlived the parent that it had
        elif kind is None and number in self.spawned:
            path = self.spawned[number].get_ancestor(0)
            # The host may have moved these away first. If not, their own removal follows.
            for survivor in self.spawned_below(path):
                survivor.wrt_reparent_to(self.scene.base.render)
            path.remove_node()


class _Follower:
    def __init__(self, nodes: _Nodes, number: int) -> None:
        self._nodes, self._number = nodes, number

    def node_moved(self, active: bool) -> None:
        pass

    def node_removed(self) -> None:
        self._nodes.forget(self._number)
