from collections import OrderedDict, defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, is_dataclass, make_dataclass
from datetime import datetime, timedelta, tzinfo
from enum import Enum, Flag, IntEnum
from fractions import Fraction
from math import inf
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, Union

import attrs
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panda3d.core import LColor, LPoint3d, LVecBase2i, Point3, Quat, Vec3

from dxmessaging import AddressError, UntargetedMessage
from dxmessaging.codec import Codec, CodecError, shape_of


class Team(Enum):
    RED = "red"


@dataclass(frozen=True, slots=True)
class Part:
    team: Team
    parts: tuple["Part", ...] = ()


@dataclass
class Everything(UntargetedMessage):
    part: Part | None = None
    at: Vec3 = field(default_factory=Vec3)
    others: tuple[LColor, LPoint3d, LVecBase2i, Quat] | None = None
    table: dict[int, frozenset[str]] = field(default_factory=dict)
    data: bytes = b""


@attrs.frozen
class Attrs(UntargetedMessage):
    size: float


class Structured(msgspec.Struct, UntargetedMessage):
    size: float


class Signal(UntargetedMessage, Enum):
    GO = 1


FULL = Everything(
    Part(Team.RED, (Part(Team.RED),)),
    Vec3(0.1, 2, 3),
    (LColor(0.3), LPoint3d(1e200, 0.1, 0), LVecBase2i(1, 2), Quat()),
    {1: frozenset("aé")},
    b"\xcb\x7f\xf8",
)


@pytest.mark.parametrize("message", [FULL, Attrs(1.5), Structured(2), Signal.GO])
def test_what_goes_in_comes_out(message):
    again = Codec().decode(type(message), Codec().encode(message))
    assert again == message and type(again) is type(message)


def test_what_is_refused_is_named():
    deep = Part(Team.RED)
    for _ in range(17):
        deep = Part(Team.RED, (deep,))
    extra = Everything()
    extra.note = "unseen"
    for message, text in (
        (Everything(deep), "more than 32 deep"),
        (Everything(at=Vec3(0, float("inf"), 0)), "Everything.at .* finite"),
        (Everything(at=(1, 2, 3)), r"Everything.at holds \(1, 2, 3\), a tuple"),
        (Everything(Part(Team.RED, [])), "Everything.part.parts holds .*a list"),
        (Everything(table={1: frozenset([2])}), r"Everything.table\[1\]\[0\] holds 2"),
        (Everything(table={2**64: frozenset()}), "the limit is 64"),
        (extra, "Everything.note is not a field"),
        (holding(Any, print), "is not data"),
        (holding(Any, Part(Team.RED)), "Declare it"),
        (holding(int, True), "a bool"),
        (holding(Literal["a", Team.RED], "b"), "holds 'b'"),
        (holding(Annotated[int, msgspec.Meta(ge=0)], -1), "holds -1"),
        (holding(Annotated[list[int], msgspec.Meta(max_length=1)], [1, 2]), "declared as"),
        (holding(Stats, {"speed": 1}), "not a key"),
        (holding(Stats, {}), "lacks 'health'"),
        (holding(Stats, OrderedDict(health=1)), "plain dict"),
        (holding(datetime, datetime(2000, 1, 1, tzinfo=Summer())), "would come back changed"),
        (holding(Doubled, Doubled(1)), "through a descriptor"),
        (holding(Checked, Checked(1)), "would run again"),
        (holding(Failure, Failure(1)), "built-in type"),
    ):
        with pytest.raises(CodecError, match=text):
            Codec().encode(message)


class Summer(tzinfo):
    def utcoffset(self, moment):
        return timedelta(hours=1)


@dataclass
class Doubled:
    amount: int


Doubled.amount = property(
    lambda self: self._amount, lambda self, n: setattr(self, "_amount", 2 * n)
)


class Checked(msgspec.Struct):
    amount: int

    def __post_init__(self):
        self.amount *= 2


@dataclass
class Failure(Exception):
    code: int


def holding(hint, value):
    return make_dataclass("News", [("value", hint)], bases=(UntargetedMessage,))(value)


def read_back(message):
    return Codec().decode(type(message), Codec().encode(message))


@dataclass(frozen=True)
class Item:
    name: str


@dataclass(frozen=True, slots=True)
class Sword(Item):
    damage: int = 1


@dataclass
class Critical:
    amount: int

    def __post_init__(self):
        self.amount *= 2
        self.half = self.amount // 2


class Way(Enum):
    NORTH = (0, 1)
    SOUTH = object()


class Rank(IntEnum):
    ACE = 1


class Buffs(Flag):
    FAST, STRONG = 1, 2


class Cell(NamedTuple):
    x: int
    y: Any


class Stats(TypedDict):
    health: int


@attrs.frozen(cache_hash=True)
class Key:
    _secret: int


