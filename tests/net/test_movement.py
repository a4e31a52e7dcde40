"""The line is in memory and moves with the frames, so nothing here depends on a real clock."""

import random
import struct
from functools import partial
from itertools import pairwise
from math import cos, nan, sin

import pytest
from panda3d.bullet import BulletBoxShape, BulletRigidBodyNode, BulletWorld
from panda3d.core import Quat, Vec3

from dxmessaging.net import Connected, NetworkError, Protocol
from panda_bridge._sharing.movement import poses
from tests.messages import Score
from tests.net.conftest import Steer

pytestmark = pytest.mark.dx_no_trace
GAME, FRAME = Protocol(news=[Score]), 1 / 60


def setup(machine):
    def crate():
        body = BulletRigidBodyNode("crate")
        body.add_shape(BulletBoxShape(0.5))
        body.mass = 1
        return machine.root.attach_new_node(body)

    machine.scene.kinds.update(orc=lambda: machine.root.attach_new_node("orc"), crate=crate)
    machine.root.attach_new_node("boat").set_pos_hpr(50, 20, 0, 90, 0, 0)


@pytest.fixture
def play(dx_network, dx_step):
    """Gives the game, and each end's orc, the host's first."""

    def play(guests=1, latency=0.08, jitter=0.02, kind="orc", **how):
        game = dx_network(GAME, guests, latency, jitter=jitter, setup=setup)
        game.host.shared.sync(game.host.shared.spawn(kind), **how)
        dx_step(10)
        return game, *(each.root.find(kind) for each in (game.host, *game.guests))

    return play


@pytest.fixture
def walk(dx_step):
    """Moves a node along x, a unit a second. Gives where the others were after each frame."""

    def walk(mover, seconds, *others, speed=1, dt=FRAME):
        seen = []
        for _ in range(round(seconds / dt)):
            top = mover.get_top()
            mover.set_x(top, mover.get_x(top) + speed * dt)
            dx_step(dt=dt)
            seen.append([each.get_x(each.get_top()) / speed for each in (mover, *others)])
        return seen

    return walk


def require_smooth(seen, most_behind=0.2, column=1, dt=FRAME):
    steps = [b[column] - a[column] for a, b in pairwise(seen)]
    assert 0.8 * dt < min(steps) and max(steps) < 1.2 * dt
    assert max(row[0] - row[column] for row in seen) <= most_behind


@pytest.mark.parametrize(("speed", "dt"), [(1, FRAME), (1e-4, FRAME), (3e4, 1 / 144), (1, 1 / 45)])
def test_a_steady_mover_is_drawn_smoothly_and_not_far_behind(play, walk, speed, dt):
    _, orc, seen = play()
    walk(orc, 0.4, speed=speed, dt=dt)
    require_smooth(walk(orc, 6, seen, speed=speed, dt=dt), dt=dt)


def test_it_sets_off_and_stops_without_going_back_and_rests_exactly(play, walk, dx_step):
    _, orc, seen = play()
    for _ in range(4):
        xs = [row[1] for row in walk(orc, 0.45, seen)]
        xs += [dx_step() or seen.get_x() for _ in range(40)]
        assert all(-1e-4 < b - a < 1.3 * FRAME for a, b in pairwise(xs))
    orc.set_pos_hpr_scale((1e4 / 3, 0.1, -7), (400, 20, 30), (1, 2, 3))
    orc.set_shear(0.1, 0, 0.2)
    dx_step(20)
    assert seen.get_mat() == orc.get_mat() and seen.get_h() == 400


@pytest.mark.parametrize("axis", [Vec3(0, 0, 1), Vec3(1, 0, 0), Vec3(1, 2, 3).normalized()])
def test_it_turns_the_short_way_through_every_angle(play, dx_step, axis):
    _, orc, seen = play()
    turn, quats = Quat(), []
    for frame in range(200):
        turn.set_from_axis_angle(frame * 4, axis)
        orc.set_quat(turn)
        dx_step()
        quats.append(Quat(seen.get_quat()))
    for a, b in pairwise(quats[30:]):
        assert cos(0.045) < abs(a.dot(b)) < cos(0.025)  # half of about four degrees


