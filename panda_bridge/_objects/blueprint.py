"""What a component class declares and overrides, worked out once for all its instances."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from operator import attrgetter
from types import CoroutineType
from typing import Any

from direct.showbase.DirectObject import DirectObject

from dxmessaging import ANY, Query, TargetedMessage
from dxmessaging._for_bridge import brief, field_names, signature_of
from dxmessaging.engine import Declaration, Declarations, Own, Role

from .._base.declarations import (
    OWN_NODE,
    SELF,
    Mark,
    marks_on,
)
from .._work.events import EventHook
from .attachment import method_of
from .component import SET_BY_SCENE, MessageAwareComponent, compare_by_identity, original_methods
from .enabled import Enabled, restore_enabled
from .lookalikes import warn_of_lookalikes
from .updates import UPDATE_HOOKS

_HOOKS = (
    "awake",
    "on_enable",
    "on_disable",
    "on_load",
    "start",
    *UPDATE_HOOKS,
    "on_application_quit",
    "on_destroy",
)
_METHODS = [
    name
    for name, value in vars(MessageAwareComponent).items()
    if inspect.isfunction(value) and not name.startswith("_") and name not in _HOOKS
]
_FLAGS = ("listens_while_inactive", "runs_while_paused")
_MISSPELT = {hook.replace("_", ""): hook for hook in _HOOKS}
_OWN: dict[tuple[object, ...], Own] = {
    (OWN_NODE, SELF): Own.BOTH,
    (OWN_NODE,): Own.PLACE,
    (SELF,): Own.SUBJECT,
}


class Blueprint:
    """The hooks and the listeners of one component class."""

    def __init__(self, cls: type[MessageAwareComponent]) -> None:
        """Check a component's class, and read its hooks and its declared listeners."""
        _check_names(cls)
        overridden = [hook for hook in _HOOKS if _check_hook(cls, hook)]
        self.cls = cls
        self.awake = "awake" in overridden
        self.on_enable = "on_enable" in overridden
        self.on_disable = "on_disable" in overridden
        self.on_load = "on_load" in overridden
        self.on_destroy = "on_destroy" in overridden
        self.update_hooks = [hook for hook in UPDATE_HOOKS if hook in overridden]
        self.start = "start" in overridden
        self.needs_frames = bool(self.update_hooks) or self.start
        self.listens_while_inactive = bool(cls.listens_while_inactive)
        self.is_direct_object = issubclass(cls, DirectObject)
        if self.is_direct_object:
            _let_it_ignore(cls)
        self.ends_silently = not (self.on_disable or self.on_destroy or self.is_direct_object)
        self.runs_while_paused = bool(cls.runs_while_paused)
        self.fixed_addresses: list[object] = []
        defined = vars(cls).get("_dx_methods") or {b: original_methods(b) for b in cls.__mro__}
        self.originals: dict[str, Any] = {}
        for base in reversed(cls.__mro__):
            self.originals.update(dict.fromkeys(vars(base)), **defined.get(base, {}))
        listeners = _collect(cls, defined)
        self.declarations = Declarations(self._declare(*each) for each in listeners)
        self.hears_news = not all(
            issubclass(mark.message_type, TargetedMessage) for _, mark, _ in listeners
        )
        self.look_up = attrgetter("__class__", *{name: None for name, _, _ in listeners})
        self.listeners_found = self.look_up(cls)
        warn_of_lookalikes(cls, _HOOKS, {name for name, _, _ in listeners})
        compare_by_identity(cls)
        switch = restore_enabled(cls)
        self.starts_enabled, self.is_on_by_default = switch.starting_value, type(switch) is Enabled

    def _declare(self, name: str, mark: Mark, addresses: tuple[object, ...]) -> Declaration:
        """The bus's declaration for one method that a decorator has marked."""
        found = inspect.getattr_static(self.cls, name)
        function = self.originals[name] or found
        if not inspect.isfunction(function):
            raise TypeError(
                f"{self.cls.__name__}.{name} replaces a declared listener, so it must be a plain "
                "method too. To hear nothing, give it an empty body."
            )
        is_async = inspect.iscoroutinefunction(function)
        if is_async and mark.role is Role.HANDLER and issubclass(mark.message_type, Query):
            raise TypeError(
                f"{self.cls.__name__}.{name} answers a Query, so it cannot be async: the asker "
                "needs the answer at once. Return it, and start a coroutine for the rest."
            )
        if (is_async or found is not function) and not (is_async and mark.role is Role.INTERCEPTOR):
            function = _by_name(function, name)
        address = _OWN.get(addresses, addresses[0])
        if address is not ANY and not isinstance(address, Own):
            self.fixed_addresses.append(address)
        try:
            return Declaration(
                mark.role,
                mark.message_type,
                function,
                address,
                priority=mark.priority,
                once=mark.once,
            )
        except TypeError as error:
            raise TypeError(f"In {self.cls.__name__}.{name}: {error}") from None


def blueprint_of(component: Any) -> Blueprint:
    cls = type(component)
    blueprint: Blueprint | None = getattr(cls, "_dx_blueprint", None)
    if (
        type(blueprint) is Blueprint
        and blueprint.cls is cls
        and blueprint.look_up(cls) == blueprint.listeners_found
    ):
        return blueprint
    if not isinstance(component, MessageAwareComponent):
        if isinstance(component, type):
            name = component.__name__
            raise TypeError(f"{name} is a class. Attach an instance: {name}(), not {name}.")
        raise TypeError(f"{brief(component)} is not a component. Subclass MessageAwareComponent.")
    for hook in _HOOKS:
        if callable(vars(component).get(hook)):
            raise TypeError(f"{cls.__name__} sets self.{hook}, which hides a hook. Rename it.")
    blueprint = cls._dx_blueprint = Blueprint(cls)
    return blueprint


