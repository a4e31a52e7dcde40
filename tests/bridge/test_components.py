from dataclasses import dataclass, field

import pytest

from dxmessaging import (
    AddressError,
    MessageRegistrationToken,
    MessagingError,
)
from panda_bridge import (
    OWN_NODE,
    SELF,
    MessageAwareComponent,
    PathError,
    handles,
    intercepts,
    post_processes,
)
from tests.messages import Burn, Damage, Died, Paused


def test_all_wake_in_place_then_all_hear_then_all_are_enabled(scene, make, spy, log):
    def poke(component):
        assert len(component.game_object.components) == 2
        Damage().emit_at(component.node)

    scene.attach(make("orc"), spy("a", awake=poke, enable=poke), spy("b", awake=poke))
    assert log == ["a awake", "b awake", "a enable", "a hit", "b hit", "b enable"]


def test_mail_for_a_node_reaches_all_and_for_a_component_one(scene, make, spy, log):
    a, b = spy("a"), spy("b")
    game_object = scene.attach(make("orc"), a, b)
    log.clear()
    for address in (make("orc"), game_object, "orc", b):
        Damage().emit_at(address)
    assert log == ["a hit", "b hit"] * 3 + ["b hit"]


def test_declarations(scene, make, log):
    boss = make("boss")

    class Orc(MessageAwareComponent):
        @handles(Damage, target=OWN_NODE)
        def node_only(self):
            log.append("node")

        @handles(Damage, target=SELF)
        def self_only(self, message, address):
            log.append(address)

        @handles(Damage, once=True, priority=-1)
        def first(self):
            log.append("once")

        @handles(Paused)
        @handles(Died, source=boss)
        def stacked(self, message):
            log.append(type(message))

        @intercepts(Burn)
        def fireproof(self):
            return False

        @post_processes(Died, source=OWN_NODE)
        def mourn(self):
            log.append("mourn")

    orc = Orc()
    scene.attach(make("orc"), orc)
    assert Burn().emit_at(orc) is False
    Damage().emit_at(orc)
    Damage().emit_at("orc")
    Paused().emit()
    Died().emit_from(boss)
    orc.broadcast(Died())
    assert log == ["once", orc, "node", Paused, Died, "mourn"]


def test_declarations_are_inherited_follow_overrides_and_can_be_replaced(scene, make, log):
    class Base(MessageAwareComponent):
        @handles(Damage)
        def followed(self):
            log.append("base")

        @handles(Damage, priority=-1)
        def replaced(self):
            log.append("base")

    class Child(Base):
        def followed(self, message):
            log.append("followed")

        @handles(Damage, priority=1)
        @handles(Paused)
        def replaced(self):
            log.append("replaced")

    scene.attach(make("orc"), Child())
    Damage().emit_at("orc")
    Paused().emit()
    assert log == ["followed", "replaced", "replaced"]


def test_registering_a_declared_method_again_is_a_duplicate(add, log):
    orc = add("orc")
    orc.token.register(Damage, orc.hit, target=orc.node)
    Damage().emit_at("orc")
    assert log == ["orc hit"]


@pytest.mark.parametrize("slots", [False, True])
def test_a_dataclass_is_compared_by_identity(scene, make, slots):
    @dataclass(slots=slots)
    class Health(MessageAwareComponent):
        points: int = 3

        @handles(Damage)
        def take(self, damage):
            self.points -= damage.amount

    a, b = Health(), Health()
    assert a != b and len({a, b}) == 2
    scene.attach(make("orc"), a, b)
    Damage().emit_at(a)
    assert (a.points, b.points) == (2, 3)


def starting_disabled():
    class Attribute(MessageAwareComponent):
        enabled = False

    class InInit(MessageAwareComponent):
        def __init__(self):
            self.enabled = False

    @dataclass
    class Default(MessageAwareComponent):
        enabled: bool = field(default=False)

    @dataclass
    class Given(MessageAwareComponent):
        enabled: bool = True

    @dataclass(slots=True)
    class Slotted(MessageAwareComponent):
        enabled: bool = True

    class Inherited(Attribute):
        pass

    return [Attribute, InInit, Default, Inherited, lambda: Given(False), lambda: Slotted(False)]


@pytest.mark.parametrize("build", starting_disabled())
def test_enabled_can_have_a_starting_value(scene, make, build):
    early, other = build(), build()
    scene.attach(make("orc"), early)
    late = build()
    scene.attach(make("orc"), other, late)
    for component in (early, other, late):
        assert (component.enabled, component.active) == (False, False)
        component.enabled = True
        assert (component.enabled, component.active) == (True, True)


def test_enabled_switches_hooks_and_hearing(add, log):
    orc = add("orc")
    for enabled in (False, False, True, True):
        orc.enabled = enabled
        Damage().emit_at("orc")
    assert log == ["orc disable", "orc enable", "orc hit", "orc hit"]


def test_listens_while_inactive(scene, make, spy, log):
    class Sleeper(spy):
        listens_while_inactive = True

    node = make("orc")
    node.stash()
    scene.attach(node, Sleeper("a"), spy("b"))
    Damage().emit_at(node)
    assert log == ["a awake", "b awake", "a hit"]


def test_registrations_made_in_on_enable_end_at_on_disable(scene, make, log):
    class Pooled(MessageAwareComponent):
        def awake(self):
            self.token.register(Paused, self.older)

        def on_enable(self):
            self.token.register(Paused, lambda: log.append("fresh"))
            self.token.register(Paused, self.older)

        def older(self):
            log.append("older")

    node = make("orc")
    scene.attach(node, Pooled())
    for _ in range(5):
        node.stash()
        assert scene.bus.registration_count == 1
        node.unstash()
    Paused().emit()
    assert log == ["older", "fresh"]


