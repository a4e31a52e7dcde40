"""Which classes travel, and which way."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import is_dataclass, make_dataclass
from typing import Any, TypeVar, get_args, get_origin

from .._relay import Message, Query, UntargetedMessage, brief, is_retained, kind_of, printable
from ..codec import shape_of

# The hello's key in a summary. No class can have this name.
_HELLO = "a hello"


class Protocol:
    """`orders` go from a guest to the host, and `news` from the host to every guest.

    `private` news goes only to the guests that have a grant for its address. `hello` is the
    dataclass with which each guest introduces itself. A guest with another `version` is refused.
    """

    def __init__(
        self,
        *,
        orders: Iterable[type[Message]] = (),
        news: Iterable[type[Message]] = (),
        private: Iterable[type[Message]] = (),
        hello: type | None = None,
        version: str | int | None = None,
    ) -> None:
        """Raises TypeError or ValueError for a class that cannot travel as it is listed."""
        self.orders: tuple[type[Message], ...] = _checked(orders)
        self.news: tuple[type[Message], ...] = _checked(news)
        self.private: tuple[type[Message], ...] = _checked(private)
        self.hello: type | None = hello
        if not isinstance(version, str | int | None):
            raise TypeError(f'version is text such as "1.2", or a number, not {brief(version)}.')
        self.version: str | int | None = version
        self._version_text = None if version is None else printable(str(version))[:100]
        self._from_host = (*self.news, *self.private)
        self._retained = {cls: n for n, cls in enumerate(self._from_host) if is_retained(cls)}
        for cls in self._from_host:
            if issubclass(cls, Query):
                raise TypeError(
                    f"{cls.__name__} is a Query, which only the host answers. List it in orders."
                )
            if cls in self.private and issubclass(cls, UntargetedMessage):
                raise TypeError(
                    f"{cls.__name__} has no address, so nothing says whose secret it is. Make it a "
                    "BroadcastMessage or a TargetedMessage, and grant a guest that address."
                )
        if hello is not None and not (isinstance(hello, type) and is_dataclass(hello)):
            raise TypeError(f"hello is a class, which must be a dataclass, and not {brief(hello)}.")
        self._answers: dict[type, Any] = {
            cls: _answer_to(cls) for cls in self.orders if issubclass(cls, Query)
        }
        self._summary = self._summarise(shape_of)

    def _summarise(self, shape_of: Callable[[type], str]) -> dict[str, int]:
        """A checksum for each class, by name, with which two ends compare their protocols."""
        texts = {_HELLO: shape_of(self.hello)} if self.hello else {}
        for direction, classes in (
            ("order", self.orders),
            ("news", self.news),
            ("own", self.private),
        ):
            for cls in classes:
                if cls.__name__ in texts:
                    raise ValueError(
                        f"{cls.__name__} is listed twice. A class travels one way, and is known by "
                        "its name: use two classes with two names."
                    )
                kind = kind_of(cls) or Message
                answer = shape_of(self._answers[cls]) if cls in self._answers else ""
                text = f"{direction} {kind.__name__} {is_retained(cls)} {shape_of(cls)}{answer}"
                texts[cls.__name__] = text
        return {name: zlib.crc32(text.encode()) for name, text in texts.items()}


def version_mismatch(host_version: str | None, guest_version: str | None) -> str:
    host, guest = (
        "no version" if each is None else f"version {printable(each[:100])}"
        for each in (host_version, guest_version)
    )
    return f"the host has {host}, and the guest has {guest}"


def mismatch(host_summary: Mapping[str, int], guest_summary: Mapping[str, int]) -> str:
    """How two protocols' summaries differ, or "" if they agree."""
    for name in sorted({*host_summary, *guest_summary}):
        if name not in guest_summary:
            return f"the host's lists {name}, and the guest's does not"
        if name not in host_summary:
            return f"the guest's lists {brief(name)}, and the host's does not"
        if guest_summary[name] != host_summary[name]:
            return f"{name} has other fields, or is of another kind, or goes the other way"
    return ""


def _checked(classes: Iterable[type[Message]]) -> tuple[type[Message], ...]:
    if isinstance(classes, type):
        raise TypeError(f"Give a list of classes, such as [{classes.__name__}].")
    listed = list(dict.fromkeys(classes))
    for cls in listed:
        if kind_of(cls) is None:
            raise TypeError(f"A Protocol lists classes of message, and {brief(cls)} is not one.")
    return tuple(sorted(listed, key=lambda cls: cls.__name__))


def _answer_to(question: type) -> Any:
    """A class whose one field is the answer, so that an answer is checked as a message is."""
    fields, name = [("answer", _answer_type(question))], f"AnswerTo{question.__name__}"
    cls = make_dataclass(name, fields, bases=(UntargetedMessage,))
    # An annotation in quotes is looked up in the class's module.
    cls.__module__ = question.__module__
    return cls


def _answer_type(question: Any) -> Any:
    cls = get_origin(question) or question
    if cls is Query:
        return (*get_args(question), Any)[0]
    bases = vars(cls).get("__orig_bases__", cls.__bases__)
    found = _answer_type(next(b for b in bases if issubclass(get_origin(b) or b, Query)))
    if isinstance(found, TypeVar):
        given = dict(zip(getattr(cls, "__parameters__", ()), get_args(question), strict=False))
        return given.get(found, Any)
    return found
