"""A replay file as a series of frames."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from dxmessaging._for_bridge import printable

from .._errors import ReplayError
from .file import Reader
from .records import After, Before, Early, Emit, Outside, Record, Site, Start, Stop

_decode_emits = msgspec.msgpack.Decoder(list[Emit]).decode


class Script:
    """`after` is None for a frame that the recorded game never came out of."""

    def __init__(self, path: Path) -> None:
        self.path, self._reader = path, Reader(path)
        self.frames, self.format = self._reader.frames, self._reader.format
        self.sites: dict[int, Site] = {}
        self.ending = ""  # what to say of it, once it is reached
        self.received: list[list[Any]] = []  # these two are there even without `after`
        self.outside: list[Outside] = []
        self._has_ended = False
        self._records: Iterator[Record] = iter(self._reader)
        self._next = next(self._records, None)
        start = self._take()
        if start is None:
            raise ReplayError(f"{path} is cut short before its first frame. Get a new copy of it.")
        if not isinstance(start, Start):
            raise self._reader.damaged("it has no start")
        self.start = start
        self.after = self._take_after()

    def _take(self) -> Record | None:
        record, self._next = self._next, next(self._records, None)
        return record

    def _take_after(self) -> After | None:
        self.received, self.outside = [], []
        while isinstance(early := self._next, Early):
            self.received += early.received
            self.outside += early.outside
            self._take()
        after = self._next
        if not isinstance(after, After):
            return None
        self._take()
        self.sites.update(after.sites)
        self.received += after.received
        self.outside += after.outside
        return after

    @property
    def is_at_last_frame(self) -> bool:
        return not isinstance(self._next, Before)

    def next_frame(self) -> Before | None:
        record = self._take()
        if isinstance(record, Before):
            after = self._take_after()
            if after or not isinstance(self._next, Stop) or not self._next.refusal:
                self.after = after
                return record
            record = self._take()
        if isinstance(record, Start | After | Early):
            raise self._reader.damaged("its records are out of order")
        self._has_ended = True
        if record is None:
            self.ending = "The file is cut short, as after a kill: this is as far as it is whole."
        elif isinstance(record, Stop) and record.refusal:
            self.ending = f"The recording stopped there: {printable(record.refusal)}"
        return None

    def emits(self) -> list[Emit]:
        try:
            return _decode_emits(self.after.emits) if self.after else []
        except (ValueError, RecursionError, TypeError) as error:
            raise self._reader.damaged(error) from None

    def damaged(self, how: object) -> ReplayError:
        return self._reader.damaged(how)

    def close(self) -> None:
        if self.is_at_last_frame and not self._has_ended:
            self.next_frame()
        self._records = iter(())
