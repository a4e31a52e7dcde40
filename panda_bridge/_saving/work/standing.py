"""Matches the key hooks, clean-ups and listeners that a fresh build has set up with the saved ones.

The fresh ones stay, so that a key which the player has rebound since the save is kept.
"""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from types import FunctionType
from typing import Any

from dxmessaging import MessagingError

from ..._inner_seam import Attachment, attachment_of, listeners, work
from ...extension import MessageAwareComponent
from ..building import Builder
from ..format import Game, Work
from ..values.unpacking import SceneUnpacker

Piece = work.Work
STANDING = ("key", "cleanup", "listener")
_UNFIT = (MessagingError, LookupError, TypeError)  # a patch may have taken a function away


class StandingWork:
    def __init__(
        self, game: Game, builder: Builder, owners: list[Attachment | None], dropped: set[int]
    ) -> None:
        self._game, self._builder = game, builder
        self._saved: dict[Attachment | None, list[int]] = defaultdict(list)
        self._made_in_play: dict[Attachment | None, list[Work]] = defaultdict(list)
        for number, saved in enumerate(game.work):
            if saved.kind in STANDING and saved.set_up and number not in dropped:
                self._saved[owners[number]].append(number)
            elif saved.kind in STANDING and not saved.fresh:
                self._made_in_play[owners[number]].append(saved)
        self._matches: dict[int, Piece] = {}

    def match(self, unpacker: SceneUnpacker) -> dict[int, Piece]:
        """Gives the fresh work for each number that has some, and ends what had ended in play."""
        for owner, component in self._builder.matched.items():
            fresh = [each for each in work.owned_by(owner) if work.kind_of(each) in STANDING]
            if not (fresh := fresh + listeners.of(owner)):
                continue
            set_up = [each for each in fresh if work.origin_of(each) == work.SET_UP]
            for rule in (self._is_the_same, _is_rebound, _is_renamed):
                for number in [n for n in self._saved.get(owner, ()) if n not in self._matches]:
                    saved = self._game.work[number]
                    for piece in set_up:
                        if work.kind_of(piece) == saved.kind and rule(piece, saved, unpacker):
                            set_up.remove(piece)
                            self._matches[number] = piece
                            break
            not_saved = self._builder.classes.layouts[owner.blueprint.cls].not_saved
            for piece in fresh:
                label = work.label_of(piece)
                has_ended = piece in set_up and label in component.changed
                # What a handler has made during the load, it made in the saved game too.
                # A handler of retained news may have run inside the kind this time.
                is_doubled = work.origin_of(piece) != work.SET_UP or (
                    piece in set_up and self._was_made_in_play(piece, owner, unpacker)
                )
                if (has_ended or is_doubled) and label.partition(".")[0] not in not_saved:
                    piece.cancel()
        return self._matches

    def _was_made_in_play(self, piece: Piece, owner: Attachment, unpacker: SceneUnpacker) -> bool:
        return any(
            saved.kind == work.kind_of(piece) and self._is_the_same(piece, saved, unpacker)
            for saved in self._made_in_play.get(owner, ())
        )

    def _is_the_same(self, piece: Piece, saved: Work, unpacker: SceneUnpacker) -> bool:
        if work.label_of(piece) != saved.label:
            return False
        record = work.record_of(piece)
        if saved.kind != "listener" or saved.fresh:
            return bool(record.get("event", "") == saved.event)
        if (record["role"], record["once"]) != (saved.role, saved.once):
            return False
        with suppress(*_UNFIT):
            return bool(
                record["args"] == [unpacker.unpack(d, Any, "An address") for d in saved.args]
            )
        return False

    def give_the_saved_objects(self, unpacker: SceneUnpacker) -> None:
        """A key may be on an attribute's dataclass or on a pet, which the load has replaced."""
        self._of_attributes = unpacker.ids_of_shared_values()
        for number, piece in self._matches.items():
            saved, record = self._game.work[number], work.record_of(piece)
            with suppress(*_UNFIT):
                function = record["function"]
                if saved.function is not None:
                    function = self._rebound(function, unpacker.unpack(saved.function, Any, ""))
                args = [*record.get("args", ())]
                if saved.kind == "key" and len(saved.args) == len(args):
                    saved_args = [unpacker.unpack(data, Any, "") for data in saved.args]
                    args = [*map(self._saved_or_fresh, args, saved_args)]
                work.rebind(piece, function, (*args,))

    def _saved_or_fresh(self, fresh: object, saved: object) -> object:
        is_listed = (
            isinstance(saved, MessageAwareComponent)
            and attachment_of(saved) in self._builder.matched
        )
        is_saved = is_listed or id(saved) in self._of_attributes
        return saved if is_saved and type(saved) is type(fresh) else fresh

    def _rebound(self, fresh: Any, saved: Any) -> Any:
        if self._builder.classes.code.closes_over_state(saved):
            return saved
        if type(fresh) is FunctionType and fresh.__code__ is getattr(saved, "__code__", None):
            for own, other in zip(fresh.__closure__ or (), saved.__closure__ or (), strict=True):
                with suppress(ValueError):  # a cell is empty
                    own.cell_contents = self._saved_or_fresh(own.cell_contents, other.cell_contents)
        elif hasattr(fresh, "__self__") and hasattr(saved, "__self__"):
            receiver = self._saved_or_fresh(fresh.__self__, saved.__self__)
            return fresh if receiver is fresh.__self__ else getattr(receiver, fresh.__name__)
        return fresh


def _is_rebound(piece: Piece, saved: Work, unpacker: SceneUnpacker) -> bool:
    return saved.kind == "key" and work.label_of(piece) == saved.label


def _is_renamed(piece: Piece, saved: Work, unpacker: SceneUnpacker) -> bool:
    return saved.kind == "key" and bool(work.record_of(piece)["event"] == saved.event)
