"""A network in memory, for tests. It has no socket or thread, and the caller moves its clock."""

from __future__ import annotations

from collections import deque
from contextvars import Token
from math import inf
from random import Random
from typing import Any, Self

from .._errors import NetworkError
from .._messages import Cause
from .invitation import Invitation
from .link import MOST_BYTES_A_POLL, SECONDS_OF_SILENCE, Link, Medium, chosen_medium

_ROUNDING = 1e-9


class MemoryNetwork:
    """Each Host and Guest that is made inside `with network:` uses it, for the rest of its life.

    Bytes take `latency` seconds each way, give or take up to `jitter`, and keep their order. They
    arrive in the first poll after `advance` has brought the clock that far, and with no latency in
    the very next poll. Both may be changed at any time.
    """

    def __init__(self, latency: float = 0.0, jitter: float = 0.0, seed: int = 0) -> None:
        if not 0 <= jitter <= latency < inf:
            raise ValueError(
                f"latency and jitter are seconds, with jitter at most the latency: not {latency!r} "
                f"and {jitter!r}."
            )
        self.latency, self.jitter, self.dice = latency, jitter, Random(seed)
        self.doors: dict[int, _Door] = {}  # by port
        self._time = 0.0
        self._links: list[_MemoryLink] = []
        self._uses: list[Token[Medium]] = []

    def __enter__(self) -> Self:
        self._uses.append(chosen_medium.set(self))
        return self

    def __exit__(self, *exc_info: object) -> None:
        chosen_medium.reset(self._uses.pop())

    def advance(self, seconds: float) -> None:
        self._time += seconds
        self._links = [link for link in self._links if not (link.is_closed and link.far.is_closed)]
        for link in self._links:
            link.flush()

    def cut(self, guest: Any, is_noticed_by_host: bool = True) -> None:
        """Break a Guest's line, and lose what is on its way. Both ends find out in their next poll.

        If it is not noticed by the host, that end finds out after six seconds of silence.
        """
        link = self._link_of(guest)
        link.break_at(self._time)
        link.far.break_at(self._time + SECONDS_OF_SILENCE * (not is_noticed_by_host))

    def stall(self, guest: Any, seconds: float) -> None:
        """Hold up a Guest's line, both ways. One that is silent for over six seconds is lost."""
        for link in (near := self._link_of(guest), near.far):
            if link.stalled_until < self._time:
                link.stalled_since = self._time
            link.stalled_until = max(link.stalled_until, self._time + seconds)
            if link.stalled_until > link.stalled_since + SECONDS_OF_SILENCE:
                link.break_at(link.stalled_since + SECONDS_OF_SILENCE)

    def listen_in(self, guest: Any) -> bytearray:
        """Every byte that a Guest receives from now until its line ends. It goes on growing."""
        link = self._link_of(guest)
        if link.copy is None:
            link.copy = bytearray()
        return link.copy

    def _link_of(self, guest: Any) -> _MemoryLink:
        link = getattr(getattr(guest, "_line", None), "link", None)
        if not isinstance(link, _MemoryLink) or link.network is not self:
            raise TypeError(f"Expected a Guest of this network, not {guest!r}.")
        return link

    def now(self) -> float:
        return self._time

    def listen(self, interface: str, port: int) -> _Door:
        if port in self.doors:
            raise NetworkError(f"Port {port} is in use. Choose another port, or 0 for a free one.")
        port = port or next(free for free in range(1, 65_536) if free not in self.doors)
        self.doors[port] = _Door(self, Invitation("memory", port, self.dice.randbytes(32)))
        return self.doors[port]

    def dial(self, invitation: Invitation) -> Link:
        near, far = _MemoryLink(self), _MemoryLink(self)
        near.far, far.far = far, near
        door = self.doors.get(invitation.port)
        if door is None or door.invitation.key != invitation.key:
            near.ending = Cause.WRONG_INVITATION if door else Cause.NO_HOST
        else:
            door.new.append(far)
            self._links += near, far
        return near

    def drain(self, links: list[Link]) -> None:
        """There is nothing to wait for: `advance` sends the rest."""


class _Door:
    def __init__(self, network: MemoryNetwork, invitation: Invitation) -> None:
        self._network, self.invitation = network, invitation
        self.new: list[_MemoryLink] = []
        self._links: list[_MemoryLink] = []

    def poll(self) -> list[Link]:
        new, self.new = self.new, []
        self._links = [link for link in self._links if not link.is_closed] + new
        for link in self._links:
            link.read()
        return [*new]

    def flush(self, links: list[Link]) -> None:
        for link in links:
            link.flush()

    def close(self) -> None:
        del self._network.doors[self.invitation.port]


class _MemoryLink(Link):
    far: _MemoryLink

    def __init__(self, network: MemoryNetwork) -> None:
        super().__init__()
        self.network = network
        self.is_closed = self._has_said_so = False
        self.stalled_since = self.stalled_until = -inf
        self.copy: bytearray | None = None
        self._broken_at = inf
        self._coming: deque[tuple[float, bytes]] = deque()  # no bytes are the end of the stream
        self._untaken = 0

    def break_at(self, time: float) -> None:
        self._broken_at = min(self._broken_at, time)
        self.stalled_until = inf

    def flush(self) -> None:
        while self._queue and self.far._untaken < 2 * MOST_BYTES_A_POLL:
            if piece := self._next_piece():
                self._send(piece)
        self.is_behind = bool(self._queue)
        if self.is_closed and not (self.is_behind or self._has_said_so):
            self._has_said_so = True
            self._send(b"")

    def _send(self, piece: bytes) -> None:
        network = self.network
        delay = network.latency + network.dice.uniform(-network.jitter, network.jitter)
        self.far._coming.append((network.now() + delay, piece))
        self.far._untaken += len(piece)

    def read(self) -> None:
        now, coming = self.network.now() + _ROUNDING, self._coming
        while coming and max(coming[0][0], self.stalled_until) <= now:
            if len(self._inbox) >= MOST_BYTES_A_POLL:
                break
            self._inbox += (piece := coming.popleft()[1])
            if self.copy is not None:
                self.copy += piece
            if not piece:
                self._broken_at = -inf
        if now >= self._broken_at:
            self.ending = self.ending or Cause.LOST
        self.has_news = bool(self._inbox or self.ending)

    def take(self) -> bytearray:
        self._untaken -= len(taken := super().take())
        return taken

    def close(self) -> None:
        self.is_closed = True
        self.flush()
