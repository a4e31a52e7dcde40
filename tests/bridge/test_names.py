"""Two scenes stand for two runs, or two machines. Each has a `render` of its own."""

import gc
import weakref
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st
from panda3d.core import NodePath, Point3

from dxmessaging import AddressError, MessageBus, MessagingError
from dxmessaging.codec import Codec
from panda_bridge import GameObject, MessageAwareComponent, Scene
from panda_bridge._inner_seam import GONE, spawner_of
from panda_bridge._node_codec import SceneNodes


def own_scene(base):
    class View(type(base)):
        def __init__(self):
            vars(self).update(vars(base), render=NodePath("render"))

    return Scene(View(), MessageBus())


@pytest.fixture
def ends(dx_base):
    with own_scene(dx_base) as first, own_scene(dx_base) as second:
        yield first, second


def names_of(scene):
    return spawner_of(scene).names


PLACES, TEXTS = st.integers(0, 30), st.sampled_from(["orc", "a/b~1", "", "#1"])
ACTS = st.sampled_from(["add", "add", "attach", "move", "rename", "stash", "remove", "frame"])


@given(st.lists(st.tuples(ACTS, PLACES, PLACES, TEXTS, st.booleans()), max_size=40))
def test_a_name_finds_the_same_node_on_an_end_that_did_the_same(dx_base, script):
    """Only the first end asks for names on the way, once each frame's building is done."""
    with ExitStack() as stack:
        scenes = [stack.enter_context(own_scene(dx_base)) for _ in range(2)]
        names, given_names, dead = [*map(names_of, scenes)], {}, set()
        worlds = [[scene.base.render] for scene in scenes]
        for act, first, second, text, asks in [*script, ("frame", 0, 0, "", True)]:
            living = [n for n in range(len(worlds[0])) if n not in dead]
            one, other = living[first % len(living)], living[second % len(living)]
            for scene, nodes in zip(scenes, worlds, strict=True):
                node = nodes[one]
                if act == "add":
                    nodes.append(node.attach_new_node(text))
                elif not one or act == "frame":
                    pass
                elif act == "attach":
                    scene.attach(node.get_ancestor(0), MessageAwareComponent())
                elif act == "move" and not node.is_ancestor_of(nodes[other]):
                    node.reparent_to(nodes[other])
                elif act == "rename":
                    node.name = text
                elif act == "stash":
                    node.stash()
                elif act == "remove":
                    dead |= {n for n in living if node.is_ancestor_of(nodes[n])}
                    node.get_ancestor(0).remove_node()
            if act == "frame":
                dx_base.taskMgr.step()
                for number in living if asks else ():
                    name = names[0].name_of(worlds[0][number])
                    assert given_names.setdefault(number, name) == name
                    assert names[1].find(name) == worlds[1][number]
        assert len({*given_names.values()}) == len(given_names)
        for number in dead & {*given_names}:
            assert names[0].name_of(worlds[0][number]) == GONE
            assert names[0].find(given_names[number]) is names[1].find(given_names[number]) is None


def test_it_does_not_matter_whether_the_building_was_seen(ends, dx_step):
    watching = names_of(ends[0])
    doors = []
    for scene in ends:
        door = scene.base.render.attach_new_node("model")
        door.set_name("door")
        door.reparent_to(scene.base.render.attach_new_node("level"))
        doors.append(door)
    dx_step()
    doors[0].reparent_to(ends[0].base.render)
    assert names_of(ends[1]).find(watching.name_of(doors[0])) == doors[1]
    with pytest.raises(AddressError, match="There is no node"):
        watching.find("render/level/window")


def test_a_late_end_takes_its_level_for_the_hosts_third(ends, dx_step):
    host, late = ends
    names, chests = names_of(host), []
    for scene in (host, host, host, late):
        if old := scene.base.render.find("level"):
            old.remove_node()
        chest = scene.base.render.attach_new_node("level").attach_new_node("chest")
        chests.append(names_of(scene).name_of(chest))
    names_of(late).adopt_generations(names.generations())
    assert [names_of(late).find(name) for name in chests[:3]] == [None, None, chest]


