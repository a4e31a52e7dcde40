"""Chooses the owned work that a file holds, and gives the record of each piece."""

from __future__ import annotations

import sys
from os.path import basename
from types import FrameType
from typing import Any

from dxmessaging import MessagingError
from dxmessaging._for_bridge import is_emit, name_of

from ..._inner_seam import Attachment, SceneState, listeners, work
from ..format import SavedFrame, Work
from ..values.packing import NotData, Packer

Piece = work.Work
_FINISHED = work.ended_handle(None, None)


class _Refusal(Exception):
    """A piece of work cannot be held. The arguments are where it is, and why not."""


def method_name(function: Any, component: object, layouts: Any) -> str | None:
    """If the function is one of the component's own methods."""
    is_own = getattr(function, "__self__", None) is component
    name: str | None = layouts[type(component)].methods.get(function.__func__) if is_own else None
    return name


class WorkRecorder:
    """Work is held whole with its parts, such as a coroutine with its sleep and its holds.

    If it cannot be held and a load will begin it again, it goes into `left_fresh`. The file then
    only lists it, and the save needs another pass.
    """

    def __init__(self, state: SceneState, attachments: list[Attachment]) -> None:
        self._state, self._attachments = state, attachments
        self._owners: dict[Piece, Attachment] = {}
        for attachment in attachments:
            if attachment.scope is not None:
                self._owners.update(dict.fromkeys(work.owned_by(attachment), attachment))
        handles = sorted(self._owners, key=work.age_of)
        self._listeners = {
            each.registration: each for owner in attachments for each in listeners.of(owner)
        }
        self._owners.update((each, each.attachment) for each in self._listeners.values())
        self._wholes = [each for each in handles if not work.is_a_part(each)]
        self._wholes += self._listeners.values()
        self._by_age = {work.age_of(each): each for each in handles}
        self._records: dict[Piece, dict[str, Any]] = {}
        self._listed: dict[Piece, tuple[Piece, int] | None] = {}  # each with what it is a part of
        self._left_fresh: set[Piece] = set()
        self._faults: dict[Piece, str] = {}
        self.needs_another_pass = False

    def number(self, packer: Packer) -> None:
        """Before any attribute is packed, since one may hold a handle."""
        self._packer, self._listed, self.needs_another_pass = packer, {}, False
        for whole in self._wholes:
            if self._is_not_saved(self._owners[whole], work.label_of(whole)):
                self._left_fresh.add(whole)
            try:
                self._listed |= self._with_its_parts(whole)
            except _Refusal as refusal:
                self._refuse(whole, *refusal.args)
                self._listed[whole] = None
        handles = [each for each in self._listed if type(each) is not work.Listener]
        self._in_order = [each for each in handles if not self._is_begun_again(each)]
        self._in_order.sort(key=work.age_of)
        self._in_order += self._listeners.values()
        for number, each in enumerate(self._in_order):
            packer.work[work.as_a_value(each)] = number
        records = [self._records[each] for each in self._in_order if each in self._records]
        packer.playing = {id(each["interval"]) for each in records if "interval" in each}
        packer.ended = {each: _FINISHED for each in work.executing if each not in packer.work}
        self.needs_another_pass = False

    def _is_not_saved(self, owner: Attachment, label: str) -> bool:
        return label.partition(".")[0] in self._packer.layouts[owner.blueprint.cls].not_saved

    def _whole_of(self, piece: Piece) -> Piece:
        while (above := self._listed.get(piece)) is not None:
            piece = above[0]
        return piece

    def _beginner_of(self, piece: Piece) -> Piece:
        """The coroutine of the same component that began it, if that still runs."""
        beginner = self._by_age.get(work.origin_of(piece))
        return beginner if beginner and self._owners[beginner] is self._owners[piece] else None

    def _is_begun_again(self, piece: Piece) -> bool:
        """Whether a coroutine that a load begins afresh will begin this too."""
        beginner = self._beginner_of(self._whole_of(piece)) if self._left_fresh else None
        if beginner is None:
            return False
        is_fresh = beginner in self._left_fresh and work.origin_of(beginner) == work.SET_UP
        return is_fresh or self._is_begun_again(beginner)

    def _with_its_parts(self, whole: Piece) -> dict[Piece, tuple[Piece, int] | None]:
        """Some work and what ends with it, each with the work and the frame that holds it."""
        if whole in self._left_fresh:
            return {whole: None}
        if whole in work.executing and _ends_here(whole):
            return {}
        found: dict[Piece, tuple[Piece, int] | None] = {whole: None}
        due = [whole]
        for piece in due:
            if piece not in self._records:
                self._records[piece] = self._read(piece)
            for depth, part in self._records[piece].get("parts", ()):
                if work.is_done(part) or part in found or part in self._listed:
                    continue
                if not work.is_a_part(part):
                    if part not in self._owners:
                        text = f"it awaits work of a component that is not saved ({part})"
                        raise _Refusal(self._place_of(piece), f"{text}. Wait for a message instead")
                elif not (part in work.executing and _ends_here(part)):
                    found[part] = piece, depth
                    due.append(part)
        return found

    def _read(self, piece: Piece) -> dict[str, Any]:
        """Its record, with the other work that it waits for or has entered as `parts`."""
        if piece not in self._owners:  # a sleep or a hold of a HUD's, in a spawn's coroutine
            self._owners[piece] = self._state.owner_of_work(piece)
        record = work.record_of(piece)
        if type(piece) is work.FirstOf:
            record["parts"] = [(0, rival) for rival in record["args"]]
        elif "chain" in record:
            self._read_coroutine(piece, record)
        return record

    def _read_coroutine(self, routine: Piece, record: dict[str, Any]) -> None:
        """Add its frames to its record, and the work that those await or hold in a `with`."""
        from . import frames  # which imports `bytecode`

        chain, paused = record["chain"], []
        if routine in work.executing:
            why = "it is in the middle of a step, which has led to save_game. Save from a timer or "
            raise _Refusal(self._place_of(routine), why + "from a posted message")
        owner = self._owners[routine]
        for depth, coroutine in enumerate(chain):
            if depth and self._is_not_saved(owner, coroutine.__name__):
                record["awaits"] = _FINISHED
                break
            try:
                paused.append(frames.capture(coroutine))
            except frames.CannotHold as error:
                raise _Refusal(_line_of(coroutine), str(error)) from None
        awaited = record["awaits"]
        if not chain or (chain[-1].cr_suspended and not isinstance(awaited, work.Handle)):
            why = "it awaits the engine, and a file cannot hold that. Await self.sleep, "
            raise _Refusal(self._place_of(routine), why + "self.wait_for or an interval")
        record["paused"] = paused
        record["parts"] = [
            (depth, manager)
            for depth, each in enumerate(paused)
            for _, manager in each.blocks
            if isinstance(manager, work.Handle)
        ]
        record["parts"] += [(len(paused) - 1, awaited)] if awaited is not None else []

    def _place_of(self, piece: Piece) -> str:
        """The method and the line, for an error."""
        record, name = work.record_of(piece), self._owners[piece].blueprint.cls.__name__
        if record.get("chain"):
            return _line_of(record["chain"][-1])
        if "interval" in record:
            method, file, number = work.begun_at(piece)
            return f"The interval that {method} plays ({basename(file)}:{number})"
        function = record.get("function")
        code = getattr(function, "__code__", None)
        line = f" ({basename(code.co_filename)}:{code.co_firstlineno})" if code else ""
        return (
            f"{name}'s {work.kind_of(piece)}{f' on {name_of(function)}' if function else ''}{line}"
        )

    def _refuse(self, whole: Piece, place: str, why: str) -> None:
        """A clean-up that cannot be held is for something that the loaded game will not have."""
        if work.origin_of(whole) != work.SET_UP and work.kind_of(whole) != "cleanup":
            method = work.label_of(whole).partition(".")[0]
            is_method = hasattr(self._owners[whole].blueprint.cls, method)
            other = f". Or, if it may be dropped: not_saved = ({method!r},)" if is_method else ""
            self._faults[whole] = f"{place} cannot be saved: {why}{other}."
        self._left_fresh.add(whole)
        self.needs_another_pass = True

    def pack(self) -> list[Work]:
        """After the attributes. Coroutines come first, as a timer may be on a list of theirs."""
        saved: dict[Piece, Work] = {}
        with self._packer.packing_work():
            for piece in sorted(
                self._in_order, key=lambda each: not isinstance(each, work.Routine)
            ):
                saved[piece] = self._outline(piece)
                try:
                    if not saved[piece].fresh:
                        self._fill(saved[piece], piece)
                except _Refusal as refusal:
                    self._refuse(self._whole_of(piece), *refusal.args)
        entries = {piece: found for piece in saved if (found := listeners.entries_of(piece))}
        if entries:
            every = [entry for found in entries.values() for entry in found]
            turns = listeners.turns_of(every, self._attachments)
            for piece, found in entries.items():
                saved[piece].turns = (*map(turns.__getitem__, found),)
        self._packer.faults += self._faults.values()
        return [saved[piece] for piece in self._in_order]

    def _outline(self, piece: Piece) -> Work:
        """What all kinds of work have."""
        owner, numbers = self._owners[piece], self._packer.work
        kind: Any = work.kind_of(piece)
        saved = Work(
            self._packer.name_component(owner.component), kind, fresh=piece in self._left_fresh
        )
        if (above := self._listed[piece]) is not None:
            saved.part_of, saved.entered = (numbers[above[0]], above[1]), work.is_entered(piece)
            if kind == "interval":
                saved.label = work.label_of(piece)
        else:
            saved.label, saved.set_up = work.label_of(piece), work.origin_of(piece) == work.SET_UP
            saved.begun_by = numbers.get(self._beginner_of(piece))
        if len(waiters := work.waiters_of(piece)) > 1:
            saved.waiters = (*(numbers[each] for each in waiters if each in numbers),)
        if kind == "key":
            record = work.record_of(piece)
            saved.event, saved.held = record["event"], record["held"]
        return saved

    def _fill(self, saved: Work, piece: Piece) -> None:
        packer, component = self._packer, self._owners[piece].component
        packer.module = type(component).__module__
        for key, value in self._records[piece].items():
            if key == "function" and (name := method_name(value, component, packer.layouts)):
                saved.method = name
            elif key == "args":
                saved.args = (*(self._value(each, "an argument", piece) for each in value),)
            elif key in ("function", "message", "awaits", "interval"):
                setattr(
                    saved, key, self._value(value, "it" if key == "awaits" else f"its {key}", piece)
                )
            elif key == "paused":
                chain = self._records[piece]["chain"]
                saved.frames = (*map(self._frame, value, chain),)
            elif key not in ("chain", "parts"):
                setattr(saved, key, (*value,) if type(value) is list else value)
        if saved.kind == "interval":
            saved.held_at = packer.attribute_names(self._records[piece]["interval"])

    def _frame(self, paused: Any, coroutine: Any) -> SavedFrame:
        pack = self._value
        self._packer.module = paused.function.__module__
        saved = SavedFrame(pack(paused.function, "its function", coroutine), {}, {}, paused.wait)
        saved.shape, saved.left_out = paused.shape, paused.left_out
        for name, value in paused.variables.items():
            saved.variables[name] = pack(value, f"`{name}`", coroutine)
        if paused.blocks:
            saved.blocks = (*((p, pack(v, f"its `{p}`", coroutine)) for p, v in paused.blocks),)
            saved.handling = pack(paused.handling, "its `except`", coroutine)
        for name, value in paused.arguments.items():
            try:
                saved.arguments[name] = pack(value, name, coroutine)
            except _Refusal:
                continue  # only a patch could need it
        return saved

    def _value(self, value: object, what: str, where: Any) -> Any:
        """`where` is a coroutine, or a piece of work."""
        try:
            return self._packer.pack_quickly(value, what)
        except NotData as error:
            why = f"{what} holds {error}"
        except MessagingError as error:
            why = str(error).removesuffix(".")
        raise _Refusal(
            _line_of(where) if hasattr(where, "cr_frame") else self._place_of(where), why
        )


def _line_of(coroutine: Any) -> str:
    name, file = name_of(coroutine), basename(coroutine.cr_code.co_filename)
    return f"{name} ({file}:{coroutine.cr_frame.f_lineno})"


def _ends_here(routine: Piece) -> bool:
    """Whether a coroutine that is running now has no future in the saved game.

    That holds for the caller of `save_game`, and for one with no `await` left. A loop that `start`
    began, such as an autosave's, is begun again.
    """
    from . import frames

    outermost = work.record_of(routine)["chain"][0].cr_frame
    frame: FrameType | None = sys._getframe()
    inner: list[FrameType] = []
    while frame is not None and frame is not outermost:
        inner.append(frame)
        frame = frame.f_back
    is_caller = not any(is_emit(each) or frames.is_a_coroutines(each) for each in inner)
    chain = [outermost]
    while inner and frames.is_a_coroutines(inner[-1]):
        chain.append(inner.pop())
    ahead = [*map(frames.what_lies_ahead, chain)]
    if is_caller:
        return not (ahead[0][1] and work.origin_of(routine) == work.SET_UP)
    return not any(awaits for awaits, _ in ahead)
