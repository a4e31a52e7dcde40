"""`summary` and `read_summary`."""

from datetime import datetime
from io import BytesIO

import pytest

from panda_bridge import MessageAwareComponent, SaveError, read_summary, save_game
from panda_bridge.replay import record, replay

SUMMARY = {"place": "Höhle", "gems": [1, 2.5, None], "at": datetime(2027, 1, 3, 12, 30)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_comes_back_without_a_load(game, scene, encoding):
    running = game.one(MessageAwareComponent)
    file = game.save(summary=SUMMARY).decode().encode(encoding)
    assert read_summary(BytesIO(file)) == SUMMARY
    assert read_summary(BytesIO(game.save())) is None
    assert scene.component(MessageAwareComponent) is running


def test_what_is_not_plain_data_is_refused(game, scene, tmp_path):
    node = game.one(MessageAwareComponent).node
    save_game(scene, slot := tmp_path / "slot", summary="earlier")
    with pytest.raises(SaveError, match="plain data"):
        save_game(scene, slot, summary={"hero": node})
    assert read_summary(slot) == "earlier"


@pytest.mark.parametrize("data", [None, b"", b"[]", b'{"format": 3}', b'{"format": 2, "spawns": ['])
def test_a_slot_that_is_missing_or_damaged(tmp_path, data):
    if data is not None:
        (tmp_path / "slot").write_bytes(data)
    with pytest.raises(SaveError):
        read_summary(tmp_path / "slot")


def test_a_replay_holds_what_it_read(game, scene, step, tmp_path, log):
    class Menu(MessageAwareComponent):
        def start(self):
            log.append(read_summary(slot))

    slot, file = tmp_path / "slot", tmp_path / "game.replay"
    game.one(MessageAwareComponent)
    save_game(scene, slot, summary=SUMMARY)
    for begin in (record, replay):
        with begin(file):
            node = game.render.attach_new_node("menu")
            scene.attach(node, Menu())
            step(2)
        node.remove_node()
        slot.unlink(missing_ok=True)
    assert log == [SUMMARY, SUMMARY]
