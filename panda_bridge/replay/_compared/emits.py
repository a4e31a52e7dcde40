"""Collects what one frame emits, and what interceptors do to those emits."""

from __future__ import annotations

from os.path import basename
from types import CodeType
from typing import Any

from panda3d.core import NodePath

from dxmessaging import BroadcastMessage, Message, Redirect, TargetedMessage
from dxmessaging._for_bridge import line_at, name_of

from ..._inner_seam import STAND_IN, address_key_of, game_object_at, is_in_scene, path_key_of
from ...extension import GameObject, MessageAwareComponent
from .._stored.records import Emit, Interception, Site
from .labels import Labels
from .values import PLAIN_TYPES, Values, fields_of

_MOST_SITES = 4096
_SiteInfo = tuple[int, tuple[str, ...] | None, bool]
"""A site's number, its message's fields, and whether the message may have other attributes."""


class Emits:
    def __init__(self, values: Values, labels: Labels) -> None:
        self.emits: list[Emit] = []
        self.interceptions: list[Interception] = []
        self.sites: dict[int, Site] = {}
        self._new_sites: dict[int, Site] = {}
        self._values, self._labels = values, labels
        self._site_infos: dict[object, _SiteInfo] = {}
        # The named nodes of the scene in which the latest emit was made.
        self._names_by_key: dict[int, Any] = {}

    def add(self, message: Message, place: Any, depth: int, code: CodeType, offset: int) -> None:
        # The key has the code's file and line, since hashing the code itself is slow.
        key = type(message), offset, code.co_firstlineno, code.co_filename
        try:
            number, fields, allows_extras = self._site_infos[key]
        except KeyError:
            number, fields, allows_extras = self._add_sending_site(key, message, code, offset)
        values = self._read(message, fields, allows_extras)
        named = self._names_by_key.get(path_key_of(place)) if type(place) is GameObject else None
        self.emits.append((number, depth, named.name if named else self._address(place), values))

    def _read(
        self, message: Any, fields: tuple[str, ...] | None, allows_extras: bool
    ) -> list[object]:
        """A message's values as plain data."""
        try:
            if fields is None:
                return [self._values.of(message)]
            if allows_extras and len(message.__dict__) > len(fields):
                return self._read_with_extras(message, fields)
            values = []
            for name in fields:
                value = getattr(message, name)
                cls = type(value)
                # A larger int may be a memory address, which must be masked.
                if (cls is int and -1_000_000 < value < 1_000_000) or cls in PLAIN_TYPES:
                    values.append(value)
                else:
                    values.append(self._values.of(value))
            return values
        except Exception as error:
            # Recording must not change what a game does.
            return [f"what cannot be read, for a {type(error).__name__}"]

    def _read_with_extras(self, message: Message, fields: tuple[str, ...]) -> list[object]:
        """The values of the fields, and last a mapping of the attributes that are not fields."""
        extras = {name: value for name, value in vars(message).items() if name not in fields}
        values = [self._values.of(getattr(message, name)) for name in fields]
        return [*values, self._values.of(extras)]

    def _address(self, place: Any) -> Any:
        is_game_object = type(place) is GameObject and game_object_at(place) is not None
        if is_game_object and is_in_scene(place) and not place.destroyed:
            names = self._labels.names_in(place.scene)
            self._names_by_key = names.by_key
            return names.name_of(place) or STAND_IN
        if (key := address_key_of(place)) is None:
            return ""
        if isinstance(key, NodePath | GameObject | MessageAwareComponent):
            return self._labels.of(key)
        try:
            return [self._values.of(key)]
        except Exception:
            return [type(key).__name__]

    def _add_sending_site(
        self, key: object, message: Message, code: CodeType, offset: int
    ) -> _SiteInfo:
        is_at, is_from = isinstance(message, TargetedMessage), isinstance(message, BroadcastMessage)
        function = code.co_qualname.rpartition("<locals>.")[2]
        sender = f"{function} ({basename(code.co_filename)}:{line_at(code, offset)})"
        return self._add_site(key, message, "at" if is_at else "from" * is_from, sender)

    def _fields_of(self, cls: Any) -> tuple[str, ...] | None:
        return fields_of(cls)

    def _add_site(self, key: object, message: object, word: str, sender: str) -> _SiteInfo:
        cls: Any = type(message)
        fields = self._fields_of(cls) if isinstance(message, Message | Redirect | list) else ()
        names, number = ("",) if fields is None else fields, len(self._site_infos)
        site = Site(cls.__name__, word, names, self._values.text(sender))
        self.sites[number] = self._new_sites[number] = site
        is_frozen = getattr(vars(cls).get("__dataclass_params__"), "frozen", False)
        may_be_set = not is_frozen or hasattr(cls, "__post_init__")
        allows_extras = may_be_set and hasattr(message, "__dict__")
        info = self._site_infos[key] = number, fields, allows_extras
        return info

    def intercepted(self, interceptor: Any, verdict: object, depth: int) -> None:
        name = getattr(interceptor, "__qualname__", None) or name_of(interceptor)
        if (info := self._site_infos.get(key := (name, type(verdict)))) is None:
            word = "cancelled" if verdict is False else "took"
            if isinstance(verdict, Message | Redirect):
                word = "redirected" if isinstance(verdict, Redirect) else "replaced"
            info = self._add_site(key, verdict, word, name.rpartition("<locals>.")[2])
        values = self._read(verdict, info[1], info[2])
        self.interceptions.append((info[0], depth - 1, len(self.emits), values))

    def answered(self, answers: list[object], depth: int) -> None:
        if (info := self._site_infos.get("answers")) is None:
            info = self._add_site("answers", answers, "answered", "its handlers")
        values = self._read(answers, None, False)
        self.interceptions.append((info[0], depth, len(self.emits), values))

    def take_new_sites(self) -> dict[int, Site]:
        new, self._new_sites = self._new_sites, {}
        return new

    def next_frame(self) -> None:
        self.emits, self.interceptions = [], []
        # A game that makes classes as it runs must not have them all kept.
        if len(self._site_infos) > _MOST_SITES:
            self._site_infos.clear()
