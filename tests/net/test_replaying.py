"""Each end is recorded alone, while the others run on a thread that is not recorded."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dxmessaging import ANY, MessageBus, MessageRegistrationToken
from dxmessaging._for_bridge import Tap
from dxmessaging.net import Cause, Disconnected, Guest, GuestJoined, Host
from dxmessaging.net._for_bridge import MemoryNetwork
from panda_bridge.replay import record, replay
from tests.net import recorded_game
from tests.net.conftest import Said, Say
from tests.net.test_players import CARDS, Hand, Hello, Peek
from tests.net.test_seam import shared


@pytest.mark.parametrize("end", ["host", "guest"])
def test_what_release_0_2_recorded_still_plays(dx_base, dx_bus, dx_step, end, log):
    MessageRegistrationToken().register_global_accept_all(lambda message: log.append(message))
    with replay(Path(__file__).with_name(f"version-1-{end}.replay")) as result:
        recorded_game.play(dx_step, f"localhost:1/{'0' * 64}" if end == "guest" else None)
    assert result.messages == {"host": 7, "guest": 8}[end] and result.frames == result.total_frames
    assert log[-1].cause is Cause.SENT_AWAY and log[-2].total == 3


def deal(log):
    host = shared(Host(CARDS, MessageBus()))
    token = MessageRegistrationToken(host.bus)

    def seat(joined):
        log.append((joined.guest, joined.hello, joined.returning))
        host.grant(joined.guest, joined.guest)
        Hand([f"card of {joined.hello.name}"]).emit_from(joined.guest, host.bus)

    token.register(GuestJoined, seat)
    token.register(Peek, lambda: (str(host.round_trip(host.sender)),), target=ANY)
    token.register(Say, lambda: log.append(host.round_trip(1)))
    return host


def sit(log, invitation, name):
    guest = shared(Guest(CARDS, invitation, MessageBus(), hello=Hello(name)))
    token = MessageRegistrationToken(guest.bus)

    def ask(hand):
        guest.ask(Peek(1), guest.number).add_done_callback(
            lambda answer: log.append(answer.result())
        )

    token.register(Disconnected, lambda news: news.cause is Cause.LOST and guest.rejoin())
    token.register(Hand, ask, source=ANY)
    token.register(Said, lambda: log.append(guest.round_trip))
    return guest


@pytest.mark.parametrize("end", ["host", "guest"])
def test_all_of_it_replays_and_the_file_keeps_no_secret(dx_base, dx_step, tmp_path, end):
    network, file, first, again = MemoryNetwork(0.05, 0.02), tmp_path / "a.replay", [], []

    def frame(end):
        end.sharing.clock += 1
        (Said if isinstance(end, Host) else Say)("tick").emit(end.bus)
        end.poll()

    with ThreadPoolExecutor(1) as elsewhere, record(file):
        tap, recorded = Tap.current, []
        receive = tap.receive
        tap.receive = lambda fetch: recorded.extend(arrived := receive(fetch)) or arrived

        def make(is_recorded, build, *args):
            def on_the_network():
                with network:
                    return build(first if is_recorded else [], *args)

            return on_the_network() if is_recorded else elsewhere.submit(on_the_network).result()

        host = make(end == "host", deal)
        ann, bob = (
            make(end == "guest" and n == "Ann", sit, host.invitation, n) for n in ("Ann", "Bob")
        )
        ours, other = (host, ann) if end == "host" else (ann, host)
        for number in range(90):
            dx_step()
            frame(ours)
            for each in (other, bob):
                elsewhere.submit(frame, each).result()
            network.advance(1 / 60)
            if number == 45:
                network.cut(ann)
    seen, secrets = ours.sharing.seen, [ann._line._secret, host._line.invitation.key[16:]]
    for each in (host, ann, bob):
        each.close()

    with replay(file) as result:
        ours = deal(again) if end == "host" else sit(again, "any text", "Ann")
        world = ours.sharing
        with ours:
            for _ in range(90):
                dx_step()
                frame(ours)
    assert again == first and world.seen == seen and result.frames == 90
    assert len(seen) > 60 and 0.06 < first[-1] < 0.2
    assert (ann.number, Hello("Ann"), True) in first if end == "host" else len({*first}) > 3
    content = b"".join(data for *_, data in recorded)
    assert (
        b"Bob" if end == "host" else b"card of Ann"
    ) in content and b"card of Bob" not in content
    assert not any(each in content or each.hex().encode() in content for each in secrets)


@pytest.mark.parametrize("later", [f"127.0.0.1:2/{'1' * 64}", "none at all"])
def test_a_guest_that_found_no_host_matches_with_any_invitation(dx_base, dx_step, tmp_path, later):
    def play(invitation):
        with Guest(CARDS, invitation, MessageBus(), hello=Hello("Ann")) as guest:
            heard = []
            MessageRegistrationToken(guest.bus).register(Disconnected, heard.append)
            for _ in range(20):
                guest.poll()
                dx_step()
        assert [each.cause for each in heard] == [Cause.NO_HOST]

    with MemoryNetwork(0, 0), record(tmp_path / "a"):
        play(f"127.0.0.1:1/{'0' * 64}")
    with replay(tmp_path / "a") as result:
        play(later)
    assert result.messages == 1
