"""Makes attributes from a file's plain data, which cannot be trusted."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from types import MemberDescriptorType
from typing import Any

from panda3d.core import NodePath

from dxmessaging._for_bridge import brief
from dxmessaging.codec import Codec, CodecError, Nodes, classes_named

from .._inner_seam import STAND_IN, Handle, Resumer
from ..extension import GameObject, MessageAwareComponent, Scene
from .classes import Layout, Layouts, engine_value
from .format import Component, Game, Value

_CONTAINERS = (list, set, dict, deque, bytearray)


class Classes(dict[str, Layout]):
    """The component classes that a file names. Raises CodecError for one that the game lacks."""

    def __init__(self) -> None:
        self.layouts, self._unknown = Layouts(), dict[str, str]()

    def __missing__(self, name: str) -> Layout:
        if name not in self._unknown:
            if len(found := classes_named(name, MessageAwareComponent)) == 1:
                return self.setdefault(name, self.layouts[found[0]])
            self._unknown[name] = (
                f"The game has {len(found) or 'no'} component classes named {brief(name)}. Import "
                "the class before loading, or rename it in `migrate`."
            )
        raise CodecError(self._unknown[name])


class Unpacker(Nodes):
    """For one pass over a file. This one touches no scene, and so can check a file."""

    types = (NodePath, GameObject, MessageAwareComponent)

    def __init__(self, game: Game, classes: Classes) -> None:
        self.game, self.classes = game, classes
        self.codec = Codec(self, finite=False, stored=True)
        self.references = 0  # how many it has looked up
        self.fresh_work: list[Handle[Any]] = []  # of the attribute that is being unpacked
        self.claimed: set[Handle[Any]] = set()
        self._made: dict[int, Any] = {}
        self._due: list[tuple[Any, Value]] = []

    def unpack(self, data: Any, annotation: Any, label: str) -> Any:
        """With all that it leads to."""
        try:
            value = self._unpack(data, annotation, label)
            while self._due:
                self._fill(*self._due.pop(), label)
        finally:
            self._due.clear()
        return value

    def _unpack(self, data: Any, annotation: Any, label: str) -> Any:
        if type(data) is dict and len(data) == 1 and "any" in data:
            data, annotation = data["any"], Any
        return self.codec.unpack(data, annotation, label)

    @staticmethod
    def attributes(saved: Component, layout: Layout) -> Iterator[tuple[str, Any, Any]]:
        """Each that its class still has, with its data, and its annotation unless it is bare."""
        for fields, must_be_known in ((saved.fields, True), (saved.extra, False)):
            for name, data in fields.items():
                if (rule := layout[name]) is not None and (rule.is_known or not must_be_known):
                    yield name, data, None if type(data) in rule.bare else rule.annotation or Any

    def fits(self, found: object, cls: type) -> bool:
        # An Actor that no kind builds again comes back as a plain stand-in.
        is_node = type(found) is NodePath and issubclass(cls, NodePath)
        return is_node or type.__instancecheck__(cls, found)

    def find(self, name: Any, cls: type | None) -> Any:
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
                return Resumer.done_handle()
            case {"work": int(number)} if 0 <= number < len(self.game.work):
                return self.work(number)
            case {"running": str(purpose)}:
                return self._running(purpose)
            case {"engine": str(title), "numbers": list(numbers)}:
                return engine_value(title, numbers)
            case {"method": str(title), "on": dict(on)} if "method" not in on:
                return self._method(self._expected(on, MessageAwareComponent), title)
            case {"given": str(owner)}:
                return self.given(owner)
            case {"empty": bool(was_removed)}:
                return NodePath.removed() if was_removed else NodePath()
        raise LookupError(f"{brief(name)} names nothing")

    def _running(self, purpose: str) -> Handle[Any]:
        """Work that is not saved goes on if the fresh attribute holds the same."""
        for work in self.fresh_work:
            if not work._done and Resumer.purpose_of(work) == purpose:
                self.fresh_work.remove(work)
                self.claimed.add(work)
                return work
        return Resumer.done_handle()

    def _method(self, owner: object, title: str) -> object:
        if title.endswith("__") or title not in self.classes.layouts[type(owner)].methods.values():
            raise LookupError(f"{type(owner).__name__} has no method {brief(title)}. See `migrate`")
        return getattr(type(owner), title).__get__(owner)

    def _value(self, number: int) -> Any:
        if number in self._made:
            return self._made[number]
        entry = self.game.values[number]
        made: Any
        if entry.gone == "node":
            made = NodePath(STAND_IN)
        elif entry.gone:
            made = self.ended_game_object(self._expected(entry.of, NodePath))
        elif entry.component is not None:
            cls = self.classes[entry.component.cls].cls
            if entry.of is None:
                made = object.__new__(cls)
                made._dx_enabled = entry.component.enabled
            else:
                made = self.ended_component(cls, self._expected(entry.of, GameObject))
            self._due.append((made, entry))
        else:
            kind: Any = self.codec.class_of(entry.data)
            is_record = hasattr(kind, "__dataclass_fields__") or hasattr(kind, "__attrs_attrs__")
            if not (is_record or issubclass(kind, _CONTAINERS)):
                made = self.codec.unpack(entry.data)
            else:  # empty at first, since it may hold itself
                made = self._made[number] = (object if is_record else kind).__new__(kind)
                if kind.__hash__ in (None, object.__hash__):
                    self._due.append((made, entry))
                else:
                    self._fill(made, entry, kind.__name__)
        return self._made.setdefault(number, made)

    def _expected(self, name: object, cls: type) -> Any:
        if not isinstance(found := self.find(name, cls), cls):
            raise LookupError(f"{brief(name)} is not a {cls.__name__}")
        return found

    def _fill(self, shell: Any, entry: Value, label: str) -> None:
        if entry.component is not None:
            layout = self.classes[entry.component.cls]
            for name, data, annotation in self.attributes(entry.component, layout):
                value = self._unpack(data, annotation, label) if annotation else data
                object.__setattr__(shell, name, value)
            return
        whole = self.codec.unpack(entry.data, Any, label)
        if type(whole) is defaultdict:
            shell.__init__(whole.default_factory, whole)
        elif type(whole) is deque:
            shell.__init__(whole, whole.maxlen)
        elif isinstance(whole, _CONTAINERS):
            shell.__init__(whole)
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
        return Resumer.done_handle()

    def ended_game_object(self, path: NodePath) -> GameObject:
        return object.__new__(_Blank)

    def ended_component(self, cls: Any, owner: GameObject) -> Any:
        return object.__new__(cls)


class _Blank(GameObject):
    __slots__ = ()

    def __repr__(self) -> str:
        return "<GameObject>"


class SceneUnpacker(Unpacker):
    """Finds what a file refers to among what has been built. What is not there has been destroyed.

    While `last_rites` is a list, a GameObject that has died lives, so that a kind or an `awake`
    can use it as it did at first. It is listed there, to be ended.
    """

    def __init__(
        self, game: Game, classes: Classes, scene: Scene, locate: Callable[[str], NodePath | None]
    ) -> None:
        super().__init__(game, classes)
        self._scene, self._locate = scene, locate
        self.last_rites: list[GameObject] | None = None
        self.handles: dict[int, Handle[Any]] = {}
        self.subclassed: Callable[[], dict[int, NodePath]] = dict  # Actors and widgets, by key
        self._missing: dict[str, NodePath] = {}
        self._ended: dict[NodePath, GameObject] = {}

    def node(self, name: str) -> NodePath:
        path = self._locate(name) or self._missing.setdefault(name, NodePath(STAND_IN))
        return path.get_ancestor(0)

    def given(self, name: str) -> NodePath:
        game_object = self._scene.game_object(path := self.node(name))
        if game_object is not None and type(game_object.node) is not NodePath:
            return game_object.node
        return self.subclassed().get(path.get_key(), path)

    def game_object(self, name: str) -> GameObject:
        if (path := self._locate(name)) is None:
            return self.ended_game_object(self.node(name))
        return self._scene.game_object(path) or self._scene.attach(path)

    def living(self, owner: str, cls: Any, place: int) -> Any:
        path = self._locate(owner)
        game_object = self._scene.game_object(path) if path else None
        components = game_object.components if game_object else ()
        kin = [each for each in components if type(each).__qualname__ == cls.__qualname__]
        kin = kin or [each for each in components if isinstance(each, cls)]
        return kin[place] if 0 <= place < len(kin) else None

    def component(self, owner: str, cls: Any, place: int) -> object:
        found = self.living(owner, cls, place)
        return self.ended_component(cls, self.game_object(owner)) if found is None else found

    def work(self, number: int) -> Handle[Any]:
        return self.handles.get(number) or Resumer.done_handle()

    def ended_game_object(self, path: NodePath) -> GameObject:
        if path.name != STAND_IN:
            raise LookupError(f"{path} has not been removed")
        if path not in self._ended:
            game_object = self._ended[path] = self._scene.attach(path.get_ancestor(0))
            if self.last_rites is None:
                game_object._end_quietly()
            else:
                self.last_rites.append(game_object)
        return self._ended[path]

    def ended_component(self, cls: Any, owner: GameObject) -> Any:
        """None of the game's code runs for it."""
        game_object = self._scene.attach(NodePath(STAND_IN), blank := MessageAwareComponent())
        game_object._end_quietly()
        attachment: Any = blank._dx_attachment
        attachment._place, ended = owner, object.__new__(cls)
        object.__setattr__(ended, "_dx_attachment", attachment)
        return ended
