"""The everyday operations stay on their short paths, measured in calls inside the library."""

from dataclasses import dataclass
from functools import partial

import pytest

from dxmessaging import ANY, BroadcastMessage, MessageRegistrationToken, retained
from panda_bridge import MessageAwareComponent, handles, intercepts
from tests.counting import count_steps
from tests.messages import Damage, Died, Paused, Price, Score

pytestmark = pytest.mark.dx_no_trace


class Unit(MessageAwareComponent):
    calls = 0

    @handles(Damage)
    @handles(Price)
    def take(self, message):
        self.calls += 1
        return self.calls

    def update(self, dt): ...


class Armour(MessageAwareComponent):
    @intercepts(Damage)
    def soften(self, damage):
        return Damage(0)


def calls_once_warm(run):
    for _ in range(3):
        run()
    return count_steps(run)["call"]


@pytest.mark.parametrize("listeners", [1, 50])
@pytest.mark.parametrize(
    ("message", "address", "emit", "most"),
    [
        (Paused(), {}, "emit", 1),
        (Damage(), {"target": 7}, "emit_at", 1),
        (Died(), {"source": 7}, "emit_from", 1),
        (Score(1), {}, "emit", 3),
    ],
)
def test_the_bare_bus(dx_bus, listeners, message, address, emit, most):
    heard = []
    for _ in range(listeners):
        MessageRegistrationToken().register(type(message), heard.append, **address)
    assert calls_once_warm(lambda: getattr(dx_bus, emit)(message, *address.values())) <= most
    assert len(heard) == 4 * listeners


@pytest.mark.parametrize(
    ("statement", "most"),
    [
        ("Damage().emit_at(game_object)", 2),
        ("Damage().emit_at(node)", 2),
        ("Damage().emit_at(unit)", 2),
        ("Price().ask(node)", 2),
        ("unit.broadcast(Died())", 2),
    ],
)
def test_in_a_scene(dx_scene, statement, most):
    node, unit = dx_scene.base.render.attach_new_node("orc"), Unit()
    names = {**globals(), "game_object": dx_scene.attach(node, unit), "node": node, "unit": unit}
    MessageRegistrationToken().register(Died, unit.take, source=ANY)
    assert calls_once_warm(lambda: exec(statement, names)) <= most
    assert unit.calls == 4


def test_the_first_emit_at_a_new_object_makes_no_plan(dx_scene):
    def life():
        game_object = dx_scene.attach(dx_scene.base.render.attach_new_node("orc"), Unit(), Armour())
        calls = count_steps(lambda: Damage().emit_at(game_object))["call"]
        assert game_object.components[0].calls == 1
        game_object.destroy()
        return calls

    assert [life() for _ in range(3)][-1] == 3  # one of them runs the interceptors


def test_a_life_is_short_and_files_nothing(dx_scene, dx_step):
    def life():
        node = dx_scene.base.render.attach_new_node("orc")
        dx_scene.attach(node, Unit(), Armour())
        assert not (dx_scene.bus._registry.places or dx_scene.bus._registry.general)
        node.remove_node()

    dx_scene.attach(dx_scene.base.render.attach_new_node("elder"), Unit(), Armour())
    assert calls_once_warm(life) <= 42


def test_a_frame_does_not_grow_with_its_updates(dx_scene, dx_step):
    def calls_with(more):
        for _ in range(more):
            dx_scene.attach(dx_scene.base.render.attach_new_node("orc"), Unit())
        return calls_once_warm(dx_step)

    assert calls_with(192) >= calls_with(1920) - 1


@retained
@dataclass(frozen=True)
class Health(BroadcastMessage):
    points: int


@pytest.mark.parametrize("path", ["level/u{}/bar", "**/u{}/*", "level/=id={}/bar"])
def test_a_new_path_does_not_test_every_source(dx_scene, path):
    level, heard, token = (
        dx_scene.base.render.attach_new_node("level"),
        [],
        MessageRegistrationToken(),
    )

    def calls_for_the_last_of(numbers):
        for number in numbers:
            (unit := level.attach_new_node(f"u{number}")).set_tag("id", str(number))
            Health(number).emit_from(unit.attach_new_node("bar"))
            register = partial(token.register, Health, heard.append, source=path.format(number))
            calls = count_steps(register)["call"]
        return calls

    assert calls_for_the_last_of(range(30)) >= calls_for_the_last_of(range(30, 200)) - 5
    assert heard == [*map(Health, range(200))]
    level.find("u7/bar").reparent_to(late := level.attach_new_node("u200"))
    late.set_tag("id", "200")
    token.register(Health, heard.append, source=path.format(200))
    assert heard[200:] == [Health(7)]
