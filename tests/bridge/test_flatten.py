import pytest
from panda3d.core import (
    CardMaker,
    ColorScaleAttrib,
    LODNode,
    PandaNode,
)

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
