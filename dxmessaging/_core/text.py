"""Users' objects as short text."""

_LONGEST = 160


def brief(value: object) -> str:
    """A bounded repr that never raises, since looking on must not change what a game does."""
    cls = type(value)
    try:
        text = f"{cls.__name__}()" if cls.__repr__ is object.__repr__ else repr(value)
    except Exception:
        return f"{cls.__name__}(?)"
    if "<locals>." in text:
        text = text.replace(cls.__qualname__, cls.__name__)
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."
