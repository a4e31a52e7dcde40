"""The stages in the life of a GameObject or a component.

They are plain constants, because reading an Enum member is slow on Python 3.11.
"""

PLACED = "placed"  # a component in `attach`, before its `awake`
WOKEN = "woken"  # a component in `attach`, waiting for the others to wake
ALIVE = "alive"
DYING = "dying"
DEAD = "dead"
RELEASED = "released"  # a bare node's GameObject that went with its last listener
