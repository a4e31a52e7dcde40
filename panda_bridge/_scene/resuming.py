"""What a save reads and sets that a game cannot: the clock, timers, and a second `start`."""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator, Set
from contextlib import contextmanager
from functools import partial
from types import CoroutineType, MethodType, coroutine
from typing import Any

from panda3d.core import NodePath

from dxmessaging import ANY

from .._base.errors import Errors, attempt, raise_first
from .._base.life import ALIVE, DEAD, DYING, PLACED
from .._base.node_messages import NodeRemoved
from .._objects.attachment import Attachment, method_of
from .._objects.destruction import destructions
from .._work.coroutines import Routine, call_as_owned
from .._work.handle import Handle, _cancelled_handle
from .._work.holds import Hold
from .._work.timers import Timer
from .aside import Aside
from .parts import Parts


class Resumer:
    """One scene, as a save sees it."""

    def __init__(self, parts: Parts) -> None:
        self._clock, self._store = parts.clock, parts.store
        self.connection, self.pairs = parts.connection, parts.pairs
        self.game_objects, self.links = parts.store.game_objects, parts.mirror.links
        self.pending_destroy = parts.store.pending_destroy
        self._random_copy = _RandomCopy()

    @property
    def being_destroyed(self) -> list[NodePath]:
        """While there are any, a removal may have to wait."""
        return destructions.under_way

    def dying(self) -> set[int]:
        """The keys of the GameObjects whose removal is under way, which may be an ancestor's."""
        tops = [self.links.get(path) for path in destructions.under_way]
        return {
            link._id
            for top in tops
            if top is not None and (top._life is DYING or not _loses_a_component(top))
            for link in top._descend()
        }

    @staticmethod
    def is_live(attachment: Attachment) -> bool:
        return attachment.life is not DYING and attachment.life is not DEAD

    @property
    def fixed_debt(self) -> float:
        """The game time since the last fixed step."""
        return self._store.updates._unstepped_time[True]

    @property
    def update_debt(self) -> float:
        """The game time that no `update` has been given yet, as in a timer."""
        return max(0.0, self._clock.game_time.now - self._clock.updated_to)

    def aside(self, paths: Iterable[NodePath]) -> Aside:
        return Aside(self._store, paths)

    @contextmanager
    def unmourned(self) -> Iterator[None]:
        """Nobody hears of the nodes that are removed in the block."""
        with self.connection.token_for_new_emits() as token:
            token.register_interceptor(NodeRemoved, lambda _: False, source=ANY, priority=-(2**31))
            yield

    @staticmethod
    def skip_on_destroy(attachments: Iterable[Attachment]) -> None:
        """For those that are about to be removed. Their work and clean-ups still end."""
        for attachment in attachments:
            if attachment.life is ALIVE:
                attachment.life = PLACED

    def set_time(self, now: float, fixed_debt: float, update_debt: float) -> None:
        """All work keeps the time that it has left."""
        self._clock.updated_to, self._clock._game_passed = now - update_debt, update_debt
        game_time = self._clock.game_time
        for interval in self._store.intervals.running:
            if interval._owner.timeline is game_time:
                interval._since = now + (interval._since - game_time.now)
        game_time.jump_to(now)
        self._store.updates._unstepped_time[True] = fixed_debt

    def counts_real_time(self, timer: Timer) -> bool:
        return timer._timeline is self._clock.real_time

    @staticmethod
    def method_of(timer: Timer, component: object) -> Any:
        """The function that a timer calls, if that is a method of this component."""
        bound = timer._function
        return bound.__func__ if type(bound) is MethodType and bound.__self__ is component else None

    @staticmethod
    def add_timer(
        attachment: Attachment,
        method: Callable[..., object],
        args: tuple[object, ...],
        remaining: float,
        period: float | None,
        while_inactive: bool,
        real_time: bool,
        ends_at_disable: bool,
    ) -> Timer:
        scope = attachment.open_scope()
        overdue, remaining = max(0.0, -remaining), max(0.0, remaining)
        timer = Timer(
            scope, period or remaining, method, args, bool(period), while_inactive, real_time
        )
        timer._ends_at_disable = ends_at_disable
        scope.has_enabling_work |= ends_at_disable
        if period:
            was_running = timer._running
            Handle._pause(timer)
            timer._remaining = remaining
            if was_running:
                timer._resume()
        if overdue and timer._alarm is not None:
            timer._alarm.when -= overdue  # it is not in the heap until the next frame
        return timer

    @staticmethod
    def add_hold(attachment: Attachment, factor: float | None, ends_at_disable: bool) -> Hold:
        scope = attachment.open_scope()
        return scope.run(ends_at_disable, Hold, scope, factor)

    done_handle = staticmethod(_cancelled_handle)

    @staticmethod
    def coroutines_of(attachment: Attachment) -> list[str]:
        running = [work for work in attachment.open_scope().work if isinstance(work, Routine)]
        return [getattr(work._coroutine, "__qualname__", "") for work in running]

    @staticmethod
    def purpose_of(work: Any) -> str:
        """What tells it from other work, in any run."""
        if isinstance(work, Routine):
            return f"coroutine {work.title}"
        text = re.sub(r"-\d+|0x\w+", "", work._describe())
        playhead = getattr(work, "_playhead", None)
        return f"{text} {playhead.duration:g} s" if playhead else text

    @staticmethod
    def progress_of(attachment: Attachment) -> str:
        """Whether its `start` is "due", "running" or "done"."""
        for work in attachment.scope.work if attachment.scope else ():
            if type(work) is _Restart:
                return "done" if work.had_ended else "running"
            if type(work) is Routine:
                title = getattr(work._coroutine, "__qualname__", "")
                if title == getattr(attachment.blueprint.cls.start, "__qualname__", None):
                    return "running"
        return "done" if attachment.started else "due"

    def restart(self, attachment: Attachment, had_ended: bool, new_methods: Set[object]) -> None:
        """For a fresh component that takes the place of one that had started."""
        if attachment.life is ALIVE and not attachment.started:
            if attachment.blueprint.start:
                _Restart(attachment, had_ended, self._random_copy, new_methods)
            elif not attachment.active:
                attachment.started = True


