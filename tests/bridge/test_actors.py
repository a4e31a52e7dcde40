"""Actors on the scene's clock. The oracle is the frame that the engine itself would draw."""

import gc
import weakref
from math import remainder

import pytest
from direct.actor.Actor import Actor
from direct.interval.ActorInterval import LerpAnimInterval
from direct.interval.IntervalGlobal import Func, LerpFunc, ProjectileInterval, Sequence, Wait
from panda3d.core import ClockObject, NodePath

from dxmessaging import MessageBus
from panda_bridge import MessageAwareComponent, Scene
from panda_bridge._watching.animation import animator
from tests.counting import count_steps


def panda():
    return Actor("models/panda-model", dict.fromkeys(("walk", "run"), "models/panda-walk4"))


@pytest.fixture
def actor(worker):
    actor = panda()
    actor.reparent_to(worker.node)
    actor.loop("walk")
    return actor


@pytest.fixture
def pace(dx_step):
    """How fast an animation goes, where 1 is as it was drawn."""

    def pace(actor, name="walk"):
        control = actor.get_anim_control(name)
        before = control.get_full_fframe()
        dx_step(6)
        moved = remainder(control.get_full_fframe() - before, control.num_frames)
        return round(moved / 0.1 / actor.get_base_frame_rate(name), 4)

    return pace


def test_it_follows_the_pause_the_speed_and_a_step(scene, actor, pace):
    scene.time_scale = 0.5
    assert pace(actor) == 0.5
    scene.paused = True
    assert pace(actor) == 0
    for _ in range(3):
        scene.step()
    assert pace(actor) == 0.25
    scene.paused, scene.time_scale = False, 1
    assert pace(actor) == 1


@pytest.mark.parametrize("which", ["owner", "holder", "actor"])
@pytest.mark.parametrize("way_out", ["stash", "detach_node"])
def test_it_rests_while_it_is_out_of_the_scene(worker, actor, pace, which, way_out):
    actor.reparent_to(holder := worker.node.attach_new_node("holder"))
    node = {"owner": worker.node, "holder": holder, "actor": actor}[which]
    parent = node.get_parent()
    getattr(node, way_out)()
    # One that is detached from its GameObject is nobody's.
    assert pace(actor) == (way_out == "detach_node" and which != "owner")
    node.reparent_to(parent)
    assert pace(actor) == 1


def test_the_game_sees_only_its_own_rates(scene, actor, pace):
    actor.set_play_rate(2, "walk")
    duration = actor.get_duration("walk")
    scene.paused = True
    assert pace(actor) == 0
    control = actor.get_anim_control("walk")
    assert (actor.get_play_rate("walk"), control.play_rate) == (2, 2)
    assert (actor.get_duration("walk"), actor.get_current_anim()) == (duration, "walk")
    assert actor.actor_interval("walk").getDuration() == pytest.approx(duration, rel=0.05)
    control.play_rate = 3
    assert pace(actor) == 0
    scene.paused = False
    assert pace(actor) == 3


def test_what_is_started_in_a_pause_waits_at_its_beginning(scene, actor, pace):
    scene.paused = True
    pace(actor)
    actor.set_play_rate(-1, "run")
    for _ in range(2):
        actor.play("run")
        assert pace(actor, "run") == 0
        assert actor.get_current_frame("run") == actor.get_num_frames("run") - 1
    scene.paused = False
    pace(actor, "run")
    assert pace(actor, "run") == -1


def test_a_blend_keeps_both_of_its_rates(scene, actor, pace):
    actor.enable_blend()
    actor.set_play_rate(4, "run")
    for name in ("walk", "run"):
        actor.set_control_effect(name, 0.5)
        actor.loop(name)
    scene.time_scale = 0.5
    assert (pace(actor), pace(actor, "run")) == (0.5, 2)


def test_it_changes_owner_in_a_pause(scene, worker, render, pace):
    class Portrait(MessageAwareComponent):
        runs_while_paused = True

    scene.paused = True
    (actor := panda()).reparent_to(render)
    actor.loop("walk")
    assert pace(actor) == 1
    actor.reparent_to(worker.node)
    assert pace(actor) == 0
    worker.game_object.add_component(portrait := Portrait())
    assert pace(actor) == 1
    worker.game_object.remove_component(portrait)
    assert pace(actor) == 0
    worker.game_object.destroy(keep_node=True)
    assert pace(actor) == 1
    scene.attach(actor)
    assert pace(actor) == 0
    scene.close()
    assert pace(actor) == 1


@pytest.mark.parametrize("is_in_the_graph", [True, False])
def test_one_that_is_older_than_the_scene_follows_it(dx_base, pace, is_in_the_graph):
    actor = panda()
    actor.reparent_to(holder := dx_base.render.attach_new_node("holder"))
    actor.loop("walk")
    is_in_the_graph or actor.detach_node()
    with Scene(dx_base, MessageBus()) as scene:
        pace(actor)
        is_in_the_graph or actor.reparent_to(holder)
        scene.attach(holder, MessageAwareComponent())
        scene.paused = True
        assert pace(actor) == 0


