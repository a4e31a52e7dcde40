from contextlib import closing

import pytest
from direct.gui.DirectGui import DirectButton, DirectFrame, DirectScrolledFrame
from panda3d.core import (
    BitMask32,
    CardMaker,
    CollisionNode,
    CollisionSphere,
    KeyboardButton,
    LPlanef,
    LPoint2f,
    OrthographicLens,
    PlaneNode,
    TextNode,
    WindowProperties,
)

from dxmessaging import ANY, MessageRegistrationToken, MessagingError
from panda_bridge import (
    Click,
    Drag,
    DragEnd,
    DragStart,
    MessageAwareComponent,
    PointerDown,
    PointerEnter,
    PointerExit,
    PointerUp,
    handles,
    watch_pointer,
)
from panda_bridge.extension import Picker

ALL = PointerEnter, PointerExit, PointerDown, PointerUp, Click, DragStart, Drag, DragEnd
NOWHERE = (0.95, 0.95)


@pytest.fixture
def hands(dx_input, scene):
    scene.base.camera.set_y(-20)
    return dx_input


@pytest.fixture
def watcher(scene, hands):
    return watch_pointer(scene)


@pytest.fixture
def card(scene, make, log):
    def card(path, x=0, y=0, kinds=ALL, **actions):
        node, maker = make(path), CardMaker("card")
        maker.set_frame(-1, 1, -1, 1)
        node.attach_new_node(maker.generate())
        node.set_pos(x, y, 0)
        component = MessageAwareComponent()
        scene.attach(node, component)

        def note(message):
            kind = type(message).__name__.removeprefix("Pointer")
            if not log or log[-1] != f"{component.node.name} {kind}" or kind != "Drag":
                log.append(f"{component.node.name} {kind}")
            component.last = message
            actions.get(kind, lambda: None)()

        for kind in kinds:
            component.token.register(kind, note, target=node)
        return component

    return card


def told(log):
    text = ", ".join(log)
    log.clear()
    return text


def test_hovering_and_clicking(watcher, hands, card, log):
    a, _ = card("a", -3), card("b", 3)
    hands.click("a")
    assert told(log) == "a Enter, a Down, a Up, a Click"
    assert a.last.button == "mouse1" and a.last.point.almost_equal((-3, 0, 0), 0.05)
    assert a.last.normal.almost_equal((0, -1, 0))
    hands.click("b", "mouse3")
    hands.move_to(None)
    assert told(log) == "a Exit, b Enter, b Down, b Up, b Click, b Exit"


def test_a_drag_goes_to_what_was_pressed(watcher, hands, card, log):
    a, _ = card("a", -3, kinds=ALL[2:]), card("b", 3, kinds=ALL[2:])
    hands.drag("a", "b")
    assert told(log) == "a Down, a DragStart, a Drag, a DragEnd, a Up"
    assert a.last.point_on(LPlanef((0, -1, 0), (0, 20, 0))).almost_equal((6, 20, 0), 0.1)
    assert a.last.point_on(LPlanef((0, -1, 0), (0, -30, 0))) is None


def test_a_tremble_is_still_a_click(watcher, hands, card, log):
    card("a", kinds=ALL[2:])
    hands.drag((0, 0), (0.005, 0))
    assert told(log) == "a Down, a Up, a Click"


def test_buttons_bubble_and_hovers_do_not(watcher, hands, card, scene, log):
    card("a", 5)
    card("a/b", -5, Down=lambda: scene.bubble.stop())
    hands.click("a/b")
    assert told(log) == "b Enter, b Down, b Up, a Up, b Click, a Click"


def test_a_click_under_a_modifier_and_one_within_a_frame(watcher, hands, card, step, log):
    card("a", kinds=[Click])
    hands.press("shift")
    hands.click("a")
    for change in (hands._device.button_down, hands._device.button_up) * 2:
        change("mouse1")
    step()
    assert told(log) == "a Click, a Click, a Click"


def test_the_nearest_shown_thing_wins(watcher, hands, card, make, log):
    card("back", y=2, kinds=[Click])
    front = card("front", kinds=[Click])
    hands.click((0, 0))
    front.node.hide()
    hands.click((0, 0))
    front.node.get_child(0).copy_to(make("scenery"))
    hands.click((0, 0))
    assert told(log) == "front Click, back Click"


