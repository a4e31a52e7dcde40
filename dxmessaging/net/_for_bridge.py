"""What the bridge and the pytest plugin use beyond `dxmessaging.net`. It changes without notice."""

from ._line.memory import MemoryNetwork
from ._saves import HostSaves

__all__ = ["HostSaves", "MemoryNetwork"]
