"""Makes attributes from a file's plain data, which cannot be trusted."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from inspect import getattr_static
from types import CodeType, MemberDescriptorType
from typing import Any

from direct.interval.IntervalGlobal import Wait
from panda3d.core import NodePath, PandaNode

from dxmessaging import Registration
from dxmessaging._for_bridge import brief, do_nothing, is_record
from dxmessaging.codec import Codec, CodecError, Nodes, classes_named

from ..._inner_seam import (
    STAND_IN,
    Handle,
    SceneState,
    attachment_of,
    attachments_on,
    head_of,
    path_of,
    set_enabled_before_attach,
    work,
)
from ...extension import GameObject, MessageAwareComponent, Scene
from ..format import Game, Value
from ..patches.fields import questions_on_a_record
from ..patches.renaming import advice, short_name
from .game_code import GameCode
from .holders import place_of
from .intervals import INTERVAL_RECIPES
from .layouts import Layout, Layouts, engine_value
from .methods import FUNCTIONS, is_allowed
from .recipes import ERRORS, RECIPES, Recipe
from .stored import StoredReference, Table, node_name_in

CONTAINERS = (list, set, dict, deque, bytearray)
_RECIPES = RECIPES | INTERVAL_RECIPES
_HELD = object()  # in a check, for what only the built game has


class Classes(dict[str, Layout]):
    """The component classes that a file names. Raises CodecError for one that the game lacks."""

    def __init__(self, scene: Scene) -> None:
        self.code = GameCode(scene)
        self.layouts, self._unknown = Layouts(), dict[str, str]()

    def __missing__(self, name: str) -> Layout:
        if name not in self._unknown:
            if len(found := classes_named(name, MessageAwareComponent)) == 1:
                return self.setdefault(name, self.layouts[found[0]])
            self._unknown[name] = (
                f"The game has {len(found) or 'no'} component classes named {brief(name)}. Import "
                f"the class before loading. {advice(short_name(name), 'NewName')}."
            )
        raise CodecError(self._unknown[name])


class Unpacker(Nodes):
    """For one pass over a file. This one touches no scene, and so can check a file."""

    types = (NodePath, GameObject, MessageAwareComponent)

    def __init__(self, game: Game, classes: Classes) -> None:
        self.game, self.classes = game, classes
        self.codec = Codec(self, finite=False, stored=True)
        self.references = 0  # how many it has looked up
        self.attribute = ""  # the name of the one that is being unpacked
        self.running: Callable[[str, str], Handle[Any]] = lambda *_: work.ended_handle()
        """For format 1: gives an attribute's fresh work that has this description."""
        self.stored: Table = {}  # what it has made to stand for the things in stored rooms
        self._label = "The value"
        self._made: dict[int, Any] = {}
        self._due: list[tuple[Any, Value]] = []
        self._last_steps: list[Callable[[], object]] = []  # once every collection is filled

    def unpack(self, data: Any, annotation: Any, label: str) -> Any:
        """With all that it leads to."""
        if annotation is Any and (data is None or type(data) in (str, bool)):
            return data
        self._label = label
        try:
            value = self._unpack(data, annotation, label)
            while self._due:
                self._fill(*self._due.pop(), label)
            for set_state in self._last_steps:
                set_state()
        finally:
            self._due.clear()
            self._last_steps.clear()
        return value

    def _unpack(self, data: Any, annotation: Any, label: str) -> Any:
        if type(data) is dict and len(data) == 1 and "any" in data:
            data, annotation = data["any"], Any
        return self.codec.unpack(data, annotation, label)

    def advice_on(self, name: str) -> str:
        return f". {advice(name, 'NewName')}"

    def check_fields(self, cls: type, fields: dict[str, Any]) -> None:
        unpack = partial(self.codec.unpack, annotation=Any, name=self._label)
        if question := " ".join(questions_on_a_record(cls, fields, unpack)):
            raise CodecError(question)

    def fits(self, found: object, cls: type) -> bool:
        # An Actor that no kind builds again comes back as a plain stand-in.
        is_node = type(found) is NodePath and issubclass(cls, NodePath)
        return is_node or type.__instancecheck__(cls, found)

    def find(self, name: Any, cls: type | None) -> Any:
        """The object for a name that the Packer wrote."""
        self.references += 1
        match name:
            case str():
                return self.node(name)
            case {"of": str(owner), "class": str(wanted), "n": int(place)}:
                return self.component(owner, self.classes[wanted].cls, place)
            case {"game object": str(owner)}:
                return self.game_object(owner)
            case {"value": int(number)} if 0 <= number < len(self.game.values):
                return self._value(number)
            case {"work": None}:
                return work.ended_handle()
            case {"work": int(number)} if 0 <= number < len(self.game.work):
                return self.work(number)
            case {"stored": target, "kind": str(kind), "now": now}:
                found = self.find(now, cls)
                self.stored[id(found)] = StoredReference(found, target, kind)
                return found
            case {"running": str(purpose)}:
                return self.running(self.attribute, purpose)
            case {"engine": str(title), "numbers": list(numbers)}:
                return engine_value(title, numbers)
            case {"given": str(owner)}:
                return self.given(owner)
            case {"held": list(paths), "class": str(title)}:
                return self.held(paths, title)
            case {"own": "scene" | "bus" | "base" as title}:
                return self.own(title)
            case {"engine node": str(owner)}:
                return self.node(owner).node()
            case {"registration": None}:
                return Registration(None)
            case {"empty": bool(was_removed)}:
                return NodePath.removed() if was_removed else NodePath()
        return self._find_code(name)

    def _find_code(self, name: object) -> object:
        match name:
            case {"type": str(title)}:
                return self.classes.code.class_named(title)
            case {"error": str(title)}:
                return ERRORS[title]
            case {"global": str(title)}:
                return self.classes.code.named(title)
            case {"builtin": str(title)} if title in FUNCTIONS:
                return FUNCTIONS[title]
            case {"partial": data}:
                function, args, keywords = self.codec.unpack(data, Any, self._label)
                return partial(function, *args, **keywords)
            case {"method": str(title), "on": {"data": data}}:
                return self.method(self.codec.unpack(data, Any, self._label), title)
            case {"method": str(title), "on": owner}:
                return self.method(self.find(owner, None), title)
        raise LookupError(f"{brief(name)} names nothing")

    def method(self, owner: Any, title: str) -> Callable[..., object]:
        """Bound by its class, since an instance may have a value of that name."""
        if self.stands_in(owner) and not hasattr(owner, title):
            return do_nothing  # only the real object shows whether it has this method
        is_class = isinstance(owner, type)
        found: Any = getattr_static(owner if is_class else type(owner), title, None)
        is_games = self.classes.code.has_method(owner, title, getattr(found, "__func__", found))
        if not callable(getattr(found, "__func__", found)) or not (
            is_games or is_allowed(type(owner), title)
        ):
            raise LookupError(
                f"{type(owner).__name__} has no method {brief(title)} that a save may name. "
                + advice(f"{(owner if is_class else type(owner)).__name__}.{title}", "new_name")
            )
        bound: Callable[..., object] = (
            found.__get__(None, owner) if is_class else found.__get__(owner, type(owner))
        )
        return bound

    def _value(self, number: int) -> Any:
        """One of the file's shared values. Each is made once, so that sharing survives."""
        if number in self._made:
            return self._made[number]
        entry = self.game.values[number]
        made: Any
        if entry.recipe is not None:
            made = self._make(entry)
        elif entry.gone == "node":
            made = NodePath(STAND_IN)
        elif entry.gone:
            made = self.ended_game_object(self._expected(entry.of, NodePath))
        elif entry.component is not None:
            cls = self.classes[entry.component.cls].cls
            if entry.of is None:
                made = object.__new__(cls)
                set_enabled_before_attach(made, entry.component.enabled)
            else:
                made = self.ended_component(cls, self._expected(entry.of, GameObject))
            self._due.append((made, entry))
        else:
            kind: Any = self.codec.class_of(entry.data)
            if not (is_record(kind) or issubclass(kind, CONTAINERS)):
                made = self.codec.unpack(entry.data)
            else:  # empty at first, since it may hold itself
                made = self._made[number] = (object if is_record(kind) else kind).__new__(kind)
                if kind.__hash__ in (None, object.__hash__):
                    self._due.append((made, entry))
                else:
                    self._fill(made, entry, kind.__name__)
        return self._made.setdefault(number, made)

    def _make(self, entry: Value) -> Any:
        parts = [self.codec.unpack(data, Any, self._label) for data in entry.data]
        if entry.recipe == "function":
            parts = [self.classes.code.inner_function(*parts)]
        made = self.follow(_RECIPES[entry.recipe or ""], parts)
        if entry.state is not None:
            self._due.append((made, entry))
        return made

    def follow(self, recipe: Recipe, parts: list[Any]) -> Any:
        """What is made of a stand-in could not be checked, so an interval is made of none."""
        if any(each is _HELD for each in parts):
            return Wait(0) if recipe in INTERVAL_RECIPES.values() else iter(())
        return recipe.make(*parts)

    def code_of(self, data: Any) -> CodeType:
        """Of a saved function."""
        code: CodeType = self.unpack(data, Any, "A function").__code__
        return code

    def stands_in(self, value: object) -> bool:
        is_node = isinstance(value, NodePath | PandaNode) and bool(value)
        return value is _HELD or (is_node and getattr(value, "name", "") == STAND_IN)

    def held(self, paths: list[Any], title: str) -> object:
        return _HELD

    def own(self, title: str) -> object:
        return _HELD

    def ids_of_shared_values(self) -> set[int]:
        return {*map(id, self._made.values())}

    def _expected(self, name: object, cls: type) -> Any:
        if not isinstance(found := self.find(name, cls), cls):
            raise LookupError(f"{brief(name)} is not a {cls.__name__}")
        return found

    def _fill(self, shell: Any, entry: Value, label: str) -> None:
        if entry.recipe is not None:
            state = [self.codec.unpack(data, Any, label) for data in entry.state]
            self._last_steps.append(partial(_set_state, _RECIPES[entry.recipe], shell, state))
            return
        if entry.component is not None:
            layout = self.classes[entry.component.cls]
            for name, data, annotation in layout.saved_attributes(entry.component):
                value = self._unpack(data, annotation, label) if annotation else data
                object.__setattr__(shell, name, value)
            return
        whole = self.codec.unpack(entry.data, Any, label)
        if isinstance(whole, CONTAINERS):
            refill(shell, whole)
        else:
            for base in type(whole).__mro__:
                for name, slot in vars(base).items():
                    if type(slot) is MemberDescriptorType and hasattr(whole, name):
                        slot.__set__(shell, slot.__get__(whole))
            getattr(shell, "__dict__", {}).update(getattr(whole, "__dict__", {}))

    def node(self, name: str) -> NodePath:
        return NodePath(STAND_IN)

    def given(self, name: str) -> NodePath:
        return self.node(name)

    def game_object(self, name: str) -> GameObject:
        return self.ended_game_object(self.node(name))

    def component(self, owner: str, cls: Any, place: int) -> object:
        return object.__new__(cls)

    def work(self, number: int) -> Handle[Any]:
        return work.ended_handle()

    def ended_game_object(self, path: NodePath) -> GameObject:
        return object.__new__(_Blank)

    def ended_component(self, cls: Any, owner: GameObject) -> Any:
        return object.__new__(cls)


