"""Either end of a small game, in what release 0.2.0 had. That recorded the two `version-1` files.

`python recorded_game.py FILE [INVITATION]` records a host, or with an invitation a guest.
"""

import sys
import time
from dataclasses import dataclass
from enum import Enum

from dxmessaging import (
    ANY,
    BroadcastMessage,
    MessageRegistrationToken,
    TargetedMessage,
    retained,
)
from dxmessaging.net import Connected, Disconnected, Guest, GuestJoined, GuestLeft, Host, Protocol


class Suit(Enum):
    HEARTS = 1
    SPADES = 2


@dataclass(frozen=True)
class Play(TargetedMessage):
    suit: Suit
    ranks: tuple[int, ...]


@retained
@dataclass(frozen=True)
class Played(BroadcastMessage):
    suit: Suit
    total: float


GAME = Protocol(orders=[Play], news=[Played])


def play(step, invitation=None):
    """Until a guest has played three times and left. Returns what this end heard."""
    end, token, heard = (
        Guest(GAME, invitation) if invitation else Host(GAME),
        MessageRegistrationToken(),
        [],
    )
    token.register_global_accept_all(lambda message: heard.append(message))

    def answer(order, seat):
        Played(order.suit, sum(order.ranks) / 2).emit_from(seat)
        if order.ranks == (3, 3):
            end.disconnect(end.sender, "the game is over")

    def begin():
        for seat, rank in ((Suit.SPADES, 1), ("not granted", 2), (Suit.SPADES, 3)):
            Play(Suit.HEARTS, (rank, rank)).emit_at(seat)

    token.register(Connected, begin)
    if not invitation:
        print(end.invitation, flush=True)
        Played(Suit.SPADES, 0.0).emit_from((1, "table"))
        token.register(GuestJoined, lambda joined: end.grant(joined.guest, Suit.SPADES))
        token.register(Play, answer, target=ANY)
    with end, token:
        for _ in range(300):
            step()
            end.poll()
            if heard and isinstance(heard[-1], GuestLeft | Disconnected):
                break
    return heard


if __name__ == "__main__":
    from direct.showbase.ShowBase import ShowBase

    from panda_bridge.replay import record

    base = ShowBase(windowType="none")
    with record(sys.argv[1]):
        print(play(lambda: [time.sleep(0.05), base.taskMgr.step()], *sys.argv[2:]))
