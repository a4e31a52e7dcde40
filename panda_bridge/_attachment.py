"""A component's life in a scene: waking, being enabled and disabled, and ending."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from dxmessaging import MessageRegistrationToken

from ._errors import Errors, attempt, has_overflowed
from ._stages import ALIVE, DEAD, DYING, PLACED

if TYPE_CHECKING:
    from ._blueprint import Blueprint
    from ._component import MessageAwareComponent
    from ._game_object import GameObject
    from ._handle import Handle


class Attachment:
    """All that the bridge knows of one component, kept off the user's object."""

    __slots__ = (
        "active",
        "blueprint",
        "component",
        "enabled",
        "enabling",
        "game_object",
        "rank",
        "scoped",
        "stage",
        "started",
        "token",
        "work",
    )
    token: MessageRegistrationToken

    def __init__(
        self,
        component: MessageAwareComponent,
        blueprint: Blueprint,
        game_object: GameObject,
        order: int,
    ) -> None:
        self.component = component
        self.blueprint = blueprint
        self.game_object = game_object
        self.rank = (component.update_priority, order)
        self.stage = PLACED
        self.enabled = bool(blueprint.starts_enabled(component))
        self.active = self.started = self.enabling = False
        self.work: dict[Handle[object], None] | None = None
        self.scoped: list[Callable[[], object]] | None = None  # each ends what on_enable began

    def should_hear(self) -> bool:
        return self.blueprint.listens_while_inactive or (self.enabled and self.game_object._active)

    def listen(self) -> None:
        """Make it hear or not hear, ahead of its hooks."""
        if self.stage is ALIVE:
            if self.should_hear():
                self.token.enable()
            else:
                self.token.disable()

    def settle(self, errors: Errors) -> None:
        """Become active or inactive if that is due. Its own hooks may call this again."""
        if errors and has_overflowed(errors):
            self.game_object._world.later(Attachment.catch_up, self)
        elif self.stage is ALIVE and self.enabled and self.game_object._active:
            if not self.active:
                self._activate(errors)
        elif self.active:
            self.deactivate(errors)
        else:
            self.listen()

    def catch_up(self, errors: Errors) -> None:
        self.listen()
        self.settle(errors)

    def _activate(self, errors: Errors) -> None:
        # Whoever made it due has called `listen`.
        if self.scoped:  # it is back from inside on_disable, and on_enable must start afresh
            self._end_scoped(errors)
            return self.settle(errors)
        self.active = True
        blueprint = self.blueprint
        if blueprint.needs_frames:
            self.game_object._world.frame.enlist(self)
        if blueprint.on_enable:
            self._run_on_enable(errors)
        if self.work:
            for handle in list(self.work):
                if self.active:
                    attempt(errors, handle._resume)

    def _run_on_enable(self, errors: Errors) -> None:
        connection = self.game_object._world.connection
        mark = connection.mark()
        outer, self.enabling = self.enabling, True
        attempt(errors, self.component.on_enable)
        self.enabling = outer
        for registration in connection.registered_since(self.token, mark):
            self.end_at_disable(registration.remove)
        if not self.active:
            self._end_scoped(errors)

    def end_at_disable(self, end: Callable[[], object]) -> None:
        if self.scoped is None:
            self.scoped = []
        self.scoped.append(end)

    def _end_scoped(self, errors: Errors) -> None:
        scoped, self.scoped = self.scoped, None
        for end in reversed(scoped or ()):
            attempt(errors, end)

    def deactivate(self, errors: Errors) -> None:
        self.active = False
        blueprint, component = self.blueprint, self.component
        if self.stage is DYING and blueprint.ends_silently and not self.work:
            self.token.close()  # none of its code will run again, so this saves a step
        elif not blueprint.listens_while_inactive:
            self.token.disable()
        if blueprint.needs_frames:
            self.game_object._world.frame.dismiss(self)
        if self.work:
            for handle in list(self.work):
                if not self.active:
                    attempt(errors, handle._pause)
        if blueprint.on_disable:
            outer, self.enabling = self.enabling, False
            attempt(errors, component.on_disable)
            self.enabling = outer
        # What on_enable began outlasts that hook, which may still want to read or cancel it.
        if self.scoped and not self.active:
            self._end_scoped(errors)

    def end(self, woke: bool, errors: Errors) -> None:
        """End its work, say goodbye, and let go of everything. It is already inactive."""
        component, game_object = self.component, self.game_object
        world = game_object._world
        if self.work:
            for handle in reversed(list(self.work)):
                attempt(errors, handle._expire)
        if woke and self.blueprint.on_destroy:
            attempt(errors, component.on_destroy)
        self.stage = DEAD
        self.token.close()
        if component in world.connection.heard:
            world.addresses.bury(component)
        same_class = world.attachments[type(component)]
        del same_class[self]
        if not same_class:
            del world.attachments[type(component)]
        others = game_object._attachments
        index = others.index(self)
        game_object._attachments = others[:index] + others[index + 1 :]
        self.work = self.scoped = None
        del self.component  # no cycle is left for the collector to find
