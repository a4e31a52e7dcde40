"""Puts the saved work in place of the work that the fresh build began."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from panda3d.core import ButtonRegistry

from dxmessaging import Message
from dxmessaging._for_bridge import brief

from ..._inner_seam import Attachment, SceneState, attachment_of, listeners, work
from ...extension import Scene, attempt
from ..building import Builder
from ..files import SaveError
from ..format import Game, SavedFrame, Work
from ..values.attributes import set_attributes
from ..values.intervals import ANY_INTERVAL, left_as_they_are, lerped_nodes
from ..values.unpacking import SceneUnpacker, Unpacker
from .posts import restore_post
from .recording import method_name
from .standing import STANDING, StandingWork

Piece = work.Work
_logger = logging.getLogger("dxmessaging")


class Record(SimpleNamespace):
    """A saved piece of work with its values unpacked, as its class's `_restore` reads it."""

    def __init__(self, saved: Work, owner: object, unpacker: Unpacker) -> None:
        unpack = partial(unpacker.unpack, annotation=Any, label=f"The {saved.kind} {saved.label}")
        self._saved, self.args = saved, [*map(unpack, saved.args)]
        for key in ("function", "message", "awaits", "interval"):
            setattr(self, key, (data := getattr(saved, key)) and unpack(data))
        if saved.method is not None:
            self.function = unpacker.method(owner, saved.method)
        if saved.kind in ("listener", "wait_for") and not issubclass(self.message, Message):
            raise TypeError("It is for no class of message.")
        if saved.kind == "interval" and not isinstance(self.interval, ANY_INTERVAL):
            raise TypeError("It has no interval.")
        if saved.kind in ("timer", *STANDING) and not callable(self.function):
            raise TypeError('It has neither a "method" nor a "function".')
        if saved.kind == "coroutine" and not saved.frames:
            raise TypeError("It has no frames.")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._saved, name)


def unpack_frame(saved: SavedFrame, unpacker: Unpacker) -> Any:
    from . import frames  # which imports `bytecode`

    unpack = partial(unpacker.unpack, annotation=Any, label="A coroutine's variable")
    if not frames.is_coroutine_function(function := unpack(saved.function)):
        raise TypeError(f"{brief(function)} is not an `async def` function.")
    return frames.Paused(
        function,
        {name: unpack(data) for name, data in saved.arguments.items()},
        {name: unpack(data) for name, data in saved.variables.items()},
        saved.wait,
        (*((purpose, unpack(data)) for purpose, data in saved.blocks),),
        saved.shape,
        saved.left_out,
        unpack(saved.handling),
    )


def check_work(saved: Work, owner: object, unpacker: Unpacker) -> None:
    """Raises for what can be seen to be wrong before the game is built."""
    Record(saved, owner, unpacker)
    chain = [unpack_frame(frame, unpacker) for frame in saved.frames]
    if (
        chain
        and (depth := 0 if chain[0].wait is None else first_patched(saved, unpacker)) is not None
    ):
        from . import frames

        values = chain[depth].arguments | chain[depth].variables
        frames.begin_again(chain[depth].function, values).close()


def first_patched(saved: Work, unpacker: Unpacker) -> int | None:
    """The depth of the outermost of a coroutine's functions that cannot keep its place."""
    from . import frames

    for depth, frame in enumerate(saved.frames):
        code = unpacker.code_of(frame.function)
        purposes = (*(purpose for purpose, _ in frame.blocks),)
        if frame.wait is not None and not frames.keeps_its_place(
            code, frame.shape, frame.wait, purposes, frame.left_out
        ):
            return depth
    return None


