"""What a glTF file says that its loader does not pass on."""

from __future__ import annotations

import json
import struct
import warnings
from collections.abc import Iterator
from typing import Any

from direct.stdpy.file import open as open_in_engine
from panda3d.core import Camera, Character, GeomNode, Light, ModelRoot, NodePath, PandaNode

Tags = dict[str, str]
_LIGHTS = "KHR_lights_punctual"


def is_gltf(path: NodePath) -> bool:
    node = path.node()
    return isinstance(node, ModelRoot) and node.fullpath.get_extension().lower() in ("gltf", "glb")


def data_tags(model: NodePath) -> dict[NodePath, Tags]:
    """For each object of a model, the tags on its mesh, its light and its camera.

    The data's own nodes are searched, since a game may have renamed, moved or copied the objects.
    """
    in_file: dict[tuple[type, str], list[tuple[str, Tags]]] = {}
    for data, user, tags in _uses(_read(model.node().fullpath)):  # type: ignore[attr-defined]
        in_file.setdefault(data, []).append((user, tags))
    tagged = {data: uses for data, uses in in_file.items() if any(tags for _, tags in uses)}
    found: dict[NodePath, Tags] = {}
    for path in depth_first(model) if tagged else ():
        node = path.node()
        kind = next((kind for kind in (GeomNode, Light, Camera) if isinstance(node, kind)), None)
        if (uses := kind and tagged.get((kind, node.name))) and _model_of(path) == model:
            owner = _object_of(path)
            uses = [use for use in uses if use[0] == owner.name] or uses
            if all(tags == uses[0][1] for _, tags in uses):
                found[owner] = found.get(owner, {}) | uses[0][1]
            else:
                warnings.warn(
                    f"{owner} does without the tags on its data: the file has several named "
                    f"{node.name!r}, with different tags. Give each a name of its own.",
                    RuntimeWarning,
                    stacklevel=3,
                )
    return found


def _model_of(path: NodePath) -> NodePath | None:
    return next((each for each in path.get_ancestors() if type(each.node()) is ModelRoot), None)


def _object_of(data: NodePath) -> NodePath:
    """The object that uses some data. Nodes for morphs, mirroring and physics may lie between."""
    path = data.get_parent()
    while (node := path.node()).name == "ReverseCulling" or not (
        type(node) in (PandaNode, ModelRoot) or (type(node) is Character and node.name != data.name)
    ):
        path = path.get_parent()
    return path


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


def _uses(document: dict[str, Any]) -> Iterator[tuple[tuple[type, str], str, Tags]]:
    """Each use of data by an object, with the names and the text that panda3d-gltf gives them."""
    lights = document.get("extensions", {}).get(_LIGHTS, {}).get("lights", [])
    for number, node in enumerate(document.get("nodes", ())):
        for kind, prefix, index, table in (
            (GeomNode, "mesh", node.get("mesh"), document.get("meshes", [])),
            (Camera, "cam", node.get("camera"), document.get("cameras", [])),
            (Light, "light", node.get("extensions", {}).get(_LIGHTS, {}).get("light"), lights),
        ):
            if index in range(len(table)):
                extras = table[index].get("extras")
                tags = {k: str(v) for k, v in extras.items()} if isinstance(extras, dict) else {}
                name = table[index].get("name", f"{prefix}{index}")
                yield (kind, name), node.get("name", f"node{number}"), tags


def _read(file: Any) -> dict[str, Any]:
    try:
        with open_in_engine(file, "rb") as stream:
            header = stream.read(20)
            if header.startswith(b"glTF"):
                text = stream.read(struct.unpack("<12xI4x", header)[0])
            else:
                text = header + stream.read()
        document: dict[str, Any] = json.loads(text)
    except (OSError, ValueError, struct.error):
        return {}  # The file has been moved or changed since it was loaded.
    return document
