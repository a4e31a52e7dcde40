"""Gives the kinds, classes and members in a file their new names, wherever it mentions them.

What is dropped leaves the nearest list, dict or set of fields around it. Nodes keep their old
names, which the Finder translates.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import copy
from typing import Any

from ..._inner_seam import head_of
from ..format import Component, Game, SavedNews, SavedPost, SavedSpawn, Value, Work
from .renaming import Dropped, Renaming

_MAPPINGS = ("dict", "OrderedDict", "Counter")


def _kept(items: Iterable[Any], rewrite: Callable[[Any], Any]) -> list[Any]:
    kept = []
    for item in items:
        with suppress(Dropped):
            kept.append(rewrite(item))
    return kept


class Rewriter:
    """The file has not been checked yet, so any data that it does not know stays as it is."""

    def __init__(self, game: Game, renaming: Renaming) -> None:
        self._game, self._names = game, renaming
        self._dropped_values: set[int] = set()

    def run(self) -> None:
        """Give every name in the file its name of today, and take out what is dropped."""
        game, names, listed = self._game, self._names, self._game.spawns
        self._rewrite_the_shared_values()
        game.spawns = _kept(listed, self._spawn)
        game.others = dict(_kept(game.others.items(), lambda p: (p[0], names.kind(p[1]))))
        for number, saved in enumerate(game.work):
            try:
                self._work(saved)
            except Dropped:  # it keeps its number, by which other work refers to it
                game.work[number] = Work(owner=None)
        game.posts, game.news = _kept(game.posts, self._post), _kept(game.news, self._news)
        if network := game.network:
            network.grants = _kept(network.grants, lambda p: (p[0], self._address(p[1])))
        game.news_classes = _kept(game.news_classes, names.class_name)
        game.methods = dict(_kept(game.methods.items(), self._methods))
        game.attributes = dict(_kept(game.attributes.items(), self._attributes))
        dropped = {spawned.id: spawned for spawned in listed}
        for spawned in game.spawns:
            dropped.pop(spawned.id, None)
        self._give_other_parents(dropped)
        names.dropped_spawns.update(dropped)

    def _give_other_parents(self, dropped: dict[str, SavedSpawn]) -> None:
        """A hero who stood in a dropped cave takes the cave's parent."""
        nodes = [node for each in self._game.spawns for node in each.objects.values()]
        nodes += [node.place for each in self._game.spawns for node in each.scenery.values()]
        for node in filter(None, (*nodes, *self._game.riders.values())):
            for _ in dropped:
                if node.parent and (gone := dropped.get(head_of(node.parent))):
                    node.parent = top.parent if (top := gone.objects.get("")) else "render"

    def _rewrite_the_shared_values(self) -> None:
        """Until no more are dropped, since one may be made of a later one."""
        originals, count = [*self._game.values], -1
        while count < len(self._dropped_values):
            count = len(self._dropped_values)
            for number, value in enumerate(originals):
                try:
                    self._game.values[number] = self._shared_value(value)
                except Dropped:
                    self._dropped_values.add(number)

    def _shared_value(self, value: Value) -> Value:
        new = Value(gone=value.gone, recipe=value.recipe, of=self._name(value.of))
        if value.recipe is None:
            new.data = self._value(value.data)
        else:
            new.data, new.state = self._all(value.data), self._all(value.state)
        match new.data:
            case [str(name), *rest] if value.recipe == "function":
                new.data = [self._names.code_name(name), *rest]
        new.component = value.component and self._component(value.component)
        return new

    def _spawn(self, spawned: SavedSpawn) -> SavedSpawn:
        old_kind, spawned.kind = spawned.kind, self._names.kind(spawned.kind)
        if (top := spawned.objects.get("")) and top.name == old_kind != spawned.kind:
            top.name = None  # a node that is named after its kind has been renamed with it
        spawned.args = [self._value_or_none(data) for data in spawned.args]
        spawned.kwargs = {name: self._value_or_none(d) for name, d in spawned.kwargs.items()}
        for node in filter(None, spawned.objects.values()):
            node.components = _kept(node.components, self._component)
        return spawned

    def _component(self, saved: Component) -> Component:
        new, cls = copy(saved), self._names.class_name(saved.cls)
        new.cls = cls
        new.fields, new.extra = self._fields(cls, saved.fields), self._fields(cls, saved.extra)
        new.spent, new.deleted = self._members(cls, saved.spent), self._members(cls, saved.deleted)
        new.changed = (*_kept(saved.changed, lambda label: self._label(cls, label)),)
        return new

    def _members(self, cls: str, names: Iterable[str]) -> list[str]:
        return _kept(names, lambda name: self._names.member(cls, name))

    def _methods(self, pair: tuple[str, list[str]]) -> tuple[str, list[str]]:
        return (cls := self._names.class_name(pair[0])), self._members(cls, pair[1])

    def _attributes(self, pair: tuple[str, dict[str, str]]) -> tuple[str, dict[str, Any]]:
        return (cls := self._names.class_name(pair[0])), self._fields(cls, pair[1])

    def _fields(self, cls: str, fields: dict[str, Any]) -> dict[str, Any]:
        member = self._names.member
        return dict(_kept(fields, lambda n: (member(cls, n, fields), self._value(fields[n]))))

    def _label(self, cls: str, label: str) -> str:
        method, dot, rest = label.partition(".")
        return self._names.member(cls, method) + dot + rest

    def _work(self, saved: Work) -> None:
        saved.owner = self._name(saved.owner)
        cls = self._class_of(saved.owner)
        saved.label = self._label(cls, saved.label)
        saved.method = saved.method and self._names.member(cls, saved.method)
        for key in ("function", "message", "awaits", "interval"):
            setattr(saved, key, self._value(getattr(saved, key)))
        saved.args = (*map(self._value, saved.args),)
        saved.held_at = (*_kept(saved.held_at, self._path),)
        for frame in saved.frames:
            frame.function, frame.handling = self._all([frame.function, frame.handling])
            frame.variables = {name: self._value(data) for name, data in frame.variables.items()}
            frame.arguments = {name: self._value(data) for name, data in frame.arguments.items()}
            frame.blocks = (*((purpose, self._value(data)) for purpose, data in frame.blocks),)

    def _post(self, post: SavedPost) -> SavedPost:
        post.message, post.address = self._all([post.message, post.address])
        if post.listeners is not None:
            post.listeners = _kept(post.listeners, self._listener)
        return post

    def _listener(self, pair: tuple[Any, Any]) -> tuple[Any, Any]:
        component, hearer = self._all([*pair])
        if type(hearer) is str and type(component) is dict:
            hearer = self._names.member(self._class_of(component.get("node")), hearer)
        return component, hearer

    def _news(self, news: SavedNews) -> SavedNews:
        news.message, news.address = self._value(news.message), self._address(news.address)
        news.source = self._name(news.source)
        return news

    def _address(self, data: Any) -> Any:
        """A list is a tuple, which would be another address if a part of it were dropped."""
        return [*map(self._address, data)] if type(data) is list else self._value(data)

    def _all(self, items: Any) -> Any:
        """For a list in which each item's place has a meaning."""
        return [*map(self._value, items)] if type(items) is list else items

    def _value_or_none(self, data: Any) -> Any:
        return next(iter(_kept([data], self._value)), None)

    def _value(self, data: Any) -> Any:
        """As the codec wrote it."""
        if type(data) is list:
            return _kept(data, self._value)
        if type(data) is not dict or len(data) != 1:
            return data
        ((tag, inner),) = data.items()
        match inner:
            case _ if tag == "node":
                return {tag: self._name(inner)}
            case _ if tag in ("any", "set", "frozenset", "deque"):
                return {tag: self._value(inner)}
            case _ if tag == "tuple":
                return {tag: self._all(inner)}
            case list(pairs) if tag in _MAPPINGS:
                return {tag: _kept(pairs, self._all)}
            case [list(pairs), factory] if tag == "defaultdict":
                return {tag: [_kept(pairs, self._all), factory]}
            case dict(fields):
                return {(cls := self._names.class_name(tag)): self._fields(cls, fields)}
            case str(member):
                return {(cls := self._names.class_name(tag)): self._names.member(cls, member)}
            case [] | [str(), *_]:  # a Flag's members
                return {(cls := self._names.class_name(tag)): self._members(cls, inner)}
        return data

    def _name(self, name: Any) -> Any:
        """As the Packer wrote it, for a value that is not copied."""
        match name:
            case {"of": _, "class": str(cls)}:
                return name | {"class": self._names.class_name(cls)}
            case {"value": int(number)} if number in self._dropped_values:
                raise Dropped
            case {"type": str(cls)}:
                return {"type": self._names.class_name(cls)}
            case {"global": str(title)}:
                return {"global": self._names.code_name(title)}
            case {"partial": data}:
                return {"partial": self._all(data)}
            case {"data": data}:
                return {"data": self._value(data)}
            case {"held": list(paths)}:
                return name | {"held": _kept(paths, self._path)}
            case {"stored": target, "kind": str(kind), "now": now}:
                kind = self._names.kind(kind)
                return {"stored": self._name(target), "kind": kind, "now": self._name(now)}
            case {"method": str(title), "on": owner}:
                owner = self._name(owner)
                return {"method": self._names.member(self._class_of(owner), title), "on": owner}
        return name

    def _path(self, path: Any) -> Any:
        """A component's name, one of its attributes, and the steps from there."""
        match path:
            case [dict(holder), str(attribute), *steps]:
                holder = self._name(holder)
                return [holder, self._names.member(self._class_of(holder), attribute), *steps]
        return path

    def _class_of(self, name: Any) -> str:
        """For a name that has been rewritten. Empty if the file does not tell."""
        match name:
            case {"of": _, "class": str(cls)} | {"type": str(cls)}:
                return cls
            case {"data": dict(data)}:
                return str(next(iter(data), ""))
            case {"value": int(number)} if 0 <= number < len(self._game.values):
                value = self._game.values[number]
                cls = (
                    value.component.cls if value.component else self._class_of({"data": value.data})
                )
                return self._names.class_name(cls)
        return ""
