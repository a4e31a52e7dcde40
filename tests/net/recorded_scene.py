"""Either end of a game with nodes, in what release 0.2.0 had. That recorded the `nodes-1` files.

`python recorded_scene.py FILE [INVITATION]` records a host, or with an invitation a guest.
"""

import sys
import time
from dataclasses import dataclass
from enum import Enum

from panda3d.core import NodePath, Point3

from dxmessaging import ANY, BroadcastMessage, TargetedMessage, retained
from dxmessaging.net import Disconnected, Guest, GuestJoined, GuestLeft, Host, Protocol
from panda_bridge import GameObject, MessageAwareComponent, Scene, share


class Team(Enum):
    RED = 1


class Hero(MessageAwareComponent):
    pass


@dataclass(frozen=True)
class Take(TargetedMessage):
    thing: NodePath
    owner: GameObject


@retained
@dataclass(frozen=True)
class Took(BroadcastMessage):
    thing: NodePath
    hero: Hero


GAME = Protocol(orders=[Take], news=[Took])


def play(base, step, invitation=None):
    """Until a guest's hero has taken the sword twice. Returns what this end saw."""
    scene, seen = Scene(base), []
    end = Guest(GAME, invitation) if invitation else Host(GAME)
    level = scene.attach(base.render.attach_new_node("level"))
    sword = level.node.attach_new_node("sword")

    def hero(place, team, home, extras, parent):
        seen.append((tuple(place), team.name, home is level, extras))
        node = parent.attach_new_node("hero")
        node.attach_new_node("hand")
        return scene.attach(node, Hero())

    def welcome(joined):
        extras = {"bag": [1.5, (b"x", None)]}
        node = shared.spawn("hero", Point3(1, 2, 3), Team.RED, level, extras, parent=level.node)
        end.grant(joined.guest, node)
        Took(base.render, scene.component(Hero)).emit_from(node)

    def take(order, node):
        seen.append((str(order.thing), order.owner is level, str(node)))
        Took(order.thing, scene.component(Hero)).emit_from(node)
        if sword.get_parent() == level.node:
            sword.reparent_to(node.find("hand"))
        else:
            node.remove_node()
            end.disconnect(end.sender)

    def took(news, node):
        seen.append((str(news.thing), str(news.hero.node)))
        if news.thing == sword:
            sword.reparent_to(node.find("hand"))
        Take(sword, level).emit_at(node)

    shared, token = share(scene, end, {"hero": hero}), level.token
    token.register(GuestLeft if not invitation else Disconnected, lambda: seen.append("over"))
    if invitation:
        token.register(Took, took, source=ANY)
    else:
        print(end.invitation, flush=True)
        token.register(GuestJoined, welcome)
        token.register(Take, take, target=ANY)
    with scene:
        for _ in range(300):
            step()
            if "over" in seen:
                return [*seen, len(scene.components(Hero))]


if __name__ == "__main__":
    from direct.showbase.ShowBase import ShowBase

    from panda_bridge.replay import record

    base = ShowBase(windowType="none")
    with record(sys.argv[1]):
        print(play(base, lambda: [time.sleep(0.05), base.taskMgr.step()], *sys.argv[2:]))
