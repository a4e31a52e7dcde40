"""The inspector's switch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from direct.showbase.DirectObject import DirectObject

from .._game_object import GameObject
from .._scene import Scene

if TYPE_CHECKING:
    from ._view import View


class Inspector:
    """An overlay of a scene's GameObjects and messages, which `key` opens and hides.

    While hidden it costs nothing. It closes with its scene.
    """

    __module__ = "panda_bridge"

    def __init__(self, scene: Scene, key: str = "f1") -> None:
        from ._tree import Tree  # here, so that a game without one never loads these

        if not isinstance(scene, Scene):
            raise TypeError(f"An Inspector needs the Scene, not {scene!r}.")
        self._world = scene._world
        self._world.require_open("An Inspector")
        self._key = key
        self._tree = Tree(self._world)
        self._view: View | None = None
        self._listener = DirectObject()
        self._listener.accept(key, self.toggle)
        self._world.closers.append(self.close)

    @property
    def visible(self) -> bool:
        """Whether it is open. Set it to open or hide it."""
        return self._view is not None

    @visible.setter
    def visible(self, visible: bool) -> None:
        if visible and self._view is None:
            from ._view import View

            self._world.require_open("An Inspector")
            self._view = View(self._world, self._tree, self._key, self.toggle)
            if self.close not in self._world.closers:
                self._world.closers.append(self.close)
        elif not visible and self._view is not None:
            view, self._view = self._view, None
            view.close()

    @property
    def selected(self) -> GameObject | None:
        """The GameObject that it shows and highlights. It may be set."""
        return self._tree.selected

    @selected.setter
    def selected(self, game_object: GameObject | None) -> None:
        if not isinstance(game_object, GameObject | None):
            raise TypeError(f"Select a GameObject, from scene.game_object(), not {game_object!r}.")
        self._tree.selected = game_object
        if self._view is not None:
            self._view.refresh()

    def toggle(self) -> None:
        """Open it, or hide it."""
        self.visible = not self.visible

    def close(self) -> None:
        """Hide it and release its key. May be repeated."""
        self.visible = False
        self._listener.ignore_all()
        if self.close in self._world.closers:
            self._world.closers.remove(self.close)
