"""The `with` block of everything that has a `close()`."""

from typing import Self


class Closable:
    """Leaving a `with` block closes it."""

    __slots__ = ()

    def close(self) -> None:
        """End it. May be repeated."""
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()
