"""The end that sends orders, and takes the host's word for what has happened."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable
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
from ._messages import Cause, Connected, Disconnected
from ._protocol import Protocol
from ._sharing import NotHereYet, Waiting, lacking
from ._wire import Arrival, Batch, Bye, CaughtUp, Hello, Item, Note, RoundTrip, Welcome

A = TypeVar("A")
_SENT = Taken("sent it to the host")
_FEW_AWAITED = 32


class Guest(End):
    """Joins a host. Its bus hears Connected, or Disconnected with the reason, in a later poll.

    `hello` is an instance of the protocol's class of that name, which GuestJoined will have.
    """

    def __init__(
        self,
        protocol: Protocol,
        invitation: str,
        bus: MessageBus | None = None,
        *,
        hello: object = None,
    ) -> None:
        super().__init__(protocol, bus)
        where = None
        with suppress(*[NetworkError] * self._is_replayed):  # a replay dials nobody
            self._hide(str(where := read_invitation(invitation)))
        self._hello = self._encoded_hello(hello)
        self.number: int | None = None
        """What the host calls it, from Connected on."""
        self.round_trip: float = 0.0
        """The seconds that a message takes to the host and back, or 0 until that is known."""
        self._outbox: deque[Item] = deque()
        self._questions: dict[int, tuple[type[Message], Answer[Any]]] = {}
        self._question_numbers = count(1)
        self._waiting = Waiting()
        self._unconfirmed: dict[Kept, int] = {}  # what it had before joining, with its moment
        self._is_returning = False
        self._line = GuestLine(where) if where and not self._is_replayed else None
        self._begin()
        self._open(self._relay.intercept, protocol.orders)
        if not self._relay.has_engine:  # or it waits for the first poll, by when it is shared
            self._greet()

    def _encoded_hello(self, hello: object) -> bytes:
        if (cls := self._protocol.hello) is None:
            if hello is not None:
                raise TypeError(f"The Protocol has no hello. Give it hello={type(hello).__name__}.")
            return b""
        if type(hello) is not cls:
            raise TypeError(f"The Protocol needs hello={cls.__name__}(...), not {brief(hello)}.")
        return self._item(0, hello, None, wire.LARGEST_ORDER)[2]

    def _begin(self) -> None:
        self._has_left = self._has_greeted = self._is_welcome = False
        self._mark = 0  # of its Sharing's latest

    def _greet(self) -> None:
        if self._line is not None and not self._has_greeted:
            self._has_greeted, summary = True, self._protocol._summary
            sharing = self._sharing.summary() if self._sharing else None
            self._line.greet(wire.encode(Hello(wire.VERSION, summary, sharing, self._hello)))

    @property
    def connected(self) -> bool:
        """From Connected until Disconnected or `close()`."""
        return self._is_welcome and not (self._has_left or self.closed)

    def rejoin(self) -> None:
        """After Disconnected, try again. Connected or Disconnected follows in a later poll.

        After a lost line, the guest has its number and its grants again.
        """
        if self.closed or self.connected:
            state = "closed. Make a new Guest" if self.closed else "connected. Await Disconnected"
            raise NetworkError(f"This guest cannot rejoin, because it is {state}.")
        self._require_own_thread()
        if self._has_left:
            self._begin()
            if self._line is not None:
                self._line.dial_again(has_number=self.number is not None)
            self._greet()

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
        self._outbox.append(self._item(number, question, target, wire.LARGEST_ORDER, tag))
        self._questions[tag] = cls, answer
        return answer

    def _pass_on(self, cls: type, number: int, message: Message, address: object) -> object:
        if type(message) is not cls:
            self._keep_here(cls, message)
            return None
        if isinstance(message, Query):
            raise NetworkError(
                f"The host answers {type(message).__name__}, which takes time. On a guest, write "
                "await guest.ask(question, target)."
            )
        if self._has_left:
            return False
        self._outbox.append(self._item(number, message, address, wire.LARGEST_ORDER))
        return _SENT

    def _send(self) -> None:
        line, outbox = self._line, self._outbox
        items = [outbox.popleft() for _ in range(len(outbox))]
        if line is None or self._has_left:
            return
        self._greet()
        try:
            line.put(items)
            wants_latest = self._sharing and self._is_welcome and line.is_caught_up()
            if wants_latest and (latest := self._latest(self._mark, wire.LARGEST_ORDER)):
                self._mark = latest[0]
                line.put_latest(latest[1])
        finally:
            line.flush()

    def _fetch(self) -> list[Arrival]:
        if self._line is None:
            return [wire.report(0, Bye("the replay has ended", Cause.CLOSED))]
        return self._line.receive()

    def _queue(self, arrivals: list[Arrival]) -> None:
        if self._waiting.entries:
            self._inbox.append(self._try_again)
        super()._queue(arrivals)
        if arrivals and self._sharing:
            self._inbox.append(self._try_again)

    def _take(self, what: str, connection: int, data: bytes) -> None:
        if self._has_left:
            return
        if what == "latest":
            if self._sharing is not None:
                self._sharing.hear_latest(data, None)
        elif type(packet := wire.decode(data)) is Batch:
            self._in_turn(self._hear, iter(packet.items))
        elif type(packet) is RoundTrip:
            self.round_trip = packet.seconds
            self._waiting.grow_older()
        elif type(packet) is Welcome and not self._is_welcome:
            self._enter(packet)
        elif type(packet) is CaughtUp:
            self._forget_the_rest()
        elif type(packet) is Note:
            logger.warning("The host says: your %s", printable(packet.text))
        elif type(packet) is Bye:
            self._leave(packet)
        else:
            self._leave(Bye("the host broke the protocol", Cause.OVER_LIMIT))

    def _enter(self, welcome: Welcome) -> None:
        # The host has compared these already, unless this end was shared after it had greeted.
        if reason := lacking(welcome.sharing, self._sharing.summary() if self._sharing else None):
            return self._leave(Bye(reason, Cause.MISMATCH))
        self._is_returning = self.number is not None
        self.number, self._is_welcome, self._waiting = welcome.guest, True, Waiting()
        held = self._relay.retained(self._protocol._from_host)
        self._unconfirmed = {kept: kept.edition[1] for kept in held}
        self._first([partial(self.bus.emit, Connected())])
        if self._sharing is not None:
            self._sharing.joining(self._is_returning)
            if welcome.opening:
                self._sharing.hear_latest(welcome.opening, None)

    def _forget_the_rest(self) -> None:
        unconfirmed, self._unconfirmed = self._unconfirmed, {}
        for kept, moment in unconfirmed.items():
            if kept.edition[1] == moment:
                self._relay.forget(kept)
        if self._sharing is not None:
            self._sharing.caught_up()

    def _leave(self, bye: Bye) -> None:
        self._has_left, reason = True, printable(bye.reason)
        if self._is_replayed and bye.cause in (Cause.NO_HOST, Cause.WRONG_INVITATION):
            # The reason names the recorded host, which this run's invitation may not.
            self._hide(address_in(reason))
        self._inbox.clear()  # none of which must be taken for the next connection's
        self._outbox.clear()
        if self._line is not None:
            self._line.hang_up(bye)
        self._first([partial(self.bus.emit, Disconnected(reason, bye.cause))])
        self._fail_questions(f"The guest was disconnected: {reason}.")

    def _fail_questions(self, why: str) -> None:
        questions, self._questions = self._questions, {}
        for cls, answer in questions.values():
            if not answer.cancelled():
                answer.set_exception(_unanswered(cls, why))

    def _hear(self, item: Item) -> None:
        if self._waiting.entries and len(self._waiting.awaited) <= _FEW_AWAITED:
            self._first([self._try_again, partial(self._apply, item)])
        else:
            self._apply(item)

    def _try_again(self) -> None:
        if self._sharing is not None and self._waiting.entries:
            keys = self._waiting.keys_to_try(self._sharing)
            self._first([partial(self._try_one, key) for key in keys])

    def _try_one(self, key: Hashable) -> None:
        entry = self._waiting.entries.get(key)
        if entry and self._sharing and self._sharing.has_appeared(entry.awaited):
            self._waiting.remove(key)
            self._apply(entry.item, entry.turn)

    def _apply(self, item: Item, turn: int | None = None) -> None:
        number, place, data, moment = item
        if number < 0:
            return self._apply_other(item, turn)
        cls = None
        if moment:
            self._waiting.remove((number, place))
        try:
            cls = self._class_of(self._protocol._from_host, number)
            address, message = self._address_in(cls, place), self._reader.decode(cls, data)
        except MessagingError as error:
            if moment and isinstance(error, NotHereYet):
                return self._waiting.add((number, place), item, error, turn)
            name = cls.__name__ if cls else "message"
            return logger.warning("The host's %s was dropped. %s", name, printable(str(error)))
        if cls in self._protocol._retained:
            self._retain(message, address, moment)
        else:
            self._relay.emit_past_interceptors(message, address)

    def _retain(self, message: Message, source: object, moment: int) -> None:
        cls, relay = type(message), self._relay
        kept = relay.retained_from(cls, source) if self._unconfirmed else None
        if kept and self._is_returning and _is_unchanged(kept, message, moment):
            self._unconfirmed.pop(kept, None)  # a level that is heard of twice is loaded twice
            return
        try:
            relay.emit_past_interceptors(message, source)
        finally:
            if (kept := relay.retained_from(cls, source)) and kept.edition[0] is message:
                kept.copy = kept.edition[1], moment
                if self._sharing and self._sharing.is_gone(source):
                    relay.forget(kept)

    def _apply_other(self, item: Item, turn: int | None) -> None:
        if item[0] == wire.FORGET:
            for cls, number in self._protocol._retained.items():
                if wire.encode(number) == item[1]:
                    self._waiting.remove((number, b""))
                    if kept := self._relay.retained_from(cls, None):
                        self._relay.forget(kept)
        elif item[0] != wire.SHARING:
            self._settle(item)
        elif self._sharing is None:
            logger.warning("The host shares a scene: call share(scene, guest, kinds).")
        else:
            try:
                self._sharing.hear(item[2])
            except NotHereYet as error:
                self._waiting.add(None, item, error, turn)

    def _settle(self, item: Item) -> None:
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
    """The same emit of the host's may differ in a node that has died or been built again."""
    has_equality = type(message).__eq__ is not object.__eq__
    held = kept.edition[0]
    return kept.copy == (kept.edition[1], moment) and not (has_equality and held != message)


def _unanswered(cls: type, why: str) -> AnswerError:
    return AnswerError(f"The host gave no answer to {cls.__name__}. {why}")
