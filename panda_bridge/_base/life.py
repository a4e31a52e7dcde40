"""The stages in the life of a GameObject or a component."""

from enum import Enum


class Life(Enum):
    PLACED = "a component in `attach`, before its `awake`"
    WOKEN = "a component in `attach`, waiting for the others to wake"
    ALIVE = "alive"
    DYING = "being destroyed"
    DEAD = "destroyed"
    RELEASED = "a bare node's GameObject that went with its last listener"


# Reading an Enum's member is slow on Python 3.11.
PLACED, WOKEN, ALIVE, DYING, DEAD, RELEASED = Life
