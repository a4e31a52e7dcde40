"""Names the game's own classes, functions and globals. A file can name nothing else that runs.

Players pass saves around, so nothing here imports, and each name is looked up in an index that is
made from the game itself.
"""

from __future__ import annotations

import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dis import get_instructions
from enum import Enum
from functools import cached_property, partial
from inspect import CO_COROUTINE, CO_OPTIMIZED, getattr_static
from pathlib import Path
from traceback import walk_stack
from types import CodeType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any
from zlib import crc32

from panda3d.core import NodePath

from dxmessaging import Message
from dxmessaging._for_bridge import brief
from dxmessaging.codec import classes_named, full_name

from ...extension import MessageAwareComponent, Scene
from ..patches.renaming import advice, short_name

LIBRARIES = ("panda3d", "direct", "ursina", "dxmessaging", "panda_bridge", "pytest_dxmessaging")
_NOT_INDEXED = frozenset((NoneType, bool, int, float, str, bytes))
_DEEPEST, _LARGEST_TABLE = 6, 1000


class GameCode:
    """The game is the packages of its kinds and components, and the modules beside those."""

    def __init__(self, scene: Scene) -> None:
        self._kinds = scene.kinds
        self._by_name: dict[str, object] = {}
        self._names: dict[int, str] = {}  # by the id of what they name
        self._indexed_modules: set[str] = set()
        self._classes: dict[str, list[type]] = {}  # by name, since each search is of all classes
        self._outer_code: dict[int, CodeType] = {}  # by the id of the code inside it
        self._owned: dict[str, bool] = {}
        self._inner_code: dict[str, dict[str, list[CodeType]]] = {}  # by module, then by name

    @cached_property
    def _component_classes(self) -> list[type]:
        """The newest of each name, since a module may have been reloaded."""
        found: list[type] = [MessageAwareComponent]
        for cls in found:
            found += cls.__subclasses__()
        return [*{full_name(cls): cls for cls in found}.values()]

    @cached_property
    def _packages(self) -> set[str]:
        owners = (*map(_function_behind, self._kinds.values()), *self._component_classes)
        names = {str(getattr(each, "__module__", "")).partition(".")[0] for each in owners}
        return {name for name in names if name not in LIBRARIES and not _is_standard(name)}

    def owns(self, module: str) -> bool:
        package = module.partition(".")[0]
        if package not in self._owned:
            self._owned[package] = package in self._packages or self._is_beside_the_game(package)
        return self._owned[package]

    def _is_beside_the_game(self, package: str) -> bool:
        """Such as an items.py that has no component."""
        if package in LIBRARIES or _is_standard(package) or not (folder := _folder_of(package)):
            return False
        # A frozen game has all modules in one made-up folder, and libraries are mostly packages.
        is_frozen_package = hasattr(sys, "frozen") and hasattr(sys.modules[package], "__path__")
        is_installed = folder.name in ("site-packages", "dist-packages")
        return not (is_frozen_package or is_installed) and folder in map(_folder_of, self._packages)

    def may_name(self, cls: type) -> bool:
        return self.owns(cls.__module__) or issubclass(cls, Message)

    def has_method(self, owner: object, name: str, function: object) -> bool:
        """Whether a function of the game's is what that name gives on an object or a class."""
        cls = owner if isinstance(owner, type) else type(owner)
        found = getattr_static(cls, name, None)
        is_same = type(function) is FunctionType and getattr(found, "__func__", found) is function
        return is_same and self.owns(_module_of(function)) and not name.endswith("__")

    def class_named(self, name: str) -> type:
        if name not in self._classes:
            self._classes[name] = [*filter(self.may_name, classes_named(name, object))]
        found = self._classes[name]
        if len(found) != 1:
            count, fix = len(found) or "no", advice(short_name(name), "NewName")
            raise LookupError(f"the game has {count} classes named {brief(name)}. {fix}")
        return found[0]

    def name_of(self, value: object, module: str) -> str | None:
        """For a function of that module's, or a global that the module can reach."""
        self.index(module)
        if type(value) is FunctionType:
            if not self.owns(value.__globals__.get("__name__", "")):
                return None
            if self._by_name.get(name := f"{module}:{value.__qualname__}") is value:
                return name
        elif callable(value):
            return None
        return self._names.get(id(value))

    def global_name_of(self, value: object, module: str) -> str | None:
        """Not for an item of a table, which play may have put there."""
        name = self.name_of(value, module)
        holder = self._by_name.get(name.rpartition(".")[0]) if name else None
        return None if type(holder) in (dict, list) else name

    def inner_name_of(self, function: FunctionType) -> list[Any] | None:
        """For a lambda or an inner function: its name, which of how many so named, and a digest."""
        module, code = function.__globals__.get("__name__", ""), function.__code__
        namesakes = self._inner_code_in(module).get(name := _name_of_code(code), [])
        places = [place for place, each in enumerate(namesakes) if each is code]
        return [f"{module}:{name}", places[0], len(namesakes), _digest_of(code)] if places else None

    def closes_over_state(self, function: object) -> bool:
        """Whether play may change a function's free variables: by `nonlocal`, or in a coroutine."""
        if type(function) is not FunctionType or not function.__closure__:
            return False
        self._inner_code_in(function.__globals__.get("__name__", ""))
        if (outer := self._outer_code.get(id(function.__code__))) is None:
            return False
        return bool(outer.co_flags & CO_COROUTINE) or any(
            each.opname == "STORE_DEREF" and each.argval in function.__code__.co_freevars
            for code in outer.co_consts
            if type(code) is CodeType
            for each in get_instructions(code)
        )

    def inner_function(
        self, name: str, place: int, count: int, digest: str, cells: dict[str, object]
    ) -> FunctionType:
        """After a patch that added a lambda beside it, it is known by the names that it uses."""
        module, _, path = name.partition(":")
        namesakes = self._inner_code_in(module).get(path, [])
        in_place = namesakes[place : place + 1] if len(namesakes) == count else []
        alike = [each for each in namesakes if _digest_of(each) == digest]
        found = alike if len(alike) == 1 else in_place
        if not found or not cells.keys() >= {*found[0].co_freevars}:
            fix = advice(path.rpartition(".<locals>")[0].rpartition("<locals>.")[2], "new_name")
            raise LookupError(f"the game has no function like {brief(name)} any more. {fix}")
        closure: Any = (*map(cells.get, found[0].co_freevars),)
        return FunctionType(found[0], vars(sys.modules[module]), closure=closure)

    def _inner_code_in(self, module: str) -> dict[str, list[CodeType]]:
        if module not in self._inner_code:
            self.index(module)
            own = vars(sys.modules[module]) if module in sys.modules and self.owns(module) else None
            functions = [each for each in self._by_name.values() if type(each) is FunctionType]
            due = [each.__code__ for each in functions if each.__globals__ is own]
            # The code of the main script is kept only by its frame.
            due += [frame.f_code for frame, _ in walk_stack(None) if frame.f_globals is own]
            inner: dict[int, CodeType] = {}
            for code in due:
                parts = [each for each in code.co_consts if type(each) is CodeType]
                due += [each for each in parts if id(each) not in inner]
                inner |= {id(each): each for each in parts}
                self._outer_code |= {id(each): code for each in parts}
            by_name = self._inner_code[module] = {}
            for code in sorted(inner.values(), key=_place_in_source):
                if code.co_flags & CO_OPTIMIZED:  # which a class's body is not
                    by_name.setdefault(_name_of_code(code), []).append(code)
        return self._inner_code[module]

    def named(self, name: str) -> Any:
        module, _, path = name.partition(":")
        self.index(module)
        if name not in self._by_name:  # one run may import what another runs as a script
            for other in (
                [*filter(self.owns, [*sys.modules])]
                if "__main__" in (module, *self._packages)
                else ()
            ):
                self.index(other)
            name = next((each for each in self._by_name if each.partition(":")[2] == path), name)
        value = self._by_name.get(name)
        if value is None or self.name_of(value, module) is None:
            fix = advice(path.rpartition("<locals>.")[2], "new_name")
            raise LookupError(f"the game has no function or global {brief(name)}. {fix}")
        return value

    def index(self, module: str) -> None:
        """Name what a module holds, and then what the modules that it leads to hold."""
        if module in self._indexed_modules:
            return
        modules = deque([module, *map(_module_of, map(_function_behind, self._kinds.values()))])
        while modules:
            if (module := modules.popleft()) in self._indexed_modules or not self.owns(module):
                continue
            self._indexed_modules.add(module)
            # Anew for each module, so that its names do not depend on which module came first.
            opened: set[int] = set()
            due = deque((f"{module}:{name}", value, 0) for name, value in self._roots_of(module))
            while due:
                name, value, depth = due.popleft()
                if type(value) in _NOT_INDEXED:
                    continue
                self._by_name[name] = value
                home = _module_of(value)
                if home != module and home:
                    modules.append(home)
                is_a_second_name = _own_name_of(value) not in (None, name)
                if id(value) not in opened and depth < _DEEPEST and not is_a_second_name:
                    opened.add(id(value))
                    self._names.setdefault(id(value), name)
                    due += [
                        (f"{name}.{step}", part, depth + 1) for step, part in self._parts_of(value)
                    ]

    def _roots_of(self, module: str) -> Iterator[tuple[str, object]]:
        names = getattr(sys.modules.get(module), "__dict__", {})
        yield from ((name, value) for name, value in [*names.items()] if name[:2] != "__")
        # These two may have been defined inside a function.
        yield from ((c.__qualname__, c) for c in self._component_classes if c.__module__ == module)
        for kind, build in self._kinds.items():
            if getattr(_function_behind(build), "__module__", None) == module:
                yield f"<kind {kind}>", build

    def _parts_of(self, value: Any) -> Iterator[tuple[object, object]]:
        cls = type(value)
        if cls is FunctionType:
            for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
                yield f"<cell {name}>", cell
                with suppress(ValueError):  # it is empty
                    yield name, cell.cell_contents
        elif cls in (MethodType, property, staticmethod, classmethod, partial):
            names = ("__func__", "__self__", "fget", "fset", "func", "args", "keywords")
            yield from ((name, getattr(value, name, None)) for name in names)
        elif cls in (dict, list, tuple) and len(value) <= _LARGEST_TABLE:
            pairs = [*value.items()] if cls is dict else enumerate(value)
            yield from ((key, part) for key, part in pairs if isinstance(key, str | int | Enum))
        elif self.owns(_module_of(value)) and not issubclass(cls, MessageAwareComponent | NodePath):
            yield from [*getattr(value, "__dict__", {}).items()]


