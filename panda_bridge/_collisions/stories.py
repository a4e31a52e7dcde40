"""Tells one side of a touch, so that each component gets its enter, stays and exit in order."""

from __future__ import annotations

from collections import Counter

from panda3d.core import NodePath

from dxmessaging import MessageBus
from dxmessaging.engine import Audience

from ..extension import Extension, Following, GameObject, MessageAwareComponent, attempt
from .messages import EVERY_COLLISION, CollisionEnter, CollisionExit, CollisionStay, Contact, make

Errors = list[BaseException]
# A listener is a component or a GameObject, which has its own token, or None for all other tokens.


def _is_gone(listener: object) -> bool:
    if isinstance(listener, MessageAwareComponent):
        return listener not in listener.game_object.components
    return isinstance(listener, GameObject) and listener.destroyed


class Narrator:
    """What the stories of one watcher share, above all the exits that are still owed."""

    def __init__(self, extension: Extension, bus: MessageBus) -> None:
        self.extension, self.bus = extension, bus
        self.due: list[Story] = []
        self.owed: Counter[object] = Counter()  # by listener, which gets no enter meanwhile

    def pay_debts(self, errors: Errors) -> None:
        due, self.due = self.due, []
        for story in due:
            attempt(errors, story.pay, errors)

    def clear(self) -> None:
        self.due.clear()
        self.owed.clear()


class Story:
    """What one owner's listeners have been told of one touch."""

    __slots__ = (
        "audience",
        "collider",
        "far_collider",
        "hears_stays",
        "is_simple",
        "narrator",
        "other",
        "owner",
        "refused",
        "told",
        "waiting",
        "wants_contacts",
    )

    def __init__(
        self, narrator: Narrator, owner: GameObject, collider: NodePath, far_collider: NodePath
    ) -> None:
        self.narrator, self.owner = narrator, owner
        self.collider, self.far_collider = collider, far_collider
        self.other: GameObject | None = None
        self.audience = narrator.extension.audience(EVERY_COLLISION, owner)
        self.told: dict[object, Audience] = {}  # who has had the enter, and where it listens
        self.refused: set[object] = set()  # whose enter an interceptor cancelled
        self.is_simple = self.hears_stays = False  # simple: all of the audience have been told
        self.wants_contacts = True
        self.waiting: Following | None = None

    def is_behind(self) -> bool:
        return not (self.is_simple and self.audience.is_current())

    def go_on(
        self,
        other: GameObject | None,
        contacts: tuple[Contact, ...],
        impulse: float,
        errors: Errors,
    ) -> None:
        """Send the enter to those who have not had it, and a stay to the rest."""
        self.other, narrator = other, self.narrator
        fields = (other, self.collider, self.far_collider, contacts, impulse)
        if self.is_simple and self.audience.is_current():
            if self.hears_stays and narrator.extension.game_runs:
                narrator.bus.emit_at(make(CollisionStay, *fields), self.owner)
            return
        audience = self._refresh()
        earlier = set(self.told)
        new = {None, *audience.subjects} - earlier - self.refused
        new = {each for each in new if each is None or each not in narrator.owed}
        if new:
            missed: set[object] = set()
            try:
                if not audience.emit(make(CollisionEnter, *fields), new.__contains__, missed):
                    self.refused |= missed
            except BaseException as error:
                errors.append(error)
            self.told.update(dict.fromkeys(new - missed, audience))
        self.hears_stays = issubclass(CollisionStay, audience.types)
        self.is_simple = audience.subjects <= self.told.keys()
        self.wants_contacts = self.hears_stays or not self.is_simple
        if earlier and self.hears_stays and self.owner.active and narrator.extension.game_runs:
            audience.emit(make(CollisionStay, *fields), earlier.__contains__, set())

    def _refresh(self) -> Audience:
        if not self.audience.is_current():
            audience = self.audience = self.narrator.extension.audience(EVERY_COLLISION, self.owner)
            self.told = {
                each: audience if each is None or each in audience.subjects else last
                for each, last in self.told.items()
                if not _is_gone(each)
            }
            self.refused = {each for each in self.refused if not _is_gone(each)}
        return self.audience

    def end(self, errors: Errors) -> None:
        self.narrator.owed.update(self.told.keys())
        self.pay(errors)

    def pay(self, errors: Errors) -> None:
        """Send the exit to those who can hear it now. The rest get it when they can."""
        narrator, owner, told = self.narrator, self.owner, self.told
        if narrator.extension.closed:
            return
        paid = {each for each in told if _is_gone(owner if each is None else each)}
        ready = {each for each in told if each not in paid and self._can_hear(each)}
        now = None
        if ready and not owner.destroyed:
            now = narrator.extension.audience(EVERY_COLLISION, owner)
        # One that no longer listens at that node, which may be dead, hears it where it used to.
        groups: dict[Audience, set[object]] = {}
        for each in told:
            if each in ready:
                listens = now is not None and (each is None or each in now.subjects)
                groups.setdefault(now if now and listens else told[each], set()).add(each)
        for audience, group in groups.items():
            missed: set[object] = set()
            message = make(CollisionExit, self.other, self.collider, self.far_collider)
            attempt(errors, audience.emit, message, group.__contains__, missed)
            paid |= {each for each in group if each not in missed or self._can_hear(each)}
        for each in paid:
            del told[each]
            narrator.owed[each] -= 1
            if not narrator.owed[each]:
                del narrator.owed[each]
        if told and not (owner.active or owner.destroyed) and all(map(self._is_on_owner, told)):
            self.waiting = narrator.extension.follow(owner, self)
        elif told:
            narrator.due.append(self)

    def _can_hear(self, listener: object) -> bool:
        if isinstance(listener, MessageAwareComponent | GameObject):
            return listener.token.enabled
        return self.owner.active

    def _is_on_owner(self, listener: object) -> bool:
        if isinstance(listener, MessageAwareComponent):
            return listener.game_object is self.owner
        return listener is None or listener is self.owner

    def node_moved(self, active: bool) -> None:
        if active:
            self.node_removed()

    def node_removed(self) -> None:
        if self.waiting is not None:
            self.waiting.stop()
            self.waiting = None
            self.narrator.due.append(self)
