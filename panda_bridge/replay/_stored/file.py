"""The replay file: checked blocks of one compressed stream of records."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import BinaryIO

import msgspec

from .._errors import ReplayError
from .records import FrameInput, Record, Stop

_MAGIC, _VERSION = b"\x89dxreplay\r\n\x1a\n", 2
# A block's size, its unpacked size, the number of frames so far, and the block's CRC.
_HEAD = struct.Struct("<IIII")
_WORD = struct.Struct("<I")
# Both limits are on unpacked sizes.
LARGEST_BLOCK, LARGEST_FILE = 32 * 2**20, 64 * 2**30
# No whole block ends in this many zeros, so a file that does was cut short.
_FEWEST_ZEROS = 16


class RecordWriter:
    """Each flush hands a block to the operating system, so the block survives a game's crash."""

    def __init__(self, path: Path) -> None:
        """A replay that is already at `path` is renamed, to `earlier_file`."""
        self.earlier_file: Path | None = None
        try:
            if path.exists() and not (path.is_file() and _first_bytes_of(path) in (b"", _MAGIC)):
                raise ReplayError(f"{path} exists and is not a replay. Choose another name.")
            if path.exists() and path.stat().st_size:
                others = (path.with_suffix(f".{n}{path.suffix}") for n in count(1))
                self.earlier_file = path.rename(
                    next(other for other in others if not other.exists())
                )
            self._file = path.open("wb")
        except OSError as error:
            raise ReplayError(f"Cannot record to {path}: {error.strerror}.") from None
        self.problem = ""
        self.frames_written = 0
        self._file.write(_MAGIC + _WORD.pack(_VERSION))
        self._encode, self._packer = msgspec.msgpack.Encoder().encode, zlib.compressobj(1)
        self._waiting: list[Record] = []
        self._total = 0

    def add(self, record: Record) -> None:
        self._waiting.append(record)

    def flush(self) -> bool:
        """Write the waiting records as one block. On failure, set `problem` and return False."""
        records, self._waiting = self._waiting, []
        plain = self._encode(records)
        if len(plain) > LARGEST_BLOCK:
            self.problem = f"one frame takes over {LARGEST_BLOCK // 2**20} MB"
        elif self._total + len(plain) > LARGEST_FILE * 0.99 and type(records[-1]) is not Stop:
            self.problem = "the file has reached its greatest size"
        elif not self._file.closed:
            self._total += len(plain)
            return self._write(plain, self.frames_written + (type(records[-1]) is FrameInput))
        return False

    def _write(self, plain: bytes, frames: int) -> bool:
        packed = self._packer.compress(plain) + self._packer.flush(zlib.Z_SYNC_FLUSH)
        head = _HEAD.pack(len(packed), len(plain), frames, zlib.crc32(packed))
        try:
            self._file.write(head + _WORD.pack(zlib.crc32(head)) + packed)
            self._file.flush()
        except OSError as error:
            self.problem = f"the file cannot be written: {error.strerror}"
            # Write no more, since a block after a gap would read as damage.
            self._file.raw.close()
            return False
        self.frames_written = frames
        return True

    def close(self) -> None:
        self._file.close()


def _first_bytes_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(_MAGIC))


class RecordReader:
    """Checks the whole file at once, and then holds one block at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.frames = self.format = total = 0
        for _, size, frames in self._blocks():
            self.frames, total = frames, total + size
            if total > LARGEST_FILE:
                raise ReplayError(f"{path} unpacks to over {LARGEST_FILE // 2**30} GB, the limit.")

    def damaged(self, how: object) -> ReplayError:
        return ReplayError(f"{self.path} is damaged: {how}. Get a new copy of it.")

    def _blocks(self) -> Iterator[tuple[bytes, int, int]]:
        """Each whole block's packed data, its unpacked size, and the number of frames so far."""
        try:
            if self.path.exists() and not self.path.is_file():
                raise ReplayError(f"{self.path} is not a file. Name a replay.")
            with self.path.open("rb") as file:
                self._check_version(file)
                while len(head := file.read(_HEAD.size + 4)) == _HEAD.size + 4:
                    length, size, frames, crc = _HEAD.unpack_from(head)
                    if head[-4:] != _WORD.pack(zlib.crc32(head[:-4])):
                        return self._require_zeros(file, head)
                    if max(size, length // 2) > LARGEST_BLOCK:
                        raise ReplayError(
                            f"{self.path} has a block of over {LARGEST_BLOCK // 2**20} MB, the "
                            "limit. No recording makes that."
                        )
                    if len(packed := file.read(length)) < length:
                        return
                    if zlib.crc32(packed) != crc:
                        return self._require_zeros(file, packed)
                    yield packed, size, frames
        except OSError as error:
            raise ReplayError(f"Cannot read {self.path}: {error.strerror}.") from None

    def _require_zeros(self, file: BinaryIO, last: bytes) -> None:
        """After a power cut, a file may end in zeros where the disk had yet to be written."""
        place, zeros = file.tell(), len(last) - len(last.rstrip(b"\0"))
        while (more := file.read(2**20)) and not more.strip(b"\0"):
            zeros += len(more)
        if more or zeros < _FEWEST_ZEROS or last[-1:] != b"\0":
            raise self.damaged(f"a check fails at byte {place:,}")

    def _check_version(self, file: BinaryIO) -> None:
        if file.read(len(_MAGIC)) != _MAGIC or len(word := file.read(4)) < 4:
            raise ReplayError(f"{self.path} is not a replay. Make one with `dxmessaging record`.")
        self.format = _WORD.unpack(word)[0]
        if not 1 <= self.format <= _VERSION:
            raise ReplayError(
                f"{self.path} is of format {self.format}, and this release reads up to {_VERSION}. "
                "It is from a newer release, so upgrade dxmessaging, or it is damaged."
            )

    def __iter__(self) -> Iterator[Record]:
        unpacker = zlib.decompressobj()
        split = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode
        decode = msgspec.msgpack.Decoder(Record).decode
        for packed, size, _ in self._blocks():
            try:
                if len(plain := unpacker.decompress(packed, size + 1)) != size:
                    raise self.damaged("a block unpacks to another size than it states")
                yield from map(decode, split(plain))
            except (zlib.error, ValueError, RecursionError, TypeError) as error:
                raise self.damaged(error) from None
