"""Fixtures for testing games built on dxmessaging. pytest loads the plugin by its entry point.

Panda3D is imported only when a test asks for a fixture that needs it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from dxmessaging import MessageBus, use_bus
from dxmessaging._for_bridge import note_address
from dxmessaging.diagnostics import trace

from ._digest import Digest
from ._input import Input
from ._network import Machine, NetworkGame
from ._recorder import MessageRecorder, Sent
from ._replay import ReplayFixture

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase

    from panda_bridge import Scene

__all__ = ["Input", "Machine", "MessageRecorder", "NetworkGame", "ReplayFixture", "Sent"]

_TRACE = pytest.StashKey[Digest]()
_MACHINES = pytest.StashKey[list[tuple[str, Digest]]]()
_MOST_COROUTINES = 30


def pytest_configure(config: pytest.Config) -> None:
    """Declare the marker."""
    config.addinivalue_line("markers", "dx_no_trace: do not trace dx_bus, as a timed test needs")


@pytest.fixture
def dx_bus(request: pytest.FixtureRequest) -> Iterator[MessageBus]:
    """A new bus, which is the global one for this test. A failure prints its latest emits."""
    with use_bus(MessageBus()) as bus:
        if request.node.get_closest_marker("dx_no_trace"):
            yield bus
            return
        digest = Digest()
        with trace(bus, limit=1, on_emit=digest.add):
            request.node.stash[_TRACE] = digest
            yield bus
        del request.node.stash[_TRACE]


@pytest.fixture
def dx_messages(dx_bus: MessageBus) -> Iterator[MessageRecorder]:
    """The messages that `dx_bus` delivers in this test."""
    recorder = MessageRecorder(dx_bus)
    yield recorder
    recorder.close()


@pytest.fixture
def dx_base() -> Iterator[ShowBase]:
    """A new ShowBase with no window, an empty scene graph, and a clock of 60 frames a second."""
    from ._headless import headless_base

    with headless_base() as base:
        yield base


@pytest.fixture
def dx_scene(dx_base: ShowBase, dx_bus: MessageBus) -> Iterator[Scene]:
    """A Scene on `dx_base` and `dx_bus`, closed after the test."""
    from panda_bridge import Scene

    with Scene(dx_base, dx_bus) as scene:
        yield scene


@pytest.fixture
def dx_step(dx_base: ShowBase) -> Callable[..., None]:
    """`dx_step(frames=1, dt=1/60)` runs frames; `dx_step(seconds=2)` runs as many as that takes."""
    from ._headless import step

    return step


@pytest.fixture
def dx_input(dx_base: ShowBase, dx_step: Callable[..., None]) -> Input:
    """A mouse and a keyboard for `dx_base`, which also gets a camera and an unseen window."""
    return Input(dx_base, dx_step)


@pytest.fixture
def dx_replay(dx_input: Input, dx_bus: MessageBus, request: pytest.FixtureRequest) -> ReplayFixture:
    """`dx_replay("bug.replay")` plays a file into the game that the test has built."""
    return ReplayFixture(request.path.parent)


@pytest.fixture
def dx_network(
    dx_base: ShowBase, request: pytest.FixtureRequest
) -> Iterator[Callable[..., NetworkGame]]:
    """`dx_network(GAME, guests=2, latency=0.08)` gives a host and guests that `dx_step` moves."""
    digests = request.node.stash[_MACHINES] = []

    def new_bus(title: str) -> MessageBus:
        bus = MessageBus()
        if not request.node.get_closest_marker("dx_no_trace"):
            digests.append((title, digest := Digest()))
            undo.enter_context(trace(bus, limit=1, on_emit=digest.add))
        return bus

    with ExitStack() as undo:
        yield partial(NetworkGame, dx_base, undo, new_bus)
    del request.node.stash[_MACHINES]


# The wrapper is of the old style, since every project's pytest loads this plugin, however old.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Add the trace, and the coroutines that still wait, to the report of a failure."""
    report = (yield).get_result()
    if not report.failed:
        return
    if _TRACE in item.stash:
        text = str(item.stash[_TRACE]) or "Nothing was emitted."
        report.sections.append(("dxmessaging trace", text))
    for title, digest in item.stash.get(_MACHINES, []):
        report.sections.append((f"dxmessaging trace of {title}", str(digest)))
    if "panda_bridge" in sys.modules and (lines := _waiting_coroutines()):
        if len(lines) > _MOST_COROUTINES:
            lines[_MOST_COROUTINES:] = [f"... and {len(lines) - _MOST_COROUTINES:,} more"]
        report.sections.append(("waiting coroutines", "\n".join(lines)))


def _waiting_coroutines() -> list[str]:
    from panda_bridge.extension import MessageAwareComponent, open_scenes, work_of

    return [
        f"{note_address(scene.bus, component.game_object).text}"
        f"{'' if component.active else ' (inactive)'}: {line}"
        for scene in open_scenes()
        for component in scene.components(MessageAwareComponent)
        for line in work_of(component, only_coroutines=True)
    ]
