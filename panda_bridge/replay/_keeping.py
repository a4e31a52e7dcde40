"""Puts back the files that a replayed game writes, replaces or deletes.

Each is copied just before it is first touched. This file is also run as a script, by a process
that outlives the game, since a replay may end in the crash that was recorded.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from threading import RLock
from typing import Any
from urllib.parse import unquote, urlsplit

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# For each of Python's audit events: where its paths are, and where the folders' descriptors.
_EVENTS: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {
    "open": ((0,), ()),
    "os.truncate": ((0,), ()),
    "sqlite3.connect": ((0,), ()),
    "os.remove": ((0,), (1,)),
    "os.rmdir": ((0,), (1,)),
    "os.mkdir": ((0,), (2,)),
    "os.rename": ((0, 1), (2, 3)),
    "os.link": ((1,), (3,)),
    "os.symlink": ((1,), (2,)),
    "shutil.rmtree": ((0,), (1,)),
    "shutil.copyfile": ((1,), ()),
    "_winapi.CopyFile2": ((1,), ()),
}
_keepers: list[Keeper] = []
_is_hooked = False


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not _keepers:
        return
    if event == "open" and not args[2] & _WRITING:
        if isinstance(args[0], str | os.PathLike) and len(read := _keepers[-1].read) < 10_000:
            read.add(os.fsdecode(args[0]))
    else:
        paths, folders = _EVENTS[event]
        if all(args[place] in (None, -1) for place in folders):
            for place in paths:
                if isinstance(args[place], str | bytes | os.PathLike):
                    for name in _files_meant(event, os.fsdecode(args[place])):
                        _keepers[0].keep(event, name)


def _files_meant(event: str, name: str) -> list[str]:
    if event != "sqlite3.connect":
        return [name]
    if name.startswith("file:"):
        name = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(urlsplit(name).path))
    return [name + end for end in ("", "-wal", "-shm", "-journal") if name and name != ":memory:"]


class Keeper:
    """Of several, the oldest does the work."""

    def __init__(self) -> None:
        global _is_hooked
        self._folder: Path | None = None
        self._guard: subprocess.Popen[bytes] | None = None
        self._kept: set[Path] = set()
        self.read: set[str] = set()  # the names that have been opened for reading
        self._lock, self._is_busy = RLock(), False
        if not _is_hooked:  # no hook can be taken out again
            _is_hooked = True
            sys.addaudithook(_audit)
        _keepers.append(self)

    @staticmethod
    def keep_for_the_engine(name: str) -> None:
        if _keepers:
            _keepers[0].keep("open", name)

    def keep(self, event: str, name: str) -> None:
        with self._lock:
            if self._is_busy or "__pycache__" in name:
                return
            self._is_busy = True
            try:
                path = Path(name).absolute()
                follows = event in ("open", "os.truncate", "sqlite3.connect", "shutil.copyfile")
                path = path.resolve() if follows else path.parent.resolve() / path.name
                if path not in self._kept and self._kept.isdisjoint(path.parents):
                    self._copy(event, path)
            finally:
                self._is_busy = False

    def _copy(self, event: str, path: Path) -> None:
        is_there, is_folder = os.path.lexists(path), path.is_dir() and not path.is_symlink()
        moves_folders = event in ("os.rmdir", "os.rename", "shutil.rmtree")
        if is_there and (
            event == "os.mkdir" or not (moves_folders if is_folder else path.is_file())
        ):
            return  # a device, or a call that will fail
        copy = self._begin() / str(len(self._kept))
        if is_folder:
            shutil.copytree(path, copy, symlinks=True)
        elif is_there:
            shutil.copy2(path, copy, follow_symlinks=False)
        self._kept.add(path)
        with (copy.parent / "list").open("a", encoding="ascii") as listing:
            print(json.dumps(str(path)), file=listing)

    def _begin(self) -> Path:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="dxmessaging-kept-"))
            if not getattr(sys, "frozen", False):
                command = [sys.executable, "-I", "-S", __file__, str(self._folder)]
                self._guard = subprocess.Popen(command, stdin=subprocess.PIPE)
        return self._folder

    def read_and_changed_since(self, moment: float) -> list[str]:
        """Files that a recording which began then may have found otherwise."""
        changed = []
        for name in sorted(self.read):
            with suppress(OSError, ValueError):
                is_code = name.endswith((".py", ".pyc")) or name.startswith(("/proc/", "/sys/"))
                if not is_code and os.path.isfile(name) and os.path.getmtime(name) > moment:
                    changed.append(name)
        return changed

    def put_back(self) -> None:
        """For now. What is written from here until the process ends is put back then."""
        with self._lock:
            self._is_busy = True
            try:
                if self._folder is not None:
                    _put_back(self._folder)
            finally:
                self._is_busy = False

    def close(self) -> None:
        if self in _keepers:
            _keepers.remove(self)
            if self._guard is not None:
                self._guard.communicate()
            elif self._folder is not None and _put_back(self._folder):
                shutil.rmtree(self._folder)


def _put_back(folder: Path) -> bool:
    lines, is_whole = [], True
    with suppress(FileNotFoundError):
        lines = (folder / "list").read_text(encoding="ascii").splitlines()
    for number, line in reversed([*enumerate(lines)]):
        path, copy = Path(json.loads(line)), folder / str(number)
        try:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            elif path.is_symlink() or copy.is_symlink() or not copy.is_file():
                path.unlink(missing_ok=True)
            if copy.is_dir() and not copy.is_symlink():
                shutil.copytree(copy, path, symlinks=True)
            elif os.path.lexists(copy):
                shutil.copy2(copy, path, follow_symlinks=False)
        except OSError as error:
            is_whole = False
            print(f"{path} could not be put back from {copy}: {error}", file=sys.stderr)
    return is_whole


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdin.buffer.read()  # until the game's process closes it, or ends
    if _put_back(kept := Path(sys.argv[1])):
        shutil.rmtree(kept)
