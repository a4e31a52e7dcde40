from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from panda3d.core import (
    Filename,
    ModelNode,
    NodePath,
    PandaNode,
)

from dxmessaging import (
    ANY,
    MessageBus,
    MessageRegistrationToken,
    Redirect,
)
from panda_bridge import (
    MessageAwareComponent,
    NodeDeactivated,
    NodeRemoved,
    PathError,
    Scene,
    handles,
)
from tests.counting import count_steps
from tests.messages import Damage, Died


def test_what_print_shows_is_a_path(scene, make):
    stashed = make("level/pool")
    inside = stashed.attach_new_node("é x")
    stashed.stash()
    menu = scene.base.aspect2d.attach_new_node("menu")
    for node in (scene.base.render, make("level/door"), inside, menu, scene.base.aspect2d):
        assert scene.find(str(node)) == node
    assert scene.find("aspect2d/menu") == menu and scene.find("level/pool;+s") == stashed
    assert scene.find("door", under="level") == scene.find("**/door", under=make("level"))


@pytest.mark.parametrize(
    ("path", "hint"),
    [
        ("level/dor", "did you mean 'door'"),
        ("levl/door", "did you mean 'level'"),
        ("**/dor", "did you mean 'door'"),
        ("level/pooled", r"Stashed: render/level/@@pooled"),
        ("level/Door", "letter case"),
        ("door", "Elsewhere: render/level/door"),
        ("menu", "render2d/aspect2d/menu"),
        ("lost", "Detached"),
        ("level/zzz", "there is: door"),
        ("level/../x", r"no '\.' or"),
        ("level/*;+s", "matches 2 nodes: .*door"),
    ],
)
def test_a_path_must_match_one_node_and_says_what_was_near(scene, make, path, hint):
    make("level/door")
    make("level/pooled").stash()
    scene.base.aspect2d.attach_new_node("menu")
    scene.attach(NodePath("lost"))
    for use in (scene.find, Damage().emit_at):
        with pytest.raises(PathError, match=hint):
            use(path)


@pytest.mark.parametrize(
    "path",
    [
        "",
        "/a",
        "a/",
        "a[",
        "a[]",
        "*;+z",
        "p;q",
        "+Nope",
        "@@**",
        "=",
        "\ud800",
        "a" * 5000,
        "**/a/" * 7 + "a",
    ],
)
def test_malformed_patterns(scene, path):
    with pytest.raises(PathError):
        scene.find_all(path)
    with pytest.raises(PathError):
        MessageRegistrationToken().register(Died, lambda: None, source=path)


def test_emit_at_all_skips_the_destroyed(scene, add, make, log):
    for name in "abcd":
        make(f"army/{name}").set_tag("team", "red")
    order = scene.find_all("**/**/=team=red")
    assert len(order) == 4 and order == scene.find_all("**/=team=red") and scene.find_all("x") == []
    add(order[0], hit=lambda _: [NodePath(node).remove_node() for node in order[1:3]])
    add(order[1])
    assert scene.emit_at_all(Damage(), "**/=team=red") == 2
    with pytest.raises(TypeError, match="TargetedMessage"):
        scene.emit_at_all(Died(), "nothing")


def test_a_standing_pattern_survives_a_respawn_and_runs_among_any(scene, add, make, log, say):
    token = MessageRegistrationToken()
    token.register(Damage, say("any"), target=ANY)
    first = token.register(Damage, say("pattern"), target="player")
    token.register(Damage, say("any again"), target=ANY)
    for _ in range(2):
        player = add("player")
        log.clear()
        Damage().emit_at(player.node)
        assert log == ["player hit", "any", "pattern", "any again"]
        Damage().emit_at(player)
        Damage().emit_at(make("level/player"))
        assert log.count("pattern") == 1
        player.node.remove_node()
    first.remove()


def test_a_pattern_is_tested_as_the_emit_begins_and_after_a_redirect(scene, add, make, log, say):
    token = MessageRegistrationToken()
    token.register_post_processor(Damage, say("saw orc"), target="orc")
    token.register_interceptor(Damage, lambda: Redirect("orc"), target="decoy")
    add("orc", hit=lambda c: c.node.remove_node())
    Damage().emit_at(make("decoy"))
    assert log[-1] == "saw orc"


@pytest.mark.parametrize("leave", ["stash", "detach_node"])
@pytest.mark.parametrize("moved", ["level", "level/squad", "level/squad/orc"])
def test_deactivation_matches_the_path_just_left(scene, add, make, log, leave, moved):
    add("level/squad/orc")
    MessageRegistrationToken().register(NodeDeactivated, log.append, source="level/*/orc")
    getattr(make(moved), leave)()
    assert log == [NodeDeactivated(), "orc disable"]


