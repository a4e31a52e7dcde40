"""Turns attributes into plain data, and keeps what is one object one."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import Enum
from functools import partial
from inspect import isroutine
from math import isfinite
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

from direct.actor.Actor import Actor
from direct.fsm.FSM import FSM
from direct.showbase.DirectObject import DirectObject
from panda3d.core import NodePath, PandaNode

from dxmessaging import AddressError, Message, MessagingError, Registration
from dxmessaging._for_bridge import field_names, is_record, is_vector, name_of
from dxmessaging.codec import Codec, CodecError, full_name

from ..._inner_seam import (
    GONE,
    Handle,
    Names,
    WorkCancelled,
    attachment_of,
    has_ended,
    head_of,
    path_of,
    work,
)
from ..._node_codec import SceneNodes
from ...extension import GameObject, MessageAwareComponent, Scene
from ..format import CAMERA, Component, Value
from .game_code import LIBRARIES, GameCode
from .holders import Holders
from .intervals import ANY_INTERVAL, interval_parts
from .layouts import ENGINE_VALUES, SCALARS, Layout, Layouts, numbers_of
from .methods import FUNCTIONS, is_allowed
from .recipes import ERRORS, TakenApart, has_a_recipe, take_apart
from .stored import Table

_COLLECTIONS = (list, tuple, set, frozenset, deque, dict)
_GENERATION = re.compile(r"\^\d+")
_ENGINE_TITLES = {cls: title for title, cls in ENGINE_VALUES.items()}
_LARGE = 2**63
# The sorts of value. The first three are data: one that is copied, one that changes and so may be
# shared, and one that is compared by identity.
_COPIED, _CHANGES, _IS_ONE, _NODE, _GAME_OBJECT, _COMPONENT, _WORK, _NUMBERS = range(8)
_CLASS, _FUNCTION, _RECIPE, _INTERVAL, _OBJECT, _NOT_DATA = range(8, 14)
_MAY_BE_HELD = frozenset((_CHANGES, _IS_ONE, _RECIPE, _INTERVAL, _OBJECT, _NOT_DATA))
_SETTING_UP = re.compile(r"\.(__init__|__post_init__|awake|on_enable|start)\Z")


class NotData(MessagingError):
    """An engine's object, or a function that a file cannot name."""

    def __str__(self) -> str:
        """What it is, and what work can hold instead."""
        value = self.args[0]
        if isroutine(value):
            return f"{name_of(value)}, which a file may not name. Call that from a method of yours"
        if isinstance(value, Iterator):
            return f"a {type(value).__name__}. Loop over a list, as in `for x in list(...)`"
        if isinstance(value, ANY_INTERVAL):
            return (
                f"a {type(value).__name__} that the engine plays, or that cannot be made again. "
                "Give self.play_interval node lerps with plain ends, Func, LerpFunc and the like"
            )
        return f"a {type(value).__name__}. Keep that in an attribute which `awake` sets"


def _is_a_librarys(cls: type) -> bool:
    """Not the game's own FSM or DirectObject, which holds its state as a plain class does."""
    bases = [base for base in cls.__mro__ if base is cls or base not in (FSM, DirectObject)]
    return any(base.__module__.partition(".")[0] in LIBRARIES for base in bases)


