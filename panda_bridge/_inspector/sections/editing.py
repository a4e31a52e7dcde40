"""Changes one of the game's values to what has been typed."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, EnumType
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

from panda3d.core import NodePath

from dxmessaging._for_bridge import Tap, brief, is_vector

from ..._text_values import TagConverter
from ..rows import BAD, DIM, WARN, Row, wrapped
from ..text_field import TextField

# No field that holds a node is editable, so the converter never looks for one.
_CONVERTER = TagConverter(lambda *_: NodePath())
_REFUSAL = "This replay is being checked, so nothing can be edited. Play it with --no-check."


class ShownValue(NamedTuple):
    """A field or a part of a transform. `key` tells it from all others, and holds no object."""

    key: tuple[object, str]
    title: str
    annotation: Any
    read: Callable[[], Any]
    write: Callable[[Any], object]


def editable_type(annotation: Any, value: object) -> Any:
    """What typed text is converted to, or None if the value cannot be edited.

    The value's own class decides, unless the annotation allows more or names the choices. So
    `speed: float = 5` takes 2.5, and `title: str | None = None` takes a text.
    """
    is_optional = get_origin(annotation) in (Union, UnionType)
    options = [each for each in get_args(annotation) if each is not NoneType]
    declared = options[0] if is_optional and len(options) == 1 else annotation
    if get_origin(declared) is Literal:
        return annotation
    if type(value) is int and (declared is float or (is_optional and float in options)):
        return annotation if declared is float else float
    cls = declared if value is None else type(value)
    if issubclass(type(value), float) and not isinstance(value, Enum):
        cls = float  # NumPy's numbers are of a subclass.
    is_editable = isinstance(cls, type) and (
        cls in (bool, int, float, str) or issubclass(cls, Enum) or is_vector(cls)
    )
    return (annotation if cls is declared else cls) if is_editable else None


def text_of(value: Any) -> str:
    """A value as it would be typed, apart from the quotes around a text."""
    if isinstance(value, Enum):
        return str(value.name)
    if isinstance(value, float):
        return f"{value + 0.0:.6g}"
    if is_vector(type(value)):
        # A body at rest has noise in its last digits, which would fill the row.
        return ", ".join(text_of(round(number, 4)) for number in value)
    return brief(value)


class Editor:
    def __init__(self) -> None:
        self.cancel()

    def cancel(self) -> None:
        # The key stays after an edit for as long as there is a note to show below its row.
        self.key: tuple[object, str] | None = None
        self.field: TextField | None = None
        self._first_text, self._notes = "", list[Row]()

    def begin(self, shown: ShownValue) -> None:
        """Open a value for typing. A bool is simply switched."""
        self.key, value = shown.key, shown.read()
        if Tap.current is not None and Tap.current.is_checking:
            self._notes = wrapped(_REFUSAL, BAD, 2)
        elif type(value) is bool:
            self._write(shown, not value)
        else:
            self._first_text = value if type(value) is str else text_of(value)
            self.field = TextField(self._first_text)
            if isinstance(cls := type(value), EnumType):
                self._notes = wrapped(", ".join([*cls.__members__][:20]), DIM, 2)

    def finish(self, shown: ShownValue | None) -> None:
        """Set the value from the text. After a mistake the field stays open, with the reason."""
        if self.field is None or self.field.text == self._first_text:
            return self.cancel()
        if shown is None or (cls := editable_type(shown.annotation, shown.read())) is None:
            self._notes = wrapped("That value is no longer there. Press Escape.", BAD, 2)
            return
        try:
            value = _CONVERTER.convert(self.field.text, cls)
        except ValueError as error:
            self._notes = wrapped(str(error), BAD, 2)
            self.field = TextField(self.field.text)
        else:
            self._write(shown, value)

    def _write(self, shown: ShownValue, value: object) -> None:
        before, self._notes = shown.read(), []
        try:
            shown.write(value)
        except Exception as error:
            # A property has refused the value, or a hook such as `on_disable` has raised.
            self._notes = wrapped(f"{type(error).__name__}: {error}"[:200], BAD, 2)
            if shown.read() == before:
                self.field = self.field and TextField(self.field.text)
                return
        self.field = None
        if Tap.current is not None and Tap.current.edited(shown.title):
            self._notes += wrapped("This edit has stopped the recording.", WARN, 2)
        if not self._notes:
            self.cancel()

    def rows(self, row: Row) -> list[Row]:
        """The row of the value that is being edited, as it is now shown, and the notes."""
        if self.field is not None and self.key is not None:
            name = self.key[1]
            text = f"{name} = {self.field.with_cursor(max(8, 38 - len(name)))}"
            row = row._replace(text=text, colour=WARN, click=None)
        return [each._replace(selected=True) for each in (row, *self._notes)]