WORDS, WHOLE = st.text(max_size=3), st.integers(-(2**63), 2**64 - 1)
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
SMALL = st.floats(-1e6, 1e6)
ITEMS = st.builds(Item, WORDS) | st.builds(Sword, WORDS, WHOLE)
VECTORS = st.sampled_from([Vec3, Point3]).flatmap(lambda cls: st.builds(cls, SMALL, SMALL, SMALL))
KEYS = [
    (None, st.none()),
    (bool, st.booleans()),
    (int, WHOLE | st.just(Rank.ACE)),
    (str, WORDS),
    (bytes, st.binary(max_size=3)),
    (Vec3, VECTORS),
    (LVecBase2i, st.builds(LVecBase2i, st.integers(-9, 9), st.integers(-9, 9))),
    (Way, st.sampled_from(Way)),
    (Buffs, st.integers(0, 3).map(Buffs)),
    (Item, ITEMS),
    (Key, st.builds(Key, WHOLE)),
    (Cell, st.builds(Cell, WHOLE, st.tuples(WORDS))),
    (Literal["a", Team.RED], st.sampled_from(["a", Team.RED])),
    (Fraction, st.fractions()),
    (datetime, st.datetimes().map(lambda moment: moment.replace(fold=0))),
    (timedelta, st.timedeltas()),
]
LEAVES = [
    *KEYS,
    (float, FLOATS),
    (Critical, st.builds(Critical, st.integers(0, 99))),
    (Stats, st.builds(Stats, health=WHOLE)),
    (Structured, st.builds(Structured, FLOATS)),
]


def containing(inner):
    """Each is an annotation, and the values that it allows."""
    keys, few = st.sampled_from(KEYS), {"max_size": 3}

    def one_of_many(pair, key, other):
        (hint, values), (key_hint, keys) = pair, key
        lists, dicts = st.lists(values, **few), st.dictionaries(keys, values, **few)
        return st.sampled_from(
            [
                (list[hint], lists),
                (Sequence[hint], lists | lists.map(tuple)),
                (tuple[hint, ...], lists.map(tuple)),
                (tuple[hint, other[0]], st.tuples(values, other[1])),
                (deque[hint], lists.map(lambda items: deque(items, 5))),
                (set[key_hint], st.sets(keys, **few)),
                (dict[key_hint, hint], dicts | dicts.map(OrderedDict)),
                (dict[key_hint, hint], dicts.map(lambda items: defaultdict(list, items))),
                (Union[hint, other[0]], values | other[1]),  # noqa: UP007
                (Any, values),
                (list, lists),
                (dict, dicts),
            ]
        )

    return st.tuples(inner, keys, inner).flatmap(lambda three: one_of_many(*three))


def exactly(value):
    """Equal only if every class within is the same."""
    if isinstance(value, dict):
        return type(value), [exactly(pair) for pair in value.items()]
    if isinstance(value, set):
        return set, sorted(repr(exactly(item)) for item in value)
    if isinstance(value, list | tuple | deque):
        return type(value), getattr(value, "maxlen", 0), [*map(exactly, value)]
    if is_dataclass(value):
        return type(value), [exactly(getattr(value, n)) for n in dir(value) if n[0] != "_"]
    return type(value), value


SHAPES = st.recursive(st.sampled_from(LEAVES), containing, max_leaves=4)


@given(SHAPES.flatmap(lambda pair: st.tuples(st.just(pair[0]), pair[1])))
def test_any_value_of_any_type_comes_back_exactly(case):
    hint, value = case
    stored = Codec(stored=True).pack(value, hint)
    as_json = msgspec.json.decode(msgspec.json.encode(stored))
    assert exactly(Codec(stored=True).unpack(as_json, hint)) == exactly(value)
    try:
        again = read_back(holding(hint, value)).value
    except CodecError as error:
        assert "which its type does not name" in str(error)
    else:
        assert exactly(again) == exactly(value)


@given(SHAPES, SHAPES.flatmap(lambda pair: pair[1]))
def test_a_value_of_another_type_is_exact_or_loud(pair, value):
    with suppress(CodecError):
        again = read_back(holding(pair[0], value)).value
        assert again == value and (type(again) is type(value) or type(again) is float)


def test_an_int_stands_for_a_float_and_a_stored_value_may_be_outsize():
    assert type(read_back(holding(float, 3)).value) is float
    codec, value = Codec(finite=False, stored=True), [10**40, -inf, Vec3(inf, 0, 0)]
    assert codec.unpack(msgspec.json.decode(msgspec.json.encode(codec.pack(value)))) == value


def test_a_stored_class_may_gain_and_lose_fields_and_a_sent_one_may_not():
    data = {"Sword": {"name": "edge", "weight": 3}}
    assert Codec(stored=True).unpack(data, Item) == Sword("edge")
    with pytest.raises(CodecError, match="damage is missing"):
        Codec().unpack(data, Item)


def test_only_declared_classes_are_made_and_no_method_is_hidden():
    for data, hint in (
        ({"Critical": {"amount": 1}}, Item),
        ({f"{__name__}:Critical": {"amount": 1}}, Any),
        ({"Critical": {"amount": 1, "__post_init__": 0}}, Critical),
    ):
        with pytest.raises(CodecError):
            Codec().unpack(data, hint)


def test_enums_travel_by_name_and_a_protocol_knows_their_members():
    ours, theirs, more = (Enum("Act", names) for names in ("HIT HEAL", "HEAL HIT", "HIT HEAL RUN"))
    sent, heard, other = (holding(cls, cls.HIT) for cls in (ours, theirs, more))
    assert Codec().decode(type(heard), Codec().encode(sent)).value is theirs.HIT
    assert shape_of(type(sent)) == shape_of(type(heard)) != shape_of(type(other))


@given(st.integers(0), st.binary(max_size=4), st.integers(0, 4))
def test_changed_bytes_give_a_message_or_our_error(place, new, cut):
    data = Codec().encode(FULL)
    data = data[: (place := place % len(data))] + new + data[place + cut :]
    with suppress(CodecError, AddressError):
        assert type(Codec().decode(Everything, data).at) is Vec3