def test_two_things_at_one_depth_do_not_flicker(watcher, hands, card, log):
    cards = card("a"), card("b")
    for n in range(20):
        cards[n % 2].node.reparent_to(cards[0].node.parent)
        hands.move_to((n / 300, n / 400))
    assert len(log) == 1


@pytest.mark.parametrize("widget", [DirectButton, DirectFrame])
def test_a_widget_blocks_the_ray(watcher, hands, card, step, log, widget):
    card("a")
    cover = widget(frameSize=(-0.2, 0.2, -0.2, 0.2))
    hands.click("a")
    assert log == []
    cover.hide()
    step(2)
    assert told(log) == "a Enter"
    cover.show()
    step(2)
    assert told(log) == "a Exit"
    cover.destroy()


@pytest.mark.parametrize("how", ["leave", "pause", "focus", "stash", "off", "release on a widget"])
def test_every_way_to_end_a_drag(watcher, hands, card, scene, step, log, how):
    class Unfocused:
        def get_properties(self):
            return WindowProperties(foreground=False)

    a = card("a", kinds=ALL[2:])
    button = DirectButton(frameSize=(-0.1, 0.1, -0.1, 0.1), pos=(0.8, 0, 0))
    hands.move_to("a")
    hands.press("mouse1")
    hands.move_to((0.1, 0))
    if how == "leave":
        hands.move_to(None)
    elif how == "pause":
        scene.paused = True
    elif how == "off":
        watcher.enabled = False
    elif how == "focus":
        watcher._follow_focus(Unfocused())
    elif how == "stash":
        a.node.stash()
        step()
        a.node.unstash()
    else:
        hands.move_to(button)
        hands.release("mouse1")
    step()
    assert told(log) == "a Down, a DragStart, a Drag, a DragEnd, a Up"
    assert a.last.cancelled is ("release" not in how)
    hands.release("mouse1")
    assert log == []
    button.destroy()


def test_the_owner_above_hears_the_end_of_a_drag_whose_object_died(watcher, hands, card, log):
    card("board", 5, kinds=ALL[2:])
    piece = card("board/piece", -5, kinds=[DragStart], DragStart=lambda: piece.node.remove_node())
    hands.drag(piece.node, NOWHERE)
    assert told(log) == "board Down, piece DragStart, board DragStart, board DragEnd, board Up"


def test_each_component_sees_enter_and_exit_in_pairs(watcher, hands, card, scene, step, log):
    class Glow(MessageAwareComponent):
        @handles(PointerEnter)
        def on(self):
            log.append("on")

        @handles(PointerExit)
        def off(self):
            log.append("off")

    a, glow = card("a", kinds=ALL[:2]), Glow()
    hands.move_to("a")
    scene.attach(a.node, glow)
    step()
    glow.enabled = False
    hands.move_to(NOWHERE)
    glow.enabled = True
    step()
    assert told(log) == "a Enter, on, a Exit, off"


@pytest.mark.parametrize("while_paused", [False, True])
def test_the_pause(scene, hands, card, log, while_paused):
    watch_pointer(scene, while_paused=while_paused)
    card("a", kinds=[PointerExit, Click])
    hands.move_to("a")
    scene.paused = True
    hands.click("a")
    assert told(log) == ("a Click" if while_paused else "a Exit")


def test_a_mask_picks_colliders(scene, hands, card, log):
    watch_pointer(scene, mask=BitMask32.bit(3))
    card("front", kinds=[Click])
    solid = CollisionNode("solid")
    solid.add_solid(CollisionSphere(0, 0, 0, 1))
    card("back", y=5, kinds=[Click]).node.attach_new_node(solid)
    hands.click((0, 0))
    assert told(log) == "back Click"


def test_no_ray_is_cast_for_nobody(watcher, hands, card, monkeypatch):
    casts, pick = [], Picker.pick
    monkeypatch.setattr(Picker, "pick", lambda *a, **k: casts.append(1) or pick(*a, **k))
    card("a", kinds=[Click])
    hands.move_to((0, 0))
    hands.move_to(NOWHERE)
    assert casts == []
    hands.click((0, 0))
    assert len(casts) == 2


