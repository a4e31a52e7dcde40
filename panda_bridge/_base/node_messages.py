"""The news that a scene sends, about itself and its nodes."""

from dataclasses import dataclass

from dxmessaging import BroadcastMessage, UntargetedMessage, retained


@dataclass(frozen=True, slots=True)
class NodeActivated(BroadcastMessage):
    """The node has come into the scene. Sent after `on_enable`, and not by `attach`."""


@dataclass(frozen=True, slots=True)
class NodeDeactivated(BroadcastMessage):
    """The node has left the scene. Sent before `on_disable`, and not by destruction."""


@dataclass(frozen=True, slots=True)
class NodeRemoved(BroadcastMessage):
    """The GameObject is about to be destroyed. Its node is still in place."""


@dataclass(frozen=True, slots=True)
class GameLoaded(UntargetedMessage):
    """`load_game` has restored a whole game. The game's retained news follows."""


@retained(saved=False)
@dataclass(frozen=True, slots=True)
class PauseChanged(UntargetedMessage):
    """`scene.paused` has changed."""

    paused: bool
    """Whether the game is paused now."""


ACTIVATED, DEACTIVATED, REMOVED = NodeActivated(), NodeDeactivated(), NodeRemoved()
