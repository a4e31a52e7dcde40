"""Pairs each enter with its exit, for every listener. A `Story` is one such overlap or hover.

Here a listener is a component, a GameObject with its own token, or None for all other tokens.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import ClassVar, Protocol

from dxmessaging import Message, TargetedMessage
from dxmessaging._for_bridge import Audience, BridgeConnection

from .._base.errors import Errors, attempt
from .._graph.links import Follower
from .._objects.component import MessageAwareComponent
from .._objects.game_object import GameObject


class Stoppable(Protocol):
    def stop(self) -> None: ...


Follow = Callable[[GameObject, Follower], Stoppable]


def _is_gone(listener: object) -> bool:
    if isinstance(listener, MessageAwareComponent):
        return listener not in listener.game_object.components
    return isinstance(listener, GameObject) and listener.destroyed


class PendingEnds:
    """The ends of one extension's stories that some listener could not hear when they were sent."""

    def __init__(self, connection: BridgeConnection, follow: Follow) -> None:
        self.audience, self.follow = connection.audience, follow
        self.closed = False
        # The stories whose end is to be tried again in the next frame.
        self.due: list[Story] = []
        # How many ends each listener is still due. Until it has had them, it gets no beginning.
        self.counts: Counter[object] = Counter()

    def send(self, errors: Errors) -> None:
        due, self.due = self.due, []
        for story in due:
            attempt(errors, story._send_end, errors)

    def close(self) -> None:
        self.closed = True
        self.due.clear()
        self.counts.clear()


class StoryHost(Protocol):
    """An Extension."""

    _pending_ends: PendingEnds


