"""The news that a GameObject's node sends about itself."""

from dataclasses import dataclass

from dxmessaging import BroadcastMessage


@dataclass(frozen=True, slots=True)
class NodeActivated(BroadcastMessage):
    """The node has come into the scene. Sent after `on_enable`, and not by `attach`."""


@dataclass(frozen=True, slots=True)
class NodeDeactivated(BroadcastMessage):
    """The node has left the scene. Sent before `on_disable`, and not by destruction."""


@dataclass(frozen=True, slots=True)
class NodeRemoved(BroadcastMessage):
    """The GameObject is about to be destroyed. Its node is still in place."""


ACTIVATED, DEACTIVATED, REMOVED = NodeActivated(), NodeDeactivated(), NodeRemoved()
