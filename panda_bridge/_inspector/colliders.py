"""Draws the collision solids and the shapes of watched Bullet worlds over the game."""

from __future__ import annotations

from typing import Any

from direct.showbase.ShowBase import ShowBase
from panda3d.core import BitMask32, Camera, CollisionNode, NodePath

from .._inner_seam import bullet_worlds


class ColliderOverlay:
    """It draws copies in a graph of its own, since a recording or a save would see `show()`."""

    def __init__(self, base: ShowBase) -> None:
        self._base: Any = base
        self.is_on = False
        self._root = NodePath("inspector colliders")
        self._solids = self._root.attach_new_node("solids")
        self._lens_holder = Camera("inspector camera")
        self._camera = self._root.attach_new_node(self._lens_holder)
        self._region: Any = None
        # By a world's address: the world, our debug node, and the game's own debug node, if any.
        self._worlds: dict[int, tuple[Any, NodePath, Any]] = {}

    def update(self) -> None:
        """Follow the game's camera, and copy each collider to where it now is."""
        self._follow_worlds(bullet_worlds)
        self._solids.node().remove_all_children()
        camera = self._base.cam
        if not (self.is_on and camera and camera.node().get_num_display_regions()):
            return self._remove_region()
        view = camera.node().get_display_region(0)
        if self._region is None or self._region.get_window() != view.get_window():
            self._remove_region()
            self._region = view.get_window().make_display_region()
            self._region.set_camera(self._camera)
            # A collider is usually inside its model, which must not hide it.
            self._region.set_clear_depth_active(True)
        self._region.set_dimensions(view.get_dimensions())
        self._region.set_sort(view.get_sort() + 1)
        self._lens_holder.set_lens(camera.node().get_lens())
        self._camera.set_transform(camera.get_net_transform())
        for path in camera.get_top().find_all_matches("**/+CollisionNode"):
            copy = CollisionNode("copy")
            copy.set_into_collide_mask(BitMask32.all_off())
            for solid in path.node().get_solids():
                copy.add_solid(solid)
            copy.set_transform(path.get_net_transform())
            self._solids.attach_new_node(copy).show()

    def _follow_worlds(self, watched: dict[int, Any]) -> None:
        """Give each world our debug node, and give back the game's own when ours is not drawn.

        A debug node draws nothing until its world has stepped, which a held game does not do. So
        a world that has none gets ours before the button is clicked. Undrawn, it costs nothing.
        """
        for address, (world, ours, own) in [*self._worlds.items()]:
            is_ours = world.debug_node == ours.node()
            if not is_ours or address not in watched or (own is not None and not self.is_on):
                if is_ours:
                    world.clear_debug_node() if own is None else world.set_debug_node(own)
                self._worlds.pop(address)[1].remove_node()
        for address, physics in watched.items():
            own = physics.engine.debug_node
            if address not in self._worlds and (self.is_on or own is None):
                # Bullet is loaded only for a game that uses it.
                from panda3d.bullet import BulletDebugNode

                physics.engine.set_debug_node(node := BulletDebugNode("inspector"))
                (ours := self._root.attach_new_node(node)).show()
                self._worlds[address] = physics.engine, ours, own

    def _remove_region(self) -> None:
        if self._region is not None and (window := self._region.get_window()) is not None:
            window.remove_display_region(self._region)
        self._region = None

    def close(self) -> None:
        self._follow_worlds({})
        self._remove_region()
        self._root.remove_node()
