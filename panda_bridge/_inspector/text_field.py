"""A line of text that is being typed, and the filter, which is one."""

from __future__ import annotations

from ..extension import ButtonChange


class TextField:
    def __init__(self, text: str = "") -> None:
        self.set(text)
        # A value is usually replaced whole, so the first character typed takes its place.
        self._is_untouched = bool(text)
        # Windows and macOS send some characters as two UTF-16 surrogates.
        self._surrogates = b""

    def set(self, text: str, cursor: int | None = None) -> None:
        self.text, self._cursor = text, len(text) if cursor is None else cursor
        self._is_untouched = False

    def type(self, change: ButtonChange) -> None:
        """Insert a character, delete one, or move the cursor."""
        (action, button, _), text, at = change, self.text, self._cursor
        moves = {"arrow_left": at - 1, "arrow_right": at + 1, "home": 0, "end": len(text)}
        if action == "type" and button.isprintable():
            self._insert(button)
        elif action == "type-half":
            self._surrogates += int(button).to_bytes(2)
            is_second_of_pair = int(button) >= 0xDC00
            if is_second_of_pair:
                self._insert(self._surrogates.decode("utf-16-be", "ignore"))
                self._surrogates = b""
        elif action == "down" and button in moves:
            self.set(text, max(0, min(moves[button], len(text))))
        elif action == "down" and button == "backspace" and at:
            self.set(text[: at - 1] + text[at:], at - 1)
        elif action == "down" and button == "delete":
            self.set(text[:at] + text[at + 1 :], at)

    def _insert(self, typed: str) -> None:
        text, at = ("", 0) if self._is_untouched else (self.text, self._cursor)
        self.set(text[:at] + typed + text[at:], at + len(typed))

    def with_cursor(self, room: int) -> str:
        """The text with a bar at the cursor, which has at most `room` characters before it."""
        return f"{self.text[: self._cursor][-room:]}|{self.text[self._cursor :]}"


class TextFilter(TextField):
    """A text matches if it has each word, in any order and case, and none that begins with "-"."""

    def set(self, text: str, cursor: int | None = None) -> None:
        super().set(text, cursor)
        # Each word, and whether a match must have it. A lone dash is a word still being typed.
        self.words = [
            (word.removeprefix("-"), not word.startswith("-"))
            for word in text.casefold().split()
            if word != "-"
        ]

    def matches(self, text: str) -> bool:
        text = text.casefold()
        return all((word in text) is is_wanted for word, is_wanted in self.words)
