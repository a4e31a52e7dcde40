import gc
import re
import subprocess
import sys
import weakref

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from panda3d import bullet
from panda3d.core import (
    CollisionHandlerEvent,
    CollisionHandlerPusher,
    CollisionHandlerQueue,
    CollisionNode,
    CollisionSphere,
    CollisionTraverser,
)

from dxmessaging import (
    ANY,
    MessageRegistrationToken,
    MessagingError,
)
from panda_bridge import (
    OWN_NODE,
    CollisionEnter,
    CollisionExit,
    CollisionStay,
    MessageAwareComponent,
    handles,
    watch_bullet,
    watch_collisions,
)


class Traverser:
    def __init__(self, scene, handler):
        self.engine, self.handler = CollisionTraverser(), handler
        self.watcher = watch_collisions(scene, self.engine)

    def collider(self, parent, mover):
        path = parent.attach_new_node(CollisionNode("collider"))
        path.node().add_solid(CollisionSphere(0, 0, 0, 1))
        if mover:
            self.engine.add_collider(path, self.handler)
        return path

    def count(self):
        return self.engine.get_num_colliders()


class Bullet:
    def __init__(self, scene):
        self.engine = bullet.BulletWorld()
        self.watcher = watch_bullet(scene, self.engine)
        scene.base.taskMgr.add(
            lambda task: [self.engine.do_physics(1 / 60), task.cont][1], "physics"
        )

    def collider(self, parent, mover):
        node = (bullet.BulletGhostNode if mover else bullet.BulletRigidBodyNode)("collider")
        node.add_shape(bullet.BulletSphereShape(1))
        path = parent.attach_new_node(node)
        self.engine.attach(node)
        return path

    def count(self):
        return self.engine.get_num_ghosts()


@pytest.fixture(params=["queue", "event", "bullet"])
def physics(request, scene):
    if request.param == "bullet":
        return Bullet(scene)
    return Traverser(
        scene, {"queue": CollisionHandlerQueue, "event": CollisionHandlerEvent}[request.param]()
    )


@pytest.fixture
def body(scene, make, log):
    class Body(MessageAwareComponent):
        def __init__(self, on_enter):
            self.on_enter, self.messages = on_enter, []

        @handles(CollisionEnter)
        @handles(CollisionStay)
        @handles(CollisionExit)
        def hear(self, hit):
            self.messages.append(hit)
            log.append(f"{self.node.name} {type(hit).__name__.removeprefix('Collision')}")
            if isinstance(hit, CollisionEnter):
                self.on_enter(self)

    def build(physics, name, x, mover=False, on_enter=lambda body: None):
        node, component = make(name), Body(on_enter)
        node.set_x(x)
        component.collider = physics.collider(node.attach_new_node("model"), mover)
        scene.attach(node, component)
        return component

    return build


@pytest.mark.parametrize("both_move", [False, True])
def test_enter_stay_and_exit_reach_both_owners_once(physics, body, log, step, both_move):
    a, b = body(physics, "a", 0, mover=True), body(physics, "b", 1.5, mover=both_move)
    for expected in ("Enter", "Stay", "Exit"):
        step()
        assert sorted(log) == [f"a {expected}", f"b {expected}"]
        log.clear()
        if expected == "Stay":
            a.node.set_x(-9)
    step()
    b.node.remove_node()
    gc.collect()
    hit, back = a.messages[0], b.messages[0]
    assert log == [] and hit.other is b.game_object and back.other is a.game_object
    assert (hit.collider, hit.other_collider) == (a.collider, b.collider)
    assert hit.contacts[0].normal.almost_equal((-1, 0, 0), 1e-3)
    assert back.contacts[0].normal.almost_equal((1, 0, 0), 1e-3)
    assert (
        hit.contacts[0].depth == pytest.approx(0.5, abs=1e-3)
        and 0.49 < hit.contacts[0].point.x < 1.01
    )
    assert a.messages[2].contacts == ()


def test_scenery_has_no_owner(physics, body, make, step):
    a = body(physics, "a", 0.5, mover=True)
    physics.collider(make("wall"), mover=False)
    step()
    assert [hit.other for hit in a.messages] == [None]


def test_a_bullet_hits_once_and_its_victim_gets_the_exit(physics, body, log, step):
    body(physics, "victim", 1.5)
    body(physics, "victim2", -1.5)
    body(physics, "shot", 0, mover=True, on_enter=lambda shot: shot.node.remove_node())
    step(3)
    assert sorted(line.replace("2", "") for line in log) == [
        "shot Enter",
        "victim Enter",
        "victim Exit",
    ]
    assert physics.count() == 0


