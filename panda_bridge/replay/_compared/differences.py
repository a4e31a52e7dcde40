"""Compares a frame's emits with those that were recorded, and reports the first difference."""

from __future__ import annotations

import sys
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import isclose, isnan
from operator import itemgetter
from typing import Any, NamedTuple

from dxmessaging._for_bridge import printable

from .._stored.records import Emit, Interception, Site
from .values import CLASS, ITEMS, ShowNode, shown

_SIBLINGS_SHOWN = 3
_UNKNOWN = Site("?", "", (), "?")
Equivalence = Callable[[object, object], bool]
"""Whether two values that differ are to count as the same."""


class FrameEmits(NamedTuple):
    """The emits of one frame, as recorded or as replayed. Each method takes an emit's index."""

    emits: list[Emit]
    sites: Mapping[int, Site]
    interceptions: Sequence[Interception]
    show_node: ShowNode
    is_equivalent: Equivalence | None = None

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
        return (
            self.show_node(address)
            if isinstance(address, str)
            else shown(address, self.show_node)[1:-1]
        )

    def message(self, index: int) -> str:
        parts = (
            f"{k}={shown(v, self.show_node)}".lstrip("=") for k, v in self.fields(index).items()
        )
        text = ", ".join(parts)
        return f"{self.site(index).name}({text if len(text) < 100 else text[:97] + '...'})"

    def sending(self, index: int) -> str:
        site, address = self.site(index), self.address(index)
        where = f" {site.word} {address}" if address else ""
        return printable(f"{self.message(index)}{where}, sent by {site.sender}")

    def interceptions_of(self, index: int) -> FrameEmits:
        """What interceptors did to an emit, with each interception in the form of an emit."""
        depth, later = self.emits[index][1], range(index + 1, len(self.emits))
        end = next((n for n in later if self.emits[n][1] <= depth), len(self.emits))
        start, stop = (bisect_right(self.interceptions, n, key=itemgetter(2)) for n in (index, end))
        inside = self.interceptions[start:stop]
        own = [(site, 0, "", values) for site, level, _, values in inside if level == depth]
        return self._replace(emits=own)

    def interception_lines(self, index: int) -> list[str]:
        own, lines = self.interceptions_of(index), []
        for number in range(len(own.emits)):
            site, result = own.site(number), ""
            if site.word == "replaced":
                result = f" with {own.message(number)}"
            elif site.word == "answered":
                result = f" with {shown(own.fields(number).get(''), self.show_node)}"
            elif site.word == "redirected":
                result = f" to {shown(own.fields(number).get('address'), self.show_node)}"
            lines.append(printable(f"{site.sender} {site.word} it{result}"))
        return lines

    def causes(self, index: int) -> list[str]:
        """Lines for an emit and the emits that it is inside, each after its last few siblings."""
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
            for place, line in enumerate([self.sending(n), *self.interception_lines(n)])
        ]


def first_difference(
    recorded: FrameEmits, replayed: FrameEmits, required: int, allows_more: bool
) -> tuple[int, str]:
    """How many emits match, and a report on the first that does not, if there is one.

    The replay must have the first `required` emits. `allows_more` lets it go on past the last.
    """
    index = 0
    for old, new in zip(recorded.emits, replayed.emits, strict=False):
        is_equal = old[2:] == new[2:] and recorded.site(index).name == replayed.site(index).name
        if not is_equal and not _emits_match(recorded, index, replayed, index):
            return index, _report(recorded, replayed, index)
        index += 1
    is_short = index < min(required, len(recorded.emits))
    is_long = index < len(replayed.emits) and not allows_more
    return index, _report(recorded, replayed, index) if is_short or is_long else ""


def interception_difference(
    recorded: FrameEmits, replayed: FrameEmits, matched: int, follows: bool
) -> tuple[int, str]:
    """The first matched emit that interceptors treated differently, and a report, or else "".

    `follows` says that this report comes after another.
    """
    if [each[1:] for each in recorded.interceptions] == [
        each[1:] for each in replayed.interceptions
    ]:
        return matched, ""
    for index in range(matched):
        old, new = recorded.interceptions_of(index), replayed.interceptions_of(index)
        if first_difference(old, new, sys.maxsize, False)[1]:
            was = "; ".join(recorded.interception_lines(index)) or "nothing"
            now = "; ".join(replayed.interception_lines(index)) or "nothing"
            start = "In that frame, listeners" if follows else "listeners"
            heading = f"{start} treat {replayed.sending(index)} otherwise."
            return index, f"{heading}\n  recorded: {was}\n  now:      {now}"
    return matched, ""


def differing_label(recorded: FrameEmits, replayed: FrameEmits, index: int) -> str:
    """The label of the node of the emit that does not match, or else of its nearest cause's."""
    kind = _kind_of_difference(recorded, replayed, index)
    is_short = len(replayed.emits) < len(recorded.emits)
    # If one orc's message is missing, the next orc's takes its place and seems to differ.
    is_missing = kind == "is missing" or (kind == "differs" and is_short)
    deepest = sys.maxsize
    for _, depth, address, _ in (recorded if is_missing else replayed).emits[index::-1]:
        if depth < deepest and address and isinstance(address, str):
            return address
        deepest = min(deepest, depth)
    return ""


def _emits_match(recorded: FrameEmits, old: int, replayed: FrameEmits, new: int) -> bool:
    return (
        old < len(recorded.emits)
        and new < len(replayed.emits)
        and recorded.site(old).name == replayed.site(new).name
        and same(recorded.emits[old][2], replayed.emits[new][2], recorded.is_equivalent)
        and same(*_shared_fields(recorded, old, replayed, new), recorded.is_equivalent)
    )


