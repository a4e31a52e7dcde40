"""Keeps a guest's camera in the scene when the host removes the node that carries it."""

from __future__ import annotations

from typing import NamedTuple

from panda3d.core import NodePath, TransformState

from .._inner_seam import Spawner
from ..extension import Scene
from .changes import checksum_of, shared_name


class _Mount(NamedTuple):
    """Where the camera hangs below a shared spawn."""

    # Of the spawn's kind and arguments.
    checksum: int | None
    # The node names from the spawn's child down to the camera's parent.
    steps: list[str]
    transform: TransformState


class GuestCamera:
    def __init__(self, scene: Scene, spawner: Spawner, is_old_replay: bool) -> None:
        self._scene, self._spawner, self._is_old_replay = scene, spawner, is_old_replay
        self._mount: _Mount | None = None

    def get_off(self, doomed: NodePath) -> None:
        """Before a node is removed: if the camera is below it, keep the camera's world place."""
        camera = self._scene.base.camera
        if camera and doomed.is_ancestor_of(camera) and not self._is_old_replay:
            camera.wrt_reparent_to(self._scene.base.render)

    def before_load(self) -> None:
        """Note the camera's place, unless its spawn has a double that it could be taken for."""
        self._mount, camera = None, self._scene.base.camera
        steps: list[str] = []
        for above in [*camera.get_ancestors()][1:] if camera else ():
            named = self._spawner.names.by_key.get(above.get_key())
            if named is not None and shared_name(named):
                mount = _Mount(checksum_of(named), steps, camera.get_transform())
                self._mount = mount if len(self._parents_for(mount)) == 1 else None
                return
            steps.insert(0, above.name)

    def after_load(self) -> None:
        """Put the camera on the rebuilt spawn, unless a hook has given it a parent already."""
        mount, self._mount, base = self._mount, None, self._scene.base
        is_loose = base.camera and base.camera.get_parent() == base.render
        if mount and is_loose and len(parents := self._parents_for(mount)) == 1:
            base.camera.reparent_to(parents[0])
            base.camera.set_transform(mount.transform)

    def _parents_for(self, mount: _Mount) -> list[NodePath]:
        spawns = filter(shared_name, self._spawner.spawns())
        paths = [spawn.path for spawn in spawns if checksum_of(spawn) == mount.checksum]
        for step in mount.steps:
            paths = [child for path in paths for child in path.children if child.name == step]
        return paths
