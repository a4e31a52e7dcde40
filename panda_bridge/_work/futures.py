"""Wakes the coroutines that await a future or a task of the engine's."""

from __future__ import annotations

from typing import Any
from weakref import WeakValueDictionary

from panda3d.core import AsyncFuture, AsyncTask, AsyncTaskManager

from .._base.main_thread import MainThread
from .handle import Waiter


class _Callback:
    """Serves all that wait for one future, since the engine cannot take a callback off again."""

    def __init__(self, address: int) -> None:
        self.address = address
        self.waiters: dict[Waiter, MainThread] = {}
        self.has_started_it = False  # whether the future is a task that only its waiters wanted

    def __call__(self, future: AsyncFuture) -> None:
        _callbacks.pop(self.address, None)
        waiters, self.waiters = self.waiters, {}
        for waiter, main_thread in [*waiters.items()]:
            main_thread.later(lambda each, _: each.wake_soon(), waiter)


_callbacks: WeakValueDictionary[int, _Callback] = WeakValueDictionary()  # by the future's address


def wait_on_future(future: Any, waiter: Waiter, main_thread: MainThread) -> None:
    is_first = (callback := _callbacks.get(future.this)) is None
    callback = _callbacks[future.this] = callback or _Callback(future.this)
    callback.waiters[waiter] = main_thread
    if is_first:
        future.add_done_callback(callback)
    if isinstance(future, AsyncTask) and not future.is_alive():
        callback.has_started_it = True
        AsyncTaskManager.get_global_ptr().add(future)  # as a task does for `Task.pause`


def stop_waiting(future: Any, waiter: Waiter) -> None:
    if (callback := _callbacks.get(future.this)) is not None:
        callback.waiters.pop(waiter, None)
        if callback.has_started_it and not callback.waiters:
            future.remove()
