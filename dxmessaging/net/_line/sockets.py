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
from .link import ALIVE, MOST_AT_THE_DOOR, MOST_BYTES_A_POLL, SECONDS_TO_JOIN, Link, frame
from .socket_link import SocketLink, keeper, start_thread

_ROOM_FOR_A_GUEST = 2**17
_MOST_SENT_IN_THE_POLL = 4
_MOST_IN_A_SELECTOR = 500  # Windows takes no more than 512


class _Sockets:
    def now(self) -> float:
        return monotonic()

    def listen(self, interface: str, port: int) -> _Door:
        return _Door(interface, port)

    def dial(self, invitation: Invitation) -> Link:
        link = SocketLink(None, MOST_BYTES_A_POLL)
        keeper.add(link)  # from here, since a program that is ending can start no thread
        start_thread(partial(_dial, link, invitation))
        return link

    def drain(self, links: list[Link]) -> None:
        deadline = monotonic() + 1
        while monotonic() < deadline and (
            links := [link for link in links if isinstance(link, SocketLink) and not link.is_sent]
        ):
            sleep(0.002)
            for link in links:
                link.flush()


SOCKETS = _Sockets()


def _dial(link: SocketLink, invitation: Invitation) -> None:
    deadline, place = monotonic() + SECONDS_TO_JOIN, invitation.address.strip("[]")
    family = socket.AF_INET6 if ":" in place else socket.AF_INET
    cause, connected = Cause.NO_HOST, None
    try:
        connected = socket.socket(family)
        connected.settimeout(SECONDS_TO_JOIN)
        connected.connect((place, invitation.port))
        link.use(connected)
        cause = Cause.WRONG_INVITATION
        with DefaultSelector() as selector:
            selector.register(connected, EVENT_READ)
            while not link.shake_hands():
                if monotonic() > deadline or not selector.select(deadline - monotonic()):
                    cause = Cause.NO_HOST
                    raise TimeoutError
        if link.tls.fingerprint == invitation.key[: tls.HALF]:
            return link.open(invitation.key[tls.HALF :])
    except (OSError, UnicodeError):  # the second is for a name that no machine could have
        pass
    if connected is not None:
        connected.close()
    keeper.links.discard(link)
    link.end(cause)


class _Door:
    def __init__(self, interface: str, port: int) -> None:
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
                backlog=MOST_AT_THE_DOOR,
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
        self._let_in: deque[SocketLink] = deque()
        self._selectors: list[DefaultSelector] = []
        self._bell, self._rope = socket.socketpair()
        self._handed_over: deque[Link] = deque()
        self._work: SimpleQueue[bool] = SimpleQueue()
        self._threads = start_thread(self._answer), start_thread(self._write)

    def poll(self) -> list[Link]:
        new = [self._let_in.popleft() for _ in range(len(self._let_in))]
        for link in new:
            roomy = [each for each in self._selectors if len(each.get_map()) < _MOST_IN_A_SELECTOR]
            if not roomy:
                self._selectors += (roomy := [DefaultSelector()])
            roomy[0].register(link.socket, EVENT_READ, link)
            link.on_close = partial(roomy[0].unregister, link.socket)
        for selector in self._selectors:
            for key, _ in selector.select(0) if selector.get_map() else ():
                key.data.read()
        return [*new]

    def flush(self, links: list[Link]) -> None:
        """A crowd's are sent while the game draws or sleeps, unless it leaves no time for that."""
        if not self._handed_over and len(links) > _MOST_SENT_IN_THE_POLL:
            self._handed_over += links
            self._work.put(True)
        else:
            for link in links:
                link.flush()

    def _write(self) -> None:
        while self._work.get():
            while self._handed_over:
                self._handed_over.popleft().flush()

    def close(self) -> None:
        self._rope.close()
        self._work.put(False)
        for thread in self._threads:
            thread.join()
        for link in self._let_in:
            link.close()
        for selector in self._selectors:
            selector.close()

    def _answer(self) -> None:
        strangers: dict[SocketLink, float] = {}  # each with its deadline, oldest first
        with self._listener, self._bell, DefaultSelector() as selector:
            selector.register(self._listener, EVENT_READ)
            selector.register(self._bell, EVENT_READ)

            def settle(link: SocketLink, is_invited: bool) -> None:
                del strangers[link]
                selector.unregister(link.socket)
                if is_invited and len(self._let_in) < 4 * MOST_AT_THE_DOOR:
                    link.open(frame(ALIVE))
                    keeper.add(link)
                    self._let_in.append(link)
                else:
                    link.socket.close()

            while True:
                for key, _ in selector.select(1 if strangers else None):
                    if key.fileobj is self._bell:
                        for link in [*strangers]:
                            settle(link, False)
                        return
                    if key.fileobj is not self._listener:
                        if (is_invited := self._examine(key.data)) is not None:
                            settle(key.data, is_invited)
                    elif (new := self._accept()) is not None:
                        strangers[new] = monotonic() + SECONDS_TO_JOIN
                        selector.register(new.socket, EVENT_READ, new)
                for link, deadline in [*strangers.items()]:
                    if len(strangers) <= MOST_AT_THE_DOOR and monotonic() < deadline:
                        break
                    settle(link, False)

    def _accept(self) -> SocketLink | None:
        try:
            connected = self._listener.accept()[0]
        except OSError:
            sleep(0.01)  # the process may be out of files, which trying at once would not mend
            return None
        link = SocketLink(self._identity, _ROOM_FOR_A_GUEST)
        with suppress(OSError):  # it has gone already, which the first read will show
            link.use(connected)
        return link

    def _examine(self, link: SocketLink) -> bool | None:
        """Whether it has the invitation, or None if it is too early to say."""
        try:
            password = link.take_password(tls.HALF) if link.shake_hands() else None
        except OSError:
            return False
        if password is None:
            return None
        return compare_digest(password, self.invitation.key[tls.HALF :])