class _Sorts(dict[type, int]):
    def __missing__(self, cls: Any) -> int:
        return self.setdefault(cls, self._of(cls))

    @staticmethod
    def _of(cls: Any) -> int:
        """Which of the sorts above a class's objects are."""
        if cls in _ENGINE_TITLES:
            return _NUMBERS
        if cls in (FunctionType, MethodType, BuiltinFunctionType, partial):
            return _FUNCTION
        named = {NodePath: _NODE, GameObject: _GAME_OBJECT, MessageAwareComponent: _COMPONENT}
        for base, sort in (
            *named.items(),
            (Handle, _WORK),
            (Registration, _WORK),
            (Enum, _COPIED),
            (type, _CLASS),
        ):
            if issubclass(cls, base):
                return sort
        if has_a_recipe(cls) or issubclass(cls, ANY_INTERVAL):
            return _RECIPE if has_a_recipe(cls) else _INTERVAL
        if is_record(cls):
            if cls.__eq__ is object.__eq__:
                return _IS_ONE
            return _CHANGES if cls.__setattr__ is object.__setattr__ else _COPIED
        if is_vector(cls) or issubclass(cls, list | dict | set | deque | bytearray):
            return _CHANGES
        if hasattr(cls, "__struct_config__"):
            return _COPIED if cls.__struct_config__.frozen else _CHANGES
        if issubclass(cls, tuple | Message):
            return _COPIED
        if _is_a_librarys(cls) or issubclass(cls, ModuleType):
            return _NOT_DATA
        return _OBJECT if cls.__eq__ is object.__eq__ else _COPIED


