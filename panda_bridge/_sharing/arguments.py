"""A spawn's arguments as plain data. Its function's annotations say which dataclasses may come."""

from __future__ import annotations

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any, Union

from dxmessaging.codec import Codec

Convert = Callable[[Any, Any, str], Any]


class Arguments:
    def __init__(self, codec: Codec, kinds: dict[str, Callable[..., Any]]) -> None:
        self._codec, self._kinds = codec, kinds
        self._known: dict[str, tuple[object, dict[int | str, Any]]] = {}

    def pack(self, kind: str, args: Any, kwargs: Any) -> tuple[list[Any], dict[str, Any]]:
        return self._convert(self._codec.pack, kind, args, kwargs)

    def unpack(self, kind: str, args: Any, kwargs: Any) -> tuple[list[Any], dict[str, Any]]:
        return self._convert(self._codec.unpack, kind, args, kwargs)

    def _convert(
        self, convert: Convert, kind: str, args: Any, kwargs: Any
    ) -> tuple[list[Any], dict[str, Any]]:
        build, known = self._kinds[kind], self._known.get(kind)
        if known is None or known[0] is not build:
            known = self._known[kind] = build, _annotations_of(build)
        types = known[1]

        def one(key: int | str, value: object, rest: str) -> Any:
            name = f"Argument {key + 1 if isinstance(key, int) else key} of {kind!r}"
            return convert(value, types.get(key, types.get(rest, Any)), name)

        return (
            [one(place, value, "*") for place, value in enumerate(args)],
            {name: one(name, value, "**") for name, value in kwargs.items()},
        )


def _annotations_of(build: Callable[..., Any]) -> dict[int | str, Any]:
    """By place and by name. They only add to what may be sent, as a call does not check them."""
    try:
        parameters = signature(build, eval_str=True).parameters.values()
    except (NameError, AttributeError, TypeError, ValueError, SyntaxError):
        return {}
    types: dict[int | str, Any] = {}
    for place, each in enumerate(parameters):
        if each.annotation is not Parameter.empty and not isinstance(each.annotation, str):
            stars = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}.get(each.kind.name)
            types[stars or each.name] = Union[each.annotation, Any]  # noqa: UP007
            if each.kind in (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
                types[place] = types[each.name]
    return types
