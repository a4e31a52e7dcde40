"""Tells the keeper of what the game does to files through Python, mostly by its audit events."""

from __future__ import annotations

import builtins
import dbm
import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, wraps
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from weakref import ref

from .._inputs.calls import put_in_place
from .journal import ABSENT, FOLDER, LINK, is_known_by_its_time, state_of
from .keeper import KEEPER

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# For each event, the places of its arguments that are descriptors of folders. A name that is
# relative to one cannot be followed. `shutil.rmtree` uses such names, so its own event stands in.
_EVENTS: dict[str, tuple[int, ...]] = {
    "open": (),
    "os.truncate": (),
    "os.utime": (3,),
    "sqlite3.connect": (),
    "os.remove": (1,),
    "os.rmdir": (1,),
    "os.mkdir": (2,),
    "os.rename": (2, 3),
    "os.link": (2, 3),
    "os.symlink": (2,),
    "shutil.rmtree": (1,),
    "_winapi.CopyFile2": (),
}
_MOST_READS = 10_000
_files_read: dict[str, float] = {}
_real_open, _real_dbm_open = io.open, dbm.open


def watch_python_files(undo: ExitStack) -> dict[str, float]:
    """Returns a dict that fills with the files which the game reads, and when each was modified."""
    _add_the_hook()
    KEEPER.acquire()
    undo.callback(KEEPER.release)
    # Like the original, a staticmethod is never bound to an instance.
    stand_ins = {_real_open: staticmethod(_open), _real_dbm_open: _dbm_open}
    put_in_place(stand_ins, [builtins, io, dbm], undo)
    _files_read.clear()
    return _files_read


@cache
def _add_the_hook() -> None:
    sys.addaudithook(_audit)  # once, since no hook can be taken out again


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _EVENTS and KEEPER.users and not isinstance(args[0], int):
        with KEEPER.unwatched() as is_the_games_call:
            if is_the_games_call and all(args[place] in (None, -1) for place in _EVENTS[event]):
                if event in ("open", "sqlite3.connect"):
                    _note_reading(os.fsdecode(args[0]), args[2] if event == "open" else os.O_RDWR)
                for path, result in _changes_by(event, args):
                    KEEPER.before_change(path, result)


def _note_reading(name: str, flags: int) -> None:
    """Only a file's first use counts: one that the game has written itself explains nothing."""
    is_code = name.endswith((".py", ".pyc")) or name.startswith(("/proc/", "/sys/"))
    if is_code or (flags & os.O_APPEND and flags & os.O_WRONLY) or len(_files_read) >= _MOST_READS:
        return
    if is_input := not flags & (os.O_WRONLY | os.O_TRUNC):
        KEEPER.wait_for_others(Path(name).resolve())
    modified = os.path.getmtime(name) if is_input and os.path.isfile(name) else 0
    _files_read.setdefault(os.path.realpath(name), modified)


def _changes_by(event: str, args: tuple[Any, ...]) -> Iterator[tuple[Path, str | None]]:
    """Each path that a call changes, and its state afterwards. None while it is being written."""
    name = os.fsdecode(args[0])
    if event == "os.truncate" or (event == "open" and args[2] & _WRITING):
        yield Path(name).resolve(), None
    elif event == "sqlite3.connect" and name not in ("", ":memory:"):
        if name.startswith("file:"):
            name = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(urlsplit(name).path))
        yield from ((Path(name + end).resolve(), None) for end in ("", "-wal", "-shm", "-journal"))
    elif event == "os.utime" and KEEPER.has_changed(path := Path(name).resolve()):
        yield from [(path, None)] if is_known_by_its_time(path) else ()  # as `shutil.copy2` does
    elif event == "os.mkdir" and not os.path.lexists(name):
        yield _entry(name), FOLDER
    elif event == "os.remove" or (event == "os.rmdir" and len([*islice(_tree(name), 2)]) == 1):
        yield _entry(name), ABSENT
    elif event == "shutil.rmtree":
        yield from ((path, ABSENT) for path in _tree(name))
    elif event == "os.symlink":
        yield _entry(args[1]), LINK + name
    elif event in ("os.link", "_winapi.CopyFile2"):
        yield _entry(args[1]), state_of(Path(name).resolve())
    elif event == "os.rename":
        for path in _tree(name):
            moved = _entry(args[1]) / path.relative_to(_entry(name))
            yield moved, None if KEEPER.is_open(path) else state_of(path)
            yield path, None if KEEPER.is_open(path) else ABSENT


def _entry(name: Any) -> Path:
    """The path itself, and not where it leads if it is a link."""
    path = Path(os.path.abspath(os.fsdecode(name)))
    return path.parent.resolve() / path.name


def _tree(name: str) -> Iterator[Path]:
    yield (top := _entry(name))
    if not top.is_symlink():
        yield from top.rglob("*")


def _dbm_open(file: Any, *args: Any, **kwargs: Any) -> Any:
    """Behind `shelve`. Its compiled forms raise no audit event."""
    with KEEPER.unwatched():
        for end in ("", ".db", ".dir", ".pag") if KEEPER.users else ():
            KEEPER.before_change(Path(os.fsdecode(file) + end).resolve())
    return _real_dbm_open(file, *args, **kwargs)


@wraps(_real_open)
def _open(file: Any, mode: Any = "r", *args: Any, **kwargs: Any) -> Any:
    """No audit event tells of a closing, so each stream that can write gets its own `close`."""
    try:
        stream = _real_open(file, mode, *args, **kwargs)
    except OSError:
        if KEEPER.users and not isinstance(file, int) and {*mode} & {*"wxa+"}:
            KEEPER.stream_opened(Path(os.fsdecode(file)).resolve())()
        raise
    if KEEPER.users and stream.writable():
        buffer = getattr(stream, "buffer", stream)
        raw = getattr(buffer, "raw", buffer)
        # Weakly, so that a stream which the game just drops is still closed at once.
        weak_raw, note_closed = ref(raw), KEEPER.stream_opened(raw.fileno())

        def close() -> None:
            if (raw := weak_raw()) is not None:
                del raw.close
                raw.close()
            note_closed()

        raw.close = close
    return stream