def _collect(
    cls: type, defined: dict[type, dict[str, Any]]
) -> list[tuple[str, Mark, tuple[object, ...]]]:
    """Each declaration in force, with its method's name and the addresses left to it."""
    in_force: dict[tuple[object, ...], list[Mark]] = {}
    for base in reversed(cls.__mro__):
        for name, value in vars(base).items():
            if isinstance(value, staticmethod | classmethod) and marks_on(value.__func__):
                raise TypeError(f"{base.__name__}.{name} is a listener: make it a plain method.")
            own: dict[tuple[object, ...], list[Mark]] = {}
            for mark in marks_on(value) or marks_on(defined.get(base, {}).get(name)):
                for address in mark.addresses:
                    # Text is a path, so it differs from the string Enum member that it equals.
                    key = name, mark.role, mark.message_type, type(address) is str, address
                    same = own.setdefault(key, [])
                    if all(other.priority != mark.priority for other in same):
                        same.append(mark)
            in_force.update(own)
    grouped: dict[tuple[Any, Mark], tuple[object, ...]] = {}
    for (method, *_, address), declarations in in_force.items():
        for mark in declarations:
            grouped[method, mark] = (*grouped.get((method, mark), ()), address)
    return [
        (method, mark, tuple(address for address in mark.addresses if address in left))
        for (method, mark), left in grouped.items()
    ]


def _by_name(method: Callable[..., Any], name: str) -> Callable[..., object]:
    """For an async method, and for one that is patched and so may be another by the next call."""

    @wraps(method)
    def call(component: MessageAwareComponent, *args: object) -> object:
        result = method_of(component, name)(*args)
        if type(result) is not CoroutineType:
            return result
        MessageAwareComponent.start_coroutine(component, result)
        return None

    return call


def _check_names(cls: type) -> None:
    name = cls.__name__
    fields = set(field_names(cls) or ())
    if getattr(getattr(cls, "__dataclass_params__", None), "frozen", False):
        raise TypeError(f"{name} is a frozen dataclass. A component changes: remove frozen=True.")
    for reserved in SET_BY_SCENE:
        if inspect.getattr_static(cls, reserved) is not vars(MessageAwareComponent)[reserved]:
            raise TypeError(f"{name}.{reserved} is set by the scene. Give yours another name.")
    _check_bases(cls)
    for hook in fields.intersection(_HOOKS):
        raise TypeError(f"{name} has a field {hook!r}, which hides that hook. Rename the field.")
    for attribute in dir(cls):
        hook = _MISSPELT.get(attribute.lower(), attribute)
        if hook != attribute and inspect.isfunction(inspect.getattr_static(cls, attribute)):
            raise TypeError(f"{name}.{attribute} would never be called. Name it {hook}.")
    for attribute in set(dir(cls)).difference(_FLAGS):
        if len(attribute) > 12 and (flags := get_close_matches(attribute, _FLAGS, cutoff=0.93)):
            raise TypeError(f"{name}.{attribute} would have no effect. Name it {flags[0]}.")


def _let_it_ignore(cls: type) -> None:
    """An FSM accepts a key as it enters a state, and ignores that as it leaves."""
    for name in ("ignore", "ignoreAll", "ignore_all"):
        if getattr(cls, name) is getattr(DirectObject, name):
            setattr(cls, name, _ignore)


def _ignore(component: Any, event: str | None = None) -> None:
    DirectObject.ignoreAll(component) if event is None else DirectObject.ignore(component, event)
    scope = component._dx_attachment and component._dx_attachment.scope
    for work in [*scope.work] if scope else ():
        if isinstance(work, EventHook) and event in (None, work._event):
            work.cancel()


def _check_bases(cls: type) -> None:
    """A base such as FSM has an `accept` too, whose hooks would not end with the node."""
    earlier = cls.__mro__[: cls.__mro__.index(MessageAwareComponent)]
    for name in _METHODS:
        first = next((base for base in earlier if name in vars(base)), MessageAwareComponent)
        if not issubclass(first, MessageAwareComponent):
            base = next(each for each in cls.__mro__[1:] if issubclass(each, first))
            raise TypeError(
                f"In {cls.__name__}, {first.__name__}.{name} hides the component's own {name}. "
                f"List the component's class first, as in "
                f"`class {cls.__name__}(MessageAwareComponent, {base.__name__})`."
            )


def _check_hook(cls: type, hook: str) -> bool:
    """Whether the class overrides a hook. Raises TypeError if the override cannot work."""
    method = inspect.getattr_static(cls, hook)
    if method is vars(MessageAwareComponent)[hook]:
        return False
    where = f"{cls.__name__}.{hook}"
    if not callable(getattr(cls, hook)):
        raise TypeError(f"{where} is a hook, so it must be a method. Give the value another name.")
    if inspect.isgeneratorfunction(method) or inspect.isasyncgenfunction(method):
        raise TypeError(f"{where} is a generator, so none of it would run. Use start_coroutine.")
    if inspect.iscoroutinefunction(method) and hook != "start":
        raise TypeError(f"{where} cannot be async. Call self.start_coroutine(...) from it.")
    if inspect.isfunction(method):
        parameters = ("self", "dt") if hook in UPDATE_HOOKS else ("self",)
        try:
            signature_of(method, follow_wrapped=False).bind(*parameters)
        except TypeError:
            raise TypeError(f"{where} must be `def {hook}({', '.join(parameters)})`.") from None
    return True
