"""Attaches the components that a level's tags name."""

from __future__ import annotations

import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import lru_cache
from importlib.util import find_spec

from panda3d.core import NodePath

from .._inner_seam import shown_path
from .._text_values import (
    LONGEST_VALUE,
    InGroup,
    TagConverter,
    fold,
    parse_printed,
    split_items,
    suggest,
)
from ..extension import (
    Extension,
    Field,
    GameObject,
    MessageAwareComponent,
    Node,
    Scene,
    attach_all,
    fields_of,
)
from .errors import LevelError
from .gltf import Tags, data_tags, is_gltf
from .nodes import LevelNodes

ComponentClass = type[MessageAwareComponent]
Pairs = list[tuple[str, str]]
Settings = dict[ComponentClass, dict[Field, object]]
"""The classes that a node lists, each with the values that tags have given to its fields."""
_LIST_TAG = "components"
# Stands for a value that could not be converted, so that its field is not also called missing.
_FAULTY = object()
_CLASS_AND_FIELD = re.compile(r"\s*[A-Z][a-z][A-Za-z0-9]*\s*\.\s*[a-z_][a-z0-9_]*\s*")


def attach_tagged(scene: Scene, root: Node, classes: Iterable[ComponentClass]) -> list[GameObject]:
    """Make and attach the components that tags name, at and below `root`.

    The tag `components` lists classes, and `Health.points` sets a field. Only `classes` can be
    made. Any fault raises one LevelError that lists them all, and nothing is attached.
    """
    with Extension(scene) as extension:
        top = extension.node_path(root)
    nodes = LevelNodes(top, scene)
    reader = _TagReader(scene, classes, TagConverter(nodes.find))
    from_data: dict[NodePath, Tags] = {}
    for path in (*list(top.get_ancestors())[1:], *nodes.all):
        if is_gltf(path):
            from_data |= data_tags(path)
    requests = []
    for path in nodes.all:
        nodes.current = path
        if made := reader.read(path, from_data.get(path) if from_data else None):
            requests.append((path, made))
    if reader.faults:
        raise LevelError(reader.faults)
    if reader.data_faults:
        heading = "These objects do without the tags on their mesh, light or camera data:"
        warnings.warn("\n  ".join([heading, *reader.data_faults[:20]]), RuntimeWarning, 2)
    if not requests:
        _explain_emptiness(top)
    return attach_all(scene, requests)


def _explain_emptiness(top: NodePath) -> None:
    if is_gltf(top) and find_spec("gltf") is None:
        raise LevelError([f"{top}: Panda3D's own glTF loader drops tags. Install panda3d-gltf."])
    logging.getLogger("dxmessaging").warning("No node under %s has a 'components' tag", top)


