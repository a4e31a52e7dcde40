"""The real network. Connecting and shaking hands are done on threads, so that no poll blocks."""

from __future__ import annotations

import socket
from collections import deque
from contextlib import suppress
from functools import partial
from hmac import compare_digest
from queue import SimpleQueue
from selectors import EVENT_READ, DefaultSelector
from time import monotonic, sleep

from .._errors import NetworkError
from .._messages import Cause
from . import tls
from .invitation import Invitation, this_machine
from .socket_stream import SocketStream, keep_alive, start_thread
from .stream import ALIVE, MOST_BYTES_A_POLL, MOST_PENDING, SECONDS_TO_JOIN, Stream, frame

_CAPACITY_FOR_A_GUEST = 2**17
_MOST_SENT_IN_THE_POLL = 4
# A selector on Windows takes no more than 512 sockets.
_MOST_IN_A_SELECTOR = 500


class _Sockets:
    def now(self) -> float:
        return monotonic()

    def listen(self, interface: str, port: int) -> _SocketAcceptor:
        return _SocketAcceptor(interface, port)

    def dial(self, invitation: Invitation) -> Stream:
        stream = SocketStream(None, MOST_BYTES_A_POLL)
        # The keep-alive thread is started from here, since a program that is ending can start no
        # thread.
        keep_alive.add(stream)
        start_thread(partial(_dial, stream, invitation))
        return stream

    def drain(self, streams: list[Stream]) -> None:
        deadline = monotonic() + 1
        unsent = [stream for stream in streams if isinstance(stream, SocketStream)]
        while monotonic() < deadline and (unsent := [each for each in unsent if not each.is_sent]):
            sleep(0.002)
            for stream in unsent:
                stream.flush()


SOCKETS = _Sockets()


def _dial(stream: SocketStream, invitation: Invitation) -> None:
    """On its own thread: connect, and send the password only if the certificate is the host's."""
    deadline, address = monotonic() + SECONDS_TO_JOIN, invitation.address.strip("[]")
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    cause, connected = Cause.NO_HOST, None
    try:
        connected = socket.socket(family)
        connected.settimeout(SECONDS_TO_JOIN)
        connected.connect((address, invitation.port))
        stream.set_socket(connected)
        cause = Cause.WRONG_INVITATION
        with DefaultSelector() as selector:
            selector.register(connected, EVENT_READ)
            while not stream.shake_hands():
                if monotonic() > deadline or not selector.select(deadline - monotonic()):
                    cause = Cause.NO_HOST
                    raise TimeoutError
        if stream.tls.fingerprint == invitation.key[: tls.HALF_KEY]:
            return stream.open(invitation.key[tls.HALF_KEY :])
    # UnicodeError is for a name that no machine could have.
    except (OSError, UnicodeError):
        pass
    if connected is not None:
        connected.close()
    keep_alive.streams.discard(stream)
    stream.end(cause)


