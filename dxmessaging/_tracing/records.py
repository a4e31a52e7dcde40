"""The records of a trace. They hold only text, so they keep none of the game's objects alive."""

from __future__ import annotations

from collections.abc import Iterator
from os.path import basename

from .._core.callers import Sender, line_at
from .._core.messages import Message, TargetedMessage
from .notes import AddressNote


class CallRecord:
    """One run of a `listener` in its `role`, such as "handler".

    `started` and `duration` are in seconds, on the clock of `time.perf_counter`.
    `verdict` says what an interceptor did or what was raised, and is empty otherwise. `emits`
    holds what the listener emitted, and each message that it posted, once that message is flushed.
    """

    __slots__ = ("duration", "emits", "listener", "role", "started", "verdict")

    listener: str
    role: str
    started: float
    duration: float
    verdict: str
    emits: tuple[()] | list[EmitRecord]

    def __str__(self) -> str:
        verdict = f": {self.verdict}" if self.verdict else ""
        return f"{self.role} {self.listener} [{self.duration * 1000:.3f} ms]{verdict}"


class EmitRecord:
    """One emit of a `message_type`, with its `message` as text and its listeners' `calls`.

    `posted` says that it came from the queue, and `retained` that it gave kept news to a late
    listener. `reasons` has the near misses of an unheard emit, if the trace asked for them.
    `started` and `duration` are as in a CallRecord, and `thread` is the sender's identifier.
    `outcome` is "delivered", "unheard", "cancelled", "failed" or "dropped" (sent to a removed
    node). `address` is empty for an untargeted message. `depth` is the number of emits that
    this emit ran inside. `omitted` counts the calls and emits left out to bound the record's size.
    """

    __slots__ = (
        "_note",
        "_sender",
        "address",
        "calls",
        "depth",
        "duration",
        "message",
        "message_type",
        "omitted",
        "outcome",
        "posted",
        "reasons",
        "retained",
        "started",
        "thread",
    )
    message_type: type[Message]
    message: str
    address: str
    posted: bool
    retained: bool
    reasons: tuple[str, ...]
    depth: int
    thread: int
    started: float
    duration: float
    outcome: str
    omitted: int
    calls: list[CallRecord]
    _sender: Sender
    _note: AddressNote | None

    @property
    def sender(self) -> str:
        """The function that sent the message, such as `Orc.attack`."""
        code, _, cls = self._sender
        if isinstance(cls, str):
            return cls
        if cls is None:
            return code.co_qualname.rpartition("<locals>.")[2]
        return f"{cls.__name__}.{code.co_name}"

    @property
    def file(self) -> str:
        """The sender's file."""
        return self._sender[0].co_filename

    @property
    def line(self) -> int:
        """The sender's line."""
        return line_at(*self._sender[:2])

    def walk(self) -> Iterator[EmitRecord]:
        """This emit and all that it caused, each cause before its effects."""
        stack = [self]
        while stack:
            record = stack.pop()
            yield record
            stack += [emit for call in reversed(record.calls) for emit in reversed(call.emits)]

    @property
    def title(self) -> str:
        """The message and its address."""
        if not self.address:
            return self.message
        word = "at" if issubclass(self.message_type, TargetedMessage) else "from"
        return f"{self.message} {word} {self.address}"

    @property
    def sending(self) -> str:
        """The title, and who sent the message from which line."""
        verb = "retained, and fetched" if self.retained else "posted" if self.posted else "sent"
        # A sender that has a name of its own has no line of the game's, only one of the library's.
        place = "" if isinstance(self._sender[2], str) else f" ({basename(self.file)}:{self.line})"
        return f"{self.title}, {verb} by {self.sender}{place}"

    @property
    def ending(self) -> str:
        """The outcome in words, such as "cancelled by Armour.absorb"."""
        if self.outcome in ("cancelled", "failed") and self.calls and not self.omitted:
            word = "by" if self.outcome == "cancelled" else "in"
            return f"{self.outcome} {word} {self.calls[-1].listener}"
        return "heard by nobody" if self.outcome == "unheard" else self.outcome

    def __str__(self) -> str:
        lines = []
        stack: list[tuple[int, EmitRecord | CallRecord | str]] = [(0, self)]
        while stack:
            depth, item = stack.pop()
            if isinstance(item, EmitRecord):
                text = item.sending + ("" if item.outcome == "delivered" else f": {item.ending}")
                stack += [(depth + 1, f"- {reason}") for reason in reversed(item.reasons)]
                if item.omitted:
                    stack.append((depth + 1, f"... and {item.omitted:,} more"))
                stack += [(depth + 1, call) for call in reversed(item.calls)]
            else:
                text = str(item)
                if isinstance(item, CallRecord):
                    stack += [(depth + 1, emit) for emit in reversed(item.emits)]
            lines.append("  " * depth + text.replace("\n", "\\n"))
        return "\n".join(lines)
