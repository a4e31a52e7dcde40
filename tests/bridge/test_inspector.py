from math import radians, tan

import pytest
from direct.gui.DirectGui import DGG, DirectButton, DirectEntry
from panda3d.core import Camera

from panda_bridge import (
    Inspector,
)
from tests.messages import Damage, Died


@pytest.fixture
def screen(scene, step):
    """The text that the inspector shows, once it has caught up."""

    def screen():
        step(25)
        texts = [path.node().text for path in scene.base.aspect2d.find_all_matches("**/+TextNode")]
        return [text for text in texts if text]

    return screen


@pytest.fixture
def click(scene, screen):
    def click(text):
        screen()
        [label, *_] = [
            p
            for p in scene.base.aspect2d.find_all_matches("**/+TextNode")
            if p.node().text.startswith(text)
        ]
        scene.base.messenger.send(DGG.B1CLICK + label.get_parent().node().get_id(), [None])

    return click


@pytest.fixture
def inspector(scene):
    inspector = Inspector(scene)
    scene.base.messenger.send("f1")
    return inspector


@pytest.mark.dx_no_trace
def test_hidden_or_closed_it_leaves_nothing(scene):
    def state():
        base = scene.base
        return (
            len(base.taskMgr.getAllTasks()),
            len(DirectButton.guiDict),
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
    scene.base.cam = scene.base.render.attach_new_node(Camera("camera"))
    orc.node.set_pos(2, 10, 0)
    screen()
    low, high = scene.find("aspect2d/**/inspector highlight").get_tight_bounds(scene.base.render2d)
    assert low.x < 0.2 / tan(radians(15)) < high.x and not scene.find_all("**/inspector*")
    click("level")
    assert "+ level (2)" in screen()
    orc.node.remove_node()
    screen()
    assert inspector.selected is None and not scene.find_all("aspect2d/**/*highlight")


def test_the_feed_merges_filters_pauses_and_shows_causes(scene, inspector, add, screen, click):
    orc = add("orc", hit=lambda c: c.broadcast(Died()))
    for _ in range(3):
        Damage().emit_at(orc.node)
    assert screen().count("x3") == 3  # both messages, and the one that nobody heard
    click("Died from orc")
    assert {"Spy.hit ", "unheard"} <= set(screen()) and screen().count(
        "Damage at orc  (amount=1)"
    ) == 2
    assert "Slowest listeners" in screen()
    click("Pause")
    Damage().emit_at(orc.node)
    assert screen().count("x3") == 2 and "Resume" in screen()
    [entry] = [widget for widget in DirectEntry.guiDict.values() if isinstance(widget, DirectEntry)]
    entry.set("died")
    scene.base.messenger.send(DGG.TYPE + entry.guiId, [None])
    assert screen().count("x3") == 1


def test_a_merged_line_does_not_credit_one_address_with_all(scene, inspector, add, screen):
    for name in ("orc", "orc", "elf"):
        Damage().emit_at(name if scene.find_all(name) else add(name).node)
    assert {"Damage at several", "x3"} <= set(screen())
    [entry] = [widget for widget in DirectEntry.guiDict.values() if isinstance(widget, DirectEntry)]
    entry.set("orc")
    scene.base.messenger.send(DGG.TYPE + entry.guiId, [None])
    assert {"Damage at orc  (amount=1)", "x2"} <= set(screen()) and "x3" not in screen()


def test_ten_thousand_game_objects_take_no_more_widgets(scene, inspector, render, screen):
    widgets = len(DirectButton.guiDict)
    for number in range(10_000):
        scene.attach(render.attach_new_node(f"n{number}"))
    assert (
        "10,000 GameObjects, 0 registrations" in screen() and len(DirectButton.guiDict) == widgets
    )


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