def test_a_guest_moves_its_own_at_once_and_the_rest_follow(play, walk):
    _, on_host, own, other = play(2, mover=1)
    walk(own, 0.8)
    seen = walk(own, 3, on_host, other)
    assert [row[0] for row in seen] == pytest.approx(
        [0.8 + (n + 1) * FRAME for n in range(180)], 1e-4
    )
    require_smooth(seen)
    require_smooth(seen, 0.4, column=2)


@pytest.mark.parametrize("mover", [None, 1])
def test_it_has_caught_up_soon_after_a_stall_and_nothing_piled_up(play, walk, mover):
    game, *orcs = play(mover=mover)
    orc, seen = orcs[::-1] if mover else orcs
    walk(orc, 1)
    wire = game._network.listen_in(game.guests[0].end)
    game.stall(game.guests[0], 2)
    rows = walk(orc, 2.5, seen)
    assert all(a[1] <= b[1] for a, b in pairwise(rows)) and len(wire) < 1500
    require_smooth(walk(orc, 1, seen))


def test_bytes_for_a_hundred_that_tumble_and_for_those_at_rest(dx_network, dx_step):
    game, rng = dx_network(GAME, setup=setup), random.Random(1)
    wire = game._network.listen_in(game.guests[0].end)

    def bytes_a_second(move=int):
        wire.clear()
        for frame in range(60):
            move(frame)
            dx_step()
        return len(wire)

    def tumble(frame):
        for orc, rates in orcs:
            orc.set_pos_hpr(*[90 * sin(rate * (frame + 99) / 60) for rate in rates])

    idle = bytes_a_second()
    orcs = [(game.host.shared.spawn("orc"), [rng.random() for _ in "xyzhpr"]) for _ in range(100)]
    for orc, _ in orcs:
        game.host.shared.sync(orc)
    bytes_a_second(tumble)
    moving, _, resting = bytes_a_second(tumble), bytes_a_second(), bytes_a_second()
    assert 5000 < moving + 20 * (22 + 52) < 25_000  # with TLS's and TCP's own
    assert resting <= idle + 10 < 150


@pytest.mark.parametrize("mover", [None, 1])
def test_a_teleport_is_a_jump_that_no_older_pose_undoes(play, walk, mover):
    game, *orcs = play(2, mover=mover)
    moved = orcs[mover or 0]
    walk(moved, 1)
    game.host.shared.teleport(orcs[0])
    orcs[0].set_x(100)
    rows = walk(moved, 1, *orcs)
    for xs in zip(*rows, strict=True):
        assert not any(2 < x < 100 for x in xs) and xs[-1] > 100.3
        assert all(a <= b + 1e-3 for a, b in pairwise(xs))


def test_a_node_is_handed_from_guest_to_guest_and_back_to_the_host(play, walk, dx_step):
    game, *orcs = play(2)
    for turn, mover in enumerate((1, 2, None), 1):
        game.host.shared.sync(orcs[0], mover=mover)
        dx_step(10)
        walk(orcs[mover or 0], 0.5)
        dx_step(35)
        assert [orc.get_x() for orc in orcs] == pytest.approx([turn / 2] * 3, 1e-4)


@pytest.mark.parametrize("guest_does_too", [False, True])
def test_it_boards_a_boat_with_no_jolt(play, walk, dx_step, guest_does_too):
    game, orc, seen = play()
    walk(orc, 1)
    for node in (orc, seen)[: 1 + guest_does_too]:
        node.wrt_reparent_to(node.get_top().find("boat"))
    require_smooth(walk(orc, 1, seen))
    late = game.join()
    dx_step(30)
    for each in (seen, late.root.find("boat/orc")):
        assert each.get_parent().name == "boat" and each.get_pos() == orc.get_pos()