def test_what_a_kind_builds_is_named_from_the_moment_that_it_exists(ends):
    early, built = [], []

    def avatar(scene, asks):
        bar = scene.base.render.attach_new_node("bar")
        node = scene.base.render.attach_new_node("avatar")
        hand = node.attach_new_node("hand")
        built.append([bar, node, hand, scene.spawn("pet", scene)])
        early.extend(map(names_of(scene).name_of, built[-1] if asks else ()))
        return node

    for scene in ends:
        names_of(scene)
        scene.kinds.update(avatar=avatar, pet=lambda scene: scene.base.render.attach_new_node("x"))
    ends[0].base.render.attach_new_node("avatar")  # a namesake on one end alone
    for scene in ends:
        scene.spawn("avatar", scene, scene is ends[0])
    assert [*map(names_of(ends[1]).find, early)] == built[1]
    assert [names_of(ends[0]).find(names_of(ends[1]).name_of(n)) for n in built[1]] == built[0]
    assert [*map(names_of(ends[0]).name_of, built[0])] == early


def test_spawn(scene):
    def orc(place, level=1):
        return scene.attach(scene.base.render.attach_new_node("orc"), MessageAwareComponent())

    scene.kinds.update(orc=orc, nothing=lambda: None, same=lambda: first)
    first = scene.spawn("orc", place := Point3(1, 2, 3), level=2)
    place.x = 9
    (spawn,) = scene._parts.spawner.spawns()
    assert (spawn.kind, spawn.args, spawn.kwargs) == ("orc", (Point3(1, 2, 3),), {"level": 2})
    for kind, error, text in (
        ("ork", MessagingError, r"only \['nothing', 'orc'"),
        ("nothing", TypeError, "must return its node"),
        ("same", MessagingError, "spawned before"),
    ):
        with pytest.raises(error, match=text):
            scene.spawn(kind)
    assert not scene._parts.spawner.watch.is_on
    scene.game_object(first).destroy(keep_node=True)
    assert scene._parts.spawner.spawns() == [spawn]
    first.remove_node()
    assert scene._parts.spawner.spawns() == []


class Orc(MessageAwareComponent):
    pass


@dataclass
class Seen:
    node: NodePath
    game_object: GameObject
    orc: Orc


def test_what_has_died_comes_back_as_a_stand_in_of_its_sort(scene, make):
    orc = scene.attach(make("orc"), Orc())
    seen = Seen(orc.node, orc, orc.components[0])
    codec = Codec(SceneNodes(scene, names_of(scene)))
    before = codec.encode(seen)
    assert codec.decode(Seen, before) == seen
    orc.node.remove_node()
    scene.attach(make("orc"), Orc())
    for data in (before, codec.encode(seen)):
        again = codec.decode(Seen, data)
        assert again.node.name == "a removed node" and again.game_object.destroyed
        assert type(again.orc) is Orc and again.orc.game_object.destroyed


def test_names_keep_nothing_alive(scene, dx_step):
    names, render, tags = names_of(scene), scene.base.render, []
    kept = render.attach_new_node("kept")
    name = names.name_of(kept.attach_new_node("part"))
    kept.detach_node()
    for number in range(1100):
        names.name_of(node := render.attach_new_node("spark"))
        node.set_python_tag("tag", tag := Orc())
        tags.append(weakref.ref(tag))
        node.detach_node() if number % 20 else node.remove_node()
    del node, tag
    dx_step()
    gc.collect()
    assert not any(tag() for tag in tags) and names.name_of(kept.find("part")) == name


def test_naming_one_more_sibling_does_not_look_at_the_rest(scene, monkeypatch):
    names, looks, assign_names = names_of(scene), [], type(names_of(scene))._assign_names
    monkeypatch.setattr(
        type(names),
        "_assign_names",
        lambda self, paths, parent: assign_names(
            self, [looks.append(1) or p for p in paths], parent
        ),
    )
    for _ in range(500):
        names.name_of(scene.base.render.attach_new_node("tree"))
    assert 500 <= len(looks) < 600


def test_a_name_is_kept_through_a_collections_move(ends, dx_step):
    nodes = [scene.base.render.attach_new_node("sword") for scene in ends]
    names = [*map(names_of, ends)]
    ends[0].base.render.find_all_matches("sword").reparent_to(
        ends[0].base.render.attach_new_node("a")
    )
    assert names[1].find(names[0].name_of(nodes[0])) == nodes[1]


def test_odd_kinds(scene):
    def closing(rooms):
        scene.attach((node := scene.base.render.attach_new_node("a")).attach_new_node("b"))
        scene.close()
        return node

    rooms = [[]]
    rooms[0].append(rooms)
    scene.kinds["closing"] = closing
    scene.spawn("closing", rooms)
    assert not scene._parts.spawner.watch.is_on
