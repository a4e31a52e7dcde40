"""Puts components on nodes: all are in place before any wakes, and awake before any is enabled."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

from panda3d.core import NodePath

from dxmessaging import MessagingError

from ._attachment import Attachment
from ._blueprint import Blueprint, blueprint_of
from ._component import MessageAwareComponent
from ._destruction import refuse_attachment, remove_component, under_way
from ._errors import Errors, attempt, has_overflowed, raise_first
from ._game_object import GameObject
from ._stages import ALIVE, PLACED, WOKEN

if TYPE_CHECKING:
    from ._world import World

Request = tuple[object, Sequence[MessageAwareComponent]]


def attach_all(world: World, requests: Sequence[Request]) -> list[GameObject]:
    """Attach each request's components to its node. Bad input changes nothing."""
    world.require_open("attach")
    checked = []
    seen: set[int] = set()
    wakes = False
    for node, components in requests:
        path = world.addresses.live_path(node)
        if under_way:
            refuse_attachment(world.mirror.links.get(path))
        blueprints = []
        for component in components:
            blueprint = _check(world, component, seen)
            wakes = wakes or blueprint.awake
            blueprints.append(blueprint)
        checked.append((node if isinstance(node, NodePath) else path, path, components, blueprints))

    game_objects, attachments = [], []
    for given, path, components, blueprints in checked:
        link = world.mirror.link(path)
        game_object = link.game_object or GameObject(link)
        game_object._remember(given)
        game_objects.append(game_object)
        for index, component in enumerate(components):
            attachments.append(_place(world, game_object, component, blueprints[index], wakes))

    errors: Errors = []
    if wakes:
        _wake(attachments, errors)
    for attachment in attachments:
        attachment.settle(errors)
    if errors:
        raise_first(errors)
    return game_objects


def _check(world: World, component: Any, seen: set[int]) -> Blueprint:
    blueprint = blueprint_of(component)
    if component._attachment is not None or id(component) in seen:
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
        world.addresses.check_alive(address)
    return blueprint


def _place(
    world: World,
    game_object: GameObject,
    component: MessageAwareComponent,
    blueprint: Blueprint,
    wakes: bool,
) -> Attachment:
    world.attached += 1
    attachment = Attachment(component, blueprint, game_object, world.attached)
    component._attachment = attachment
    game_object._attachments += (attachment,)
    try:
        world.attachments[type(component)][attachment] = None
    except KeyError:
        world.attachments[type(component)] = {attachment: None}
    hears = False
    if not wakes:
        attachment.stage = ALIVE
        hears = attachment.should_hear()
    keys = (game_object._link.path, component)
    attachment.token = world.connection.declare(component, blueprint.declarations, keys, hears)
    return attachment


def _wake(attachments: list[Attachment], errors: Errors) -> None:
    for attachment in attachments:
        if attachment.stage is PLACED and has_overflowed(errors):
            attempt([], remove_component, attachment)
        elif attachment.stage is PLACED:
            attachment.stage = WOKEN
            if attachment.blueprint.awake:
                failures = len(errors)
                attempt(errors, attachment.component.awake)
                if len(errors) > failures:
                    # Half set up, it would only fail again in every frame.
                    attempt(errors, remove_component, attachment)
    for attachment in attachments:
        if attachment.stage is WOKEN:
            attachment.stage = ALIVE
            attachment.listen()