class _TagReader:
    """Makes each node's components from its tags, and collects every fault on the way."""

    def __init__(
        self, scene: Scene, classes: Iterable[ComponentClass], converter: TagConverter
    ) -> None:
        """Index the classes and their fields by folded name, which is how tags are compared."""
        self.faults: list[str] = []
        # The faults that only the tags on a mesh, light or camera cause. They give a warning.
        self.data_faults: list[str] = []
        self._scene = scene
        self._converter = converter
        self._classes: dict[str, ComponentClass] = {}
        self._fields: dict[ComponentClass, dict[str, list[Field]]] = {}
        if isinstance(classes, type):
            raise TypeError(f"Pass the classes in a list: [{classes.__name__}].")
        for cls in classes:
            if not (isinstance(cls, type) and issubclass(cls, MessageAwareComponent)):
                raise TypeError(f"Expected subclasses of MessageAwareComponent, not {cls!r}.")
            if self._classes.setdefault(fold(cls.__name__), cls) is not cls:
                raise TypeError(
                    f"Two of the classes read as {cls.__name__!r} in a tag. Rename one."
                )
            fields = self._fields[cls] = {}
            for field in fields_of(cls):
                fields.setdefault(fold(field.name), []).append(field)
        # A level repeats a few tags thousands of times.
        self._fold = lru_cache(maxsize=4096)(fold)
        self._misspelling = lru_cache(maxsize=4096)(self._find_misspelling)
        self._unknown_class = lru_cache(maxsize=4096)(self._describe_unknown_class)

    def read(self, path: NodePath, from_data: Tags | None) -> list[MessageAwareComponent]:
        """A node's components. `from_data` has the tags on its mesh, light or camera."""
        node = path.node()
        if not (node.has_tags() or from_data):
            return []
        try:
            tags = self._ungrouped({key: node.get_tag(key) for key in node.get_tag_keys()})
        except UnicodeDecodeError:
            self._fault(path, "?", "A tag is not UTF-8 text. Save the file as UTF-8.")
            return []
        if not from_data:
            return self._components(path, tags)
        earlier = len(self.faults)
        made = self._components(path, self._merged(tags, self._ungrouped(from_data)))
        if faults := self.faults[earlier:]:
            # A file that was made before the tags on data were read must still open.
            made = self._components(path, tags)
            is_valid_without_data = len(self.faults) == earlier + len(faults)
            del self.faults[earlier:]
            (self.data_faults if is_valid_without_data else self.faults).extend(faults)
        return made

    def _merged(self, own: Pairs, from_data: Pairs) -> Pairs:
        """An object's tags, and those of its data for each list or field that it does not set."""
        taken = {self._fold(key) for key, _ in own}
        unlisted: set[str] = set()
        for key, text in own:
            if self._fold(key) == _LIST_TAG:
                listed = map(self._fold, self._names_in(text[:LONGEST_VALUE]))
                unlisted = self._classes.keys() - listed
        return own + [
            (key, text)
            for key, text in from_data
            if self._fold(key) not in taken and self._fold(key.partition(".")[0]) not in unlisted
        ]

    def _ungrouped(self, tags: Tags) -> Pairs:
        """A Blender property group, `Door = {"speed": 2.5}`, gives a tag for each field."""
        pairs: Pairs = []
        for key, text in tags.items():
            is_group = self._fold(key) in self._classes and len(text) <= LONGEST_VALUE
            if is_group and isinstance(group := parse_printed(text), dict):
                pairs += [(f"{key}.{name}", InGroup(value)) for name, value in group.items()]
            else:
                pairs.append((key, text))
        return pairs

    def _components(self, path: NodePath, tags: Pairs) -> list[MessageAwareComponent]:
        """Make the components that a node lists, with the fields that its other tags set."""
        lists = [(key, text) for key, text in tags if self._fold(key) == _LIST_TAG]
        if len(lists) > 1:
            self._fault(path, lists[1][0], f"{lists[0][0]!r} is the same tag. Keep one of them.")
        listed = self._listed(path, *lists[0]) if lists else {}
        for key, text in tags:
            if self._classes.get(self._fold(key)) in listed and text.lstrip().startswith("{"):
                self._fault(path, key, 'It is not a group of fields. Write it like {"speed": 2.5}.')
            elif self._fold(key) != _LIST_TAG:
                self._read_setting(path, key, text, listed, has_list=bool(lists))
        for cls, values in listed.items():
            for key, _ in tags:
                for field in self._fields[cls].get(self._fold(key), ()):
                    if field not in values:
                        self._fault(path, key, f"Did you mean '{cls.__name__}.{field.name}'?")
        return [
            made
            for cls, values in listed.items()
            if (made := self._make(path, cls, values)) is not None
        ]

    def _listed(self, path: NodePath, key: str, text: str) -> Settings:
        """The classes in a `components` tag, with no values yet."""
        listed: Settings = {}
        if len(text) > LONGEST_VALUE:
            self._fault(path, key, f"A value may have {LONGEST_VALUE:,} characters.")
            return listed
        game_object = self._scene.game_object(path)
        present = {type(component) for component in game_object.components} if game_object else ()
        for name in self._names_in(text):
            cls = self._classes.get(self._fold(name))
            if cls is None:
                self._fault(path, key, self._unknown_class(name))
            elif cls in listed:
                self._fault(path, key, f"{cls.__name__} is listed twice. List it once.")
            else:
                listed[cls] = {}
                if cls in present:
                    self._fault(path, key, f"It has a {cls.__name__} already. Attach a level once.")
        return listed

    def _names_in(self, text: str) -> Iterator[str]:
        for item in split_items(text, words=False):
            # "Moving Platform" is one name if such a class exists, and otherwise two names.
            yield from [item] if self._fold(item) in self._classes else split_items(item, True)

    def _read_setting(
        self, path: NodePath, key: str, text: str, listed: Settings, has_list: bool
    ) -> None:
        """Put the value of a tag such as `Health.points` into `listed`, or note its fault."""
        class_name, dot, field_name = key.partition(".")
        cls = self._classes.get(self._fold(class_name)) if dot else None
        if cls is None:
            if problem := self._misspelling(key):
                self._fault(path, key, problem)
            elif has_list and (
                _CLASS_AND_FIELD.fullmatch(key) or self._has_field(listed, field_name)
            ):
                self._fault(path, key, self._unknown_class(class_name.strip()))
            return
        alike = self._fields[cls].get(self._fold(field_name), [])
        fields = [field for field in alike if field.name == field_name.strip()] or alike
        if cls not in listed:
            self._fault(path, key, f"Add {cls.__name__} to this node's 'components' tag.")
        elif len(fields) != 1:
            names = [field.name for same in self._fields[cls].values() for field in same]
            hint = suggest(field_name, names, "fields")
            self._fault(path, key, f"{cls.__name__} has no field {field_name.strip()!r}. {hint}")
        elif fields[0] in listed[cls]:
            self._fault(path, key, f"Another tag sets {cls.__name__}.{fields[0].name}. Keep one.")
        else:
            listed[cls][fields[0]] = _FAULTY
            try:
                listed[cls][fields[0]] = self._converter.convert(text, fields[0].annotation)
            except (ValueError, TypeError) as error:
                self._fault(path, key, str(error))

    def _has_field(self, classes: Iterable[ComponentClass], name: str) -> bool:
        return any(self._fold(name) in self._fields[cls] for cls in classes)

    def _find_misspelling(self, key: str) -> str | None:
        """A level has tags for other uses too, so only a tag that resembles ours is a fault."""
        word = fold(key[:100])
        # Another tool's tag has a prefix, as in `bevy_components`.
        has_a_prefix = _LIST_TAG[:-1] in word[2:]
        if not has_a_prefix and len(word) < 13 and get_close_matches(word, [_LIST_TAG], cutoff=0.8):
            return f"Did you mean {_LIST_TAG!r}?"
        prefix, *rest = re.split(r"[.:_\s/-]+", key.strip(), maxsplit=1)
        if "." in key and get_close_matches(fold(prefix[:100]), self._classes, cutoff=0.8):
            return self._unknown_class(key.partition(".")[0].strip())
        cls = self._classes.get(fold(prefix))
        if cls and rest and (fields := self._fields[cls].get(fold(rest[0]))):
            return f"Did you mean '{cls.__name__}.{fields[0].name}'?"
        return None

    def _describe_unknown_class(self, name: str) -> str:
        hint = suggest(name, [cls.__name__ for cls in self._classes.values()], "classes passed in")
        return f"There is no component {name[:80]!r}. {hint}"

    def _make(
        self, path: NodePath, cls: ComponentClass, values: dict[Field, object]
    ) -> MessageAwareComponent | None:
        """Make one component, or give None if it has a fault."""
        complete = not any(value is _FAULTY for value in values.values())
        for same in self._fields[cls].values():
            for field in same:
                if field.required and field not in values:
                    complete = False
                    tag = f"{cls.__name__}.{field.name}"
                    self._fault(path, tag, "It is missing, and the field has no default. Add it.")
        if not complete:
            return None
        try:
            component = cls(**{f.name: value for f, value in values.items() if f.is_argument})
            for field, value in values.items():
                if not field.is_argument:
                    setattr(component, field.name, value)
        except Exception as error:
            self._fault(path, _LIST_TAG, f"{cls.__name__} refused its values: {error!r}")
            return None
        return component

    def _fault(self, path: NodePath, key: str, problem: str) -> None:
        self.faults.append(f"{shown_path(path)}, tag {key[:80]!r}: {problem}")
