"""Panda3D intervals in game time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from direct.interval.Interval import Interval
from panda3d.direct import CInterval

from .._base.patching import Method
from .coroutines import executing
from .handle import Handle

if TYPE_CHECKING:
    from .scope import Scope


class PlayingInterval(Handle[None]):
    """The engine still plays it; this sets its rate, and pauses it."""

    __slots__ = ("_clock", "_interval", "_loops", "_own_rate", "_rate", "_started")

    def __init__(self, owner: Scope, interval: Any, loops: bool) -> None:
        if not isinstance(interval, Interval | CInterval):
            raise TypeError(
                f"Expected a Panda3D interval, not {interval!r}. Do not call its start() yourself."
            )
        self._clock = owner.clock
        if earlier := self._clock.intervals.get(id(interval)):
            earlier.cancel()  # playing it again restarts it
        self._interval: Any = interval
        self._loops = loops
        self._own_rate = interval.getPlayRate()
        self._rate = 0.0
        self._started = False
        self._clock.intervals[id(interval)] = self
        super().__init__(owner)

    def retime(self, between_steps: bool = False) -> None:
        """Play at the rate that its component and the scene now call for."""
        rate = (1.0 if self._owner.real_time else self._clock.rate) if self._running else 0.0
        if self._done or rate == self._rate:
            return
        if rate and self._started and not between_steps and self._interval.isPlaying():
            # Restarted before the engine steps it, it would lose this frame. Restarted from one
            # of its own callbacks, it would stop.
            self._clock.retiming[self] = None
            return
        interval, was_playing = self._interval, self._rate != 0
        if was_playing and not interval.isPlaying():
            self._clock.finishing[self] = None  # it has ended, and must not be begun again
            return
        self._rate = rate
        self._clock.finishing.pop(self, None)
        if was_playing:
            interval.pause()
        if rate == 0 or self._rate != rate or self._done:
            return  # pausing it ran a callback that changed things again
        if not self._loops:
            self._clock.finishing[self] = None
        if self._started:
            interval.setPlayRate(self._own_rate * rate)
            interval.resume()
        else:
            self._started = True
            (interval.loop if self._loops else interval.start)(0, -1, self._own_rate * rate)

    _run = _halt = retime

    def finish_if_over(self) -> None:
        if not self._done and not self._interval.isPlaying():
            self._finish()

    def _release(self) -> None:
        interval, self._interval = self._interval, None
        del self._clock.intervals[id(interval)]
        self._clock.finishing.pop(self, None)
        self._clock.retiming.pop(self, None)
        if self._started:
            if interval.isPlaying():
                interval.pause()
            interval.setPlayRate(self._own_rate)


class _AwaitedInterval(PlayingInterval):
    __slots__ = ()
    _ends_with_waiter = True


def own_when_awaited(original: Method) -> Method:
    def wrapper(interval: CInterval) -> object:
        if not executing or not executing[-1]._owner.main_thread.is_current():
            return original(interval)
        return _AwaitedInterval(executing[-1]._owner, interval, False).__await__()

    return wrapper
