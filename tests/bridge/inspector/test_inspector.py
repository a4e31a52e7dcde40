import importlib
from math import radians, tan

import pytest
from panda3d.core import Camera, CardMaker, ClockObject, WindowProperties

from panda_bridge import Click, Inspector, watch_pointer
from panda_bridge.extension import give_buttons, take_buttons
from tests.messages import Damage, Died, Paused, Score


@pytest.mark.dx_no_trace
def test_hidden_or_closed_it_leaves_nothing(scene):
    def state():
        base = scene.base
        return (
            len(base.taskMgr.getAllTasks()),
            base.aspect2d.count_num_descendants(),
            scene.bus._tracer.watchers,
        )

    before, inspector = state(), Inspector(scene, key="f2")
    for visible in (True, False, True):
        scene.base.messenger.send("f2")
        assert inspector.visible is visible and (state() != before) is visible
    scene.close()
    assert state()[1:] == before[1:] and not scene.base.messenger.whoAccepts("f2")


def test_the_tree_and_the_selection(scene, inspector, add, screen, click):
    orc = add("level/orc")
    add("level/pooled").node.stash()
    add("level/lost\x01markup\x01").node.detach_node()
    assert {"orc", "Spy", "inactive", "detached", "lost markup ", "1 (+1)"} <= set(screen())
    click("orc")
    assert inspector.selected is orc.game_object
    assert {"render/level/orc", "name = 'orc'", "Damage > Spy.hit"} <= set(screen())
    orc.node.set_pos(2, 10, 0)
    screen()
    low, high = scene.find("aspect2d/**/inspector highlight").get_tight_bounds(scene.base.render2d)
    assert low.x < 0.2 / tan(
        radians(scene.base.camLens.get_hfov() / 2)
    ) < high.x and not scene.find_all("**/inspector*")
    click("level")
    assert "+ level (2)" in screen()
    orc.node.remove_node()
    screen()
    assert inspector.selected is None and not scene.find_all("aspect2d/**/*highlight")


def test_the_feed_merges_filters_pauses_and_shows_causes(
    scene, inspector, add, screen, click, type_in
):
    orc = add("orc", hit=lambda c: c.broadcast(Died()))
    for _ in range(3):
        Damage().emit_at(orc.node)
    assert screen().count("x3") == 3  # both messages, and the one that nobody heard
    click("Died from orc")
    assert {"Spy.hit ", "unheard"} <= set(screen()) and screen().count(
        "Damage at orc  (amount=1)"
    ) == 2
    assert "Slowest listeners" in screen()
    click("Freeze")
    Damage().emit_at(orc.node)
    assert screen().count("x3") == 2
    type_in("died")
    assert screen().count("x3") == 1


def test_a_merged_line_does_not_credit_one_address_with_all(scene, inspector, add, screen, type_in):
    def hit(*names):
        for name in names:
            Damage().emit_at(name if scene.find_all(name) else add(name).node)

    hit("orc", "orc", "elf")
    assert {"Damage at orc  (amount=1)", "x2", "Damage at elf  (amount=1)"} <= set(screen())
    hit(*"abcdefg")
    assert {"Damage at several", "x10"} <= set(screen())
    type_in("orc")
    assert {"Damage at orc  (amount=1)", "x2"} <= set(screen()) and "x10" not in screen()


def test_ten_thousand_game_objects_take_no_more_widgets(scene, inspector, render, screen):
    widgets = scene.base.aspect2d.count_num_descendants()
    for number in range(10_000):
        scene.attach(render.attach_new_node(f"n{number}"))
    assert "10,000 GameObjects, 0 registrations" in screen()
    assert scene.base.aspect2d.count_num_descendants() == widgets


@pytest.mark.parametrize("trouble", ["no size", "no camera size", "field", "repr"])
def test_it_never_raises_into_the_game(scene, inspector, add, screen, trouble, capfd):
    class Awkward:
        def __repr__(self):
            raise KeyError

    orc = add("orc")
    scene.base.cam = scene.base.render.attach_new_node(Camera("camera"))
    inspector.selected = orc.game_object
    if trouble == "field":
        type(orc).points = property(lambda self: 1 / 0)
        vars(orc)["points"] = 1
    elif trouble == "repr":
        orc.thing = Awkward()
    else:
        (orc.node if trouble == "no size" else scene.base.cam).set_scale(0)
    assert "name = 'orc'" in screen() and "Traceback" not in capfd.readouterr().err


@pytest.fixture
def frames(scene):
    """The frames that a plain task of the game has run in, by the engine's clock."""
    times, clock = [], ClockObject.get_global_clock()
    scene.base.taskMgr.add(lambda task: times.append(round(clock.frame_time * 60)) or task.cont)
    return times


def test_it_holds_and_steps_the_whole_game_which_cannot_tell(scene, inspector, click, step, frames):
    click("Pause")
    ran = len(frames)
    step(10)
    assert len(frames) == ran and not scene.paused
    click("Step")
    inspector.step()
    step(10)
    assert len(frames) == ran + 2
    click("Run")
    step(3)
    assert len(frames) > ran + 4 and frames == list(range(frames[0], frames[0] + len(frames)))


@pytest.mark.parametrize("speed", [0.25, 0.1, 2])
def test_speed(inspector, step, frames, speed):
    inspector.speed = speed
    step(40)
    assert len(frames) == 40 * speed
    inspector.visible = False
    step(4)
    assert len(frames) == 40 * speed + 4


