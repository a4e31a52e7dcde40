"""Writes a node's path for a report, and tells namesakes apart: `render/arena/walker#2`.

Siblings of one name are numbered in their order when a report first looks at their parent, and the
first has no number. A node keeps its number while others come and go, so that one enemy can be
followed through a trace. Nothing here keeps a node alive, and a game with no report pays nothing.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import chain
from threading import RLock

from panda3d.core import NodePath, PandaNode, WeakNodePath

from dxmessaging._for_bridge import Tap, engine_reprs

from .links import Link, address_of, ancestor_of, is_empty, watched

NUMBER = re.compile(r"#\d+(?=/|\Z)")
_MOST_REMEMBERED = 32_768
# Called unbound, because an Actor writes itself out in its own way.
_plain_text, _path_key = NodePath.__repr__, NodePath.get_key
_lock = RLock()  # Any thread may emit under a trace.


@dataclass(slots=True)
class _Namesakes:
    """The children of one name, since the last time that the parent had none."""

    name: str
    last_number: int = 0
    # These two save a search of all the children for one that is left: the index at which one was
    # last found, and the path of a linked node that has had no namesake.
    last_found: int = 0
    only: WeakNodePath | None = None


@dataclass(slots=True)
class _Numbered:
    """One child."""

    namesakes: _Namesakes
    number: int
    # The engine reuses a dead node's address at once, but never the key of its path. A key lasts
    # only while its path is held, so this is 0 until the node has a link.
    key: int


class _Children:
    """The numbers of one parent's children, by each child's address."""

    def __init__(self, parent: NodePath) -> None:
        self.parent = WeakNodePath(parent)
        self._by_address: dict[int, _Numbered] = {}
        self._by_name: dict[str, _Namesakes] = {}
        # A stashed child waits until it is shown: a load stashes the new game as it ends the old.
        for child in parent.node().children:
            self._add(parent, child)

    def number_of(self, parent: NodePath, node: PandaNode) -> int:
        if (known := self._known(parent, node)) is None:
            self._add_newcomers(parent)
            known = self._known(parent, node) or self._add_misplaced(parent, node)
        if not known.key and node in watched:
            known.key = _key_of(parent, node)
        return known.number

    def _known(self, parent: NodePath, node: PandaNode) -> _Numbered | None:
        known = self._by_address.get(address_of(node))
        if known is None or known.namesakes is not self._by_name.get(_name_of(node)):
            return None
        return known if not known.key or known.key == _key_of(parent, node) else None

    def _add_newcomers(self, parent: NodePath) -> None:
        """New children are at the end of the list, so the older ones need not be read again."""
        children = parent.node().children
        if len(self._by_address) + len(self._by_name) > 4 * len(children) + 32:
            self._forget_the_dead(parent)
        first = len(children)
        while first and self._known(parent, children[first - 1]) is None:
            first -= 1
        for index in range(first, len(children)):
            self._count_again_if_gone(parent, _name_of(children[index]))
            self._add(parent, children[index])

    def _add_misplaced(self, parent: NodePath, node: PandaNode) -> _Numbered:
        """For a child that is renamed, stashed, or sorted before older ones."""
        if parent.node().find_stashed(node) < 0:
            self._count_again_if_gone(parent, _name_of(node))
        return self._add(parent, node)

    def _count_again_if_gone(self, parent: NodePath, name: str) -> None:
        """So that a level or a player that is built again has no number."""
        if (namesakes := self._by_name.get(name)) and not self._has_any(parent, namesakes):
            del self._by_name[name]
            _texts.clear()

    def _has_any(self, parent: NodePath, namesakes: _Namesakes) -> bool:
        """A stashed one does not count, since a load stashes the old game while it builds."""
        if (only := namesakes.only) is not None and (
            only.was_deleted() or only.get_node_path().get_parent() != parent
        ):
            return False
        children = parent.node().children
        for index in chain([namesakes.last_found], reversed(range(len(children)))):
            known = index < len(children) and self._known(parent, children[index])
            if known and known.namesakes is namesakes:
                namesakes.last_found = index
                return True
        return False

    def _add(self, parent: NodePath, node: PandaNode) -> _Numbered:
        namesakes = self._by_name.setdefault(name := _name_of(node), _Namesakes(name))
        namesakes.last_number += 1
        path = NodePath(parent, node) if node in watched else None
        namesakes.only = WeakNodePath(path) if path and namesakes.last_number == 1 else None
        added = _Numbered(namesakes, namesakes.last_number, path.get_key() if path else 0)
        self._by_address[address_of(node)] = added
        return added

    def _forget_the_dead(self, parent: NodePath) -> None:
        children = (*parent.node().children, *parent.node().stashed)
        living = {
            address_of(each): known for each in children if (known := self._known(parent, each))
        }
        self._by_address = living
        self._by_name = {each.namesakes.name: each.namesakes for each in living.values()}
        _texts.clear()


def _key_of(parent: NodePath, node: PandaNode) -> int:
    return NodePath(parent, node).get_key()


def _name_of(node: PandaNode) -> str:
    try:
        return node.name
    except UnicodeDecodeError:  # An old model file may have a name that is not UTF-8.
        return "?"


class _Numbers:
    """Every parent that a report has looked at. All the tables go by the key of a path."""

    def __init__(self) -> None:
        self.parents: dict[int, _Children] = {}
        # A node that is detached or removed has no siblings, so it keeps the number that it had.
        self.last_shown: dict[int, int] = {}
        self._sweep_at = 256

    def of(self, path: NodePath, parent: NodePath | None) -> int:
        if parent is None:
            return self.last_shown.get(path.get_key(), 1)
        if (children := self.parents.get(parent.get_key())) is None:
            self._sweep()
            children = self.parents[parent.get_key()] = _Children(parent)
        self.last_shown.pop(key := path.get_key(), None)
        if (number := children.number_of(parent, path.node())) > 1:
            if len(self.last_shown) > _MOST_REMEMBERED:
                self.last_shown.clear()
            self.last_shown[key] = number
        return number

    def _sweep(self) -> None:
        if len(self.parents) >= self._sweep_at:
            self.parents = {k: v for k, v in self.parents.items() if not v.parent.was_deleted()}
            self._sweep_at = max(256, 2 * len(self.parents))


_numbers = _Numbers()
_Text = tuple[str, str, object]
"""The engine's text for a path, which shows any renaming, and ours.