node_specs = st.tuples(
    st.integers(0, 20),
    st.sampled_from(["a", "b", "A", "ab", "é"]),
    st.sampled_from(["", "red", "blue"]),
    st.sampled_from(["", "", "", "stash", "hide"]),
    st.sampled_from([PandaNode, ModelNode]),
    st.booleans(),
)
parts = st.sampled_from(
    [
        "a",
        "b",
        "A",
        "é",
        "*",
        "*",
        "**",
        "**",
        "a*",
        "?",
        "[ab]",
        "[!a]",
        "@@a",
        "@@*",
        "=t",
        "=t=r*",
        "+ModelNode",
        "-PandaNode",
        "+PandaNode",
    ]
)
patterns = st.builds(
    lambda steps, flags: "/".join(steps) + flags,
    st.lists(parts, min_size=1, max_size=4),
    st.sampled_from(["", "", ";+s", ";-h", ";+i", ";+s-h+i"]),
)


def test_standing_patterns_agree_with_the_engine(dx_base):
    @given(
        st.lists(node_specs, min_size=4, max_size=14),
        st.lists(patterns, min_size=4, max_size=8),
        st.booleans(),
    )
    def check(specs, texts, from_root):
        render = dx_base.render
        with Scene(dx_base, MessageBus()) as scene:
            nodes = [render]
            for parent, name, tag, state, cls, attached in specs:
                node = nodes[parent % len(nodes)].attach_new_node(cls(name))
                nodes.append(node)
                if tag:
                    node.set_tag("t", tag)
                if attached:
                    scene.attach(node)
                if state:
                    getattr(node, state)()
            for text in texts:
                heard, path = set(), "render/" * from_root + text
                with MessageRegistrationToken(scene.bus) as token:
                    token.register(Died, lambda m, at, heard=heard: heard.add(at), source=path)
                    for node in nodes:
                        scene.bus.emit_from(Died(), node)
                assert heard == set(render.find_all_matches(text)) == set(scene.find_all(path))
        render.node().remove_all_children()

    dx_base.render.node().remove_all_children()
    check()


def test_any_text_gives_nodes_or_a_path_error(scene, make, capfd):
    node = make("a/b")

    @given(st.text("ab*?[]!-+=@;/\\hsi.é\0 ", max_size=12) | st.text(max_size=8))
    def check(text):
        with suppress(PathError):
            found, heard = scene.find_all(text), []
            with MessageRegistrationToken() as token:
                token.register(Died, heard.append, source=text)
                Died().emit_from(node)
            assert bool(heard) == (node in found)
            assert scene.find(text) == found[0]

    check()
    assert ":pgraph(error)" not in capfd.readouterr().err


def test_listeners_whose_pattern_does_not_match_are_not_even_planned(scene, render):
    class Enemy(MessageAwareComponent):
        @handles(NodeRemoved, source="player")
        def cheer(self): ...

    def lines_for_each(count):
        level = render.attach_new_node("level")
        for _ in range(count):
            scene.attach(level.attach_new_node("enemy"), Enemy())
        return count_steps(level.remove_node)["line"] / count

    assert lines_for_each(400) < lines_for_each(50) * 1.1


def test_a_pattern_listener_can_be_switched_and_is_let_go(scene, make, log):
    token, node = MessageRegistrationToken(), make("orc")
    MessageRegistrationToken().register(Died, lambda: None, source="orc")
    for change in (
        lambda: token.register(Died, log.append, source="orc"),
        token.disable,
        token.enable,
        token.close,
    ):
        change()
        Died().emit_from(node)
    assert len(log) == 2


def test_a_name_that_is_not_utf_8_does_not_break_an_emit(scene, render, log, tmp_path):
    (tmp_path / "old.egg").write_bytes(b'<Group> "caf\xe9" { <DCS> { 1 } }')
    level = scene.base.loader.load_model(Filename.from_os_specific(str(tmp_path / "old.egg")))
    level.reparent_to(render)
    for source in ("player", "**/c*x", ANY):
        MessageRegistrationToken().register(Died, log.append, source=source)
    assert Died().emit_from(level.get_child(0)) and len(log) == 1


def test_many_deep_steps_on_a_long_chain(scene, render):
    chain = [render]
    for _ in range(300):  # the engine's own search would take years
        chain.append(chain[-1].attach_new_node("n"))
    assert scene.find_all("/".join(["**/*"] * 6)) == chain[6:]
    with pytest.raises(PathError, match="No node"):
        scene.find("/".join(["**/*"] * 5) + "/**/nope")
    with pytest.raises(PathError, match="4 times"):
        scene.find("*n" * 9)


def test_many_globs_and_tags_agree_with_the_engine(scene, render, make, log):
    token = MessageRegistrationToken(scene.bus)
    kinds = ["orc", "elf", "imp", "ogre", "Troll", "bat", "rat"]
    nodes = [make(f"{team}/big{kind}1") for team in ("red", "blue") for kind in kinds]
    for node, kind in zip(nodes, kinds * 2, strict=True):
        node.set_tag(kind, "yes")
        node.get_parent().set_tag(node.get_parent().name, "")
    patterns = [each for kind in kinds for each in (f"*/*{kind}?", f"red/={kind}", f"**/*{kind}")]
    patterns += [f"={tag}/bigorc1" for tag in ("blue", *kinds)]
    for pattern in patterns:
        token.register(Damage, lambda m, at, p=pattern: log.append((p, str(at))), target=pattern)
    for node in nodes:
        Damage().emit_at(node)
    expected = [(each, str(node)) for each in patterns for node in render.find_all_matches(each)]
    assert sorted(log) == sorted(expected) and len(log) == 22
