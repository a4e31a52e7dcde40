"""Restores the work of a format 1 file: timers and holds. Other fresh work stays."""

from __future__ import annotations

import re
from types import SimpleNamespace
from typing import Any

from msgspec.structs import asdict

from ..._inner_seam import Attachment, Handle, attachment_of, work
from ...extension import attempt
from ..building import Builder
from ..format import Component, Game, Work
from ..values.attributes import set_attributes
from ..values.layouts import SCALARS
from ..values.packing import parts_within
from ..values.unpacking import SceneUnpacker
from .recording import method_name


class OldWorkLoader:
    def __init__(self, game: Game, builder: Builder, errors: list[BaseException]) -> None:
        self._game, self._builder, self._errors = game, builder, errors
        self._displaced: dict[Handle[Any], Attachment] = {}  # fresh work that an attribute held
        self._fresh: dict[str, list[Handle[Any]]] = {}  # that of one component, by attribute
        self._kept: set[Handle[Any]] = set()

    def set_attributes(self, unpacker: SceneUnpacker, is_final: bool) -> None:
        """An attribute keeps its fresh work, if the saved game had the same work there."""
        self._kept.clear()
        unpacker.running = self._claim
        for attachment, saved in self._builder.matched.items():
            if (component := attachment.component) is not None:
                self._fresh = self._held_by(attachment, saved) if attachment.scope else {}
                set_attributes(component, saved, unpacker, is_final)

    def _held_by(self, attachment: Attachment, saved: Component) -> dict[str, list[Handle[Any]]]:
        component, held = attachment.component, {}
        layout = self._builder.classes.layouts[type(component)]
        for name in (*saved.fields, *saved.extra, *saved.deleted):
            if layout[name] and type(value := getattr(component, name, None)) not in SCALARS:
                held[name] = [each for each in parts_within(value) if isinstance(each, Handle)]
                self._displaced |= dict.fromkeys(held[name], attachment)
        return held

    def _claim(self, name: str, purpose: str) -> Handle[Any]:
        for handle in self._fresh.get(name, ()):
            if handle not in self._kept and _gist(str(handle)) == _gist(purpose):
                self._kept.add(handle)
                return handle
        return work.ended_handle()

    def begin_again(self) -> None:
        """Such a file holds no coroutine."""

    def cancel_fresh_work(self) -> bool:
        """Returns whether there was any."""
        replaced = [
            handle
            for attachment, saved in self._builder.matched.items()
            if attachment.scope
            for handle in work.owned_by(attachment)
            if self._is_replaced(handle, attachment, saved)
        ]
        for handle in replaced:
            attempt(self._errors, handle.cancel)
        return bool(replaced)

    def _is_replaced(self, handle: Handle[Any], owner: Attachment, saved: Component) -> bool:
        if isinstance(handle, work.Routine):
            is_start = work.label_of(handle) == "start"
            return is_start and saved.start == "done"
        if type(handle) is not work.Timer:
            return False
        function = work.record_of(handle)["function"]
        name = method_name(function, owner.component, self._builder.classes.layouts)
        known = self._game.methods.get(saved.cls)
        is_known = known is None or name in known or any(w.method == name for w in self._game.work)
        return bool(cancelled_by(function) or (name and is_known))

    def restore_with_attributes(self) -> SceneUnpacker:
        """Timers and holds are made blank first, since attributes may hold their handles."""
        unpacker, due = self._builder.new_unpacker(), []
        for number, saved in enumerate(self._game.work):
            if saved.owner is None:  # `renamed` has dropped it
                continue
            cls = self._builder.classes[saved.owner["class"]].cls
            owner = unpacker.living(saved.owner["of"], cls, saved.owner["n"])
            if owner is not None and (attachment := attachment_of(owner)) is not None:
                blank = unpacker.handles[number] = work.blank(
                    "hold" if saved.hold else "timer", attachment
                )
                due.append((blank, attachment, saved))
        for blank, attachment, saved in due:
            if saved.hold:  # first, since listeners hear of a pause
                self._restore_hold(blank, attachment, saved, unpacker)
        self.set_attributes(unpacker, is_final=True)
        for blank, attachment, saved in due:
            if not saved.hold:
                record = SimpleNamespace(**asdict(saved))
                owner = attachment.component
                record.function = (
                    getattr(type(owner), saved.method).__get__(owner)
                    if saved.method is not None
                    else unpacker.work(saved.cancels or 0).cancel
                )
                record.args = [unpacker.unpack(data, Any, "An argument") for data in saved.args]
                work.restore(blank, attachment, record)
        for handle, attachment in self._displaced.items():
            if handle not in self._kept and handle in work.owned_by(attachment):
                attempt(self._errors, handle.cancel)
        return unpacker

    def _restore_hold(
        self, blank: Handle[Any], owner: Attachment, saved: Work, unpacker: SceneUnpacker
    ) -> None:
        restored = {*unpacker.handles.values()}
        fresh = [
            each
            for each in work.owned_by(owner)
            if type(each) is work.Hold and each not in restored
        ]
        attempt(self._errors, work.restore, blank, owner, saved)
        for hold in [each for each in fresh if work.record_of(each)["factor"] == saved.factor][:1]:
            attempt(self._errors, hold.cancel)


def cancelled_by(function: Any) -> object:
    """The work whose `cancel` a function is, or None."""
    return function.__self__ if getattr(function, "__func__", None) is Handle.cancel else None


def _gist(description: str) -> list[str]:
    return re.sub(r"-\d+|,", "", description).split()[:2]
