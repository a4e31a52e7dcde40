"""Users' objects as short text."""

_LONGEST = 160


def brief(value: object) -> str:
    """A bounded repr that never raises, since looking on must not change what a game does."""
    if type(value).__repr__ is object.__repr__:
        return f"{type(value).__name__}()"
    try:
        text = repr(value)
    except Exception:
        return f"{type(value).__name__}(?)"
    if "<locals>." in text:
        text = text.replace(type(value).__qualname__, type(value).__name__)
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."