def _shared_fields(
    recorded: FrameEmits, old: int, replayed: FrameEmits, new: int
) -> tuple[Any, Any]:
    """The fields that both emits' classes have. A replay must survive a class's new field."""
    changed = set(recorded.site(old).fields) ^ set(replayed.site(new).fields)
    first, second = (
        {name: each[name] for name in each if name not in changed}
        for each in (recorded.fields(old), replayed.fields(new))
    )
    return first, second


def same(old: Any, new: Any, is_equivalent: Equivalence | None = None) -> bool:
    if old == new:
        return True
    if isinstance(old, dict) and isinstance(new, dict):
        if old.keys() == new.keys() == {ITEMS} and isinstance(old[ITEMS], list):
            return _same_items(old[ITEMS], new[ITEMS], is_equivalent)
        return old.keys() == new.keys() and all(
            same(old[key], new[key], is_equivalent) for key in new
        )
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(same, old, new, [is_equivalent] * len(old)))
    if type(old) is type(new) is float:
        return _is_close(old, new)
    return is_equivalent is not None and is_equivalent(old, new)


def _is_close(old: float, new: float) -> bool:
    """Processors differ in the last digits, and the engine's numbers have only about seven."""
    error = 2e-6 if list(array("f", (old, new))) == [old, new] and abs(old) < 1e4 else 1e-13
    return isclose(old, new, rel_tol=error, abs_tol=error) or (isnan(old) and isnan(new))


def _same_items(old: list[Any], new: list[Any], is_equivalent: Equivalence | None) -> bool:
    rest = list(old)
    return all(remove_match(rest, item, is_equivalent) for item in new) and not rest


def remove_match(
    items: list[Any], wanted: object, is_equivalent: Equivalence | None = None
) -> bool:
    """Remove the first item that is the same as `wanted`. Returns whether there was one."""
    for index, item in enumerate(items):
        if same(item, wanted, is_equivalent):
            del items[index]
            return True
    return False


def _narrow_down(name: str, old: Any, new: Any, recorded: FrameEmits) -> tuple[str, Any, Any]:
    """Narrows a difference down, to the item of a long list or the field of a dataclass."""
    keys: Any = ()
    if type(old) is type(new) is dict and old.keys() == new.keys():
        if ITEMS in old:
            return _narrow_down(name, old[ITEMS], new[ITEMS], recorded)
        if CLASS in old and old[CLASS] == new[CLASS]:
            keys = old
    elif type(old) is type(new) is list and len(old) == len(new) > 4:
        keys = range(len(old))
    for key in keys:
        if not same(old[key], new[key], recorded.is_equivalent):
            step = f"[{key}]" if type(key) is int else f".{key}"
            return _narrow_down(name + step, old[key], new[key], recorded)
    return name, old, new


def _report(recorded: FrameEmits, replayed: FrameEmits, index: int) -> str:
    """The report on the first emit that does not match."""
    what = _kind_of_difference(recorded, replayed, index)
    old, new = (
        side.sending(index) if index < len(side.emits) else "no more messages"
        for side in (recorded, replayed)
    )
    lines = [f"message {index + 1:,} {what}.", f"  recorded: {old}", f"  now:      {new}"]
    if what == "differs" and recorded.site(index).name == replayed.site(index).name:
        lines += map(printable, _field_differences(recorded, replayed, index))
    is_missing = what == "is missing"
    causes = (recorded if is_missing else replayed).causes(index)
    if len(causes) > 1:
        lines += [f"Its causes{', as recorded' * is_missing}:", *causes]
    return "\n".join(lines)


def _kind_of_difference(recorded: FrameEmits, replayed: FrameEmits, index: int) -> str:
    """Whether the emit is missing, is extra or differs, going by the emits that follow it."""
    if index >= len(replayed.emits):
        return "is missing"
    if index >= len(recorded.emits):
        return "is extra"
    is_same_class = recorded.site(index).name == replayed.site(index).name
    later = range(index + 1, index + (2 if is_same_class else 200))
    # Among messages of one class, a shift by one explains nothing unless the counts differ.
    may_be_missing = len(replayed.emits) < len(recorded.emits) or not is_same_class
    may_be_extra = len(replayed.emits) > len(recorded.emits) or not is_same_class
    if may_be_missing and any(_emits_match(recorded, n, replayed, index) for n in later):
        return "is missing"
    if may_be_extra and any(_emits_match(recorded, index, replayed, n) for n in later):
        return "is extra"
    return "differs"


def _field_differences(recorded: FrameEmits, replayed: FrameEmits, index: int) -> Iterator[str]:
    if not same(recorded.emits[index][2], replayed.emits[index][2], recorded.is_equivalent):
        yield f"  the address was {recorded.address(index)}, and is now {replayed.address(index)}"
    old, new = _shared_fields(recorded, index, replayed, index)
    for name in old | new:
        if not same(old.get(name), new.get(name), recorded.is_equivalent):
            part, *values = _narrow_down(name or "it", old.get(name), new.get(name), recorded)
            was, now = (shown(value, replayed.show_node)[:200] for value in values)
            yield f"  {part} was {was}, and is now {now}"


def print_report(report: object) -> None:
    """Print in any encoding, without changing the settings of a stream that the game uses too."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(str(report).encode(encoding, "backslashreplace").decode(encoding), flush=True)