def test_a_pooled_survivor_gets_its_exit_when_it_returns(physics, body, log, step):
    body(physics, "wall", 1.5)
    shot = body(physics, "shot", 0, mover=True, on_enter=lambda shot: shot.node.stash())
    step(3)
    assert physics.count() == 0 and log.count("wall Exit") == 1
    shot.node.set_x(-9)
    shot.node.unstash()
    assert physics.count() == 1
    step()
    assert [type(hit) for hit in shot.messages] == [CollisionEnter, CollisionExit]


def test_a_pooled_bullet_that_is_reused_at_once_hits_anew(physics, body, log, step):
    orc = body(physics, "orc", 1.5)
    shot = body(physics, "shot", 0, mover=True, on_enter=lambda shot: shot.node.stash())
    for _ in range(3):
        step()
        shot.node.unstash()
    expected = [CollisionEnter, CollisionExit, CollisionEnter, CollisionExit, CollisionEnter]
    assert [type(hit) for hit in shot.messages] == [type(hit) for hit in orc.messages] == expected


@pytest.mark.parametrize("frames_first", [0, 1])
@pytest.mark.parametrize("way", ["stash", "remove", "stash and remove"])
def test_colliders_leave_before_the_call_returns(
    scene, physics, body, make, step, frames_first, way
):
    body(physics, "level/a", 0, mover=True)
    step(frames_first)
    level = make("level")
    if "stash" in way:
        level.stash()
        assert physics.count() == 0
    if "remove" in way:
        level.remove_node()
        assert physics.count() == 0 and len(scene._parts.mirror.links) == 3
    else:
        level.unstash()
        assert physics.count() == 1


def test_a_collider_added_while_inactive_stays_until_its_node_next_leaves(physics, body, step):
    pooled, live = body(physics, "pooled", 0), body(physics, "live", 9, mover=True)
    pooled.node.stash()
    physics.collider(pooled.node, mover=True)
    step()
    live.collider.remove_node()
    assert physics.count() == 1
    pooled.node.unstash()
    pooled.node.stash()
    assert physics.count() == 0


def test_watching_twice_is_refused_and_closing_stops_it(scene, physics, body, log, step):
    watch = watch_bullet if isinstance(physics, Bullet) else watch_collisions
    with pytest.raises(MessagingError, match="already"):
        watch(scene, physics.engine)
    with pytest.raises(TypeError):
        watch(scene, 0)
    body(physics, "a", 0, mover=True)
    body(physics, "b", 1)
    physics.watcher.close()
    with pytest.warns(RuntimeWarning, match="watch_collisions"):
        step()
    assert log == []


@pytest.mark.parametrize("runner", ["showbase", "scene", "game"])
def test_a_pusher_keeps_working(scene, body, log, step, runner):
    physics = Traverser(scene, CollisionHandlerPusher())
    if runner == "showbase":
        scene.base.cTrav = physics.engine
    elif runner == "game":
        scene.base.taskMgr.add(
            lambda task: physics.engine.traverse(scene.base.render) or task.cont, "own"
        )
    a = body(physics, "a", 0, mover=True)
    physics.handler.add_collider(a.collider, a.node)
    body(physics, "b", 1.5)
    a.node.stash()
    a.node.unstash()
    step()
    assert a.node.get_x() == pytest.approx(-0.5, abs=1e-3) and sorted(log) == ["a Enter", "b Enter"]
    a.node.remove_node()
    assert not physics.handler.has_collider(a.collider)


@pytest.fixture
def crate(scene, render):
    world = bullet.BulletWorld()
    world.set_gravity(0, 0, -10)
    watch_bullet(scene, world)

    class Physics(MessageAwareComponent):
        def fixed_update(self, dt):
            world.do_physics(dt, 0)

    scene.attach(render.attach_new_node("physics"), Physics())

    def crate(z, mass=1):
        node = bullet.BulletRigidBodyNode("crate")
        node.add_shape(bullet.BulletBoxShape((1, 1, 1)))
        node.set_mass(mass)
        path = render.attach_new_node(node)
        path.set_z(z)
        world.attach(node)
        scene.attach(path, MessageAwareComponent())
        return path

    crate.world = world
    return crate


