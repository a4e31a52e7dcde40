"""What a save needs to know of a component's class."""

from __future__ import annotations

import dis
import inspect
from collections.abc import Iterator
from functools import cached_property, lru_cache
from inspect import Parameter
from itertools import pairwise
from types import CodeType, FunctionType, MemberDescriptorType, NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin

from panda3d import core
from panda3d.core import TransformState

from dxmessaging._for_bridge import field_names, signature_of
from dxmessaging.codec import full_name

from ..._inner_seam import annotations_of, transform_from, transform_numbers
from ...extension import MessageAwareComponent, fields_of
from ..format import Component

SCALARS = frozenset((NoneType, bool, int, float, str))
_TITLES = "LMatrix3f LMatrix3d LMatrix4f LMatrix4d BitMask16 BitMask32 BitMask64 TransformState"
ENGINE_VALUES = {title: getattr(core, title) for title in _TITLES.split()}
# The last two are the running numbers of an FSM and a DirectObject.
_NEVER_SAVED = ("_dx_attachment", "_dx_enabled", "enabled", "_serialNum", "_MSGRmessengerId")


_SETTINGS = frozenset((*vars(MessageAwareComponent), "not_saved"))  # which the library reads
_SETTING_UP = ("__init__", "__post_init__", "awake")


class AttributeRule(NamedTuple):
    """For one attribute."""

    bare: frozenset[type]  # the classes whose values are their own data here
    annotation: Any
    is_known: bool  # whether the class mentions it, so that a later one can be seen to have lost it


