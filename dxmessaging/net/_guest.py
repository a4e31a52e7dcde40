"""The end that sends orders, and believes the host's news."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, TypeVar

from .._relay import (
    AnswerError,
    Kept,
    Message,
    MessageBus,
    MessagingError,
    Query,
    Taken,
    brief,
    check_address,
    printable,
)
from . import _wire as wire
from ._answer import Answer
from ._end import End
from ._errors import NetworkError, logger
from ._line.guest import GuestLine
from ._line.invitation import address_in, read_invitation
from ._line.tickets import TICKET_BYTES
from ._messages import CaughtUp, Cause, Connected, Disconnected
from ._protocol import Protocol
from ._sharing import NotHereYet, WaitingItems, sharing_mismatch
from ._wire import Arrival, Bye, EndOfState, Hello, Item, ItemBatch, Note, RoundTrip, Welcome

A = TypeVar("A")
_SENT = Taken("sent it to the host")
_FEW_AWAITED = 32


class Guest(End):
    """Joins a host. Its bus hears Connected, or Disconnected with the reason, in a later poll.

    `hello` is an instance of the protocol's class of that name, which GuestJoined will have. With
    an earlier Guest's `ticket` it comes back as that guest, if the host has kept its place.
    """

    def __init__(
        self,
        protocol: Protocol,
        invitation: str,
        bus: MessageBus | None = None,
        *,
        hello: object = None,
        ticket: str | None = None,
    ) -> None:
        """Starts to connect at once, unless the game is a replay."""
        super().__init__(protocol, bus)
        parsed = None
        try:
            self._hide_from_recording(str(parsed := read_invitation(invitation)))
        except NetworkError:
            # A replay connects to nobody, so it needs no valid invitation.
            if not self._is_replayed:
                raise
        self._hello = self._encoded_hello(hello)
        secret = self._read_secret("ticket", ticket, TICKET_BYTES)
        self.ticket: str | None = ticket
        """Secret text with which a new process comes back as this guest. Keep it at Connected."""
        self.number: int | None = None
        """The host's number for this guest, from Connected on."""
        self.round_trip: float = 0.0
        """The seconds that a message takes to the host and back, or 0 until that is known."""
        self._outbox: deque[Item] = deque()
        self._questions: dict[int, tuple[type[Message], Answer[Any]]] = {}
        self._question_numbers = count(1)
        self._waiting = WaitingItems()
        # The news that was retained before joining, with its moment, until the host sends it too.
        self._unconfirmed: dict[Kept, int] = {}
        # The host's retained news that is being emitted.
        self._arriving: Message | None = None
        # For each retained message of a host's load, the function that tells the listeners.
        self._untold: list[Callable[[], object]] = []
        # The `run` of the Host that last admitted this guest, and whether the one before was equal.
        self._host_run: int | None = None
        self._is_returning = False
        self._line = GuestLine(parsed, secret or b"") if parsed and not self._is_replayed else None
        self._reset_connection()
        self._open(self._relay.intercept, protocol.orders)
        for cls in () if self._is_old_replay else protocol._retained:
            self._relay.intercept(cls, self._may_retain)
        # With an engine, the hello waits for the first poll, by when the scene is shared.
        if not self._relay.has_engine:
            self._send_hello()

    def _encoded_hello(self, hello: object) -> bytes:
        if (cls := self._protocol.hello) is None:
            if hello is not None:
                raise TypeError(f"The Protocol has no hello. Give it hello={type(hello).__name__}.")
            return b""
        if type(hello) is not cls:
            raise TypeError(f"The Protocol needs hello={cls.__name__}(...), not {brief(hello)}.")
        return self._make_item(0, hello, None, wire.LARGEST_ORDER)[2]

    def _reset_connection(self) -> None:
        self._has_left = self._has_sent_hello = self._is_admitted = False
        # The mark that `Sharing.latest` last gave.
        self._latest_mark = 0

    def _send_hello(self) -> None:
        if self._line is not None and not self._has_sent_hello:
            self._has_sent_hello = True
            summaries = self._protocol._summary, self._sharing_summary()
            hello = Hello(wire.VERSION, *summaries, self._hello, self._protocol._version_text)
            self._line.send_hello(wire.encode(hello))

    @property
    def connected(self) -> bool:
        """From Connected until Disconnected or `close()`."""
        return self._is_admitted and not (self._has_left or self.closed)

    def rejoin(self) -> None:
        """After Disconnected, try again. Connected or Disconnected follows in a later poll.

        After a lost line, the guest has its number and its grants again. That holds too for a host
        that has been restarted with its identity, and has loaded its save.
        """
        if self.closed or self.connected:
            state = "closed. Make a new Guest" if self.closed else "connected. Await Disconnected"
            raise NetworkError(f"This guest cannot rejoin, because it is {state}.")
        self._require_own_thread()
        if self._has_left:
            self._reset_connection()
            if self._line is not None:
                self._line.dial_again(has_number=self.number is not None)
            self._send_hello()

    def ask(self, question: Query[A], target: object) -> Answer[A]:
        """The host's one answer, as a future that can be awaited. It fails with AnswerError."""
        cls, answer = type(question), Answer[A]()
        if cls not in self._protocol._answers:
            raise TypeError(f"ask takes a Query that is among the orders, not {brief(question)}.")
        self._require_own_thread()
        check_address(target)
        if self._has_left or self.closed:
            answer.set_exception(_unanswered(cls, "The guest is not connected."))
            return answer
        target = self._relay.resolve(target) if type(target) is str else target
        number, tag = self._protocol.orders.index(cls), next(self._question_numbers)
        self._queue_order(number, question, target, tag)
        self._questions[tag] = cls, answer
        return answer

    def _on_emit(self, cls: type, number: int, message: Message, address: object) -> object:
        if type(message) is not cls:
            self._warn_of_subclass(cls, message)
            return None
        if isinstance(message, Query):
            raise NetworkError(
                f"The host answers {type(message).__name__}, which takes time. On a guest, write "
                "await guest.ask(question, target)."
            )
        if self._has_left:
            return False
        self._queue_order(number, message, address)
        return _SENT

    def _may_retain(self, message: Message, source: object) -> bool:
        """Cancel an emit here that would replace the host's retained news.

        A late guest runs a `start` that announces full health, long after the hero was wounded.
        """
        kept = self._relay.retained_from(type(message), source) if self.connected else None
        if kept is None:
            return True
        held, serial = kept.edition[:2]
        return not (held is self._arriving or (kept.copy and kept.copy[0] == serial))

    def _queue_order(self, number: int, message: Message, address: object, tag: int = 0) -> None:
        item = self._make_item(number, message, address, wire.LARGEST_ORDER, tag)
        if self._sharing is not None and (description := self._sharing._describe_order(address)):
            self._outbox.append((wire.ORDER_DESCRIPTION, b"", description, 0))
        self._outbox.append(item)

    def _send(self) -> None:
        line, outbox = self._line, self._outbox
        # An order that names a node has to wait until the host is known to be the same one.
        must_wait = self._sharing and self._host_run is not None and not self._is_admitted
        items = [] if must_wait else [outbox.popleft() for _ in range(len(outbox))]
        if line is None or self._has_left:
            return
        self._send_hello()
        try:
            line.put(items)
            wants_latest = self._sharing and self._is_admitted and line.is_caught_up()
            if wants_latest and (latest := self._latest(self._latest_mark, wire.LARGEST_ORDER)):
                self._latest_mark = latest[0]
                line.put_latest(latest[1])
        finally:
            line.flush()

    def _fetch(self) -> list[Arrival]:
        if self._line is None:
            return [wire.report(0, wire.REPLAY_ENDED)]
        return self._line.receive()

    def _queue(self, arrivals: list[Arrival]) -> None:
        if self._waiting.entries:
            self._inbox.append(self._retry_waiting)
        super()._queue(arrivals)
        if arrivals and self._sharing:
            self._inbox.append(self._retry_waiting)

    def _handle_arrival(self, what: str, connection: int, data: bytes) -> None:
        """Act on one arrival from the line. A packet that no host sends ends the connection."""
        if self._has_left:
            return
        if what == "latest":
            if self._sharing is not None:
                self._sharing.hear_latest(data, None)
        elif type(packet := wire.decode(data)) is ItemBatch:
            self._for_each_item(self._receive_item, iter(packet.items))
        elif type(packet) is RoundTrip:
            self.round_trip = packet.seconds
            self._waiting.warn_of_long_waits()
        elif type(packet) is Welcome and not self._is_admitted:
            self._on_welcome(packet)
        elif type(packet) is EndOfState:
            self._on_end_of_state()
        elif type(packet) is Note:
            logger.warning("The host says: your %s", printable(packet.text))
        elif type(packet) is Bye:
            self._on_bye(packet)
        else:
            self._on_bye(Bye("the host broke the protocol", Cause.OVER_LIMIT))

    def _on_welcome(self, welcome: Welcome) -> None:
        # The host has compared the summaries, unless this end was shared after its hello.
        if reason := sharing_mismatch(welcome.sharing, self._sharing_summary()):
            return self._on_bye(Bye(reason, Cause.MISMATCH))
        is_restarted = self._host_run not in (None, welcome.run)
        self._is_returning, self._host_run = self._host_run == welcome.run, welcome.run
        ticket = self._line.ticket if self._line else None
        self.ticket = self._secret_text("ticket", ticket, TICKET_BYTES)
        self.number, self._is_admitted, self._waiting = welcome.guest, True, WaitingItems()
        held = self._relay.retained(self._protocol._from_host)
        self._unconfirmed = {kept: kept.edition[1] for kept in held}
        self._run_next([partial(self.bus.emit, Connected())])
        if self._sharing is not None:
            if is_restarted:
                # The nodes that the waiting orders name are those of the earlier host.
                self._outbox.clear()
                self._fail_questions("The host has been restarted.")
            self._sharing.joining(self._is_returning)
            if welcome.opening:
                self._sharing.hear_latest(welcome.opening, None)

    def _on_end_of_state(self) -> None:
        """Forget the news from before joining that the host has not sent again."""
        unconfirmed, self._unconfirmed = self._unconfirmed, {}
        for kept, moment in unconfirmed.items():
            if kept.edition[1] == moment:
                self._relay.forget(kept)
        if self._sharing is not None:
            self._sharing.caught_up()
        if self._is_old_replay:
            # The recorded host sent no CAUGHT_UP item.
            self.bus.emit(CaughtUp())

    def _on_bye(self, bye: Bye) -> None:
        self._has_left, reason = True, printable(bye.reason)
        if self._is_replayed and bye.cause in (Cause.NO_HOST, Cause.WRONG_INVITATION):
            # The reason names the recorded host, which this run's invitation may not.
            self._hide_from_recording(address_in(reason))
        # Queued arrivals must not be taken for the next connection's.
        self._inbox.clear()
        self._outbox.clear()
        if self._line is not None:
            self._line.hang_up(bye)
        self._run_next([partial(self.bus.emit, Disconnected(reason, bye.cause))])
        self._tell_the_untold()
        self._fail_questions(f"The guest was disconnected: {reason}.")

    def _fail_questions(self, why: str) -> None:
        questions, self._questions = self._questions, {}
        for cls, answer in questions.values():
            if not answer.cancelled():
                answer.set_exception(_unanswered(cls, why))

    def _receive_item(self, item: Item) -> None:
        """Apply an item, after any waiting state that the item before it has made ready."""
        if self._waiting.entries and len(self._waiting.awaited) <= _FEW_AWAITED:
            self._run_next([self._retry_waiting, partial(self._apply, item)])
        else:
            self._apply(item)

    def _retry_waiting(self) -> None:
        if self._sharing is not None and self._waiting.entries:
            keys = self._waiting.keys_to_try(self._sharing)
            self._run_next([partial(self._retry_item, key) for key in keys])

    def _retry_item(self, key: Hashable) -> None:
        entry = self._waiting.entries.get(key)
        if entry and self._sharing and self._sharing.has_appeared(entry.awaited):
            self._waiting.remove(key)
            self._apply(entry.item, entry.turn)

    def _apply(self, item: Item, turn: int | None = None) -> None:
        """Emit the host's news, or keep retained news until the nodes that it names appear."""
        number, address_key, data, moment = item
        if number < 0:
            return self._apply_special(item, turn)
        cls = None
        if moment:
            self._waiting.remove((number, address_key))
        try:
            cls = self._class_of(self._protocol._from_host, number)
            address, message = (
                self._address_for(cls, address_key),
                self._arrival_codec.decode(cls, data),
            )
        except MessagingError as error:
            if moment and isinstance(error, NotHereYet):
                return self._waiting.add((number, address_key), item, error, turn)
            name = cls.__name__ if cls else "message"
            return logger.warning("The host's %s was dropped. %s", name, printable(str(error)))
        if cls in self._protocol._retained:
            self._retain(message, address, moment)
        elif not (self._sharing and self._sharing._emits_itself(cls)):
            self._relay.emit_past_interceptors(message, address)

    def _retain(self, message: Message, source: object, moment: int) -> None:
        cls, relay = type(message), self._relay
        kept = relay.retained_from(cls, source) if self._unconfirmed else None
        if kept and self._is_returning and _is_unchanged(kept, message, moment):
            # Unchanged news is not emitted again: a level that is heard of twice is loaded twice.
            self._unconfirmed.pop(kept, None)
            return
        self._arriving = message
        try:
            if self._sharing and self._sharing._is_in_a_load():
                self._untold.append(relay.retain_for_later(message, source))
            else:
                relay.emit_past_interceptors(message, source)
        finally:
            self._arriving = None
            if (kept := relay.retained_from(cls, source)) and kept.edition[0] is message:
                kept.copy = kept.edition[1], moment
                if self._sharing and self._sharing.is_gone(source):
                    relay.forget(kept)

    def _tell_the_untold(self) -> None:
        untold, self._untold = self._untold, []
        self._run_next(untold)

    def _apply_special(self, item: Item, turn: int | None) -> None:
        """Apply an item that is not news, such as an answer or an announcement."""
        kind, forgotten, data, _ = item
        if kind == wire.FORGET:
            for cls, number in self._protocol._retained.items():
                if wire.encode(number) == forgotten:
                    self._forget(cls, number, data)
        elif kind == wire.CAUGHT_UP:
            self.bus.emit(CaughtUp())
        elif kind != wire.SHARING:
            self._complete_question(item)
        elif self._sharing is None:
            logger.warning("The host shares a scene: call share(scene, guest, kinds).")
        else:
            try:
                self._sharing.hear(data)
            except NotHereYet as error:
                self._waiting.add(None, item, error, turn)
            finally:
                if self._untold and self._sharing and not self._sharing._is_in_a_load():
                    self._tell_the_untold()

    def _forget(self, cls: type, number: int, address_key: bytes) -> None:
        self._waiting.remove((number, address_key))
        # A source that is not here has no news here either.
        with suppress(MessagingError):
            if kept := self._relay.retained_from(cls, self._address_for(cls, address_key)):
                self._relay.forget(kept)

    def _complete_question(self, item: Item) -> None:
        number, _, data, tag = item
        if tag not in self._questions:
            return
        cls, answer = self._questions.pop(tag)
        if answer.cancelled():
            return
        try:
            if number != wire.ANSWER:
                raise AnswerError(data.decode(errors="replace"))
            value = self._codec.decode(self._protocol._answers[cls], data).answer
        except MessagingError as error:
            answer.set_exception(_unanswered(cls, printable(str(error))))
        else:
            answer.set_result(value)

    def _close_line(self) -> None:
        if self._line is not None:
            self._line.close()
        self._fail_questions("The guest was closed.")


def _is_unchanged(kept: Kept, message: Message, moment: int) -> bool:
    """Whether the guest already has this emit of the host's, and with equal fields.

    The fields of one emit may come to differ, when a node has died or has been built again.
    """
    has_equality = type(message).__eq__ is not object.__eq__
    held = kept.edition[0]
    return kept.copy == (kept.edition[1], moment) and not (has_equality and held != message)


def _unanswered(cls: type, why: str) -> AnswerError:
    return AnswerError(f"The host gave no answer to {cls.__name__}. {why}")
