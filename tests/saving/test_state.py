"""State that is more than plain data: addresses, the engine's values, holds and other work."""

import pytest
from direct.actor.Actor import Actor
from direct.fsm.FSM import FSM
from panda3d.core import BitMask32, Mat3, Mat4, Quat, TransformState

from panda_bridge import MessageAwareComponent

pytestmark = pytest.mark.filterwarnings("error")


class Box(MessageAwareComponent):
    def awake(self):
        self.shield, self.state = 3, self.idle
        self.node.set_tag("asleep", "")

    def idle(self):
        pass

    def chase(self):
        pass


def test_names_tags_methods_and_deleted_attributes(game, scene):
    box = game.one(Box)
    box.node.set_name("Berta"), box.node.set_tag("team", "red"), box.node.clear_tag("asleep")
    box.state = box.chase
    del box.shield
    new = game.again(Box)
    assert new.node == scene.find("Berta") and dict(new.node.tags) == {"team": "red"}
    assert new.state == new.chase and not hasattr(new, "shield")


def test_matrices_transforms_and_masks(game):
    matrix = Mat4.translate_mat(1, 2, 3.1)
    values = game.one(Box).values = [
        matrix,
        Mat3.rotate_mat(30),
        BitMask32.bit(31),
        TransformState.make_mat(matrix),
        TransformState.make_pos_hpr_scale((1, 2, 3), (4, 5, 6), (7, 8, 9)),
        TransformState.make_quat(Quat(0, 1, 0, 0)),
    ]
    assert game.again(Box).values == values


def test_a_kind_that_now_attaches_another_class(game, scene):
    class Crate(Box):
        pass

    box = game.one(Box)
    box.shield, box.me = 1, box
    data = game.save()
    game.spawn("box", Crate)
    game.load(data)
    assert (crate := scene.component(Crate)).shield == 1 and crate.me is crate
    game.spawn("box", MessageAwareComponent)
    with pytest.warns(RuntimeWarning, match="Box is left out.*renamed"):
        game.load(data)


def test_a_joint_that_was_exposed_in_play(game, scene):
    def panda():
        actor = Actor("models/panda-model", {"walk": "models/panda-walk4"})
        actor.reparent_to(game.render)
        return scene.attach(actor, Box())

    def place(frame):
        actor, sword = (each.node for each in scene.components(Box))
        actor.pose("walk", frame), actor.update(force=True)
        return sword.get_pos(game.render)

    scene.kinds["panda"] = panda
    hand = scene.spawn("panda").expose_joint(None, "modelRoot", "Bone_lf_foot_nub")
    game.spawn("sword", Box).reparent_to(hand)
    expected = place(20)
    assert not place(0).almost_equal(expected, 0.1)
    game.again()
    assert place(20).almost_equal(expected, 0.01)


class Holder(MessageAwareComponent):
    def awake(self):
        self.own = self.slow_scene(0.5)

    async def start(self):
        await self.sleep(99)


@pytest.mark.parametrize("how", ["in a list", "until a timer", "ended"])
def test_holds(game, scene, step, how):
    def play():
        step(8, dt=0.25)
        return scene.time

    holder = game.one(Holder)
    step(dt=0.25)
    if how == "in a list":
        holder.more = [holder.slow_scene(0.25)]
    elif how == "ended":
        holder.own.cancel()
    else:
        holder.call_later(0.125, holder.slow_scene(0.25).cancel)
    data, expected = game.save(), play()
    game.load(data)
    assert play() == pytest.approx(expected)


def test_a_save_from_a_timer_keeps_that_frames_update(game, scene, step, log):
    class Watch(MessageAwareComponent):
        seconds = 0

        def update(self, dt):
            self.seconds += dt

        def save(self):
            log.append(game.save())

    (watch := game.one(Watch)).call_later(0.75, watch.save)
    step(2, dt=0.5)
    game.load(log[0])
    step(dt=0.5)
    assert scene.component(Watch).seconds == scene.time == 1.25


@pytest.mark.parametrize("state", ["Sleep", "Run", "Dead"])
def test_a_state_machine_has_only_its_own_states_work(game, scene, step, log, state):
    class Dog(MessageAwareComponent, FSM):
        def awake(self):
            self.request("Sleep")

        def enterSleep(self):
            self.work = [
                self.accept("whistle", log.append, "ears"),
                self.start_coroutine(dream(self)),
            ]

        def exitSleep(self):
            for each in self.work:
                each.cancel()

        def enterRun(self):
            self.run = self.play_interval(self.node.posInterval(10, (10, 0, 0)))

        def exitRun(self):
            self.run.cancel()

    async def dream(dog):
        await dog.sleep(0.5)
        log.append("dream")

    game.spawn("dog", lambda: Dog("dog"))
    scene.component(Dog).request(state)
    dog = game.again(Dog)
    scene.base.messenger.send("whistle")
    step(dt=1)
    assert log == ["ears", "dream"] * (state == "Sleep")
    dog.request(dog.state)
    step(dt=1)
    assert dog.node.get_x() == pytest.approx(1.9 * (state == "Run"))


@pytest.mark.parametrize("hook", ["awake", "start"])
def test_a_timer_that_a_new_version_starts(game, step, log, hook):
    class Crop(MessageAwareComponent):
        def awake(self):
            pass

        start = awake

    game.one(Crop)
    step()
    data = game.save()
    Crop.dry = lambda self: log.append("dry")
    setattr(Crop, hook, lambda self: self.call_later(1, self.dry))
    game.load(data)
    step(3, dt=0.5)
    assert log == ["dry"]
