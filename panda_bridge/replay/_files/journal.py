"""One replay's copies of the files that its game changes, in a folder of its own.

This file is also run as a script, by a guard process that outlives the game, since a replay may
end in a crash or a kill. So this file imports only the standard library.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ABSENT, FOLDER, LINK = "absent", "folder", "link to "
_FILE_TIME_RESOLUTION = 2  # seconds


def state_of(path: Path) -> str:
    """ABSENT, FOLDER, a link with its target, or what tells one version of a file from another."""
    if path.is_symlink():
        return LINK + os.readlink(path)
    if not path.is_file():
        return FOLDER if path.exists() else ABSENT
    if is_too_large_to_hash(path):
        return f"{path.stat().st_size} bytes at {path.stat().st_mtime_ns}"
    return hashlib.sha256(path.read_bytes()).hexdigest()


def is_too_large_to_hash(path: Path) -> bool:
    """A large file is known by its size and time, since a game may reopen a log in each frame."""
    return path.is_file() and path.stat().st_size > 2**20


def name_of_copy(path: Path) -> str:
    return hashlib.sha256(os.fsencode(os.path.normcase(path))).hexdigest()[:32]


def try_lock(descriptor: int) -> bool:
    """This kind of lock ends with its process, and a forked worker does not inherit it."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            os.lockf(descriptor, os.F_TLOCK, 1)
    except OSError:
        return False
    return True


class FileChange(NamedTuple):
    original: str
    # The states in which the game may have left the file. Empty while the game has the file open.
    expected: list[str]


class Journal:
    """The folder has a `lock`, a list of `changes`, and a copy of each file in that list."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.lock_file, self.changes_file = folder, folder / "lock", folder / "changes"

    def copy_of(self, path: Path) -> Path:
        """While the copy exists, other replays keep away from the path."""
        return self.folder / name_of_copy(path)

    def write(self, path: Path, change: FileChange) -> None:
        with self.changes_file.open("a", encoding="ascii") as file:
            file.write(json.dumps([str(path), *change]) + "\n")

    def put_back_all(self) -> tuple[dict[Path, FileChange], list[OSError]]:
        """Returns the changes that could not be undone, which stay in the journal, and why."""
        changes, failed, errors = {}, {}, []
        # A kill may have cut the last line short.
        with suppress(FileNotFoundError, ValueError):
            for line in self.changes_file.read_text(encoding="ascii").splitlines():
                name, *change = json.loads(line)
                changes[Path(name)] = FileChange(*change)
        # Remove the new paths, children first. Then restore the old paths, parents first.
        new = sorted((path for path in changes if changes[path].original == ABSENT), reverse=True)
        for path in [*new, *sorted(changes.keys() - new)]:
            try:
                if self.copy_of(path).exists():
                    self.put_back(path, changes[path])
            except OSError as error:
                failed[path] = changes[path]
                errors.append(error)
        if not failed:
            self.changes_file.write_bytes(b"")
        return failed, errors

    def put_back(self, path: Path, change: FileChange) -> None:
        """Restore the file, unless another program has changed it since the game did."""
        copy, state = self.copy_of(path), state_of(path)
        if state in change.expected or (not change.expected and not self._changed_after_game(path)):
            _restore(path, change.original, copy)
        elif change.original not in (ABSENT, FOLDER, state):
            spare = self.folder.with_name(f"{self.folder.name}-{copy.name[:8]}-{path.name}")
            os.replace(copy, spare)
            _warn(f"Another program has changed {path}, so it stays. The earlier file is {spare}.")
        copy.unlink(missing_ok=True)

    def _changed_after_game(self, path: Path) -> bool:
        """The game's end is known because the guard touches the lock file while the game lives."""
        end = max(each.stat().st_mtime for each in (self.lock_file, self.changes_file))
        return path.exists() and path.stat().st_mtime > end + _FILE_TIME_RESOLUTION

    def finish_if_abandoned(self) -> bool:
        """Put the files back, and remove the folder. Returns False while the replay still runs."""
        # Another process may have finished this journal.
        with suppress(FileNotFoundError):
            with self.lock_file.open("r+b") as lock:
                if not try_lock(lock.fileno()):
                    return False
                _, errors = self.put_back_all()
            for error in errors:
                _warn(f"A file was not put back, and its copy is in {self.folder}: {error}")
            if not errors:
                shutil.rmtree(self.folder, ignore_errors=True)
        return True


def _restore(path: Path, original: str, copy: Path) -> None:
    """Give `path` its `original` state again."""
    # The restored file is a new file, so a stream that the game still has open cannot spoil it.
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    elif original == FOLDER or (original == ABSENT and any(path.iterdir())):
        return
    else:
        path.rmdir()
    if original != ABSENT:
        path.parent.mkdir(parents=True, exist_ok=True)
        if original == FOLDER:
            path.mkdir()
        elif original.startswith(LINK):
            path.symlink_to(original.removeprefix(LINK))
        else:
            shutil.copy2(copy, path)


def _warn(text: str) -> None:
    # The terminal may have been closed.
    with suppress(OSError):
        print(text, file=sys.stderr)


if __name__ == "__main__":
    journal = Journal(Path(sys.argv[1]))
    while not journal.finish_if_abandoned():
        with suppress(OSError):
            os.utime(journal.lock_file)
        time.sleep(0.02)