class Packer(SceneNodes):
    """For one pass over a scene. What it finds in two places goes into `shared`, for the next."""

    def __init__(
        self,
        scene: Scene,
        names: Names,
        code: GameCode,
        in_file: Callable[[str], str],
        shared: dict[int, object],
    ) -> None:
        super().__init__(scene, names)
        self.codec, self.layouts = Codec(self, finite=False, stored=True), Layouts()
        self.shared, self.values, self.faults = shared, list[Value](), list[str]()
        self.dying: set[int] = set()  # the keys of the nodes whose removal is under way
        self.work: dict[object, int] = {}  # the place of each handle and registration in the file
        self.ended: dict[object, Any] = {}  # what stands for the coroutines that end with the save
        self.playing: set[int] = set()  # the ids of the intervals that saved work plays
        self.held_nodes: dict[str, NodePath] = {}  # the living ones that it has met, by name
        self.holders: Holders
        self.stored: Table = {}
        self._in_file, self._sorts, self._camera = in_file, _Sorts(), scene.base.camera
        self._code = code
        self.module = ""  # of the component whose attributes are being packed
        self._seen: dict[int, object] = {}
        self._twice: list[object] = []
        self._numbers: dict[object, int] = {}  # the place of each in `values`
        self._due: list[tuple[Value, Any]] = []
        self._whole: object = None  # the value that is being written into `values`
        self._namers: dict[int, Callable[[Any], object]] = {
            _CHANGES: self._name_data,
            _IS_ONE: self._name_data,
            _NODE: self._name_node,
            _GAME_OBJECT: self._name_game_object,
            _COMPONENT: self.name_component,
            _WORK: self._name_handle,
            _NUMBERS: self._name_engine_value,
            _CLASS: self._name_class,
            _FUNCTION: self._name_function,
            _RECIPE: self._name_by_recipe,
            _INTERVAL: self._name_interval,
        }
        self._is_in_work = False
        self._lasting_names: dict[int, object] = {}  # of living components and global functions

    @contextmanager
    def packing_work(self) -> Iterator[None]:
        """Work must find the very object again, since no fresh build gives it one."""
        self._is_in_work = True
        try:
            yield
        finally:
            self._is_in_work = False

    def saved_name(self, path: NodePath) -> str:
        """GONE for a node that has been removed. Raises AddressError for one that is nowhere."""
        if self._camera and self._camera == path:
            return CAMERA
        name = self.names.name_of(path)
        return self._in_file(name) if head_of(name) else _GENERATION.sub("", name)

    def stored_name(self, value: Any) -> object:
        """None for data that the codec copies."""
        sort = self._sorts[type(value)]
        if self._is_in_work and sort in _MAY_BE_HELD and (held := self._name_by_holder(value)):
            return held
        if self.stored and (reference := self.stored.get(id(value))):
            name: Any = self._namers[sort](value)
            has_left = type(name) is dict and ("value" in name or "empty" in name)
            return (
                {"stored": reference.name, "kind": reference.kind, "now": name}
                if has_left
                else name
            )
        if sort in self._namers:
            return self._namers[sort](value)
        if sort == _NOT_DATA or isroutine(value) or (sort == _OBJECT and self._is_in_work):
            raise NotData(value)
        return None

    def _name_by_holder(self, value: Any) -> object:
        """For what is the game's global, or an attribute that is not saved."""
        if id(value) in self._seen or id(value) in self.shared or id(value) in self.playing:
            return None
        if type(value) is range:  # a copy of one is as good
            return None
        if value is self.scene or value is self.scene.bus or value is self.scene.base:
            return {
                "own": "scene"
                if value is self.scene
                else "bus"
                if value is self.scene.bus
                else "base"
            }
        is_data = self._sorts[type(value)] <= _IS_ONE
        find = self._code.global_name_of if is_data else self._code.name_of
        if name := find(value, self.module):
            return {"global": name}
        if type(value) is not CellType and (paths := self.attribute_names(value)):
            return {"held": paths, "class": type(value).__name__}
        if isinstance(value, PandaNode):
            return {"engine node": self._live_name(NodePath.any_path(value))}
        return None

    def attribute_names(self, value: object) -> tuple[list[object], ...]:
        """Each is a component's name, or None for the ShowBase, and then the steps from there."""
        names = []
        for holder, *steps in self.holders.paths_to(value)[:8]:
            with suppress(MessagingError):  # the holder is on a node that is nowhere
                names.append([None if holder is self.scene.base else self.name(holder), *steps])
        return (*names,)

    def _name_by_recipe(self, value: Any) -> object:
        return self._numbered(id(value), value)

    def _name_interval(self, value: Any) -> object:
        """In an attribute it stays fresh, and one that plays is put there with its work."""
        if not self._is_in_work or (id(value) not in self.playing and value.isPlaying()):
            raise NotData(value)
        return self._numbered(id(value), value)

    def _name_data(self, value: Any) -> object:
        if value is self._whole:
            self._whole = None
        elif self._sorts[type(value)] == _IS_ONE or id(value) in self.shared:
            return self._numbered(id(value), value)
        elif id(value) in self._seen:
            self._twice.append(value)
            return {"value": 0}  # this pass will be done again
        else:
            self._seen[id(value)] = value
        return None

    def _name_game_object(self, value: GameObject) -> object:
        if not has_ended(value) and (name := self._live_name(path_of(value))):
            return {"game object": name}
        return self._numbered(id(value), value)

    def name_component(self, value: MessageAwareComponent) -> object:
        if id(value) in self._lasting_names:
            return self._lasting_names[id(value)]
        attachment = attachment_of(value)
        if (
            attachment
            and attachment.component is not None
            and self._live_name(path_of(attachment.game_object))
        ):
            return self._lasting_names.setdefault(id(value), self.name(value))
        return self._numbered(id(value), value)

    def _name_handle(self, value: Any) -> object:
        if value in self.work:
            return {"work": self.work[value]}
        if isinstance(value, Registration):
            if not self._is_in_work:
                raise NotData(value)  # it has ended, or is on another token than a component's
            return {"registration": None}
        value = self.ended.get(value, value)
        result, error = work.outcome_of(value)
        if not work.is_done(value) or isinstance(error, WorkCancelled):
            return {"work": None}
        if not self._is_in_work and (error is not None or type(result) not in SCALARS):
            return {"work": None}  # an old result must not keep a game from being saved
        return self._numbered(id(value), value)

    def _name_engine_value(self, value: Any) -> object:
        if (numbers := numbers_of(value)) is None:
            raise NotData(value)
        if not all(map(isfinite, numbers)):
            raise CodecError(f"A {type(value).__name__} with NaN or infinity is not saved.")
        return {"engine": _ENGINE_TITLES[type(value)], "numbers": numbers}

    def _name_class(self, value: type) -> object:
        if ERRORS.get(value.__name__) is value:
            return {"error": value.__name__}
        if not self._code.may_name(value):
            raise NotData(value)
        return {"type": full_name(value)}

    def _name_function(self, value: Any) -> object:
        if type(value) is partial:
            return {"partial": self.codec.pack([value.func, value.args, value.keywords])}
        if type(value) is FunctionType and (name := self._code.name_of(value, value.__module__)):
            return self._lasting_names.setdefault(id(value), {"global": name})
        if FUNCTIONS.get(title := getattr(value, "__name__", "")) is value:
            return {"builtin": title}
        if type(value) is FunctionType and (self._is_in_work or _is_made_in_play(value)):
            return self._numbered(id(value), value)
        if (owner := getattr(value, "__self__", None)) is None:
            raise NotData(value)
        function = getattr(value, "__func__", None)
        if isinstance(owner, MessageAwareComponent):
            title = self.layouts[type(owner)].methods.get(function, title)
        if not (is_allowed(type(owner), title) or self._code.has_method(owner, title, function)):
            raise NotData(value)
        return {"method": title, "on": self._receiver(owner)}

    def _receiver(self, owner: object) -> object:
        """The object of a bound method. A copy would not do, so it must be known by another way."""
        is_named = _NODE <= self._sorts[type(owner)] <= _WORK  # as a part of the game that is saved
        if not is_named and self._is_in_work and (held := self._name_by_holder(owner)):
            return held
        if (
            not is_named
            and id(owner) not in self._seen
            and (name := self._code.name_of(owner, self.module))
        ):
            return {"global": name}
        if (
            self._sorts[type(owner)] == _CHANGES
            and id(owner) not in self._seen
            and id(owner) not in self.shared
        ):
            raise NotData(owner)
        return self.stored_name(owner) or {"data": self.codec.pack(owner)}

    def name(self, node: Any) -> object:
        if isinstance(node, MessageAwareComponent):
            name: Any = super().name(node)
            name["class"] = self.layouts[type(node)].name
            return name
        return self.saved_name(path_of(node) if isinstance(node, GameObject) else node)

    def _live_name(self, path: NodePath) -> str:
        if NodePath.get_key(path) in self.dying:
            return GONE
        try:
            return self.saved_name(path)
        except AddressError:  # such as a model that is kept to be copied
            raise NotData(path) from None

    def _name_node(self, path: NodePath) -> object:
        if NodePath.is_empty(path):
            return {"empty": NodePath.get_error_type(path) == NodePath.ET_removed}
        if name := self._live_name(path):
            if self._is_in_work and type(path) is not NodePath and not self._is_built_again(path):
                if held := self._name_by_holder(path):
                    return held
                raise NotData(path)
            self.held_nodes[name] = path
            if type(path) is NodePath:
                return name
            is_widget = any(base.__module__.startswith("direct.gui") for base in type(path).__mro__)
            return {"given": name, "widget": True} if is_widget else {"given": name}
        return self._numbered(("node", NodePath.get_key(path)), path)

    def _is_built_again(self, path: NodePath) -> bool:
        """Whether a load will have an Actor or a widget for it, and not only a plain path."""
        game_object = self.scene.game_object(path)
        if game_object is not None and game_object.node is path:
            return True
        return isinstance(path, Actor) and bool(head_of(self._live_name(path)))

    def _numbered(self, key: object, value: object) -> object:
        if key not in self._numbers:
            self._numbers[key] = len(self.values)
            self.values.append(entry := Value())
            self._due.append((entry, value))
            self._seen[id(value)] = value
        return {"value": self._numbers[key]}

    def _fill(self, entry: Value, value: Any, label: str) -> None:
        """Write the entry in the file's `values` for what is shared, has died, or has a recipe."""
        sort = self._sorts[type(value)]
        if sort == _NODE:
            entry.gone = "node"
        elif sort == _GAME_OBJECT:
            entry.gone = "game object"
            entry.of = self._numbered(("node", path_of(value).get_key()), value.node)
        elif sort == _COMPONENT:
            if attachment_of(value) is not None:
                entry.of = self.stored_name(value.game_object)
            layout, due, self._due = self.layouts[type(value)], self._due, []
            entry.component = Component(layout.name, enabled=bool(value.enabled))
            self._attributes(value, layout, entry.component, due)
            self._due = due
        elif sort > _COMPONENT:
            entry.recipe, parts, state = self._take_apart(value, sort)
            entry.data = [self._pack_part(part, label) for part in parts]
            entry.state = state and [self._pack_part(part, label) for part in state]
        elif hasattr(value, "__struct_config__"):
            raise CodecError(f"{label} shares a Struct, which would be copied. Use a dataclass.")
        else:
            self._whole = value
            entry.data = self.codec.pack(value, Any, label)

    def _take_apart(self, value: Any, sort: int) -> TakenApart:
        if sort != _FUNCTION:
            parts = interval_parts(value) if sort == _INTERVAL else take_apart(value)
        elif name := self._code.inner_name_of(value):
            cells = dict(zip(value.__code__.co_freevars, value.__closure__ or (), strict=True))
            self._code.index(value.__module__)
            parts = TakenApart(
                "function", [*name, cells], [value.__defaults__, value.__kwdefaults__]
            )
        else:
            parts = None
        if parts is None:
            raise NotData(value)
        return parts

    def fits(self, found: object, cls: type) -> bool:
        return type.__instancecheck__(cls, found)

    def in_order(self, items: Any) -> Any:
        return sorted(items, key=self._rank)

    def _rank(self, value: Any, depth: int = 0) -> str:
        if type(value) in SCALARS or isinstance(value, Enum):
            return repr(value)
        sort = self._sorts[type(value)]
        if sort == _WORK:
            return str(self.work.get(value))
        if sort == _COMPONENT and (attachment := attachment_of(value)) is not None:
            return f"{attachment.age:020}"
        if sort in (_CLASS, _FUNCTION):
            return getattr(value, "__qualname__", "")
        if sort in (_NODE, _GAME_OBJECT):
            return self._live_name(value if sort == _NODE else path_of(value)) if value else ""
        if (parts := _parts_of(value)) is None:
            return repr(value) if sort <= _CHANGES else ""
        ranks = [self._rank(part, depth + 1) for part in parts] if depth < 3 else []
        return str(sorted(ranks) if isinstance(value, set | frozenset) else ranks)

    def pack(self, value: object, annotation: Any, label: str, later: Any = None) -> Any:
        """With all that it leads to, unless `later` takes that. A failure leaves nothing behind."""
        seen, values, twice = len(self._seen), len(self.values), len(self._twice)
        try:
            data = self.codec.pack(value, annotation, label)
            if later is not None:
                later += self._due
                self._due.clear()
            while self._due:
                self._fill(*self._due.pop(), label)
        except MessagingError:
            self._due.clear()
            del self.values[values:], self._twice[twice:]
            for table, length in ((self._seen, seen), (self._numbers, values)):
                while len(table) > length:
                    table.popitem()
            raise
        return data

    def pack_quickly(self, value: Any, label: str) -> Any:
        """As `pack`, and faster for the commonest values of work."""
        if _is_its_own_data(value):
            return value
        if name := self._lasting_names.get(id(value)):
            return {"node": name}
        if self._sorts[type(value)] == _WORK and value in self.work:
            return {"node": {"work": self.work[value]}}
        return self.pack(value, Any, label)

    def _pack_part(self, part: object, label: str) -> Any:
        return part if _is_its_own_data(part) else self.codec.pack(part, Any, label)

    def pack_or_note(self, value: object, label: str, fix: str) -> Any:
        """If it cannot be packed, `faults` gains the cause."""
        if type(value) is str or (type(value) is int and value.bit_length() < 63):
            return value
        try:
            return self.pack(value, Any, label)
        except NotData as error:
            self.faults.append(f"{label} holds a {type(error.args[0]).__name__}. {fix}")
        except MessagingError as error:
            self.faults.append(str(error))
        return None

    def found_more_shared(self) -> bool:
        self.shared.update((id(value), value) for value in self._twice)
        return bool(self._twice)

    def attributes(self, component: object, layout: Layout, saved: Component) -> list[str]:
        """Returns the names of those that hold no data."""
        return self._attributes(component, layout, saved, None)

    def _attributes(
        self, component: Any, layout: Layout, saved: Component, later: Any
    ) -> list[str]:
        others, self.module = [], layout.cls.__module__
        for name, value in layout.attributes_of(component).items():
            if (rule := layout[name]) is None:
                continue
            cls, (bare, annotation, is_known) = type(value), rule
            if cls not in bare or ((cls is float or cls is int) and not -_LARGE < value < _LARGE):
                label = f"{layout.cls.__name__}.{name}"
                try:
                    value = self._attribute(value, annotation, label, later)
                except MessagingError as error:
                    others.append(name)
                    if later is None:  # what has ended does not keep a game from being saved
                        self._note(error, value, label, name)
                    continue
            (saved.fields if is_known else saved.extra)[name] = value
        return others

    def _attribute(self, value: object, annotation: Any, label: str, later: Any) -> Any:
        try:
            return self.pack(value, annotation, label, later)
        except CodecError:
            if annotation is Any:
                raise
        # Python does not hold a game to its annotations, and a save must not either.
        return {"any": self.pack(value, Any, label, later)}

    def _note(self, error: MessagingError, value: object, label: str, name: str) -> None:
        fix = f"or list it in the class: not_saved = ({name!r},)"
        if not isinstance(error, NotData):
            self.faults.append(f"{str(error).removesuffix('.')}; {fix}.")
        elif self._has_data(value, set()):
            other = type(error.args[0]).__name__
            self.faults.append(f"{label} holds both data and a {other}. Keep them apart, {fix}.")

    def _has_data(self, value: object, seen: set[int]) -> bool:
        due = [value]
        for each in due:
            if id(each) not in seen and each is not None:
                seen.add(id(each))
                sort = self._sorts[type(each)]
                if sort <= _IS_ONE and (parts := _parts_of(each)) is not None:
                    due += parts
                elif sort in (_NUMBERS, _OBJECT) or (sort <= _IS_ONE and not isroutine(each)):
                    return True
        return False


def _is_its_own_data(value: Any) -> bool:
    cls = type(value)
    return -_LARGE < value < _LARGE if cls is int or cls is float else cls in SCALARS


def _is_made_in_play(function: FunctionType) -> bool:
    """Whether it is from a method that a load does not run. In attributes, others stay fresh."""
    outer = function.__qualname__.split(".<locals>.")[:-1]
    methods = [name for name in outer if "." in name]
    return bool(methods) and not _SETTING_UP.search(methods[-1])


def parts_within(value: object) -> list[object]:
    """It, and all at any depth of its collections and dataclasses, but not in other components."""
    due, seen = [value], {id(value)}
    for each in due:
        if not isinstance(each, MessageAwareComponent):
            for part in _parts_of(each) or ():
                if type(part) not in SCALARS and id(part) not in seen:
                    seen.add(id(part))
                    due.append(part)
    return due


def _parts_of(value: Any) -> list[Any] | None:
    """The items of a collection, without a mapping's keys, or the fields of a dataclass."""
    if isinstance(value, _COLLECTIONS):
        return [*(value.values() if isinstance(value, Mapping) else value)]
    if is_record(type(value)):
        return [getattr(value, name, None) for name in field_names(type(value)) or ()]
    return None