def test_a_crowd_of_instances_goes_on_while_any_is_in_the_scene(scene, make, pace):
    (actor := panda()).loop("walk")
    crowd = [scene.attach(make(name), MessageAwareComponent()).node for name in "ab"]
    for node in crowd:
        actor.instance_to(node)
    for node, expected in zip(crowd, (1, 0), strict=True):
        node.stash()
        assert pace(actor) == expected
    crowd[1].unstash()
    assert pace(actor) == 1


def test_one_that_is_removed_in_a_pause_is_freed(scene, worker, pace):
    (actor := panda()).reparent_to(worker.node)
    actor.loop("walk")
    scene.paused = True
    pace(actor)
    reference = weakref.ref(actor)
    worker.node.remove_node()
    del actor
    gc.collect()
    assert reference() is None and not animator._scaled


@pytest.mark.parametrize("scale", [1, 0.5, 0])
def test_a_frame_with_no_change_costs_the_same_for_any_number(scene, worker, step, scale):
    scene.time_scale, actors, costs = scale, [], []
    for _ in range(2):
        actors += [panda() for _ in range(5)]
        for actor in actors:
            actor.reparent_to(worker.node)
            actor.loop("walk")
        step(2)
        costs.append(count_steps(lambda: step(2)))
    assert costs[0] == costs[1]


@pytest.mark.parametrize(
    "make_interval",
    [
        lambda actor: actor.actorInterval("walk", duration=0.5),
        lambda actor: LerpFunc(id, duration=0.5),
        lambda actor: LerpAnimInterval(actor, 0.5, "walk", "run"),
        lambda actor: ProjectileInterval(actor, endPos=(1, 0, 0), duration=0.5),
        lambda actor: Sequence(Wait(0.5), Func(id, 1)),
    ],
)
def test_every_interval_can_be_awaited_in_game_time(scene, worker, actor, step, log, make_interval):
    async def swing():
        await Func(log.append, "begun")
        await make_interval(actor)
        log.append(round(scene.time, 1))

    scene.time_scale = 0.5
    worker.start_coroutine(swing())
    step(seconds=1.2)
    assert log == ["begun", 0.5]


@pytest.mark.parametrize("scale", [1, 0.5])
def test_a_long_frame_counts_as_little_as_for_the_scene(scene, actor, step, scale):
    scene.time_scale, clock, frame = scale, ClockObject.get_global_clock(), scene.base.taskMgr.step
    step()
    clock.mode = clock.M_normal
    clock.real_time = clock.frame_time
    frame()
    actor.enable_blend()
    actor.play("walk")
    frame()
    control = actor.get_anim_control("walk")
    clock.real_time += 5  # longer than the whole animation
    frame()
    actor.play("run")  # after the long frame, so it has nothing to give back
    frame()
    run = actor.get_anim_control("run").get_full_fframe()
    assert run > 0 and 0.099 * scale < (control.get_full_fframe() - run) / 30 < 1


@pytest.mark.parametrize("shared", ["actor", "holder"])
def test_any_instance_puts_it_on_the_clock_and_keeps_it_going(scene, worker, render, pace, shared):
    (actor := panda()).loop("walk")
    actor.reparent_to(holder := NodePath("holder"))
    model = actor if shared == "actor" else holder
    model.instance_to(worker.node)
    extra = model.instance_to(render)
    scene.paused = True
    assert pace(actor) == 0
    scene.paused = False
    worker.node.stash()
    assert pace(actor) == 1
    extra.remove_node()
    assert pace(actor) == 0


@pytest.mark.parametrize("how", ["add_child", "attach_new_node", "steal_children"])
def test_it_may_be_moved_as_a_bare_node(scene, worker, pace, how):
    (actor := panda()).loop("walk")
    actor.reparent_to(holder := NodePath("holder"))
    scene.paused = True
    assert pace(actor) == 1
    getattr(worker.node if how == "attach_new_node" else worker.node.node(), how)(holder.node())
    assert pace(actor) == 0


@pytest.mark.parametrize("is_owned_first", [True, False])
def test_it_is_not_lost_by_flattening(scene, make, pace, is_owned_first):
    (actor := panda()).reparent_to(node := make("level"))
    actor.loop("walk")
    is_owned_first and scene.attach(node)
    assert pace(actor) == 1
    node.flatten_strong()
    scene.attach(node, MessageAwareComponent())
    node.stash()
    assert pace(actor) == 0
    node.remove_node()
    assert actor.is_empty()


def test_one_that_the_game_has_dropped_stays_on_the_clock(scene, worker, step):
    (actor := panda()).reparent_to(worker.node)
    actor.loop("walk")
    control = actor.get_anim_control("walk")
    step()
    del actor
    gc.collect()
    step()
    scene.paused, before = True, control.get_full_fframe()
    step(3)
    assert control.get_full_fframe() == pytest.approx(before)
    worker.node.remove_node()
    step()
    assert not animator._dropped and not animator._scaled


def test_one_that_a_late_task_starts_in_a_pause_waits(scene, actor, step):
    scene.paused = True
    scene.base.taskMgr.add(lambda task: actor.loop("run"), sort=49)
    step(3)
    assert actor.get_anim_control("run").get_full_fframe() == 0
