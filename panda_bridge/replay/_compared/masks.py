"""Masks the parts of a text that are secret, or that differ from run to run by chance."""

from __future__ import annotations

import builtins
import re
from collections.abc import Callable

AN_ID = "<id>"
_MAY_BE_AN_ID = re.compile(r"(?<=at )0x\w{6,}|(?<![A-Za-z0-9_])pg\d+|[0-9a-fA-F]{7,}")
_LONG_WORD = re.compile(r"[0-9A-Za-z]{12,}")


class Masks:
    def __init__(self) -> None:
        self.ids: set[int] = set()
        self._secrets: list[str] = []

    def watch_ids(self) -> Callable[[], None]:
        """Add each result of `id()` to `ids`, until the returned function is called.

        A memory address cannot be told from any other number by its digits alone.
        """
        original, note = builtins.id, self.ids.add

        def id(thing: object, /) -> int:
            note(address := original(thing))
            return address

        builtins.id = id
        return lambda: setattr(builtins, "id", original)

    def hide(self, secret: str) -> None:
        if secret and secret not in self._secrets:
            self._secrets.append(secret)
            # The longest comes first, since one secret may begin with another.
            self._secrets.sort(key=len, reverse=True)

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = _LONG_WORD.sub(
                lambda word: "<hidden>" if word[0] in secret else word[0],  # noqa: B023
                text.replace(secret, "<hidden>"),
            )
        if not text.isascii():
            text = text.encode(errors="backslashreplace").decode()
        return _MAY_BE_AN_ID.sub(self._mask_word, text)

    def _mask_word(self, match: re.Match[str]) -> str:
        word = match[0]
        # The engine gives each widget a running number, as in pg12.
        if word.startswith("pg"):
            return "pg"
        if word.startswith("0x") or (len(word) <= 16 and int(word, 16) in self.ids):
            return AN_ID
        return re.sub(r"\d{7,19}", lambda n: AN_ID if int(n[0]) in self.ids else n[0], word)