class WorkLoader:
    """A failure in a hook or in one piece of work goes to `errors`, and the rest is restored."""

    def __init__(
        self,
        game: Game,
        scene: Scene,
        state: SceneState,
        builder: Builder,
        errors: list[BaseException],
    ) -> None:
        self._game, self._state, self._builder, self._errors = game, state, builder, errors
        self._pieces: dict[int, Piece] = {}  # by its number in the file
        self._inner: dict[int, tuple[int, Piece]] = {}  # a depth, and what was begun again there
        self._dropped: set[int] = set()
        self._kept: set[Piece] = set()  # the fresh work that stays
        held = [each.event for each in game.work if each.held]
        self._keys_down = _keys_down(held, scene, state) if held else set()

    def set_attributes(self, unpacker: SceneUnpacker, is_final: bool) -> None:
        for attachment, saved in self._builder.matched.items():
            if (component := attachment.component) is not None:
                set_attributes(component, saved, unpacker, is_final)

    def begin_again(self) -> None:
        """After `start`: keep what the file only lists, and begin each patched coroutine again."""
        unpacker = self._builder.new_unpacker()
        self._owners = [self._owner_of(saved, unpacker) for saved in self._game.work]
        for number, saved in enumerate(self._game.work):
            if (owner := self._owners[number]) is None or self._has_lost_its_whole(saved):
                self._dropped.add(number)
            elif saved.fresh and saved.kind not in STANDING:
                self._keep_the_fresh(number, saved, owner)
            elif saved.frames and (depth := first_patched(saved, unpacker)) is not None:
                begin = partial(self._begin_patched, number, saved, owner, depth, unpacker)
                self._builder.run_again(begin)
        # A `with` block's hold may be older than its coroutine, and so come before it.
        for number, saved in enumerate(self._game.work):
            if self._has_lost_its_whole(saved):
                self._dropped.add(number)

    def _owner_of(self, saved: Work, unpacker: SceneUnpacker) -> Attachment | None:
        if saved.owner is None:  # `renamed` has dropped it
            return None
        cls = self._builder.classes[saved.owner["class"]].cls
        component = unpacker.living(saved.owner["of"], cls, saved.owner["n"])
        return component and attachment_of(component)

    def _has_lost_its_whole(self, saved: Work) -> bool:
        """Whether what would have ended it, or what began it, is dropped or begins again."""
        if saved.part_of is not None:
            whole, depth = saved.part_of
            is_begun_again = whole in self._inner and self._inner[whole][0] <= depth
            return is_begun_again or whole in self._dropped
        return self._inner.get(saved.begun_by, (1,))[0] == 0  # type: ignore[arg-type]

    def _fresh_like(self, saved: Work, owner: Attachment) -> Piece:
        for piece in work.owned_by(owner):
            is_alike = work.kind_of(piece) == saved.kind and work.label_of(piece) == saved.label
            if is_alike and piece not in self._kept and not work.is_a_part(piece):
                self._kept.add(piece)
                return piece
        return None

    def _keep_the_fresh(self, number: int, saved: Work, owner: Attachment) -> None:
        piece = self._fresh_like(saved, owner)
        self._pieces[number] = piece or work.ended_handle(None, None)
        layout = self._builder.classes.layouts[owner.blueprint.cls]
        if piece is None and saved.label.partition(".")[0] not in layout.not_saved:
            self._builder.warnings.setdefault(
                f"{layout.cls.__name__}'s {saved.kind} from {saved.label} could not be saved, and "
                "its `awake`, `on_enable` and `start` have not begun it again."
            )

    def _begin_patched(
        self, number: int, saved: Work, owner: Attachment, depth: int, unpacker: SceneUnpacker
    ) -> None:
        """If only an inner function has changed, the outer ones keep their places."""
        from . import frames

        self._inner[number] = depth, work.ended_handle()
        paused = unpack_frame(saved.frames[depth], unpacker)
        _logger.info(
            "%s has changed since the save, and begins again", paused.function.__qualname__
        )
        piece = self._fresh_like(saved, owner) if saved.set_up and not depth else None
        if piece is None:
            coroutine = frames.begin_again(paused.function, paused.arguments | paused.variables)
            piece = work.begin_again(coroutine, owner, depth > 0, saved.ends_at_disable)
            if work.is_done(piece):
                self._builder.warnings.setdefault(
                    f"{paused.function.__qualname__} has changed since the save, so it began "
                    "again, and it ended before any await. If a check such as `if self.dying: "
                    "return` ended it, finish its work in on_load."
                )
        self._kept.add(piece)
        self._inner[number] = depth, piece

    def cancel_fresh_work(self) -> bool:
        """Returns whether there was any. Key hooks, clean-ups and listeners are matched later."""
        kept_ages = {*map(work.age_of, self._kept)}
        replaced = [
            piece
            for attachment, saved in self._builder.matched.items()
            if attachment.scope
            for piece in work.owned_by(attachment)
            if not (piece in self._kept or work.origin_of(piece) in kept_ages)
            and work.kind_of(piece) not in STANDING
            and not work.is_a_part(piece)
            and not self._is_newer_than_the_file(piece, attachment, saved.cls)
        ]
        for piece in replaced:
            attempt(self._errors, piece.cancel)
        return bool(replaced)

    def _is_newer_than_the_file(self, piece: Piece, owner: Attachment, class_name: str) -> bool:
        """Whether it is on a method that the saved game did not have, or did not save."""
        layout = self._builder.classes.layouts[owner.blueprint.cls]
        method = work.label_of(piece).partition(".")[0]
        if type(piece) is work.Timer:  # a method's own name may not be the one that its class uses
            function = work.record_of(piece)["function"]
            method = method_name(function, owner.component, self._builder.classes.layouts) or method
        known = self._game.methods.get(class_name, layout.own_methods)
        return method in layout.not_saved or (method in layout.own_methods and method not in known)

    def restore_with_attributes(self) -> SceneUnpacker:
        """Attributes hold handles and work holds attributes, so work begins as blanks."""
        unpacker, due = self._builder.new_unpacker(), []
        standing = StandingWork(self._game, self._builder, self._owners, self._dropped)
        self._pieces |= standing.match(self._builder.new_unpacker())
        self._pieces |= {n: piece for n, (depth, piece) in self._inner.items() if depth == 0}
        for number, saved in enumerate(self._game.work):
            owner = self._owners[number]
            is_wanted = not (saved.fresh or number in self._dropped or number in self._pieces)
            if is_wanted and owner is not None and owner.is_live:
                self._pieces[number] = work.blank(saved.kind, owner)
                due.append((number, saved, owner))
        unpacker.handles = {n: work.as_a_value(p) for n, p in self._pieces.items()}
        # Holds come first, since listeners hear of a pause and may change attributes.
        holds = [each for each in due if each[1].kind == "hold"]
        records = self._restore_all(holds, unpacker)
        self.set_attributes(unpacker, is_final=True)
        standing.give_the_saved_objects(unpacker)
        records |= self._restore_all([each for each in due if each[1].kind != "hold"], unpacker)
        for number, record in records.items():
            self._try(number, partial(self._reconnect, number, record))
        self._restore_orders()
        for post in self._game.posts:
            attempt(self._errors, restore_post, post, unpacker, self._state)
        return unpacker

    def _restore_all(
        self, due: list[tuple[int, Work, Attachment]], unpacker: SceneUnpacker
    ) -> dict[int, Record]:
        records: dict[int, Record] = {}

        def restore(number: int, saved: Work, owner: Attachment) -> None:
            record = Record(saved, owner.component, unpacker)
            if saved.frames:
                self._revive(number, record, unpacker)
            # An interval goes to its place by running its lerps, but the file has placed the nodes.
            with left_as_they_are(lerped_nodes(record.interval) if saved.interval else []):
                work.restore(self._pieces[number], owner, record)
            for name in saved.held_at:
                unpacker.put_at(name, record.interval)
            records[number] = record

        for number, saved, owner in due:
            self._try(number, partial(restore, number, saved, owner))
        return records

    def _try(self, number: int, step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as error:
            saved = self._game.work[number]
            attempt([], self._pieces[number].cancel)
            if not (saved.set_up and saved.kind in STANDING):  # a patch may have done away with it
                cause = f"work[{number}], the {saved.kind} {saved.label}: {error}"
                self._errors.append(SaveError("The game is loaded, but without this:", [cause]))

    def _revive(self, number: int, record: Record, unpacker: SceneUnpacker) -> None:
        from . import frames

        depth, awaited = self._inner.get(number, (len(record.frames), record.awaits))
        chain = [unpack_frame(frame, unpacker) for frame in record.frames[:depth]]
        if chain[0].wait is None:
            record.coroutine = frames.begin_again(chain[0].function, chain[0].variables)
            record.awaits = None
            return
        if not isinstance(awaited, work.Handle):
            raise TypeError("It awaits no work.")
        record.awaits = record.coroutine = awaited
        for paused in reversed(chain):
            record.coroutine = frames.revive(paused, record.coroutine)

    def _reconnect(self, number: int, record: Record) -> None:
        beginner = self._pieces.get(record.begun_by)
        origin = work.SET_UP if record.set_up else work.IN_PLAY
        if isinstance(beginner, work.Routine) and not work.is_done(beginner):
            origin = work.age_of(beginner)
        work.reconnect(self._pieces[number], record, origin)

    def _restore_orders(self) -> None:
        """Of waiters and of listeners, and the state of tokens and of held keys."""
        turns: list[tuple[Any, float]] = []
        for number, piece in self._pieces.items():
            saved = self._game.work[number]
            if saved.waiters:
                work.order_waiters(piece, [*map(self._pieces.get, saved.waiters)])
            if saved.turns and not work.is_done(piece):
                turns += zip(listeners.entries_of(piece), saved.turns, strict=False)
            if saved.held and type(piece) is work.EventHook and not work.is_done(piece):
                work.restore_held(piece, saved.event in self._keys_down)
        living = {owner: saved for owner, saved in self._builder.matched.items() if owner.is_live}
        if turns and living:
            listeners.restore_turns(turns, living)
        for owner, component in living.items():
            listeners.restore_token_state(owner, component.token)
            if component.changed:
                work.restore_changed_set_up(owner, component.changed)


def _keys_down(releases: list[str], scene: Scene, state: SceneState) -> set[str]:
    """The "-up" events whose keys are held now, as the running game or a device tells."""
    hooks = [
        p for a in state.all_attachments() for p in work.owned_by(a) if work.kind_of(p) == "key"
    ]
    down = {record["event"] for record in map(work.record_of, hooks) if record["held"]}
    if watcher := getattr(scene.base, "mouseWatcherNode", None):
        for event in releases:
            button = ButtonRegistry.ptr().find_button(event.removesuffix("-up"))
            if button and watcher.is_button_down(button):
                down.add(event)
    return down