def _own_name_of(value: Any) -> str | None:
    """Of a module, or of a class or function that is still where its definition put it."""
    if isinstance(value, ModuleType):
        return value.__name__
    if type(value) is not FunctionType and not issubclass(type(value), type):
        return None
    module, path = getattr(value, "__module__", ""), getattr(value, "__qualname__", "")
    found: object = sys.modules.get(module)
    for step in path.split("."):
        found = getattr(found, "__dict__", {}).get(step)
    return f"{module}:{path}" if found is value else None


def _name_of_code(code: CodeType) -> str:
    """From Python 3.12, a comprehension is no function."""
    return re.sub(r"<\w+comp>\.", "", code.co_qualname)


def _place_in_source(code: CodeType) -> tuple[int, int]:
    columns = [first for _, _, first, last in code.co_positions() if first and last]
    return code.co_firstlineno, min(columns, default=0)


def _digest_of(code: CodeType) -> str:
    due, names = [code], {*code.co_varnames[: code.co_argcount]}
    for each in due:
        due += [part for part in each.co_consts if type(part) is CodeType]
        names.update(each.co_names)
    return f"{crc32(repr(sorted(names)).encode()):08x}"


def _module_of(value: Any) -> str:
    if type(value) is ModuleType:
        return value.__name__
    has_its_own = type(value) is FunctionType or issubclass(type(value), type)
    return str((value if has_its_own else type(value)).__module__)


def _function_behind(build: Any) -> Any:
    return _function_behind(build.func) if isinstance(build, partial) else build


def _folder_of(package: str) -> Path | None:
    """The folder that a top-level module or package is in."""
    module = sys.modules.get(package)
    places = [*getattr(module, "__path__", ())] or [getattr(module, "__file__", None)]
    return Path(places[0]).absolute().parent if places[0] else None


def _is_standard(package: str) -> bool:
    """Not for a game's own wave.py."""
    return package in sys.stdlib_module_names and _folder_of(package) in (
        None,
        _folder_of("json"),
        *_extension_folders(),
    )


def _extension_folders() -> list[Path]:
    home = _folder_of("json") or Path()
    return [home / "lib-dynload", home.parent / "DLLs"]
