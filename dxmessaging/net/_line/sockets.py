"""The real network. Connecting and shaking hands are done on threads, so that no poll blocks."""

from __future__ import annotations

import socket
from collections import deque
from contextlib import ExitStack, suppress
from functools import partial
from hmac import compare_digest
from queue import SimpleQueue
from selectors import EVENT_READ, DefaultSelector
from time import monotonic, sleep
from typing import Any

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

    def listen(self, interface: str, port: int, identity: tls.Identity) -> _SocketAcceptor:
        return _SocketAcceptor(interface, port, identity)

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
    """On its own thread: try each address of the host's name, until one is the host."""
    deadline, cause = monotonic() + SECONDS_TO_JOIN, Cause.NO_HOST
    addresses = _addresses_of(invitation)
    for tried, (family, address) in enumerate(addresses):
        # An address that never answers must leave time for the other addresses.
        seconds = (deadline - monotonic()) / (len(addresses) - tried)
        failure = _try_address(stream, family, address, invitation.key, max(seconds, 0.1))
        if failure is None:
            return
        if failure is Cause.WRONG_INVITATION:
            cause = failure
    keep_alive.streams.discard(stream)
    stream.end(cause)


def _addresses_of(invitation: Invitation) -> list[tuple[int, Any]]:
    """IPv4 comes first, since that is where most hosts listen."""
    name = invitation.address.strip("[]")
    try:
        found = socket.getaddrinfo(name, invitation.port, type=socket.SOCK_STREAM)
    # UnicodeError is for a name that no machine could have.
    except (OSError, UnicodeError):
        return []
    addresses = dict.fromkeys((family, address) for family, *_, address in found)
    return sorted(addresses, key=lambda each: each[0] != socket.AF_INET)


def _try_address(
    stream: SocketStream, family: int, address: Any, key: bytes, seconds: float
) -> Cause | None:
    """Open the stream, or say why not. Only the host's own certificate is sent the password."""
    deadline, stream.tls = monotonic() + seconds, tls.TlsSession(None)
    try:
        with ExitStack() as unless_opened, DefaultSelector() as selector:
            connected = unless_opened.enter_context(socket.socket(family))
            connected.settimeout(seconds)
            connected.connect(address)
            stream.set_socket(connected)
            selector.register(connected, EVENT_READ)
            while not stream.shake_hands():
                if monotonic() > deadline or not selector.select(deadline - monotonic()):
                    return Cause.NO_HOST
            if stream.tls.fingerprint != key[: tls.HALF_KEY]:
                return Cause.WRONG_INVITATION
            stream.open(key[tls.HALF_KEY :])
            unless_opened.pop_all()
            return None
    except OSError as error:
        # Only TLS raises a plain ConnectionError. A host that is stopping just hangs up, and a
        # guest must be able to tell that it is worth trying again.
        return Cause.WRONG_INVITATION if type(error) is ConnectionError else Cause.NO_HOST


class _SocketAcceptor:
    """A listening socket, with one thread for handshakes and one for flushing many streams."""

    def __init__(self, interface: str, port: int, identity: tls.Identity) -> None:
        """Listen, and start both threads. Raises NetworkError if the port cannot be had."""
        self._identity = identity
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
        # A forked worker has a copy of each socket, so closing this one would wake nobody.
        with self._wake_writer:
            self._wake_writer.send(b"!")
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
                        # This frees the port, even while a forked worker has a copy of the socket.
                        with suppress(OSError):
                            self._listener.shutdown(socket.SHUT_RDWR)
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
