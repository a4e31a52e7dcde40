"""A replay file as a series of frames."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from dxmessaging._for_bridge import printable

from .._errors import ReplayError
from .file import RecordReader
from .records import (
    EarlyInput,
    Emit,
    FrameInput,
    FrameOutcome,
    Record,
    Site,
    Start,
    Stop,
    ThreadPost,
)

_decode_emits = msgspec.msgpack.Decoder(list[Emit]).decode


class FrameReader:
    """Holds one frame's records at a time.

    `outcome` is None for a frame that the recorded game never finished, but such a frame may still
    have `received` and `thread_posts`. Once the file has ended, `ending` says if it ended early.
    """

    def __init__(self, path: Path) -> None:
        """Check the file, and read the records of the game's set-up."""
        self.path, reader = path, RecordReader(path)
        self.frames, self.format, self.damaged = reader.frames, reader.format, reader.damaged
        self.sites: dict[int, Site] = {}
        self.ending = ""
        self.received: list[list[Any]] = []
        self.thread_posts: list[ThreadPost] = []
        self._has_ended = False
        self._records: Iterator[Record] = iter(reader)
        self._next = next(self._records, None)
        start = self._take()
        if start is None:
            raise ReplayError(f"{path} is cut short before its first frame. Get a new copy of it.")
        if not isinstance(start, Start):
            raise self.damaged("it has no start")
        self.start = start
        self.outcome = self._take_outcome()

    def _take(self) -> Record | None:
        record, self._next = self._next, next(self._records, None)
        return record

    def _take_outcome(self) -> FrameOutcome | None:
        self.received, self.thread_posts = [], []
        while isinstance(early := self._next, EarlyInput):
            self.received += early.received
            self.thread_posts += early.thread_posts
            self._take()
        outcome = self._next
        if not isinstance(outcome, FrameOutcome):
            return None
        self._take()
        self.sites.update(outcome.sites)
        self.received += outcome.received
        self.thread_posts += outcome.thread_posts
        return outcome

    @property
    def is_at_last_frame(self) -> bool:
        return not isinstance(self._next, FrameInput)

    def next_frame(self) -> FrameInput | None:
        record = self._take()
        if isinstance(record, FrameInput):
            outcome = self._take_outcome()
            if outcome or not isinstance(self._next, Stop) or not self._next.refusal:
                self.outcome = outcome
                return record
            record = self._take()
        if isinstance(record, Start | FrameOutcome | EarlyInput):
            raise self.damaged("its records are out of order")
        self._has_ended = True
        if record is None:
            self.ending = "The file is cut short, as after a kill: this is as far as it is whole."
        elif isinstance(record, Stop) and record.refusal:
            self.ending = f"The recording stopped there: {printable(record.refusal)}"
        return None

    def emits(self) -> list[Emit]:
        try:
            return _decode_emits(self.outcome.emits) if self.outcome else []
        except (ValueError, RecursionError, TypeError) as error:
            raise self.damaged(error) from None

    def close(self) -> None:
        if self.is_at_last_frame and not self._has_ended:
            self.next_frame()
        self._records = iter(())
