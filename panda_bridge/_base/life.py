"""The stages in the life of a node's record, or of a component."""

from enum import Enum


class Life(Enum):
    PLACED = "a component in `attach`, before its `awake`"
    WOKEN = "a component in `attach`, waiting for the others to wake"
    BARE = "a node that the scene knows, and that is no GameObject"
    VACATED = "a bare node whose GameObject has been destroyed"
    ALIVE = "alive"
    DYING = "being destroyed"
    DEAD = "destroyed"
    RELEASED = "a bare node's GameObject that went with its last listener"


# Reading an Enum's member is slow on Python 3.11.
PLACED, WOKEN, BARE, VACATED, ALIVE, DYING, DEAD, RELEASED = Life