class Story:
    """What one owner's listeners have been told of one overlap, hover or the like.

    A listener that arrives late gets the beginning then, and a listener that is away gets the end
    when it is back. A subclass makes the messages.
    """

    __slots__ = (
        "_audience",
        "_has_told_all",
        "_owner_following",
        "_pending",
        "_refused",
        "_told",
        "hears_middle",
        "owner",
    )
    kinds: ClassVar[type[Message]]
    """A class that inherits from all of the story's messages."""
    middle_type: ClassVar[type[Message] | None] = None
    """The class of the message for each frame between the beginning and the end, if any."""
    outlives_owner: ClassVar[bool] = False
    """Whether plain tokens, and not only components, get the end after the owner's death."""

    def __init__(self, extension: StoryHost, owner: GameObject) -> None:
        self._pending: PendingEnds = extension._pending_ends
        self.owner: GameObject = owner
        """The GameObject that the messages are sent to."""
        self.hears_middle: bool = False
        """Whether any listener wants the message for each frame."""
        self._audience: Audience = self._pending.audience(self.kinds, owner)
        # Each listener that has had the beginning, with the audience in which it was last seen.
        self._told: dict[object, Audience] = {}
        # The listeners whose beginning an interceptor has cancelled.
        self._refused: set[object] = set()
        self._has_told_all = False
        # While the end waits for an inactive owner, the story follows that owner's node.
        self._owner_following: Stoppable | None = None

    def beginning(self) -> TargetedMessage:
        """The first message."""
        raise NotImplementedError

    def middle(self) -> TargetedMessage | None:
        """This frame's message, if there is to be one."""
        return None

    def ending(self) -> TargetedMessage:
        """The last message."""
        raise NotImplementedError

    def resume(self) -> None:
        """For a story that was under way in a save: its listeners have had the beginning."""
        self._told = dict.fromkeys((None, *self._audience.subjects), self._audience)

    def is_behind(self) -> bool:
        """Whether `go_on` may have a beginning to send."""
        return not (self._has_told_all and self._audience.is_current())

    def go_on(self, errors: list[BaseException]) -> None:
        """Send the beginning to the listeners that have not had it, and the middle to the rest."""
        if self._has_told_all and self._audience.is_current():
            if self.hears_middle and (message := self.middle()) is not None:
                try:
                    self.owner._store.emit_at(message, self.owner)
                except BaseException as error:
                    errors.append(error)
            return
        audience, earlier = self._refresh(), set(self._told)
        new = {None, *audience.subjects} - earlier - self._refused
        new = {each for each in new if each is None or each not in self._pending.counts}
        if new:
            missed: set[object] = set()
            try:
                if not audience.emit(self.beginning(), new.__contains__, missed):
                    self._refused |= missed
            except BaseException as error:
                errors.append(error)
            self._told.update(dict.fromkeys(new - missed, audience))
        self.hears_middle = bool(self.middle_type and issubclass(self.middle_type, audience.types))
        self._has_told_all = audience.subjects <= self._told.keys()
        if earlier and self.hears_middle and self.owner.active and (message := self.middle()):
            attempt(errors, audience.emit, message, earlier.__contains__, set())

    def _refresh(self) -> Audience:
        if not self._audience.is_current():
            audience = self._audience = self._pending.audience(self.kinds, self.owner)
            self._told = {
                each: audience if each is None or each in audience.subjects else last
                for each, last in self._told.items()
                if not _is_gone(each)
            }
            self._refused = {each for each in self._refused if not _is_gone(each)}
        return self._audience

    def end(self, errors: list[BaseException]) -> None:
        """Send the end to the listeners that have had the beginning."""
        self._pending.counts.update(self._told.keys())
        self._send_end(errors)

    def _send_end(self, errors: Errors) -> None:
        """Send the end to the listeners that can hear it now. The rest get it when they can."""
        pending, owner, told = self._pending, self.owner, self._told
        if pending.closed:
            return
        done, groups = self._sort_for_end()
        for audience, group in groups.items():
            missed: set[object] = set()
            message = self.ending()
            attempt(errors, audience.emit, message, group.__contains__, missed)
            done |= {each for each in group if each not in missed or self._can_hear(each)}
        for each in done:
            del told[each]
            pending.counts[each] -= 1
            if not pending.counts[each]:
                del pending.counts[each]
        if told and not (owner.active or owner.destroyed) and all(map(self._is_on_owner, told)):
            self._owner_following = pending.follow(owner, _OwnerWatch(self))
        elif told:
            pending.due.append(self)

    def _sort_for_end(self) -> tuple[set[object], dict[Audience, set[object]]]:
        """The listeners that are gone for good, and by audience the listeners that can hear now."""
        gone: set[object] = set()
        groups: dict[Audience, set[object]] = {}
        owner, current = self.owner, None
        for listener, last in self._told.items():
            if _is_gone(owner if listener is None and not self.outlives_owner else listener):
                gone.add(listener)
            elif self._can_hear(listener):
                if current is None and not owner.destroyed:
                    current = self._pending.audience(self.kinds, owner)
                # A listener that has left the node, or whose node is dead, is in its last audience.
                is_there = listener is None or (current and listener in current.subjects)
                groups.setdefault(current if current and is_there else last, set()).add(listener)
        return gone, groups

    def _can_hear(self, listener: object) -> bool:
        if isinstance(listener, MessageAwareComponent):
            return listener._dx_attachment is not None and listener._dx_attachment._hearing
        if isinstance(listener, GameObject):
            return listener.token.enabled
        return self.owner.active or self.owner.destroyed

    def _is_on_owner(self, listener: object) -> bool:
        if isinstance(listener, MessageAwareComponent):
            return listener.game_object is self.owner
        return listener is None or listener is self.owner


class _OwnerWatch:
    """Has a story try its end again when its inactive owner returns or is removed."""

    def __init__(self, story: Story) -> None:
        self._story = story

    def node_moved(self, active: bool) -> None:
        if active:
            self.node_removed()

    def node_removed(self) -> None:
        story = self._story
        if story._owner_following is not None:
            story._owner_following.stop()
            story._owner_following = None
            story._pending.due.append(story)