def test_a_handler_that_raises_or_closes_loses_nothing(watcher, hands, card, step, log):
    card("a", kinds=ALL[2:], Up=lambda: {}["x"], Click=watcher.close)
    with pytest.raises(KeyError):
        hands.click("a")
    step()
    hands.click("a")
    assert told(log) == "a Down, a Up, a Click"


def test_mistakes(watcher, scene, make):
    with pytest.raises(MessagingError, match="twice"):
        watch_pointer(scene)
    with pytest.raises(TypeError, match=r"base\.cam"):
        watch_pointer(scene, camera=scene.base.camera)


def test_a_listener_with_no_watcher_is_warned_of(card, step):
    card("a", kinds=[Click])
    with pytest.warns(Warning, match="watch_pointer"):
        step(200)


def test_the_fixture_feeds_events_polling_and_widgets(hands, worker, scene, log, say):
    worker.accept("w", say("w"))
    worker.accept("w-up", say("w-up"))
    worker.accept("raw-w", say("raw-w"))
    hands.press("w")
    assert scene.base.mouseWatcherNode.is_button_down(KeyboardButton.ascii_key("w"))
    hands.release("w")
    button = DirectButton(text="Go", scale=0.1, pos=(0.5, 0, -0.5), command=say("go"))
    hands.click(button)
    button.destroy()
    assert sorted(log) == ["go", "raw-w", "w", "w-up"]


def test_the_fixture_says_what_it_cannot_reach(hands, card):
    card("a", x=90, kinds=())
    for where, text in (("a", "not in view"), ("b", "matches 0 nodes")):
        with pytest.raises(ValueError, match=text):
            hands.click(where)
    with pytest.raises(ValueError, match="no button 'spcae'"):
        hands.press("spcae")


def test_a_drop_says_what_it_is_on_through_the_piece(watcher, hands, card):
    piece = card("piece", -3, kinds=[Drag, DragEnd], Drag=lambda: piece.node.set_x(3))
    square = card("square", 3, y=1, kinds=())
    hands.drag("piece", "square")
    assert piece.last.over is square.game_object and not piece.last.cancelled


def test_a_tooltip_hears_the_exit_of_what_has_died(watcher, hands, card, worker, step, log, say):
    worker.token.register(PointerExit, say("component"), target=ANY)
    MessageRegistrationToken().register(PointerExit, say("token"), target=ANY)
    orc = card("orc", kinds=())
    hands.move_to(orc)
    orc.node.remove_node()
    step(3)
    assert sorted(log) == ["component", "token"]


def test_a_drag_goes_on_as_the_camera_scrolls_under_a_still_mouse(
    watcher, hands, card, step, scene
):
    piece = card("a", kinds=[Drag])
    hands.move_to("a")
    hands.press("mouse1")
    hands.move_to((0.1, 0))
    before = piece.last.ray[0].x
    scene.base.camera.set_x(5)
    step()
    last = piece.last
    step()
    assert type(last) is Drag and last.ray[0].x == pytest.approx(before + 5) and piece.last is last


def test_a_message_has_the_node_that_was_picked(watcher, hands, card):
    piece = card("a", kinds=[Click])
    hands.click("a")
    assert piece.last.node == piece.node.find("card")


@pytest.mark.parametrize(
    ("options", "alpha", "blocks"),
    [
        ({"image": "maps/envir-ground.jpg", "relief": None}, 1, True),
        ({"image": "maps/envir-ground.jpg", "relief": None, "pos": (0, 0, 1.1)}, 1, False),
        ({"frameSize": (-1, 1, -1, 1)}, 0.5, True),
        ({"frameSize": (-1, 1, -1, 1)}, 0, False),
        ({"frameSize": (-1, 1, -1, 1), "frameColor": (0, 0, 0, 0)}, 1, False),
        ({"frameSize": (-1, 1, -1, 1), "frameColor": (0, 0, 0, 0), "relief": "raised"}, 1, False),
        ({"text": "Score", "relief": None}, 1, False),
    ],
)
def test_a_panel_blocks_where_it_is_drawn(watcher, hands, card, log, options, alpha, blocks):
    card("a", kinds=[Click])
    panel = DirectFrame(**options)
    panel.set_transparency(True)
    panel.set_alpha_scale(alpha)
    hands.click("a")
    assert log == ([] if blocks else ["a Click"])


