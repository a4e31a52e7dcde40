"""What a host adds to a save, and gets back from a load."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from .._inner_seam import SceneState
from ..extension import Scene
from .finding import Finder
from .format import Game
from .ledger import ledger_of
from .selection import Selection
from .values.packing import Packer
from .values.unpacking import SceneUnpacker, Unpacker


def note_network(game: Game, state: SceneState, packer: Packer, selection: Selection) -> None:
    """Fill `game.network`."""


def check_network(game: Game, unpacker: Unpacker) -> None:
    """Raises TypeError for a `game.network` that is damaged."""


class NetworkLoader:
    def __init__(
        self, game: Game, scene: Scene, state: SceneState, old: Selection, finder: Finder
    ) -> None:
        self._game, self._scene, self._state = game, scene, state
        self._old, self._finder = old, finder

    @contextmanager
    def loading(self, digest: bytes) -> Iterator[None]:
        """Its grants and syncs go from each old node to the one that takes its place."""
        if self._state.host is None:
            yield
            return
        carry_over = self._state.host.before_load()
        # In another game's file, the same id may be another player's avatar.
        is_own_file = digest in ledger_of(self._scene).files
        in_file = self._old.names_in_file()
        try:
            yield
        except BaseException:
            is_own_file = False
            raise
        finally:
            find = self._finder.find_listed
            carry_over(lambda name: find(in_file(name)) if is_own_file else None)

    def restore(self, unpacker: SceneUnpacker) -> None:
        """In step 5, once the nodes are placed and the work is back, and before the news."""
