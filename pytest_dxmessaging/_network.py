"""A host and its guests in one process, on a line in memory that moves with the frames."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from dxmessaging import MessageBus

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase
    from panda3d.core import NodePath

    from dxmessaging.net import Guest, Host, Protocol
    from panda_bridge import Scene, Shared

E = TypeVar("E")
_SECONDS_TO_JOIN = 15


class Machine(Generic[E]):
    """One player's machine, with its own `bus` and `scene`. `root` stands for its `render`.

    `end` is its Host or Guest, and `shared` is what `share` returned for that.
    """

    def __init__(self, end: E, scene: Scene, shared: Shared) -> None:
        """Only a NetworkGame makes one."""
        self.end: E = end
        self.bus: MessageBus = scene.bus
        self.scene: Scene = scene
        self.root: NodePath = scene.base.render
        self.shared: Shared = shared


class NetworkGame:
    """The machines of a `host` and of its `guests`, as `dx_network` gives them."""

    def __init__(
        self,
        base: ShowBase,
        undo: ExitStack,
        new_bus: Callable[[str], MessageBus],
        protocol: Protocol,
        guests: int | Sequence[object] = 1,
        latency: float = 0.0,
        *,
        jitter: float = 0.0,
        setup: Callable[[Machine[Any]], object] | None = None,
        **options: Any,
    ) -> None:
        """Only the fixture makes one, and passes on what follows `new_bus`."""
        from direct.task.TaskManagerGlobal import taskMgr

        from dxmessaging.net._for_bridge import MemoryNetwork

        if isinstance(guests, str) or not isinstance(guests, int | Sequence):
            raise TypeError(f"guests is a number, or a list of their hellos, not {guests!r}.")
        self._base, self._undo, self._new_bus = base, undo, new_bus
        self._protocol, self._setup, self._options = protocol, setup, options
        self._network = MemoryNetwork(latency, jitter)
        undo.callback(taskMgr.add(self._advance, "dx_network", sort=-100).remove)
        self.guests: list[Machine[Guest]] = []
        self.host: Machine[Host] = self._add_host()
        for hello in [None] * guests if isinstance(guests, int) else guests:
            self.join(hello)
        self._step_until_joined()

    def _advance(self, task: Any) -> Any:
        from panda3d.core import ClockObject

        self._network.advance(ClockObject.get_global_clock().dt)
        return task.cont

    def _add_host(self, **more: Any) -> Machine[Host]:
        from dxmessaging.net import Host

        options = self._options | more
        return self._add_machine("host", lambda bus: Host(self._protocol, bus, **options))

    def _add_machine(self, title: str, make_end: Callable[[MessageBus], Any]) -> Machine[Any]:
        from panda_bridge import Scene, share

        base, bus = _with_own_render(self._base), self._new_bus(title)
        scene = self._undo.enter_context(Scene(base, bus))
        with self._network:
            end = self._undo.enter_context(make_end(bus))
        shared = share(scene, end)
        # A game that calls `share` itself gets this same Shared.
        shared._side.on_offer = shared
        machine = Machine(end, scene, shared)
        if self._setup is not None:
            self._setup(machine)
        return machine

    def _step_until_joined(self) -> None:
        from ._headless import step

        for _ in range(60 * _SECONDS_TO_JOIN):
            ends = [guest.end for guest in self.guests]
            if all(end.round_trip or end.closed or end._has_left for end in ends):
                return
            step()

    def join(self, hello: object = None, *, ticket: str | None = None) -> Machine[Guest]:
        """Add a late guest, who joins in the frames that follow, as a new process would."""
        from dxmessaging.net import Guest

        title, invitation = f"guests[{len(self.guests)}]", self.host.end.invitation
        guest = self._add_machine(
            title, lambda bus: Guest(self._protocol, invitation, bus, hello=hello, ticket=ticket)
        )
        self.guests.append(guest)
        return guest

    def restart_host(self) -> Machine[Host]:
        """Replace `host` by a new machine with the same identity, as after a crash.

        The guests have lost their lines. The new machine has had `setup`, and has loaded nothing.
        """
        old = self.host.end
        self._network.cut_all()
        self.host.shared.close()
        self.host.scene.close()
        port = int(old.invitation.partition("/")[0].rpartition(":")[2])
        self.host = self._add_host(identity=old.identity, port=port)
        return self.host

    def cut(self, guest: Machine[Guest] | Guest) -> None:
        """Break a guest's line, and lose what is on its way. Both ends know in the next frame."""
        # In a replay, the file already has the effects of the cut.
        if not self.host.end._is_replayed:
            self._network.cut(guest.end if isinstance(guest, Machine) else guest)

    def stall(self, guest: Machine[Guest] | Guest, seconds: float) -> None:
        """Hold up a guest's line, both ways. After about six seconds the line is lost."""
        if not self.host.end._is_replayed:
            self._network.stall(guest.end if isinstance(guest, Machine) else guest, seconds)


def _with_own_render(base: ShowBase) -> ShowBase:
    from direct.showbase.ShowBase import ShowBase
    from panda3d.core import NodePath

    class BaseWithOwnRender(ShowBase):
        def __init__(self) -> None:
            self.render = NodePath("render")

        def __getattribute__(self, name: str) -> Any:
            own = object.__getattribute__(self, "__dict__")
            if name == "__dict__":
                return vars(base) | own
            return own[name] if name in own else getattr(base, name)

    return BaseWithOwnRender()
