"""Compares a frame's emits with those that were recorded, and reports the first difference."""

from __future__ import annotations

import re
import sys
from array import array
from collections.abc import Mapping
from math import isclose, isnan
from typing import Any, NamedTuple

from dxmessaging._for_bridge import brief, printable

from ._records import Emit, Site

# A memory address, in either base, or the running number of a widget.
_CHANCE = re.compile(r"(?<=at )0x\w+|0x[0-9a-fA-F]{9,16}\b|(?<![\d.])\d{12,15}(?!\d)|(?<=pg)\d+")
_SIBLINGS_SHOWN = 3
_UNKNOWN = Site("?", "", (), "?")


class Side(NamedTuple):
    """The emits of one frame, as recorded or as replayed."""

    emits: list[Emit]
    sites: Mapping[int, Site]

    def site(self, index: int) -> Site:
        return self.sites.get(self.emits[index][0], _UNKNOWN)

    def fields(self, index: int) -> dict[str, Any]:
        fields = dict(zip(self.site(index).fields, self.emits[index][3], strict=False))
        return fields[""] if isinstance(fields.get(""), dict) else fields

    def sending(self, index: int) -> str:
        site, address = self.site(index), self.emits[index][2]
        fields = ", ".join(f"{k}={brief(v)}".lstrip("=") for k, v in self.fields(index).items())
        fields = fields if len(fields) < 100 else fields[:97] + "..."
        where = f" {site.word} {address}" if address else ""
        return printable(f"{site.name}({fields}){where}, sent by {site.sender}")

    def causes(self, index: int) -> list[str]:
        """The emits that it is inside, each after the last few that came before it there."""
        shown, depth, siblings = [index], self.emits[index][1], 0
        for earlier in reversed(range(index)):
            level = self.emits[earlier][1]
            if level < depth:
                depth, siblings = level, 0
                shown.append(earlier)
            elif level == depth > 0 and (siblings := siblings + 1) <= _SIBLINGS_SHOWN:
                shown.append(earlier)
            if depth <= 0:
                break
        return ["  " * min(self.emits[n][1] + 1, 40) + self.sending(n) for n in reversed(shown)]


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


def _match(then: Side, old: int, now: Side, new: int) -> bool:
    return (
        old < len(then.emits)
        and new < len(now.emits)
        and then.site(old).name == now.site(new).name
        and _same(then.emits[old][2], now.emits[new][2])
        and _same(*_shared_fields(then, old, now, new))
    )


def _shared_fields(then: Side, old: int, now: Side, new: int) -> list[dict[str, Any]]:
    """A class may gain or lose a field, as the library's own do, and old replays must go on."""
    changed = set(then.site(old).fields) ^ set(now.site(new).fields)
    both = then.fields(old), now.fields(new)
    return [{name: each[name] for name in each if name not in changed} for each in both]


def _same(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        if old.keys() == new.keys() == {""} and isinstance(old[""], list):
            return _same_set(old[""], new[""])
        return old.keys() == new.keys() and all(_same(old[name], new[name]) for name in new)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same, old, new))
    if isinstance(old, str) and isinstance(new, str):
        return _CHANCE.sub("", old) == _CHANCE.sub("", new)
    if type(old) is type(new) is int and 2**32 <= old < 2**48 and not old % 8 and _is_address(new):
        return True
    if type(old) is type(new) is float:
        return _is_close(old, new)
    return bool(old == new)


def _is_close(old: float, new: float) -> bool:
    """Processors differ in the last digits, and the engine's numbers have only about seven."""
    error = 2e-6 if list(array("f", (old, new))) == [old, new] and abs(old) < 1e4 else 1e-13
    return isclose(old, new, rel_tol=error, abs_tol=error) or (isnan(old) and isnan(new))


def _same_set(old: list[Any], new: list[Any]) -> bool:
    rest = list(old)
    for item in new:
        if (found := next((n for n, each in enumerate(rest) if _same(each, item)), None)) is None:
            return False
        del rest[found]
    return not rest


def _is_address(number: int) -> bool:
    """Whether it is near this process's own small objects, large ones or types."""
    nearest = min(abs(number - id(each)) for each in (object(), bytes(2000), type))
    return number >= 2**32 and number % 8 == 0 and nearest < 2**36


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
        old["the address"], new["the address"] = then.emits[index][2], now.emits[index][2]
        for name in {**old, **new}:
            if not _same(old.get(name), new.get(name)):
                change = f"was {brief(old.get(name))}, and is now {brief(new.get(name))}"
                lines.append(printable(f"  {name or 'it'} {change}"))
    causes = (then if is_missing else now).causes(index)
    if len(causes) > 1:
        lines += [f"Its causes{', as recorded' * is_missing}:", *causes]
    return "\n".join(lines)


def say(report: object) -> None:
    """Print to a stream of any encoding. It is the game's too, so its settings stay as they are."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(str(report).encode(encoding, "backslashreplace").decode(encoding), flush=True)