def test_a_movers_parent_is_the_hosts_choice(play, walk, dx_step):
    game, orc, own = play(mover=1)
    own.wrt_reparent_to(own.get_top().find("boat"))
    walk(own, 0.5)
    dx_step(20)
    assert orc.get_parent() == game.host.root and orc.get_x() == pytest.approx(0.5, abs=1e-3)
    own.wrt_reparent_to(own.get_top())
    orc.wrt_reparent_to(game.host.root.find("boat"))
    dx_step(10)
    walk(own, 0.5)
    dx_step(20)
    assert own.get_parent().name == "boat" and own.get_pos() == orc.get_pos()
    assert own.get_x(own.get_top()) == pytest.approx(1, abs=1e-3)


def test_a_parent_that_only_the_host_has_is_reported(play, walk, dx_step, caplog):
    game, orc, seen = play()
    orc.reparent_to(game.host.root.attach_new_node("secret"))
    walk(orc, 11, dt=0.1)
    assert caplog.text.count("under 'render/secret', which is not here") == 1 and seen.get_x() > 10


def test_stashing_and_pausing_on_either_end_stop_nothing(play, walk, dx_step):
    game, orc, seen = play()
    walk(orc, 1)
    orc.stash(), seen.stash()
    game.host.scene.paused = game.guests[0].scene.paused = True
    require_smooth(walk(orc, 1, seen))
    orc.wrt_reparent_to(game.host.root.find("boat"))
    dx_step(20)
    assert seen.is_stashed() and seen.get_parent().name == "boat"
    orc.detach_node()
    dx_step(20)
    assert seen.get_pos() == orc.get_pos()


@pytest.mark.parametrize("mover", [None, 1])
def test_late_and_returning_guests_get_the_present_pose(play, walk, dx_step, mover):
    game, *orcs = play(mover=mover)
    moved, guest = orcs[mover or 0], game.guests[0]
    walk(moved, 1)
    game.cut(guest)
    walk(moved, 1)
    guest.end.rejoin()
    late = game.join()
    dx_step(30)
    orcs.append(late.root.find("orc"))
    assert len({orc.get_x() for orc in orcs}) == 1 and (0.8 < moved.get_x() < 1) is bool(mover)
    walk(moved, 0.8)
    require_smooth(walk(moved, 1, orcs[not mover]))
    dx_step(35)
    assert len({orc.get_x() for orc in orcs}) == 1


def test_a_bullet_body_obeys_only_its_movers_world(play, dx_step):
    game, *crates = play(kind="crate")
    worlds = [BulletWorld() for _ in crates]
    for world, crate, gravity in zip(worlds, crates, (0, -10), strict=True):
        world.gravity = Vec3(0, 0, gravity)
        world.attach(crate.node())

    def run(frames):
        for _ in range(frames):
            dx_step()
            for world in worlds:
                world.do_physics(FRAME, 0)

    crates[0].node().linear_velocity = Vec3(1, 0, 0)
    run(60)
    crates[0].node().linear_velocity = Vec3(0)
    run(60)
    assert crates[1].get_pos().almost_equal(crates[0].get_pos()) and crates[1].get_x() > 0.9
    game.host.shared.sync(crates[0], mover=1)
    run(70)
    assert crates[1].get_z() < crates[0].get_z() < -2


def test_removal_ends_it_on_every_end(play, walk, dx_step):
    game, orc, own, _ = play(2, mover=1)
    game.host.shared.sync(boat := game.host.root.find("boat"))
    walk(own, 0.3)
    orc.remove_node(), boat.remove_node()
    walk(own, 0.05)
    dx_step(20)
    for machine in (game.host, *game.guests):
        side = machine.end.sharing
        assert not (machine.root.children or side.tracks.by_number or side._sampler._groups)


