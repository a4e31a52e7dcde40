"""Puts components on nodes: all are in place before any wakes, and awake before any is enabled."""

from __future__ import annotations

from collections.abc import Sequence
from threading import get_ident
from typing import Any, Protocol

from panda3d.core import NodePath

from dxmessaging import AddressError, MessagingError
from dxmessaging._for_bridge import check_priority

from .._base.errors import Errors, raise_first, require_stack_room
from .._base.life import ALIVE, DYING, PLACED, WOKEN
from .._graph.links import Link
from .._graph.namesakes import shown_path
from .attachment import Attachment
from .blueprint import blueprint_of
from .component import MessageAwareComponent
from .destruction import destructions
from .game_object import GameObject
from .store import Store

Components = Sequence[MessageAwareComponent]
Request = tuple[object, Components]


class Addresses(Protocol):
    def live_path(self, node: object) -> NodePath: ...
    def check_alive(self, address: object) -> object: ...


def attach(store: Store, addresses: Addresses, node: Any, components: Components) -> GameObject:
    """`attach_all` for one node."""
    path = node if type(node) is NodePath and node else addresses.live_path(node)
    wakes = _check(store, addresses, path, components, set() if len(components) > 1 else None)
    game_object = _put(store, node, path, components, wakes)
    if components:
        _bring_to_life(game_object._members[-len(components) :], wakes)
    return game_object


def attach_all(store: Store, addresses: Addresses, requests: Sequence[Request]) -> list[GameObject]:
    """Attach each request's components to its node. Bad input changes nothing."""
    store.main_thread.require_open("attach")
    seen: set[int] = set()
    checked, wakes = [], False
    for node, components in requests:
        checked.append((node, path := addresses.live_path(node), components))
        wakes |= _check(store, addresses, path, components, seen)
    game_objects = [_put(store, *request, wakes) for request in checked]
    attachments = [each._dx_attachment for _, components in requests for each in components]
    _bring_to_life([each for each in attachments if each is not None], wakes)
    return game_objects


def _put(
    store: Store, given: Any, path: NodePath, components: Components, wakes: bool
) -> GameObject:
    game_object: GameObject = store.mirror.link(path)  # type: ignore[assignment]
    if game_object._life is not ALIVE:
        game_object._begin(store)
    if not game_object._in_scene and game_object._id in store.last_destroyed:
        store.attached_after_removal.append(game_object)
    if store.scales_actors or not game_object._in_scene:
        store.on_owner_change(given if isinstance(given, NodePath) else path)
    if game_object._given or given is not path:
        game_object._remember(given if isinstance(given, NodePath) else path)
    else:
        game_object._given = (given,)
    for component in components:
        Attachment(component, game_object, wakes)
    return game_object


def _bring_to_life(attachments: Sequence[Attachment], wakes: bool) -> None:
    errors: Errors = []
    if wakes:
        for attachment in attachments:
            if attachment.blueprint.awake or errors:
                attachment.wake(errors)
            elif attachment.life is PLACED:
                attachment.life = WOKEN
        for attachment in attachments:
            attachment.finish_waking()
    for attachment in attachments:
        attachment.update_activity(errors)
    if errors:
        raise_first(errors)


def _check_during_destruction(link: Link | None) -> None:
    if link and link._life is DYING:
        raise AddressError(f"{shown_path(link._key)} is being destroyed. Attach to another node.")
    if destructions.exhausted:
        raise MessagingError(
            "Hooks keep attaching components under a node that is being destroyed. Respawn from "
            "a timer or a posted message, not from on_destroy or NodeRemoved."
        )


def _check(
    store: Store,
    addresses: Addresses,
    path: NodePath,
    components: Components,
    seen: set[int] | None,
) -> bool:
    """Raise if the components cannot be attached. Returns whether any has an `awake`."""
    if store.main_thread.closed or get_ident() != store.main_thread.ident:
        store.main_thread.require_open("attach")
    require_stack_room()
    if destructions.keeping_nodes:
        destructions.make_way_at(store.mirror.at_or_above(path))
    if destructions.under_way:
        _check_during_destruction(store.mirror.links.get(path))
    wakes = False
    for component in components:
        blueprint = blueprint_of(component)
        cls = blueprint.cls
        if component._dx_attachment is not None or (seen and id(component) in seen):
            raise MessagingError(
                f"This {cls.__name__} has been attached before. A component has one node and one "
                f"life: make a new {cls.__name__}(...) for each."
            )
        if seen is not None:
            seen.add(id(component))
        if (
            component.runs_while_paused is not cls.runs_while_paused
            or component.listens_while_inactive is not cls.listens_while_inactive
        ):
            raise TypeError(
                "runs_while_paused and listens_while_inactive belong to a class. Set them in the "
                f"body of {cls.__name__}, not on an instance."
            )
        if type(component.update_priority) is not int:
            check_priority(component.update_priority, "update_priority")
        for address in blueprint.fixed_addresses:
            addresses.check_alive(address)
        wakes = wakes or blueprint.awake
    return wakes
