"""Either end of a game that keeps its secret in a file: `python resumed_game.py NAME [PORT|LINE]`.

It records, traces and logs into its folder. It stops at the end of its input.
"""

import logging
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from direct.showbase.ShowBase import ShowBase
from panda3d.core import load_prc_file_data

from dxmessaging import ANY, BroadcastMessage, MessageRegistrationToken, TargetedMessage, retained
from dxmessaging.diagnostics import trace
from dxmessaging.net import CaughtUp, Disconnected, Guest, GuestJoined, Host, Protocol
from panda_bridge import Scene, load_game, save_game, share
from panda_bridge.replay import record


@dataclass(frozen=True)
class Shout(TargetedMessage):
    x: float


@retained
@dataclass(frozen=True)
class Purse(BroadcastMessage):
    owner: int


GAME = Protocol(orders=[Shout], private=[Purse])


def say(*words):
    print(*words, flush=True)


def be_the_host(scene, token, secret, port):
    host = Host(GAME, port=int(port), identity=secret.read_text() if secret.exists() else None)
    secret.write_text(host.identity)
    shared = share(scene, host)
    if Path("game.save").exists():
        load_game(scene, "game.save")

    def welcome(joined):
        if not joined.returning:
            host.grant(joined.guest, hero := shared.spawn("hero", f"hero {joined.guest}"))
            shared.sync(hero, mover=joined.guest)
            Purse(joined.guest).emit_from(hero)
            save_game(scene, "game.save")

    def hear(shout, hero):
        save_game(scene, "game.save")
        say("heard", host.sender, hero.name, hero.get_x(), shout.x)

    token.register(GuestJoined, welcome)
    token.register(Shout, hear, target=ANY)
    say("invitation", host.invitation)


def be_a_guest(scene, token, secret, invitation):
    guest = Guest(GAME, invitation, ticket=secret.read_text() if secret.exists() else None)
    share(scene, guest)

    def play():
        secret.write_text(guest.ticket)
        heroes = scene.base.render.children
        say("purses", *[each.owner for h in heroes if (each := scene.bus.latest(Purse, source=h))])
        hero = scene.find(f"hero {guest.number}")
        hero.set_x(hero.get_x() + 1)
        Shout(hero.get_x()).emit_at(hero)

    token.register(CaughtUp, play)
    token.register(Disconnected, guest.rejoin)


def main(name, where):
    load_prc_file_data("", "audio-library-name null\nnotify-level-device fatal")
    run = f"{name}-{len([*Path().glob(name + '-*.log')])}"
    logging.basicConfig(filename=f"{run}.log", level=logging.DEBUG)
    Thread(target=lambda: ended.put(sys.stdin.readline()), daemon=True).start()
    base = ShowBase(windowType="none")
    with record(f"{run}.replay"), Scene(base) as scene, open(f"{run}.trace", "w", 1) as lines:
        scene.kinds["hero"] = lambda title: base.render.attach_new_node(title)
        with trace(scene.bus, on_emit=lambda emit: print(ascii(str(emit)), file=lines)):
            role = be_the_host if name == "host" else be_a_guest
            role(scene, MessageRegistrationToken(), Path(f"{name}.secret"), where)
            while ended.empty() and scene.frame < 6000:
                base.taskMgr.step()
                time.sleep(0.01)


if __name__ == "__main__":
    ended = SimpleQueue()
    main(*sys.argv[1:])
