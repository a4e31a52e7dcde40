"""Finds all that is wrong with a file, before anything in the game is touched."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any

from dxmessaging import BroadcastMessage, MessagingError
from dxmessaging._for_bridge import brief, is_retained, signature_of
from dxmessaging.codec import CodecError

from .._inner_seam import annotations_of, head_of
from ..extension import MessageAwareComponent, Scene
from .format import Component, Game, SavedNews, SavedScene, SavedSpawn, Work
from .network import check_network
from .news import unpack_news
from .patches.renaming import advice, entry
from .snapshot import RANDOM_STATE
from .values.layouts import SCALARS, Layout
from .values.unpacking import Classes, Unpacker
from .work.posts import unpack_post
from .work.restoring import check_work
from .work.standing import STANDING
from .world.scenery import checked


def random_state(scene: SavedScene) -> Any:
    """Raises ValueError if it is damaged."""
    state = bytes.fromhex(scene.random)
    if len(state) != RANDOM_STATE.size or (numbers := RANDOM_STATE.unpack(state))[-1] > 624:
        raise ValueError
    return 3, numbers, scene.gauss


def faults_of(game: Game, classes: Classes, scene: Scene) -> list[str]:
    return _FileCheck(game, classes, scene).faults


class _FileCheck:
    def __init__(self, game: Game, classes: Classes, scene: Scene) -> None:
        self.faults: list[str] = []
        self._unpacker, self._classes, self._kinds = Unpacker(game, classes), classes, scene.kinds
        self._calls: set[object] = set()
        self._causes: set[str] = set()
        self._format = game.format
        if len({spawned.id for spawned in game.spawns}) < len(game.spawns):
            self.faults.append('Two spawns have the same "id".')
        if game.scene is None and not game.spawns:
            self.faults.append('It has neither a "scene" nor a spawn.')
        try:
            if game.scene is not None:
                random_state(game.scene)
        except ValueError:
            self.faults.append('The "random" of its "scene" is damaged.')
        for spawned in game.spawns:
            self._spawned(spawned)
        self._parents(game)
        for number, work in enumerate(game.work):
            self._try(f"work[{number}]", self._work, work)
        for number, post in enumerate(game.posts):
            self._try(f"posts[{number}]", unpack_post, post, self._unpacker)
        for number, news in enumerate(game.news):
            self._try(f"news[{number}]", self._news, news)
        self._try("network", check_network, game, self._unpacker)

    def _try(self, place: str, check: Callable[..., object], *args: object) -> None:
        try:
            check(*args)
        except (MessagingError, LookupError, TypeError) as error:
            if str(error) not in self._causes:  # a renamed class is in hundreds of places
                self._causes.add(str(error))
                self.faults.append(f"{place}: {error}")

    def _parents(self, game: Game) -> None:
        objects = {spawned.id: spawned.objects for spawned in game.spawns} | {"": game.riders}
        ids = {*objects, *game.others}
        parents = [node.parent for each in objects.values() for node in each.values() if node]
        if game.scene is None and game.room not in ids:
            self.faults.append('Its "room" is none of its spawns.')
        rooted: set[str] = set()
        for name in dict.fromkeys(parents):
            if name is not None and (not name or head_of(name) not in ids):
                self.faults.append(f"A node is below {brief(name)}, which is not in the file.")
            chain = set()
            while name is not None and name not in rooted and name not in chain:
                chain.add(name)
                node = objects.get(head := head_of(name), {}).get(name[len(head) :])
                name = node.parent if node else None
            if name in chain:
                self.faults.append(f"It puts {brief(name)} below itself.")
            rooted |= chain

    def _spawned(self, spawned: SavedSpawn) -> None:
        call = spawned.kind, len(spawned.args), *spawned.kwargs
        if call not in self._calls:
            self._calls.add(call)
            self._try(f"spawn {spawned.id}", self._call, spawned.kind, spawned.args, spawned.kwargs)
        for data in (*spawned.args, *spawned.kwargs.values()) if spawned.kwargs else spawned.args:
            if type(data) not in SCALARS:
                self._try(f"spawn {spawned.id}", self._unpacker.unpack, data, Any, "An argument")
        changed = [(rest, scenery.changes) for rest, scenery in spawned.scenery.items()]
        for rest, changes in (*changed, *spawned.made.items()):
            for key, data in changes.items():
                self._try(f"{spawned.kind} {spawned.id}{rest}", checked, key, data)
        for rest, node in spawned.objects.items():
            for saved in node.components if node else ():
                self._component(saved, spawned, rest)

    def _call(self, kind: str, args: list[Any], kwargs: dict[str, Any]) -> None:
        if kind not in self._kinds:
            raise LookupError(
                f"There is no kind {brief(kind)}. Add it to scene.kinds before loading. "
                f"{advice(kind)}."
            )
        _require_arguments(f"The kind {kind!r}", self._kinds[kind], args, kwargs)

    def _component(self, saved: Component, spawned: SavedSpawn, rest: str) -> None:
        try:
            layout = self._classes[saved.cls]
        except CodecError as error:
            if not saved.removed:
                self._causes.add(str(error))
                self.faults.append(str(error))
            return
        is_plain = not saved.extra and layout.is_plain(saved.fields)
        if not is_plain:  # now, so that nothing which the load builds counts as a global
            self._classes.code.index(layout.cls.__module__)
        for name, data, annotation in () if is_plain else layout.saved_attributes(saved):
            if annotation:
                place, label = f"{spawned.kind} {spawned.id}{rest}", f"{layout.cls.__name__}.{name}"
                self._try(place, self._unpacker.unpack, data, annotation, label)
        if saved.added is not None and is_dataclass(layout.cls):
            self._added(saved, layout, f"{spawned.kind} {spawned.id}{rest}")

    def _added(self, saved: Component, layout: Layout, place: str) -> None:
        fields = annotations_of(layout.cls)
        for name in layout.lacking(saved.fields | saved.extra):
            if name in fields and "InitVar" not in str(fields[name]):
                self.faults.append(
                    f"{place}: {layout.cls.__name__}.{name} is missing. Give it a default, or add "
                    f"it in `migrate`.{self._maybe_renamed(saved, layout, name)}"
                )

    @staticmethod
    def _maybe_renamed(saved: Component, layout: Layout, new: str) -> str:
        lost = [
            f"{layout.cls.__name__}.{old}" for old in saved.fields if old not in layout.recorded
        ]
        return f" If a field has been renamed, load with {entry(lost[0], new)}." if lost else ""

    def _work(self, work: Work) -> None:
        """Raises if a record of work does not fit its owner's class."""
        if work.owner is None:
            return  # `renamed` has dropped it
        owner = self._unpacker.find(work.owner, None)
        if not (isinstance(owner, MessageAwareComponent) and "of" in work.owner):
            raise TypeError("Its owner is not a component.")
        if self._format == 1:
            if work.hold + (work.method is not None) + (work.cancels is not None) != 1:
                raise TypeError('It needs one of "method", "hold" and "cancels".')
        elif work.fresh or (work.set_up and work.kind in STANDING):
            return  # the fresh build has it
        else:
            check_work(work, owner, self._unpacker)
        if work.method is not None and work.kind == "timer":
            layout = self._classes.layouts[type(owner)]
            title = f"{layout.cls.__name__}.{work.method:.80}"
            self._unpacker.method(owner, work.method)
            call = title, len(work.args)
            if call not in self._calls:
                self._calls.add(call)
                _require_arguments(title, getattr(layout.cls, work.method), [owner, *work.args], {})
            for data in work.args:
                self._unpacker.unpack(data, Any, f"An argument for {title}")

    def _news(self, news: SavedNews) -> None:
        message, source = unpack_news(news, self._unpacker)
        is_broadcast = isinstance(message, BroadcastMessage)
        if is_retained(type(message)) and is_broadcast is (source is None):
            raise TypeError(
                f"{type(message).__name__} {'needs a' if is_broadcast else 'has no'} source."
            )


def _require_arguments(title: str, function: Any, args: list[Any], kwargs: dict[str, Any]) -> None:
    try:
        signature_of(function, follow_wrapped=False).bind(*args, **kwargs)
    except ValueError:
        pass  # one of the engine's, which has no signature
    except TypeError as error:
        raise TypeError(f"{title} does not take its saved arguments: {error}.") from None
