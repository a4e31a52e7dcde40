"""Saves, deaths, loads, rooms, new parents and restarts in any order. A model knows the owners."""

import logging
import os
import random
from dataclasses import dataclass
from io import BytesIO

import pytest

from dxmessaging import ANY, BroadcastMessage, MessageRegistrationToken, retained
from dxmessaging.net import Protocol
from panda_bridge import MessageAwareComponent, load_game, save_game
from tests.messages import Health
from tests.net.conftest import Steer

pytestmark = pytest.mark.dx_no_trace


@retained
@dataclass(frozen=True)
class Secret(BroadcastMessage):
    of_guest: int


GAME = Protocol(orders=[Steer], news=[Health], private=[Secret])


class Thing(MessageAwareComponent):
    pass


def setup(machine):
    def thing(label, parent=None):
        node = (parent or machine.root).attach_new_node(label)
        machine.scene.attach(node, Thing())
        machine.scene.attach(node.attach_new_node("hat of " + label), Thing())
        return node

    machine.scene.kinds["thing"] = thing
    machine.heard, token = [], MessageRegistrationToken(machine.bus)
    token.register(Secret, machine.heard.append, source=ANY)
    token.register(Steer, lambda _, at: machine.heard.append(at.name), target=ANY)


def nodes_of(machine):
    """Those that are out of the scene too."""
    found = machine.scene.components(Thing)
    return {each.node.name: each.node for each in found}


def world(machine):
    def describe(node):
        return f"{node} {node.get_x():.1f} {machine.bus.latest(Health, source=node)}"

    teams = [machine.bus.latest(Health, source=team) for team in range(3)]
    return sorted(map(describe, nodes_of(machine).values())), teams


class Director:
    """Plays at random, and keeps by label which nodes are synced, and whose each one is."""

    def __init__(self, game, step, seed):
        self.game, self.step, self.rng, self.turn = game, step, random.Random(seed), 0
        self.players, self.synced, self.owners = [*game.guests], set(), {}
        self.checkpoint, self.rooms, self.kept = None, [], []
        self.save()

    def spawns(self):
        return [node for name, node in nodes_of(self.game.host).items() if "hat" not in name]

    def any_spawn(self):
        return self.rng.choice(self.spawns() or [None]) or self.spawn()

    def any_parent(self, but=None):
        nodes = [self.game.host.root, *nodes_of(self.game.host).values()]
        return self.rng.choice([each for each in nodes if not (but and but.is_ancestor_of(each))])

    def spawn(self):
        host, label = self.game.host, f"thing {self.turn}"
        node = host.shared.spawn("thing", label, self.any_parent())
        node.set_x(self.turn)
        if self.rng.random() < 0.6:
            guest = self.rng.choice([None, *host.end.guests])
            host.shared.sync(node, mover=guest)
            self.synced.add(label)
            if guest:
                self.owners[label] = guest
                host.end.grant(guest, node)
                Secret(guest).emit_from(node, host.bus)
        return node

    def kill(self):
        self.rng.choice([self.any_spawn(), *nodes_of(self.game.host).values()]).remove_node()

    def reparent(self):
        node = self.any_spawn()
        if (parent := self.any_parent(but=node)) != node.get_parent():
            was_out = not node.has_parent()
            node.reparent_to(parent)
            node.set_x(self.turn)
            if was_out and node.name in self.synced:
                self.game.host.shared.teleport(node)

    def detach(self):
        self.kept.append(node := self.any_spawn())
        node.detach_node()

    def move(self):
        if (node := self.any_spawn()).name in self.synced - self.owners.keys():
            node.set_x(self.turn)

    def tell(self):
        source = self.rng.choice([self.any_spawn(), self.rng.randrange(3)])
        Health(self.turn).emit_from(source, self.game.host.bus)

    def save(self):
        save_game(self.game.host.scene, file := BytesIO())
        self.checkpoint = file.getvalue(), [*self.rooms], world(self.game.host)

    def load(self):
        data, rooms, saved = self.checkpoint
        load_game(self.game.host.scene, BytesIO(data))
        self.rooms = [*rooms]
        assert world(self.game.host) == saved

    def store_a_room(self):
        host = self.game.host
        if rooms := [node for node in self.spawns() if node.get_parent() == host.root]:
            save_game(host.scene, file := BytesIO(), only=(room := self.rng.choice(rooms)))
            room.remove_node()
            self.rooms.append(file.getvalue())

    def enter_a_room(self):
        if self.rooms:
            load_game(self.game.host.scene, BytesIO(self.rooms.pop()))

    def cut(self):
        if (guest := self.rng.choice(self.players)).end.connected:
            self.game.cut(guest)

    def rejoin(self):
        for guest in self.players:
            guest.end.connected or guest.end.rejoin()

    def join(self):
        if len(self.players) < 4:
            self.players.append(self.game.join())
            self.step(4)

    def restart_a_guest(self):
        if (old := self.rng.choice(self.players)).end.ticket:
            self.players.remove(old)
            self.players.append(new := self.game.join(ticket=old.end.ticket))
            self.step(4)
            assert new.end.number == old.end.number and not old.end.connected

    def restart_the_host(self):
        self.game.restart_host()
        self.step(2)
        if self.rng.random() < 0.5:
            self.rejoin()
            self.step(self.rng.randrange(4))
        self.load()

    def play(self, turns):
        acts = [self.spawn] * 4 + [self.reparent, self.tell, self.rejoin, self.save] * 2
        acts += self.kill, self.detach, self.move, self.load, self.cut, self.join
        acts += self.store_a_room, self.enter_a_room, self.restart_a_guest, self.restart_the_host
        for _ in range(turns):
            self.turn += 1
            self.rng.choice(acts)()
            self.step(self.rng.randrange(3))


@pytest.mark.parametrize("seed", range(int(os.environ.get("DX_RANDOM_GAMES", 12))))
def test_every_guest_ends_with_the_hosts_world_and_its_own_hero(dx_network, dx_step, caplog, seed):
    game = dx_network(GAME, 2, latency=0.015, setup=setup)
    director = Director(game, dx_step, seed)
    director.play(50)
    dx_step(4)
    director.rejoin()
    dx_step(4)
    host, nodes = game.host, nodes_of(game.host)
    owners = {name: guest for name, guest in director.owners.items() if name in nodes}
    for name in sorted((director.synced - owners.keys()) & nodes.keys()):
        nodes[name].set_x(-1)
    for guest in director.players:
        for name in [name for name in owners if owners[name] == guest.end.number]:
            (own := nodes_of(guest)[name]).set_x(-2)
            Steer(0).emit_at(own, guest.bus)
            assert guest.bus.latest(Secret, source=own) == Secret(guest.end.number)
    late = game.join()
    dx_step(25)
    for guest in (*director.players, late):
        assert world(guest) == world(host)
    for guest in game.guests:
        assert {*guest.heard} <= {Secret(guest.end.number)}
    assert sorted(each for each in host.heard if type(each) is str) == sorted(owners)
    assert all(nodes[name].get_x() == -2 for name in owners)
    assert not [each.message for each in caplog.records if each.levelno >= logging.WARNING]
