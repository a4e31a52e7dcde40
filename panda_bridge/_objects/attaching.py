"""Puts components on nodes: all are in place before any wakes, and awake before any is enabled."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import Any, Protocol

from panda3d.core import NodePath

from dxmessaging import AddressError, MessagingError

from .._base.errors import Errors, raise_first, require_stack_room
from .._base.life import ALIVE
from .._graph.links import Link
from .attachment import Attachment
from .blueprint import Blueprint, blueprint_of
from .component import MessageAwareComponent
from .destruction import destructions
from .game_object import GameObject
from .store import Store

Request = tuple[object, Sequence[MessageAwareComponent]]


class Addresses(Protocol):
    def live_path(self, node: object) -> NodePath: ...
    def check_alive(self, address: object) -> object: ...


def attach_all(store: Store, addresses: Addresses, requests: Sequence[Request]) -> list[GameObject]:
    """Attach each request's components to its node. Bad input changes nothing."""
    store.main_thread.require_open("attach")
    require_stack_room()
    checked = []
    seen: set[int] = set()
    wakes = False
    for node, components in requests:
        path = node if type(node) is NodePath and node else addresses.live_path(node)
        if destructions.under_way:
            _check_during_destruction(store.mirror.links.get(path))
        blueprints = []
        for component in components:
            blueprint = _check(addresses, component, seen)
            wakes = wakes or blueprint.awake
            blueprints.append(blueprint)
        checked.append((node if isinstance(node, NodePath) else path, path, components, blueprints))

    game_objects, attachments = [], []
    for given, path, components, blueprints in checked:
        link = store.mirror.link(path)
        game_object = link.game_object or GameObject(store, link)
        if not link.active and hash(link.path) in store.last_destroyed:
            store.revived.append(game_object)
        game_object._remember(given)
        game_objects.append(game_object)
        for index, component in enumerate(components):
            attachments.append(Attachment(component, blueprints[index], game_object, wakes))

    errors: Errors = []
    if wakes:
        for attachment in attachments:
            attachment.wake(errors)
        for attachment in attachments:
            attachment.finish_waking()
    for attachment in attachments:
        attachment.update_activity(errors)
    if errors:
        raise_first(errors)
    return game_objects


def _check_during_destruction(link: Link[GameObject] | None) -> None:
    if link and link.game_object and link.game_object._life is not ALIVE:
        raise AddressError(f"{link.path} is being destroyed. Attach to another node.")
    if destructions.exhausted:
        raise MessagingError(
            "Hooks keep attaching components under a node that is being destroyed. Respawn from "
            "a timer or a posted message, not from on_destroy or NodeRemoved."
        )


def _check(addresses: Addresses, component: Any, seen: set[int]) -> Blueprint:
    blueprint = blueprint_of(component)
    if component._dx_attachment is not None or id(component) in seen:
        name = type(component).__name__
        raise MessagingError(
            f"This {name} has been attached before. A component has one node and one life: "
            f"make a new {name}(...) for each."
        )
    seen.add(id(component))
    cls = blueprint.cls
    if (
        component.runs_while_paused is not cls.runs_while_paused
        or component.listens_while_inactive is not cls.listens_while_inactive
    ):
        raise TypeError(
            "runs_while_paused and listens_while_inactive belong to a class. Set them in the body "
            f"of {cls.__name__}, not on an instance."
        )
    priority = component.update_priority
    if type(priority) is not int and not (isinstance(priority, Real) and priority == priority):
        raise TypeError(f"update_priority must be a number, not {priority!r}. Lower runs first.")
    for address in blueprint.fixed_addresses:
        addresses.check_alive(address)
    return blueprint
