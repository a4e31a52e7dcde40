"""A saved game as bytes, and those in a file that is written whole or not at all."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import blake2b
from threading import get_ident
from typing import IO, Any, TypeAlias

import msgspec
from panda3d.core import Filename

from dxmessaging import MessagingError
from dxmessaging._for_bridge import Tap, brief
from dxmessaging.codec import Codec

from .format import FORMAT, Game, Outline

LARGEST = 256 * 2**20
File: TypeAlias = str | os.PathLike[str] | Filename | IO[bytes]
Migrate = Callable[[dict[str, Any], Any], dict[str, Any] | None]
NOT_SAVED = "The game was not saved, and an earlier save is as it was:"
NOT_LOADED = "The save was not loaded, and the game is as it was:"
_MOST_SHOWN = 50
_PLAIN = Codec(finite=False)


class SaveError(MessagingError):
    """A game cannot be saved, or a file cannot be loaded. `faults` has a line for each cause."""

    def __init__(self, headline: str, faults: Iterable[str] = ()) -> None:
        self.faults: list[str] = [*dict.fromkeys(faults)]
        lines = self.faults[:_MOST_SHOWN]
        if len(self.faults) > _MOST_SHOWN:
            lines.append(f"And {len(self.faults) - _MOST_SHOWN:,} more.")
        super().__init__("\n  ".join([headline, *lines]))


def path_of(file: File, method: str) -> str | None:
    """None for a file object."""
    if isinstance(file, Filename):
        return file.to_os_specific()
    if isinstance(file, str | os.PathLike):
        return os.path.expanduser(file)
    if not hasattr(file, method) or hasattr(file, "encoding"):
        raise TypeError(f"Expected a path, or a file opened in binary mode, not {brief(file)}.")
    return None


def digest_of(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()


def to_bytes(game: Game) -> bytes:
    try:
        data = msgspec.json.encode(game)
    except UnicodeEncodeError as error:
        fault = f"The text {error.object!a:.80} holds half of a character."
        raise SaveError(NOT_SAVED, [fault]) from None
    # A line for each spawn and component. Inside text, those quotes would have been escaped.
    data = data.replace(b'{"id":', b'\n{"id":').replace(b'{"class":', b'\n {"class":') + b"\n"
    if len(data) > LARGEST:
        raise SaveError(NOT_SAVED, [f"It would be over the limit of {LARGEST >> 20} MB."])
    return data


def write(file: Any, data: bytes) -> None:
    try:
        if (path := path_of(file, "write")) is None:
            while (written := file.write(data)) is not None and written < len(data):
                data = data[written:]  # a file with no buffer may take only a part
        else:
            _replace(os.path.realpath(path), data)
    except OSError as error:
        raise SaveError(NOT_SAVED, [f"{file} cannot be written: {error}."]) from error


def _replace(path: str, data: bytes) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    draft = f"{path}.part"
    try:
        with open(draft, "wb") as out:
            out.write(data)
            out.flush()
            os.fsync(out.fileno())
        _rename(draft, path)
    except BaseException:
        with suppress(OSError):
            os.remove(draft)
        raise


def _rename(draft: str, path: str) -> None:
    """Windows refuses while any program has either file open, as a virus scanner briefly does."""
    for seconds in (0.01, 0.02, 0.05, 0.1, 0.3, 0.5):
        with suppress(PermissionError):
            return os.replace(draft, path)
        time.sleep(seconds)
    os.replace(draft, path)


def read(file: Any, reduce: Callable[[bytes], bytes] = bytes) -> bytes:
    """What `reduce` keeps of the file, or why it cannot be read, is input to a recording."""
    path, causes = path_of(file, "read"), list[OSError]()

    def fetch() -> list[bytes | str]:
        try:
            if path is None:
                data: bytes = file.read(LARGEST + 1)
            elif os.path.getsize(path) > LARGEST:
                return [too_large]
            else:
                with open(path, "rb") as source:
                    data = source.read()
        except OSError as error:
            causes.append(error)
            return [f"{file} cannot be read: {error.strerror or error}."]
        try:
            return [too_large if len(data) > LARGEST else reduce(data)]
        except SaveError as error:
            return [*error.faults[:1]]

    too_large, tap = f"It is over the limit of {LARGEST >> 20} MB.", Tap.current
    if tap and tap.thread == get_ident():
        got, tap.has_read_a_save = tap.receive(fetch), True
    else:
        got = fetch()
    if len(got) == 1 and type(got[0]) is bytes:
        return got[0]
    fault = got[0] if got and type(got[0]) is str else "The recorded game read no save here."
    raise SaveError(NOT_LOADED, [fault]) from (causes[0] if causes else None)


def pack_summary(summary: object) -> object:
    try:
        return _PLAIN.pack(summary, Any, "The summary")
    except MessagingError as error:
        fix = "A summary is plain data: numbers, text, dates, and lists and dicts of those."
        raise SaveError(NOT_SAVED, [f"{error} {fix}"]) from None


def read_summary(file: File) -> Any:
    """The `summary` that a game was saved with, or None. It loads nothing, and needs no scene.

    Raises SaveError for a file that is missing, or is no saved game.
    """
    data = read(file, lambda whole: msgspec.json.encode(_outline_of(whole).summary))
    try:
        return _PLAIN.unpack(msgspec.json.decode(data), Any, "Its summary")
    except (MessagingError, msgspec.DecodeError) as error:
        raise SaveError(NOT_LOADED, [str(error)]) from None


def _outline_of(data: bytes) -> Outline | Game:
    """Quickly, unless an editor has saved the file in its own way, or it is damaged."""
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        if (outline := msgspec.json.decode(data, type=Outline)).format in (1, FORMAT):
            return outline
    return from_bytes(data, None)


def from_bytes(data: bytes, migrate: Migrate | None) -> Game:
    """Read a saved game, after the game's `migrate`. Raises SaveError with what is wrong."""
    # In one step, if nothing is to be changed or explained.
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        if migrate is None and (game := msgspec.json.decode(data, type=Game)).format in (1, FORMAT):
            return game
    try:
        plain = json.loads(data)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise SaveError(NOT_LOADED, [f"It is damaged at {place}: {error.msg}."]) from None
    except RecursionError:
        raise SaveError(NOT_LOADED, ["It is nested deeper than any saved game."]) from None
    except ValueError as error:
        raise SaveError(NOT_LOADED, [f"It is not JSON in UTF-8: {error}."]) from None
    number = plain.get("format") if type(plain) is dict else None
    if type(number) is not int or number < 1:
        raise SaveError(NOT_LOADED, ['It is not a saved game: its "format" is no whole number.'])
    if number > FORMAT:
        fault = f"It has format {number}, from a newer release than this, which reads {FORMAT}."
        raise SaveError(NOT_LOADED, [fault])
    if migrate is not None and (changed := migrate(plain, plain.get("version"))) is not None:
        plain = changed
    try:
        return msgspec.convert(plain, Game)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise SaveError(NOT_LOADED, [f"It is damaged: {error}."]) from None
