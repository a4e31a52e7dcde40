"""The replay file: checked blocks of one compressed stream of records."""

from __future__ import annotations

import struct
import zlib
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from threading import Event, Lock, Thread
from typing import BinaryIO

import msgspec

from ._errors import ReplayError
from ._records import Before, Record

_MAGIC, _VERSION = b"\x89dxreplay\r\n\x1a\n", 1
_HEAD = struct.Struct("<IIII")  # a block's size, its unpacked size, the frames so far, its CRC
_WORD = struct.Struct("<I")
LARGEST_BLOCK, LARGEST_FILE = 32 * 2**20, 64 * 2**30  # unpacked
_SECONDS_BETWEEN_WRITES = 0.25
_FULL = 2**20


class Writer:
    """A thread writes, so that a game that hangs and is killed still leaves its last frames."""

    def __init__(self, path: Path) -> None:
        try:
            if path.exists() and not (path.is_file() and _start_of(path) in (b"", _MAGIC)):
                raise ReplayError(f"{path} exists and is not a replay. Choose another name.")
            self._file = path.open("wb")
        except OSError as error:
            raise ReplayError(f"Cannot record to {path}: {error.strerror}.") from None
        self.problem = ""
        self._file.write(_MAGIC + _WORD.pack(_VERSION))
        self._encode, self._packer = msgspec.msgpack.Encoder().encode, zlib.compressobj(4)
        self._waiting: deque[tuple[bytes, int]] = deque()
        self._frames = self._total = self._written = 0
        self._lock, self._closed = Lock(), Event()
        self._thread = Thread(target=self._keep_writing, name="replay writer", daemon=True)
        self._thread.start()

    def add(self, record: Record) -> None:
        data = self._encode(record)
        self._frames += type(record) is Before
        if len(data) > LARGEST_BLOCK - _FULL - 16:
            self.problem = f"one frame's messages take over {LARGEST_BLOCK // 2**20 - 1} MB"
        elif self._total + len(data) > LARGEST_FILE * 0.99:
            self.problem = "the file has reached its greatest size"
        else:
            self._total += len(data)
            self._waiting.append((data, self._frames))
            if self._total - self._written > 8 * _FULL:
                self.flush()

    def _keep_writing(self) -> None:
        while not self._closed.wait(_SECONDS_BETWEEN_WRITES):
            self.flush()

    def flush(self) -> None:
        with self._lock:
            while self._waiting:
                parts, size = [], 0
                while self._waiting and size < _FULL:
                    data, frames = self._waiting.popleft()
                    parts.append(msgspec.Raw(data))
                    size += len(data)
                self._written += size
                self._write(msgspec.msgpack.encode(parts), frames)

    def _write(self, plain: bytes, frames: int) -> None:
        packed = self._packer.compress(plain) + self._packer.flush(zlib.Z_SYNC_FLUSH)
        head = _HEAD.pack(len(packed), len(plain), frames, zlib.crc32(packed))
        try:
            if not self._file.closed:
                self._file.write(head + _WORD.pack(zlib.crc32(head)) + packed)
                self._file.flush()
        except OSError as error:
            self.problem = f"the file cannot be written: {error.strerror}"
            self._file.raw.close()  # what followed a gap would read as damage

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self.flush()
        self._file.close()


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(_MAGIC))


class Reader:
    """Checks the whole file at once, and then holds one block at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.frames = total = 0
        for _, size, frames in self._blocks():
            self.frames, total = frames, total + size
            if total > LARGEST_FILE:
                raise ReplayError(f"{path} unpacks to over {LARGEST_FILE // 2**30} GB, the limit.")

    def damaged(self, how: object) -> ReplayError:
        return ReplayError(f"{self.path} is damaged: {how}. Get a new copy of it.")

    def _blocks(self) -> Iterator[tuple[bytes, int, int]]:
        try:
            if self.path.exists() and not self.path.is_file():
                raise ReplayError(f"{self.path} is not a file. Name a replay.")
            with self.path.open("rb") as file:
                self._check_version(file)
                while len(head := file.read(_HEAD.size + 4)) == _HEAD.size + 4:
                    length, size, frames, crc = _HEAD.unpack_from(head)
                    if head[-4:] != _WORD.pack(zlib.crc32(head[:-4])):
                        raise self.damaged(f"a check fails at byte {file.tell():,}")
                    if max(size, length // 2) > LARGEST_BLOCK:
                        raise ReplayError(
                            f"{self.path} has a block of over {LARGEST_BLOCK // 2**20} MB, the "
                            "limit. No recording makes that."
                        )
                    if len(packed := file.read(length)) < length:
                        return
                    if zlib.crc32(packed) != crc:
                        raise self.damaged(f"a check fails at byte {file.tell():,}")
                    yield packed, size, frames
        except OSError as error:
            raise ReplayError(f"Cannot read {self.path}: {error.strerror}.") from None

    def _check_version(self, file: BinaryIO) -> None:
        if file.read(len(_MAGIC)) != _MAGIC or len(word := file.read(4)) < 4:
            raise ReplayError(f"{self.path} is not a replay. Make one with `dxmessaging record`.")
        if (version := _WORD.unpack(word)[0]) != _VERSION:
            raise ReplayError(
                f"{self.path} is of format {version}, and this release reads format {_VERSION}. "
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
