"""Backs up the files that the game changes through Python, mostly by Python's audit events."""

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

from .._inputs.calls import install_stand_ins
from .backups import BACKUPS
from .journal import ABSENT, FOLDER, LINK, is_too_large_to_hash, state_of

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# For each event, the indices of the arguments that are descriptors of folders. A name relative to a
# descriptor cannot be followed. `shutil.rmtree` uses such names, so rmtree's own event is used.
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
    _add_audit_hook()
    BACKUPS.acquire()
    undo.callback(BACKUPS.release)
    # Like the original, a staticmethod is never bound to an instance.
    stand_ins = {_real_open: staticmethod(_open), _real_dbm_open: _dbm_open}
    install_stand_ins(stand_ins, [builtins, io, dbm], undo)
    _files_read.clear()
    return _files_read


@cache
def _add_audit_hook() -> None:
    """This runs only once, since an audit hook cannot be removed."""
    sys.addaudithook(_audit)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _EVENTS and BACKUPS.users and not isinstance(args[0], int):
        with BACKUPS.unwatched() as is_the_games_call:
            if is_the_games_call and all(args[place] in (None, -1) for place in _EVENTS[event]):
                if event in ("open", "sqlite3.connect"):
                    _note_reading(os.fsdecode(args[0]), args[2] if event == "open" else os.O_RDWR)
                for path, result in _changes_by(event, args):
                    BACKUPS.before_change(path, result)


def _note_reading(name: str, flags: int) -> None:
    """Only a file's first use counts: a file that the game wrote first explains no difference."""
    is_code = name.endswith((".py", ".pyc")) or name.startswith(("/proc/", "/sys/"))
    if is_code or (flags & os.O_APPEND and flags & os.O_WRONLY) or len(_files_read) >= _MOST_READS:
        return
    if is_input := not flags & (os.O_WRONLY | os.O_TRUNC):
        BACKUPS.wait_for_others(Path(name).resolve())
    modified = os.path.getmtime(name) if is_input and os.path.isfile(name) else 0
    _files_read.setdefault(os.path.realpath(name), modified)


def _changes_by(event: str, args: tuple[Any, ...]) -> Iterator[tuple[Path, str | None]]:
    """Each path that a call changes, and its state afterwards. None while it is being written."""
    name = os.fsdecode(args[0])
    if event == "os.truncate" or (event == "open" and args[2] & _WRITING):
        yield Path(name).resolve(), None
    elif event == "sqlite3.connect":
        yield from ((path, None) for path in _database_files(name))
    elif event == "os.utime":
        # `shutil.copy2` sets the time of a file that it has written.
        if BACKUPS.has_changed(path := Path(name).resolve()) and is_too_large_to_hash(path):
            yield path, None
    elif event == "os.mkdir" and not os.path.lexists(name):
        yield _unfollowed(name), FOLDER
    elif event == "os.remove" or (event == "os.rmdir" and len([*islice(_tree(name), 2)]) == 1):
        yield _unfollowed(name), ABSENT
    elif event == "shutil.rmtree":
        yield from ((path, ABSENT) for path in _tree(name))
    elif event == "os.symlink":
        yield _unfollowed(args[1]), LINK + name
    elif event in ("os.link", "_winapi.CopyFile2"):
        yield _unfollowed(args[1]), state_of(Path(name).resolve())
    elif event == "os.rename":
        yield from _changes_by_renaming(name, args[1])


def _database_files(name: str) -> list[Path]:
    if name in ("", ":memory:"):
        return []
    if name.startswith("file:"):
        name = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(urlsplit(name).path))
    return [Path(name + end).resolve() for end in ("", "-wal", "-shm", "-journal")]


def _changes_by_renaming(old: str, new: Any) -> Iterator[tuple[Path, str | None]]:
    for path in _tree(old):
        moved = _unfollowed(new) / path.relative_to(_unfollowed(old))
        yield moved, None if BACKUPS.is_open(path) else state_of(path)
        yield path, None if BACKUPS.is_open(path) else ABSENT


def _unfollowed(name: Any) -> Path:
    """The absolute path. For a link, that is the link's own path and not its target's."""
    path = Path(os.path.abspath(os.fsdecode(name)))
    return path.parent.resolve() / path.name


def _tree(name: str) -> Iterator[Path]:
    yield (top := _unfollowed(name))
    if not top.is_symlink():
        yield from top.rglob("*")


def _dbm_open(file: Any, *args: Any, **kwargs: Any) -> Any:
    """`shelve` opens its files by `dbm`, whose compiled forms raise no audit event."""
    with BACKUPS.unwatched():
        for end in ("", ".db", ".dir", ".pag") if BACKUPS.users else ():
            BACKUPS.before_change(Path(os.fsdecode(file) + end).resolve())
    return _real_dbm_open(file, *args, **kwargs)


@wraps(_real_open)
def _open(file: Any, mode: Any = "r", *args: Any, **kwargs: Any) -> Any:
    """No audit event tells of a closing, so each stream that can write gets its own `close`."""
    try:
        stream = _real_open(file, mode, *args, **kwargs)
    except OSError:
        if BACKUPS.users and not isinstance(file, int) and {*mode} & {*"wxa+"}:
            BACKUPS.stream_opened(Path(os.fsdecode(file)).resolve())()
        raise
    if BACKUPS.users and stream.writable():
        buffer = getattr(stream, "buffer", stream)
        raw = getattr(buffer, "raw", buffer)
        # The reference is weak, so that a stream which the game just drops is still closed at once.
        weak_raw, note_closed = ref(raw), BACKUPS.stream_opened(raw.fileno())

        def close() -> None:
            if (raw := weak_raw()) is not None:
                del raw.close
                raw.close()
            note_closed()

        raw.close = close
    return stream
