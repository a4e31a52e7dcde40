import subprocess
import sys

from direct.actor.Actor import Actor
from direct.fsm.FSM import FSM
from direct.showbase.ShowBase import ShowBase

from panda_bridge import (
    MessageAwareComponent,
    Scene,
    handles,
)
from tests.messages import Damage

URSINA = """
from ursina import Button, Entity, Ursina, camera, destroy
from dxmessaging import TargetedMessage
from panda_bridge import Inspector, MessageAwareComponent, Scene, handles

class Poke(TargetedMessage): ...

log = []

class Spy(MessageAwareComponent):
    def on_enable(self): log.append("enable")
    def on_disable(self): log.append("disable")
    def update(self, dt): log.append("update")
    def on_destroy(self): log.append("destroy")
    @handles(Poke)
    def poke(self): log.append("poke")

app = Ursina(window_type="none")
scene = Scene(app)
scene.add_root(camera.ui)
for parent in (Entity(name="squad"), camera.ui):
    log.clear()
    entity, spy = Entity(name="orc", parent=parent), Spy()
    scene.attach(entity, spy)
    assert spy.node is entity
    app.step()
    entity.enabled = False
    Poke().emit_at(entity)
    entity.enabled = True
    Poke().emit_at(entity)
    destroy(entity)
    app.step()
    print("LOG", *log)

squad = Entity(name="squad2")
spy = Spy()
scene.attach(Entity(parent=squad), spy)
destroy(squad)
print("WITH ITS PARENT", spy.game_object.destroyed)

Inspector(scene).visible = True
app.step()
texts = app.aspect2d.find_all_matches("**/+TextNode")
labels = {each.node().text: each.get_pos(app.render2d) for each in texts}
assert 0 < labels["- SCENE"].x < 1, labels
assert -1 < labels["- STATISTICS"].y < labels["- MESSAGES"].y < 1, labels
"""


def test_inside_an_ursina_app(tmp_path):
    (tmp_path / "game.py").write_text(URSINA)
    result = subprocess.run(
        [sys.executable, "game.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("LOG enable update disable enable poke disable destroy\n") == 2, (
        result.stdout
    )
    assert "WITH ITS PARENT True" in result.stdout


def test_an_fsm_can_be_a_component_on_an_actor(dx_scene, dx_step):
    class Walker(MessageAwareComponent, FSM):
        def __init__(self):
            FSM.__init__(self, "walker")

        def awake(self):
            self.add_cleanup(self.cleanup)

        @handles(Damage)
        def flee(self):
            self.request("Run")

        def enterRun(self):
            self.run = self.play_interval(self.node.actorInterval("walk"), loop=True)

        def exitRun(self):
            self.run.cancel()

    actor, walker = Actor("models/panda-model", {"walk": "models/panda-walk4"}), Walker()
    actor.reparent_to(dx_scene.base.render)
    dx_scene.attach(actor, walker)
    Damage().emit_at(actor)
    dx_step(30)
    assert walker.state == "Run" and actor.get_current_frame("walk") > 0
    actor.delete()
    dx_step()
    assert walker.state == "Off" and walker.run.done


def test_showbase_can_be_made_again(dx_base, dx_bus):
    base = dx_base
    for _ in range(3):
        scene = Scene(base)
        game_object = scene.attach(base.aspect2d, MessageAwareComponent())
        assert game_object.active and scene.find("render") == base.render
        base.destroy()
        assert game_object.destroyed
        base = ShowBase(windowType="none")
    base.destroy()
