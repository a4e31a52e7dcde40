from dataclasses import dataclass

import pytest

from dxmessaging import MessagingError
from panda_bridge import MessageAwareComponent
from panda_bridge.extension import Extension, Stage, attach_all, fields_of


class Fate:
    def __init__(self, log):
        self.node_moved, self.node_removed = log.append, lambda: log.append("removed")


def test_jobs_run_in_the_order_of_the_stages_until_it_closes(scene, log, say, step):
    stages = list(Stage)
    with Extension(scene) as extension:
        for stage in reversed(stages):
            extension.run_at(stage, say(stage))
        scene.paused = True
        step()
    step()
    assert log == stages


def test_two_extensions_may_run_one_job(scene, log, say, step):
    first, second, job = Extension(scene), Extension(scene), say("job")
    for extension in (first, second):
        extension.run_at(Stage.UPDATE, job)
    first.close()
    step()
    assert log == ["job"]


def test_it_closes_once_and_before_the_game_objects(scene, add, log, say):
    add("orc")
    extension = Extension(scene, say("closed"))
    scene.close()
    extension.close()
    assert log == ["closed", "orc disable", "orc destroy"] and extension.closed
    with pytest.raises(MessagingError, match="closed"):
        Extension(scene)


def test_a_closed_one_begins_nothing(scene, render, log):
    extension = Extension(scene)
    extension.close()
    with pytest.raises(MessagingError, match="closed"):
        extension.run_at(Stage.UPDATE, print)
    with pytest.raises(MessagingError, match="closed"):
        extension.follow(render, Fate(log))


def test_following_a_node_through_its_ancestor(scene, make, log):
    extension = Extension(scene)
    assert extension.follow(make("level/orc"), Fate(log)).active
    level = make("level")
    level.stash()
    level.unstash()
    level.remove_node()
    assert log == [False, True, "removed"]
    assert not extension._following and len(scene._parts.mirror.links) == 3


def test_attaching_many_wakes_all_first(scene, make, spy, log):
    attach_all(scene, [(make(name), [spy(name)]) for name in "ab"])
    assert log == ["a awake", "b awake", "a enable", "b enable"]


def test_fields():
    @dataclass
    class Door(MessageAwareComponent):
        speed: float
        locked = False

    door = Door(2)
    door.opened, door._secret = 3, 4
    own = {f.name: (f.annotation, f.required) for f in fields_of(door)}
    assert own["speed"] == (float, True) and own["locked"] == (bool, False)
    assert set(own) - {field.name for field in fields_of(Door)} == {"opened"}
