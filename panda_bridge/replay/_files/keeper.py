"""Copies each file just before the game first changes it, and notes how the game leaves it."""

from __future__ import annotations

import os
import secrets
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import RLock

from panda3d.core import Filename

from .._compared.differences import say
from .._errors import ReplayError
from . import journal
from .journal import ABSENT, FOLDER, LINK, Change, Journal, name_of_copy, state_of, try_lock

LONGEST_WAIT = 120  # seconds, for another replay that has changed the same file


class Keeper:
    """A process has one, `KEEPER`, which keeps files while it has any user."""

    def __init__(self) -> None:
        self.users = 0
        self._journal: Journal | None = None
        self._changes: dict[Path, Change] = {}
        self._open_streams: Counter[object] = Counter()  # by the identity of their file
        self._lock, self._is_busy = RLock(), False

    def acquire(self) -> None:
        with self.unwatched():
            self._finish_abandoned_journals()
        self.users += 1

    def release(self) -> None:
        self.users -= 1
        if self.users == 0:
            self.put_back()

    @contextmanager
    def unwatched(self) -> Iterator[bool]:
        """For the keeper's own use of files. Gives False inside another such block."""
        with self._lock:
            was_busy, self._is_busy = self._is_busy, True
            try:
                yield not was_busy
            finally:
                self._is_busy = was_busy

    def before_change(self, path: Path, result: str | None = None) -> None:
        """`result` is the state that the call gives. With none, the game is opening the file."""
        if "__pycache__" in path.parts or not _can_be_kept(path, is_opened=result is None):
            return
        state, change = state_of(path), self._changes.get(path)
        if state == result:
            return
        self._journal = self._journal or self._begin()
        if change and change.expected and state not in change.expected:
            # Another program has changed the file, so its version is now the one to put back.
            self._journal.put_back(path, change)
            change = None
        if change is None:
            self._claim(path, copy := self._journal.copy_of(path))
            state = state_of(path)  # which the replay that had the claim has put back
            if state not in (ABSENT, FOLDER) and not state.startswith(LINK):
                shutil.copy2(path, copy)
        # The call may fail, so both states count as the game's.
        expected = [] if result is None else [state, result]
        self._note(self._journal, path, Change(change.original if change else state, expected))

    def has_changed(self, path: Path) -> bool:
        return path in self._changes

    def is_open(self, path: Path) -> bool:
        return path in self._changes and not self._changes[path].expected

    def stream_opened(self, file: Path | int) -> Callable[[], None]:
        """Returns what to call when the stream has closed. Later changes are another program's."""
        identity = _identity_of(file)
        self._open_streams[identity] += 1

        def closed() -> None:
            with self.unwatched():
                self._open_streams[identity] -= 1
                if self._journal is None or self._open_streams[identity]:
                    return
                for path, change in self._changes.items():
                    if not change.expected and _identity_of(path) == identity:
                        self._note(self._journal, path, Change(change.original, [state_of(path)]))

        return closed

    def _note(self, journal: Journal, path: Path, change: Change) -> None:
        self._changes[path] = change
        journal.write(path, change)

    def _begin(self) -> Journal:
        """Make the journal, and start the guard that finishes it if this process cannot."""
        # Not by `tempfile`, whose first use writes a file while it holds a lock.
        new = Journal(_home() / f"replay-{secrets.token_hex(6)}")
        new.folder.mkdir(parents=True)
        try_lock(os.open(new.lock_file, os.O_RDWR | os.O_CREAT))  # until the process ends
        new.changes_file.touch()  # only now, or another replay would take it for abandoned
        if not getattr(sys, "frozen", False):  # a frozen game has no Python to run the guard with
            # With a session or a console of its own, it outlives a closed terminal.
            guard = subprocess.Popen(
                [sys.executable, "-I", "-S", journal.__file__, new.folder],
                stdin=subprocess.DEVNULL,
                cwd=_home(),
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            guard.returncode = 0  # or Python would warn that nobody waits for it
        return new

    def _claim(self, path: Path, copy: Path) -> None:
        """Make the copy's file, at a moment when no other replay has one for that path."""
        copy.touch()
        while self._is_claimed_elsewhere(path):
            copy.unlink()
            time.sleep(secrets.randbelow(50) / 1000)  # so that two which claim at once take turns
            self.wait_for_others(path)
            copy.touch()

    def _is_claimed_elsewhere(self, path: Path) -> bool:
        own = self._journal and self._journal.folder
        return any(copy.parent != own for copy in _home().glob(f"*/{name_of_copy(path)}"))

    def wait_for_others(self, path: Path) -> None:
        """Until each other replay that has changed the file has put it back."""
        if not self._is_claimed_elsewhere(path):
            return
        say(f"Waiting for another replay, which has changed {path}.")
        deadline = time.monotonic() + LONGEST_WAIT
        while self._is_claimed_elsewhere(path):
            if time.monotonic() > deadline:
                raise ReplayError(f"Another replay has changed {path}. Let that one end first.")
            time.sleep(0.05)
            self._finish_abandoned_journals()

    def _finish_abandoned_journals(self) -> None:
        """Those whose guard was killed too, as by a power cut."""
        for changes in [*_home().glob("*/changes")]:
            if self._journal is None or changes.parent != self._journal.folder:
                Journal(changes.parent).finish_if_abandoned()

    def put_back(self) -> None:
        """Windows refuses for a file that is still open. The guard does that one, at the end."""
        with self.unwatched():
            if self._journal is not None:
                os.utime(self._journal.lock_file)
                self._changes, _ = self._journal.put_back_all()


def _can_be_kept(path: Path, is_opened: bool) -> bool:
    """Not a device or a pipe, nor a folder in which the game opens a temporary file."""
    try:
        return not is_opened if path.is_dir() else path.is_file() or not path.exists()
    except OSError:  # such as a screenshot's comment, which is too long for a name
        return False


def _home() -> Path:
    """Not the temporary folder, which other users can write to and a restart may empty."""
    return Path(Filename.get_user_appdata_directory(), "dxmessaging", "kept")


def _identity_of(file: Path | int) -> object:
    """What a file keeps through a renaming."""
    with suppress(OSError):
        status = os.stat(file)
        return status.st_dev, status.st_ino
    return file


KEEPER = Keeper()
if hasattr(os, "register_at_fork"):  # a forked worker counts as another program
    os.register_at_fork(after_in_child=lambda: Keeper.__init__(KEEPER))
