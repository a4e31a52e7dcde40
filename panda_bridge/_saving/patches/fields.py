"""Notices a field that may have been renamed, whose saved value would silently be lost."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, get_args, get_origin

from dxmessaging import MessagingError
from dxmessaging._for_bridge import field_names

from ..._inner_seam import annotations_of
from ..format import Component
from ..values.layouts import Layout, attributes_of_class
from .renaming import entry

_UNKNOWN: Any = dataclasses.MISSING
Unpack = Callable[[Any], object]


def _may_hold(cls: type, name: str, fresh: object, saved: object) -> bool:
    """Whether a new field is of a saved value's type. One of no known type may hold anything."""
    annotation = annotations_of(cls).get(name)
    if fresh is not _UNKNOWN and fresh is not None:
        # `health = 10` may well become 7.5.
        return type(saved) is type(fresh) or (type(fresh), type(saved)) == (int, float)
    options = [get_origin(each) or each for each in (annotation, *get_args(annotation))]
    classes = [each for each in options if isinstance(each, type) and each is not Any]
    return not classes or any(type.__instancecheck__(each, saved) for each in classes)


def _questions(
    cls: type, lost: dict[str, Any], is_alike: Callable[[str, str], bool], gained: list[str]
) -> Iterator[str]:
    for old in lost:
        if candidates := [new for new in gained if is_alike(old, new)]:
            gained.remove(candidates[0])  # so that two lost fields are offered two new ones
            gained.append(candidates[0])
            title = f"{cls.__name__}.{old}"
            yield (
                f"{cls.__name__} has lost the field {old!r}, and has gained "
                f"{' and '.join(map(repr, candidates))} of the same type. If it has been renamed, "
                f"load with {entry(title, candidates[0])}. If not, with {entry(title, None)}."
            )


def _unpacked(data: Any, unpack: Unpack) -> object:
    with suppress(MessagingError, LookupError):  # its class may be gone too
        return unpack(data)
    return _UNKNOWN


def questions_on_a_component(
    fresh: object, saved: Component, layout: Layout, recorded: dict[str, str] | None, unpack: Unpack
) -> Iterator[str]:
    """`recorded` has the saved class's attributes and their annotations. Format 1 lacks it."""
    cls, now = layout.cls, layout.recorded
    held = saved.fields | saved.extra
    lost = {
        name: data
        for name, data in saved.fields.items()
        if name not in now and name not in layout.not_saved
        if name in (recorded or ()) or not layout.mentions(name)
    }
    if recorded is None:  # then only what every instance has can be seen to be new
        always_there = {*(field_names(cls) or ()), *layout.expected}
        recorded = {name: "" for name in now if name not in always_there}
    gained = [name for name in now if name not in recorded and name not in held]

    def is_alike(old: str, new: str) -> bool:
        if recorded.get(old) and recorded[old] == now[new]:
            return True
        value = _unpacked(lost[old], unpack)
        return _may_hold(cls, new, getattr(fresh, new, _UNKNOWN), value)

    return _questions(cls, lost, is_alike, gained)


def questions_on_a_record(cls: Any, fields: dict[str, Any], unpack: Unpack) -> Iterator[str]:
    """For a dataclass or the like that is a value."""
    lost = {name: data for name, data in fields.items() if name not in attributes_of_class(cls)}
    gained = [name for name in field_names(cls) or () if name not in fields]

    def is_alike(old: str, new: str) -> bool:
        value = _unpacked(lost[old], unpack)
        fresh = getattr(cls, "__dataclass_fields__", {}).get(new)
        is_like_the_default = type(value) is type(getattr(fresh, "default", None))
        return is_like_the_default or _may_hold(cls, new, _UNKNOWN, value)

    return _questions(cls, lost, is_alike, gained)
