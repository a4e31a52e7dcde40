"""Reports tell apart the nodes that share a path, and show an Actor as any other node."""

import gc
import io
import random
import weakref
from dataclasses import dataclass

import pytest
from direct.actor.Actor import Actor

from dxmessaging import MessagingError, TargetedMessage
from dxmessaging.diagnostics import explain, trace
from panda_bridge import MessageAwareComponent, PathError, handles, load_game, save_game
from tests.counting import count_steps
from tests.messages import Damage, Died


class Walker(MessageAwareComponent):
    @handles(Damage)
    def hurt(self):
        pass


@dataclass(frozen=True)
class Chase(TargetedMessage):
    whom: object


@pytest.fixture
def born(scene, make):
    def born(name="walker", parent=None):
        return scene.attach((parent or make("arena")).attach_new_node(name), Walker())

    return born


def shown(*addresses):
    with trace() as recording:
        for address in addresses:
            Damage().emit_at(address)
    return [record.address.removeprefix("render/") for record in recording]


def test_errors_traces_and_explain_agree_on_the_numbers(scene, born):
    first, second, third = born(), born(), born()
    assert shown(third, first.node, second.components[0]) == [
        "arena/walker#3",
        "arena/walker",
        "Walker of render/arena/walker#2",
    ]
    with pytest.raises(PathError, match="walker, render/arena/walker#2, render/arena/walker#3"):
        scene.find("arena/walker")
    with pytest.raises(PathError, match=r"find_all\('arena/walker'\)"):
        scene.find("arena/walker#2")
    with pytest.raises(MessagingError, match=r"walker#2 has no int"):
        second.require_component(int)
    with pytest.raises(MessagingError, match=r"walker#2, render/arena/walker#3"):
        scene.component(Walker)
    assert "Damage at render/arena/walker#2 would run" in str(explain(Damage, target=second))
    claw = third.node.attach_new_node("claw")
    assert "the ancestor render/arena/walker#3;" in str(explain(Damage, target=claw))
    with trace() as recording:
        Chase([second, third.node]).emit_at(first)
    assert "[<GameObject render/arena/walker#2>, render/arena/walker#3]" in str(recording)


def test_a_filter_takes_a_name_with_or_without_its_number(born):
    walkers = born(), born(), born()
    with trace() as recording:
        for walker in walkers:
            Damage().emit_at(walker)
    assert [len(recording.filter(address=text)) for text in ("walker", "arena/walker#2")] == [3, 1]


def test_a_number_lasts_and_is_not_given_again_while_a_namesake_lives(born):
    first, second, third = born(), born(), born()
    shown(first)
    first.destroy()
    third.destroy()
    del first, third
    fourth = born()
    assert shown(second, fourth) == ["arena/walker#2", "arena/walker#4"]
    second.node.detach_node()
    assert shown(second) == ["walker#2"]
    second.destroy()
    fourth.destroy()
    assert shown(born()) == ["arena/walker"]


@pytest.mark.dx_no_trace
@pytest.mark.parametrize("talks_in", ["awake", "start", "on_destroy", "on_load"])
@pytest.mark.parametrize("is_seen_before", [False, True])
def test_a_loaded_level_has_no_number(scene, render, step, talks_in, is_seen_before):
    talker = type(
        "Talker", (MessageAwareComponent,), {talks_in: lambda self: self.broadcast(Died())}
    )
    scene.kinds["level"] = lambda: scene.attach(render.attach_new_node("level"), talker())
    scene.spawn("level")
    step()
    save_game(scene, file := io.BytesIO())
    with trace() as recording:
        if is_seen_before:
            Died().emit_from("level")
        for _ in range(3):
            load_game(scene, io.BytesIO(file.getvalue()))
            Died().emit_from("level")
            assert [*recording][-1].address == "render/level"


def test_a_move_between_namesakes_and_a_renaming_are_seen(born, render):
    rooms = [render.attach_new_node("room") for _ in range(2)]
    walker, key = born(parent=rooms[0]), rooms[0].attach_new_node("key")
    claw = walker.node.attach_new_node("claw")
    assert shown(walker, claw, key) == ["room/walker", "room/walker/claw", "room/key"]
    born(parent=rooms[1])
    walker.node.reparent_to(rooms[1])
    key.reparent_to(rooms[1])
    assert shown(claw, walker, key) == ["room#2/walker#2/claw", "room#2/walker#2", "room#2/key"]
    walker.node.name = "key"
    assert shown(walker) == ["room#2/key#2"]


@pytest.mark.parametrize("seed", range(10))
def test_no_two_nodes_in_the_scene_are_ever_shown_alike(scene, render, seed):
    pick, nodes = random.Random(seed), [render.attach_new_node("a")]
    for _ in range(120):
        node, other, name = pick.choice(nodes), pick.choice(nodes), pick.choice("ab")
        action = pick.randrange(8)
        if action < 3:
            nodes.append(node.attach_new_node(name, pick.choice((0, 0, 0, -1))))
        elif action == 3:
            scene.attach(node, Walker())
        elif node == nodes[0]:
            continue
        elif action == 4:
            node.name = name
        elif action == 5:
            node.unstash() if node.is_stashed() else node.stash()
        elif action == 6 and not node.is_ancestor_of(other):
            node.reparent_to(other)
        elif action == 7:
            nodes = [each for each in nodes if not node.is_ancestor_of(each)]
            node.remove_node()
        some = pick.sample(nodes, pick.randint(1, len(nodes)))
        texts = shown(*some)
        assert len(set(texts)) == len(some)
        plain = ["/".join(step.partition("#")[0] for step in text.split("/")) for text in texts]
        assert plain == [str(each).removeprefix("render/") for each in some]


def test_the_number_costs_the_same_in_a_crowd(born, render):
    def steps_among(count):
        arena = render.attach_new_node(f"arena of {count}")
        walkers = [born(name, arena) for name in ("walker", "rock") for _ in range(count)]

        def play():
            for name in ("walker", "bullet") * 5:
                newborn = born(name, arena)
                shown(newborn, walkers[count - 1])
                newborn.destroy()

        play()
        return count_steps(play)["line"]

    assert steps_among(500) < 1.1 * steps_among(5)


def test_numbering_keeps_no_node_alive(make):
    node, held = make("arena").attach_new_node("walker"), Walker()
    node.set_python_tag("held", held)
    alive = weakref.ref(held)
    shown(node)
    node.remove_node()
    del held
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("spelling", ["remove_node", "removeNode"])
def test_an_actor_is_shown_by_its_path_and_is_removed_in_silence(
    scene, render, spelling, monkeypatch
):
    said = []
    monkeypatch.setattr(Actor.notify, "warning", lambda text: said.append(text) or True)

    def panda():
        actor = Actor("models/panda")
        actor.name = "panda"
        actor.reparent_to(render)
        return actor

    scene.kinds["panda"] = panda
    attached, spawned, unknown = panda(), scene.spawn("panda"), panda()
    game_object = scene.attach(attached, Walker())
    with trace() as recording:
        Chase(unknown).emit_at(attached)
    assert "Chase(whom=render/panda#3) at render/panda," in str(recording)
    for actor in (attached, spawned):
        getattr(actor, spelling)()
        assert not actor.get_part_names()
    assert game_object.destroyed
    assert said == []
    getattr(unknown, spelling)()
    assert len(said) == 1  # The scene does not clean this one up, so the engine is right.
