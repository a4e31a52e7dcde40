"""Times and records the listeners of one traced emit."""

from __future__ import annotations

from time import perf_counter

from ._addresses import AddressResolver, Redirect
from ._entries import Entry, Show
from ._listeners import name_of
from ._records import CallRecord, EmitRecord
from ._rules import Role
from ._text import brief

LARGEST_TREE = 20_000


class Tree:
    """An emit with all that it caused. `size` counts its records, and bounds them."""

    __slots__ = ("root", "size")

    def __init__(self, root: EmitRecord) -> None:
        self.root = root
        self.size = 1


class Probe:
    __slots__ = ("call", "heard", "hops", "record", "resolver", "tree")

    def __init__(
        self, record: EmitRecord, tree: Tree, hops: int, resolver: AddressResolver
    ) -> None:
        self.record = record
        self.tree = tree
        self.hops = hops  # posts between the tree's root and this emit
        self.resolver = resolver
        self.call: CallRecord | None = None
        self.heard = False

    def run(self, entry: Entry, message: object, key: object, show: Show) -> object:
        role = entry.rule.role
        call = self.call = CallRecord(name_of(entry.listener), role._value_, perf_counter())
        if self.tree.size < LARGEST_TREE:
            self.tree.size += 1
            self.record.calls.append(call)
        else:
            self.record.omitted += 1
        try:
            verdict = entry.run(message, key, show)
        except BaseException as error:
            call.verdict = f"raised {brief(error)}"
            raise
        finally:
            call.duration = perf_counter() - call.started
        if role is not Role.INTERCEPTOR:
            self.heard = self.heard or role is not Role.ACCEPT_ALL
        elif verdict is False:
            call.verdict = "cancelled"
        elif type(verdict) is Redirect:
            call.verdict = "redirected to a removed node"
        elif type(verdict) is type(message) and verdict is not message:
            call.verdict = f"replaced it with {brief(verdict)}"
        return verdict

    def redirected(self, key: object) -> None:
        if self.call is not None:
            self.call.verdict = f"redirected to {self.resolver.describe(key)}"
