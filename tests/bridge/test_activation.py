import pytest
from panda3d.core import (
    NodePath,
    NodePathCollection,
    PandaNode,
)

from dxmessaging import (
    ANY,
    BroadcastMessage,
    MessageRegistrationToken,
)
from panda_bridge import (
    NodeActivated,
    NodeDeactivated,
    NodeRemoved,
)
from tests.messages import Damage


def collection(path):
    return NodePathCollection([path])


LEAVE_AND_RETURN = {
    "detach": (lambda n, p: n.detach_node(), lambda n, p: n.reparent_to(p)),
    "camel": (lambda n, p: n.detachNode(), lambda n, p: n.wrtReparentTo(p)),
    "reparent": (
        lambda n, p: n.reparent_to(NodePath("away")),
        lambda n, p: n.reparent_to(other=p, sort=2),
    ),
    "stash": (lambda n, p: n.stash(), lambda n, p: n.unstash()),
    "stash_to": (lambda n, p: n.stash_to(p), lambda n, p: p.unstash_all()),
    "child": (
        lambda n, p: p.node().remove_child(n.node()),
        lambda n, p: p.node().add_child(n.node()),
    ),
    "index": (lambda n, p: p.node().removeChild(0), lambda n, p: p.attach_new_node(n.node())),
    "all": (lambda n, p: p.node().remove_all_children(), lambda n, p: n.reparent_to(p)),
    "stash_child": (lambda n, p: p.node().stash_child(0), lambda n, p: p.node().unstash_child(0)),
    "replace": (
        lambda n, p: p.node().replace_child(n.node(), PandaNode("x")),
        lambda n, p: p.node().replace_child(p.node().get_child(0), n.node()),
    ),
    "collection": (lambda n, p: collection(n).detach(), lambda n, p: collection(n).reparent_to(p)),
    "collection stash": (lambda n, p: collection(n).stash(), lambda n, p: collection(n).unstash()),
}


@pytest.mark.parametrize("moved", ["level/squad/orc", "level/squad"])
@pytest.mark.parametrize("way", LEAVE_AND_RETURN)
def test_leaving_and_returning_act_before_the_call_returns(add, make, log, way, moved):
    orc = add("level/squad/orc")
    leave, come_back = LEAVE_AND_RETURN[way]
    node = make(moved)
    parent = node.get_parent()
    leave(node, parent)
    Damage().emit_at(orc)
    assert log == ["orc disable"] and not orc.active and not orc.game_object.active
    come_back(node, parent)
    Damage().emit_at(orc.node)
    assert log == ["orc disable", "orc enable", "orc hit"] and orc.active


def test_a_move_within_the_scene_or_hiding_does_nothing(scene, add, make, log):
    orc = add("a/orc")
    orc.node.reparent_to(make("b"))
    orc.node.hide()
    make("a").remove_node()
    assert log == []
    make("b").reparent_to(scene.base.aspect2d)
    assert log == []
    scene.find("aspect2d/b").remove_node()
    assert log == ["orc disable", "orc destroy"]


def test_node_messages_surround_the_hooks(scene, add, log):
    MessageRegistrationToken().register(BroadcastMessage, lambda m: log.append(type(m)), source=ANY)
    node = add("orc").node
    assert log == []
    node.stash()
    node.unstash()
    node.remove_node()
    assert log == [
        NodeDeactivated,
        "orc disable",
        "orc enable",
        NodeActivated,
        NodeRemoved,
        "orc disable",
        "orc destroy",
    ]


def test_parents_enter_first_with_children_already_hearing(add, log):
    parent = add("parent")
    child = add("parent/child")
    parent.actions["enable"] = lambda _: Damage().emit_at(child)
    parent.node.stash()
    parent.node.unstash()
    assert log == ["child disable", "parent disable", "parent enable", "child hit", "child enable"]


def test_roots_and_detached(scene, add, make, log):
    island = NodePath("island")
    orc, pooled = add(island.attach_new_node("orc")), add("pooled")
    pooled.node.stash()
    assert scene.detached() == [orc.game_object] and not orc.active
    scene.add_root(island)
    assert orc.active and scene.detached() == [] and scene.find("island/orc") == orc.node
    assert add(scene.base.render2dp.attach_new_node("x")).active and add(scene.base.render).active


def test_each_instance_is_its_own_game_object_and_a_copy_has_none(scene, add, make, log):
    first = add("a/tree")
    second = add(first.node.instance_to(make("b")))
    assert scene.game_object(first.node.copy_to(make("c"))) is None
    Damage().emit_at("b/tree")
    first.node.remove_node()
    assert log == ["tree hit", "tree disable", "tree destroy"] and second.active


def test_removing_a_part_of_one_instance_removes_it_from_all(add, make, log):
    make("a/tree/branch")
    make("a/tree").instance_to(make("b"))
    add("b/tree/branch")
    make("a/tree/branch").remove_node()
    assert log == ["branch disable", "branch destroy"]


def test_errors_in_hooks_do_not_stop_the_others(add, make, log):
    add("level/a", disable=lambda _: 1 / 0)
    add("level/b", disable=lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError) as caught:
        make("level").stash()
    assert sorted(log) == ["a disable", "b disable"] and len(caught.value.__notes__) == 1


UNSEEN_DETACH, UNSEEN_REMOVE, UNSEEN_REPARENT = (
    NodePath.detach_node,
    NodePath.remove_node,
    NodePath.reparent_to,
)


def test_the_audit_catches_what_bypasses_the_wrappers(scene, add, make, log, step):
    given = make("gone")
    add(given)
    add("level/orc")
    level = make("level")
    UNSEEN_DETACH(level)
    UNSEEN_REMOVE(given)
    assert log == []
    step()
    assert log == ["gone disable", "gone destroy", "orc disable"]
    UNSEEN_REPARENT(level, scene.base.render)
    step()
    assert log[3:] == ["orc enable"]


def test_the_audit_checks_a_slice_a_frame_and_gets_round_to_all(scene, render, step):
    game_objects = [scene.attach(render.attach_new_node("n")) for _ in range(600)]
    for game_object in game_objects:
        UNSEEN_DETACH(game_object.node)
    counts = []
    for _ in range(19):
        step()
        counts.append(sum(game_object.active for game_object in game_objects))
    assert counts[:2] == [568, 536] and counts[-2:] == [24, 0]


def test_an_unseen_swap_of_parent_and_child_does_not_hang(add, render, log, step):
    parent, child = add("parent"), add("parent/child")
    UNSEEN_REPARENT(child.node, render)
    parent.node.reparent_to(child.node)
    step()
    child.node.remove_node()
    assert log == ["parent disable", "parent destroy", "child disable", "child destroy"]
