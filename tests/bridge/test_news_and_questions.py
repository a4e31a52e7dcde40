import gc
import sys
import weakref
from threading import Thread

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


def test_a_pattern_follows_a_swap_of_characters(scene, render, make, gauge, log):
    scene.attach(make("hud"), gauge("player"))
    players = []
    for points in (10, 99):
        players.append(scene.attach(render.attach_new_node("player")).node)
        Health(points).emit_from(players[-1])
        players[-1].stash()
    for player in (players[0], players[0], players[1]):
        player.unstash()
        player.stash()
    assert log[2:] == [10, 99, 10, 99]


def test_a_level_that_returns_gives_its_pattern_nothing_twice(scene, make, gauge, log):
    scene.attach(make("hud"), gauge("level/*"))
    for points in (1, 2):
        Health(points).emit_from(scene.attach(make(f"level/orc{points}")))
    level = make("level")
    for _ in range(2):
        level.stash()
        level.unstash()
    assert log[2:] == [1, 2]


def test_news_that_an_exception_cut_short_is_still_owed(scene, worker, gauge, log):
    worker.token.register(Health, lambda: 1 / 0, source=OWN_NODE, priority=-1, once=True)
    scene.attach(worker.node, late := gauge(OWN_NODE))
    with pytest.raises(ZeroDivisionError):
        worker.broadcast(Health(1))
    late.enabled = False
    late.enabled = True
    assert log == ["awake", "enable", "enable", 1]


def test_the_last_news_of_a_source_that_dies_is_the_last_heard(scene, worker, log):
    def execute(news):
        if news.points:
            worker.broadcast(Health(0))
            worker.node.remove_node()

    token = MessageRegistrationToken()
    token.register(Health, execute, source=ANY)
    token.register(Health, lambda news: log.append(news.points), source=ANY)
    worker.broadcast(Health(1))
    assert log == [0]


def test_nothing_is_kept_for_a_source_that_an_interceptor_destroys(scene, worker, log):
    token = MessageRegistrationToken()
    token.register_interceptor(Health, worker.game_object.destroy, source=ANY)
    worker.broadcast(Health(0))
    token.register(Health, log.append, source=ANY)
    assert (log, scene.detached()) == ([], [])


def test_a_second_listener_does_not_hide_a_new_match_from_the_first(scene, worker, step, log):
    token = MessageRegistrationToken()
    token.register(Health, lambda: log.append("first"), source="**/=enemy")
    worker.broadcast(Health(5))
    worker.node.set_tag("enemy", "")
    token.register(Health, lambda: log.append("second"), source="**/=enemy")
    step(3)
    assert log == ["second", "first"]


def test_news_from_a_thread_in_the_middle_of_attach_replaces_the_older(scene, make, step, log):
    node, mirror = make("pooled"), scene._parts.mirror
    adopt = mirror.on_stray

    def emit_from_a_thread(points):
        worker = Thread(target=Health(points).emit_from, args=[node])
        worker.start()
        worker.join()

    emit_from_a_thread(1)
    mirror.on_stray = lambda link: (emit_from_a_thread(2), adopt(link))
    scene.attach(node, MessageAwareComponent())
    step(2)
    with MessageRegistrationToken() as token:
        token.register(Health, log.append, source=ANY)
    node.remove_node()
    MessageRegistrationToken().register(Health, log.append, source=ANY)
    assert log == [Health(2)]


def test_news_from_a_thread_ends_with_a_node_that_is_recycled(scene, make, step, log):
    node, interval = make("pooled"), sys.getswitchinterval()
    worker = Thread(target=lambda: [Health(1).emit_from(node) for _ in range(20_000)])
    sys.setswitchinterval(1e-5)
    try:
        worker.start()
        while worker.is_alive():
            scene.attach(node, MessageAwareComponent()).destroy(keep_node=True)
    finally:
        sys.setswitchinterval(interval)
    step(2)
    node.remove_node()
    MessageRegistrationToken().register(Health, log.append, source=ANY)
    assert log == []


def test_closing_ends_what_a_thread_has_just_filed_at_an_ancestor(scene, make, log):
    scene.attach(make("squad/orc"))
    token, squad = MessageRegistrationToken(), make("squad")
    thread = Thread(target=lambda: token.register(Damage, log.append, target=squad))
    thread.start()
    thread.join()
    scene.close()
    assert scene.bus.registration_count == 0
