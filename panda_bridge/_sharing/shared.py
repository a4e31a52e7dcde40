"""`share`, and the `Shared` that it returns to the game."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from panda3d.core import NodePath

from dxmessaging._for_bridge import Closable, Tap, brief
from dxmessaging.net import End, Guest, Host, NetworkError

from .._inner_seam import require_main_thread
from ..extension import GameObject, Node, Scene
from .format_1 import OldGuestSharing, OldHostSharing
from .guest_sharing import GuestSharing
from .host_sharing import HostSharing
from .scene_sharing import SceneSharing

Kinds = Mapping[str, Callable[..., "NodePath | GameObject"]]
_LOWEST_RATE, _HIGHEST_RATE = 0.1, 240


def share(scene: Scene, end: End, kinds: Kinds | None = None) -> Shared:
    """Poll a Host or a Guest in each frame, and let nodes be addresses and fields.

    `kinds` are added to `scene.kinds`. Closing the returned Shared closes the end.
    """
    if not isinstance(scene, Scene):
        raise TypeError(f"The first argument is the Scene, not {brief(scene)}.")
    if not isinstance(end, Host | Guest):
        raise TypeError(f"The second argument is a Host or a Guest, not {brief(end)}.")
    if end.bus is not scene.bus:
        raise NetworkError("That end is on another bus. Make it with bus=scene.bus.")
    offered: Shared | None = end.sharing.on_offer if isinstance(end.sharing, SceneSharing) else None
    if end.closed or (end.sharing is not None and offered is None):
        raise NetworkError("That end is closed, or already shared. Share each once.")
    if not isinstance(kinds, Mapping | None) or not all(
        isinstance(name, str) and callable(build) for name, build in (kinds or {}).items()
    ):
        raise TypeError("kinds maps names to functions, as in {'ball': build_ball}.")
    scene.kinds.update(kinds or {})
    shared = offered or Shared(scene, end)
    shared._side.on_offer = None
    return shared


class Shared(Closable):
    """A scene's part in a game between machines. A Shared closes with its scene."""

    def __init__(self, scene: Scene, end: Host | Guest) -> None:
        """Only `share` makes a Shared."""
        is_old = Tap.current is not None and Tap.current.is_replay and Tap.current.format == 1
        self._side: HostSharing | GuestSharing
        if isinstance(end, Host):
            self._side = (OldHostSharing if is_old else HostSharing)(scene, end)
        else:
            self._side = (OldGuestSharing if is_old else GuestSharing)(scene, end)
        end.sharing = self._side

    def _hosting(self, verb: str) -> HostSharing:
        side = self._side
        if not isinstance(side, HostSharing) or side.extension.closed or side.end.closed:
            raise NetworkError(
                f"Only an open host {verb}. From a guest, send an order that asks it to."
            )
        require_main_thread(side.extension)
        return side

    def spawn(self, kind: str, /, *args: object, **kwargs: object) -> NodePath:
        """On the host: as `scene.spawn`, here and on every guest."""
        return self._hosting("spawns").spawn(kind, args, kwargs)

    def sync(self, node: Node, rate: float = 20, *, mover: int | None = None) -> None:
        """On the host: share a node's parent and transform, up to `rate` times a second.

        `mover` is a guest who moves the node for everyone. Call again to change the rate or mover.
        """
        side = self._hosting("syncs")
        if not isinstance(rate, int | float) or not _LOWEST_RATE <= rate <= _HIGHEST_RATE:
            raise ValueError(
                f"rate is a number from {_LOWEST_RATE} to {_HIGHEST_RATE}, not {brief(rate)}."
            )
        if mover is not None and (type(mover) is not int or mover < 1):
            raise TypeError(f"mover is a guest's number, or None for the host, not {brief(mover)}.")
        side.sync(side.extension.node_path(node), float(rate), mover)

    def teleport(self, node: Node) -> None:
        """On the host: have a synced node jump to where it is as this frame ends, on every end."""
        side = self._hosting("teleports")
        side.teleport(side.extension.node_path(node))

    @property
    def host_time(self) -> float:
        """The host's `scene.time` now. A guest has an estimate, which is 0 until it has joined."""
        side = self._side
        return side.scene.time if isinstance(side, HostSharing) else side.clock.time

    def close(self) -> None:
        """Close the end, and leave the nodes as they are. May be repeated."""
        self._side.extension.close()
