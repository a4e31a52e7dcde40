import copy
import gc
import pickle
import sys
import weakref
from dataclasses import dataclass, field
from enum import StrEnum
from unittest import mock

import pytest
from direct.actor.Actor import Actor
from direct.gui.DirectGui import DirectButton, DirectScrolledFrame, OnscreenGeom, OnscreenImage
from direct.interval.IntervalGlobal import Func, Sequence, Wait

from dxmessaging import ANY, MessageBus, MessageRegistrationToken
from panda_bridge import OWN_NODE, MessageAwareComponent, Scene, handles
from tests.messages import Damage, Died, Paused


async def after_a_sleep(component, then):
    await component.sleep(0.1)
    then()


BEGINNINGS = {
    "timer": lambda c, then: c.call_later(0.1, then),
    "coroutine": lambda c, then: c.start_coroutine(after_a_sleep(c, then)),
    "interval": lambda c, then: c.play_interval(Sequence(Wait(0.1), Func(then))),
    "listener": lambda c, then: c.token.register(Paused, then, once=True),
    "key": lambda c, then: c.accept("key", then),
}


@pytest.mark.parametrize("way", BEGINNINGS)
def test_what_stems_from_on_enable_ends_with_it(scene, make, log, say, step, way):
    class Turret(MessageAwareComponent):
        def on_enable(self):
            BEGINNINGS[way](self, self.arm)

        def arm(self):
            self.call_every(1, say("shot"))
            self.token.register(Damage, say("hit"), target=OWN_NODE)
            self.call_later(1.5, say("respawn"), while_inactive=True)

    node = scene.attach(make("turret"), Turret()).node
    for _ in range(3):
        Paused().emit()
        scene.base.messenger.send("key")
        step(seconds=1.2)
        Damage().emit_at(node)
        node.stash()
        step(seconds=1)
        node.unstash()
    assert log == ["shot", "hit", "respawn"] * 3


def test_work_from_awake_stays_although_on_enable_work_wakes_it(scene, make, log, say, step):
    class Both(MessageAwareComponent):
        def awake(self):
            self.start_coroutine(self.wait())

        async def wait(self):
            await self.wait_for(Paused)
            self.call_later(1, say("kept"))

        def on_enable(self):
            self.call_later(0.1, Paused().emit)

    node = scene.attach(make("both"), Both()).node
    step(seconds=0.5)
    node.stash()
    node.unstash()
    step(seconds=1)
    assert log == ["kept"]


def test_a_long_life_of_rearming_keeps_no_history(scene, make, step):
    class Rearming(MessageAwareComponent):
        def on_enable(self):
            self.token.register(Paused, lambda: None, once=True)
            Paused().emit(scene.bus)
            self.call_later(0.001, self.on_enable)

    scene.attach(make("turret"), Rearming())
    step(50)
    gc.collect()
    before = sys.getallocatedblocks()
    step(200)
    gc.collect()
    assert sys.getallocatedblocks() - before < 1500


def test_keeping_the_node(scene, add, make, log, step):
    orc, sword = add("orc"), add("orc/sword")
    node, old = make("orc"), orc.game_object
    scene.bus.post(Damage(), target=node)
    old.destroy(keep_node=True)
    assert log == ["sword disable", "sword destroy", "orc disable", "orc destroy"]
    assert scene.find("orc/sword") and sword.game_object.destroyed
    log.clear()
    add(node)
    old.destroy()
    Damage().emit_at(old)
    step()
    assert log == [] and not scene.game_object(node).destroyed


def test_keeping_the_node_from_its_own_hook(scene, add, make, log):
    orc = add("orc")
    sword = add("orc/sword", destroy=lambda _: orc.game_object.destroy(keep_node=True))
    sword.node.remove_node()
    assert log[-1] == "orc destroy" and scene.find("orc")


@pytest.mark.parametrize("below", ["orc", "orc/shield"])
def test_an_end_that_had_to_wait_spares_the_next_life(scene, add, make, log, below):
    first, lives = add(below), []
    orc = scene.attach(make("orc"))

    def respawn(_):
        orc.destroy(keep_node=True)
        lives.append(add(below))

    add("orc/sword", destroy=respawn).node.remove_node()
    assert orc.destroyed and first.game_object.destroyed and not first.active
    assert lives[0].active and scene.components(object) == lives