def key(*changes, number=1, times=(1.0, 1.05)):
    pose = [5.0, 0, 0, 0, 0, 0, 1, 1, 1, 0, 0, 0]
    for place, value in changes:
        pose[place] = value
    tick = poses.Tick(*times, [(number, "render/boat", poses.pack_keyframe(pose))])
    return poses.encode(poses.PoseBatch([tick]), False)


def test_a_movers_poses_are_checked(play, dx_step, caplog):
    game, orc, *_ = play(2, 0, 0, mover=1)
    endless = poses.Tick(1.0, 1.05, [], [1], bytes(12) + struct.pack("<e", nan)[1:] * 12)
    bad = [b"junk", key((0, nan)), key((1, 1e20)), key((6, 0)), key(times=(nan, 1.0))]
    bad += [poses.encode(poses.PoseBatch([t]), False) for t in (endless, poses.Tick(0, 1, [], [1]))]
    twice = poses.decode(key(), False).ticks * 2
    bad += [
        poses.encode(poses.PoseBatch(ticks), False) for ticks in (twice, [poses.Tick(0, 1, [])])
    ]
    for guest, data in [*((0, each) for each in bad), (1, key()), (0, key(number=99))]:
        game.guests[guest].end._line.put_latest(data)
    dx_step(20)
    assert caplog.text.count("Guest 1's movement was dropped") == len(bad)
    assert "not that node's mover" in caplog.text and orc.get_transform().is_identity()
    game.guests[0].end._line.put_latest(key())
    dx_step(20)
    assert orc.get_x() == 5 and orc.get_parent() == game.host.root


def test_mistakes(play):
    game, orc, seen = play()
    shared = game.host.shared
    for bad, error, text in (
        (lambda: game.guests[0].shared.sync(seen), NetworkError, "Only an open host"),
        (lambda: shared.sync(orc, rate=0), ValueError, "from 0.1 to 240"),
        (lambda: shared.sync(orc, rate=nan), ValueError, "from 0.1 to 240"),
        (lambda: shared.sync(orc, mover=game.guests[0].end), TypeError, "a guest's number"),
        (lambda: shared.teleport("boat"), NetworkError, "is not synced"),
        (
            lambda: [shared.sync(shared.spawn("orc"), mover=1) for _ in range(401)],
            NetworkError,
            "400",
        ),
    ):
        with pytest.raises(error, match=text):
            bad()


def test_host_time_follows_pauses_speeds_and_stalls(dx_network, dx_step):
    game = dx_network(GAME, 0, 0.08, jitter=0.02)
    host = game.host.scene
    dx_step(seconds=5)
    guest = game.join()
    assert guest.shared.host_time == 0 and game.host.shared.host_time == host.time
    for change in (
        lambda: None,
        lambda: setattr(guest.scene, "paused", True),
        lambda: game.stall(guest, 2),
        lambda: setattr(host, "time_scale", 0.5),
        lambda: setattr(host, "paused", True),
    ):
        change()
        dx_step(40)
        times = [dx_step() or (guest.shared.host_time, host.time) for _ in range(150)]
        assert max(abs(ours - theirs) for ours, theirs in times) < 0.04
        assert all(a[0] <= b[0] for a, b in pairwise(times))
    assert guest.shared.host_time == host.time


def test_a_node_that_grows_as_it_goes_and_one_that_leaps_too_far_for_a_step(play, dx_step):
    _, orc, seen = play(jitter=0)
    sizes = []
    for frame in range(1, 90):
        orc.set_pos(frame * (1e5 if frame > 60 else 1), 0, 0)
        orc.set_scale(1 + min(frame, 40) / 10)
        dx_step()
        sizes.append(seen.get_sx())
    assert all(0.08 < b - a < 0.12 for a, b in pairwise(sizes[15:40]))
    assert sizes[-1] == 5 and 75e5 < seen.get_x() < 85e5


