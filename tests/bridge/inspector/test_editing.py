import gc
import weakref
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal

import pytest
from direct.actor.Actor import Actor
from panda3d.core import LColor, Vec3

from panda_bridge import MessageAwareComponent


class Mood(Enum):
    CALM = 1
    ANGRY = 2


@dataclass
class Orc(MessageAwareComponent):
    health: int = 10
    speed: float = 5
    title: str = "Grum"
    mood: Mood = Mood.CALM
    side: Literal["red", "blue"] = "red"
    limit: int | None = None
    home: Vec3 = field(default_factory=Vec3)
    loot: list[int] = field(default_factory=list)
    is_boss: bool = False

    def awake(self):
        self.tint, self.reach = LColor(1), 0.123456789


@pytest.fixture
def orc(scene, make, inspector):
    inspector.selected = scene.attach(make("orc"), orc := Orc())
    return orc


def said(screen):
    return " ".join(screen())


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("health", "-25", -25),
        ("speed", "2.5", 2.5),
        ("reach", "3", 3.0),
        ("title", "Grüm the 2nd", "Grüm the 2nd"),
        ("mood", "angry", Mood.ANGRY),
        ("side", "Blue", "blue"),
        ("limit", "3", 3),
        ("home", "1 2 3.5", Vec3(1, 2, 3.5)),
        ("tint", "#ff0000", LColor(1, 0, 0, 1)),
    ],
)
def test_a_field_takes_what_is_typed(orc, type_in, screen, name, text, value):
    type_in(text, f"{name} =")
    assert getattr(orc, name) == value and type(getattr(orc, name)) is type(value)
    assert "|" not in said(screen)


@pytest.mark.parametrize(
    ("name", "text", "why"),
    [
        ("health", "2.5", "is not a whole number"),
        ("speed", "nan", "is not a number"),
        ("mood", "angy", "Did you mean 'ANGRY'?"),
        ("side", "green", "The choices are: red, blue"),
        ("home", "1 2", "is not 3 numbers"),
        ("scale", "1 0 1", "a scale near 0"),
    ],
)
def test_a_wrong_value_says_why_and_changes_nothing(orc, type_in, screen, name, text, why):
    before = dict(vars(orc))
    type_in(text, f"{name} =")
    assert why in said(screen) and f"{name} = {text}|" in screen()
    assert vars(orc) == before and orc.node.get_transform().is_identity()


def test_nothing_changes_without_a_new_text_and_enter(orc, type_in, click, screen, dx_input):
    type_in("", "reach =")
    type_in("7", "health =", last="escape")
    type_in("7", "health =", last="end")
    click("loot =")
    assert (orc.reach, orc.health) == (0.123456789, 10) and "|" not in said(screen)


def test_the_cursor_changes_a_part_of_a_value(orc, click, dx_input):
    click("home =")
    for key in ("backspace", "7", "home", "delete", "4", "arrow_right", "arrow_left", "2", "enter"):
        dx_input.tap(key)
    assert orc.home == Vec3(42, 0, 7)


def test_a_click_switches_a_bool_and_runs_the_hooks_of_enabled(orc, add, inspector, click, log):
    click("is_boss =")
    assert orc.is_boss is True
    inspector.selected, inspector.paused = add("elf").game_object, True
    click("enabled = True")
    click("enabled = False")
    assert log == ["elf disable", "elf enable"]


def test_a_setter_or_a_hook_that_raises_does_not_end_the_game(
    add, inspector, type_in, click, screen
):
    elf = add("elf", disable=lambda _: 1 / 0)
    type(elf).__annotations__["level"] = int
    type(elf).level = property(lambda self: 1)
    inspector.selected = elf.game_object
    type_in("2", "level =")
    assert "has no setter" in said(screen)
    click("enabled =")
    assert "ZeroDivisionError" in said(screen) and not elf.enabled


def test_the_transform_is_shown_and_edited_within_the_parent(orc, make, type_in, screen):
    (cart := make("cart")).set_x(100)
    orc.node.reparent_to(cart)
    for name, text in (("position", "1, 2, 3"), ("rotation", "90 0 0"), ("scale", "2 2 .5")):
        type_in(text, f"{name} =")
    assert (orc.node.get_pos(), orc.node.get_h(), orc.node.get_sz()) == ((1, 2, 3), 90, 0.5)
    assert {"position = 1, 2, 3", "rotation = 90, 0, 0", "scale = 2, 2, 0.5"} <= set(screen())


def test_an_object_that_dies_in_mid_edit(scene, make, inspector, worker, type_in, screen, dx_input):
    worker.accept("escape", pytest.fail, "The game got the key.")
    inspector.selected = scene.attach(make("orc"), orc := Orc())
    type_in("7", "health =", last="end")
    reference = weakref.ref(orc)
    orc.node.remove_node()
    del orc
    inspector.selected = scene.attach(make("orc"), other := Orc())
    dx_input.tap("enter")
    gc.collect()
    assert reference() is None and other.health == 10 and "no longer there" in said(screen)
    dx_input.press("escape")
    dx_input.tap("escape")


def test_an_actors_animation_is_shown(scene, make, inspector, screen):
    actor = Actor("models/panda-model", {"walk": "models/panda-walk4"})
    actor.reparent_to(make("bear"))
    inspector.selected = scene.attach(make("bear"), Orc())
    assert "animation = none playing" in screen()
    actor.loop("walk")
    screen()
    inspector.paused = True
    frames = actor.get_current_frame("walk"), actor.get_num_frames("walk")
    assert frames[0] and "animation = walk, frame {} of {}".format(*frames) in screen()


def test_sections_share_the_height_by_need(orc, add, screen, dx_input, click):
    def shown(start):
        return sum(text.startswith(start) for text in screen())

    vars(orc).update({f"extra{number}": 0 for number in range(40)})
    with_a_short_tree = shown("extra")
    assert with_a_short_tree >= 4
    for number in range(35):
        add(f"imp{number}")
    assert shown("extra") < with_a_short_tree and 3 < shown("imp") < 9
    click("- SELECTED")
    assert shown("imp") > 15


def test_the_row_under_the_pointer_stays_for_a_second_click(add, inspector, click, dx_input, step):
    imps = [add(f"imp{number}") for number in range(30)]
    vars(imps[15]).update({f"flag{number}": True for number in range(30)})
    click("imp15")
    step(25)
    dx_input.tap("mouse1")
    assert inspector.selected is imps[15].game_object and imps[15].enabled
    assert all(vars(imps[15])[f"flag{number}"] for number in range(30))