class Layout(dict[str, AttributeRule | None]):
    """By name, the rule for each attribute, or None for one that is never saved."""

    def __init__(self, cls: type[MessageAwareComponent]) -> None:
        """Find which attributes a class declares, skips and mentions, and which methods it has."""
        self.cls, self.name = cls, full_name(cls)
        self.not_saved, self._known, self._declared = {*_NEVER_SAVED}, set[str](), set[str]()
        self.slots: list[str] = []
        self._plain: dict[object, bool] = {}
        self.methods: dict[object, str] = {}
        for base in cls.__mro__[:-1]:
            own = vars(base)
            listed = own.get("not_saved", ())
            self.not_saved.update([listed] if isinstance(listed, str) else listed)
            if base is not MessageAwareComponent:
                self._known.update(own)
                self._declared.update(field_names(base) or ())
                self._declared.update(annotations_of(base))
                self._known.update(*map(_names_in, own.values()))
            for name, value in own.items():
                if type(value) is MemberDescriptorType:
                    self.slots.append(name)
                elif type(value) is FunctionType and getattr(cls, name) is value:
                    self.methods[value] = name
        self._fields = {field.name: field for field in fields_of(cls)}

    def __missing__(self, name: str) -> AttributeRule | None:
        found = inspect.getattr_static(self.cls, name, None)
        is_computed = isinstance(found, cached_property | property)
        if name in self.not_saved or is_computed or (name.startswith("__") and name.endswith("__")):
            return self.setdefault(name, None)
        annotation = field.annotation if (field := self._fields.get(name)) else Any
        if annotation is int and name not in self._declared:
            annotation = float  # `speed = 0` promises no whole number
        is_known = name in self._known or name in self._declared
        return self.setdefault(name, AttributeRule(_bare(annotation), annotation, is_known))

    def is_plain(self, fields: dict[str, Any]) -> bool:
        """Whether these saved fields can go into an instance's `__dict__` as they are."""
        if (answer := self._plain.get(shape := (*fields, *map(type, fields.values())))) is None:
            answer = self._plain[shape] = not self.slots and all(
                (rule := self[name]) is not None
                and rule.is_known
                and type(data) in rule.bare
                and not inspect.isdatadescriptor(inspect.getattr_static(self.cls, name, None))
                for name, data in fields.items()
            )
        return answer

    def saved_attributes(self, saved: Component) -> Iterator[tuple[str, Any, Any]]:
        """Each that the class still has, with its data, and its annotation unless it is bare."""
        for fields, must_be_known in ((saved.fields, True), (saved.extra, False)):
            for name, data in fields.items():
                if (rule := self[name]) is not None and (rule.is_known or not must_be_known):
                    yield name, data, None if type(data) in rule.bare else rule.annotation or Any

    def attributes_of(self, component: object) -> dict[str, Any]:
        own = vars(component)
        if self.slots:
            own = own | {n: getattr(component, n) for n in self.slots if hasattr(component, n)}
        return own

    def mentions(self, name: str) -> bool:
        return (rule := self[name]) is not None and rule.is_known

    @cached_property
    def recorded(self) -> dict[str, str]:
        """What a file holds of the class, by which a later version sees which fields are new."""
        annotations = annotations_of(self.cls)
        cls: type = self.cls
        names = sorted(name for name in attributes_of_class(cls) if self[name])
        return {name: _text_of(annotations.get(name, "")) for name in names}

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Of its constructor, by which a component that was added in play is made again."""
        listed = signature_of(self.cls).parameters.values()
        return {p.name: p for p in listed if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}

    def lacking(self, saved: Any) -> list[str]:
        """The parameters that it needs and that are not among these attributes."""
        return [
            name
            for name, each in self.parameters.items()
            if each.kind is each.POSITIONAL_ONLY
            or (each.default is each.empty and name not in saved)
        ]

    @cached_property
    def set_by_constructor(self) -> set[str]:
        hooks = [
            vars(base).get(n) for base in self.cls.__mro__ for n in ("__init__", "__post_init__")
        ]
        return {name for hook in hooks for name in _names_in(hook)}

    @cached_property
    def own_methods(self) -> list[str]:
        inherited = vars(MessageAwareComponent)
        return sorted(name for f, name in self.methods.items() if inherited.get(name) is not f)

    @cached_property
    def expected(self) -> set[str]:
        """The attributes that a fresh one sets, and those that a method deletes."""
        names: set[str] = set()
        for base in self.cls.__mro__[:-1]:
            for title, method in vars(base).items() if base is not MessageAwareComponent else ():
                if type(method) is FunctionType:
                    names |= _set_or_deleted_by(method.__code__, title in _SETTING_UP)
        return {name for name in names if self[name]}

    def deleted_from(self, component: object) -> list[str]:
        return sorted(self.expected - self.attributes_of(component).keys())


class Layouts(dict[type, Layout]):
    def __missing__(self, cls: type) -> Layout:
        return self.setdefault(cls, Layout(cls))


def _text_of(annotation: Any) -> str:
    return annotation.__name__ if type(annotation) is type else str(annotation)


@lru_cache(maxsize=1024)
def attributes_of_class(cls: type) -> frozenset[str]:
    """Those that a class declares, gives a default, or sets in a method."""
    names = {*(field_names(cls) or ())}
    for base in cls.__mro__[:-1]:
        if base is MessageAwareComponent or base.__module__.startswith(("direct.", "panda3d.")):
            continue
        names.update(annotations_of(base))
        for name, value in vars(base).items():
            function = value.fset if type(value) is property else value
            if callable(function) and type(function := inspect.unwrap(function)) is FunctionType:
                names |= _set_or_deleted_by(function.__code__, True)
            elif type(value) is MemberDescriptorType or not hasattr(value, "__get__"):
                names.add(name)
    return frozenset(n for n in names if not (n.endswith("__") or n.startswith("_dx_"))) - _SETTINGS


@lru_cache(maxsize=4096)
def _set_or_deleted_by(method: CodeType, counts_setting: bool) -> set[str]:
    """The attributes of `self` that a method deletes, or also sets."""
    names, actions = set(), ("DELETE_ATTR", "STORE_ATTR")[: 1 + counts_setting]
    for first, second in pairwise(dis.get_instructions(method)):
        # Newer Pythons load two names in one instruction.
        last = first.argval[-1:] if type(first.argval) is tuple else (first.argval,)
        if second.opname in actions and last == method.co_varnames[:1]:
            names.add(second.argval)
    return names


def items_of(value: Any) -> Any:
    """Those of a plain collection, or else the value alone."""
    if type(value) is dict:
        return value.values()
    return value if type(value) in (list, tuple, set) else (value,)


def numbers_of(value: Any) -> list[Any] | None:
    """Of one of the `ENGINE_VALUES`. None for a transform that has none."""
    if type(value) is not TransformState:
        is_mask = hasattr(value, "get_word")
        return [value.get_word()] if is_mask else [number for row in value for number in row]
    return transform_numbers(value)


def engine_value(title: str, numbers: list[Any]) -> object:
    """The reverse. Raises LookupError."""
    make: Any = ENGINE_VALUES[title]
    try:
        return transform_from(numbers) if make is TransformState else make(*numbers)
    except (TypeError, OverflowError, AssertionError):
        raise LookupError(f"those numbers make no {title}") from None


def _names_in(value: Any) -> Iterator[str]:
    if type(value) is property:
        yield from (*_names_in(value.fget), *_names_in(value.fset))
    elif type(value) is FunctionType:
        yield from _names_in(value.__code__)
        yield from _names_in(vars(value).get("__wrapped__"))
    elif type(value) is CodeType:
        yield from value.co_names
        for constant in value.co_consts:
            yield from _names_in(constant)


def _bare(annotation: Any) -> frozenset[type]:
    if annotation is Any or annotation is object or isinstance(annotation, str):
        return SCALARS
    if get_origin(annotation) in (Union, UnionType):
        return frozenset().union(*map(_bare, get_args(annotation)))
    if annotation is float:
        return frozenset((int, float))
    return frozenset(cls for cls in SCALARS if cls is annotation)
