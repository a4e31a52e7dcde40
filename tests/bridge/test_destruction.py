import gc
import itertools
import weakref
from contextlib import nullcontext

import pytest
from direct.actor.Actor import Actor
from direct.gui.DirectGui import DirectButton, DirectFrame, DirectScrolledFrame
from panda3d.core import (
    NodePath,
)

from dxmessaging import (
    MessageBus,
    MessageLoopError,
    MessageRegistrationToken,
    MessagingError,
)
from dxmessaging.diagnostics import trace
from panda_bridge import (
    MessageAwareComponent,
    Scene,
)
from tests.messages import Damage, Died


def ends(log):
    return [line.split()[0] for line in log if line.endswith("destroy")]


@pytest.mark.parametrize("spelling", ["remove_node", "removeNode"])
def test_children_go_first_stashed_ones_too_and_in_place(scene, add, make, log, spelling):
    places = []
    for path in ("level", "level/a", "level/a/deep/b", "level/pooled"):
        last = add(path, destroy=lambda c: places.append(c.node.get_top().name))
    last.node.stash()
    level = make("level")
    getattr(level, spelling)()
    assert ends(log) == ["b", "a", "pooled", "level"] and places == ["render"] * 4
    assert level.is_empty() and scene.bus.registration_count == 0 and scene.detached() == []


def test_self_node_is_never_empty(add, log):
    orc = add("orc")
    for _ in range(2):
        orc.node.remove_node()
        orc.game_object.destroy()
        assert type(orc.node) is NodePath and orc.node.name == "orc"
    assert orc.game_object.destroyed and not orc.active and ends(log) == ["orc"]


def test_nothing_refers_to_the_dead(scene, make, spy, step):
    class Busy(spy):
        def update(self, dt): ...

    class Subclass(NodePath):
        pass

    class Tag:
        pass

    node, component, tag, outsider = Subclass(make("level/orc")), Busy("orc"), Tag(), spy("x")
    node.set_python_tag("tag", tag)
    game_object = scene.attach(node, component)
    kept = MessageRegistrationToken().register(Died, outsider.hit, source=node)
    component.call_every(9, component.hit)
    step()
    Damage().emit_at(node)
    references = [weakref.ref(x) for x in (node, component, tag, game_object, outsider)]
    gc.disable()
    try:
        del node, component, tag, game_object, outsider
        make("level").remove_node()
        assert [reference() for reference in references] == [None] * 5
    finally:
        gc.enable()
    kept.remove()


def test_a_killing_blow_reaches_others_but_not_closed_tokens(scene, add, log, say):
    def die(component):
        component.node.remove_node()
        removed.remove()
        closing.close()

    orc = add("orc", hit=die)
    token, closing = MessageRegistrationToken(), MessageRegistrationToken()
    token.register_post_processor(Damage, say("outsider"), target=orc.node)
    token.register_post_processor(Damage, lambda m, at: log.append(at.name), target=orc.node)
    removed = token.register_post_processor(Damage, say("removed"), target=orc.node)
    closing.register_post_processor(Damage, say("closed"), target=orc.node)
    orc.token.register_post_processor(Damage, say("own"), target=orc.node)
    assert Damage().emit_at(orc.node)
    assert log[3:] == ["outsider", "orc"] and scene.bus.registration_count == 0


def test_destruction_completes_although_hooks_raise(scene, add, make, log):
    add("level/a", disable=lambda _: 1 / 0, destroy=lambda _: {}["second"])
    add("level/b")
    level = make("level")
    with pytest.raises(ZeroDivisionError) as caught:
        level.remove_node()
    assert "second" in caught.value.__notes__[0]
    assert ends(log) == ["a", "b"] and level.is_empty() and scene.bus.registration_count == 0


def test_removing_a_dying_node_or_its_ancestor_waits(add, make, log):
    def remove_all(component):
        make("level").remove_node()
        component.node.remove_node()
        log.append(str(component.node))

    add("level")
    add("level/orc", destroy=remove_all).node.remove_node()
    assert log == [
        "orc disable",
        "orc destroy",
        "render/level/orc",
        "level disable",
        "level destroy",
    ]


def test_siblings_that_remove_each_other(add, render, log):
    a = add("a", destroy=lambda _: b.node.remove_node())
    b = add("b", destroy=lambda _: a.node.remove_node())
    a.node.remove_node()
    assert ends(log) == ["a", "b"] and not render.find("[ab]")


