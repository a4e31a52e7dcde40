from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum

import attrs
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panda3d.core import LColor, LPoint3d, LVecBase2i, Quat, Vec3

from dxmessaging import AddressError, UntargetedMessage
from dxmessaging.codec import Codec, CodecError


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


def test_what_is_refused():
    deep = Part(Team.RED)
    for _ in range(17):
        deep = Part(Team.RED, (deep,))
    for message, text in (
        (Everything(deep), "more than 32 deep"),
        (Everything(at=Vec3(0, float("inf"), 0)), "finite"),
        (Everything(at=(1, 2)), "3 numbers of a LVector3f"),
        (Everything(at=(1e300, 0, 0)), "too large"),
        (Everything(data=print), "is not data"),
    ):
        with pytest.raises(CodecError, match=text):
            Codec().encode(message)


@given(st.integers(0), st.binary(max_size=4), st.integers(0, 4))
def test_changed_bytes_give_a_message_or_our_error(place, new, cut):
    data = Codec().encode(FULL)
    data = data[: (place := place % len(data))] + new + data[place + cut :]
    with suppress(CodecError, AddressError):
        assert type(Codec().decode(Everything, data).at) is Vec3
