"""Random edits through every structural method, checked against the engine's own graph."""

from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st
from panda3d.core import (
    NodePath,
    NodePathCollection,
    PandaNode,
)

from dxmessaging import (
    BroadcastMessage,
    MessageBus,
    MessageRegistrationToken,
    MessagingError,
)
from panda_bridge import (
    OWN_NODE,
    MessageAwareComponent,
    Scene,
    handles,
)
from panda_bridge._graph import links
from panda_bridge._objects.destruction import destructions
from tests.messages import Damage


class Planned(Exception):
    pass


def related(a, b):
    """Whether putting node a under node b would make a cycle, or a second edge between them."""
    stack = [b.node()]
    while stack:
        node = stack.pop()
        if node == a.node():
            return True
        stack += node.parents
    return a.node().find_parent(b.node()) >= 0 and a.get_parent() != b


def children(path):
    return [*path.get_children(), *path.get_stashed_children()]


def is_shown_child(a):
    return a.has_parent() and a.get_parent().node().find_child(a.node()) >= 0


def unless_related(edit):
    return lambda a, b: None if related(a, b) else edit(a, b)


def with_parent(edit):
    return lambda a, b: edit(a.get_parent().node(), a.node()) if a.has_parent() else None


def takes_children(edit):
    def safe(a, b):
        if a.node() != b.node() and not any(related(child, b) for child in children(a)):
            edit(b.node(), a.node())

    return safe


def replace_child(a, b):
    if a.has_parent() and not related(b, a.get_parent()) and not b.node().get_num_parents():
        a.get_parent().node().replace_child(a.node(), b.node())


def unstash_all(a, b):
    try:
        a.unstash_all()
    except AssertionError as error:  # the engine's own, at a top node or a stashed instance
        if "is_singleton" not in str(error):
            raise


EDITS = {
    "reparent_to": unless_related(lambda a, b: a.reparent_to(b)),
    "wrtReparentTo": unless_related(lambda a, b: a.wrtReparentTo(b)),
    "stash_to": unless_related(lambda a, b: a.stash_to(b)),
    "instance_to": unless_related(lambda a, b: a.instance_to(b)),
    "instance_under_node": unless_related(lambda a, b: a.instance_under_node(b, "under")),
    "copy_to": lambda a, b: a.copy_to(b) if a.count_num_descendants() < 8 else None,
    "attach_new_node": unless_related(lambda a, b: b.attach_new_node(a.node())),
    "new": lambda a, b: b.attach_new_node("new"),
    "detach_node": lambda a, b: a.detach_node(),
    "remove_node": lambda a, b: a.remove_node(),
    "removeNode": lambda a, b: a.removeNode(),
    "stash": lambda a, b: a.stash() if a.has_parent() else None,
    "unstash": lambda a, b: a.unstash() if a.has_parent() else None,
    "unstash_all": unstash_all,
    "flatten_light": lambda a, b: a.flatten_light(),
    "flatten_strong": lambda a, b: a.flatten_strong(),
    "collection detach": lambda a, b: NodePathCollection([a, b]).detach(),
    "collection reparent": unless_related(lambda a, b: NodePathCollection([a]).reparent_to(b)),
    "collection stash": lambda a, b: NodePathCollection([a]).stash() if a.has_parent() else None,
    "add_child": unless_related(lambda a, b: b.node().add_child(a.node())),
    "add_stashed": unless_related(lambda a, b: b.node().add_stashed(a.node())),
    "remove_child": with_parent(lambda parent, node: parent.remove_child(node)),
    "remove_child at": lambda a, b: a.node().remove_child(0) if a.get_num_children() else None,
    "remove_stashed": lambda a, b: a.node().remove_stashed(0) if a.node().stashed else None,
    "stash_child": with_parent(lambda parent, node: parent.stash_child(node)),
    "unstash_child": with_parent(lambda parent, node: parent.unstash_child(node)),
    "remove_all_children": lambda a, b: a.node().remove_all_children(),
    "replace_child": replace_child,
    "steal_children": takes_children(lambda new, old: new.steal_children(old)),
    "copy_children": takes_children(lambda new, old: new.copy_children(old)),
    "replace_node": lambda a, b: PandaNode("replacement").replace_node(a.node()),
}
OTHERS = ["attach"] * 6 + ["toggle", "remove_component", "destroy_later", "listen", "emit", "frame"]
HOOKS = ["awake", "on_enable", "on_disable", "on_destroy", "update", "hear"]

steps = st.tuples(st.sampled_from([*EDITS, *OTHERS]), st.integers(0, 40), st.integers(0, 40))
hook_steps = steps | st.just(("raise", 0, 0))
scripts = st.dictionaries(st.sampled_from(HOOKS), st.lists(hook_steps, max_size=2), max_size=3)


