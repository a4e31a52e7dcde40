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

from .._compared.differences import print_report
from .._errors import ReplayError
from . import journal
from .journal import ABSENT, FOLDER, LINK, FileChange, Journal, name_of_copy, state_of, try_lock

# How many seconds to wait for another replay that has changed the same file.
LONGEST_WAIT = 120


class FileBackups:
    """A process has one instance, `BACKUPS`, which backs files up while it has any user."""

    def __init__(self) -> None:
        self.users = 0
        self._journal: Journal | None = None
        self._changes: dict[Path, FileChange] = {}
        self._streams_by_file: Counter[object] = Counter()
        self._lock, self._is_unwatched = RLock(), False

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
        """Marks this class's own use of files. Gives False inside another such block."""
        with self._lock:
            was_unwatched, self._is_unwatched = self._is_unwatched, True
            try:
                yield not was_unwatched
            finally:
                self._is_unwatched = was_unwatched

    def before_change(self, path: Path, result: str | None = None) -> None:
        """Back up `path`. `result` is its state after the call, or None if the game opens it."""
        if "__pycache__" in path.parts or not _can_be_backed_up(path, is_opened=result is None):
            return
        state, change = state_of(path), self._changes.get(path)
        if state == result:
            return
        self._journal = self._journal or self._start_journal()
        if change and change.expected and state not in change.expected:
            # Another program has changed the file, so its version is now the one to put back.
            self._journal.put_back(path, change)
            change = None
        if change is None:
            self._claim(path, copy := self._journal.copy_of(path))
            # A replay that held the claim until now has put the file back.
            state = state_of(path)
            if state not in (ABSENT, FOLDER) and not state.startswith(LINK):
                shutil.copy2(path, copy)
        # The call may fail, so both states count as the game's.
        expected = [] if result is None else [state, result]
        self._note(self._journal, path, FileChange(change.original if change else state, expected))

    def has_changed(self, path: Path) -> bool:
        return path in self._changes

    def is_open(self, path: Path) -> bool:
        return path in self._changes and not self._changes[path].expected

    def stream_opened(self, file: Path | int) -> Callable[[], None]:
        """Returns a function to call at the closing, after which a change is another program's."""
        identity = _identity_of(file)
        self._streams_by_file[identity] += 1

        def closed() -> None:
            with self.unwatched():
                self._streams_by_file[identity] -= 1
                if self._journal is None or self._streams_by_file[identity]:
                    return
                for path, change in self._changes.items():
                    if not change.expected and _identity_of(path) == identity:
                        self._note(
                            self._journal, path, FileChange(change.original, [state_of(path)])
                        )

        return closed

    def _note(self, journal: Journal, path: Path, change: FileChange) -> None:
        self._changes[path] = change
        journal.write(path, change)

    def _start_journal(self) -> Journal:
        """Make the journal, and start a guard process that puts the files back after a crash."""
        # `tempfile` is avoided, because its first use writes a file while it holds a lock.
        new = Journal(_backup_folder() / f"replay-{secrets.token_hex(6)}")
        new.folder.mkdir(parents=True)
        # The lock lasts until the process ends. It comes before the list of changes, or another
        # replay would take the journal for abandoned.
        try_lock(os.open(new.lock_file, os.O_RDWR | os.O_CREAT))
        new.changes_file.touch()
        # A frozen game has no Python to run the guard with.
        if not getattr(sys, "frozen", False):
            # With a session or a console of its own, the guard outlives a closed terminal.
            guard = subprocess.Popen(
                [sys.executable, "-I", "-S", journal.__file__, new.folder],
                stdin=subprocess.DEVNULL,
                cwd=_backup_folder(),
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            # Without a return code, Python would warn that nobody waits for the guard.
            guard.returncode = 0
        return new

    def _claim(self, path: Path, copy: Path) -> None:
        """Create the empty `copy`, at a moment when no other replay has a copy of `path`."""
        copy.touch()
        while self._is_claimed_elsewhere(path):
            copy.unlink()
            # The wait is random, so that two replays which claim at once take turns.
            time.sleep(secrets.randbelow(50) / 1000)
            self.wait_for_others(path)
            copy.touch()

    def _is_claimed_elsewhere(self, path: Path) -> bool:
        own = self._journal and self._journal.folder
        return any(copy.parent != own for copy in _backup_folder().glob(f"*/{name_of_copy(path)}"))

    def wait_for_others(self, path: Path) -> None:
        """Wait until each other replay that has changed the file has put it back."""
        if not self._is_claimed_elsewhere(path):
            return
        print_report(f"Waiting for another replay, which has changed {path}.")
        deadline = time.monotonic() + LONGEST_WAIT
        while self._is_claimed_elsewhere(path):
            if time.monotonic() > deadline:
                raise ReplayError(f"Another replay has changed {path}. Let that one end first.")
            time.sleep(0.05)
            self._finish_abandoned_journals()

    def _finish_abandoned_journals(self) -> None:
        """Put back the files of each replay whose guard was killed too, as by a power cut."""
        for changes in [*_backup_folder().glob("*/changes")]:
            if self._journal is None or changes.parent != self._journal.folder:
                Journal(changes.parent).finish_if_abandoned()

    def put_back(self) -> None:
        """Windows refuses to replace an open file. The guard puts such a file back at the end."""
        with self.unwatched():
            if self._journal is not None:
                os.utime(self._journal.lock_file)
                self._changes, _ = self._journal.put_back_all()


def _can_be_backed_up(path: Path, is_opened: bool) -> bool:
    """False for a device, a pipe, or a folder in which the game opens a temporary file."""
    try:
        return not is_opened if path.is_dir() else path.is_file() or not path.exists()
    except OSError:
        # An argument such as a screenshot's comment may be too long for a file's name.
        return False


def _backup_folder() -> Path:
    """The temporary folder will not do: other users can write there, and a restart empties it."""
    return Path(Filename.get_user_appdata_directory(), "dxmessaging", "kept")


def _identity_of(file: Path | int) -> object:
    """A key for a file that stays the same when the file is renamed."""
    with suppress(OSError):
        status = os.stat(file)
        return status.st_dev, status.st_ino
    return file


BACKUPS = FileBackups()
if hasattr(os, "register_at_fork"):
    # A forked worker counts as another program.
    os.register_at_fork(after_in_child=lambda: FileBackups.__init__(BACKUPS))
