"""The games, played in this process with no window."""

import gc
from itertools import pairwise
from math import remainder
from random import Random

import pytest
from panda3d.bullet import BulletSphereShape, BulletWorld
from panda3d.core import NodePath

from dxmessaging_samples import brawl, crates, swarm
from dxmessaging_samples.outcome import RoundEnded
from dxmessaging_samples.roll_a_ball import game, messages
from dxmessaging_samples.roll_a_ball.player import Ball, Health
from panda_bridge import (
    MessageAwareComponent,
)

GAMES = {
    "roll-a-ball": game.build,
    "brawl": brawl.build,
    "crates": crates.build,
    "swarm": lambda *args: swarm.build(*args, 100),
}


@pytest.mark.parametrize("name", GAMES)
def test_it_plays_itself_to_the_win(dx_scene, dx_step, dx_messages, name):
    GAMES[name](dx_scene, True)
    for _ in range(90):
        if not dx_messages.of(RoundEnded):
            dx_step(seconds=1)
    assert [ending.won for ending in dx_messages.of(RoundEnded)] == [True]
    components = dx_scene.components(MessageAwareComponent)
    held = [value for component in components for value in vars(component).values()]
    assert not any(isinstance(value, MessageAwareComponent) for value in held)


@pytest.mark.parametrize("name", GAMES)
def test_twenty_restarts_leave_what_one_does(dx_scene, dx_step, name):
    base = dx_scene.base
    GAMES[name](dx_scene, True)

    def restart():
        dx_step(seconds=1.3)
        base.messenger.send("r")
        dx_step(2)

    def counts():
        gc.collect()
        return (
            dx_scene.bus.registration_count,
            len(base.taskMgr.getAllTasks()),
            sum(isinstance(thing, MessageAwareComponent) for thing in gc.get_objects()),
            len(base.messenger.getEvents()),
            base.cTrav and base.cTrav.get_num_colliders(),
            base.render.count_num_descendants(),
        )

    restart()
    first = counts()
    for _ in range(20):
        restart()
    assert counts() == first


def test_roll_a_ball_by_keyboard(dx_scene, dx_step, dx_messages):
    game.build(dx_scene, False)
    send, [ball] = dx_scene.base.messenger.send, dx_scene.components(Ball)
    send("a")
    dx_step(seconds=3)
    assert ball.node.get_x() == pytest.approx(-13.4, abs=0.1)
    assert dx_messages.of(messages.ScoreChanged)[-1] == messages.ScoreChanged(20, 9)
    for _ in range(3):
        send("space")
    assert len(dx_messages.of(messages.Boost)) == 2
    dx_step(20, dt=0.1)
    assert ball.node.get_x() > -13.5

    [health] = dx_scene.components(Health)
    messages.Damage(50).emit_at("level/player")
    assert health.points == 75
    messages.Damage(500).emit_at("level/player")
    dx_step(seconds=1)
    assert [ending.won for ending in dx_messages.of(RoundEnded)] == [False]


def test_swarm_has_no_blank_line_at_first(dx_scene):
    GAMES["swarm"](dx_scene, True)
    labels = dx_scene.base.aspect2d.find_all_matches("**/meter/+TextNode")
    assert len(labels) == 4 and all(each.node().text for each in labels)


@pytest.mark.parametrize("rate", [30, 75, 144])
def test_a_shot_in_crates_flies_smoothly_at_any_frame_rate(dx_scene, dx_step, rate):
    crates.build(dx_scene, False)
    dx_step(dt=0.1)
    dx_scene.base.messenger.send("space")
    shot, places = dx_scene.find("**/shot").get_child(0), []
    dx_step(seconds=0.05, dt=1 / rate)
    for _ in range(rate // 4):
        dx_step(dt=1 / rate)
        places.append(shot.get_y(dx_scene.base.render))
    strides = [after - before for before, after in pairwise(places)]
    assert 0 < max(strides) < 1.02 * min(strides)


@pytest.mark.parametrize("hook", ["fixed_update", "update"])
def test_drawing_a_body_smoothly_changes_nothing_in_its_flight(dx_scene, dx_step, hook):
    render, world, bodies, dice = dx_scene.base.render, BulletWorld(), [], Random(1)
    dx_scene.attach(render.attach_new_node("physics"), crates.Physics(world))

    def steer(self, dt):
        self.node.set_h(self.node.get_h() + 200 * dt)
        self.node.node().apply_central_force((0, 1, 0))

    for z in (0, 9):
        model, shape = NodePath("model"), BulletSphereShape(1)
        bodies.append(body := crates.add_body(world, render, "body", shape, model, (0, 0, z), 1))
        body.node().set_linear_velocity((10, 0, 0))
        dx_scene.attach(body, type("Steer", (MessageAwareComponent,), {hook: steer})())
    dx_scene.attach(body, crates.Smooth(model))
    dx_step(3)
    for _ in range(200):
        before, heading = model.get_x(render), model.get_h(render)
        dx_step(dt=(dt := dice.uniform(0.003, 0.03)))
        assert model.get_x(render) - before == pytest.approx(10 * dt, rel=0.02)
        assert abs(remainder(model.get_h(render) - heading, 360)) < 10
    assert body.get_pos().xy == bodies[0].get_pos().xy and body.get_y() > 1
