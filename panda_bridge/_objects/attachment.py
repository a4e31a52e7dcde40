"""A component's life in a scene: waking, being enabled and disabled, and ending."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from inspect import getattr_static
from types import MethodType
from typing import TYPE_CHECKING, Any

from direct.showbase.DirectObject import DirectObject

from dxmessaging import MessageRegistrationToken
from dxmessaging._for_bridge import Entry, check_priority
from dxmessaging.engine import Member

from .._base.errors import Errors, attempt, has_overflowed
from .._base.life import ALIVE, DEAD, DYING, PLACED, WOKEN
from .._work.coroutines import call_as_owned
from .._work.handle import label_of, setting_up
from .._work.scope import Scope
from .destruction import destructions

if TYPE_CHECKING:
    from .blueprint import Blueprint
    from .component import MessageAwareComponent
    from .game_object import GameObject


AttachmentRecord = tuple[bool, bool, list[str]]
"""Whether it is enabled, whether it has started, and its `once` listeners that have run."""


def method_of(component: object, name: str) -> Callable[..., Any]:
    """Its method of this name, even if it also has a value so named: `self.start = position`."""
    method: Any = getattr(component, name)
    if not callable(method):
        method = getattr_static(type(component), name).__get__(component)
    return method  # type: ignore[no-any-return]


def _call_by_name(component: object, name: str, dt: float) -> None:
    method_of(component, name)(dt)


def _set_up(hook: Callable[..., object], *args: object) -> None:
    """Call a hook that a load calls again."""
    setting_up.append(hook)
    try:
        hook(*args)
    finally:
        setting_up.pop()


def listener_label(entry: Entry) -> str:
    return f"{label_of(entry.given_listener)} {entry.rule.message_type.__name__}"


class Attachment(Member):
    """All that the bridge knows of one component, kept off the user's object.

    To the bus it is a member: `_subject` is the component, and `_place` its GameObject.
    """

    __slots__ = (
        "active",
        "blueprint",
        "enabled",
        "is_enabling",
        "life",
        "priority",
        "scope",
        "started",
        "store",
        "token",
    )
    _place: GameObject

    def __init__(
        self, component: MessageAwareComponent, game_object: GameObject, waits_to_wake: bool
    ) -> None:
        store = self.store = game_object._store
        blueprint: Blueprint = type(component)._dx_blueprint
        self.blueprint, self.priority = blueprint, component.update_priority
        self.life = PLACED if waits_to_wake else ALIVE
        enabled = self.enabled = (
            blueprint.is_on_by_default and component._dx_enabled is None
        ) or bool(blueprint.starts_enabled(component))
        self.active = self.started = self.is_enabling = False
        self.scope: Scope | None = None  # until it has work
        self.token: MessageRegistrationToken | None = None  # until it is asked for
        component._dx_attachment = self
        hears = not waits_to_wake and (
            blueprint.listens_while_inactive or (enabled and game_object._active)
        )
        store.connection.join(self, game_object, component, blueprint.declarations, hears)

    @property
    def component(self) -> Any:
        """None once it has ended."""
        return self._subject

    @property
    def game_object(self) -> GameObject:
        return self._place

    @property
    def age(self) -> int:
        """Lower was attached earlier."""
        return self._first_age

    @property
    def is_live(self) -> bool:
        return self.life is not DYING and self.life is not DEAD

    def open_scope(self) -> Scope:
        if self.scope is None:
            blueprint, store = self.blueprint, self.store
            scope = self.scope = Scope(
                blueprint.cls.__name__,
                store.clock,
                store.intervals,
                store.main_thread,
                blueprint.runs_while_paused,
            )
            scope.active, scope.ended = self.active, self.life is DYING or self.life is DEAD
        return self.scope

    def wake(self, errors: Errors) -> None:
        if self.life is PLACED and has_overflowed(errors):
            attempt([], self.remove)
        elif self.life is PLACED:
            self.life = WOKEN
            if self.blueprint.awake:
                failures = len(errors)
                attempt(errors, _set_up, method_of(self._subject, "awake"))
                if len(errors) > failures:
                    attempt(errors, self.remove)  # half set up, it would fail in every frame

    def finish_waking(self) -> None:
        if self.life is WOKEN:
            self.life = ALIVE
            self.listen()

    def listen(self) -> None:
        """Switch its listeners on or off, before `on_enable` or `on_disable` runs."""
        if self.life is ALIVE:
            hears = self.blueprint.listens_while_inactive or (self.enabled and self._place._active)
            if hears is not self._hearing or self.token:
                self.store.connection.set_hearing(self, hears)

    def update_activity(self, errors: Errors) -> None:
        """Become active or inactive if that is due. Its own hooks may call this again."""
        if errors and has_overflowed(errors):
            self.store.main_thread.later(Attachment.retry_activity, self)
        elif self.life is ALIVE and self.enabled and self._place._active:
            if not self.active:
                self._activate(errors)
        elif self.active:
            self.deactivate(errors)
        else:
            self.listen()
        if self.store.news and self.life is ALIVE and (self._entries or self.blueprint.hears_news):
            attempt(errors, self.store.connection.catch_up, self)

    def is_ready(self) -> bool:
        """Whether it is past `awake`, and past `on_enable` unless it stays inactive."""
        is_due = self.enabled and self._place._active and not self.active
        return self.life is ALIVE and not is_due and not self.is_enabling

    def retry_activity(self, errors: Errors) -> None:
        """Make the change that a stack overflow has put off."""
        self.listen()
        self.update_activity(errors)

    def _activate(self, errors: Errors) -> None:
        # Its listeners are on already: the code that enabled it has called `listen`.
        scope, blueprint = self.scope, self.blueprint
        if scope is not None:
            if scope.has_enabling_work:  # enabled again from inside on_disable
                self._end_enabling_work(scope, errors)
                return self.update_activity(errors)
            scope.active = True
        self.active = True
        if self.started:
            self._join_updates()
        elif blueprint.needs_frames:
            self.store.updates.unstarted[self] = None
        if blueprint.on_enable:
            self._run_on_enable(self.open_scope(), errors)
        if self.scope is not None:
            self.scope.resume(errors)

    def start(self) -> None:
        if self.active:  # a load also starts one that is not
            self._join_updates()
        self.started = True
        if self.blueprint.start:
            _set_up(call_as_owned, self.open_scope(), False, method_of(self._subject, "start"))

    def start_now(self) -> None:
        """Without waiting for the next frame. It does nothing to one that has started or ended."""
        if self.life is ALIVE and not self.started:
            self.store.updates.unstarted.pop(self, None)
            self.start()

    def record(self) -> AttachmentRecord:
        is_started = self.started or not self.blueprint.needs_frames
        may_have_spent = self._spent or self._roster.fixed
        return self.enabled, is_started, self.store.connection.spent(self) if may_have_spent else []

    def _join_updates(self) -> None:
        component, blueprint, updates = self._subject, self.blueprint, self.store.updates
        if component.update_priority is not self.priority:
            self.priority = check_priority(component.update_priority, "update_priority")
        for name in blueprint.update_hooks:
            hook = getattr(component, name)
            if type(hook) is not MethodType or hook.__func__ is not blueprint.originals[name]:
                hook = partial(_call_by_name, component, name)  # a test may undo its patch
            if blueprint.runs_while_paused:
                hook = updates.add_for_pauses(name, self.priority, self._first_age, hook)
            updates.phases[name].add(self.priority, self._first_age, hook)

    def leave_updates(self) -> None:
        self.active = False
        blueprint, updates = self.blueprint, self.store.updates
        if self.started:
            for name in blueprint.update_hooks:
                updates.phases[name].remove(self.priority, self._first_age)
                if blueprint.runs_while_paused:
                    updates.phases_in_pause[name].remove(self.priority, self._first_age)
        elif blueprint.needs_frames:
            updates.unstarted.pop(self, None)

    def _run_on_enable(self, scope: Scope, errors: Errors) -> None:
        outer = scope.in_on_enable, self.is_enabling
        scope.in_on_enable = self.is_enabling = True
        attempt(errors, _set_up, scope.run, True, method_of(self._subject, "on_enable"))
        scope.in_on_enable, self.is_enabling = outer

    def _end_enabling_work(self, scope: Scope, errors: Errors) -> None:
        self.store.connection.remove_adapted(self)
        scope.end(errors, only_enabling_work=True)

    def adapt(self, listener: Callable[..., object]) -> Callable[..., object]:
        """Wrap a listener that is registered from `on_enable`, so that it ends at `on_disable`."""
        scope = self.scope
        if scope is not None and scope.enabling and self.store.main_thread.is_current():
            return scope.until_disable(listener)
        return listener

    def _registered(self, entry: Entry) -> None:
        if setting_up:
            self.open_scope().note_changed(listener_label(entry))

    def deactivate(self, errors: Errors) -> None:
        self.leave_updates()
        blueprint, scope = self.blueprint, self.scope
        if not blueprint.listens_while_inactive:
            self.store.connection.set_hearing(self, False)
        if scope is not None:
            scope.active = False
            scope.pause(errors)
        if blueprint.on_disable:
            scope = self.open_scope()
            attempt(errors, scope.run, False, method_of(self._subject, "on_disable"))
        # Work from on_enable ends only after on_disable, which may want to read or cancel it.
        if scope is not None and scope.has_enabling_work and not self.active:
            self._end_enabling_work(scope, errors)

    def remove(self) -> None:
        """End this component alone."""
        errors: Errors = []
        self.store.on_owner_change(self._place._key)
        destructions.under_way.append(self._place._key)
        try:
            end_all((self,), errors)
        finally:
            del destructions.under_way[-1]
        destructions.finish(errors)

    def end(self, woke: bool, errors: Errors) -> None:
        """End its work, call `on_destroy`, and let go of everything. It is already inactive."""
        component = self._subject
        if self.scope is not None and self.scope.work:
            self.scope.end(errors)
        if woke and self.blueprint.on_destroy:
            attempt(errors, method_of(component, "on_destroy"))
        if self.blueprint.is_direct_object:  # its acceptOnce and its tasks are not owned work
            DirectObject.ignoreAll(component)
            attempt(errors, DirectObject.removeAllTasks, component)
        if self.store.deaths.callbacks:
            self.store.deaths.tell(component)
        self.life, self.token = DEAD, None
        self.store.connection.leave(self)


def end_all(attachments: Iterable[Attachment], errors: Errors) -> None:
    """All become inactive before any is destroyed."""
    ending = []
    for attachment in attachments:
        life = attachment.life
        if life is not DYING and life is not DEAD:
            attachment.life = DYING
            if attachment.scope is not None:
                attachment.scope.ended = True
            ending.append((attachment, life is not PLACED))
    for attachment, _ in ending:
        if attachment.active:
            attachment.deactivate(errors)
    for attachment, woke in ending:
        attachment.end(woke, errors)
