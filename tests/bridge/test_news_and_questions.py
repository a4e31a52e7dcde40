import gc
import weakref

import pytest

from dxmessaging import ANY, AnswerError, MessageBus, MessageRegistrationToken, MessagingError
from panda_bridge import OWN_NODE, MessageAwareComponent, PauseChanged, Scene, handles
from tests.messages import Damage, Health, Price, Score


@pytest.fixture
def gauge(log):
    def gauge(source):
        class Gauge(MessageAwareComponent):
            def awake(self):
                log.append("awake")

            def on_enable(self):
                log.append("enable")

            @handles(Health, source=source)
            def show(self, news):
                log.append(news.points)

        return Gauge()

    return gauge


@pytest.mark.parametrize("source", [ANY, "worker", "**/work*", "**/=team", OWN_NODE])
def test_a_late_gauge_gets_it_just_after_on_enable(scene, worker, make, gauge, log, source):
    worker.node.set_tag("team", "red")
    for points in range(30):
        worker.broadcast(Health(points))
    scene.attach(worker.node if source is OWN_NODE else make("hud"), gauge(source))
    assert log == ["awake", "enable", 29]


def test_a_stashed_gauge_gets_what_it_missed_and_nothing_twice(scene, worker, make, gauge, log):
    hud = scene.attach(make("hud"), gauge("worker")).node
    worker.broadcast(Health(1))
    for changes in ((), (2, 3)):
        hud.stash()
        for points in changes:
            worker.broadcast(Health(points))
        hud.unstash()
    assert log == ["awake", "enable", 1, "enable", "enable", 3]


@pytest.mark.parametrize("hook", ["awake", "on_enable"])
def test_a_registration_in_a_hook_waits_for_the_end_of_on_enable(scene, make, log, hook):
    class Hud(MessageAwareComponent):
        def awake(self):
            self.listen("awake")

        def on_enable(self):
            self.listen("on_enable")
            log.append("built")

        def listen(self, now):
            if now == hook:
                self.token.register(Score, lambda score: log.append(score.points))

    Score(4).emit()
    scene.attach(make("hud"), Hud())
    assert log == ["built", 4]


@pytest.mark.parametrize("from_component", [False, True])
def test_it_dies_with_its_source(scene, worker, make, gauge, log, from_component):
    news = Health(1)
    for _ in range(30):
        news.emit_from(worker if from_component else worker.node)
    ref = weakref.ref(news)
    del news
    worker.node.remove_node()
    gc.collect()
    scene.attach(make("hud"), gauge(ANY))
    assert ref() is None and log == ["awake", "enable"]


def test_news_from_a_plain_node_and_last_words_are_not_kept_past_it(scene, add, make, gauge, log):
    Health(1).emit_from(make("rock"))
    assert scene.bus.latest(Health, source="rock") == Health(1)
    make("rock").remove_node()
    orc = add("orc", destroy=lambda self: self.broadcast(Health(0)))
    orc.node.remove_node()
    orc.broadcast(Health(-1))
    log.clear()
    scene.attach(make("hud"), gauge(ANY))
    assert log == ["awake", "enable"] and not scene.bus._registry.news.by_type


def test_news_of_nodes_ends_with_the_scene_and_the_rest_stays(scene, worker):
    worker.broadcast(Health(1))
    Health(2).emit_from(7)
    worker.emit(Score(3))
    scene.close()
    heard = []
    token = MessageRegistrationToken()
    token.register(Health, lambda news: heard.append(news), source=ANY)
    token.register(Score, lambda news: heard.append(news))
    assert heard == [Health(2), Score(3)]


def test_wait_for_gets_only_a_new_emit(worker, step):
    Score(1).emit()
    waiting = worker.wait_for(Score)
    step()
    assert not waiting.done
    Score(2).emit()
    assert waiting.done


def test_the_pause_is_news(scene, worker, log):
    scene.paused = scene.paused = True
    worker.token.register(PauseChanged, lambda news: log.append(news.paused))
    scene.paused = False
    assert log == [True, False]


def test_a_new_scene_is_not_said_to_be_paused(scene, log):
    scene.paused = True
    scene.close()
    with Scene(scene.base):
        MessageRegistrationToken().register(PauseChanged, lambda news: log.append(news.paused))
    assert True not in log


class Shop(MessageAwareComponent):
    @handles(Price)
    def quote(self):
        return 5


def test_asking_at_every_form_of_address(scene, make):
    shop = scene.attach(make("town/shop"), Shop())
    for address in (shop, shop.node, "**/shop", shop.get_component(Shop)) * 30:
        assert Price().ask(address) == 5


def test_a_stashed_or_dead_target_says_so(scene, make):
    shop = scene.attach(make("shop"), Shop())
    for _ in range(30):
        Price().ask(shop)
    shop.node.stash()
    with pytest.raises(AnswerError, match="stashed"):
        Price().ask(shop)
    MessageRegistrationToken().register(Price, lambda: 9, target=ANY)
    node, component = make("other"), shop.get_component(Shop)
    shop.destroy()
    node.remove_node()
    for dead in (shop, component, node):
        assert Price().ask(dead, default=0) == 0 and Price().ask_all(dead) == []
        with pytest.raises(AnswerError, match="destroyed"):
            Price().ask(dead)


def test_a_components_own_bus_is_used(dx_base, log, say):
    with Scene(dx_base, MessageBus()) as scene:
        shop = Shop()
        scene.attach(dx_base.render.attach_new_node("shop"), shop)
        shop.token.register(Score, say("score"))
        shop.token.register(Damage, say("hit"), target=OWN_NODE)
        assert shop.emit(Score(1)) and shop.send(Damage(), "shop") and shop.send(Damage(), OWN_NODE)
        assert Price().ask(shop) == Price().ask("shop", bus=scene.bus) == 5
    assert log == ["score", "hit", "hit"]


def test_finding_components(scene, worker, make):
    assert worker.get_component(Shop) is None
    for find, text in ((worker.require_component, "Shop"), (scene.component, "has no Shop")):
        with pytest.raises(MessagingError, match=text):
            find(Shop)
    scene.attach(worker.node, shop := Shop())
    assert worker.get_component(Shop) is worker.require_component(Shop) is shop
    assert scene.component(Shop) is shop
    scene.attach(make("other"), Shop())
    with pytest.raises(MessagingError, match="2 of Shop, on render/worker, render/other"):
        scene.component(Shop)


def test_an_async_answer_is_refused(scene, make):
    class Slow(MessageAwareComponent):
        @handles(Price)
        async def quote(self):
            return 5

    with pytest.raises(TypeError, match="cannot be async"):
        scene.attach(make("shop"), Slow())
