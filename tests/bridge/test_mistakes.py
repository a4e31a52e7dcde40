import warnings

import pytest
from panda3d.core import CollisionTraverser

from dxmessaging import ANY, AddressError, MessageBus, MessageRegistrationToken
from dxmessaging.diagnostics import explain
from panda_bridge import (
    OWN_NODE,
    SELF,
    CollisionEnter,
    MessageAwareComponent,
    Scene,
    handles,
    watch_collisions,
)
from tests.messages import Damage, Died, Paused


@pytest.mark.parametrize("global_scene", [False, True])
def test_an_emit_with_no_bus_finds_the_scene(request, dx_base, dx_bus, spy, log, global_scene):
    if global_scene:
        request.getfixturevalue("dx_scene")
    with Scene(dx_base, MessageBus()) as scene:
        node, orc = dx_base.render.attach_new_node("orc"), spy("orc")
        game_object = scene.attach(node, orc)
        for address in (node, game_object, orc):
            Damage().emit_at(address)
        assert log.count("orc hit") == 3
        if not global_scene:
            MessageRegistrationToken().register(Damage, log.append, target=ANY)
            with pytest.raises(AddressError, match="several buses"):
                Damage().emit_at(node)
            Damage(1).emit_at(7)
            Damage(2).emit_at(node, dx_bus)
            assert log[-2:] == [Damage(1), Damage(2)]


def test_own_addresses_in_a_token(worker, log, say):
    worker.token.register(Damage, say("node"), target=OWN_NODE)
    worker.token.register(Damage, say("self"), target=SELF)
    worker.game_object.token.register(Died, say("news"), source=OWN_NODE)
    Damage().emit_at(worker)
    Damage().emit_at("worker")
    worker.broadcast(Died())
    assert log == ["self", "node", "news"]


def test_own_addresses_are_refused_elsewhere(scene, worker):
    plain = MessageBus()
    for mistake in (
        lambda: Damage().emit_at(OWN_NODE),
        lambda: Damage().emit_at(SELF, plain),
        lambda: scene.bus.post(Died(), source=OWN_NODE),
        lambda: explain(Damage, target=SELF),
        lambda: MessageRegistrationToken().register(Damage, print, target=OWN_NODE),
        lambda: worker.game_object.token.register(Damage, lambda: None, target=SELF),
    ):
        with pytest.raises(AddressError, match="only in a component"):
            mistake()


def test_a_missing_source_offers_the_own_node(worker):
    for mistake in (
        lambda: handles(Died),
        lambda: worker.token.register(Died, print),
        lambda: worker.wait_for(Died),
    ):
        with pytest.raises(TypeError, match="source=OWN_NODE"):
            mistake()


def test_a_bubble_belongs_to_its_own_emit(scene, add, log):
    def look(component):
        log.append(scene.bubble and scene.bubble.origin.name)

    def nest(component):
        Damage().emit_at("other")
        Paused().emit()
        scene.emit_up(Damage(), "other")
        look(component)

    add("other", hit=look).token.register(Paused, lambda: look(None))
    scene.emit_up(Damage(), add("body", hit=nest).node.attach_new_node("helmet"))
    assert [each for each in log if "hit" not in str(each)] == [None, None, "other", "helmet"]
    assert scene.bubble is None


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("on_update", "named update"),
        ("on_destory", "named on_destroy"),
        ("on_enabled", "named on_enable"),
        ("udpate", "named update"),
        ("on_collision_enter", r"@handles\(CollisionEnter\)"),
    ],
)
def test_a_method_that_looks_like_a_hook(scene, make, name, fix):
    cls = type("Orc", (MessageAwareComponent,), {name: lambda self: None})
    with pytest.warns(RuntimeWarning, match=fix) as caught:
        scene.attach(make("orc"), cls(), cls(), type("Boss", (cls,), {})())
    assert [warning.filename for warning in caught] == [__file__]


def test_a_lookalike_that_is_used_is_fine(scene, make):
    class Orc(MessageAwareComponent):
        def awake(self):
            self.call_later(1, lambda: self.on_update())

        def on_update(self): ...
        def restart(self): ...
        def destroy(self): ...
        def update_bar(self): ...

        @handles(Damage)
        def on_collision_enter(self): ...

    with warnings.catch_warnings(action="error"):
        assert scene.attach(make("orc"), Orc()).active


class Toucher(MessageAwareComponent):
    @handles(CollisionEnter)
    def touch(self): ...


@pytest.mark.parametrize("watched", [False, True])
def test_a_collision_handler_with_no_watcher(scene, make, step, watched):
    with warnings.catch_warnings(record=True, action="always") as caught:
        scene.attach(make("a"), Toucher())
        if watched:
            watch_collisions(scene, CollisionTraverser())
        step()
        scene.attach(make("b"), Toucher())
        step()
    assert ["watch_collisions" in str(each.message) for each in caught] == [True] * (not watched)


@pytest.mark.parametrize("use", ["forgotten", "reused", "destroyed", "prefilled"])
def test_detached_game_objects_that_pile_up(scene, render, step, use):
    pool = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        for number in range(1000):
            node = render.attach_new_node("shot")
            scene.attach(node, MessageAwareComponent())
            node.detach_node()
            pool.append(node)
            if use == "destroyed":
                node.remove_node()
            elif use == "reused" and number == 200:
                pool[0].reparent_to(render)
            if use != "prefilled" and number % 10 == 0:
                step()
    assert [warning.filename for warning in caught] == [__file__] * (use == "forgotten")


@pytest.mark.filterwarnings("error")
def test_attaching_to_what_has_just_died(scene, add, step, render):
    victim, reused = add("victim"), add("reused")
    for each in (victim, reused):
        each.node.remove_node()
        scene.attach(each.node, MessageAwareComponent())
    scene.detached()[1].node.reparent_to(render)
    with pytest.warns(RuntimeWarning, match="victim, which had just been removed") as caught:
        step(2)
    assert len(caught) == 1
