"""Collects what one frame emits, and the interceptors that change it."""

from __future__ import annotations

from os.path import basename
from types import CodeType
from typing import Any

from panda3d.core import NodePath

from dxmessaging import BroadcastMessage, Message, Redirect, TargetedMessage
from dxmessaging._for_bridge import line_at, name_of

from ..._inner_seam import STAND_IN
from ...extension import GameObject, MessageAwareComponent
from .._stored.records import Change, Emit, Site
from .labels import Labels
from .values import AS_THEY_ARE, Values, fields_of

_MOST_SITES = 4096
_Known = tuple[int, tuple[str, ...] | None, bool]
"""A site's number, its message's fields, and whether that may have other attributes."""


class Emits:
    def __init__(self, values: Values, labels: Labels) -> None:
        self.emits: list[Emit] = []
        self.changes: list[Change] = []
        self.sites: dict[int, Site] = {}
        self._new_sites: dict[int, Site] = {}
        self._values, self._labels = values, labels
        self._known: dict[object, _Known] = {}
        self._named: dict[int, Any] = {}  # the nodes of the scene that was last emitted in

    def add(self, message: Message, place: Any, depth: int, code: CodeType, offset: int) -> None:
        # By the code's line, since its own hash is slow.
        key = type(message), offset, code.co_firstlineno, code.co_filename
        number, fields, is_open = self._known.get(key) or self._learn(key, message, code, offset)
        values = self._read(message, fields, is_open)
        named = self._named.get(place._id) if type(place) is GameObject else None
        self.emits.append((number, depth, named.name if named else self._address(place), values))

    def _read(self, message: Any, fields: tuple[str, ...] | None, is_open: bool) -> list[object]:
        try:
            if fields is None:
                values = [self._values.of(message)]
            elif is_open and len(message.__dict__) > len(fields):
                values = self._all(message, fields)
            else:
                values = []
                for name in fields:
                    value = getattr(message, name)
                    if type(value) is int and -1_000_000 < value < 1_000_000:
                        values.append(value)
                    else:
                        values.append(
                            value if type(value) in AS_THEY_ARE else self._values.of(value)
                        )
        except Exception as error:  # looking on must not change what a game does
            values = [f"what cannot be read, for a {type(error).__name__}"]
        return values

    def _all(self, message: Message, fields: tuple[str, ...]) -> list[object]:
        """Its fields, and last the attributes that are not fields."""
        others = {name: value for name, value in vars(message).items() if name not in fields}
        return [
            *(self._values.of(getattr(message, name)) for name in fields),
            self._values.of(others),
        ]

    def _address(self, place: Any) -> Any:
        if type(place) is GameObject and place._in_scene and not place.destroyed:
            names = self._labels.names_in(place.scene)
            self._named = names.by_key
            return names.name_of(place) or STAND_IN
        if (key := place._key) is None:
            return ""
        if isinstance(key, NodePath | GameObject | MessageAwareComponent):
            return self._labels.of(key)
        try:
            return [self._values.of(key)]
        except Exception:
            return [type(key).__name__]

    def _learn(self, key: object, message: Message, code: CodeType, offset: int) -> _Known:
        is_at, is_from = isinstance(message, TargetedMessage), isinstance(message, BroadcastMessage)
        function = code.co_qualname.rpartition("<locals>.")[2]
        sender = f"{function} ({basename(code.co_filename)}:{line_at(code, offset)})"
        return self._file(key, message, "at" if is_at else "from" * is_from, sender)

    def _fields_of(self, cls: Any) -> tuple[str, ...] | None:
        return fields_of(cls)

    def _file(self, key: object, message: object, word: str, sender: str) -> _Known:
        cls: Any = type(message)
        fields = self._fields_of(cls) if isinstance(message, Message | Redirect | list) else ()
        names, number = ("",) if fields is None else fields, len(self._known)
        site = Site(cls.__name__, word, names, self._values.text(sender))
        self.sites[number] = self._new_sites[number] = site
        is_frozen = getattr(vars(cls).get("__dataclass_params__"), "frozen", False)
        is_open = hasattr(message, "__dict__") and (not is_frozen or hasattr(cls, "__post_init__"))
        known = self._known[key] = number, fields, is_open
        return known

    def intercepted(self, interceptor: Any, verdict: object, depth: int) -> None:
        name = getattr(interceptor, "__qualname__", None) or name_of(interceptor)
        if (known := self._known.get(key := (name, type(verdict)))) is None:
            word = "cancelled" if verdict is False else "took"
            if isinstance(verdict, Message | Redirect):
                word = "redirected" if isinstance(verdict, Redirect) else "replaced"
            known = self._file(key, verdict, word, name.rpartition("<locals>.")[2])
        values = self._read(verdict, known[1], known[2])
        self.changes.append((known[0], depth - 1, len(self.emits), values))

    def answered(self, answers: list[object], depth: int) -> None:
        if (known := self._known.get("answers")) is None:
            known = self._file("answers", answers, "answered", "its handlers")
        self.changes.append((known[0], depth, len(self.emits), self._read(answers, None, False)))

    def take_new_sites(self) -> dict[int, Site]:
        new, self._new_sites = self._new_sites, {}
        return new

    def next_frame(self) -> None:
        self.emits, self.changes = [], []
        if len(self._known) > _MOST_SITES:  # a game that makes classes as it runs
            self._known.clear()
