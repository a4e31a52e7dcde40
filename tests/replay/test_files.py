import gc
import os
import struct
import sys
import zlib
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from panda_bridge.replay import ReplayDifference, ReplayError, record, replay
from panda_bridge.replay._stored.file import _MAGIC, RecordReader
from pytest_dxmessaging._headless import step
from tests.replay.conftest import new_game
from tests.replay.game import Blow
from tests.replay.test_replaying import replayed

GOOD = (Path(__file__).parent / "version-1.replay").read_bytes()
NEWER = (Path(__file__).parent / "version-2.replay").read_bytes()
START = _MAGIC + struct.pack("<I", 1)


def block(packed, size, frames=0):
    head = struct.pack("<IIII", len(packed), size, frames, zlib.crc32(packed))
    return head + struct.pack("<I", zlib.crc32(head)) + packed


def file_of(records, start=START):
    plain = msgspec.msgpack.encode(records)
    return start + block(zlib.compress(plain), len(plain))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "a.replay"


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"", "is not a replay"),
        (b"print('hello')\n" * 9, "is not a replay"),
        (GOOD.replace(b"\r\n", b"\n", 1), "is not a replay"),
        (_MAGIC + struct.pack("<I", 3), "format 3.*upgrade"),
        (GOOD[:30], "cut short before its first frame"),
        (START + block(b"x", 2**31), "over 32 MB, the limit"),
        (START + block(b"x", 2**25) * 3000, "over 64 GB, the limit"),
        (START + block(zlib.compress(bytes(10**8)), 50), "another size"),
        (file_of([[3, ""]]), "has no start"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_at_once(path, data, text):
    path.write_bytes(data)
    with pytest.raises(ReplayError, match=text):
        replay(path)


def test_a_missing_file_and_a_folder(tmp_path):
    for name, text in (("none", "No such file"), (".", "not a file")):
        with pytest.raises(ReplayError, match=text):
            replay(tmp_path / name)


@given(st.integers(0, len(GOOD) - 1), st.integers(1, 255))
def test_any_changed_byte_is_found_before_the_game_starts(path, place, bits):
    path.write_bytes(GOOD[:place] + bytes([GOOD[place] ^ bits]) + GOOD[place + 1 :])
    with pytest.raises(ReplayError):
        RecordReader(path)


values = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2**40) | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=6,
)


@settings(max_examples=settings().max_examples // 5)
@given(st.lists(st.integers(0, 999), min_size=2, max_size=7), values, st.booleans())
def test_wrong_records_under_right_checks_give_only_our_errors(path, route, value, is_newer):
    path.write_bytes(good := NEWER if is_newer else GOOD)
    records = holder = msgspec.msgpack.decode(msgspec.msgpack.encode(list(RecordReader(path))))
    for choice in route:
        parent, key = (
            holder,
            list(holder if type(holder) is dict else range(len(holder)))[choice % len(holder)],
        )
        if not isinstance(holder := parent[key], list | dict) or not holder:
            break
    parent[key] = value
    path.write_bytes(file_of(records, good[: len(START)]))
    try:
        assert replayed(path)[0].frames < len(records)
    except (ReplayError, ReplayDifference) as error:
        assert all(line.isprintable() for line in str(error).split("\n"))


@pytest.mark.parametrize("tail", [b"half a block", bytes(4096)], ids=["a kill", "a power cut"])
@pytest.mark.parametrize("lost", [0, 9])
def test_a_file_plays_as_far_as_it_is_whole(recorded, tmp_path, tail, lost):
    def play(scene, hands):
        hands.tap("space")
        hands.press("space")
        data = (tmp_path / "a.replay").read_bytes()
        (tmp_path / "killed").write_bytes(
            data[: len(data) - lost] + tail[: 3 if lost and any(tail) else None]
        )

    recorded(play)
    playing, heard = replayed(tmp_path / "killed")
    assert playing.frames == 3 - bool(lost) and "cut short" in str(playing)
    assert len(heard.of(Blow)) == 2 - bool(lost)


def test_recording_destroys_no_file(tmp_path):
    (game := tmp_path / "game.py").write_text("precious")
    for file in (game, tmp_path, tmp_path / "no" / "folder"):
        with pytest.raises(ReplayError, match=r"not a replay|Cannot record"):
            record(file)
    (old := tmp_path / "bug.replay").write_bytes(GOOD)
    for _ in range(2):
        (recorder := record(old)).close()
    assert game.read_text() == "precious" and (tmp_path / "bug.1.replay").read_bytes() == GOOD
    assert RecordReader(old).frames == 0 and "bug.2.replay" in str(recorder)


@pytest.mark.skipif(os.name != "posix", reason="it limits the size of files")
def test_a_full_disk_is_reported_with_what_was_written(tmp_path):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with new_game(), record(file := tmp_path / "a") as recorder:
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (6000, limits[1]))
            step(200)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert 5 < recorder.frames == RecordReader(file).frames < 200 and "cannot be written" in str(
        recorder
    )


def test_memory_stays_flat_while_recording(recorded):
    """SOAK_FRAMES=216000 is an hour of play."""
    frames, marks = int(os.environ.get("SOAK_FRAMES", 4000)), []

    def play(scene, hands):
        hands.press("d")
        for _ in range(4):
            step(frames // 4)
            gc.collect()
            marks.append(sys.getallocatedblocks())

    recorded(play)
    print("blocks:", marks)
    assert marks[-1] - marks[0] < 500