def test_hooks_may_rescue_and_add_nodes(scene, add, make, render, spy, log):
    def meddle(component):
        loot.node.reparent_to(render)
        scene.attach(make("level/blast"), spy("blast"))

    add("level/orc", destroy=meddle)
    loot = add("level/loot")
    make("level").remove_node()
    assert ends(log) == ["orc", "blast"] and loot.active


def test_an_endless_respawn_is_refused(scene, make):
    class Hydra(MessageAwareComponent):
        def on_destroy(self):
            scene.attach(self.node.get_parent().attach_new_node("head"), Hydra())

    scene.attach(make("level/head"), Hydra())
    with pytest.raises(MessagingError, match="Respawn"):
        make("level").remove_node()
    assert scene.components(Hydra) == []
    assert scene.attach(make("other"), MessageAwareComponent()).active


def test_a_component_may_remove_its_node_in_awake(scene, make, spy, log):
    scene.attach(make("orc"), spy("a", awake=lambda c: c.node.remove_node()), spy("b"))
    assert log == ["a awake", "a destroy"] and scene.bus.registration_count == 0


def test_a_hierarchy_2000_deep(scene, render, spy, log):
    node = top = render.attach_new_node("top")
    for depth in range(2000):
        node = node.attach_new_node("n")
        scene.attach(node, spy(depth))
    top.stash()
    top.unstash()
    assert scene.emit_down(Damage(), top) == 2000 and scene.emit_up(Damage(), node)
    top.remove_node()
    assert ends(log) == [str(depth) for depth in reversed(range(2000))]


def counting(cls, method):
    def counted(self):
        self.calls += 1
        getattr(cls, method)(self)

    return type("Counted", (cls,), {"calls": 0, method: counted})


def actor():
    return counting(Actor, "cleanup")("models/panda-model", {"walk": "models/panda-walk4"})


def button():
    widget = counting(DirectButton, "destroy")()
    return widget


@pytest.mark.parametrize("build", [actor, button])
@pytest.mark.parametrize(
    "way", ["own", "remove_node", "ancestor", "destroy", "from hook", "unseen"]
)
def test_actors_and_widgets_clean_up_once_however_they_die(scene, add, make, log, step, build, way):
    node = build()
    node.reparent_to(make("level"))
    clean_up = node.cleanup if build is actor else node.destroy
    component = add(node, destroy=lambda c: clean_up() if way == "from hook" else None)
    child = add(node.attach_new_node("mid").attach_new_node("child"))
    assert component.node is node
    {
        "own": clean_up,
        "remove_node": node.remove_node,
        "ancestor": make("level").remove_node,
        "destroy": component.game_object.destroy,
        "from hook": component.game_object.destroy,
        "unseen": lambda: (UNSEEN_REMOVE(node), step()),
    }[way]()
    assert node.calls == 1 and node.is_empty() and child.game_object.destroyed
    assert len(ends(log)) == 2 and type(component.node) is NodePath
    assert build is actor or node.guiId not in node.guiDict


UNSEEN_REMOVE = NodePath.remove_node


@pytest.mark.parametrize("cls", [DirectFrame, DirectScrolledFrame])
def test_nested_widgets(add, log, cls):
    frame = cls()
    inner = DirectButton(parent=getattr(frame, "canvas", frame))
    add(frame)
    add(inner)
    frame.destroy()
    assert len(ends(log)) == 2 and not {frame.guiId, inner.guiId} & set(frame.guiDict)


def test_close_ends_everything_and_leaves_the_nodes(scene, add, render, log):
    tasks = len(scene.base.taskMgr.getAllTasks())
    widget = DirectButton()
    add(widget)
    add("orc")
    add(NodePath("detached"))
    token = MessageRegistrationToken()
    token.register(Died, log.append, source="orc")
    with pytest.raises(MessagingError, match="scene"):
        scene.bus.clear()
    scene.close()
    scene.close()
    assert len(ends(log)) == 3 and scene.bus.registration_count == 0
    assert render.find("orc") and widget.guiId in widget.guiDict
    assert len(scene.base.taskMgr.getAllTasks()) == tasks - 3
    assert Damage().emit_at("plain text again")
    with pytest.raises(MessagingError, match="closed"):
        scene.attach(render)
    widget.destroy()


