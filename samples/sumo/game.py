"""Puts the game together. This is the only file that knows of the network."""

import sys
from dataclasses import dataclass

from panda3d.core import NodePath

from dxmessaging.net import Connected, Disconnected, Guest, GuestJoined, GuestLeft, Host, Protocol
from panda_bridge import MessageAwareComponent, Scene, Shared, handles, share

from ..outcome import RoundBegan, RoundEnded
from ..overlay import GOLD, label
from .looks import Look, build_ring
from .messages import SEATS, Dash, Moved, Scored, Steer
from .players import Keyboard, Robot
from .rules import Body, Referee

SUMO = Protocol(orders=[Steer, Dash], news=[Moved, Scored, RoundBegan, RoundEnded])
HOST, COMPUTER = 0, -1  # a guest is its own number


def build(
    scene: Scene,
    autoplay: bool,
    join: str | None = None,
    interface: str = "127.0.0.1",
    port: int = 0,
) -> Host | Guest:
    end = (
        Guest(SUMO, join)
        if join is not None
        else Host(SUMO, None, port, interface, max_guests=len(SEATS) - 1)
    )

    def ball(seat: str, player: int) -> NodePath:
        is_mine = player == (end.number if isinstance(end, Guest) else HOST)
        title = {HOST: "host", COMPUTER: "computer"}.get(player, f"guest {player}")
        node = scene.base.render.attach_new_node(seat.lower())
        scene.attach(node, Look(seat, "you" if is_mine else title))
        if isinstance(end, Host):
            scene.attach(node, Body(seat), *[Robot(0.3)] * (player == COMPUTER))
        if is_mine:
            scene.attach(node, Robot(0.1) if autoplay else Keyboard())
        return node

    build_ring(scene)
    shared, corner = share(scene, end, {"ball": ball}), scene.base.a2dBottomCenter
    if isinstance(end, Guest):
        scene.attach(corner.attach_new_node("status"), Status(autoplay))
    else:
        print(f"To join: dxmessaging-demo sumo --join {end.invitation}", flush=True)
        label(corner, f"Invitation: {end.invitation}", 0, 0.14, 0.045, GOLD, centred=True)
        scene.attach(scene.base.render.attach_new_node("rules"), Referee(), Seating(end, shared))
    return end


@dataclass
class Seating(MessageAwareComponent):
    """Gives each player a ball. The computer plays while there is a seat to spare."""

    host: Host
    shared: Shared

    def awake(self) -> None:
        self.balls: dict[int, NodePath] = {}
        self.seat(HOST)
        self.seat(COMPUTER)

    def seat(self, player: int) -> None:
        taken = [ball.name for ball in self.balls.values()]
        seat = next(seat for seat in SEATS if seat.lower() not in taken)
        self.balls[player] = self.shared.spawn("ball", seat, player)

    @handles(GuestJoined)
    def welcome(self, joined: GuestJoined) -> None:
        if len(self.balls) == len(SEATS):
            self.balls.pop(COMPUTER).remove_node()
        self.seat(joined.guest)
        self.host.grant(joined.guest, self.balls[joined.guest])

    @handles(GuestLeft)
    def see_off(self, left: GuestLeft) -> None:
        print(f"Guest {left.guest} has left: {left.reason}.", flush=True)
        self.balls.pop(left.guest).remove_node()
        if COMPUTER not in self.balls:
            self.seat(COMPUTER)


@dataclass
class Status(MessageAwareComponent):
    autoplay: bool

    def awake(self) -> None:
        self.line = label(self.node, "Joining...", 0, 0.14, 0.06, GOLD, centred=True)

    @handles(Connected)
    def joined(self) -> None:
        self.line.text = ""
        print("Joined the game.", flush=True)

    @handles(RoundEnded)
    def finish(self) -> None:
        self.autoplay = False  # the launcher ends the program now

    @handles(Disconnected)
    def left(self, news: Disconnected) -> None:
        self.line.text = f"Disconnected: {news.reason}."
        if self.autoplay:
            sys.exit(self.line.text)
        print(self.line.text, flush=True)
