"""A stream over TCP and TLS, and the thread that keeps streams alive between a game's polls."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from socket import IPPROTO_TCP, SHUT_WR, TCP_NODELAY
from socket import socket as Socket
from threading import Lock, Thread
from time import sleep

from ..._relay import do_nothing
from .._messages import Cause
from .stream import ALIVE, MOST_BYTES_A_POLL, SECONDS_OF_SILENCE, Stream, frame
from .tls import Identity, TlsSession

# Silence is counted in ticks, so that a process which was itself held up blames nobody.
_TICKS_A_SECOND, _SECONDS_TO_LINGER = 5, 10
_READ_BYTES = 2**16


def start_thread(job: Callable[[], object]) -> Thread:
    thread = Thread(target=job, name="dxmessaging.net", daemon=True)
    thread.start()
    return thread


class SocketStream(Stream):
    """Holds at most about `capacity` bytes that have not been taken, whatever the peer sends."""

    socket: Socket

    def __init__(self, identity: Identity | None, capacity: int) -> None:
        super().__init__()
        self.tls = TlsSession(identity)
        self._lock, self._capacity = Lock(), capacity
        # The bytes that are encrypted, and that the socket has yet to accept.
        self._encrypted = b""
        self._is_open = self._is_closed = self._is_shut_down = self._cannot_send = False
        self._ticks = self._heard_at = self._sent_at = self._closed_at = 0
        self._cause_if_ended = Cause.LOST if identity else Cause.WRONG_INVITATION
        self.on_close: Callable[[], object] = do_nothing

    def set_socket(self, connected: Socket) -> None:
        self.socket = connected
        connected.setblocking(False)
        connected.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)

    def shake_hands(self) -> bool:
        """One step of the handshake. Returns whether the handshake is done, or raises OSError."""
        raw = b""
        with suppress(BlockingIOError):
            raw = self._receive()
        self._decrypt(raw)
        if answer := self.tls.encrypt(b""):
            # A handshake's answer is small enough for any socket's buffer.
            self.socket.sendall(answer)
        return self.tls.has_shaken_hands

    def take_password(self, length: int) -> bytes | None:
        if len(self._inbox) < length:
            return None
        password = bytes(self._inbox[:length])
        del self._inbox[:length]
        return password

    def open(self, first_bytes: bytes) -> None:
        with self._lock:
            self._encrypted, self._is_open = self.tls.encrypt(first_bytes), True
            self._send()

    def end(self, cause: Cause) -> None:
        self.end_cause, self.has_input = self.end_cause or cause, True

    def flush(self) -> None:
        if self.has_unsent:
            with self._lock:
                self._send()

    def _send(self) -> None:
        sent = 0
        try:
            while self._is_open and not self._cannot_send and sent < MOST_BYTES_A_POLL:
                if not self._encrypted:
                    if not self._queue or not (piece := self._next_piece()):
                        break
                    self._encrypted = self.tls.encrypt(piece)
                sent += (count := self.socket.send(self._encrypted))
                self._encrypted, self._sent_at = self._encrypted[count:], self._ticks
        except BlockingIOError:
            pass
        except OSError:
            # Reading will find the end of the stream, after the bytes that have arrived.
            self._cannot_send = True
        self.is_behind = bool(self._encrypted or self._queue)

    def read(self) -> None:
        with self._lock:
            self._read()

    def _read(self) -> None:
        if not self._is_open or self.end_cause is not None:
            return
        try:
            for _ in range(self._capacity // _READ_BYTES):
                if len(self._inbox) >= self._capacity:
                    # The peer is being held back, which does not count as silence.
                    self._heard_at = self._ticks
                    break
                self._decrypt(raw := self._receive())
                if len(raw) < _READ_BYTES:
                    break
        except BlockingIOError:
            pass
        except OSError:
            self.end(self._cause_if_ended)

    def _receive(self) -> bytes:
        if not (raw := self.socket.recv(_READ_BYTES)):
            raise ConnectionResetError
        self._heard_at = self._ticks
        return raw

    def _decrypt(self, raw: bytes) -> None:
        if plain := self.tls.decrypt(raw):
            self._inbox += plain
            self.has_input, self._cause_if_ended = True, Cause.LOST

    def take(self) -> bytearray:
        with self._lock:
            return super().take()

    def discard_unsent(self) -> None:
        with self._lock:
            super().discard_unsent()

    @property
    def is_sent(self) -> bool:
        return not self.is_behind or self._cannot_send or self.end_cause is not None

    def close(self) -> None:
        self.on_close()
        with self._lock:
            self._is_closed, self._closed_at = True, self._ticks
            self._send()
            self._close_when_quiet()

    def _close_when_quiet(self) -> None:
        """Close the socket once the peer has closed its own, or has had its time.

        To close a socket while the peer still sends would destroy what the peer has yet to read.
        """
        if not self._is_open:
            return
        self._inbox.clear()
        self._read()
        idle_ticks = self._ticks - max(self._closed_at, self._sent_at)
        if self.end_cause is not None or idle_ticks > _SECONDS_TO_LINGER * _TICKS_A_SECOND:
            self._is_open = False
            self.socket.close()
            self._queue.clear()
            keep_alive.streams.discard(self)
        elif not (self.is_behind or self._is_shut_down):
            self._is_shut_down = True
            with suppress(OSError):
                self.socket.shutdown(SHUT_WR)

    def tick(self) -> None:
        """On the keep-alive thread: read, send ALIVE if idle, and end a stream that is silent."""
        with self._lock:
            if not self._is_open or (self.end_cause is not None and not self._is_closed):
                return
            self._ticks += 1
            self._read()
            is_idle = self._ticks - self._sent_at >= _TICKS_A_SECOND and not self._queue
            if is_idle and not (self._encrypted or self._is_closed):
                # Reading has already found any error in the connection.
                with suppress(ConnectionError):
                    self._encrypted = self.tls.encrypt(frame(ALIVE))
            self._send()
            if self._ticks - self._heard_at > SECONDS_OF_SILENCE * _TICKS_A_SECOND:
                self.end(Cause.LOST)
            if self._is_closed:
                self._close_when_quiet()


class _KeepAlive:
    """Ticks every open stream, on a thread that runs only while there is such a stream."""

    def __init__(self) -> None:
        self.streams: set[SocketStream] = set()
        self._lock, self._is_running = Lock(), False

    def add(self, stream: SocketStream) -> None:
        with self._lock:
            self.streams.add(stream)
            if not self._is_running:
                self._is_running = True
                start_thread(self._run)

    def _run(self) -> None:
        while True:
            sleep(1 / _TICKS_A_SECOND)
            with self._lock:
                if not (streams := self.streams.copy()):
                    self._is_running = False
                    return
            while streams:
                streams.pop().tick()


keep_alive = _KeepAlive()