class Probe(MessageAwareComponent):
    def __init__(self, game, script):
        self.game, self.script, self.state = game, script, "new"

    def enter(self, hook, allowed, state=None):
        if self.state not in allowed:
            self.game.faults.append(f"{hook} while {self.state}")
        self.state = state or self.state
        for step in self.script.get(hook, ()):
            self.game.budget -= 1
            if self.game.budget > 0 and step[0] != "frame":
                self.game.do(*step)

    def awake(self):
        self.enter("awake", ["new"], "off")

    def on_enable(self):
        self.call_later(9, print)
        self.enter("on_enable", ["off"], "on")

    def on_disable(self):
        self.enter("on_disable", ["on"], "off")

    def on_destroy(self):
        self.enter("on_destroy", ["off"], "dead")

    def update(self, dt):
        self.enter("update", ["on"])

    @handles(Damage)
    @handles(BroadcastMessage, source=OWN_NODE)
    def hear(self):
        self.enter("hear", ["on", "off"])


class Game:
    def __init__(self, scene, scripts):
        self.scene, self.scripts, self.budget = scene, scripts, 40
        self.probes, self.faults, self.token = [], [], MessageRegistrationToken(scene.bus)
        self.top = scene.base.render.attach_new_node("top")
        self.paths = [self.top.attach_new_node("n")]
        for number in range(7):
            self.paths.append(
                [self.top, *self.paths][(number + 1) // 2].attach_new_node(f"n{number}")
            )
        self.paths.append(self.paths[0].attach_new_node("chain").attach_new_node("end"))
        for number in (1, 3, 5, 7, 8):
            self.attempt("attach", number, number)

    def do(self, action, first, second):
        a = NodePath(self.paths[first % len(self.paths)])
        b = NodePath([self.top, *self.paths][second % (len(self.paths) + 1)])
        probe = self.probes[first % len(self.probes)] if self.probes else None
        if action == "collection detach" and b == self.top:
            b = a
        if action in EDITS:
            if isinstance(made := EDITS[action](a, b), NodePath):
                self.paths += [NodePath(made), *children(made)]
        elif action == "attach":
            probe = Probe(self, self.scripts[second % len(self.scripts)])
            with suppress(MessagingError):  # the node is being destroyed
                try:
                    self.scene.attach(a, probe)
                finally:
                    self.probes += [probe] if probe._dx_attachment else []
        elif action == "listen":
            self.token.register(Damage, self.ignore, target=a)
        elif action == "emit":
            self.scene.bus.emit_at(Damage(), a)
        elif action == "frame":
            self.scene.base.taskMgr.step()
        elif action == "raise":
            raise Planned
        elif probe and action == "toggle":
            probe.enabled = not probe.enabled
        elif probe and action == "remove_component":
            probe.game_object.remove_component(probe)
        elif probe:
            probe.game_object.destroy_later()

    def ignore(self): ...

    def attempt(self, *step):
        try:
            self.do(*step)
        except Planned as error:
            notes = [note for note in getattr(error, "__notes__", ()) if "Also raised" in note]
            assert all("AssertionError" not in note and "KeyError" not in note for note in notes)

    def check(self):
        assert self.faults == []
        render = self.scene.base.render
        for probe in self.scene.components(Probe):
            node = probe.node
            in_scene = node.get_top() == render and all(
                map(is_shown_child, list(node.ancestors)[:-1])
            )
            assert probe.game_object.active == in_scene
            assert probe.active == (in_scene and probe.enabled) == (probe.state == "on")
            assert probe.token.enabled == probe.active
        assert not any(link._is_stale() for link in self.scene._parts.mirror.links.values())


def test_the_scene_agrees_with_the_engine(dx_base):
    @given(st.lists(steps, min_size=5, max_size=30), st.lists(scripts, min_size=3, max_size=3))
    def check(program, scripts):
        scene = Scene(dx_base, MessageBus())
        try:
            game = Game(scene, [{}, *scripts])
            for step in program:
                below = [
                    p
                    for p in scene.components(Probe)
                    if game.paths[step[1] % len(game.paths)].is_ancestor_of(p.node)
                ]
                budget, active = game.budget, [probe for probe in below if probe.active]
                game.attempt(*step)
                game.check()
                if step[0] == "remove_node" and budget == game.budget:
                    assert all(probe.game_object.destroyed for probe in below)
                if "flatten" in step[0] and budget == game.budget:
                    assert all(probe.active for probe in active)
            game.budget = 0
            for game_object in list(scene._parts.store.game_objects.values()):
                game_object.destroy()
            store = scene._parts.store
            assert game.faults == [] and all(
                probe.state in ("dead", "new") for probe in game.probes
            )
            assert not (store.game_objects or scene.components(object) or store.mirror.departed)
            assert len(store.mirror.links) == 3 and scene.bus.registration_count == 0
        finally:
            with suppress(Planned):
                scene.close()
            dx_base.render.node().remove_all_children()
        assert not (links.watched or links._filed_under or destructions.clean_ups)
        assert not (destructions.under_way or destructions.waiting)

    check()
