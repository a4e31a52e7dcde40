"""A spawn's arguments as plain data. The kind's annotations say which dataclasses may come."""

from __future__ import annotations

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any, Union

from dxmessaging._for_bridge import signature_of
from dxmessaging.codec import Codec

Convert = Callable[[Any, Any, str], Any]
_STARS: dict[object, str] = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}


class Arguments:
    def __init__(self, codec: Codec, kinds: dict[str, Callable[..., Any]]) -> None:
        self._codec, self._kinds = codec, kinds
        self._annotations: dict[str, tuple[object, dict[int | str, Any]]] = {}

    def pack(self, kind: str, args: Any, kwargs: Any) -> tuple[list[Any], dict[str, Any]]:
        return self._convert(self._codec.pack, kind, args, kwargs)

    def unpack(self, kind: str, args: Any, kwargs: Any) -> tuple[list[Any], dict[str, Any]]:
        return self._convert(self._codec.unpack, kind, args, kwargs)

    def _convert(
        self, convert: Convert, kind: str, args: Any, kwargs: Any
    ) -> tuple[list[Any], dict[str, Any]]:
        build, cached = self._kinds[kind], self._annotations.get(kind)
        if cached is None or cached[0] is not build:
            cached = self._annotations[kind] = build, _annotations_of(build)
        types = cached[1]

        def convert_one(key: int | str, value: object, rest: str) -> Any:
            name = f"Argument {key + 1 if isinstance(key, int) else key} of {kind!r}"
            return convert(value, types.get(key, types.get(rest, Any)), name)

        return (
            [convert_one(position, value, "*") for position, value in enumerate(args)],
            {name: convert_one(name, value, "**") for name, value in kwargs.items()},
        )


def parameters_of(build: Callable[..., Any]) -> str | None:
    """As in "name, parent=...". None for one of the engine's functions, which has no signature."""
    try:
        parameters = signature_of(build).parameters.values()
    except (TypeError, ValueError):
        return None
    return ", ".join(
        _STARS.get(each.kind) or each.name + "=..." * (each.default is not Parameter.empty)
        for each in parameters
    )


def takes(build: Callable[..., Any], args: Any, kwargs: Any) -> bool:
    try:
        signature_of(build).bind(*args, **kwargs)
    except (TypeError, ValueError) as error:
        # ValueError is for a function with no signature.
        return isinstance(error, ValueError)
    return True


def _annotations_of(build: Callable[..., Any]) -> dict[int | str, Any]:
    """The annotation of each parameter, by position and by name.

    Each is widened with Any, since a call does not check annotations: they only add to what may be
    sent.
    """
    try:
        parameters = signature(build, eval_str=True).parameters.values()
    except (NameError, AttributeError, TypeError, ValueError, SyntaxError):
        return {}
    types: dict[int | str, Any] = {}
    for position, each in enumerate(parameters):
        if each.annotation is not Parameter.empty and not isinstance(each.annotation, str):
            types[_STARS.get(each.kind, each.name)] = Union[each.annotation, Any]  # noqa: UP007
            if each.kind in (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
                types[position] = types[each.name]
    return types