class _RandomCopy:
    """A `start` that runs again draws from a copy of `random`, and the game's stays as saved."""

    def __init__(self) -> None:
        self.waiting: set[_Restart] = set()
        self._own: Any = None
        self._copy: Any = None
        self._is_mixed: bool | None = None  # whether a first `start` is due among the restarts

    def lend(self, unstarted: Any) -> None:
        if self._is_mixed is None:
            self._is_mixed = any(type(e) is Attachment and e.blueprint.start for e in unstarted)
        if self._own is None:
            self._own = random.getstate()
            random.setstate(self._copy or self._own)

    def take_back(self, is_last: bool) -> None:
        """Restore the game's `random`. That is slow, so consecutive restarts share one swap."""
        if self._own is not None and (is_last or self._is_mixed or not self.waiting):
            self._copy = random.getstate()
            random.setstate(self._own)
            self._own = None


class _Restart(Handle[None]):
    """Runs `start` for a loaded component, whose saved timers replace those that this begins.

    It waits among those that have yet to start. One that is inactive starts the moment that it is
    back, since the component that was saved would have been updated from then on.
    """

    __slots__ = (
        "_attachment",
        "_first_age",
        "_new_methods",
        "_random_copy",
        "_restored",
        "_subject",
        "had_ended",
    )

    def __init__(
        self,
        attachment: Attachment,
        had_ended: bool,
        random_copy: _RandomCopy,
        new_methods: Set[object],
    ) -> None:
        self._new_methods = new_methods  # which the saved game did not have
        self._attachment, self.had_ended, self._random_copy = attachment, had_ended, random_copy
        self._subject: Any = None
        self._first_age = attachment._first_age
        super().__init__(attachment.open_scope())
        self._subject = attachment._subject
        self._restored = [work for work in self._owner.work if type(work) in (Timer, Hold)]
        if attachment.active:
            unstarted = attachment.store.updates.unstarted
            unstarted.pop(attachment, None)
            unstarted[self] = None
            random_copy.waiting.add(self)

    def _describe(self) -> str:
        return "start, after a load"

    def _run(self) -> None:
        if self._subject is not None:
            self.start()

    def _release(self) -> None:
        self._attachment.store.updates.unstarted.pop(self, None)
        self._random_copy.waiting.discard(self)

    _halt = _release

    def start(self) -> None:
        attachment, random_copy = self._attachment, self._random_copy
        unstarted, is_in_row = attachment.store.updates.unstarted, self in random_copy.waiting
        self.cancel()
        unstarted.pop(attachment, None)
        attachment._join_updates()
        attachment.started = True
        random_copy.lend(unstarted)
        try:
            call_as_owned(self._owner, False, self._begin)
        except BaseException:
            is_in_row = False
            raise
        finally:
            random_copy.take_back(not is_in_row)

    def _begin(self) -> object:
        result = self._replacing(method_of(self._subject, "start"), True)
        if type(result) is not CoroutineType:
            return result

        async def start() -> object:
            return await self._stepped(result)

        wrapper: Any = start()
        wrapper.__qualname__ = result.__qualname__
        return wrapper

    @coroutine
    def _stepped(self, inner: Coroutine[Any, Any, object]) -> Generator[Any, Any, object]:
        # Past its first await, one that had not ended may begin timers that the save never saw.
        step, is_known = partial(inner.send, None), True
        while True:
            try:
                awaited = self._replacing(step, is_known)
            except StopIteration as end:
                return end.value
            is_known = self.had_ended
            try:
                step = partial(inner.send, (yield awaited))
            except BaseException as error:
                step = partial(inner.throw, error)

    def _replacing(self, call: Callable[[], object], is_known: bool) -> object:
        """Make a call, and take back the timers that it starts on the component's methods."""
        component, work = self._subject, self._owner.work
        earlier, own = {*work}, getattr(component, "__dict__", {})
        restored = [(each, self._purpose(each)) for each in self._restored if not each._done]
        held = {
            name: (v, v.copy() if type(v) in (list, dict, set) else v) for name, v in own.items()
        }
        try:
            return call()
        finally:
            kept = [purpose for each, purpose in restored if not each._done]
            cancelled = [purpose for each, purpose in restored if each._done]
            dropped: list[Handle[Any]] = []
            for each in [each for each in work if each not in earlier and not each._waiters]:
                if (purpose := self._purpose(each)) in cancelled:
                    cancelled.remove(purpose)  # it has been set anew
                elif purpose is not None and (
                    purpose in kept
                    or (is_known and type(each) is Timer and purpose not in self._new_methods)
                ):
                    dropped.append(each)
            errors: Errors = []
            for each in dropped:
                attempt(errors, each.cancel)
            for name, (value, contents) in held.items() if dropped else ():
                if _holds_any(own.get(name), dropped):
                    own[name] = value
                    if contents is not value:
                        value.clear()
                        (value.extend if type(value) is list else value.update)(contents)
            raise_first(errors)

    def _purpose(self, work: Handle[Any]) -> object:
        if type(work) is Hold:
            return Hold, work._factor
        return Resumer.method_of(work, self._subject) if type(work) is Timer else None


def _loses_a_component(link: Any) -> bool:
    return any(attachment.life is DYING for attachment in link._members)


def _holds_any(value: Any, handles: list[Handle[Any]]) -> bool:
    if type(value) is dict:
        value = [*value.values()]
    items = value if type(value) in (list, tuple, set) else (value,)
    return any(item is handle for item in items for handle in handles)
