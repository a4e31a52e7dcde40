"""A component's life in a scene: waking, being enabled and disabled, and ending."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from inspect import getattr_static
from typing import TYPE_CHECKING, Any

from .._base.errors import Errors, attempt, has_overflowed
from .._base.life import ALIVE, DEAD, DYING, PLACED, WOKEN, Life
from .._work.coroutines import call_as_owned
from .._work.scope import Scope
from .destruction import destructions

if TYPE_CHECKING:
    from .blueprint import Blueprint
    from .component import MessageAwareComponent
    from .game_object import GameObject


def method_of(component: object, name: str) -> Callable[..., Any]:
    """Its method of this name, even if it also has a value so named: `self.start = position`."""
    method: Any = getattr(component, name)
    if not callable(method):
        method = getattr_static(type(component), name).__get__(component)
    return method  # type: ignore[no-any-return]


def _call_by_name(component: object, name: str, dt: float) -> None:
    method_of(component, name)(dt)


class Attachment:
    """All that the bridge knows of one component, kept off the user's object."""

    __slots__ = (
        "active",
        "blueprint",
        "component",
        "enabled",
        "game_object",
        "is_enabling",
        "is_remembered",
        "life",
        "rank",
        "scope",
        "started",
        "store",
        "token",
    )

    def __init__(
        self,
        component: MessageAwareComponent,
        blueprint: Blueprint,
        game_object: GameObject,
        waits_to_wake: bool,
    ) -> None:
        store = self.store = game_object._store
        store.attached += 1
        self.component = component
        self.blueprint = blueprint
        self.game_object = game_object
        self.rank = (component.update_priority, store.attached)
        self.life = PLACED if waits_to_wake else ALIVE
        self.enabled = bool(blueprint.starts_enabled(component))
        self.active = self.started = self.is_remembered = self.is_enabling = False
        self.scope: Scope | None = None  # until it has work
        component._dx_attachment = self
        game_object._attachments.append(self)
        try:
            store.attachments[blueprint.cls][self] = None
        except KeyError:
            store.attachments[blueprint.cls] = {self: None}
        keys, hears = (game_object._link.path, component), not waits_to_wake and self.should_hear()
        self.token = store.connection.declare(component, blueprint.declarations, keys, hears)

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
                attempt(errors, method_of(self.component, "awake"))
                if len(errors) > failures:
                    attempt(errors, self.remove)  # half set up, it would fail in every frame

    def finish_waking(self) -> None:
        if self.life is WOKEN:
            self.listen(WOKEN)
            self.life = ALIVE

    def should_hear(self) -> bool:
        return self.blueprint.listens_while_inactive or (self.enabled and self.game_object._active)

    def listen(self, life: Life = ALIVE) -> None:
        """Make it hear or not hear, ahead of its hooks."""
        if self.life is life:
            if self.should_hear():
                self.token.enable()
            else:
                self.token.disable()

    def update_activity(self, errors: Errors) -> None:
        """Become active or inactive if that is due. Its own hooks may call this again."""
        if errors and has_overflowed(errors):
            self.store.main_thread.later(Attachment.catch_up, self)
        elif self.life is ALIVE and self.enabled and self.game_object._active:
            if not self.active:
                self._activate(errors)
        elif self.active:
            self.deactivate(errors)
        else:
            self.listen()
        if self.store.connection.owing:
            attempt(errors, self.store.connection.catch_up, self.token)

    def is_ready(self) -> bool:
        """Whether it is past `awake`, and past `on_enable` unless it stays inactive."""
        is_due = self.enabled and self.game_object._active and not self.active
        return self.life is ALIVE and not is_due and not self.is_enabling

    def catch_up(self, errors: Errors) -> None:
        self.listen()
        self.update_activity(errors)

    def _activate(self, errors: Errors) -> None:
        # Whoever made it due has called `listen`.
        scope, blueprint = self.scope, self.blueprint
        if scope is not None:
            if scope.has_enabling_work:  # back from inside on_disable: on_enable must start afresh
                self._end_enabling_work(scope, errors)
                return self.update_activity(errors)
            scope.active = True
        self.active = True
        if self.started:
            self._join_updates()
        elif blueprint.needs_frames:
            self.store.updates.unstarted[self.rank] = self._start
        if blueprint.on_enable:
            self._run_on_enable(self.open_scope(), errors)
        if self.scope is not None:
            self.scope.resume(errors)

    def _start(self) -> None:
        self.started = True
        self._join_updates()
        if self.blueprint.start:
            call_as_owned(self.open_scope(), False, method_of(self.component, "start"))

    def _join_updates(self) -> None:
        component, blueprint = self.component, self.blueprint
        for name in blueprint.update_hooks:
            hook = getattr(component, name)
            if getattr(hook, "__func__", None) is not blueprint.originals[name]:
                hook = partial(_call_by_name, component, name)  # a patch may be undone
            self.store.updates.add(name, self.rank, hook, blueprint.runs_while_paused)

    def _run_on_enable(self, scope: Scope, errors: Errors) -> None:
        outer = scope.in_on_enable, self.is_enabling
        scope.in_on_enable = self.is_enabling = True
        attempt(errors, scope.run, True, method_of(self.component, "on_enable"))
        scope.in_on_enable, self.is_enabling = outer

    def _end_enabling_work(self, scope: Scope, errors: Errors) -> None:
        self.store.connection.remove_adapted(self.token)
        scope.end(errors, only_enabling_work=True)

    def adapt(self, listener: Callable[..., object]) -> Callable[..., object]:
        """A listener that its token is given: one that stems from `on_enable` ends with that."""
        scope = self.scope
        if scope is not None and scope.enabling and self.store.main_thread.is_current():
            return scope.until_disable(listener)
        return listener

    def deactivate(self, errors: Errors) -> None:
        self.active = False
        blueprint, scope = self.blueprint, self.scope
        if self.life is DYING and blueprint.ends_silently and not (scope and scope.work):
            self.token.close()  # none of its code will run again, so this saves a step
        elif not blueprint.listens_while_inactive:
            self.token.disable()
        if self.started:
            for name in blueprint.update_hooks:
                self.store.updates.remove(name, self.rank, blueprint.runs_while_paused)
        elif blueprint.needs_frames:
            del self.store.updates.unstarted[self.rank]
        if scope is not None:
            scope.active = False
            scope.pause(errors)
        if blueprint.on_disable:
            scope = self.open_scope()
            attempt(errors, scope.run, False, method_of(self.component, "on_disable"))
        # What on_enable began outlasts that hook, which may still want to read or cancel it.
        if scope is not None and scope.has_enabling_work and not self.active:
            self._end_enabling_work(scope, errors)

    def remove(self) -> None:
        """End this component alone."""
        errors: Errors = []
        destructions.under_way.append(self.game_object._link.path)
        try:
            end_all((self,), errors)
        finally:
            del destructions.under_way[-1]
        destructions.finish(errors)

    def end(self, woke: bool, errors: Errors) -> None:
        """End its work, say goodbye, and let go of everything. It is already inactive."""
        component, game_object, store = self.component, self.game_object, self.store
        if self.scope is not None:
            self.scope.end(errors)
        if woke and self.blueprint.on_destroy:
            attempt(errors, method_of(component, "on_destroy"))
        self.life = DEAD
        self.token.close()
        if self.is_remembered or component in store.connection.heard:
            store.deaths.forget_address(component)
        same_class = store.attachments[self.blueprint.cls]
        del same_class[self]
        if not same_class:
            del store.attachments[self.blueprint.cls]
        if self in game_object._attachments:
            game_object._attachments.remove(self)
        del self.component  # no cycle is left for the collector to find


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
