"""A link over TCP and TLS, and the thread that keeps links alive while a game does not poll."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from socket import IPPROTO_TCP, SHUT_WR, TCP_NODELAY
from socket import socket as Socket
from threading import Lock, Thread
from time import sleep

from ..._relay import do_nothing
from .._messages import Cause
from .link import ALIVE, MOST_BYTES_A_POLL, SECONDS_OF_SILENCE, Link, frame
from .tls import Identity, Session

# Silence is counted in ticks, so that a process which was itself held up blames nobody.
_TICKS_A_SECOND, _SECONDS_TO_LINGER = 5, 10
_READ = 2**16


def start_thread(job: Callable[[], object]) -> Thread:
    thread = Thread(target=job, name="dxmessaging.net", daemon=True)
    thread.start()
    return thread


class SocketLink(Link):
    """It holds about `room` bytes that have not been taken, whatever the peer sends."""

    socket: Socket

    def __init__(self, identity: Identity | None, room: int) -> None:
        super().__init__()
        self.tls = Session(identity)
        self._lock, self._room = Lock(), room
        self._unsent = b""  # encrypted
        self._is_open = self._is_closed = self._is_shut = self._cannot_send = False
        self._ticks = self._heard_at = self._sent_at = self._closed_at = 0
        self._cause = Cause.LOST if identity else Cause.WRONG_INVITATION  # if it were to end now
        self.on_close: Callable[[], object] = do_nothing

    def use(self, connected: Socket) -> None:
        self.socket = connected
        connected.setblocking(False)
        connected.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)

    def shake_hands(self) -> bool:
        """One step, before it is open. Returns whether that is done, or raises OSError."""
        raw = b""
        with suppress(BlockingIOError):
            raw = self._receive()
        self._decrypt(raw)
        if answer := self.tls.encrypt(b""):
            self.socket.sendall(answer)  # which is small enough for any socket's buffer
        return self.tls.has_shaken_hands

    def take_password(self, length: int) -> bytes | None:
        if len(self._inbox) < length:
            return None
        password = bytes(self._inbox[:length])
        del self._inbox[:length]
        return password

    def open(self, first_words: bytes) -> None:
        with self._lock:
            self._unsent, self._is_open = self.tls.encrypt(first_words), True
            self._send()

    def end(self, cause: Cause) -> None:
        self.ending, self.has_news = self.ending or cause, True

    def flush(self) -> None:
        if self.has_unsent:
            with self._lock:
                self._send()

    def _send(self) -> None:
        sent = 0
        try:
            while self._is_open and not self._cannot_send and sent < MOST_BYTES_A_POLL:
                if not self._unsent:
                    if not self._queue or not (piece := self._next_piece()):
                        break
                    self._unsent = self.tls.encrypt(piece)
                sent += (count := self.socket.send(self._unsent))
                self._unsent, self._sent_at = self._unsent[count:], self._ticks
        except BlockingIOError:
            pass
        except OSError:
            self._cannot_send = True  # reading finds the end, after what has arrived
        self.is_behind = bool(self._unsent or self._queue)

    def read(self) -> None:
        with self._lock:
            self._read()

    def _read(self) -> None:
        if not self._is_open or self.ending is not None:
            return
        try:
            for _ in range(self._room // _READ):
                if len(self._inbox) >= self._room:
                    self._heard_at = self._ticks  # the peer is held back, and not silent
                    break
                self._decrypt(raw := self._receive())
                if len(raw) < _READ:
                    break
        except BlockingIOError:
            pass
        except OSError:
            self.end(self._cause)

    def _receive(self) -> bytes:
        if not (raw := self.socket.recv(_READ)):
            raise ConnectionResetError
        self._heard_at = self._ticks
        return raw

    def _decrypt(self, raw: bytes) -> None:
        if plain := self.tls.decrypt(raw):
            self._inbox += plain
            self.has_news, self._cause = True, Cause.LOST

    def take(self) -> bytearray:
        with self._lock:
            return super().take()

    def discard_unsent(self) -> None:
        with self._lock:
            super().discard_unsent()

    @property
    def is_sent(self) -> bool:
        return not self.is_behind or self._cannot_send or self.ending is not None

    def close(self) -> None:
        self.on_close()
        with self._lock:
            self._is_closed, self._closed_at = True, self._ticks
            self._send()
            self._linger()

    def _linger(self) -> None:
        """To close a socket while the peer still sends would destroy what that has yet to read."""
        if not self._is_open:
            return
        self._inbox.clear()
        self._read()
        is_late = self._ticks - max(self._closed_at, self._sent_at) > (
            _SECONDS_TO_LINGER * _TICKS_A_SECOND
        )
        if self.ending is not None or is_late:
            self._is_open = False
            self.socket.close()
            self._queue.clear()
            keeper.links.discard(self)
        elif not (self.is_behind or self._is_shut):
            self._is_shut = True
            with suppress(OSError):
                self.socket.shutdown(SHUT_WR)

    def tick(self) -> None:
        with self._lock:
            if not self._is_open or (self.ending is not None and not self._is_closed):
                return
            self._ticks += 1
            self._read()
            is_idle = self._ticks - self._sent_at >= _TICKS_A_SECOND and not self._queue
            if is_idle and not (self._unsent or self._is_closed):
                with suppress(ConnectionError):  # which reading has found already
                    self._unsent = self.tls.encrypt(frame(ALIVE))
            self._send()
            if self._ticks - self._heard_at > SECONDS_OF_SILENCE * _TICKS_A_SECOND:
                self.end(Cause.LOST)
            if self._is_closed:
                self._linger()


class _Keeper:
    """Its thread runs while any link is open."""

    def __init__(self) -> None:
        self.links: set[SocketLink] = set()
        self._lock, self._is_running = Lock(), False

    def add(self, link: SocketLink) -> None:
        with self._lock:
            self.links.add(link)
            if not self._is_running:
                self._is_running = True
                start_thread(self._run)

    def _run(self) -> None:
        while True:
            sleep(1 / _TICKS_A_SECOND)
            with self._lock:
                if not (links := self.links.copy()):
                    self._is_running = False
                    return
            while links:
                links.pop().tick()


keeper = _Keeper()
