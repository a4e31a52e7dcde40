"""The listener that every side calls, and the plain Panda3D way to hook it up."""

from itertools import repeat

from direct.showbase.DirectObject import DirectObject
from direct.showbase.Messenger import Messenger


class Listener(DirectObject):
    def __init__(self):
        self.calls = 0

    def hear(self, message):
        self.calls += 1

    def hear_at(self, message, address):
        self.calls += 1

    def hear_nothing(self):
        self.calls += 1


def listeners(count):
    return [Listener() for _ in range(count)]


def all_heard(group, times):
    return {listener.calls for listener in group} == {times}


def repeats_for(count):
    """Enough operations that a round lasts about a millisecond."""
    return max(10, 10_000 // (count + 1))


def sending(group, message, times, event="event", sent="event"):
    """A run of `messenger.send`, on a messenger of its own."""
    messenger = Messenger()
    for listener in group:
        messenger.accept(event, listener, listener.hear)

    def run():
        for _ in repeat(None, times):
            messenger.send(sent, [message])

    return run


def loop_over(statement, items, **names):
    """Compiles the statement into a loop over `each`, so that no side pays for a call around it."""
    scope = {}
    exec(f"def run(items, {', '.join(names)}):\n for each in items:\n  {statement}", scope)
    return lambda: scope["run"](items, **names)