def test_close_from_a_hook(scene, add, log):
    add("other")
    add("orc", destroy=lambda _: scene.close()).node.remove_node()
    assert ends(log) == ["orc", "other"]


def test_shutdown_says_quit_first_and_survives_errors(scene, add, make, spy, log, capsys):
    class Quitter(spy):
        def on_application_quit(self):
            self.note("quit")

    scene.attach(make("a"), Quitter("a", quit=lambda _: 1 / 0), Quitter("b"))
    log.clear()
    scene.base.destroy()
    assert log == ["a quit", "b quit", "a disable", "b disable", "a destroy", "b destroy"]
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_a_long_chain_of_explosions(scene, add, render, log):
    barrels = [
        add(render.attach_new_node(str(n)), hit=lambda c: c.node.remove_node()) for n in range(500)
    ]
    for barrel, following in itertools.pairwise(barrels):
        barrel.actions["destroy"] = lambda _, following=following: Damage().emit_at(following)
    Damage().emit_at(barrels[0])
    assert ends(log) == [str(n) for n in range(500)] and not render.find("499")


CHANGES = {
    "remove": lambda game_object: game_object.node.remove_node(),
    "keep_node": lambda game_object: game_object.destroy(keep_node=True),
    "component": lambda game_object: game_object.remove_component(game_object.components[0]),
    "stash": lambda game_object: game_object.node.stash(),
    "switch": lambda game_object: setattr(game_object.components[0], "enabled", False),
}


def at_depth(depth, function):
    return at_depth(depth - 1, function) if depth else function()


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("way", ["awake", "enable", "attach", *CHANGES])
def test_an_endless_chain_raises_and_leaves_the_scene_whole(dx_base, spy, way, traced):
    """From each depth, so that the stack overflows at each step of the scene's own work."""

    def spawn():
        if way not in CHANGES:
            hooks = {way: lambda _: Died().emit_from(0, bus)}
            scene.attach(dx_base.render.attach_new_node("x"), spy("x", **hooks), spy("x", **hooks))
        else:
            CHANGES[way](waiting.pop())
        Died().emit_from(0, bus)

    for depth in range(20):
        bus = MessageBus()
        with Scene(dx_base, bus) as scene, trace(bus) if traced else nullcontext():
            nodes = [dx_base.render.attach_new_node("x") for _ in range(400 * (way in CHANGES))]
            waiting = [scene.attach(node, spy("x")) for node in nodes]
            dx_base.taskMgr.step()
            with (
                MessageRegistrationToken(bus).register(Died, spawn, source=0),
                pytest.raises(MessageLoopError),
            ):
                at_depth(depth, spawn)
            dx_base.taskMgr.step()
            for node in dx_base.render.find_all_matches("x;+s"):
                node.remove_node()
            assert not scene.components(object) and bus.registration_count == 0
        assert not dx_base.taskMgr.getTasksMatching("panda_bridge*")


@pytest.mark.parametrize("way", ["remove_node", "close"])
def test_a_clean_up_that_had_to_wait_still_runs(scene, add, way):
    widget = button()
    add(widget.attach_new_node("child"), destroy=lambda _: widget.destroy())
    widget.remove_node() if way == "remove_node" else scene.close()
    assert widget.guiId not in widget.guiDict and widget.calls == 1


def test_posts_for_one_scenes_dead_do_not_trouble_the_next(scene, add, spy, log, step):
    orc = add("orc")
    for address in (orc, orc.node):
        scene.bus.post(Damage(), target=address)
    scene.close()
    with Scene(scene.base) as later:
        later.attach("orc", spy("next"))
        step()
        assert Damage().emit_at(orc.game_object) and "next hit" not in log


def test_each_barrel_of_a_field_explodes_once(scene, add, render, log):
    def explode(barrel):
        x, y = divmod(int(barrel.name), 10)
        for dx, dy in itertools.product((-1, 0, 1), repeat=2):
            if (dx or dy) and 0 <= x + dx < 10 and 0 <= y + dy < 10:
                Damage().emit_at(barrels[(x + dx) * 10 + y + dy])

    nodes = [render.attach_new_node(str(n)) for n in range(100)]
    barrels = [add(node, hit=lambda c: c.node.remove_node(), destroy=explode) for node in nodes]
    Damage().emit_at(barrels[0])
    assert sum(line.endswith("hit") for line in log) == len(ends(log)) == 100
