"""What a guest keeps and hears when its host loads, and whose retained news it ends with."""

import pytest

from dxmessaging import ANY, MessageRegistrationToken
from dxmessaging.net import Protocol
from panda_bridge import GameLoaded, MessageAwareComponent, SaveError, handles
from tests.messages import Health, Score
from tests.net.test_resuming import load, saved

GAME = Protocol(news=[Health, Score])


class Hero(MessageAwareComponent):
    """It announces itself, and tells its machine what happens to it."""

    def awake(self):
        self.scene.base.log.append(("awake", self.scene.loading, self.scene.bus.latest(Score)))

    def start(self):
        self.broadcast(Health(10))

    @handles(Score)
    def on_score(self, score):
        self.scene.base.scores.append(score)

    def on_destroy(self):
        self.scene.base.log.append(("on_destroy", self.scene.loading))


def setup(machine):
    def hero(name="hero"):
        node = machine.root.attach_new_node(name)
        node.attach_new_node("head")
        return machine.scene.attach(node, Hero())

    machine.scene.kinds["hero"] = hero
    machine.scene.base.log, machine.scene.base.scores = [], []
    machine.scene.base.camera = machine.camera = machine.root.attach_new_node("camera")
    machine.token = token = MessageRegistrationToken(machine.bus)
    for cls in (GameLoaded, Score):
        token.register(cls, machine.scene.base.log.append)
    token.register(Health, machine.scene.base.log.append, source=ANY)


@pytest.fixture
def game(dx_network):
    return dx_network(GAME, setup=setup)


def mount(guest, path):
    guest.camera.reparent_to(guest.root.find(path))
    guest.camera.set_pos(0, -5, 0)


def test_a_camera_outlives_its_hero_where_it_was(game, dx_step):
    (hero := game.host.shared.spawn("hero")).set_x(3)
    dx_step(2)
    mount(guest := game.guests[0], "hero/head")
    hero.remove_node()
    dx_step(2)
    assert guest.camera.get_parent() == guest.root and guest.camera.get_pos() == (3, -5, 0)


@pytest.mark.parametrize("other", ["other", "hero", "late hero"])
def test_a_camera_rides_the_rebuilt_hero_unless_that_has_a_double(game, dx_step, other):
    host, (guest,) = game.host, game.guests
    host.shared.spawn("hero", "hero").set_x(3)
    data = saved(host)
    host.shared.spawn("hero", other.removeprefix("late ")).set_x(3)
    data = data if other == "late hero" else saved(host)
    dx_step(2)
    mount(guest, "hero/head")
    load(host, data)
    dx_step(2)
    assert guest.camera.get_parent() == (
        guest.root.find("hero/head") if other == "other" else guest.root
    )
    assert guest.camera.get_pos(guest.root) == (3, -5, 0)


def test_a_guests_own_emit_does_not_replace_the_hosts_news(game, dx_step):
    host, (early,) = game.host, game.guests
    game.cut(early)
    hero = host.shared.spawn("hero")
    dx_step(2)
    Health(3).emit_from(hero, host.bus)
    late = game.join()
    early.end.rejoin()
    dx_step(10)
    for guest in (early, late):
        assert guest.bus.latest(Health, source="hero") == guest.scene.base.log[-1] == Health(3)
        assert not Health(1).emit_from("hero", guest.bus)
    own = late.scene.spawn("hero", "own")
    dx_step()
    assert Health(1).emit_from(own, late.bus) and late.bus.latest(Health, source=own) == Health(1)


def test_nor_does_an_emit_from_its_listener_until_the_guest_is_alone(game, dx_step):
    (guest,) = game.guests
    guest.token.register(Score, lambda: Score(0).emit(guest.bus), once=True)
    Score(5).emit(game.host.bus)
    dx_step(2)
    assert guest.bus.latest(Score) == Score(5)
    game.cut(guest)
    dx_step(2)
    assert Score(6).emit(guest.bus)
    guest.end.rejoin()
    dx_step(10)
    assert guest.scene.base.log == [Score(5), Score(6), Score(5)]


@pytest.mark.parametrize("listed", [[], [GameLoaded]])
def test_a_guest_hears_a_load_in_the_hosts_order(dx_network, dx_step, caplog, listed):
    game = dx_network(Protocol(news=[Health, Score, *listed]), setup=setup)
    host, (guest,) = game.host, game.guests
    hero = host.shared.spawn("hero")
    dx_step(2)
    Score(7).emit(host.bus), Health(3).emit_from(hero, host.bus)
    data = saved(host)
    Score(8).emit(host.bus)
    dx_step(2)
    guest.scene.base.log.clear(), guest.scene.base.scores.clear()
    load(host, data)
    dx_step(3)
    built = [("on_destroy", True), ("awake", True, Score(7))]
    assert guest.scene.base.log == [*built, GameLoaded(), Score(7), Health(3)]
    assert guest.scene.base.scores == [Score(7)] and not guest.scene.loading and not caplog.records


def test_a_death_a_room_and_a_failed_load_are_no_loaded_game(game, dx_step):
    host, (guest,) = game.host, game.guests
    room = host.shared.spawn("hero")
    dx_step(2)
    whole, data = saved(host), saved(host, only=room)
    room.remove_node()
    load(host, data)
    host.scene.kinds["hero"] = lambda name="hero": 1 / 0
    with pytest.raises(SaveError):
        load(host, whole)
    dx_step(3)
    hooks = [each[:2] for each in guest.scene.base.log if type(each) is tuple]
    assert hooks == [("awake", False), ("on_destroy", False), ("awake", False)]
    assert GameLoaded() not in guest.scene.base.log


def test_a_line_that_is_lost_within_a_load_loses_no_news(game, dx_step):
    host, (guest,) = game.host, game.guests
    Score(7).emit(host.bus)
    data = saved(host)
    Score(8).emit(host.bus)
    load(host, data)
    host.end._outbox.pop()  # the load's end never arrives
    dx_step(2)
    game.cut(guest)
    dx_step(2)
    assert guest.scene.base.log == [Score(7), Score(8), Score(7)] and not guest.scene.loading
    guest.end.rejoin()
    dx_step(10)
    Score(9).emit(host.bus)
    dx_step(2)
    assert guest.scene.base.log == [Score(7), Score(8), Score(7), Score(9)]