def test_widgets_and_actors_below_are_cleaned_up(dx_base):
    older = Actor("models/panda-model", {"walk": "models/panda-walk4"})
    hooks = len(dx_base.messenger.get_events())
    with Scene(dx_base, MessageBus()) as scene:
        menu, newer, shared = (
            dx_base.aspect2d.attach_new_node("menu"),
            Actor(other=older),
            Actor(other=older),
        )
        scene.attach(menu)
        frame = DirectScrolledFrame(parent=menu.attach_new_node("between"))
        button = DirectButton(parent=frame.getCanvas(), command=print)
        older.reparent_to(menu)
        newer.reparent_to(older.expose_joint(None, "modelRoot", "Dummy_head"))
        newer.stash()
        shared.instance_to(menu)
        menu.remove_node()
        assert not (older or newer or frame or button) and shared.get_anim_names() == ["walk"]
    assert len(dx_base.messenger.get_events()) == hooks


@pytest.mark.parametrize("kind", ["image", "geom"])
def test_a_new_picture_keeps_the_components(scene, add, log, kind):
    picture = OnscreenImage("maps/smiley.rgb") if kind == "image" else OnscreenGeom("models/box")
    picture.set_name("icon")
    picture.set_x(0.5)
    icon, badge = add(picture), add(picture.attach_new_node("badge"))
    before = picture.find_all_textures()[0]
    picture.setImage("maps/frowney.rgb") if kind == "image" else picture.setGeom("models/frowney")
    with pytest.raises(OSError):
        picture.setImage("nope.png") if kind == "image" else picture.setGeom("nope.egg")
    assert log == [] and before not in picture.find_all_textures() and picture.get_x() == 0.5
    Damage().emit_at(picture)
    Damage().emit_at("aspect2d/icon/badge")
    picture.destroy()
    assert log[:2] == ["icon hit", "badge hit"]
    assert icon.game_object.destroyed and badge.game_object.destroyed


@dataclass
class Health(MessageAwareComponent):
    points: int = 5
    hits: list = field(default_factory=list)

    def awake(self):
        self.timer = self.call_later(9, print)

    @handles(Damage)
    def take(self):
        self.hits.append("real")

    def update(self, dt):
        self.hits.append("updated")


@dataclass(slots=True)
class SlottedHealth(Health):
    enabled: bool = True


@pytest.mark.parametrize("cls", [Health, SlottedHealth])
@pytest.mark.parametrize("way", [copy.copy, copy.deepcopy, lambda c: pickle.loads(pickle.dumps(c))])
def test_a_copy_is_fresh(scene, make, cls, way):
    original = cls(3)
    scene.attach(make("orc"), original)
    original.enabled = False
    twin = way(original)
    assert (twin.points, twin.enabled, twin.active) == (3, False, False)
    twin.enabled = True
    scene.attach(make("twin"), twin)
    assert twin.active and not original.enabled and not original.timer.done


def test_a_users_attributes_trip_nothing(scene, make, log, step):
    class Patrol(MessageAwareComponent):
        def __init__(self):
            self._attached = self._attachment = self._blueprint = self.start_coroutine = 0
            self.start = self.update = self.on_destroy = 7

        def start(self):
            log.append(self.start)

        def update(self, dt):
            log.append("update")

        @handles(Damage)
        async def take(self):
            log.append("hit")

        def on_destroy(self):
            log.append("destroy")

    node = scene.attach(make("guard"), Patrol()).node
    step()
    Damage().emit_at(node)
    node.remove_node()
    assert log == [7, "update", "hit", "destroy"]


@pytest.mark.parametrize("attached_before", [False, True])
def test_a_patch_ends_when_it_is_undone(scene, make, step, attached_before):
    cls = type("Patched", (Health,), {})
    if attached_before:
        scene.attach(
            make("first"),
            cls(),
        ).destroy()
    with mock.patch.object(Health, "take") as take, mock.patch.object(Health, "update") as update:
        during = cls()
        Damage().emit_at(scene.attach(make("during"), during))
        step()
    assert take.call_count == update.call_count == 1
    after = cls()
    scene.attach(make("after"), after)
    for component in (during, after):
        Damage().emit_at(component)
    step()
    assert during.hits == after.hits == ["real", "updated"]


