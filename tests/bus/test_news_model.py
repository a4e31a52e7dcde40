"""Random programs with retained news and questions, against a model that notes all it has told."""

from contextlib import nullcontext
from dataclasses import dataclass, field

from hypothesis import given
from hypothesis import strategies as st

from dxmessaging import ANY, MessageBus, MessageRegistrationToken
from dxmessaging.diagnostics import trace
from tests.messages import Health, Price

ROLES = ("register", "register_post_processor")


class Shield(Health):
    pass


@dataclass(eq=False)
class Entry:
    token: int
    role: str
    cls: type
    address: object
    listener: object
    heard: set = field(default_factory=set)
    due: set = field(default_factory=set)  # what is on its way, and comes at this entry's turn

    def hears(self, message, address):
        return isinstance(message, self.cls) and self.address in (ANY, address)


class Model:
    def __init__(self):
        self.entries, self.kept, self.enabled = [], {}, [True] * 3
        self.newest = {}  # forgotten or not

    def in_order(self, entries):
        return sorted(entries, key=lambda e: (ROLES.index(e.role), e.address is ANY))

    def tell(self, entry, message, source):
        entry.due.discard(message.points)
        if self.enabled[entry.token] and message.points not in entry.heard:
            entry.heard.add(message.points)
            entry.listener(message, source)

    def catch_up(self, entries):
        owed = [
            (entry, message, source)
            for (_, source), message in self.kept.items()
            for entry in self.in_order(entries)
            if entry.hears(message, source) and message.points not in entry.heard | entry.due
        ]
        for entry, message, _ in owed:
            entry.due.add(message.points)
        for entry, message, source in owed:
            if self.kept.get((type(message), source)) is message:
                self.tell(entry, message, source)

    def add(self, *fields):
        self.entries.append(Entry(*fields))
        if self.enabled[fields[0]]:
            self.catch_up(self.entries[-1:])

    def switch(self, token, on):
        was, self.enabled[token] = self.enabled[token], on
        if on and not was:
            self.catch_up([entry for entry in self.entries if entry.token == token])

    def listening(self, message, address):
        return self.in_order(
            e for e in self.entries if self.enabled[e.token] and e.hears(message, address)
        )

    def emit(self, message, source):
        self.forget(type(message), source)
        self.kept[type(message), source] = self.newest[type(message), source] = message
        entries = self.listening(message, source)
        for entry in entries:
            entry.due.add(message.points)
        for entry in entries:
            if self.newest[type(message), source] is not message:
                break  # the rest have heard the newer one
            self.tell(entry, message, source)

    def ask(self, target):
        return [
            answer
            for entry in self.listening(Price(), target)
            if self.enabled[entry.token]
            and (answer := entry.listener(Price(), target)) is not None
            and entry.role == ROLES[0]
        ]

    def forget(self, cls, source):
        self.kept.pop((cls, source), None)

    def latest(self, cls, source):
        return self.kept.get((cls, source))


class Real:
    def __init__(self):
        self.bus = MessageBus()
        self.tokens = [MessageRegistrationToken(self.bus) for _ in range(3)]
        self.emit = self.bus.emit_from

    def add(self, token, role, cls, address, listener):
        keyword = "target" if cls is Price else "source"
        getattr(self.tokens[token], role)(cls, listener, **{keyword: address})

    def switch(self, token, on):
        (self.tokens[token].enable if on else self.tokens[token].disable)()

    def ask(self, target):
        return Price().ask_all(target, bus=self.bus)

    def forget(self, cls, source):
        self.bus.forget(cls, source=source)

    def latest(self, cls, source):
        return self.bus.latest(cls, source=source)


def play(bus, program):
    log, numbers = [], iter(range(10_000))

    def do(action, *args):
        if action == "add":
            *fields, takes_address, reactions = args
            number, reactions = next(numbers), list(reactions)

            def listener(message, source=None):
                log.append((number, message))
                if reactions:
                    do(*reactions.pop())
                return number if number % 3 else None

            bus.add(*fields, (lambda m, a: listener(m, a)) if takes_address else listener)
        elif action == "emit":
            bus.emit(args[0](next(numbers)), args[1])
        else:
            log.append(getattr(bus, action)(*args))

    for step in program:
        do(*step)
    return log


one_of = st.sampled_from
tokens, sources, classes = st.integers(0, 2), one_of("ab"), one_of([Health, Shield])
simple = st.one_of(
    st.tuples(st.just("switch"), tokens, st.booleans()),
    st.tuples(one_of(["emit", "emit", "emit", "forget", "latest"]), classes, sources),
    st.tuples(st.just("ask"), sources),
)
adds = st.tuples(
    st.just("add"),
    tokens,
    one_of(ROLES),
    one_of([Health, Health, Shield, Price]),
    one_of(["a", "b", ANY]),
    st.booleans(),
    st.lists(simple, max_size=4),
)


@given(st.lists(st.one_of(adds, simple, simple), min_size=10, max_size=50), st.booleans())
def test_the_bus_does_what_the_model_does(program, traced):
    real = Real()
    with trace(real.bus) if traced else nullcontext():
        assert play(real, program) == play(Model(), program)
    real.bus.clear()
    registry = real.bus._registry
    assert not (
        registry.places or registry.general or registry.news.by_type or registry.news.catching_up
    )
