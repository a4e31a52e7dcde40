"""Compares a frame's emits with those that were recorded, and reports the first difference."""

from __future__ import annotations

import sys
from array import array
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from math import isclose, isnan
from operator import itemgetter
from typing import Any, NamedTuple

from dxmessaging._for_bridge import printable

from .._stored.records import Change, Emit, Site
from .values import CLASS, ITEMS, shown

_SIBLINGS_SHOWN = 3
_UNKNOWN = Site("?", "", (), "?")
Excuse = Callable[[object, object], bool]
"""Whether two values that differ are to count as the same."""


class Side(NamedTuple):
    """The emits of one frame, as recorded or as replayed."""

    emits: list[Emit]
    sites: Mapping[int, Site]
    changes: Sequence[Change]
    node: Callable[[str], str]  # shows a node's name
    excuse: Excuse | None = None

    def site(self, index: int) -> Site:
        return self.sites.get(self.emits[index][0], _UNKNOWN)

    def fields(self, index: int) -> dict[str, Any]:
        names = *self.site(index).fields, "its other attributes"
        fields = dict(zip(names, self.emits[index][3], strict=False))
        if isinstance(whole := fields.get(""), dict):
            return {name: value for name, value in whole.items() if name != CLASS}
        return fields

    def address(self, index: int) -> str:
        address = self.emits[index][2]
        return self.node(address) if isinstance(address, str) else shown(address, self.node)[1:-1]

    def message(self, index: int) -> str:
        parts = (f"{k}={shown(v, self.node)}".lstrip("=") for k, v in self.fields(index).items())
        fields = fields if len(fields := ", ".join(parts)) < 100 else fields[:97] + "..."
        return f"{self.site(index).name}({fields})"

    def sending(self, index: int) -> str:
        site, address = self.site(index), self.address(index)
        where = f" {site.word} {address}" if address else ""
        return printable(f"{self.message(index)}{where}, sent by {site.sender}")

    def changes_to(self, index: int) -> Side:
        """What interceptors made of it, each in the form of an emit."""
        depth, later = self.emits[index][1], range(index + 1, len(self.emits))
        end = next((n for n in later if self.emits[n][1] <= depth), len(self.emits))
        start, stop = (bisect_right(self.changes, n, key=itemgetter(2)) for n in (index, end))
        own = [(n, 0, "", new) for n, level, _, new in self.changes[start:stop] if level == depth]
        return self._replace(emits=own)

    def interceptions(self, index: int) -> list[str]:
        changes, lines = self.changes_to(index), []
        for number in range(len(changes.emits)):
            site, result = changes.site(number), ""
            if site.word == "replaced":
                result = f" with {changes.message(number)}"
            elif site.word == "answered":
                result = f" with {shown(changes.fields(number).get(''), self.node)}"
            elif site.word == "redirected":
                result = f" to {shown(changes.fields(number).get('address'), self.node)}"
            lines.append(printable(f"{site.sender} {site.word} it{result}"))
        return lines

    def causes(self, index: int) -> list[str]:
        """The emits that it is inside, each after the last few that came before it there."""
        listed, depth, siblings = [index], self.emits[index][1], 0
        for earlier in reversed(range(index)):
            level = self.emits[earlier][1]
            if level < depth:
                depth, siblings = level, 0
                listed.append(earlier)
            elif level == depth > 0 and (siblings := siblings + 1) <= _SIBLINGS_SHOWN:
                listed.append(earlier)
            if depth <= 0:
                break
        return [
            "  " * min(self.emits[n][1] + 1 + bool(place), 40) + line
            for n in reversed(listed)
            for place, line in enumerate([self.sending(n), *self.interceptions(n)])
        ]


def first_difference(then: Side, now: Side, may_end: int, may_go_on: bool) -> tuple[int, str]:
    """How many emits match, and the report, if there is one.

    The replay may end after `may_end` of the recorded ones. With `may_go_on` it may have more.
    """
    index = 0
    for old, new in zip(then.emits, now.emits, strict=False):
        is_equal = old[2:] == new[2:] and then.site(index).name == now.site(index).name
        if not is_equal and not _match(then, index, now, index):
            return index, _report(then, now, index)
        index += 1
    is_short = index < min(may_end, len(then.emits))
    is_long = index < len(now.emits) and not may_go_on
    return index, _report(then, now, index) if is_short or is_long else ""


def interception_difference(then: Side, now: Side, matched: int, follows: bool) -> str:
    """The first of the emits that match to which interceptors did something else."""
    if [each[1:] for each in then.changes] == [each[1:] for each in now.changes]:
        return ""
    for index in range(matched):
        was, are = then.changes_to(index), now.changes_to(index)
        if first_difference(was, are, sys.maxsize, False)[1]:
            old, new = ("; ".join(side.interceptions(index)) or "nothing" for side in (then, now))
            start = "In that frame, listeners" if follows else "listeners"
            heading = f"{start} treat {now.sending(index)} otherwise."
            return f"{heading}\n  recorded: {old}\n  now:      {new}"
    return ""