def test_removing_from_a_finaliser_at_any_moment(scene, render, step):
    class Owner:
        def __init__(self):
            self.cycle, self.node = self, render.attach_new_node("orc")
            scene.attach(self.node, Health())

        def __del__(self):
            self.node.remove_node()

    thresholds = gc.get_threshold()
    try:
        for threshold in range(1, 150):
            gc.set_threshold(threshold, 1, 10**6)
            for _ in range(3):
                Owner()
                Paused().emit()
                step()
    finally:
        gc.set_threshold(*thresholds)
    gc.collect()
    step()
    assert scene.components(Health) == [] and scene.bus.registration_count == 0


@pytest.mark.parametrize("fate", ["remove_node", "stash", "bare"])
def test_posted_news_outlives_its_source(scene, make, log, say, step, fate):
    node, token = make("level/orc"), MessageRegistrationToken()
    sources = {"pattern": "level/orc", "any": ANY}
    if fate != "bare":
        scene.attach(node)
        sources = {"node": node, **sources}
    for name, source in sources.items():
        token.register(Died, say(name), source=source)
    removed = token.register(Died, say("removed"), source="**/orc")
    scene.bus.post(Died(), source=node)
    (node.stash if fate == "stash" else node.remove_node)()
    removed.remove()
    step()
    assert log == list(sources) and not scene.bus._posts.by_source


@pytest.mark.dx_no_trace
def test_a_kept_exception_pins_no_history(scene):
    token, other = MessageRegistrationToken(), MessageRegistrationToken()
    token.register_interceptor(Paused, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError) as kept:
        Paused().emit()

    def listener(): ...

    other.register(Paused, listener)
    before = sys.getallocatedblocks()
    for _ in range(5000):
        other.disable()
        other.enable()
    assert sys.getallocatedblocks() - before < 500 and kept.value


def test_a_disabled_token_and_an_inactive_node_each_keep_a_component_deaf(scene, add, log):
    orc = add("orc")
    node, own = orc.node, orc.game_object.token
    own.register(Damage, lambda: log.append("own hit"), target=node)

    def hits():
        log.clear()
        Damage(1).emit_at(node)
        return len(log)

    orc.token.disable(), own.disable()
    node.stash(), node.unstash()
    assert hits() == 0
    node.stash()
    orc.token.enable(), own.enable()
    assert hits() == 0
    node.unstash()
    assert hits() == 2


def test_active_agrees_with_the_game_object_while_hooks_run(scene, make, spy):
    seen = []
    second = spy("second")

    def look(_):
        seen.append((second.active, second.game_object.active))

    scene.attach(node := make("orc"), spy("first", enable=look, disable=look), second)
    node.stash()
    assert seen == [(True, True), (False, False)]


def test_an_update_priority_that_awake_sets_counts(scene, make, step, log):
    class Ranked(MessageAwareComponent):
        def awake(self):
            self.update_priority = -len(log)
            log.append("awake")

        def start(self):
            log.append(self.update_priority)

        def update(self, dt):
            log.append(self.update_priority)

    scene.attach(make("orc"), Ranked(), Ranked())
    step()
    assert log[2:] == [-1, 0, -1, 0]


@pytest.mark.parametrize("alone", [True, False])
def test_posted_news_outlives_the_component_that_is_its_source(scene, worker, step, log, alone):
    MessageRegistrationToken().register(Died, lambda: log.append("heard"), source=worker)
    scene.bus.post(Died(), source=worker)
    worker.game_object.remove_component(worker) if alone else worker.node.remove_node()
    step()
    assert log == ["heard"]


def test_a_post_to_a_string_enum_outlives_the_scene(scene, log):
    team = StrEnum("Team", "red")
    MessageRegistrationToken().register(Damage, log.append, target=team.red)
    scene.bus.post(Damage(1), target=team.red)
    scene.close()
    scene.bus.flush()
    assert log == [Damage(1)]


@pytest.mark.dx_no_trace
def test_a_finalizer_sees_a_whole_scene(scene, make, log):
    class Orc(MessageAwareComponent):
        def __del__(self):
            log.append((scene.components(Orc), scene.game_object(make("orc"))))

    scene.attach(make("orc"), Orc(), Orc()).destroy(keep_node=True)
    gc.collect()
    assert log == [([], None)] * 2


def test_a_bus_keeps_no_class_of_a_scene_that_has_closed(scene, make):
    def level():
        class Trap(MessageAwareComponent):
            @handles(Damage)
            def spring(self):
                pass

        scene.attach(make("trap"), Trap())
        return weakref.ref(Trap.spring)

    method = level()
    scene.close()
    gc.collect()
    assert method() is None
