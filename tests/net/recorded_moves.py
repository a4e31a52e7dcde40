"""A host and two guests, in what release 0.3.0 had. That recorded `play` as moves-0.3.0.replay."""

from dataclasses import dataclass

from dxmessaging import ANY, BroadcastMessage, Query, TargetedMessage, UntargetedMessage, retained
from dxmessaging.net import Protocol
from panda_bridge import MessageAwareComponent


@dataclass(frozen=True)
class Use(TargetedMessage):
    x: float


class WhereAmI(Query[float]):
    pass


@retained
@dataclass(frozen=True)
class Gap(BroadcastMessage):
    size: float


@dataclass(frozen=True)
class Seen(UntargetedMessage):
    places: list[tuple[str, float]]


GAME = Protocol(orders=[Use, WhereAmI], private=[Gap])


class Thing(MessageAwareComponent):
    pass


def setup(machine):
    def thing(name):
        return machine.scene.attach(machine.root.attach_new_node(name), Thing())

    machine.scene.kinds["thing"] = thing


def play(network, step):
    game = network(GAME, 1, latency=0.05, jitter=0.01, setup=setup)
    host, (guest,) = game.host, game.guests
    hero, bolt, orc, key = (host.shared.spawn("thing", n) for n in ("hero", "bolt", "orc", "key"))
    host.end.grant(1, hero), host.shared.sync(hero, mover=1)
    host.shared.sync(bolt), host.shared.sync(orc)
    token = host.scene.attach(host.root).token
    token.register(Use, lambda use: Gap(use.x - hero.get_x()).emit_from(hero, host.bus), target=ANY)
    token.register(WhereAmI, lambda: hero.get_x(), target=ANY)
    step(10)
    own = guest.root.find("hero")
    events = {
        10: game.join,
        20: orc.detach_node,
        25: lambda: key.reparent_to(hero),
        30: bolt.remove_node,
        35: lambda: guest.end.ask(WhereAmI(), own),
        45: lambda: game.cut(guest),
        50: guest.end.rejoin,
        65: lambda: hero.reparent_to(host.shared.spawn("thing", "boat")),
    }
    for frame in range(90):
        events.get(frame, int)()
        for node in filter(None, (own, bolt)):
            node.set_x(node.get_x() + 0.25)
        Use(own.get_x()).emit_at(own, guest.bus)
        step()
        for each in (host, *game.guests):
            nodes = each.root.find_all_matches("**/*")
            Seen(sorted((str(node), node.get_x()) for node in nodes)).emit(each.bus)
