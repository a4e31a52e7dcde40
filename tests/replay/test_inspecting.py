"""The inspector in a recording and in a replay."""

import pytest

from panda_bridge import Inspector, MessageAwareComponent, handles, intercepts
from panda_bridge.replay import ReplayDifference, replay
from tests.messages import Damage, Died, Score
from tests.replay.conftest import new_game


class Walker(MessageAwareComponent):
    change = ""

    def update(self, dt):
        if self.scene.frame != 3:
            return
        if self.change != "missing":
            self.send(Damage(2 if self.change == "field" else 1), self.node)
        if self.change == "extra":
            self.broadcast(Died())
        elif self.change == "moved":
            self.node.find("hat").set_z(1)
        elif self.change == "removed":
            self.node.find("hat").remove_node()

    @intercepts(Damage)
    def armour(self, damage):
        return Damage(damage.amount) if self.change == "intercepted" else True

    @handles(Damage)
    def take(self):
        self.emit(Score(2 if self.change == "untargeted" else 1))


def build(scene):
    walkers = [Walker() for _ in range(3)]
    for walker in walkers:
        scene.attach(node := scene.base.render.attach_new_node("walker"), walker)
        node.attach_new_node("hat")
    return walkers


@pytest.mark.parametrize(
    "change", ["field", "missing", "extra", "untargeted", "intercepted", "moved", "removed"]
)
def test_watching_selects_the_namesake_that_differs(recorded, change):
    file = recorded(lambda scene, hands: [hands.tap("a") for _ in range(3)], build)
    stops = []
    with new_game() as (scene, _), pytest.raises(ReplayDifference), replay(file, watch=True):
        inspector, walkers = Inspector(scene), build(scene)
        walkers[1].change = change
        for _ in range(6):
            scene.base.taskMgr.step()
            if inspector.paused:
                stops.append(inspector.selected is walkers[1].game_object)
                break
    assert stops == [True]