@pytest.mark.parametrize("mover", [None, 1])
def test_a_parent_and_its_child_change_places(play, dx_step, mover):
    game, orc, seen = play(mover=mover)
    game.host.shared.sync(crate := game.host.shared.spawn("crate"))
    crate.reparent_to(orc)
    dx_step(20)
    crate.reparent_to(game.host.root), orc.reparent_to(crate)
    dx_step(30)
    assert str(seen) == "render/crate/orc" and seen.get_x() == 0


@pytest.mark.parametrize("mover", [None, 1])
def test_a_move_on_the_wrong_end_is_undone_and_reported(play, dx_step, caplog, mover):
    _, orc, seen = play(mover=mover)
    (orc if mover else seen).set_x(30)
    dx_step(40)
    assert orc.get_x() == seen.get_x() == 0 and caplog.text.count("shared.teleport") == 1


def test_news_never_overtakes_a_teleport(play, dx_step, log):
    game, orc, _ = play()
    orc.set_x(5), game.host.shared.teleport(orc), Score(1).emit(game.host.bus)
    for guest in (game.guests[0], game.join()):
        token = guest.scene.attach(guest.root).token
        token.register(
            Score, partial(lambda root, _: log.append(root.find("orc").get_x()), guest.root)
        )
    dx_step(30)
    assert log == [5, 5]


def test_a_new_rate_does_not_snap_a_mover_back(play, walk, dx_step):
    game, orc, own = play(mover=1)
    walk(own, 0.5)
    game.host.shared.sync(orc, 30, mover=1)
    walk(own, 0.05)
    dx_step(30)
    assert orc.get_x() == own.get_x() == pytest.approx(0.55)


def test_the_host_takes_back_what_a_guest_has_left_for_good(play, dx_step):
    game, crate, _, seen = play(2, kind="crate", mover=1)
    game.guests[0].end.close()
    dx_step(10)
    crate.set_x(3)
    dx_step(30)
    assert crate.node().linear_factor == Vec3(1) and seen.get_x() == 3
    game.host.end.close()
    with pytest.raises(NetworkError, match="open host"):
        game.host.shared.spawn("orc")


def test_host_time_is_known_from_connected_on(play, dx_step, log):
    game, *_ = play(0, latency=0, jitter=0)
    guest = game.join()
    token = guest.scene.attach(guest.root).token
    token.register(Connected, lambda: log.append(guest.shared.host_time - game.host.scene.time))
    dx_step(5)
    assert log == [pytest.approx(0, abs=0.05)]


@pytest.mark.parametrize("others", [0, 9])
def test_an_order_sees_its_mover_where_it_stood(dx_network, walk, dx_step, log, others):
    game = dx_network(Protocol(orders=[Steer]), latency=0.08, jitter=0.02, setup=setup)
    host, (guest,) = game.host, game.guests
    for _ in range(others + 1):
        host.shared.sync(orc := host.shared.spawn("orc"), mover=1)
    host.end.grant(1, orc)
    token = host.scene.attach(host.root).token
    token.register(Steer, lambda order: log.append(orc.get_x() - order.angle), target=orc)
    dx_step(10)
    own, rows = guest.root.children[others + 1], []
    walk(own, 1)
    for _ in range(10):
        Steer(own.get_x()).emit_at(own, guest.bus)
        rows += walk(own, 0.1, orc)
    dx_step(10)
    assert log == [0] * 10
    require_smooth(rows)


def test_an_order_cannot_move_what_is_not_its_guests(dx_network, dx_step, caplog, log):
    game = dx_network(Protocol(orders=[Steer]), setup=setup)
    host, (guest,) = game.host, game.guests
    host.shared.sync(orc := host.shared.spawn("orc"), mover=2)
    host.shared.sync(host.shared.spawn("orc"), mover=1), host.end.grant(1, 1)
    host.scene.attach(host.root).token.register(Steer, lambda: log.append(orc.get_x()), target=1)
    dx_step(3)
    good, bad = (5.0, 0, 0, 0, 0, 0, 1, 1, 1, 0, 0, 0), (nan,) * 12
    for data in (b"x", *map(poses.encode_for_an_order, ({1: good}, {2: bad}))):
        guest.end.sharing._describe_order = lambda _, data=data: data
        Steer(0).emit_at(1, guest.bus)
    dx_step(2)
    assert log == [0] * 3 and caplog.text.count("movement was dropped") == 3


