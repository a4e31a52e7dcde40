"""A network in memory, for tests, with no socket or thread. The caller moves the clock."""

from __future__ import annotations

from collections import deque
from contextvars import Token
from math import inf
from random import Random
from typing import Any, Self

from .._errors import NetworkError
from .._messages import Cause
from .invitation import Invitation
from .stream import MOST_BYTES_A_POLL, SECONDS_OF_SILENCE, Medium, Stream, chosen_medium
from .tls import Identity

_ROUNDING = 1e-9


class MemoryNetwork:
    """Each Host and Guest that is made inside `with network:` uses this network for good.

    Bytes take `latency` seconds each way, give or take up to `jitter`, and keep their order. They
    arrive in the first poll after `advance` has brought the clock that far, and with no latency in
    the very next poll. The latency and the jitter may be changed at any time.
    """

    def __init__(self, latency: float = 0.0, jitter: float = 0.0, seed: int = 0) -> None:
        if not 0 <= jitter <= latency < inf:
            raise ValueError(
                f"latency and jitter are seconds, with jitter at most the latency: not {latency!r} "
                f"and {jitter!r}."
            )
        self.latency, self.jitter, self.random = latency, jitter, Random(seed)
        self.acceptor_by_port: dict[int, _MemoryAcceptor] = {}
        self._time = 0.0
        self._streams: list[_MemoryStream] = []
        self._context_tokens: list[Token[Medium]] = []

    def __enter__(self) -> Self:
        self._context_tokens.append(chosen_medium.set(self))
        return self

    def __exit__(self, *exc_info: object) -> None:
        chosen_medium.reset(self._context_tokens.pop())

    def advance(self, seconds: float) -> None:
        self._time += seconds
        self._streams = [s for s in self._streams if not (s.is_closed and s.far.is_closed)]
        for stream in self._streams:
            stream.flush()

    def cut(self, guest: Any, is_noticed_by_host: bool = True) -> None:
        """Break a Guest's line, and lose what is on its way. Both ends find out in their next poll.

        A host that does not notice the break finds out after six seconds of silence.
        """
        stream = self._stream_of(guest)
        stream.break_at(self._time)
        stream.far.break_at(self._time + SECONDS_OF_SILENCE * (not is_noticed_by_host))

    def cut_all(self) -> None:
        """Break every line, as the death of a host's process does."""
        for stream in self._streams:
            stream.break_at(self._time)

    def stall(self, guest: Any, seconds: float) -> None:
        """Hold up a Guest's line, both ways. A line that is silent for over six seconds is lost."""
        for stream in (near := self._stream_of(guest), near.far):
            if stream.stalled_until < self._time:
                stream.stalled_since = self._time
            stream.stalled_until = max(stream.stalled_until, self._time + seconds)
            if stream.stalled_until > stream.stalled_since + SECONDS_OF_SILENCE:
                stream.break_at(stream.stalled_since + SECONDS_OF_SILENCE)

    def listen_in(self, guest: Any) -> bytearray:
        """Every byte that a Guest receives from now until its line ends, in a growing array."""
        stream = self._stream_of(guest)
        if stream.transcript is None:
            stream.transcript = bytearray()
        return stream.transcript

    def _stream_of(self, guest: Any) -> _MemoryStream:
        stream = getattr(getattr(guest, "_line", None), "stream", None)
        if not isinstance(stream, _MemoryStream) or stream.network is not self:
            raise TypeError(f"Expected a Guest of this network, not {guest!r}.")
        return stream

    def now(self) -> float:
        return self._time

    def listen(self, interface: str, port: int, identity: Identity) -> _MemoryAcceptor:
        if port in self.acceptor_by_port:
            raise NetworkError(f"Port {port} is in use. Choose another port, or 0 for a free one.")
        port = port or next(free for free in range(1, 65_536) if free not in self.acceptor_by_port)
        # Release 0.3.0 drew the key here. Without this draw, a game's tests would get other jitter.
        self.random.randbytes(32)
        invitation = Invitation("memory", port, identity.key)
        self.acceptor_by_port[port] = _MemoryAcceptor(self, invitation)
        return self.acceptor_by_port[port]

    def dial(self, invitation: Invitation) -> Stream:
        near, far = _MemoryStream(self), _MemoryStream(self)
        near.far, far.far = far, near
        acceptor = self.acceptor_by_port.get(invitation.port)
        if acceptor is None or acceptor.invitation.key != invitation.key:
            near.end_cause = Cause.WRONG_INVITATION if acceptor else Cause.NO_HOST
        else:
            acceptor.new.append(far)
            self._streams += near, far
        return near

    def drain(self, streams: list[Stream]) -> None:
        """There is nothing to wait for: `advance` sends the rest."""


class _MemoryAcceptor:
    def __init__(self, network: MemoryNetwork, invitation: Invitation) -> None:
        self._network, self.invitation = network, invitation
        self.new: list[_MemoryStream] = []
        self._streams: list[_MemoryStream] = []

    def poll(self) -> list[Stream]:
        new, self.new = self.new, []
        self._streams = [stream for stream in self._streams if not stream.is_closed] + new
        for stream in self._streams:
            stream.read()
        return [*new]

    def flush(self, streams: list[Stream]) -> None:
        for stream in streams:
            stream.flush()

    def close(self) -> None:
        del self._network.acceptor_by_port[self.invitation.port]


class _MemoryStream(Stream):
    far: _MemoryStream

    def __init__(self, network: MemoryNetwork) -> None:
        super().__init__()
        self.network = network
        self.is_closed = self._has_sent_end = False
        self.stalled_since = self.stalled_until = -inf
        self.transcript: bytearray | None = None
        self._broken_at = inf
        # Each piece with its time of arrival. An empty piece is the end of the stream.
        self._in_flight: deque[tuple[float, bytes]] = deque()
        self._untaken = 0

    def break_at(self, time: float) -> None:
        self._broken_at = min(self._broken_at, time)
        self.stalled_until = inf

    def flush(self) -> None:
        while self._queue and self.far._untaken < 2 * MOST_BYTES_A_POLL:
            if piece := self._next_piece():
                self._send(piece)
        self.is_behind = bool(self._queue)
        if self.is_closed and not (self.is_behind or self._has_sent_end):
            self._has_sent_end = True
            self._send(b"")

    def _send(self, piece: bytes) -> None:
        network = self.network
        delay = network.latency + network.random.uniform(-network.jitter, network.jitter)
        self.far._in_flight.append((network.now() + delay, piece))
        self.far._untaken += len(piece)

    def read(self) -> None:
        now, in_flight = self.network.now() + _ROUNDING, self._in_flight
        while in_flight and max(in_flight[0][0], self.stalled_until) <= now:
            if len(self._inbox) >= MOST_BYTES_A_POLL:
                break
            self._inbox += (piece := in_flight.popleft()[1])
            if self.transcript is not None:
                self.transcript += piece
            if not piece:
                self._broken_at = -inf
        if now >= self._broken_at:
            self.end_cause = self.end_cause or Cause.LOST
        self.has_input = bool(self._inbox or self.end_cause)

    def take(self) -> bytearray:
        self._untaken -= len(taken := super().take())
        return taken

    def close(self) -> None:
        self.is_closed = True
        self.flush()
