"""Puts the game together. This is the only file that knows of the network."""

import sys
from dataclasses import dataclass

from panda3d.core import NodePath, Vec2

from dxmessaging import ANY
from dxmessaging.net import (
    Cause,
    Connected,
    Disconnected,
    Guest,
    GuestJoined,
    GuestLeft,
    Host,
    Protocol,
)
from panda_bridge import Handle, MessageAwareComponent, Scene, Shared, handles, share

from ..outcome import RoundBegan, RoundEnded
from ..overlay import GOLD, Banner, label
from .looks import Look, build_ring
from .messages import SEATS, Begun, Dash, DroppedIn, Scored, Steer
from .players import Keyboard, Robot
from .rules import Body, Referee

SUMO = Protocol(orders=[Steer, Dash], news=[Begun, Scored, RoundBegan, RoundEnded])
HOST, COMPUTER = 0, -1  # a guest is its own number
SECONDS_TO_RETURN = 30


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
    set_up(scene, end, autoplay)
    return end


def set_up(scene: Scene, end: Host | Guest, autoplay: bool) -> None:
    def ball(seat: str, player: int) -> NodePath:
        is_mine = player == (end.number if isinstance(end, Guest) else HOST)
        title = {HOST: "host", COMPUTER: "computer"}.get(player, f"guest {player}")
        node = scene.base.render.attach_new_node(seat.lower())
        scene.attach(node, Look(seat, "you" if is_mine else title))
        if isinstance(end, Host):
            scene.attach(node, Body(seat), *[Robot(0.3, waits=True)] * (player == COMPUTER))
        if is_mine:
            scene.attach(node, Robot(0.1) if autoplay else Keyboard())
        return node

    build_ring(scene)
    shared, corner = share(scene, end, {"ball": ball}), scene.base.a2dBottomCenter
    if isinstance(end, Guest):
        scene.attach(corner.attach_new_node("status"), Status(end, autoplay))
    else:
        print(f"To join: dxmessaging-demo sumo --join {end.invitation}", flush=True)
        label(corner, f"Invitation: {end.invitation}", 0, 0.14, 0.045, GOLD, centred=True)
        scene.attach(scene.base.render.attach_new_node("rules"), Referee(), Seating(end, shared))


@dataclass
class Seating(MessageAwareComponent):
    """Gives each player a ball. The computer plays while there is a seat to spare."""

    host: Host
    shared: Shared

    def awake(self) -> None:
        self.balls: dict[int, NodePath] = {}
        self.away: dict[int, Handle[None]] = {}  # each with the timer that gives up on it
        self.seat(HOST)
        self.seat(COMPUTER)

    def seat(self, player: int) -> None:
        taken = [ball.name for ball in self.balls.values()]
        seat = next(seat for seat in SEATS if seat.lower() not in taken)
        self.balls[player] = self.shared.spawn("ball", seat, player)
        self.shared.sync(self.balls[player], rate=30)

    @handles(DroppedIn, source=ANY)
    def jump(self, dropped: DroppedIn, ball: NodePath) -> None:
        if ball in self.balls.values():
            self.shared.teleport(ball)

    @handles(GuestJoined)
    def welcome(self, joined: GuestJoined) -> None:
        if joined.guest in self.away:  # it still has its ball, and the grant for that
            self.away.pop(joined.guest).cancel()
            return
        if len(self.balls) == len(SEATS):
            self.unseat(COMPUTER if COMPUTER in self.balls else next(iter(self.away)))
        self.seat(joined.guest)
        self.host.grant(joined.guest, self.balls[joined.guest])

    @handles(GuestLeft)
    def see_off(self, left: GuestLeft) -> None:
        print(f"Guest {left.guest} has left: {left.reason}.", flush=True)
        if left.cause is Cause.LOST:
            self.send(Steer(Vec2(0)), self.balls[left.guest])
            self.away[left.guest] = self.call_later(SECONDS_TO_RETURN, self.replace, left.guest)
        else:
            self.replace(left.guest)

    def replace(self, guest: int) -> None:
        self.unseat(guest)
        if COMPUTER not in self.balls:
            self.seat(COMPUTER)

    def unseat(self, player: int) -> None:
        self.balls.pop(player).remove_node()
        if player in self.away:
            self.away.pop(player).cancel()
            self.host.disconnect(player)


@dataclass
class Status(MessageAwareComponent):
    """Says how the line is, and comes back after it has dropped."""

    guest: Guest
    autoplay: bool

    def awake(self) -> None:
        self.line = label(self.node, "Joining...", 0, 0.14, 0.06, GOLD, centred=True)
        self.tries_until = 0.0

    def say(self, text: str) -> None:
        self.line.text = text
        self.scene.component(Banner).hide()  # it knows nothing now of the next match

    @handles(Connected)
    def joined(self) -> None:
        self.say("")
        print("Joined the game.", flush=True)
        for keyboard in self.scene.components(Keyboard):
            keyboard.steer()

    @handles(RoundEnded)
    def finish(self) -> None:
        self.autoplay = False  # the launcher ends the program now

    @handles(Disconnected)
    def left(self, news: Disconnected) -> None:
        if news.cause is Cause.LOST and not self.line.text:
            self.tries_until = self.scene.time + SECONDS_TO_RETURN
        is_out_of_reach = news.cause in (Cause.LOST, Cause.NO_HOST)
        if is_out_of_reach and self.scene.time < self.tries_until:
            self.say("The line to the host has dropped. Trying again...")
            self.call_later(1, self.guest.rejoin)
            return
        has_gone = news.cause is Cause.CLOSED or (is_out_of_reach and self.guest.number)
        self.say("The host has left the game." if has_gone else f"Disconnected: {news.reason}.")
        if self.autoplay:
            sys.exit(self.line.text)
        print(self.line.text, flush=True)
