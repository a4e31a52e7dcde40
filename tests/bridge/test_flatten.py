import pytest
from direct.actor.Actor import Actor
from hypothesis import given
from hypothesis import strategies as st
from panda3d.core import (
    CardMaker,
    ColorScaleAttrib,
    LODNode,
    Mat4,
    ModelNode,
    NodePath,
    PandaNode,
    PGItem,
    SceneGraphReducer,
    TextNode,
)

from dxmessaging import MessageBus
from panda_bridge import MessageAwareComponent, Scene
from tests.messages import Damage


def card(parent, name, x):
    path = parent.attach_new_node(CardMaker(name).generate())
    path.set_x(x)
    return path


def corners(path):
    low, high = path.get_tight_bounds(path.get_top())
    return pytest.approx([*low, *high], abs=1e-3)


@pytest.mark.parametrize("method", ["flatten_light", "flatten_medium", "flattenStrong"])
def test_game_objects_survive_and_the_rest_is_flattened(scene, add, make, render, log, method):
    level = make("level")
    level.set_pos_hpr(1, 2, 3, 30, 0, 0)
    nodes = []
    for number in range(3):
        room = make(f"level/room{number}")
        room.set_pos_hpr_scale(10 * number, 0, 0, 90, 0, 0, 2, 2, 2)
        for x in range(5):
            card(room, "wall", x)
        spawn = room.attach_new_node("spawn")
        spawn.set_y(4)
        nodes += [spawn, card(room, "coin", 7), card(room, "coin", 8)]
    door = nodes[0]
    nodes += [card(door, "handle", 1), nodes[1].instance_to(make("level/room2"))]
    nodes.append(card(make("level/room1/pool"), "pooled", 3))
    for x in range(4):
        card(door, "plank", x)
    level.set_color_scale(1, 0.5, 0.5, 1)
    components = [add(node) for node in nodes]
    make("level/room1/pool").stash()
    matrices = [node.get_mat(render) for node in nodes]
    matrices = [type(matrix)(matrix) for matrix in matrices]
    level_box, coin_box = corners(level), corners(nodes[2])
    log.clear()

    getattr(level, method)()

    assert log == [] and len({node.node() for node in nodes}) == len(nodes) - 1
    for component, matrix in zip(components, matrices, strict=True):
        assert component.node.get_mat(render).almost_equal(matrix, 1e-3)
        assert component.node.get_top() == render
        Damage().emit_at(component.node)
    assert len(log) == len(nodes) - 1
    assert corners(level).expected == level_box and corners(nodes[2]).expected == coin_box
    assert nodes[2].get_net_state().get_attrib(ColorScaleAttrib).scale == (1, 0.5, 0.5, 1)
    walls, planks = level.find_all_matches("**/wall"), level.find_all_matches("**/plank")
    assert all(wall.get_transform(render).is_identity() for wall in walls)
    if method == "flattenStrong":
        assert len(walls) == len(planks) == 1
    level.remove_node()
    assert all(component.game_object.destroyed for component in components)


def test_an_instance_with_no_components_does_not_drag_in_one_that_has(add, make, render):
    coin = add(card(make("vault"), "coin", 7))
    for name in ("a", "b"):
        coin.node.instance_to(make(f"level/{name}")).get_parent().set_x(3)
        card(make(f"level/{name}"), "coin", 7)
    make("level").flatten_strong()
    assert coin.active and coin.node.get_pos(render) == (7, 0, 0)
    assert coin.node.get_tight_bounds(render) == ((7, 0, 0), (8, 0, 1))


@pytest.mark.parametrize("cls", [PandaNode, LODNode])
def test_siblings_keep_their_order(add, make, cls):
    parent = make("level").attach_new_node(cls("parent"))
    add(card(parent, "near", 0))
    card(parent, "far", 0)
    make("level").flatten_light()
    assert [child.name for child in parent.children] == ["near", "far"]