@pytest.mark.parametrize("mover", [None, 1])
def test_a_removed_spawn_is_drawn_to_the_end_of_its_way(play, walk, dx_step, mover):
    _, on_host, first, second = play(2, mover=mover)
    walk(first if mover else on_host, 1.02, speed=30)
    end, places = on_host.get_x(), []
    on_host.remove_node()
    for _ in range(20):
        places += [second.get_x()] * second.has_parent()
        dx_step()
    assert places[-1] == end and not second.has_parent() and not first.has_parent()
    assert all(0 < b - a < 0.7 for a, b in pairwise(places))


def test_a_levels_node_is_removed_where_the_host_removed_it(play, walk, dx_step):
    game, *_ = play()
    boat, seen = (each.root.find("boat") for each in (game.host, *game.guests))
    game.host.shared.sync(boat)
    walk(boat, 1, speed=30)
    end = boat.get_x()
    boat.remove_node()
    dx_step(8)
    assert seen.get_x() == end and not seen.has_parent()


def test_the_only_one_of_a_kind_has_gone_before_the_next_comes(play, walk, dx_step):
    game, orc, _ = play()
    walk(orc, 1)
    orc.remove_node(), game.host.shared.spawn("orc")
    for _ in range(20):
        dx_step()
        assert len(game.guests[0].root.find_all_matches("orc")) == 1


@pytest.mark.parametrize("how", ["not synced", "synced", "moved by a guest"])
def test_a_spawn_follows_the_host_to_a_parent_and_out_of_the_scene(dx_network, dx_step, how):
    game = dx_network(GAME, setup=setup)
    orc = game.host.shared.spawn("orc")
    if how != "not synced":
        game.host.shared.sync(orc, mover=1 if "guest" in how else None)

    def on_guests():
        game.join(), dx_step(12)
        found = [each.root.find("**/orc") for each in game.guests]
        return {(str(each), each.get_x()) if each else None for each in found}

    assert on_guests() == {("render/orc", 0)}
    orc.reparent_to(game.host.root.find("boat")), orc.set_x(2)
    assert on_guests() == {("render/boat/orc", 2)}
    orc.detach_node()
    assert on_guests() == {None}
    for guest in game.guests:  # which lets go of the nodes that nothing holds
        guest.end.sharing.names._sweep_at = 0
    dx_step()
    orc.reparent_to(game.host.root), orc.set_x(3)
    assert on_guests() == {("render/orc", 3)}


def test_a_pooled_spawn_that_is_back_in_the_same_frame_is_placed_again(dx_network, dx_step):
    game = dx_network(GAME, setup=setup)
    orc = game.host.shared.spawn("orc")
    dx_step(2)
    orc.stash(), orc.unstash(), orc.set_x(1)
    dx_step(2)
    assert game.guests[0].root.find("orc").get_x() == 0
    orc.detach_node(), orc.set_x(2), orc.reparent_to(game.host.root)
    dx_step(2)
    assert game.guests[0].root.find("orc").get_x() == 2


def test_the_host_places_a_running_mover_under_its_new_parent(play, walk, dx_step):
    game, orc, own = play(mover=1)
    walk(own, 1)
    orc.reparent_to(game.host.root.find("boat")), orc.set_pos(0, 2, 0)
    dx_step(20)
    assert own.get_pos() == orc.get_pos() == (0, 2, 0)


def test_a_guest_that_closes_keeps_no_spawn_that_was_on_its_way_out(play, walk, dx_step):
    game, orc, seen = play(jitter=0)
    walk(orc, 1)
    orc.remove_node()
    dx_step(6)
    assert seen.has_parent()
    game.guests[0].scene.close()
    assert not seen.has_parent()
