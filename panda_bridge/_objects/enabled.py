"""A component's `enabled`, which a subclass may also give a starting value."""

from __future__ import annotations

import inspect
from types import MemberDescriptorType
from typing import TYPE_CHECKING, Any

from .._base.errors import Errors, raise_first, require_stack_room

if TYPE_CHECKING:
    from .component import MessageAwareComponent


class Enabled:
    """Holds the value on the component until `attach`, and after that on its attachment."""

    def __get__(self, component: MessageAwareComponent | None, cls: object = None) -> Any:
        if component is None:
            return self.default()
        attachment = component._dx_attachment
        return self.starting_value(component) if attachment is None else attachment.enabled

    def __set__(self, component: MessageAwareComponent, value: bool) -> None:
        attachment = component._dx_attachment
        if attachment is None:
            component._dx_enabled = value
            return
        require_stack_room()
        attachment.enabled = bool(value)
        main_thread = attachment.store.main_thread
        if main_thread.is_current():
            errors: Errors = []
            attachment.retry_activity(errors)
            raise_first(errors)
        else:
            main_thread.later(type(attachment).retry_activity, attachment)

    def default(self) -> object:
        return True

    def starting_value(self, component: MessageAwareComponent) -> object:
        return component._dx_enabled is None or component._dx_enabled


class _Restored(Enabled):
    """Replaces a class attribute, field or slot. Older instances still have their value there."""

    def __init__(self, replaced: object) -> None:
        self._replaced = replaced

    def default(self) -> object:
        return True if isinstance(self._replaced, MemberDescriptorType) else self._replaced

    def starting_value(self, component: MessageAwareComponent) -> object:
        if component._dx_enabled is not None:
            return component._dx_enabled
        if isinstance(self._replaced, MemberDescriptorType):
            try:
                return self._replaced.__get__(component)
            except AttributeError:
                return True
        return vars(component).get("enabled", self._replaced)


def restore_enabled(cls: type[MessageAwareComponent]) -> Enabled:
    """Undo a subclass's hiding of `enabled`. At class creation, @dataclass has yet to run."""
    found = inspect.getattr_static(cls, "enabled")
    if isinstance(found, Enabled):
        return found
    if not isinstance(found, int | MemberDescriptorType):
        raise TypeError(f"{cls.__name__}.enabled is a starting value: make it True or False.")
    restored = _Restored(found)
    setattr(cls, "enabled", restored)  # noqa: B010
    return restored
