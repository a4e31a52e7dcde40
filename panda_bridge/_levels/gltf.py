"""What a glTF file says that its loader does not pass on."""

from __future__ import annotations

import json
import struct
from collections.abc import Iterator
from typing import Any

from direct.stdpy.file import open as open_in_engine
from panda3d.core import ModelRoot, NodePath

from .values import fold


def is_gltf(path: NodePath) -> bool:
    node = path.node()
    return isinstance(node, ModelRoot) and node.fullpath.get_extension().lower() in ("gltf", "glb")


def misplaced_lists(model: NodePath, tag: str) -> Iterator[str]:
    """A fault for each object whose mesh, light or camera has the tag that it should have."""
    document = _read(model.node().fullpath)  # type: ignore[attr-defined]
    lights = document.get("extensions", {}).get("KHR_lights_punctual", {}).get("lights", [])
    for node in document.get("nodes", ()):
        light = node.get("extensions", {}).get("KHR_lights_punctual", {}).get("light")
        for kind, index, table in (
            ("mesh", node.get("mesh"), document.get("meshes", [])),
            ("camera", node.get("camera"), document.get("cameras", [])),
            ("light", light, lights),
        ):
            if index in range(len(table)) and _value(table[index], tag) not in (
                None,
                _value(node, tag),
            ):
                yield (
                    f"It is on the {kind} data {table[index].get('name', '')!r}, where it is not "
                    f"read. Move it to the object {node.get('name', '')!r}: in Blender, to the "
                    "custom properties on the Object tab."
                )


def _value(holder: dict[str, Any], tag: str) -> object:
    extras = holder.get("extras")
    pairs = extras.items() if isinstance(extras, dict) else ()
    return next((value for key, value in pairs if fold(key) == tag), None)


def _read(file: Any) -> dict[str, Any]:
    try:
        with open_in_engine(file, "rb") as stream:
            data = stream.read(20)
            is_binary = data.startswith(b"glTF")
            data = (
                stream.read(struct.unpack("<12xI4x", data)[0])
                if is_binary
                else data + stream.read()
            )
        document: dict[str, Any] = json.loads(data)
    except (OSError, ValueError, struct.error):
        return {}  # it has been moved or changed since it was loaded
    return document
