"""Which classes travel, and which way."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping

from .._core.messages import Message, Query, is_retained, kind_of
from .._core.text import brief
from ..codec import shape_of


class Protocol:
    """Orders go from a guest to the host, and news from the host to every guest."""

    def __init__(
        self, *, orders: Iterable[type[Message]] = (), news: Iterable[type[Message]] = ()
    ) -> None:
        self.orders: tuple[type[Message], ...] = _checked(orders)
        self.news: tuple[type[Message], ...] = _checked(news)
        self._summary: dict[str, int] = {}
        for way, classes in (("order", self.orders), ("news", self.news)):
            for cls in classes:
                if cls.__name__ in self._summary:
                    raise ValueError(
                        f"{cls.__name__} is listed twice. A class travels one way, and is known by "
                        "its name: use two classes with two names."
                    )
                kind = kind_of(cls) or Message
                text = f"{way} {kind.__name__} {is_retained(cls)} {shape_of(cls)}"
                self._summary[cls.__name__] = zlib.crc32(text.encode())

    def _mismatch(self, guests: Mapping[str, int]) -> str:
        """How a guest's summary differs from this one, or nothing."""
        for name in sorted({*self._summary, *guests}):
            if name not in guests:
                return f"the host's lists {name}, and the guest's does not"
            if name not in self._summary:
                return f"the guest's lists {brief(name)}, and the host's does not"
            if guests[name] != self._summary[name]:
                return f"{name} has other fields, or is of another kind, or goes the other way"
        return ""


def _checked(classes: Iterable[type[Message]]) -> tuple[type[Message], ...]:
    if isinstance(classes, type):
        raise TypeError(f"Give a list of classes, such as [{classes.__name__}].")
    listed = list(dict.fromkeys(classes))
    for cls in listed:
        if kind_of(cls) is None:
            raise TypeError(f"A Protocol lists classes of message, and {brief(cls)} is not one.")
        if issubclass(cls, Query):
            raise TypeError(
                f"{cls.__name__} is a Query, which needs its answer at once. Send an order, and "
                "answer it with news."
            )
    return tuple(sorted(listed, key=lambda cls: cls.__name__))