No move of a node without a link is seen, so its text holds only below this `_Text` of its parent.
"""
_texts: dict[int, _Text] = {}


def note_move(link: Link) -> None:
    """The move may be from one namesake to another, which the engine's text does not show."""
    if link._children:
        _texts.clear()
    else:
        _texts.pop(link._id, None)


def forget_numbers() -> None:
    with _lock:
        _numbers.parents.clear()
        _numbers.last_shown.clear()
        _texts.clear()


def shown_path(node: NodePath) -> str:
    """A node's path as every report shows it. An Actor's or a widget's too, and never its repr."""
    try:
        plain = _plain_text(node)
        known = _texts.get(_path_key(node))
        if (
            known is not None
            and known[0] == plain
            and (known[2] is None or known[2] is _texts.get(ancestor_of(node, 1).get_key()))
        ):
            return known[1]
        return plain if is_empty(node) else _with_numbers(ancestor_of(node, 0), plain)
    except UnicodeDecodeError:
        return "a node whose path is not UTF-8"


def _with_numbers(path: NodePath, plain: str) -> str:
    """Goes up only as far as a linked ancestor whose text is known, and then down again."""
    steps = [(path, plain)]
    parent: NodePath | None = None
    text: _Text = "", "", None
    while above := steps[-1][0].get_parent():
        known, start = _texts.get(above.get_key()), _plain_text(above)
        if known is not None and known[0] == start and known[2] is None:
            parent, text = above, known
            break
        steps.append((above, start))
    with _lock:
        # The texts of the dead are let go along with all the others, once they may be the most.
        if len(_texts) > 32 + 2 * (len(watched) + (parent.get_num_children() if parent else 0)):
            _texts.clear()
        for step, start in reversed(steps):
            number = _numbers.of(step, parent)
            shown = text[1] + start[len(text[0]) :] + (f"#{number}" if number > 1 else "")
            is_linked, is_below_a_link = step.node() in watched, parent and text[2] is None
            parent, text = step, (start, shown, None if is_linked else text)
            if is_linked or is_below_a_link:
                _texts[step.get_key()] = text
    return text[1]


def path_as_a_value(node: NodePath) -> str:
    """For a repr. A replay may compare such text with an older release's, which had no numbers."""
    return shown_path(node) if Tap.current is None else _plain_text(node)


engine_reprs[NodePath] = path_as_a_value
