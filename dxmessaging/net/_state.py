"""A host's retained news, as it was when it was emitted, for the guests who come later."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .._relay import Kept, Message, MessagingError, Relay, UntargetedMessage, brief
from ..codec import Codec
from ._errors import logger
from ._protocol import Protocol
from ._wire import FORGET, Item, encode


@dataclass(slots=True)
class _Copy:
    item: Item
    has_nodes: bool | None = None  # in its fields, once that is known


class State:
    """Each copy is kept with its news, so it goes when that is forgotten or its source dies."""

    def __init__(
        self,
        protocol: Protocol,
        relay: Relay,
        codec: Codec,
        item_for: Callable[[int, Message, object], Item],
    ) -> None:
        self._protocol, self._relay, self._item_for = protocol, relay, item_for
        self._codec, self._without_nodes = codec, Codec()
        self._numbers = protocol._retained
        self._older = [(kept, kept.edition[1]) for kept in relay.retained(self._numbers)]
        for kept, _ in self._older:
            kept.copy = None
        self.capture_older()

    def capture_older(self, is_last_try: bool = False) -> None:
        """What was retained before there was a host. Its nodes have no names until it is shared."""
        older, self._older = self._older, []
        for kept, moment in older:
            if kept.edition[1] == moment:
                message, source = kept.edition[0], self._relay.source_of(kept)
                try:
                    item = self._item_for(self._numbers[type(message)], message, source)
                    kept.copy = _Copy((*item[:3], moment))
                except MessagingError as error:
                    if is_last_try:
                        logger.warning("No guest will get %s. %s", brief(message), error)
                    else:
                        self._older.append((kept, moment))

    def capture(self, cls: type, source: object, item: Item) -> Item:
        """News that has just been retained. Returns it with its moment."""
        if (kept := self._relay.retained_from(cls, source)) is not None:
            item = item[0], item[1], item[2], kept.edition[1]
            kept.copy = _Copy(item)
        return item

    def for_guest(self, grants: set[bytes]) -> list[Item]:
        """The public news, and the private news at these addresses."""
        private = self._relay.retained(self._protocol.private)
        own = [kept for kept in private if kept.copy and kept.copy.item[1] in grants]
        return self._items([*self._relay.retained(self._protocol.news), *own])

    def absences(self) -> list[Item]:
        """Has a guest forget each class of untargeted news of which the host has none."""
        return [
            (FORGET, encode(number), b"", 0)
            for cls, number in self._numbers.items()
            if issubclass(cls, UntargetedMessage) and not self._relay.retained_from(cls, None)
        ]

    def private_at(self, address: object, place: bytes) -> list[Item]:
        classes = [cls for cls in self._protocol.private if cls in self._numbers]
        found = filter(None, [self._relay.retained_from(cls, address) for cls in classes])
        items = [item for item in self._items(found) if item[1] == place]
        return sorted(items, key=lambda item: item[3])

    def _items(self, news: Iterable[Kept]) -> list[Item]:
        return [self._as_of_now(kept.copy) for kept in news if kept.copy]

    def _as_of_now(self, copy: _Copy) -> Item:
        """With a stand-in for each node that has died, for which a guest would wait in vain."""
        if copy.has_nodes is False or not self._codec.nodes.types:
            return copy.item
        number, place, data, moment = copy.item
        cls = self._protocol._from_host[number]
        try:
            self._without_nodes.decode(cls, data)
            copy.has_nodes = False
            return copy.item
        except MessagingError:
            copy.has_nodes = True
        try:
            return number, place, self._codec.encode(self._codec.decode(cls, data)), moment
        except MessagingError:
            return copy.item  # and the guest says what it lacks