def test_a_sleeping_crate_falls_when_its_support_goes(crate, step):
    support, top = crate(0, mass=0), crate(2)
    step(seconds=4)
    assert not top.node().is_active()
    support.remove_node()
    step(seconds=1)
    assert top.get_z() < 0


def test_constraints_and_gravity_leave_and_return_with_their_body(crate, step):
    a, b = crate(0), crate(5)
    a.node().set_gravity((0, 0, 1))
    crate.world.attach(bullet.BulletSphericalConstraint(a.node(), b.node(), (0, 0, 2), (0, 0, -2)))
    crate.world.attach(bullet.BulletSphericalConstraint(b.node(), (0, 0, 2)))
    a.stash()
    assert crate.world.get_num_constraints() == 1
    a.unstash()
    assert crate.world.get_num_constraints() == 2 and a.node().get_gravity() == (0, 0, 1)
    b.remove_node()
    step(5)
    assert crate.world.get_num_constraints() == 0


def test_a_bounce_within_one_slow_frame_is_seen(crate, log, step):
    floor, ball = crate(0, mass=0), crate(2.1)
    for path in (floor, ball):
        path.node().set_restitution(1)
    ball.node().set_linear_velocity((0, 0, -8))
    MessageRegistrationToken().register(CollisionEnter, log.append, target=ball)
    step(2, dt=5 / 60)
    assert len(log) == 1 and ball.get_z() > 2.5


def test_bullet_is_imported_only_when_used():
    code = "import sys, panda_bridge; sys.exit('panda3d.bullet' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("frames", [0, 1])
def test_a_collider_put_back_by_hand_while_pooled_still_dies_with_its_node(
    physics, body, step, frames
):
    pooled = body(physics, "pooled", 0, mover=True)
    pooled.node.stash()
    if isinstance(physics, Bullet):
        physics.engine.attach(pooled.collider.node())
    else:
        physics.engine.add_collider(pooled.collider, physics.handler)
    step(frames)
    assert physics.count() == 1
    pooled.node.remove_node()
    assert physics.count() == 0


def test_a_body_that_the_game_took_out_stays_out(crate, step):
    first = crate(0)
    step()
    crate.world.remove(first.node())
    crate(9)
    first.stash()
    first.unstash()
    assert crate.world.get_num_rigid_bodies() == 1


@pytest.mark.parametrize("pooled", [False, True])
def test_a_disabled_component_gets_its_exit_when_it_is_back(physics, body, step, pooled):
    body(physics, "wall", 1.5)
    mover = body(physics, "mover", 0, mover=True, on_enter=lambda c: setattr(c, "enabled", False))
    step()
    mover.node.set_x(-9)
    if pooled:
        mover.node.stash()
    step(2)
    mover.node.unstash()
    mover.enabled = True
    step(2)
    assert [type(hit) for hit in mover.messages] == [CollisionEnter, CollisionExit]


def test_no_stay_in_a_pause(scene, physics, body, log, step):
    body(physics, "a", 0, mover=True)
    body(physics, "b", 1.5)
    step()
    scene.paused = True
    log.clear()
    step(5)
    assert log == []
    scene.step()
    step(5)
    assert sorted(log) == ["a Stay", "b Stay"]


def test_two_colliders_of_one_owner(physics, body, log, step):
    physics.collider(body(physics, "a", 0, mover=True).node, mover=False)
    step(2)
    assert log == []


class Diary(MessageAwareComponent):
    def __init__(self, where, hook):
        self.where, self.hook, self.story = where, hook, ""

    def listen(self, hook):
        for kind in (CollisionEnter, CollisionStay, CollisionExit) * (hook == self.hook):
            self.token.register(kind, self.note, target=self.where)

    def awake(self):
        self.listen("awake")

    def on_enable(self):
        self.listen("on_enable")

    def note(self, hit, target):
        if target.name == "a":
            self.story += {CollisionEnter: "(", CollisionStay: "-", CollisionExit: ")"}[type(hit)]


