"""Values as bytes, for replays, saves and the network. Reading never imports by name."""

from ._classes import CodecError, Nodes
from ._classes import classes_named as classes_named
from ._classes import full_name as full_name
from ._codec import Codec
from ._outline import shape_of

__all__ = ["Codec", "CodecError", "Nodes", "shape_of"]
