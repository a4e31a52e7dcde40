"""The inspector's switch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from direct.showbase.DirectObject import DirectObject

from ..extension import Extension, GameObject, Scene

if TYPE_CHECKING:
    from .view import View


class Inspector:
    """An overlay of a scene's GameObjects and messages, which `key` opens and hides.

    While hidden it costs nothing. It closes with its scene.
    """

    def __init__(self, scene: Scene, key: str = "f1") -> None:
        from .tree import Tree  # here, so that a game without one never loads these

        self._scene, self._key = scene, key
        self._extension = Extension(scene, self._let_go)
        self._tree = Tree(scene, self._extension)
        self._view: View | None = None
        self._listener = DirectObject()
        self._listener.accept(key, self.toggle)

    @property
    def visible(self) -> bool:
        """Whether it is open. Set it to open or hide it."""
        return self._view is not None

    @visible.setter
    def visible(self, visible: bool) -> None:
        if visible and self._view is None:
            from .view import View

            self._view = View(self._scene, self._tree, self._key, self.toggle)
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
        self._extension.close()
        self._let_go()  # it may have been opened again

    def _let_go(self) -> None:
        self.visible = False
        self._listener.ignore_all()
