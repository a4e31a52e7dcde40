"""The scene's half of `explain`: why a listener that is close to a node would not hear."""

from __future__ import annotations

from panda3d.core import NodePath

from .._graph.links import Link
from .._graph.namesakes import shown_path
from .._graph.paths import PathFinder
from .._graph.standing import StandingPattern
from .._objects.component import MessageAwareComponent
from .._objects.game_object import GameObject


def near_miss(paths: PathFinder, key: object, listened: object) -> str | None:
    """How the address or pattern that is `listened` to comes close to `key`, if it does."""
    path = _path_of(key)
    if isinstance(listened, StandingPattern):
        return _pattern_miss(paths, key, path, listened)
    other = _path_of(listened)
    if path is None or other is None:
        return None
    if other == path:
        if isinstance(key, GameObject):
            return "the GameObject that was sent to is destroyed"
        if isinstance(listened, MessageAwareComponent):
            return f"it listens on the component {type(listened).__name__}, not on this address"
        return "it listens on the node, and a message sent to a component reaches only that one"
    shown = shown_path(other)
    if isinstance(listened, NodePath) and other.is_ancestor_of(path):
        return f"it listens on the ancestor {shown}; scene.emit_up or scene.owner_of reaches that"
    if isinstance(listened, NodePath) and path.is_ancestor_of(other):
        return f"it listens on the descendant {shown}; scene.emit_down reaches that"
    if other.node() == path.node():
        return f"it listens on {shown}, another instance of the same node"
    return None


def _pattern_miss(
    paths: PathFinder, key: object, path: NodePath | None, pattern: StandingPattern
) -> str | None:
    if not paths.find_all(pattern.text):
        return f"its {pattern} matches nothing. {paths.why_not(pattern.text)}"
    if path is not None and path is not key and pattern.matches(path, None):
        return f"its {pattern} matches nodes only, not components or what is destroyed"
    return None


def why_disabled(subject: object) -> str | None:
    if isinstance(subject, MessageAwareComponent):
        if not subject.enabled:
            return "its component is disabled"
        if subject.game_object.active and not subject.active:
            return "its component is still waking, and hears from on_enable on"
        subject = subject.game_object
    return _why_inactive(subject) if isinstance(subject, GameObject) else None


def _why_inactive(own: Link) -> str | None:
    if own._in_scene:
        return None
    link = own
    while link._parent is not None and not link._stashed:
        link = link._parent
    who = "its node" if link is own else f"its ancestor {shown_path(link._key)}"
    return f"{who} is {'stashed' if link._stashed else 'detached'}"


def _path_of(key: object) -> NodePath | None:
    if isinstance(key, MessageAwareComponent) and key._dx_attachment is not None:
        key = key._dx_attachment._place
    if isinstance(key, GameObject):
        return key._key
    return key if isinstance(key, NodePath) and key else None
