"""What players stored with release 0.3.0."""

from io import BytesIO

import pytest

from dxmessaging import MessageRegistrationToken
from panda_bridge import GameLoaded, load_game
from panda_bridge.replay import ReplayDifference, replay
from tests.saving import old_game
from tests.saving.old_game import HERE, Hero, Hud, Rat, Said


def test_format_1_keeps_the_work_that_the_fresh_build_began(scene, step, dx_messages):
    old_game.build(scene)
    load_game(scene, HERE / "format-1-work.save")
    hero = scene.component(Hero)
    assert scene.component(Hud).coins == 7 and hero.map_key.done and not hero.key.done
    scene.base.messenger.send("j"), scene.base.messenger.send("m")
    step(21, dt=1)
    assert [each.words for each in dx_messages.of(Said)] == ["jump", "rested", "still here"]
    assert scene.time == 10.75
    load_game(scene, BytesIO(hero.room))
    assert (scene.component(Rat).bites, scene.component(Rat).foe) == (2, hero)


def test_a_replay_with_a_load_still_matches(scene, step):
    MessageRegistrationToken().register(GameLoaded, lambda: None)
    with replay(HERE / "0.3.0-load.replay") as result:
        old_game.play_with_a_load(scene, step)
    assert result.frames == result.total_frames == 3 and result.messages >= 3


def test_a_load_that_goes_otherwise_names_the_release(scene, step):
    MessageRegistrationToken().register(GameLoaded, Said("loaded").emit)
    with pytest.raises(ReplayDifference, match=r"0\.3\.0"), replay(HERE / "0.3.0-load.replay"):
        old_game.play_with_a_load(scene, step)
