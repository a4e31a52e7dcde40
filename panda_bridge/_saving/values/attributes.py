"""Gives a fresh component its saved attributes."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from panda3d.core import NodePath

from ..._inner_seam import STAND_IN
from ..format import Component
from .unpacking import SceneUnpacker


def set_attributes(component: Any, saved: Component, unpacker: SceneUnpacker) -> None:
    layout = unpacker.classes.layouts[type(component)]
    if not (saved.extra or saved.deleted) and layout.is_plain(saved.fields):
        vars(component).update(saved.fields)
        return
    fresh, unpacker.module = layout.attributes_of(component), layout.cls.__module__
    for name, data, annotation in layout.saved_attributes(saved):
        value = (
            unpacker.unpack_into(fresh.get(name), data, annotation, name) if annotation else data
        )
        # A part that the component has built for itself may have another name in each run.
        if not (isinstance(fresh.get(name), NodePath) and _is_unbuilt(data, value)):
            object.__setattr__(component, name, value)
    for name in saved.deleted:
        with suppress(AttributeError):
            if layout[name]:
                object.__delattr__(component, name)


def _is_unbuilt(data: Any, value: object) -> bool:
    """Whether it is a node that lived when it was saved, and that the load has not built."""
    if type(value) is not NodePath or not value or value.name != STAND_IN:
        return False
    name = data.get("any", data)["node"]
    return type(name) is str or "given" in name