@pytest.mark.parametrize(
    ("body", "fix"),
    [
        ({"onDestroy": lambda self: None}, "on_destroy"),
        ({"Update": lambda self, dt: None}, "Name it update"),
        ({"run_while_paused": True}, "Name it runs_while_paused"),
        ({"__init__": lambda self: setattr(self, "runs_while_paused", True)}, "belong to a class"),
        ({"__init__": lambda self: setattr(self, "start", print)}, "hides a hook"),
        ({"start": 5}, "must be a method"),
        ({"update": lambda self: None}, r"update\(self, dt\)"),
        ({"awake": lambda self: (yield)}, "generator"),
        ({"enabled": "yes"}, "True or False"),
        ({"update_priority": "first"}, "number"),
        ({"hit": handles(Damage)(lambda self, a, b, c: None)}, "In Bad.hit"),
        ({"hit": staticmethod(handles(Damage)(lambda: None))}, "plain method"),
        *(
            ({name: None}, "set by the scene")
            for name in ("node", "game_object", "scene", "token", "active")
        ),
        ({"__init__": lambda self: setattr(self, "node", 1)}, "set by the scene"),
    ],
)
def test_class_mistakes_raise_and_attach_nothing(scene, make, spy, log, body, fix):
    with pytest.raises(TypeError, match=fix):
        scene.attach(make("orc"), spy("good"), type("Bad", (MessageAwareComponent,), body)())
    assert log == [] and scene.game_object("orc") is None


def test_other_mistakes(scene, make, add):
    @dataclass(frozen=True)
    class Frozen(MessageAwareComponent):
        pass

    class Eager(MessageAwareComponent):
        async def update(self, dt): ...

    class AsyncVerdict(MessageAwareComponent):
        @intercepts(Damage)
        async def decide(self): ...

    class Malformed(MessageAwareComponent):
        @handles(Died, source="a[")
        def hear(self): ...

    node = make("orc")
    for error, fix, mistake in [
        (TypeError, "frozen", lambda: scene.attach(node, Frozen())),
        (TypeError, "cannot be async", lambda: scene.attach(node, Eager())),
        (TypeError, "async", lambda: scene.attach(node, AsyncVerdict())),
        (PathError, "malformed", lambda: scene.attach(node, Malformed())),
        (TypeError, r"Eager\(\)", lambda: scene.attach(node, Eager)),
        (TypeError, "Subclass", lambda: scene.attach(node, object())),
        (TypeError, "NodePath", lambda: scene.attach(5, MessageAwareComponent())),
        (TypeError, "source=", lambda: handles(Died)),
        (TypeError, r"@handles\(Damage\)", lambda: handles(lambda self: None)),
        (AddressError, "None", lambda: handles(Died, source=None)),
        (MessagingError, "awake", lambda: MessageAwareComponent().node),
        (AddressError, "not attached", lambda: Damage().emit_at(MessageAwareComponent())),
        (MessagingError, "attached before", lambda: scene.attach(node, add("elf"))),
    ]:
        with pytest.raises(error, match=fix):
            mistake()
    assert scene.game_object(node) is None


def test_look_ups(scene, make, spy, add):
    class Special(spy):
        pass

    special, orc = Special("s"), add("level/orc")
    scene.attach(make("level/elf"), special)
    troll = add("troll")
    troll.node.stash()
    assert scene.components(spy) == [orc, special, troll] and scene.components(Special) == [special]
    game_object = scene.game_object("level/elf")
    assert game_object.get_component(spy) is game_object.require_component(spy) is special
    assert orc.game_object.get_component(Special) is None
    with pytest.raises(MessagingError, match="has no Special; it has Spy"):
        orc.game_object.require_component(Special)
    scene.attach(make("level/orc/arm"))
    assert scene.owner_of(make("level/orc/arm/hand")) is orc.game_object
    assert scene.owner_of("level") is scene.game_object("level") is None
    assert orc.scene is scene and orc.node == make("level/orc")


def test_remove_component(scene, make, spy, log):
    a, b = spy("a"), spy("b")
    game_object = scene.attach(make("orc"), a, b)
    MessageRegistrationToken().register(Damage, log.append, target=a)
    log.clear()
    game_object.remove_component(a)
    game_object.remove_component(a)
    Damage().emit_at("orc")
    assert log == ["a disable", "a destroy", "b hit"]
    assert game_object.components == (b,) and scene.bus.registration_count == 1
    with pytest.raises(MessagingError, match="not a component of"):
        game_object.remove_component(spy("c"))


def test_a_component_whose_awake_raises_is_ended_and_the_rest_go_on(scene, make, spy, log):
    with pytest.raises(ZeroDivisionError):
        scene.attach(make("orc"), spy("a", awake=lambda _: 1 / 0), spy("b"))
    assert log == ["a awake", "a destroy", "b awake", "b enable"]


def test_the_game_objects_token_sleeps_and_dies_with_the_node(scene, make, log, say):
    node = make("orc")
    token = scene.attach(node).token
    token.register(Paused, say("heard"))
    for change in (node.stash, node.unstash, node.remove_node):
        change()
        Paused().emit()
    assert log == ["heard"] and scene.bus.registration_count == 0


def test_one_that_returns_from_inside_on_disable_hears_again(add, log):
    def listen(component):
        component.token.register(Paused, log.append)

    orc = add("orc", enable=listen, disable=lambda c: (c.actions.pop("disable"), c.node.unstash()))
    orc.node.stash()
    Paused().emit()
    assert orc.active and isinstance(log[-1], Paused)
