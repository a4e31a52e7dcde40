"""The plan that objects of one kind share must do just what an object's own plan does."""

import gc
import weakref
from contextlib import nullcontext

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from dxmessaging import ANY, MessageBus, MessageRegistrationToken, MessagingError, Redirect
from dxmessaging._registry import places
from dxmessaging.diagnostics import trace
from panda_bridge import (
    OWN_NODE,
    SELF,
    MessageAwareComponent,
    Scene,
    handles,
    intercepts,
    post_processes,
)
from tests.messages import Burn, Damage, Died, Health, Price

MESSAGES = [Damage, Burn, Health, Price]
REGISTER = {
    intercepts: "register_interceptor",
    handles: "register",
    post_processes: "register_post_processor",
}
VERDICTS = ["cancel", "replace", "redirect", "raise"]
CHANGES = ["attach", "toggle", "remove", "kill", "listen", "unregister"]

small = st.integers(0, 5)
steps = st.tuples(st.sampled_from(["emit"] * 5 + CHANGES), small, small)
methods = st.tuples(
    st.sampled_from(list(REGISTER)),
    st.sampled_from([Damage, Damage, *MESSAGES]),
    st.sampled_from([None, None, None, OWN_NODE, SELF, ANY]),
    st.sampled_from([0, 0, 1]),
    st.sampled_from([1, 1, 1, 0, 2, "once"]),
    st.lists(steps | st.tuples(st.sampled_from(VERDICTS), small, small), max_size=2),
)


class Planned(Exception):
    pass


def keyword(cls):
    return "source" if cls is Health else "target"


class Game:
    def __init__(self, scene, classes, shares):
        self.scene, self.log, self.components, self.budget = scene, [], [], 60
        self.token = MessageRegistrationToken(scene.bus)
        self.classes = [self.define(methods) for methods in classes]
        self.objects = [scene.attach(scene.base.render.attach_new_node(name)) for name in "ab"]
        for each in () if shares else self.objects:  # which gives it a kind of its own
            self.token.register(Died, lambda: None, source=each)
        for number in range(4):
            self.do("attach", number, number // 2)

    def define(self, methods):
        body = {"methods": methods}
        for number, (role, cls, address, priority, form, script) in enumerate(methods):
            is_default = address is None and cls is not Health
            options = {} if is_default else {keyword(cls): address or OWN_NODE}
            method = self.method(number, role, form, script)
            body[f"m{number}"] = role(cls, priority=priority, once=form == "once", **options)(
                method
            )
        return type("Child", (type("Parent", (MessageAwareComponent,), body),), {})

    def method(self, number, role, form, script):
        def run(component, message=None, address=None):
            self.log.append((self.components.index(component), number, message, str(address)))
            for name, a, b in script:
                if name == "raise":
                    raise Planned
                if name not in VERDICTS:
                    self.do(name, a, b)
                elif role is intercepts and name == "redirect":
                    return Redirect(self.objects[a % 2])
                elif role is intercepts and name == "cancel":
                    return False
                elif role is intercepts and message:
                    return type(message)(a)
            return number if role is handles else None

        return {
            0: lambda component: run(component),
            2: lambda component, message, address: run(component, message, address),
        }.get(form, lambda component, message: run(component, message))

    def do(self, name, a, b):
        self.budget -= 1
        if self.budget > 0:
            try:
                getattr(self, name)(self.objects[a % 2], a, b)
            except (Planned, MessagingError) as error:
                self.log.append((type(error), getattr(error, "__notes__", None)))

    def emit(self, target, a, b):
        message, bus = MESSAGES[b % 4](b), self.scene.bus
        if isinstance(message, Price):
            self.log.append(message.ask_all(target, bus=bus))
        else:
            self.log.append((bus.emit_from if b == 2 else bus.emit_at)(message, target))

    def attach(self, target, a, b):
        self.components.append(component := self.classes[b % len(self.classes)]())
        self.scene.attach(target, component)

    def toggle(self, target, a, b):
        for component in target.components[b % 2 :][:1]:
            component.enabled = not component.enabled

    def remove(self, target, a, b):
        for component in target.components[b % 2 :][:1]:
            target.remove_component(component)

    def kill(self, target, a, b):
        target.destroy()

    def listen(self, target, a, b):
        cls, register = MESSAGES[b % 3], getattr(self.token, [*REGISTER.values()][a % 3])
        address = [target, ANY, "*"][b // 2]
        register(cls, lambda: self.log.append(("outsider", a, b)), **{keyword(cls): address})

    def unregister(self, target, a, b):
        """Registering a declared method again gives the registration that it has."""
        for component in target.components[a // 3 :][:1]:
            number = b % len(component.methods)
            role, cls, _, priority, *_ = component.methods[number]
            register = getattr(component.token, REGISTER[role])
            method = getattr(component, f"m{number}")
            register(cls, method, priority=priority, **{keyword(cls): OWN_NODE}).remove()


def play(base, classes, program, traced, shares):
    with (
        Scene(base, MessageBus()) as scene,
        trace(scene.bus) if traced else nullcontext(()) as seen,
    ):
        game = Game(scene, classes, shares)
        for step in program:
            game.do(*step)
        for game_object in game.objects:
            game_object.destroy()
    calls = [(emit.outcome, [call.listener for call in emit.calls]) for emit in seen]
    return game.log, calls


@given(
    st.lists(st.lists(methods, min_size=1, max_size=4), min_size=1, max_size=2),
    st.lists(steps, min_size=3, max_size=12),
    st.sampled_from([False, False, True]),
)
@example(  # an interceptor runs once, though a later one sends the message back to it
    [[(intercepts, Damage, None, 0, 1, script) for script in ([], [("redirect", 0, 0)])]],
    [("emit", 0, 0)],
    False,
)
@example(  # an error's note names the method, in a plan for a pattern too
    [
        [
            (intercepts, Health, None, 0, 1, [("listen", 1, 4)]),
            (handles, Damage, None, 0, 1, [("raise", 0, 0)]),
        ]
    ],
    [("emit", 0, 2), ("emit", 0, 1)],
    False,
)
def test_a_shared_plan_does_what_an_own_one_does(dx_base, classes, program, traced):
    shared, own = (play(dx_base, classes, program, traced, shares) for shares in (True, False))
    assert shared == own


@pytest.mark.dx_no_trace
def test_classes_made_at_run_time_are_not_all_kept(dx_scene, log):
    functions = weakref.WeakSet()
    for _ in range(3 * places.MOST_KINDS):
        functions.add(take := handles(Damage)(lambda component, message: log.append(1)))
        node = dx_scene.base.render.attach_new_node("orc")
        dx_scene.attach(node, type("Orc", (MessageAwareComponent,), {"take": take})())
        Damage().emit_at(node)
        node.remove_node()
    dx_scene.base.taskMgr.step()
    gc.collect()
    assert len(log) == 3 * places.MOST_KINDS > 2 * len(functions)
