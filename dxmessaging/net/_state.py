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
    # The serial of the emit that was copied.
    serial: int
    # Whether the message has nodes in its fields, or None until that is known.
    has_nodes: bool | None = None


def _serial_of(kept: Kept) -> int:
    return kept.edition[1]


class RetainedCopies:
    """Each encoded copy is kept on its news, and so goes when the news or its source does."""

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
        self._uncaptured = [(kept, kept.edition[1]) for kept in relay.retained(self._numbers)]
        for kept, _ in self._uncaptured:
            kept.copy = None
        self.capture_earlier_news()

    def capture_earlier_news(self, is_last_try: bool = False) -> None:
        """Copy the news that was retained before there was a host.

        News with a node is tried again later, because nodes have no names until the host is shared.
        """
        uncaptured, self._uncaptured = self._uncaptured, []
        for kept, moment in uncaptured:
            if kept.edition[1] == moment:
                message, source = kept.edition[0], self._relay.source_of(kept)
                try:
                    item = self._item_for(self._numbers[type(message)], message, source)
                    kept.copy = _Copy((*item[:3], moment), moment)
                except MessagingError as error:
                    if is_last_try:
                        logger.warning("No guest will get %s. %s", brief(message), error)
                    else:
                        self._uncaptured.append((kept, moment))

    def capture(self, cls: type, source: object, item: Item) -> Item | None:
        """Copy news that has just been retained. Returns the item, tagged with its moment.

        Returns None for an emit that has been copied before, which a load is giving again.
        """
        if (kept := self._relay.retained_from(cls, source)) is not None:
            if kept.copy and kept.copy.serial == kept.edition[1]:
                return None
            item = item[0], item[1], item[2], kept.edition[1]
            kept.copy = _Copy(item, kept.edition[1])
        return item

    def capture_loaded_news(self, began: int) -> None:
        """Copy the news that a load has retained since the moment when it `began`.

        A kind may read news that names no node, so that gets a moment before all the spawns.
        """
        for kept in self._relay.retained(self._numbers):
            message, serial = kept.edition[:2]
            if serial > began:
                source, kept.copy = self._relay.source_of(kept), None
                try:
                    item = self._item_for(self._numbers[type(message)], message, source)
                except MessagingError as error:
                    logger.warning("No guest will get %s. %s", brief(message), error)
                else:
                    moment = serial if self._names_a_node(message, source) else began
                    kept.copy = _Copy((*item[:3], moment), serial)

    def _names_a_node(self, message: Message, source: object) -> bool:
        try:
            self._without_nodes.encode(message)
            if source is not None:
                self._without_nodes.pack_address(source)
        except MessagingError:
            return True
        return False

    def by_address(self) -> dict[tuple[int, bytes], Item]:
        """Every copy by its class's number and its address, oldest first."""
        news = sorted(self._relay.retained(self._numbers), key=_serial_of)
        return {kept.copy.item[:2]: kept.copy.item for kept in news if kept.copy}

    def for_guest(self, grants: set[bytes]) -> list[Item]:
        """The public news, and the private news at the granted addresses, oldest first."""
        private = self._relay.retained(self._protocol.private)
        own = [kept for kept in private if kept.copy and kept.copy.item[1] in grants]
        news = [*self._relay.retained(self._protocol.news), *own]
        return self._items(sorted(news, key=_serial_of))

    def forget_items(self) -> list[Item]:
        """Items that make a guest forget each class of untargeted news that the host lacks."""
        return [
            (FORGET, encode(number), b"", 0)
            for cls, number in self._numbers.items()
            if issubclass(cls, UntargetedMessage) and not self._relay.retained_from(cls, None)
        ]

    def private_at(self, address: object, address_key: bytes) -> list[Item]:
        classes = [cls for cls in self._protocol.private if cls in self._numbers]
        found = filter(None, [self._relay.retained_from(cls, address) for cls in classes])
        items = [item for item in self._items(found) if item[1] == address_key]
        return sorted(items, key=lambda item: item[3])

    def _items(self, news: Iterable[Kept]) -> list[Item]:
        return [self._with_stand_ins(kept.copy) for kept in news if kept.copy]

    def _with_stand_ins(self, copy: _Copy) -> Item:
        """The item with a stand-in for each dead node, for which a guest would wait in vain."""
        if copy.has_nodes is False or not self._codec.nodes.types:
            return copy.item
        number, address_key, data, moment = copy.item
        cls = self._protocol._from_host[number]
        try:
            self._without_nodes.decode(cls, data)
            copy.has_nodes = False
            return copy.item
        except MessagingError:
            copy.has_nodes = True
        try:
            return number, address_key, self._codec.encode(self._codec.decode(cls, data)), moment
        except MessagingError:
            # The guest will log what it lacks.
            return copy.item