def test_each_component_hears_whole_stories(scene, physics, make, step):
    actions = ["attach", "toggle", "toggle", "move", "stash", "step", "step"]

    @given(
        st.lists(st.tuples(st.sampled_from(actions), st.integers(0, 15)), min_size=9, max_size=40)
    )
    @example([("attach", 6), ("step", 0), ("toggle", 0), ("toggle", 0), ("stash", 0), ("step", 0)])
    def check(program):
        a, b, diaries = make("level/a"), make("level/b"), []
        scene.attach(a, MessageAwareComponent())
        physics.collider(a, mover=True)
        physics.collider(b, mover=False)
        for action, n in program:
            if action == "attach":
                where = [OWN_NODE, a, "level/a", ANY][n % 4]
                diaries.append(Diary(where, ["awake", "on_enable"][n // 4 % 2]))
                scene.attach(a if where is OWN_NODE or n > 7 else b, diaries[-1])
            elif action == "toggle" and diaries:
                diaries[n % len(diaries)].enabled ^= True
            elif action == "move":
                b.set_x(9 - b.get_x())
            elif action == "stash":
                (a.unstash if a.is_stashed() else a.stash)()
            elif action == "step":
                step()
        a.unstash() if a.is_stashed() else b.set_x(0)
        for diary in diaries:
            diary.enabled = True
        b.set_x(0)
        step(3)
        assert all(diary.story.endswith("-") for diary in diaries)
        survivors = [diary for diary in diaries if diary.node == b]
        a.remove_node()
        step()
        make("level").remove_node()
        assert all(re.fullmatch(r"(\(-*\))+", diary.story) for diary in survivors)
        assert all(re.fullmatch(r"(\(-*\))*\(-+", d.story) for d in diaries if d not in survivors)

    check()


def test_one_that_misses_the_enter_gets_it_later(scene, physics, body, step):
    late = Diary(OWN_NODE, "awake")
    a = body(physics, "a", 0, mover=True, on_enter=lambda _: setattr(late, "enabled", False))
    scene.attach(a.node, late)
    body(physics, "b", 1.5)
    step(2)
    late.enabled = True
    step(2)
    assert late.story == "(-" and [type(hit) for hit in a.messages].count(CollisionEnter) == 1


def test_a_cancelled_enter_has_no_stays_or_exit(physics, body, log, step):
    ghost = body(physics, "a", 0, mover=True)
    ghost.token.register_interceptor(CollisionEnter, lambda: False, target=OWN_NODE)
    body(physics, "b", 1.5)
    step(2)
    ghost.node.set_x(-9)
    step()
    assert log == ["b Enter", "b Stay", "b Exit"]


@pytest.mark.parametrize("speed", [1, 10])
def test_a_landing_has_an_impulse_and_rest_does_not_flicker(crate, log, step, speed):
    crate(0, mass=0)
    box = crate(2.01, mass=2)
    box.node().set_linear_velocity((0, 0, -speed))
    MessageRegistrationToken().register(CollisionEnter, log.append, target=box)
    MessageRegistrationToken().register(CollisionExit, log.append, target=box)
    step(seconds=4)
    assert [type(hit) for hit in log] == [CollisionEnter] or speed == 10
    assert type(log[-1]) is CollisionEnter and 2 * speed <= log[0].impulse < 6 * speed


def test_a_near_miss_is_no_contact(crate, log, step):
    crate(0, mass=0).set_h(45)
    box = crate(2.015)
    box.node().set_gravity((0, 0, 0))
    MessageRegistrationToken().register(CollisionEnter, log.append, target=box)
    step(9)
    assert log == []


def test_jointed_bodies_are_freed_when_the_watcher_closes(scene, make):
    class Mark:
        pass

    world, marks = bullet.BulletWorld(), weakref.WeakSet()
    with watch_bullet(scene, world):
        for _ in range(100):
            body = bullet.BulletRigidBodyNode("body")
            body.set_python_tag("mark", mark := Mark())
            marks.add(mark)
            make("level").attach_new_node(body)
            world.attach(body)
            world.attach(bullet.BulletSphericalConstraint(body, (0, 0, 0)))
        del body, mark
        make("level").remove_node()
    gc.collect()
    assert not marks


def test_a_listener_that_has_registered_anew_gets_the_exit(scene, physics, make, step, log):
    class Watch(MessageAwareComponent):
        def on_enable(self):
            for kind in (CollisionEnter, CollisionExit):
                self.token.register(kind, lambda hit: log.append(type(hit)), target="a")

    scene.attach(a := make("a"), MessageAwareComponent())
    scene.attach(make("b"), watch := Watch())
    physics.collider(a, mover=True)
    physics.collider(make("b"), mover=False)
    step(2)
    watch.enabled = False
    watch.enabled = True
    a.remove_node()
    step()
    assert log == [CollisionEnter, CollisionExit]
