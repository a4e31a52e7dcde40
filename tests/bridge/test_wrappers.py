import inspect
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from direct.actor.Actor import Actor
from panda3d.core import (
    ModelNode,
    NodePath,
    NodePathCollection,
    PandaNode,
    Thread,
)

from dxmessaging import (
    MessageBus,
    MessageRegistrationToken,
    MessagingError,
)
from panda_bridge import (
    Scene,
)
from panda_bridge._base import patching
from panda_bridge._watching.wrappers import WRAPS
from tests.messages import Damage

CLASSES = (NodePath, NodePathCollection, PandaNode)
WRAPPED = [(cls, name) for cls, name, _ in WRAPS if cls in CLASSES]

# None of these moves an existing node, or takes one away.
HARMLESS_PREFIXES = (
    "get_",
    "set_",
    "has_",
    "is_",
    "clear",
    "find",
    "write",
    "do_billboard",
    "show",
)
HARMLESS = """
    add_hash add_path add_paths_from adjust_all_priorities adjust_draw_mask any_path append
    apply_texture_colors as_light assign calc_tight_bounds combine_with compare_tags compare_to
    compose_color_scale copy_all_properties copy_subgraph copy_tags copy_to
    count_num_descendants decode_from_bam_stream encode_to_bam_stream extend fail
    force_recompute_bounds heads_up hide hide_bounds list_tags look_at ls make_copy
    mark_bounds_stale mark_internal_bounds_stale node not_found output premunge_scene
    prepare_scene project_texture remove_duplicate_paths remove_path remove_paths_from removed
    replace_material replace_texture reserve reset_all_prev_transform reset_prev_transform
    reverse_ls unify_texture_stages verify_complete
"""


@pytest.mark.parametrize("cls", CLASSES)
def test_every_engine_method_is_wrapped_or_listed_as_harmless(cls):
    compiled = {
        name
        for name, value in vars(cls).items()
        if name.islower()
        and not name.startswith("_")
        and (inspect.ismethoddescriptor(value) or inspect.isbuiltin(value))
    }
    others = compiled - set(HARMLESS.split()) - {name for owner, name in WRAPPED if owner is cls}
    assert (
        len(compiled) > 20
        and {name for name in others if not name.startswith(HARMLESS_PREFIXES)} == set()
    )


def test_the_last_close_puts_the_originals_back(dx_base):
    def snapshot():
        return [dict(vars(cls)) for cls in {cls for cls, *_ in WRAPS}]

    before = snapshot()
    with Scene(dx_base, MessageBus()):
        with Scene(dx_base, MessageBus()):
            assert (
                NodePath.detach_node.__name__ == "detach_node"
                and "Disconnects" in NodePath.detach_node.__doc__
            )
        assert snapshot() != before
    assert snapshot() == before


def test_a_call_site_that_ran_before_the_scene_opened_is_seen(dx_base):
    def detach(node):
        node.detach_node()

    for _ in range(1000):
        detach(NodePath("warm"))
    with Scene(dx_base, MessageBus()) as scene:
        game_object = scene.attach(dx_base.render.attach_new_node("orc"))
        detach(game_object.node)
        assert not game_object.active


def test_scene_says_so_if_wrapping_cannot_take_effect(dx_base, monkeypatch):
    original, bus = NodePath.detach_node, MessageBus()
    with monkeypatch.context() as patch:
        patch.setattr(patching, "_assign", lambda methods: None)
        with pytest.raises(MessagingError, match="cannot wrap"):
            Scene(dx_base, bus)
    assert NodePath.detach_node is original
    Scene(dx_base, bus).close()


def argument_lists(other, child):
    thread, node = Thread.get_current_thread(), child.node()
    positional = [
        (),
        (0,),
        (9,),
        ("name",),
        (None,),
        (thread,),
        (other,),
        (NodePath(),),
        (other, 3),
        (other, "name"),
        (other, 3, thread),
        (node,),
        (other.node(),),
        (node, 2),
        (node, other.node()),
        (1, 2, 3, 4, 5),
    ]
    keywords = [
        {"other": other},
        {"other": other.node()},
        {"sort": 2},
        {"current_thread": thread},
        {"child_node": node},
        {"child_index": 0},
        {"node": node},
        {"name": "x", "sort": 1},
        {"nonsense": 1},
        {"self": 1},
    ]
    return [*((args, {}) for args in positional), *(((), kwargs) for kwargs in keywords)]