def test_a_label_can_be_unpickable_and_a_clipped_part_is(watcher, hands, card, make, log):
    card("a", kinds=[Click])
    label = make("label").attach_new_node(TextNode("text"))
    label.node().text = "W"
    label.set_pos(-0.3, -5, -0.3)
    roof = card("roof", y=-9, kinds=[Click]).node
    roof.set_clip_plane(roof.attach_new_node(PlaneNode("cut", LPlanef((1, 0, 0), (0.5, 0, 0)))))
    for expected in ([], ["a Click"]):
        hands.click((0, 0))
        assert log == expected
        make("label").set_tag("unpickable", "")


def test_a_hover_follows_a_sprite_that_is_spawned_moved_and_removed(
    watcher, hands, card, step, log
):
    crowd = card("crowd", x=99, kinds=()).node
    for _ in range(3000):  # more than a hover looks at again without a reason
        crowd.attach_new_node(CardMaker("one").generate())
    hands.move_to((0, 0))
    sprite = card("sprite", x=9).node
    sprite.set_h(90)
    sprite.set_billboard_point_eye()
    step()
    sprite.set_pos_hpr(0, 0, 0, 0, 0, 0)
    step()
    sprite.stash()
    step()
    assert log[0] == "sprite Enter" and watcher._hover is None


def test_the_test_input_aims_through_a_replaced_lens(watcher, hands, card, scene, log):
    (lens := OrthographicLens()).set_film_size(80, 60)
    scene.base.cam.node().set_lens(lens)
    card("a", x=30, kinds=[Click])
    hands.click("a")
    assert log == ["a Click"]


def test_with_no_mask_any_model_counts_and_no_collider(watcher, hands, card, log):
    a, trigger = card("a", kinds=[Click]).node, card("trigger", y=-5, kinds=[Click]).node
    a.set_collide_mask(BitMask32.bit(1))
    trigger.set_collide_mask(0)
    (solid := trigger.attach_new_node(CollisionNode("solid")).node()).add_solid(
        CollisionSphere(0, 0, 0, 1)
    )
    solid.set_into_collide_mask(BitMask32.all_on())
    hands.click((0, 0))
    assert told(log) == "a Click"


def test_a_scrolled_frame_blocks_only_where_its_content_shows(watcher, hands, card, log):
    card("a", kinds=[Click]).node.set_scale(9)
    frame = DirectScrolledFrame(frameSize=(-1, 1, 0.5, 0.9), canvasSize=(-1, 1, -3, 0), relief=None)
    frame["state"] = "disabled"
    DirectFrame(parent=frame.getCanvas(), frameSize=(-1, 1, -3, 0), scale=(1, 0, 1))
    for place, expected in (((0, 0.8), ""), ((0, 0), "a Click")):
        hands.click(place)
        assert told(log) == expected


def test_a_very_deep_graph_is_searched(watcher, hands, card, render, log):
    card("a", kinds=[Click])
    for _ in range(1100):
        render = render.attach_new_node("link")
    hands.click((0, 0))
    assert told(log) == "a Click"


def test_a_tie_is_no_wider_for_a_lens_that_begins_far_away(scene, hands, card):
    scene.base.cam.node().set_lens(lens := OrthographicLens())
    lens.set_near_far(-1000, 1000)
    front, back = card("front"), card("back", y=0.05)
    with closing(Picker(scene)) as picker:
        assert picker.pick(LPoint2f(), back.game_object).owner is front.game_object


@pytest.mark.parametrize("kind", ["text", "billboard", "half covered"])
def test_a_test_clicks_where_the_node_is_picked(watcher, hands, card, scene, log, kind):
    node = card("a", kinds=[Click]).node
    if kind == "text":
        node.get_child(0).remove_node()
        node.attach_new_node(TextNode("words")).node().text = "Go      on"
    elif kind == "billboard":
        node.get_child(0).set_x(3)
        node.set_billboard_point_eye()
        scene.base.camera.set_pos_hpr((20, 0, 0), (90, 0, 0))
    else:
        card("wall", 0.8, -1, kinds=[Click])
    hands.click(node)
    assert told(log) == "a Click"


def test_a_test_that_cannot_click_a_node_is_told(watcher, hands, card):
    card("a"), card("wall", y=-5)
    with pytest.raises(ValueError, match="cannot pick a anywhere"):
        hands.click("a")
