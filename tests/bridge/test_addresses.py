from enum import StrEnum

import pytest
from panda3d.core import (
    NodePath,
)

from dxmessaging import (
    ANY,
    AddressError,
    MessageBus,
    MessageRegistrationToken,
    MessagingError,
    Redirect,
)
from panda_bridge import (
    NodeRemoved,
    PathError,
    Scene,
)
from tests.messages import Damage, Died


@pytest.fixture
def token(scene):
    return MessageRegistrationToken(scene.bus)


def test_a_listener_may_do_anything_with_the_node_that_it_is_given(token, add, log):
    orc = add("orc")
    token.register(Damage, lambda m, at: at.clear(), target=ANY)
    token.register(Damage, lambda m, at: log.append(at), target=ANY)
    for address in (orc.node, orc.game_object):
        Damage().emit_at(address)
    assert log == ["orc hit", orc.node] * 2


def test_a_bare_node_is_a_game_object_while_it_is_listened_to(scene, token, make, log):
    token.register(NodeRemoved, log.append, source=ANY)
    for name in ("bare", "attached", "tokened"):
        with token.register(Damage, log.append, target=make(name)):
            assert scene.game_object(name).components == ()
            if name == "attached":
                scene.attach(name)
            elif name == "tokened":
                assert scene.game_object(name).token.enabled
        assert (scene.game_object(name) is None) == (name == "bare")
    assert log == []
    token.register(Damage, log.append, target=make("bare"))
    make("bare").remove_node()
    assert log == [NodeRemoved()] and scene.bus.registration_count == 1


@pytest.mark.parametrize(
    "build", [lambda r: r.node(), lambda r: r.find("nope"), lambda r: NodePath()]
)
def test_things_that_are_not_nodes(scene, token, render, build):
    bad = build(render)
    for use in (
        lambda: Damage().emit_at(bad),
        lambda: scene.bus.post(Damage(), target=bad),
        lambda: token.register(Damage, print, target=bad),
        lambda: scene.attach(bad),
        lambda: scene.game_object(bad),
    ):
        with pytest.raises((AddressError, TypeError)) as caught:
            use()
        assert caught.type is AddressError or "signature" in str(caught.value)


def test_the_emptied_node_path(scene, token, make, add, log):
    node = make("orc")
    add(node)
    survivor = NodePath(node)
    Damage().emit_at(node)
    node.remove_node()
    token.register_global_accept_all(log.append)
    log.clear()
    assert Damage().emit_at(node) is False
    scene.bus.post(Damage(), target=node)
    scene.bus.flush()
    assert log == [] and scene.game_object(node) is None
    for use in (
        lambda: Died().emit_from(node),
        lambda: scene.bus.post(Died(), source=node),
        lambda: token.register(Damage, log.append, target=node),
    ):
        with pytest.raises(AddressError, match="emptied"):
            use()
    token.register(Damage, log.append, target=survivor)
    assert Damage().emit_at(survivor) and len(log) == 2


def test_a_destroyed_game_object_or_component(scene, token, add, log):
    orc = add("orc")
    scene.bus.post(Damage(), target="orc")
    orc.node.remove_node()
    add(orc.node).node.reparent_to(scene.base.render)  # the node's next life hears none of it
    log.clear()
    token.register(Damage, lambda m, at: log.append(at), target=ANY)
    token.register(Died, lambda m, at: log.append(at), source=ANY)
    assert Damage().emit_at(orc.game_object) and Damage().emit_at(orc) and orc.broadcast(Died())
    scene.bus.flush()
    assert log == [orc.node, orc, orc.node, orc.node]
    for dead in (orc, orc.game_object):
        with pytest.raises(AddressError, match="destroyed"):
            token.register(Damage, log.append, target=dead)


def test_post_resolves_at_once(scene, add, log):
    orc = add("orc")
    scene.bus.post(Damage(), target="orc")
    orc.node.name = "renamed"
    with pytest.raises(PathError):
        scene.bus.post(Damage(), target="orc")
    scene.bus.flush()
    assert log == ["orc hit"]


def test_a_string_enum_stays_a_value(token, add, log, say):
    class Team(StrEnum):
        RED = "red"

    add("red")
    token.register(Damage, say("team"), target=Team.RED)
    for address in (Team.RED, "red") * 2:
        Damage().emit_at(address)
    assert log == ["team", "red hit"] * 2


def test_a_redirect_takes_paths_and_dead_nodes(token, add, make, log):
    add("guard")
    gone = make("gone")
    gone.remove_node()
    token.register_interceptor(
        Damage, lambda m: Redirect("guard" if m.amount else gone), target=make("king")
    )
    assert Damage(1).emit_at("king") and not Damage(0).emit_at("king")
    assert log == ["guard hit"]


def test_one_scene_a_bus_and_no_text_addresses_before_it(scene):
    with pytest.raises(MessagingError, match="already has an open scene"):
        Scene(scene.base)
    for spoil in (
        lambda bus: MessageRegistrationToken(bus).register(Damage, lambda: 0, target="orc"),
        lambda bus: bus.post(Damage(), target="orc"),
    ):
        bus = MessageBus()
        spoil(bus)
        with pytest.raises(MessagingError, match="text address 'orc'"):
            Scene(scene.base, bus)


def test_nodes_listened_to_before_the_scene_opens_are_adopted(dx_base, log):
    bus, node = MessageBus(), dx_base.render.attach_new_node("orc")
    MessageRegistrationToken(bus).register(Damage, log.append, target=node)
    with Scene(dx_base, bus):
        bus.emit_at(Damage(), "orc")
        node.remove_node()
        assert len(log) == 1 and bus.registration_count == 0


def test_two_scenes_share_a_showbase(scene, add, spy, log):
    first = add("orc")
    with Scene(scene.base, MessageBus()) as other:
        other.attach(first.node, spy("second"))
        log.clear()
        other.bus.emit_at(Damage(), "orc")
        with pytest.raises(AddressError, match="another scene"):
            other.bus.emit_at(Damage(), first)
        first.node.remove_node()
    assert log == ["second hit", "orc disable", "orc destroy", "second disable", "second destroy"]
    add("elf").node.remove_node()
    assert log[-1] == "elf destroy"