def _match(then: Side, old: int, now: Side, new: int) -> bool:
    return (
        old < len(then.emits)
        and new < len(now.emits)
        and then.site(old).name == now.site(new).name
        and same(then.emits[old][2], now.emits[new][2], then.excuse)
        and same(*_shared_fields(then, old, now, new), then.excuse)
    )


def _shared_fields(then: Side, old: int, now: Side, new: int) -> tuple[Any, Any]:
    """A class may gain or lose a field, as the library's own do, and old replays must go on."""
    changed = set(then.site(old).fields) ^ set(now.site(new).fields)
    first, second = (
        {name: each[name] for name in each if name not in changed}
        for each in (then.fields(old), now.fields(new))
    )
    return first, second


def same(old: Any, new: Any, excuse: Excuse | None = None) -> bool:
    if old == new:
        return True
    if isinstance(old, dict) and isinstance(new, dict):
        if old.keys() == new.keys() == {ITEMS} and isinstance(old[ITEMS], list):
            return _same_set(old[ITEMS], new[ITEMS], excuse)
        return old.keys() == new.keys() and all(same(old[key], new[key], excuse) for key in new)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(same, old, new, [excuse] * len(old)))
    if type(old) is type(new) is float:
        return _is_close(old, new)
    return excuse is not None and excuse(old, new)


def _is_close(old: float, new: float) -> bool:
    """Processors differ in the last digits, and the engine's numbers have only about seven."""
    error = 2e-6 if list(array("f", (old, new))) == [old, new] and abs(old) < 1e4 else 1e-13
    return isclose(old, new, rel_tol=error, abs_tol=error) or (isnan(old) and isnan(new))


def _same_set(old: list[Any], new: list[Any], excuse: Excuse | None) -> bool:
    rest = list(old)
    for item in new:
        if (
            found := next((n for n, each in enumerate(rest) if same(each, item, excuse)), None)
        ) is None:
            return False
        del rest[found]
    return not rest


def _first_part(name: str, old: Any, new: Any, then: Side) -> tuple[str, Any, Any]:
    """Narrows a difference down, to the item of a long list or the field of a dataclass."""
    if type(old) is type(new) is dict and old.keys() == new.keys():
        if ITEMS in old:
            return _first_part(name, old[ITEMS], new[ITEMS], then)
        keys: Any = old if old.get(CLASS, 0) == new.get(CLASS, 1) else ()
    else:
        keys = (
            range(len(old)) if type(old) is type(new) is list and len(old) == len(new) > 4 else ()
        )
    for key in keys:
        if not same(old[key], new[key], then.excuse):
            step = f"[{key}]" if type(key) is int else f".{key}"
            return _first_part(name + step, old[key], new[key], then)
    return name, old, new


def _report(then: Side, now: Side, index: int) -> str:
    has_old, has_new = index < len(then.emits), index < len(now.emits)
    kin = has_old and has_new and then.site(index).name == now.site(index).name
    reach = range(index + 1, index + (2 if kin else 200))
    # Among messages of one class, a shift by one explains nothing unless the counts differ.
    surplus = len(now.emits) - len(then.emits)
    is_missing = not has_new or (
        (surplus < 0 or not kin) and any(_match(then, later, now, index) for later in reach)
    )
    is_extra = not has_old or (
        (surplus > 0 or not kin) and any(_match(then, index, now, later) for later in reach)
    )
    what = "is missing" if is_missing else "is extra" if is_extra else "differs"
    lines = [
        f"message {index + 1:,} {what}.",
        f"  recorded: {then.sending(index) if has_old else 'no more messages'}",
        f"  now:      {now.sending(index) if has_new else 'no more messages'}",
    ]
    if kin and what == "differs":
        old, new = _shared_fields(then, index, now, index)
        if not same(then.emits[index][2], now.emits[index][2], then.excuse):
            change = f"was {then.address(index)}, and is now {now.address(index)}"
            lines.append(printable(f"  the address {change}"))
        for name in {**old, **new}:
            if not same(old.get(name), new.get(name), then.excuse):
                part, *values = _first_part(name or "it", old.get(name), new.get(name), then)
                first, second = (shown(value, now.node)[:200] for value in values)
                lines.append(printable(f"  {part} was {first}, and is now {second}"))
    causes = (then if is_missing else now).causes(index)
    if len(causes) > 1:
        lines += [f"Its causes{', as recorded' * is_missing}:", *causes]
    return "\n".join(lines)


def say(report: object) -> None:
    """Print to a stream of any encoding. It is the game's too, so its settings stay as they are."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(str(report).encode(encoding, "backslashreplace").decode(encoding), flush=True)