@pytest.mark.parametrize("method", ["flatten_medium", "flatten_strong"])
def test_a_game_object_whose_ancestors_merge(scene, add, make, method):
    door = add("level/a/b/c/door")
    getattr(make("level"), method)()
    assert door.active and scene.game_object("**/door") is door.game_object


node_specs = st.tuples(
    st.integers(0, 30),  # its parent
    st.sampled_from(["group", "group", "card", "model", "instance"]),
    st.sampled_from([0, 0, 1, 2]),  # how far it is moved and turned
    st.sampled_from(["", "", "attach", "attach", "stash", "attach stash"]),
)


def test_any_level_keeps_its_game_objects_and_its_shape(dx_base):
    render = dx_base.render

    @given(
        st.lists(node_specs, min_size=3, max_size=14),
        st.sampled_from(["light", "medium", "strong", "reducer"]),
    )
    def check(specs, strength):
        with Scene(dx_base, MessageBus()) as scene:
            nodes, game_objects = [render.attach_new_node("level")], []
            prefab = card(NodePath("prefabs"), "prefab", 1)
            card(nodes[0], "floor", 0)
            for parent, kind, amount, actions in specs:
                node = nodes[parent % len(nodes)].attach_new_node(
                    ModelNode("m") if kind == "model" else PandaNode(f"n{len(nodes) % 3}")
                )
                node.set_pos_hpr(amount, 0, 0, amount * 90, 0, 0)
                nodes.append(node)
                if kind in ("card", "instance"):
                    node = (
                        card(node, "card", amount) if kind == "card" else prefab.instance_to(node)
                    )
                if "attach" in actions:
                    game_objects.append(scene.attach(node, MessageAwareComponent()))
                if "stash" in actions:
                    node.stash()
            before = [(each.active, Mat4(each.node.get_mat(render))) for each in game_objects]
            box, paths = corners(nodes[0]), [str(each.node) for each in game_objects]
            if strength == "reducer":
                SceneGraphReducer().apply_attribs(nodes[0].node())
                SceneGraphReducer().flatten(nodes[0].node(), ~0)
            else:
                getattr(nodes[0], f"flatten_{strength}")()
            in_graph = set(nodes[0].find_all_matches("**;+s"))
            for each, (active, matrix) in zip(game_objects, before, strict=True):
                assert each.active == active and each.node in in_graph
                assert each.node.get_mat(render).almost_equal(matrix, 1e-3)
            assert corners(nodes[0]).expected == box
            assert [str(each.node) for each in game_objects] == paths
            nodes[0].remove_node()
            assert all(each.destroyed for each in game_objects)

    check()


@pytest.mark.parametrize("top", ["level", "actor"])
@pytest.mark.parametrize("attached", [False, True])
def test_an_actor_is_left_whole(scene, add, make, render, top, attached):
    actor = Actor("models/panda-model", {"walk": "models/panda-walk4"})
    actor.reparent_to(make("level/field"))
    actor.set_pos_hpr_scale(3, 0, 0, 90, 0, 0, 0.01, 0.01, 0.01)
    make("level/field").set_y(5)
    sword = add(
        actor.expose_joint(None, "modelRoot", actor.get_joints()[-1].name).attach_new_node("sword")
    )
    if attached:
        add(actor)

    def sword_at(frame):
        actor.pose("walk", frame)
        actor.update(force=True)
        return list(sword.node.get_pos(render))

    before = [sword_at(frame) for frame in (0, 9)]
    (actor if top == "actor" else make("level")).flatten_strong()
    assert before[0] != before[1]
    assert [sword_at(frame) for frame in (0, 9)] == [pytest.approx(p, abs=1e-3) for p in before]


def test_a_widget_or_a_text_with_children_keeps_its_place(scene, make):
    level = make("level")
    for node in (PGItem("widget"), TextNode("text")):
        scene.attach(path := level.attach_new_node(node))
        scene.attach(leaf := path.attach_new_node("leaf"))
        leaf.instance_to(level)
        path.set_x(3)
        path.flatten_light()
        assert leaf.get_x(level) == 3