class _SocketAcceptor:
    """A listening socket, with one thread for handshakes and one for flushing many streams."""

    def __init__(self, interface: str, port: int) -> None:
        """Listen, and start both threads. Raises NetworkError if the port cannot be had."""
        self._identity = tls.Identity()
        family = socket.AF_INET6 if ":" in interface else socket.AF_INET
        try:
            if not socket.inet_pton(family, interface.partition("%")[0]).strip(b"\0"):
                address = this_machine()
            else:
                address = f"[{interface}]" if ":" in interface else interface
            self._listener = socket.create_server(
                (interface, port),
                family=family,
                backlog=MOST_PENDING,
                dualstack_ipv6=interface == "::",
            )
        except (OSError, ValueError) as error:
            why = str(getattr(error, "strerror", None) or error).partition(" (while ")[0]
            raise NetworkError(
                f"Cannot host on port {port} of {interface}: {why}. Choose another port, or 0 for "
                "any free one, and an IP address that this machine has."
            ) from None
        self._listener.setblocking(False)
        self.invitation = Invitation(address, self._listener.getsockname()[1], self._identity.key)
        self._accepted: deque[SocketStream] = deque()
        self._selectors: list[DefaultSelector] = []
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._to_flush: deque[Stream] = deque()
        self._flush_requests: SimpleQueue[bool] = SimpleQueue()
        self._threads = start_thread(self._run_handshakes), start_thread(self._run_flushes)

    def poll(self) -> list[Stream]:
        new = [self._accepted.popleft() for _ in range(len(self._accepted))]
        for stream in new:
            selector = self._selector_with_room()
            selector.register(stream.socket, EVENT_READ, stream)
            stream.on_close = partial(selector.unregister, stream.socket)
        for selector in self._selectors:
            for key, _ in selector.select(0) if selector.get_map() else ():
                key.data.read()
        return [*new]

    def _selector_with_room(self) -> DefaultSelector:
        for selector in self._selectors:
            if len(selector.get_map()) < _MOST_IN_A_SELECTOR:
                return selector
        self._selectors.append(selector := DefaultSelector())
        return selector

    def flush(self, streams: list[Stream]) -> None:
        """Many streams are flushed on a thread while the game draws or sleeps.

        If the game has left that thread no time to finish, they are flushed here.
        """
        if not self._to_flush and len(streams) > _MOST_SENT_IN_THE_POLL:
            self._to_flush += streams
            self._flush_requests.put(True)
        else:
            for stream in streams:
                stream.flush()

    def _run_flushes(self) -> None:
        while self._flush_requests.get():
            while self._to_flush:
                self._to_flush.popleft().flush()

    def close(self) -> None:
        self._wake_writer.close()
        self._flush_requests.put(False)
        for thread in self._threads:
            thread.join()
        for stream in self._accepted:
            stream.close()
        for selector in self._selectors:
            selector.close()

    def _run_handshakes(self) -> None:
        """Until `close`: accept connections, and pass to `poll` each that shows the password."""
        # The streams that are in the handshake, oldest first.
        deadlines: dict[SocketStream, float] = {}
        with self._listener, self._wake_reader, DefaultSelector() as selector:
            selector.register(self._listener, EVENT_READ)
            selector.register(self._wake_reader, EVENT_READ)

            def finish_handshake(stream: SocketStream, is_invited: bool) -> None:
                del deadlines[stream]
                selector.unregister(stream.socket)
                if is_invited and len(self._accepted) < 4 * MOST_PENDING:
                    stream.open(frame(ALIVE))
                    keep_alive.add(stream)
                    self._accepted.append(stream)
                else:
                    stream.socket.close()

            while True:
                for key, _ in selector.select(1 if deadlines else None):
                    if key.fileobj is self._wake_reader:
                        for stream in [*deadlines]:
                            finish_handshake(stream, False)
                        return
                    if key.fileobj is not self._listener:
                        if (is_invited := self._has_password(key.data)) is not None:
                            finish_handshake(key.data, is_invited)
                    elif (new := self._accept()) is not None:
                        deadlines[new] = monotonic() + SECONDS_TO_JOIN
                        selector.register(new.socket, EVENT_READ, new)
                for stream, deadline in [*deadlines.items()]:
                    if len(deadlines) <= MOST_PENDING and monotonic() < deadline:
                        break
                    finish_handshake(stream, False)

    def _accept(self) -> SocketStream | None:
        try:
            connected = self._listener.accept()[0]
        except OSError:
            # The process may be out of files, which trying again at once would not mend.
            sleep(0.01)
            return None
        stream = SocketStream(self._identity, _CAPACITY_FOR_A_GUEST)
        # If the peer has gone already, the first read will show that.
        with suppress(OSError):
            stream.set_socket(connected)
        return stream

    def _has_password(self, stream: SocketStream) -> bool | None:
        """Whether the peer has sent the right password, or None if it is too early to say."""
        try:
            password = stream.take_password(tls.HALF_KEY) if stream.shake_hands() else None
        except OSError:
            return False
        if password is None:
            return None
        return compare_digest(password, self.invitation.key[tls.HALF_KEY :])
