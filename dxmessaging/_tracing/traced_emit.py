"""Times and records the listeners of one traced emit."""

from __future__ import annotations

from threading import get_ident
from time import perf_counter
from typing import Any

from .._core.addresses import Redirect
from .._core.callers import Sender
from .._core.listeners import name_of
from .._core.messages import Message
from .._core.rules import ACCEPT_ALL, INTERCEPTOR, Rule
from .._core.text import brief
from .._dispatch.delivery import Taken
from .records import CallRecord, EmitRecord

LARGEST_TREE = 20_000
_MOST_HOPS = 16  # a message that posts itself every frame must not grow one tree for ever


class TracedEmit(EmitRecord):
    """A record, with what it takes to fill it in."""

    __slots__ = ("call", "caused_at", "hops", "root", "size")
    call: CallRecord | None  # the listener that is running
    root: TracedEmit | None  # the emit that caused it all, if that is another
    caused_at: float  # when its parent in the tree began
    size: int  # of a root: the number of records in its tree
    hops: int  # the posts between the root and this emit

    def __init__(self, message: Message, sender: Sender, posted: bool, depth: int) -> None:
        self.message_type = type(message)
        self.message = brief(message)
        self._sender, self.posted, self.depth = sender, posted, depth
        self.thread = get_ident()
        self.outcome = "unheard"
        self.calls = []
        self.reasons = ()
        self.duration = 0.0
        self.omitted = self.hops = 0
        self.size = 1
        self.call = self.root = None

    def run(self, rule: Rule, listener: Any, arguments: tuple[object, ...]) -> object:
        call = self.call = CallRecord()
        role = rule.role
        call.listener, call.role = name_of(listener), role._value_
        call.verdict = ""
        call.emits = ()
        call.duration = 0.0
        root = self.root or self
        if root.size < LARGEST_TREE:
            root.size += 1
            self.calls.append(call)
        else:
            self.omitted += 1
        started = call.started = perf_counter()
        try:
            verdict = listener(*arguments)
        except BaseException as error:
            call.verdict = f"raised {brief(error)}"
            raise
        finally:
            call.duration = perf_counter() - started
        if role is not INTERCEPTOR:
            if role is not ACCEPT_ALL:
                self.outcome = "delivered"
            if verdict is not None and rule.answers:
                call.verdict = f"answered {brief(verdict)}"
        elif verdict is False:
            call.verdict = "cancelled"
        elif type(verdict) is Taken:
            call.verdict, self.outcome = str(verdict), "delivered"
        elif type(verdict) is Redirect:
            call.verdict = "redirected to a removed node"
        elif type(verdict) is self.message_type and not (arguments and verdict is arguments[0]):
            call.verdict = f"replaced it with {brief(verdict)}"
        return verdict

    def redirected(self, address: str) -> None:
        if self.call is not None:
            self.call.verdict = f"redirected to {address}"

    def hang_under(self, parent: TracedEmit, cause: CallRecord) -> None:
        hops = parent.hops + self.posted
        if hops > _MOST_HOPS:
            return
        root = self.root = parent.root or parent
        self.hops, self.caused_at = hops, parent.started
        if root.size >= LARGEST_TREE:
            parent.omitted += 1
            return
        root.size += 1
        if isinstance(cause.emits, list):
            cause.emits.append(self)
        else:
            cause.emits = [self]
