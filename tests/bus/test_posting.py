import sys
from concurrent.futures import ThreadPoolExecutor
from threading import get_ident

import pytest

from dxmessaging import (
    ANY,
    MessageBus,
    MessageRegistrationToken,
    MessagingError,
)
from tests.messages import Damage, Died, Paused


@pytest.fixture
def restless_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def test_flush_delivers_in_order_what_was_queued_before(bus, token, log):
    token.register_global_accept_all(lambda m, at: log.append((type(m), at)))
    token.register(Paused, lambda: bus.post(Damage(), target="late"))
    bus.post(Paused())
    bus.post(Damage(), target=1)
    bus.post(Died(), source=2)
    assert log == []
    bus.flush()
    assert log == [(Paused, None), (Damage, 1), (Died, 2)]
    bus.flush()
    assert log[3:] == [(Damage, "late")]


def test_after_an_error_the_rest_stay_queued(bus, token, log):
    token.register(Damage, lambda m: log.append(6 // m.amount), target=0)
    for amount in (1, 0, 2):
        bus.post(Damage(amount), target=0)
    with pytest.raises(ZeroDivisionError):
        bus.flush()
    bus.flush()
    assert log == [6, 3]


def test_the_queue_has_a_limit():
    assert MessageBus().max_pending == 100_000
    bus = MessageBus(max_pending=2)
    bus.post(Paused())
    bus.post(Paused())
    with pytest.raises(MessagingError, match="flush"):
        bus.post(Paused())
    bus.flush()
    bus.post(Paused())
    with pytest.raises(ValueError, match="max_pending"):
        MessageBus(max_pending=0)


def test_listeners_run_on_the_emitting_thread(token, log):
    token.register(Paused, lambda: log.append(get_ident()))
    with ThreadPoolExecutor() as pool:
        ident = pool.submit(lambda: Paused().emit() and get_ident()).result()
    assert log == [ident] != [get_ident()]


def test_four_threads_post_100_000_with_none_lost_or_reordered(restless_threads):
    bus, heard = MessageBus(), [[] for _ in range(4)]
    MessageRegistrationToken(bus).register(
        Damage, lambda m, at: heard[at].append(m.amount), target=ANY
    )

    def post(thread):
        for number in range(25_000):
            bus.post(Damage(number), target=thread)

    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(post, thread) for thread in range(4)]
        while not all(job.done() for job in jobs):
            bus.flush()
    bus.flush()
    assert heard == [list(range(25_000))] * 4


def test_threads_that_register_and_emit_do_not_corrupt_the_bus(bus, restless_threads):
    def churn(thread):
        for number in range(600):
            heard, mine = [], Damage((thread, number))
            with MessageRegistrationToken(bus) as token:
                token.register(Damage, heard.append, target=number % 3 or ANY)
                token.disable()
                token.enable()
                bus.emit_at(mine, number % 3)
            assert heard.count(mine) == 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(churn, range(4)))
    assert bus.registration_count == 0 and not bus._registry.places
