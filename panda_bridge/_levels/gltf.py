"""What a glTF file says that its loader does not pass on."""

from __future__ import annotations

import json
import struct
import warnings
from collections.abc import Iterator
from typing import Any

from direct.stdpy.file import open as open_in_engine
from panda3d.core import ModelRoot, NodePath, PandaNode

Tags = dict[str, str]
_LIGHTS = "KHR_lights_punctual"


def is_gltf(path: NodePath) -> bool:
    node = path.node()
    return isinstance(node, ModelRoot) and node.fullpath.get_extension().lower() in ("gltf", "glb")


def data_tags(model: NodePath) -> dict[NodePath, Tags]:
    """For each object of a model, the tags on its mesh, its light and its camera."""
    in_file: dict[str, list[Tags]] = {}
    for name, tags in _objects(_read(model.node().fullpath)):  # type: ignore[attr-defined]
        in_file.setdefault(name, []).append(tags)
    loaded: dict[str, list[NodePath]] = {name: [] for name in in_file if any(in_file[name])}
    for path in depth_first(model) if loaded else ():
        if type(path.node()) is PandaNode and path.name in loaded:
            loaded[path.name].append(path)
    found: dict[NodePath, Tags] = {}
    for name, paths in loaded.items():
        namesakes = in_file[name]
        if all(tags == namesakes[0] for tags in namesakes):
            namesakes = namesakes[:1] * len(paths)  # the game may have copied or removed some
        if len(namesakes) == len(paths):
            found.update((p, tags) for p, tags in zip(paths, namesakes, strict=True) if tags)
        elif paths:
            warnings.warn(
                f"The objects named {name!r} in {model} have different tags on their data, and "
                "cannot be told apart. Attach the level before you add or remove any of them.",
                RuntimeWarning,
                stacklevel=4,
            )
    return found


def depth_first(root: NodePath) -> list[NodePath]:
    """A node and all below it, stashed ones too, in the order of their file."""
    found, stack = [], [root.get_ancestor(0)]
    while stack:
        found.append(path := stack.pop())
        node = path.node()
        if node.get_num_stashed():
            stack += reversed(list(path.get_stashed_children()))
        if node.get_num_children():
            stack += reversed(list(path.get_children()))
    return found


def _objects(document: dict[str, Any]) -> Iterator[tuple[str, Tags]]:
    """Depth first, with the names and the text that panda3d-gltf gives to objects and tags."""
    lights = document.get("extensions", {}).get(_LIGHTS, {}).get("lights", [])
    scenes, seen = document.get("scenes") or [{}], set()
    stack = scenes[document.get("scene", 0)].get("nodes", [])[::-1]
    while stack:
        if (number := stack.pop()) in seen or number not in range(len(document["nodes"])):
            continue
        seen.add(number)
        node = document["nodes"][number]
        tags: Tags = {}
        for index, table in (
            (node.get("camera"), document.get("cameras", [])),
            (node.get("extensions", {}).get(_LIGHTS, {}).get("light"), lights),
            (node.get("mesh"), document.get("meshes", [])),
        ):
            if index in range(len(table)) and isinstance(table[index].get("extras"), dict):
                tags |= {key: str(value) for key, value in table[index]["extras"].items()}
        yield node.get("name", f"node{number}"), tags
        stack += node.get("children", [])[::-1]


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