def outcomes(base, cls, name, wrapped, threaded):
    """What each way to call a method returns or raises, and the graph that it leaves."""
    found = []
    with (
        Scene(base, MessageBus()) if wrapped else nullcontext() as scene,
        ThreadPoolExecutor(1) as pool,
    ):
        for index in range(len(argument_lists(base.render, base.render))):
            for empty in (False, True):
                top = base.render.attach_new_node("top")
                subject, other = top.attach_new_node("subject"), top.attach_new_node("other")
                child = subject.attach_new_node(ModelNode("child"))
                subject.attach_new_node("stashed").stash()
                for path in (subject, other, child) if scene else ():
                    scene.attach(NodePath(path))
                path = NodePath() if empty else subject
                owner = {
                    NodePath: path,
                    NodePathCollection: NodePathCollection([path]),
                    PandaNode: subject.node(),
                }[cls]
                args, kwargs = argument_lists(other, child)[index]
                method = getattr(owner, name)
                try:
                    result = (
                        pool.submit(method, *args, **kwargs).result()
                        if threaded
                        else method(*args, **kwargs)
                    )
                    outcome = (type(result), str(result), str(path))
                except Exception as error:
                    outcome = (type(error), str(error).removeprefix("NodePath."))
                found.append((outcome, sorted(map(str, top.find_all_matches("**;+s")))))
                top.remove_node()
    return found


@pytest.mark.parametrize("threaded", [False, True])
@pytest.mark.parametrize(("cls", "name"), WRAPPED)
def test_a_wrapper_takes_returns_and_raises_what_the_engine_does(dx_base, cls, name, threaded):
    assert outcomes(dx_base, cls, name, True, threaded) == outcomes(
        dx_base, cls, name, False, threaded
    )


def test_refused_arguments_destroy_nothing(add):
    for node, method in (
        (add("orc").node, "remove_node"),
        (add(Actor("models/panda-model")).node, "cleanup"),
    ):
        with pytest.raises(TypeError):
            getattr(node, method)("nonsense")
        assert node
    assert not add("orc").game_object.components[0].game_object.destroyed


def test_a_subclass_may_reuse_the_engines_names(add, render, log):
    class Ship(NodePath):
        def __init__(self):
            super().__init__("ship")
            self.node = self.is_empty = self.get_ancestor = "mine"

    ship = Ship()
    add(ship)
    ship.reparent_to(render)
    Damage().emit_at(ship)
    ship.remove_node()
    assert log == ["ship enable", "ship hit", "ship disable", "ship destroy"]


@pytest.mark.parametrize("where", ["python thread", "task chain"])
def test_hooks_wait_for_the_main_thread(scene, add, make, log, step, where):
    def on_main(_):
        assert threading.current_thread() is threading.main_thread()

    a, b, c = (add(name, disable=on_main, destroy=on_main) for name in "abc")
    bare, token, finished = make("bare"), MessageRegistrationToken(), threading.Event()

    def work(task=None):
        a.node.stash()
        b.node.remove_node()
        c.enabled = False
        token.register(Damage, log.append, target=bare)
        with pytest.raises(MessagingError, match="thread"):
            scene.attach(bare)
        finished.set()

    if where == "python thread":
        threading.Thread(target=work).start()
    else:
        scene.base.taskMgr.setupTaskChain("background", numThreads=1)
        scene.base.taskMgr.add(work, "work", taskChain="background")
    assert finished.wait(30) and log == []
    step()
    scene.base.taskMgr.setupTaskChain("background", numThreads=0)
    assert log == ["a disable", "b disable", "b destroy", "c disable"]
    bare.remove_node()
    assert scene.bus.registration_count == 2


def test_the_asynchronous_loader(scene, add, render, log, step):
    loaded = []
    scene.base.loader.load_model("models/panda", callback=loaded.append)
    deadline = time.monotonic() + 60
    while not loaded and time.monotonic() < deadline:
        add("churn").node.remove_node()
        step()
    model = add(loaded[0])
    loaded[0].reparent_to(render)
    assert model.active
