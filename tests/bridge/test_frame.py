import pytest
from panda3d.core import (
    PStatClient,
)

from dxmessaging import (
    MessageBus,
    MessageRegistrationToken,
)
from panda_bridge import (
    Scene,
)
from tests.messages import Paused


@pytest.fixture
def ticker(scene, make, spy):
    class Ticker(spy):
        def start(self):
            self.note("start")

        def fixed_update(self, dt):
            self.note("fixed")

        def update(self, dt):
            self.dt = dt
            self.note("update")

        def late_update(self, dt):
            self.note("late")

    def attach(name, priority=0, menu=False, **actions):
        cls = type("Ticker", (Ticker,), {"update_priority": priority, "runs_while_paused": menu})
        component = cls(name, **actions)
        scene.attach(make(name), component)
        return component

    return attach


def only(log, hook):
    return [line.split()[0] for line in log if line.endswith(hook)]


def test_the_order_of_a_frame(scene, ticker, log, say, step):
    ticker("b", late=lambda c: c.game_object.destroy_later())
    ticker("a", priority=-1)
    MessageRegistrationToken().register(Paused, say("posted"))
    scene.bus.post(Paused())
    for name, sort in (("events", 0), ("collisions", 30), ("render", 49)):
        scene.base.taskMgr.add(say(name), name, sort=sort, extraArgs=[])
    log.clear()
    step()
    assert log == [
        "events",
        "posted",
        "a start",
        "b start",
        "a fixed",
        "b fixed",
        "a update",
        "b update",
        "collisions",
        "a late",
        "b late",
        "b disable",
        "b destroy",
        "render",
    ]


def test_the_number_of_tasks_is_fixed(scene, ticker, step):
    before = len(scene.base.taskMgr.getAllTasks())
    for number in range(50):
        ticker(f"n{number}")
    step()
    assert len(scene.base.taskMgr.getAllTasks()) == before


@pytest.mark.parametrize("hook", ["start", "fixed", "update", "late"])
def test_one_attached_from_a_hook_starts_next_frame(ticker, log, step, hook):
    parent = ticker("parent", **{hook: lambda c: (c.actions.clear(), ticker("child"))})
    step()
    assert [line for line in log if "child" in line] == ["child awake", "child enable"]
    step(2)
    assert only(log, "start") == [parent.name, "child"] and only(log, "update").count("child") == 2


def test_a_pause_keeps_its_place_and_start_waits_for_activity(ticker, log, step):
    tickers = [ticker(name) for name in "abcdefgh"]
    tickers[7].enabled = False
    step()
    tickers[1].enabled = False
    step()
    tickers[1].enabled = tickers[7].enabled = True
    step()
    assert "".join(only(log, "update")) == "abcdefg" + "acdefg" + "abcdefgh"
    assert only(log, "start") == list("abcdefgh")


def test_changes_during_the_updates(ticker, log, step):
    def meddle(_):
        b.node.remove_node()
        c.enabled = False
        c.enabled = True

    ticker("a", update=meddle)
    b, c = ticker("b"), ticker("c")
    step(2)
    assert only(log, "update") == ["a", "c", "a", "c"]


@pytest.mark.parametrize(
    ("dt", "frames", "steps"),
    [(1 / 60, 60, 60), (1 / 120, 120, 60), (1 / 30, 30, 60), (1, 2, 120), (100, 2, 2000)],
)
def test_fixed_update_rate_and_limit(ticker, log, step, dt, frames, steps):
    ticker("a")
    step(frames, dt=dt)
    assert len(only(log, "fixed")) == steps


@pytest.mark.parametrize("hook", ["start", "fixed", "update", "late"])
def test_an_exception_leaves_the_step_and_the_scene_stays_sound(ticker, log, step, hook):
    ticker("a", **{hook: lambda c: (c.actions.clear(), 1 / 0)})
    ticker("b")
    with pytest.raises(ZeroDivisionError):
        step()
    step(2)
    assert only(log, "start") == ["a", "b"] and log[-2:] == ["a late", "b late"]


def test_an_exception_from_a_post_leaves_the_step(scene, step):
    MessageRegistrationToken().register(Paused, lambda: 1 / 0)
    scene.bus.post(Paused())
    with pytest.raises(ZeroDivisionError):
        step()
    step(2)


def test_pause_and_time_scale_spare_menus_and_messages(scene, ticker, log, say, step):
    game, menu = ticker("game"), ticker("menu", menu=True)
    game.token.register(Paused, say("heard"))
    scene.time_scale = 0.5
    step(dt=0.1)
    assert (game.dt, menu.dt) == pytest.approx((0.05, 0.1))
    scene.paused = True
    scene.bus.post(Paused())
    log.clear()
    step()
    assert log == ["heard", "menu fixed", "menu update", "menu late"]
    scene.paused = False
    step()
    assert log[-2:] == ["game late", "menu late"]


@pytest.mark.parametrize("value", [-1, float("nan"), "fast"])
def test_bad_times(scene, value):
    with pytest.raises(ValueError, match="time_scale"):
        scene.time_scale = value
    with pytest.raises(ValueError, match="fixed_dt"):
        Scene(scene.base, MessageBus(), fixed_dt=value)


def test_pstats_has_the_phases(scene):
    names = {collector.get_fullname() for collector in PStatClient.get_global_pstats().collectors}
    assert {"App:Scene:Posts", "App:Scene:Update", "App:Scene:Collisions"} <= names


def test_a_crowd_that_is_enabled_again_keeps_its_turns(ticker, log, step):
    names = [f"orc{number}" for number in range(200)]
    crowd = [ticker(name) for name in names]
    step()
    for each in crowd[::2]:
        each.enabled = False
    step()
    for each in reversed(crowd):
        each.enabled = True
    log.clear()
    step()
    assert only(log, "update") == names
