"""What a host's scene and a guest's have in common: names, the frame, and poses each way."""

from __future__ import annotations

from typing import Any

from panda3d.core import ClockObject, NodePath

from dxmessaging import AddressError
from dxmessaging._for_bridge import Tap
from dxmessaging.codec import Codec
from dxmessaging.net import End, Guest, Sharing

from .._inner_seam import GONE, Named, spawner_of
from .._node_codec import SceneNodes
from ..extension import Extension, Scene, Stage
from .arguments import Arguments, parameters_of
from .movement import poses
from .movement.tracks import Tracks
from .parents import Parents

_CLOCK = ClockObject.get_global_clock()


class SceneSharing(SceneNodes, Sharing):
    """Receives as each frame begins, draws the nodes that other ends move, and then sends."""

    def __init__(self, scene: Scene, end: End) -> None:
        self.extension = Extension(scene, self._close)
        self.spawner, self.end = spawner_of(scene), end
        super().__init__(scene, self.spawner.names)
        self.arguments = Arguments(Codec(self), scene.kinds)
        self.is_old_replay = Tap.current is not None and Tap.current.revision == 0
        self.parents = Parents(follows_out=isinstance(end, Guest) and not self.is_old_replay)
        self.tracks = Tracks(self.find_if_here, self.parents)
        # Real time, which goes on in a pause.
        self.now = 0.0
        # A Shared that a test fixture has made, which the game's own call of `share` will get.
        self.on_offer: Any = None
        self.names.on_name_ended.append(self._on_node_removed)
        self.extension.run_at(Stage.BEGIN, self._tick)
        self.extension.run_at(Stage.POSTS, self._begin_frame)
        self.extension.run_at(Stage.DESTROY, self._end_frame)

    def _tick(self) -> None:
        self.now += _CLOCK.dt if 0 <= _CLOCK.dt < 1e9 else 0

    def _begin_frame(self) -> None:
        self.end.receive()
        self._draw()

    def _draw(self) -> None:
        self.tracks.draw(self.now)

    def _end_frame(self) -> None:
        self.end.send()

    def _on_node_removed(self, named: Named) -> None:
        raise NotImplementedError

    def _close(self) -> None:
        self.names.on_name_ended.remove(self._on_node_removed)
        self._drop_tracks()
        self.end.close()

    def _drop_tracks(self) -> None:
        for number in [*self.tracks.by_number]:
            self.tracks.remove(number)

    def summary(self) -> list[str] | None:
        """A guest with no kinds at all may only be listening, or may have yet to add them."""
        phrases = [f"the kind {kind!r}" for kind in self.scene.kinds]
        for kind, build in () if self.is_old_replay else self.scene.kinds.items():
            if (parameters := parameters_of(build)) is not None:
                phrases.append(f"the kind {kind!r} with the parameters ({parameters})")
        return phrases or None

    def find_if_here(self, name: str) -> NodePath | None:
        try:
            return None if name == GONE or self.is_gone(path := self.find_path(name)) else path
        except AddressError:
            return None

    def hear_poses(self, batch: poses.PoseBatch, guest: int | None) -> None:
        for tick in batch.ticks:
            self.tracks.hear(tick, self.now, guest)
