"""Panda3D's path syntax: checked, and matched upwards from one node."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from panda3d.core import GlobPattern, PandaNode, TypeHandle, TypeRegistry

from .._base.errors import PathError

LONGEST_PATH = 4096
MOST_DEEP_STEPS = 6
# In one step. The engine's time to match a name grows as a power of the number of stars.
MOST_STARS = 4

NAME = ""
"""In `Step.reads`, the node's name. No tag can have this key."""

_WILD = re.compile(r"\\.?|\[(?:\\.|[^\]\\])+\]|[*?]", re.DOTALL)
_FLAGS = re.compile(r"(?:[+-][hsi])*")
_CLOSED_BRACKETS = re.compile(r"(?:\\.|\[(?:\\.|[^\]\\])+\]|[^\[\\])*+\\?", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Step:
    """What lies between two slashes. `test` is None for `**`."""

    text: str
    test: Callable[[PandaNode], bool] | None
    only_stashed: bool
    ignores_case: bool = False
    reads: str | None = None
    """For the Trie, what the test reads: NAME, a tag's key, or None for the node's type."""
    whole: str | None = None
    """The text that passes, if only one does."""
    parts: tuple[str, ...] = ()
    """Pieces, in lower case, that every text which passes contains."""


@dataclass(frozen=True, slots=True)
class Pattern:
    steps: tuple[Step, ...]
    flags: str
    finds_stashed: bool
    finds_hidden: bool
    # The text for `find_all_matches`, and the same for when the first step has named the root.
    query: str
    query_below_first: str
    # The engine would then try each way to share out a path among the `**` steps.
    has_several_deep_steps: bool


@lru_cache(maxsize=4096)
def parse(text: str) -> Pattern:
    """The engine only logs a malformed pattern, or says nothing, and then finds no match."""
    if len(text) > LONGEST_PATH:
        raise PathError(f"A path may have {LONGEST_PATH} characters, and this has {len(text):,}.")
    try:
        text.encode()
        return _parse(text)
    except ValueError as error:
        raise PathError(f"The path {text!r} is malformed: {error}") from None


def _parse(text: str) -> Pattern:
    """Split a path into its steps and flags. Raises ValueError, with the fix."""
    *names, last = text.split("/")
    name, semicolon, flags = last.rpartition(";")
    if not semicolon:
        name, flags = last, ""
    if not _FLAGS.fullmatch(flags):
        raise ValueError(
            "the flags after ';' are h, s and i, each with + or -, as in 'menu;+s'. "
            "If the ';' is part of a name, end the path with another ';'."
        )
    switches = {flags[i + 1]: flags[i] == "+" for i in range(0, len(flags), 2)}
    steps: list[Step] = []
    for part in (*names, name):
        if part != "**" or not steps or steps[-1].text != "**":
            steps.append(_parse_step(part, switches.get("i", False)))
    deep_steps = sum(step.test is None for step in steps)
    if deep_steps > MOST_DEEP_STEPS:
        raise ValueError(f"it may use '**' {MOST_DEEP_STEPS} times at most.")
    return Pattern(
        tuple(steps),
        flags,
        switches.get("s", False),
        switches.get("h", True),
        query_for(steps, flags),
        query_for(steps[1:], flags),
        deep_steps > 1,
    )


def query_for(steps: Sequence[Step], flags: str) -> str:
    return f"{'/'.join(step.text for step in steps)};{flags}" if steps else ""


def _parse_step(text: str, ignore_case: bool) -> Step:
    """Read what lies between two slashes: `**`, a type, a tag or a name."""
    body = text.removeprefix("@@")
    only_stashed = body != text
    if not body:
        raise ValueError("it has an empty step. Write 'level/door', with no slash at either end.")
    if body == "**":
        if only_stashed:
            raise ValueError("'@@**' means nothing. Write '**/@@*', or end the path with ';+s'.")
        return Step(text, None, False)
    if body[0] in "+-":
        return Step(text, _type_test(body[1:], exact=body[0] == "-"), only_stashed)
    if body[0] == "=":
        reads, equals, wanted = body[1:].partition("=")
        check, wanted, ignore_case = _tag_test(body[1:]), wanted if equals else "*", False
    else:
        check, reads, wanted = _name_test(body, ignore_case), NAME, body
    is_plain = not (ignore_case or _WILD.search(wanted))
    parts = tuple(part.lower() for part in _WILD.split(wanted) if part and part.isascii())
    return Step(text, check, only_stashed, ignore_case, reads, wanted if is_plain else None, parts)


def _type_test(name: str, exact: bool) -> Callable[[PandaNode], bool]:
    handle = TypeRegistry.ptr().find_type(name)
    if handle == TypeHandle.none():
        raise ValueError(
            f"there is no node type {name!r}. Import its module first. For a name that starts "
            "with + or -, write [+] or [-]."
        )
    if exact:
        return lambda node: node.is_exact_type(handle)
    return lambda node: node.is_of_type(handle)


def _tag_test(body: str) -> Callable[[PandaNode], bool]:
    key, equals, value = body.partition("=")
    if not key:
        raise ValueError("a tag needs a name, as in '=team' or '=team=red'.")
    if not equals:
        return lambda node: node.has_tag(key)
    glob = _glob(value)
    return lambda node: node.has_tag(key) and glob.matches(node.get_tag(key))


def _name_test(name: str, ignore_case: bool) -> Callable[[PandaNode], bool]:
    glob = _glob(name)
    if glob.has_glob_characters():
        glob.set_case_sensitive(not ignore_case)
        return lambda node: glob.matches(node.name)
    if ignore_case:
        # Bytes are compared, because the engine folds the case of ASCII only.
        folded = name.encode().lower()
        return lambda node: node.name.encode().lower() == folded
    return lambda node: node.name == name


def _glob(text: str) -> GlobPattern:
    if not _CLOSED_BRACKETS.fullmatch(text):
        raise ValueError(f"a '[' in {text!r} is empty or never closed. For a real one, write [[].")
    if len(re.findall(r"(?<![\[\\])\*", text)) > MOST_STARS:
        raise ValueError(f"one step may use '*' {MOST_STARS} times at most.")
    return GlobPattern(text)
