import pytest

from dxmessaging import (
    MessageRegistrationToken,
)
from tests.messages import Damage


def test_emit_down_goes_parents_first_and_skips_the_destroyed(scene, add, make, log):
    add("level/squad", hit=lambda _: make("level/squad/b").remove_node())
    for path in ("level/squad/a/deep/c", "level/squad/b", "level/other", "outside"):
        add(path)
    assert scene.emit_down(Damage(), "level") == 3
    assert [line for line in log if "hit" in line] == ["squad hit", "c hit", "other hit"]
    assert scene.emit_down(Damage(), make("empty")) == 0


def test_emit_up_shows_its_origin_and_can_be_stopped(scene, add, make, log):
    add("squad")
    body = add("squad/body", hit=lambda _: log.append(scene.bubble.origin.name))
    add("squad/body/helmet")
    assert scene.emit_up(Damage(), make("squad/body/helmet/visor")) is True
    assert log == ["helmet hit", "body hit", "visor", "squad hit"] and scene.bubble is None
    log.clear()
    body.actions["hit"] = lambda _: scene.bubble.stop()
    assert scene.emit_up(Damage(), "**/helmet") is False
    assert log == ["helmet hit", "body hit"]


def test_a_helmet_that_breaks_passes_the_blow_on_and_one_that_cancels_does_not(scene, add, log):
    add("body")
    helmet = add("body/helmet", hit=lambda c: c.node.remove_node())
    with MessageRegistrationToken().register_interceptor(Damage, lambda: False, target=helmet.node):
        assert not scene.emit_up(Damage(), helmet.node) and log == []
    assert scene.emit_up(Damage(), helmet.node) and log[-1] == "body hit"


@pytest.mark.parametrize("method", ["emit_up", "emit_down"])
def test_a_class_in_place_of_a_message(scene, make, method):
    with pytest.raises(TypeError, match="instance"):
        getattr(scene, method)(Damage, make("empty"))
