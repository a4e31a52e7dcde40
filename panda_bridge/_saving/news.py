"""Retained news in a file: what is saved of it, and who is given it again."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from itertools import compress
from typing import Any

from panda3d.core import NodePath

from dxmessaging import AddressError
from dxmessaging._for_bridge import is_saved_news
from dxmessaging.codec import Codec, full_name

from .._inner_seam import STAND_IN, SceneState, path_of
from ..extension import GameObject, MessageAwareComponent, Scene, attempt
from .building import Builder
from .format import Game, SavedNews
from .values.packing import Packer
from .values.unpacking import Classes, Unpacker

Retained = tuple[Any, object]
"""A message and its source, which is None if it is untargeted."""
_PLAIN = Codec(stored=True)


def node_of(source: object) -> NodePath | None:
    if isinstance(source, MessageAwareComponent):
        source = source.game_object
    if isinstance(source, GameObject):
        return path_of(source)
    return source if isinstance(source, NodePath) else None


def _plain_address(source: object) -> object:
    """The data for a number, a text, an Enum or a tuple of those. None for any other source."""
    with suppress(AddressError):
        return None if source is None else _PLAIN.pack_address(source)
    return None


def _is_the_whole_games(source: object) -> bool:
    return source is None or _plain_address(source) is not None


def _saved_news(state: SceneState) -> list[Retained]:
    return [each for each in state.connection.all_news() if is_saved_news(type(each[0]))]


def note_news(
    game: Game, state: SceneState, packer: Packer, is_saved: Callable[[NodePath], bool]
) -> None:
    classes = filter(is_saved_news, state.connection.retained_classes())
    game.news_classes = sorted(map(full_name, classes))
    for message, source in _saved_news(state):
        node = node_of(source)
        if is_saved(node) if node is not None else game.scene and _is_the_whole_games(source):
            label = f"The retained {type(message).__name__}"
            news = SavedNews(packer.pack_or_note(message, label, "Keep only data in news."))
            news.source, news.address = node and packer.name(source), _plain_address(source)
            game.news.append(news)


def unpack_news(news: SavedNews, unpacker: Unpacker) -> Retained:
    message = unpacker.unpack(news.message, Any, "The message")
    if news.address is not None:
        return message, _PLAIN.unpack_address(news.address)
    return message, None if news.source is None else unpacker.find(news.source, None)


class NewsLoader:
    """Each listener is given the saved news once: the built ones before they start."""

    def __init__(
        self,
        game: Game,
        classes: Classes,
        scene: Scene,
        state: SceneState,
        errors: list[BaseException],
    ) -> None:
        self._game, self._classes, self._state, self._errors = game, classes, state, errors
        self._bus, self._connection = scene.bus, state.connection
        self._earlier = _saved_news(state)
        self._given: list[Retained] = []  # to the built listeners
        self._due: list[Retained] = []  # for the listeners outside
        self._built_keys: set[int] = set()

    def keep_for_the_kinds(self) -> None:
        """A kind or an `awake` may ask for the latest news, if that names no node."""
        if self._game.scene is None:
            return
        self._forget([each for each in self._earlier if self._is_replaced(each[1])])
        unpacker = Unpacker(self._game, self._classes)
        for news in self._game.news:
            if news.source is None:
                references, (message, source) = unpacker.references, unpack_news(news, unpacker)
                if unpacker.references == references and is_saved_news(type(message)):
                    self._connection.keep_quietly(message, source)

    def give_to_the_built(self, builder: Builder) -> None:
        if self._game.scene is None:  # what a room's `awake` has told is not true of the game
            self._due = self._restore_earlier(_is_the_whole_games)
            self.give_to_the_rest()
        self._given = self._set_from_the_file(builder, builder.new_unpacker())
        self._give_inside(self._given)

    def give_what_has_changed(self, builder: Builder) -> None:
        """A spawned health bar must not end on what a `start` has told it."""
        kept = {id(message) for message, _ in _saved_news(self._state)}
        if is_changed := [id(message) not in kept for message, _ in self._given]:
            restored = (
                self._set_from_the_file(builder, builder.new_unpacker()) if any(is_changed) else []
            )
            self._give_inside([*compress(restored, is_changed)])

    def _give_inside(self, news: list[Retained]) -> None:
        for message, source in news:
            if self._connection.has_hearers(message, source, self._is_built):
                attempt(self._errors, self._connection.give_news, message, source, self._is_built)

    def restore(self, builder: Builder, unpacker: Unpacker) -> None:
        self._due = self._set_from_the_file(builder, unpacker)

    def give_to_the_rest(self) -> None:
        for message, source in self._due:
            attempt(self._errors, self._connection.give_news, message, source, self._is_outside)

    def put_back(self, old_keys: set[int]) -> None:
        """After a load that has failed. A HUD may have heard the namesakes of the old spawns."""
        self._built_keys = old_keys
        changed = self._restore_earlier(_is_the_whole_games)
        self._due = changed + [each for each in self._earlier if self._is_built(each[1])]
        self.give_to_the_rest()

    def _set_from_the_file(self, builder: Builder, unpacker: Unpacker) -> list[Retained]:
        """In place of what hooks have told. A class that the saved game never knew keeps that."""
        self._built_keys = builder.keys()
        known = {name.rpartition(":")[2] for name in self._game.news_classes}
        self._forget(
            [
                (message, source)
                for message, source in _saved_news(self._state)
                if type(message).__qualname__ in known
                and (self._is_built(source) or self._is_replaced(source))
            ]
        )
        restored = []
        for message, source in [unpack_news(news, unpacker) for news in self._game.news]:
            if is_saved_news(type(message)) and getattr(node_of(source), "name", "") != STAND_IN:
                self._connection.keep_quietly(message, source)
                restored.append((message, source))
        return restored

    def _restore_earlier(self, is_wanted: Callable[[object], bool]) -> list[Retained]:
        """Have the news of some sources as it was before the load. Returns what had changed."""
        now = {(type(m), source): m for m, source in _saved_news(self._state) if is_wanted(source)}
        earlier = [each for each in self._earlier if is_wanted(each[1])]
        changed = [
            (m, source) for m, source in earlier if now.pop((type(m), source), None) is not m
        ]
        self._forget([(message, source) for (_, source), message in now.items()])
        for message, source in changed:
            self._connection.keep_quietly(message, source)
        return changed

    def _forget(self, news: list[Retained]) -> None:
        for message, source in news:
            self._bus.forget(type(message), **({} if source is None else {"source": source}))

    def _is_replaced(self, source: object) -> bool:
        """Format 1 has no news from a plain source."""
        if self._game.scene is None:
            return False
        return source is None or (self._game.format > 1 and _is_the_whole_games(source))

    def _is_built(self, subject: object) -> bool:
        return (node := node_of(subject)) is not None and node.get_key() in self._built_keys

    def _is_outside(self, subject: object) -> bool:
        return not self._is_built(subject)
