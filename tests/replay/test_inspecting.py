"""The inspector in a recording and in a replay."""

import pytest

from panda_bridge import Inspector, MessageAwareComponent, handles, intercepts
from panda_bridge.replay import ReplayDifference, record, replay
from pytest_dxmessaging import ReplayFixture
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


def click(scene, hands, text):
    for _ in range(25):
        scene.base.taskMgr.step()
    labels = scene.base.aspect2d.find_all_matches("**/+TextNode;-h")
    hands.click(next(path for path in labels if path.node().text.startswith(text)))
    return " ".join(path.node().text for path in scene.base.aspect2d.find_all_matches("**/label"))


def test_an_edit_stops_a_recording_and_a_mistake_does_not(tmp_path):
    with new_game() as (scene, hands), record(file := tmp_path / "a.replay") as recorder:
        inspector, walker = Inspector(scene, history=60), build(scene)[0]
        inspector.visible, inspector.selected = True, walker.game_object
        click(scene, hands, "Colliders")
        click(scene, hands, "position =")
        for key in ("x", "enter", "escape"):
            hands.tap(key)
        assert not recorder.refusal
        assert "has stopped the recording" in click(scene, hands, "enabled =")
        assert "Walker.enabled was edited in the inspector" in recorder.refusal
        assert not walker.enabled
    with new_game() as (scene, _):
        playing = ReplayFixture(tmp_path)(file, build=lambda: build(scene))
    assert playing.frames > 80 and "was edited" in str(playing)


@pytest.mark.parametrize("check", [True, False])
def test_an_edit_is_refused_in_a_replay_that_is_checked(recorded, check):
    file = recorded(lambda scene, hands: [hands.tap("a") for _ in range(3)], build)
    with new_game() as (scene, _), replay(file, check=check):
        inspector, walker = Inspector(scene), build(scene)[0]
        inspector.visible, inspector.selected = True, walker.game_object
        # With no window to hold it in, a replay would run past its end during a click.
        rows = inspector._view._details.rows
        next(row for row in rows() if row.text.startswith("enabled")).click()
        assert walker.enabled == check == any("--no-check" in row.text for row in rows())
        for _ in range(7):
            scene.base.taskMgr.step()