def test_it_breaks_on_what_matches_the_filter(scene, inspector, add, click, type_in, step, screen):
    orc = add("orc", hit=lambda c: c.broadcast(Died()))
    type_in("died")
    click("Break")
    orc.call_later(0.5, lambda: Damage().emit_at(orc.node))
    due = scene.frame + 30
    step(60)
    assert inspector.paused and scene.frame == due
    assert {"from render/orc", "Spy.hit "} <= set(screen())


def test_an_unheard_message_says_why_as_it_was_then(inspector, add, click, screen):
    orc = add("level/squad/orc")
    orc.enabled = False
    Damage().emit_at(orc.node)
    orc.enabled = True
    click("Damage at orc")
    text = " ".join(screen())
    assert "test_inspector.py:" in text and "at render/level/squad/orc" in text
    assert "its component is disabled" in text


def test_an_unheard_message_names_a_reload(inspector, add, click, screen, reloadable, say):
    orc = add("orc")
    orc.token.register(reloadable.Hit, say("hit"), target=orc.node)
    importlib.reload(reloadable).Hit().emit_at(orc.node)
    click("Hit at orc")
    assert "was reloaded, and it waits for the old Hit" in " ".join(screen())


def test_a_click_in_the_view_selects(scene, inspector, add, dx_input, click, screen, log, say):
    watch_pointer(scene)
    orcs = [add(f"level/orc{number}") for number in range(60)]
    orc = orcs[50]
    orc.node.attach_new_node(CardMaker("card").generate())
    orc.node.set_pos(-2, 10, 0)
    orc.token.register(Click, say("click"), target=orc.node)
    dx_input.click(orc.node)
    assert inspector.selected is orc.game_object and "orc50" in screen() and log == []
    click("Mouse selects")
    dx_input.click(orc.node)
    assert log == ["click"]


def test_the_game_gets_none_of_its_input(scene, dx_input, worker, click, type_in, step, log, say):
    Inspector(scene)
    for event in (
        "f1-up",
        "raw-f1",
        "mouse1",
        "mouse1-up",
        "wheel_down",
        "r",
        "raw-r",
        "w",
        "w-up",
        "raw-enter",
    ):
        worker.accept(event, say(event))
    dx_input.press("w")
    dx_input.tap("f1")
    type_in("")
    type_in("x", last="r")
    dx_input.tap("enter")
    click("- SCENE", "wheel_down")
    assert not scene.base.mouseWatcherNode.has_mouse()
    dx_input.tap("f7")
    dx_input.tap("r")
    dx_input.release("w")
    assert log == ["w"]
    dx_input.tap("f1")
    assert log == ["w", "w-up"]


@pytest.mark.parametrize("size", [(1280, 720), (800, 600)])
def test_it_leaves_most_of_the_window_and_folds(scene, inspector, click, dx_input, step, size):
    def area():
        step(2)
        low, high = scene.find("aspect2d/inspector/panel").get_tight_bounds(scene.base.render2d)
        return (high.x - low.x) * (high.z - low.z) / 4

    scene.base.win.request_properties(WindowProperties(size=size))
    assert 0.2 < area() < 0.36
    for title in ("SCENE", "SELECTED", "MESSAGES", "CAUSE", "STATISTICS"):
        click(f"- {title}")
    assert area() < 0.08
    click("Fold")
    assert area() < 0.02


def test_breaking_from_code(scene, worker, step):
    inspector = Inspector(scene)
    inspector.break_on("died")
    worker.call_every(0.1, lambda: worker.broadcast(Died()))
    step(20)
    assert inspector.paused and scene.frame == 6
    inspector.break_on(None)
    inspector.paused = False
    step(20)
    assert scene.frame == 26


def test_buttons_that_are_taken_and_given_back_are_as_they_were(scene, dx_input):
    window = scene.base.win
    device = window.get_input_device(0)

    def type_something():
        device.candidate("か 1", 1, 2, 3)
        device.keystroke(0xD83D)

    type_something()
    untouched = device.get_button_events().encode_to_bam_stream()
    type_something()
    give_buttons(window, take_buttons(window))
    assert device.get_button_events().encode_to_bam_stream() == untouched


def test_it_lists_a_components_work(scene, inspector, worker, screen, click):
    async def patrol():
        await worker.sleep(9)

    scene.paused = True
    worker.call_later(5, worker.next_frame)
    worker.start_coroutine(patrol())
    click("worker")
    shown = " ".join(screen())
    assert "call_later MessageAwareComponent.next_frame, 5.00 s left" in shown
    assert f"(test_inspector.py:{patrol.__code__.co_firstlineno + 1}) awaits sleep, 9.00" in shown


def test_a_merged_repeat_moves_to_the_top(scene, inspector, screen):
    for message in (Paused(), Score(1), Paused()):
        message.emit()
    shown = [text.partition("(")[0] for text in screen()]
    assert shown.index("Paused") < shown.index("Score")


def test_it_shows_who_holds_the_scene(scene, inspector, add, screen):
    with (menu := add("menu")).pause_scene(), menu.slow_scene(0.5):
        assert {"Spy holds", "pause_scene", "slow_scene 0.5"} <= set(screen())
    scene.paused = True
    assert "scene.paused is set" in (shown := screen()) and "Spy holds" not in shown
    assert f"now at frame {scene.frame}" in shown
