"""Random programs must do the same on the bus as on a model that is too simple to be wrong."""

from collections import deque
from contextlib import nullcontext, suppress
from dataclasses import dataclass

from hypothesis import given
from hypothesis import strategies as st

from dxmessaging import ANY, MessageBus, MessageRegistrationToken, MessagingError, Redirect
from dxmessaging.diagnostics import trace
from tests.messages import Burn, Damage

ROLES = (
    "register_interceptor",
    "register_global_accept_all",
    "register",
    "register_post_processor",
)


@dataclass(eq=False)
class Entry:
    token: int
    role: str
    cls: type
    address: object
    priority: int
    listener: object
    once: bool


class Model:
    def __init__(self):
        self.entries, self.posts = [], deque()
        self.state = dict.fromkeys(range(3), "enable")

    def add(self, *fields):
        new = Entry(*fields)
        if self.state[new.token] == "close":
            raise MessagingError
        for old in self.entries:
            if {**vars(old), "once": new.once} == vars(new):
                return old
        self.entries.append(new)
        return new

    def remove(self, entry):
        self.entries = [other for other in self.entries if other is not entry]

    def switch(self, token, action):
        if self.state[token] != "close":
            self.state[token] = action
        if action == "close":
            self.entries = [entry for entry in self.entries if entry.token != token]

    def live(self, entry):
        return entry in self.entries and self.state[entry.token] == "enable"

    def emit(self, message, address):
        waiting = [e for e in self.entries if self.live(e) and isinstance(message, e.cls)]
        waiting.sort(
            key=lambda e: (ROLES.index(e.role), e.role != ROLES[0] and e.address is ANY, e.priority)
        )
        while entry := next((e for e in waiting if e.address in (address, ANY)), None):
            waiting.remove(entry)
            if not self.live(entry):
                continue
            if entry.once:
                self.remove(entry)
            verdict = entry.listener(*(message, address)[: entry.listener.__code__.co_argcount])
            if entry.role == ROLES[0]:
                if verdict is False:
                    return False
                if isinstance(verdict, Redirect):
                    address = verdict.address
                elif verdict is not None:
                    message = verdict
        return True

    def post(self, message, address):
        self.posts.append([message, address])

    def flush(self):
        for post in list(self.posts):
            if self.posts and self.posts[0] is post:
                self.emit(*self.posts.popleft())

    def clear(self):
        self.entries = []
        self.posts.clear()

    def count(self):
        return len(self.entries)


class Real:
    def __init__(self):
        bus = self.bus = MessageBus()
        self.tokens = [MessageRegistrationToken(bus) for _ in range(3)]
        self.emit, self.flush, self.clear = bus.emit_at, bus.flush, bus.clear

    def add(self, token, role, cls, address, priority, listener, once):
        register = getattr(self.tokens[token], role)
        if role == ROLES[1]:
            return register(listener, priority=priority, once=once)
        return register(cls, listener, target=address, priority=priority, once=once)

    def remove(self, registration):
        registration.remove()

    def switch(self, token, action):
        getattr(self.tokens[token], action)()

    def post(self, message, address):
        self.bus.post(message, target=address)

    def count(self):
        return self.bus.registration_count


def play(bus, program, scripts):
    log, handles, calls_left = [], [], [60]

    def make_listener(number, arity, verdict, steps):
        def body(*args):
            log.append((number, *args))
            calls_left[0] -= 1
            for step in steps if calls_left[0] > 0 else ():
                do(*step)
            if verdict == "replace":
                return type(args[0])(9) if args else None
            return verdict

        return (lambda: body(), lambda m: body(m), lambda m, a: body(m, a))[arity]

    listeners = [make_listener(number, *script) for number, script in enumerate(scripts)]

    def do(action, *args):
        if action == "add":
            token, role, cls, address, priority, number, once = args
            if role == ROLES[1]:
                cls, address = object, ANY
            with suppress(MessagingError):
                handles.append(
                    bus.add(token, role, cls, address, priority, listeners[number], once)
                )
        elif action == "remove":
            if handles:
                bus.remove(handles[args[0] % len(handles)])
        elif action == "raise":
            raise KeyError
        else:
            log.append(getattr(bus, action)(*args))

    for step in [*program, *(("emit", Burn(), address) for address in "ab")]:
        try:
            do(*step)
        except KeyError:
            log.append("raised")
        log.append(bus.count())
    return log


def one_of(*values):
    return st.sampled_from(values)


tokens, addresses, messages = st.integers(0, 2), one_of("a", "b"), one_of(Damage(), Burn())
adds = st.tuples(
    st.just("add"),
    tokens,
    one_of(*ROLES, "register", "register"),
    one_of(Damage, Burn),
    one_of("a", "b", ANY),
    st.integers(0, 1),
    st.integers(0, 4),
    one_of(False, False, False, True),
)
steps = st.one_of(
    adds,
    st.tuples(st.just("remove"), st.integers(0, 20)),
    st.tuples(st.just("switch"), tokens, one_of(*["enable", "disable"] * 4, "close")),
    st.tuples(one_of("emit", "emit", "post"), messages, addresses),
    st.tuples(one_of(*["flush"] * 4, "raise", "raise", "clear")),
)
scripts = st.tuples(
    one_of(0, 1, 1, 2),
    one_of(None, None, False, "replace", Redirect("a"), Redirect("b")),
    st.lists(steps, max_size=3),
)


@given(
    st.lists(adds, min_size=3, max_size=20),
    st.lists(steps, max_size=25),
    st.tuples(*[scripts] * 5),
    st.booleans(),
)
def test_the_bus_does_what_the_model_does(setup, program, scripts, traced):
    real = Real()
    with trace(real.bus) if traced else nullcontext():
        assert play(real, setup + program, scripts) == play(Model(), setup + program, scripts)
    for token in real.tokens:
        token.close()
    registry = real.bus._registry
    assert not (registry.places or registry.general or registry.count or registry.listened)
    plans = [plan for route in registry.routes.values() for plan in route.plans]
    assert len(plans) <= len(registry.routes) and not any(plan.receivers for plan in plans)
