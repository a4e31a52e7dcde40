"""What the pytest plugin uses beyond `dxmessaging.net`. It changes without notice."""

from ._line.memory import MemoryNetwork

__all__ = ["MemoryNetwork"]
