import gc

import pytest

from dxmessaging import ANY
from dxmessaging.diagnostics import CallRecord, EmitRecord
from panda_bridge import Inspector
from tests.messages import Damage, Died, Score

pytestmark = pytest.mark.dx_no_trace


def messages(scene, screen):
    """The frame and the title of each row of Messages."""
    screen()
    lines = list(scene.base.aspect2d.find("**/Messages/body").children)[1:-1]
    rows = [[each.node().text for each in list(line.children)[1:]] for line in lines]
    return [(frame, title) for frame, _, title in rows if title]


def test_it_keeps_the_last_frames_while_it_is_hidden(scene, add, step, screen, click):
    inspector, orc = Inspector(scene, history=5), add("orc", hit=lambda c: c.broadcast(Died()))
    orc.call_every(1 / 60, lambda: Damage(scene.frame).emit_at(orc.node))
    step(20)
    inspector.paused = True
    click("Damage at orc")
    assert {"x5", "Spy.hit "} <= set(screen()) and "Sent in frame 20 by" in " ".join(screen())
    click("Damage at orc")
    listed = [row for row in messages(scene, screen) if "Damage" in row[1]][1:]
    assert listed == [(str(n), f"Damage at orc  (amount={n})") for n in range(20, 15, -1)]


@pytest.mark.parametrize("history", [0, 100])
def test_hiding_forgets_only_without_a_history(scene, screen, step, history):
    inspector = Inspector(scene, history=history)
    inspector.toggle()
    Score(1).emit()
    inspector.toggle()
    assert bool(scene.bus._tracer.watchers) == bool(history)
    inspector.toggle()
    assert ("Score(points=1)" in screen()) == bool(history)
    inspector.toggle()
    step(100)
    inspector.toggle()
    assert "Score(points=1)" not in screen()
    inspector.close()
    assert not scene.bus._tracer.watchers


@pytest.mark.parametrize("history", [-1, 1.5, True, "600", None])
def test_a_history_is_a_number_of_frames(scene, history):
    with pytest.raises(ValueError, match="number of frames"):
        Inspector(scene, history=history)


@pytest.mark.parametrize(("listeners", "emits"), [(1, 30_000), (300, 300)])
def test_a_flood_is_bounded_and_spares_the_rare(scene, worker, screen, listeners, emits):
    def records():
        gc.collect()  # or an earlier test's would be counted
        return sum(issubclass(type(each), EmitRecord | CallRecord) for each in gc.get_objects())

    inspector, before = Inspector(scene, history=10**9), records()
    for _ in range(listeners):
        worker.token.register(Damage, lambda: None, target=ANY)
    Score(1).emit()
    for _ in range(emits):
        Damage().emit_at(worker.node)
    assert 10_000 < records() - before < 21_000
    inspector.visible = True
    assert {"Score(points=1)", f"x{emits:,}"} <= set(screen())


@pytest.mark.parametrize(
    ("words", "amounts"),
    [
        ("ORC damage", {1, 2}),
        ("damage orc -=2", {1}),
        ("cave/ -", {2, 3}),
        ("unheard damage", {3}),
        ("orc elf", set()),
    ],
)
def test_the_filters_words_match_in_any_order(scene, add, screen, type_in, words, amounts):
    inspector = Inspector(scene, history=600)
    targets = [add(path) for path in ("orc", "cave/orc", "cave/elf")]
    targets[2].enabled = False
    for amount, target in enumerate(targets, 1):
        Damage(amount).emit_at(target.node)
    inspector.visible = True
    type_in(words)
    assert {int(t[-2]) for _, t in messages(scene, screen) if "amount" in t} == amounts


def test_a_break_takes_the_same_words(scene, add, step):
    inspector, orc, elf = Inspector(scene), add("orc"), add("elf")
    inspector.break_on("elf damage")
    Damage().emit_at(orc.node)
    assert not inspector.paused
    Damage().emit_at(elf.node)
    assert inspector.paused


def test_the_filter_searches_the_tree(scene, inspector, add, worker, screen, type_in, click):
    imps = [add(f"level/cave/imp{number}") for number in range(60)]
    add("level/field/orc")
    type_in("spy 57")
    shown = set(screen())
    assert {"level", "cave", "imp57"} <= shown and not {"imp5", "field", "orc", "worker"} & shown
    click("imp57")
    assert inspector.selected is imps[57].game_object
    type_in("x", "spy 57")
    assert "No GameObject matches the filter." in screen()


def test_a_row_of_many_addresses_opens_into_one_for_each(scene, inspector, add, screen, click):
    for number in range(8):
        Damage(number).emit_at(add(f"imp{number}").node)
    for _ in range(2):
        click("Damage at several")
    click("Damage at imp3")
    assert "at render/imp3" in screen()


def test_namesakes_are_never_merged(scene, render, add, screen, type_in):
    inspector = Inspector(scene, history=600)
    walkers = [add(render.attach_new_node("walker")) for _ in range(3)]
    hands = [add(walker.node.attach_new_node("hand")) for walker in walkers]
    for target in (walkers[0], walkers[1], hands[1], hands[2]):
        Damage().emit_at(target.node)
    walkers[0].node.remove_node()
    Damage().emit_at(walkers[1].node)
    inspector.visible = True
    titles = [title.split()[2] for _, title in messages(scene, screen) if "Damage" in title]
    assert titles == ["walker#2", "walker#3/hand", "walker#2/hand", "walker"] and "x2" in screen()
    type_in("walker#3")
    assert "walker#2" not in " ".join(screen())
    inspector.selected = walkers[2].game_object
    assert {"walker#3", "render/walker#3"} <= set(screen())