def _set_state(recipe: Recipe, made: object, state: list[Any]) -> None:
    try:
        if recipe.set_state is not None:
            recipe.set_state(made, *state)
    except Exception as error:
        raise CodecError(f"A {type(made).__name__} cannot be restored: {brief(error)}.") from None


def refill(container: Any, source: Any) -> None:
    container.clear()
    if type(source) is defaultdict:
        container.__init__(source.default_factory, source)
    elif type(source) is deque:
        container.__init__(source, source.maxlen)
    else:
        container.__init__(source)


class _Blank(GameObject):
    __slots__ = ()

    def __repr__(self) -> str:
        return "<GameObject>"


class SceneUnpacker(Unpacker):
    """Finds what a file refers to among what has been built. What is not there has died."""

    def __init__(
        self,
        game: Game,
        classes: Classes,
        scene: Scene,
        state: SceneState,
        locate: Callable[[str], NodePath | None],
    ) -> None:
        super().__init__(game, classes)
        self._scene, self._state, self._locate = scene, state, locate
        self.handles: dict[int, Handle[Any]] = {}
        self.subclassed: Callable[[], dict[int, NodePath]]  # Actors and widgets, by key
        self.is_new: Callable[[NodePath], bool]  # whether the load has made a node
        # How many living nodes it has been asked for that no kind builds, and that it did not find.
        self.outside = self.missing = self.missing_widgets = 0
        self.lost: list[tuple[object, str]] = []  # the stand-ins for those, and their names
        self.with_stand_ins: list[tuple[object, str, object, str]] = []
        """Each component and attribute that has been given one of the `lost`."""
        self.listed: Container[object]  # the attachments that the file has a record for
        self.is_dropped: Callable[[str], bool]
        self._missing: dict[str, NodePath] = {}
        self._ended: dict[NodePath, GameObject] = {}
        self.module = ""  # of the component whose attributes are being set
        self._is_lending = False
        self._refilled: set[int] = set()  # the ids of the fresh collections

    @contextmanager
    def lending_the_dead(self) -> Iterator[list[GameObject]]:
        """In the block a dead GameObject lives, so that a kind can use it as it did at first.

        The list gains those that have been given components or children, which must be removed.
        """
        self._is_lending, in_use = True, list[GameObject]()
        try:
            yield in_use
        finally:
            self._is_lending = False
            for each in [each for each in self._ended.values() if not each.destroyed]:
                if attachments_on(each) or self._state.arrival_order(path_of(each)):
                    in_use.append(each)
                else:
                    self._state.end_stand_in(each)

    def unpack_into(self, fresh: Any, data: Any, annotation: Any, name: str) -> Any:
        """An attribute. A fresh collection is filled in place, since a key hook may hold it."""
        self.attribute = name
        if not isinstance(fresh, CONTAINERS) or id(fresh) in self._refilled:
            return self.unpack(data, annotation, name)
        match data:
            case {"node": {"value": int(number)}} | {"any": {"node": {"value": int(number)}}}:
                entry = self.game.values[number]
                is_new = number not in self._made and entry.data is not None
                if (
                    is_new
                    and self.codec.class_of(entry.data) is type(fresh)
                    and self._is_own(fresh)
                ):
                    self._made[number] = fresh
                    self._due.append((fresh, entry))
                return self.unpack(data, annotation, name)
        return self.refilled(fresh, self.unpack(data, annotation, name))

    def refilled(self, fresh: Any, value: Any) -> Any:
        """The fresh collection with the items of a value that nothing shares, or else the value."""
        is_alike = type(value) is type(fresh) and isinstance(fresh, CONTAINERS)
        if is_alike and id(fresh) not in self._refilled and self._is_own(fresh):
            refill(fresh, value)
            return fresh
        return value

    def _is_own(self, fresh: object) -> bool:
        """Not a table of the module's or the class's, which others read. It is asked only once."""
        self._refilled.add(id(fresh))
        return self.classes.code.name_of(fresh, self.module) is None

    def find(self, name: Any, cls: type | None) -> Any:
        missing, found = self.missing, super().find(name, cls)
        if self.missing > missing and (node := node_name_in(name)):
            self.missing_widgets += type(name) is dict and "widget" in name
            if kind := self.game.others.get(head_of(node)):  # its own room may be stored
                self.stored[id(found)] = StoredReference(found, name, kind)
            elif not self.is_dropped(node):
                self.lost.append((found, node))
        return found

    def find_living(self, name: Any) -> object:
        """For the name of a node, a GameObject or a component. None if that is not there."""
        match name:
            case {"of": str(owner), "class": str(wanted), "n": int(place)}:
                return self.living(owner, self.classes[wanted].cls, place)
        return self.find(name, None) if self._locate(node_name_in(name)) else None

    def node(self, name: str) -> NodePath:
        self.outside += not head_of(name)
        if (path := self._locate(name)) is None:
            self.missing += 1
            path = self._missing.setdefault(name, NodePath(STAND_IN))
        return path.get_ancestor(0)

    def given(self, name: str) -> NodePath:
        game_object = self._scene.game_object(path := self.node(name))
        if game_object is not None and type(game_object.node) is not NodePath:
            return game_object.node
        return self._state.actor_at(path) or self.subclassed().get(path.get_key(), path)

    def _place_of(self, name: list[Any]) -> tuple[Any, Any]:
        holder, *steps = name
        base = self._scene.base
        start = base if holder is None else self._expected(holder, MessageAwareComponent)
        return place_of((start, *steps), base, self.classes.code)

    def held(self, paths: list[Any], title: str) -> object:
        """The first that the fresh build has filled. A file must not find a function this way."""
        for name in paths:
            with suppress(LookupError):
                table, key = self._place_of(name)
                if type(value := table[key]).__name__ == title and not callable(value):
                    return value
        steps = ".".join(map(str, paths[0][1:]))
        raise LookupError(f"`{steps}` holds no {title} after a load. Set it in `awake`")

    def put_at(self, name: list[Any], value: object) -> None:
        with suppress(LookupError, TypeError):  # its holder is gone, or is a tuple
            table, key = self._place_of(name)
            table[key] = value

    def own(self, title: str) -> object:
        return self._scene if title == "scene" else getattr(self._scene, title)

    def game_object(self, name: str) -> GameObject:
        if (path := self._locate(name)) is None:
            return self.ended_game_object(self.node(name))
        return self._scene.game_object(path) or self._scene.attach(path)

    def living(self, owner: str, cls: Any, place: int) -> Any:
        path = self._locate(owner)
        game_object = self._scene.game_object(path) if path else None
        components: Any = game_object.components if game_object else ()
        # The saved place does not count the components that a patch has added.
        components = [c for c in components if attachment_of(c) in self.listed] or components
        kin = [each for each in components if type(each).__qualname__ == cls.__qualname__]
        kin = kin or [each for each in components if isinstance(each, cls)]
        return kin[place] if 0 <= place < len(kin) else None

    def component(self, owner: str, cls: Any, place: int) -> object:
        found = self.living(owner, cls, place)
        return self.ended_component(cls, self.game_object(owner)) if found is None else found

    def work(self, number: int) -> Handle[Any]:
        return self.handles.get(number) or work.ended_handle()

    def ended_game_object(self, path: NodePath) -> GameObject:
        if path.name != STAND_IN:
            raise LookupError(f"{path} has not been removed")
        if path not in self._ended:
            game_object = self._ended[path] = self._scene.attach(path.get_ancestor(0))
            if not self._is_lending:
                self._state.end_stand_in(game_object)
        return self._ended[path]

    def ended_component(self, cls: Any, owner: GameObject) -> Any:
        return self._state.ended_component(cls, owner)
