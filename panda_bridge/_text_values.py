"""Converts a level's tag, or text typed in the inspector, to a field's type.

Mistakes raise ValueError, with the fix.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections import abc
from collections.abc import Callable
from decimal import Decimal
from difflib import get_close_matches
from enum import EnumType
from math import isinf
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from panda3d.core import LVecBase4f, NodePath

from dxmessaging._for_bridge import is_vector, number_count

LONGEST_VALUE = 65_536

_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?", re.ASCII)
_HEX_COLOUR = re.compile(r"#([0-9a-fA-F]{6}(?:[0-9a-fA-F]{2})?|[0-9a-fA-F]{3})")
_DECIMAL_COMMA = re.compile(r"\d,\d")
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_COLLECTIONS = (list, tuple, set, frozenset, abc.Sequence)


def suggest(word: str, choices: abc.Collection[str], noun: str) -> str:
    """A hint that names the closest choice or, if none is close, all the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(word[:100].casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"The {noun} are: {', '.join(choices) or 'none'}."


def fold(name: str) -> str:
    """A name without its case, spaces and dashes, which people vary as they type."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", name).casefold()


def split_items(text: str, words: bool) -> list[str]:
    """The items of a list, as typed or as an exporter prints one. `words` splits at spaces too."""
    text = text.strip()
    if text[:1] + text[-1:] in ("[]", "()"):
        if (items := _printed_list(text)) is not None:
            return items
        text = text[1:-1]
    parts = re.split(r"[,;\s]" if words else r"[,;\r\n]", text)
    return [_unquoted(part) for part in parts if part.strip()]


def parse_printed(text: str) -> object:
    """panda3d-gltf stores a value as Python prints it. This parses literals, and runs nothing."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text.strip())
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None


def _printed_list(text: str) -> list[str] | None:
    value = parse_printed(text)
    return [str(item) for item in value] if isinstance(value, list | tuple) else None


def _pointer_name(text: str) -> str | None:
    """The name in what Blender writes for a pointer to an object."""
    value = parse_printed(text) if text.lstrip().startswith("{") else None
    if not isinstance(value, dict) or set(value) != {"name", "type"}:
        return None
    if value["type"] != "Object":
        raise ValueError(f"It points at a {value['type']}. Point at an object.")
    return str(value["name"])


def _by_value_or_position(text: str, annotation: Any) -> str:
    """In a property group Blender stores a choice as a number, which is usually its position."""
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        return text
    is_literal = get_origin(annotation) is Literal
    choices = list(get_args(annotation) if is_literal else annotation)
    if int(text) >= len(choices):
        return text
    at_position = choices[int(text)]
    for choice in choices:
        if choice is not at_position and (choice if is_literal else choice.value) == int(text):
            raise ValueError(
                f"{text} could be the value of {choice!r} or the position of {at_position!r}. "
                "Number the choices from 0 in both Blender and Python, or set it by name."
            )
    return str(at_position) if is_literal else str(at_position.name)


def _unquoted(text: str) -> str:
    text = text.strip()
    quoted = text[:1] + text[-1:] in ("''", '""', "\u201c\u201d", "\u2018\u2019") and len(text) > 1
    return text[1:-1].strip() if quoted else text


def _trimmed(text: str) -> str:
    return _unquoted(text.strip().rstrip(";"))


def _split_numbers(text: str) -> list[str]:
    if _DECIMAL_COMMA.search(text) and re.search(r"\d\s*;\s*[-+.\d]|\d\s+[-+.\d]", text):
        raise ValueError(f"{text!r} may have decimal commas. Write 1.5, and separate with ', '.")
    return split_items(text, words=True)


def _decimal(text: str) -> Decimal:
    word = _trimmed(text).replace("\u2212", "-")
    if len(word) > 400 or not _NUMBER.fullmatch(word):
        fix = "Use a decimal point, and no thousands separator." if "," in word else ""
        raise ValueError(
            f"{text[:80]!r} is not a number. {fix or 'Write it in digits, such as 25.'}"
        )
    return Decimal(word)


def _to_int(text: str) -> int:
    number = _decimal(text)
    if number != number.to_integral_value():
        raise ValueError(f"{text!r} is not a whole number. Round it, or make the field a float.")
    return int(number)


def _to_float(text: str) -> float:
    number = float(_decimal(text))
    if isinf(number):
        raise ValueError(f"{text!r} is too large. Write a smaller number.")
    return number


def _to_bool(text: str) -> bool:
    word = _trimmed(text).casefold()
    if word in _BOOLEANS:
        return _BOOLEANS[word]
    if _NUMBER.fullmatch(word) and Decimal(word) in (0, 1):
        return Decimal(word) == 1
    raise ValueError(f"{text[:80]!r} is neither true nor false. Write true or false.")


def _comparable(word: str) -> object:
    return Decimal(word) if _NUMBER.fullmatch(word) else fold(word)


def _choose(text: str, choices: list[tuple[str, object]]) -> object:
    word = _trimmed(text)
    for same in (lambda name: name == word, lambda name: _comparable(name) == _comparable(word)):
        found = list(dict.fromkeys(value for name, value in choices if same(name)))
        if len(found) == 1:
            return found[0]
        if found:
            raise ValueError(
                f"{word!r} could be {' or '.join(map(str, found))}. Spell one exactly."
            )
    names = list({value: name for name, value in reversed(choices)}.values())[::-1]
    raise ValueError(f"{word[:80]!r} is not a choice. {suggest(word, names, 'choices')}")


def _is_choice(annotation: Any) -> bool:
    return get_origin(annotation) is Literal or isinstance(annotation, EnumType)


def _to_choice(text: str, annotation: Any) -> object:
    if get_origin(annotation) is Literal:
        return _choose(text, [(str(value), value) for value in get_args(annotation)])
    choices = list(annotation.__members__.items())
    choices += [(f"{annotation.__name__}.{name}", member) for name, member in choices]
    return _choose(text, choices + [(str(member.value), member) for member in annotation])


def _to_vector(text: str, cls: Any) -> object:
    size = number_count(cls)
    is_colour = cls is LVecBase4f  # LColor is another name for this class.
    if is_colour and (digits := _HEX_COLOUR.fullmatch(_trimmed(text))):
        code = digits[1] if len(digits[1]) > 3 else "".join(digit * 2 for digit in digits[1])
        numbers = [byte / 255 for byte in bytes.fromhex(code)]
    else:
        convert = _to_int if cls.__name__.endswith("i") else _to_float
        numbers = [convert(item) for item in _split_numbers(text)]
    if is_colour and len(numbers) == 3:
        numbers.append(1.0)
    if len(numbers) != size:
        example = "'1 0.5 0' or '#ff8000'" if is_colour else repr(" ".join("1234"[:size]))
        raise ValueError(f"{text[:80]!r} is not {size} numbers. Write it like {example}.")
    if any(abs(number) >= (2**31 if isinstance(number, int) else 3e38) for number in numbers):
        raise ValueError(f"{text[:80]!r} is too large. Write smaller numbers.")
    return cls(*numbers)


def _is_vector(annotation: Any) -> bool:
    return isinstance(annotation, type) and is_vector(annotation)


_PLAIN: dict[object, Callable[[str], object]] = {
    int: _to_int,
    float: _to_float,
    bool: _to_bool,
    str: str.strip,
    Any: str,
}


class InGroup(str):
    """The text of a value in a property group, where Blender writes a choice as a number."""


class TagConverter:
    """Reads text as an annotation calls for."""

    def __init__(self, find_node: Callable[[str, bool], NodePath]) -> None:
        self._find_node = find_node

    def convert(self, text: str, annotation: Any) -> object:
        if len(text) > LONGEST_VALUE:
            raise ValueError(f"A value may have {LONGEST_VALUE:,} characters, not {len(text):,}.")
        return self._read(text, annotation, type(text) is InGroup)

    def _read(self, text: str, annotation: Any, in_group: bool) -> object:
        origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if hasattr(annotation, "__supertype__"):
            return self._read(text, annotation.__supertype__, in_group)
        if origin in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
            is_empty_pointer = text == "{}" and NodePath in arguments
            if is_empty_pointer or _trimmed(text).casefold() in ("", "none", "null"):
                return None
            return self._read(text, next(a for a in arguments if a is not NoneType), in_group)
        if origin in _COLLECTIONS:
            return self._read_collection(text, origin, arguments, in_group)
        if _is_choice(annotation):
            choice = _by_value_or_position(text, annotation) if in_group else text
            return _to_choice(choice, annotation)
        return self._read_single(text, annotation)

    def _read_collection(
        self, text: str, origin: Any, arguments: tuple[Any, ...], in_group: bool
    ) -> object:
        item_type = arguments[0] if arguments else str
        items = _split_for(text, item_type)
        has_fixed_length = origin is tuple and arguments and arguments[-1] is not ...
        types = arguments if has_fixed_length else (item_type,) * len(items)
        if len(items) != len(types):
            raise ValueError(f"{text[:80]!r} is not {len(types)} values with commas between.")
        collect = tuple if origin is abc.Sequence else origin
        return collect(self._read(*each, in_group) for each in zip(items, types, strict=True))

    def _read_single(self, text: str, annotation: Any) -> object:
        name = _pointer_name(text)
        if annotation is NodePath:
            return self._find_node(_trimmed(text) if name is None else name, name is not None)
        if name is not None:
            raise ValueError("It points at an object. Annotate the field as a NodePath.")
        if annotation in _PLAIN:
            return _PLAIN[annotation](text)
        if _is_vector(annotation):
            return _to_vector(text, annotation)
        raise ValueError(
            f"A tag cannot give a {getattr(annotation, '__name__', annotation)}. Annotate the "
            "field as a number, bool, str, Enum, vector, LColor, NodePath, or a list of one."
        )


def _split_for(text: str, item_type: Any) -> list[str]:
    """The items of a list. What separates them depends on their type."""
    if text.lstrip().startswith("{") and _pointer_name(text) is not None:
        return [text]
    if item_type in (int, float, bool):
        return _split_numbers(text)
    if _is_vector(item_type) or (get_origin(item_type) or item_type) in _COLLECTIONS:
        if (items := _printed_list(text.strip())) and not _NUMBER.fullmatch(items[0]):
            return items
        if text.strip() in ("", "[]", "()"):
            return []
        if re.fullmatch(r"[\s,;()\[\]]*", _BRACKETED.sub("", text)):
            return _BRACKETED.findall(text)
        if "#" in text:
            return split_items(text, words=True)
        return [part for part in re.split(";" if ";" in text else "\n", text) if part.strip()]
    return split_items(text, words=False)
