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
# A message that posts itself in every frame must not grow one tree for ever.
_MOST_POSTS = 16


class TracedEmit(EmitRecord):
    """An EmitRecord, with the state that the tracer needs while it fills the record in.

    `root` is the first emit of the tree, or None if this emit is the first. Only a root counts
    records in `tree_size`. `post_count` is the number of posts between the root and this emit.
    """

    __slots__ = ("parent_started", "post_count", "root", "running_call", "tree_size")
    running_call: CallRecord | None
    root: TracedEmit | None
    parent_started: float
    tree_size: int
    post_count: int

    def __init__(self, message: Message, sender: Sender, posted: bool, depth: int) -> None:
        self.message_type = type(message)
        self.message = brief(message)
        self._sender, self.posted, self.depth = sender, posted, depth
        self.thread = get_ident()
        self.outcome = "unheard"
        self.calls = []
        self.reasons = ()
        self.duration = 0.0
        self.omitted = self.post_count = 0
        self.tree_size = 1
        self.running_call = self.root = None

    def run(self, rule: Rule, listener: Any, arguments: tuple[object, ...]) -> object:
        """Call one listener, and record its duration and its verdict."""
        call = self.running_call = CallRecord()
        role = rule.role
        call.listener, call.role = name_of(listener), role._value_
        call.verdict = ""
        call.emits = ()
        call.duration = 0.0
        root = self.root or self
        if root.tree_size < LARGEST_TREE:
            root.tree_size += 1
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
        if self.running_call is not None:
            self.running_call.verdict = f"redirected to {address}"

    def add_to_tree(self, parent: TracedEmit, cause: CallRecord) -> None:
        post_count = parent.post_count + self.posted
        if post_count > _MOST_POSTS:
            return
        root = self.root = parent.root or parent
        self.post_count, self.parent_started = post_count, parent.started
        if root.tree_size >= LARGEST_TREE:
            parent.omitted += 1
            return
        root.tree_size += 1
        if isinstance(cause.emits, list):
            cause.emits.append(self)
        else:
            cause.emits = [self]
