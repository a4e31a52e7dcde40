import enum
import json
import re
import struct
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from panda3d.core import (
    Filename,
    GeomNode,
    LColor,
    LVector2i,
    ModelRoot,
    NodePath,
    Point3,
    Vec3,
)

from panda_bridge import (
    LevelError,
    MessageAwareComponent,
    attach_tagged,
    handles,
)
from tests.messages import Damage


class Team(enum.IntEnum):
    DARK_RED = 1
    BLUE = 2


@dataclass
class Health(MessageAwareComponent):
    points: int = 10
    speed: float = 1.0
    armoured: bool = False
    title: str = ""
    team: Team = Team.BLUE
    size: Literal["small", "large"] = "small"
    lean: Literal[-1, 0, 1] = 0
    loot: list[str] = field(default_factory=list)
    waves: tuple[int, ...] = ()
    pair: tuple[str, float] = ("", 0)
    weights: "list[float] | None" = None
    home: Vec3 | None = None
    cell: LVector2i | None = None
    route: list[Point3] = field(default_factory=list)
    tint: LColor | None = None
    friends: list[NodePath] = field(default_factory=list)
    table: dict | None = None


class Door(MessageAwareComponent):
    locked = False
    delay: float = 0

    @handles(Damage)
    def open(self):
        self.node.stash()


class Switch(MessageAwareComponent):
    def __init__(self, opens: NodePath, uses=1):
        if uses < 0:
            raise ValueError("uses cannot be negative")
        self.opens, self.uses = opens, uses


CLASSES = [Health, Door, Switch]


@pytest.fixture
def load(scene, make):
    def load(nodes):
        for path, tags in nodes.items():
            node = make(f"level/{path}")
            for key, value in tags.items():
                node.set_tag(key, value)
        return attach_tagged(scene, "level", CLASSES)

    return load


@pytest.mark.parametrize(
    ("name", "expected", "spellings"),
    [
        ("points", 25, ["25", " 25\r\n", "25.0", "+25", "2.5e1", "'25'", "25;"]),
        ("speed", -0.5, ["-0.5", "-.5", "\u22120.5"]),
        ("armoured", True, ["true", "True", "TRUE", "1", "1.0", " yes "]),
        ("armoured", False, ["false", "False", "0", "off"]),
        ("title", "__import__('os'), 25", [" __import__('os'), 25 "]),
        ("team", Team.DARK_RED, ["DARK_RED", "dark red", "Dark-Red", "1", "1.0", "Team.DARK_RED"]),
        ("lean", -1, ["-1", "-1.0"]),
        ("size", "large", ["Large"]),
        (
            "loot",
            ["gold key", "gem"],
            [
                "gold key, gem",
                "gold key;gem;",
                "gold key\ngem",
                "['gold key', 'gem']",
                '["gold key","gem"]',
                "[gold key, gem]",
            ],
        ),
        ("loot", [], ["", "[]"]),
        ("waves", (1, 2), ["1 2", "1,2", "1; 2", "[1.0, 2.0]", "(1, 2)", "1\n2"]),
        ("pair", ("a", 2.5), ["a, 2.5"]),
        ("weights", None, ["None", ""]),
        ("weights", [2.5], ["2.5"]),
        ("home", Vec3(1, 2, 3), ["1 2 3", "1, 2, 3", "[1.0, 2.0, 3.0]", "(1;2;3)"]),
        ("cell", LVector2i(1, 2), ["1.0 2"]),
        (
            "route",
            [Point3(1, 2, 3), Point3(4, 5, 6)],
            ["1 2 3; 4 5 6", "1,2,3\n4,5,6", "[[1, 2, 3], [4, 5, 6]]", "(1 2 3) (4 5 6)"],
        ),
        (
            "tint",
            LColor(1, 0, 0, 1),
            ["#ff0000", "#F00", "#ff0000ff", "1 0 0", "[1.0, 0.0, 0.0, 1.0]"],
        ),
        ("enabled", False, ["false"]),
    ],
)
def test_values_as_people_type_them(load, name, expected, spellings):
    nodes = {
        f"n{n}": {"components": "Health", f"Health.{name}": text}
        for n, text in enumerate(spellings)
    }
    values = [getattr(game_object.components[0], name) for game_object in load(nodes)]
    assert [(type(value), value) for value in values] == [(type(expected), expected)] * len(
        spellings
    )


@pytest.mark.parametrize(
    "listed",
    [
        "Door, Health",
        " door ;HEALTH; ",
        "Door\r\nHealth",
        "Door Health",
        "['Door', 'Health']",
        "Door,\nHealth",
    ],
)
def test_names_as_people_type_them(load, listed):
    [game_object] = load(
        {
            "door": {
                " Components ": listed,
                "health . POINTS": "25",
                "Door.locked": "1",
                "material": "oak",
            }
        }
    )
    door, health = game_object.components
    assert door.locked is True and health.points == 25


def test_references(scene, load, make):
    hud = scene.base.aspect2d.attach_new_node("hud")
    make("level/pool/spare").stash()
    friends = "Gate, west/door, **/=boss, spare, aspect2d/hud"
    load(
        {
            "west/door": {},
            "east/door": {"boss": ""},
            "a/b/gate": {},
            "orc": {"components": "Health", "Health.friends": friends},
        }
    )
    expected = [
        scene.find(f"level/{path};+s")
        for path in ("a/b/gate", "west/door", "east/door", "pool/spare")
    ]
    assert scene.components(Health)[0].friends == [*expected, hud]


FAULTS = [
    ({"components": "Helth"}, "Did you mean 'Health'"),
    ({"components": "os.system"}, "classes passed in are: Health, Door, Switch"),
    ({"componets": "Health"}, "Did you mean 'components'"),
    ({"components": "Door, door"}, "listed twice"),
    ({"components": "Door", "COMPONENTS": "Health"}, "same tag"),
    ({"Health.points": "1"}, "Add Health"),
    ({"Helth.points": "1"}, "Did you mean 'Health'"),
    ({"components": "Health", "Health_points": "1"}, "Did you mean 'Health.points'"),
    ({"components": "Health", "points": "1"}, "Did you mean 'Health.points'"),
    ({"components": "Health", "Health.pionts": "1"}, "Did you mean 'points'"),
    ({"components": "Health", "Health.node": "x"}, "no field"),
    ({"components": "Health", "Health._dx_attachment": "x"}, "no field"),
    ({"components": "Health", "Health.points": "1", "health.points": "2"}, "Another tag"),
    ({"components": "Health", "Health.points": "2.5"}, "whole number"),
    ({"components": "Health", "Health.points": "1 + 1"}, "not a number"),
    ({"components": "Health", "Health.points": "9" * 70_000}, "65,536"),
    ({"components": "Health", "Health.speed": "2,5"}, "decimal point"),
    ({"components": "Health", "Health.speed": "nan"}, "not a number"),
    ({"components": "Health", "Health.weights": "1,5; 2,5"}, "decimal commas"),
    ({"components": "Health", "Health.armoured": "2"}, "true or false"),
    ({"components": "Health", "Health.team": "blu"}, "Did you mean 'BLUE'"),
    ({"components": "Health", "Health.team": "-1"}, "not a choice"),
    ({"components": "Health", "Health.home": "1 2"}, "3 numbers"),
    ({"components": "Health", "Health.table": "{}"}, "cannot give a dict"),
    ({"components": "Switch"}, "Switch.opens.*missing"),
    ({"components": "Switch", "Switch.opens": "gaet"}, "Did you mean 'gate'"),
    ({"components": "Switch", "Switch.opens": "twin"}, "matches 2 nodes"),
    ({"components": "Switch", "Switch.opens": "gate", "Switch.uses": "-1"}, "cannot be negative"),
]


def test_one_error_lists_every_fault_and_nothing_is_attached(scene, load):
    nodes = {"gate": {"components": "Door"}, "a/twin": {}, "b/twin": {}}
    with pytest.raises(LevelError) as caught:
        load(nodes | {f"bad{n}": tags for n, (tags, _) in enumerate(FAULTS)})
    for number, (fault, (_, hint)) in enumerate(zip(caught.value.faults, FAULTS, strict=True)):
        assert re.match(rf"render/level/bad{number}, tag '.*{hint}", fault) and fault in str(
            caught.value
        )
    assert scene.components(object) == []


def test_a_level_is_attached_once(scene, load):
    load({"gate": {"components": "Door"}})
    with pytest.raises(LevelError, match="already"):
        load({})


def test_all_wake_before_any_is_enabled(scene, make, spy, log):
    for name in "ab":
        make(name).set_tag("components", "Spy")
        make(name).set_tag("Spy.name", name)
    spy.__annotations__["name"] = str
    attach_tagged(scene, scene.base.render, [spy])
    assert log == ["a awake", "b awake", "a enable", "b enable"]


EGG = """<Group> room {
  <Group> gate { <DCS> { 1 } <Tag> components { Door, Health } <Tag> Health.points { 25 }
    <Tag> Health.home { 1 2 3 } <Tag> Health.armoured { true } <Tag> Health.title { "Porte é" } }
  <Group> lever { <DCS> { 1 } <Tag> components { Switch } <Tag> Switch.opens { gate } }
}"""
GATE = {
    "components": ["Door", "Health"],
    "Health.points": 25.0,
    "Health.home": [1, 2, 3],
    "Health.armoured": True,
    "Health.title": "Porte é",
}
GLTF = {
    "asset": {"version": "2.0"},
    "scene": 0,
    "scenes": [{"nodes": [0, 1]}],
    "nodes": [
        {"name": "gate", "extras": GATE},
        {"name": "lever", "extras": {"components": "Switch", "Switch.opens": "gate"}},
    ],
}


@pytest.mark.parametrize("extension", ["egg", "bam", "gltf", "glb"])
def test_a_file_alone_wires_a_door_to_a_switch(scene, render, tmp_path, extension):
    def load(name):
        return scene.base.loader.load_model(Filename.from_os_specific(str(tmp_path / name)))

    document = json.dumps(GLTF).encode()
    document += b" " * (-len(document) % 4)
    (tmp_path / "level.egg").write_text(EGG, encoding="utf-8")
    (tmp_path / "level.gltf").write_bytes(document)
    header = struct.pack("<4sIII4s", b"glTF", 2, 20 + len(document), len(document), b"JSON")
    (tmp_path / "level.glb").write_bytes(header + document)
    load("level.egg").write_bam_file(Filename.from_os_specific(str(tmp_path / "level.bam")))

    level = load(f"level.{extension}")
    level.reparent_to(render)
    attach_tagged(scene, level, CLASSES)
    [health], [switch] = scene.components(Health), scene.components(Switch)
    assert (health.points, health.home, health.armoured, health.title) == (
        25,
        (1, 2, 3),
        True,
        "Porte é",
    )
    Damage().emit_at(switch.opens)
    assert not health.active


def test_any_tag_gives_a_value_of_the_right_type_or_a_level_error(scene, render):
    noise = st.text("0123456789.,;-+e#fx[]()'\"{}:\\ \n*/=@", max_size=14) | st.text(
        st.characters(codec="utf-8"), max_size=8
    )
    types = {
        "points": int,
        "speed": float,
        "armoured": bool,
        "team": Team,
        "loot": list,
        "waves": tuple,
        "pair": tuple,
        "route": list,
        "friends": list,
        "home": Vec3 | None,
        "cell": LVector2i | None,
        "tint": LColor | None,
    }

    @given(st.sampled_from(list(types)), noise, noise, noise)
    def check(name, text, key, listed):
        for tags in ({f"Health.{name}": text}, {key: text}, {"components": listed}):
            node = render.attach_new_node("n")
            for tag, value in ({"components": "Health"} | tags).items():
                node.set_tag(tag, value)
            with suppress(LevelError):
                for game_object in attach_tagged(scene, node, CLASSES):
                    assert isinstance(getattr(game_object.components[0], name), types[name])
            node.remove_node()

    check()


class Mood(enum.Enum):
    CALM = "calm"
    ANGRY = "angry"


class Rank(enum.Enum):
    LOW = 1
    HIGH = 2


@dataclass
class Lever(MessageAwareComponent):
    opens: NodePath | None = None
    also: list[NodePath] = field(default_factory=list)
    label: str = ""
    mood: Mood = Mood.CALM
    rank: Rank = Rank.LOW


def pointer(name):
    return {"name": name, "type": "Object"}


def lever(**fields):
    return {"name": "lever", "extras": {"components": "Lever", "Lever": fields}}


@pytest.fixture
def export(scene, render, tmp_path):
    """Writes nodes as Blender does, loads them, and gives the levers."""

    def export(*nodes, binary=False, edit=id, **tables):
        children = {index for node in nodes for index in node.get("children", ())}
        roots = [index for index in range(len(nodes)) if index not in children]
        data = json.dumps({**GLTF, "scenes": [{"nodes": roots}], "nodes": nodes, **tables}).encode()
        if binary:
            data += b" " * (-len(data) % 4)
            data = struct.pack("<4sIII4s", b"glTF", 2, len(data) + 20, len(data), b"JSON") + data
        file = tmp_path / f"level{len(render.children)}.{'glb' if binary else 'gltf'}"
        file.write_bytes(data)
        level = scene.base.loader.load_model(Filename.from_os_specific(str(file)))
        level.reparent_to(render)
        edit(level)
        return [each.components[0] for each in attach_tagged(scene, level, [Lever])]

    return export


def test_pointers_and_property_groups(export):
    group = lever(opens=pointer("a/b*"), also=[pointer("gate"), pointer("a/b*")], mood=1, rank=2)
    [made] = export({"name": "gate"}, {"name": "a/b*"}, group)
    assert [node.name for node in (made.opens, *made.also)] == ["a/b*", "gate", "a/b*"]
    assert (made.mood, made.rank) == (Mood.ANGRY, Rank.HIGH)


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"rank": 1}, "value of .*LOW.* or the position of .*HIGH"),
        ({"lable": "x"}, "Did you mean 'label'"),
        ({"label": pointer("lever")}, "as a NodePath"),
        ({"opens": pointer("levr")}, "Did you mean 'lever'"),
        ({"opens": {"name": "lever", "type": "Mesh"}}, "Point at an object"),
    ],
)
def test_faults_in_a_group(export, fields, fault):
    with pytest.raises(LevelError, match=fault):
        export(lever(**fields))


CAMERA = {
    "name": "gate",
    "type": "perspective",
    "perspective": {"yfov": 1, "znear": 1, "zfar": 9, "aspectRatio": 1},
}
MESH = {"name": "gate", "primitives": []}


@pytest.mark.parametrize("data", ["mesh", "camera"])
def test_an_object_wins_over_data_of_its_name(export, data):
    nodes = {"name": "gate", data: 0}, {"name": "other", data: 0}, lever(opens="gate")
    [made] = export(
        *nodes, {"name": "room", "children": [0, 1, 2]}, meshes=[MESH], cameras=[CAMERA]
    )
    assert made.opens.get_parent().name == "room"


@pytest.mark.parametrize("opens", ["gate", pointer("gate")])
def test_each_copy_of_a_collection_wires_itself(export, opens):
    pair = {"name": "gate"}, lever(opens=opens)
    copies = {"name": "west", "children": [2, 3]}, {"name": "east", "children": [4, 5]}
    levers = export(*pair * 3, *copies)
    assert [each.opens.get_parent() == each.node.get_parent() for each in levers] == [True] * 3


def test_a_whole_path_from_the_root_still_means_that_node(export):
    room = {"name": "room", "children": [1, 2]}
    [made] = export({"name": "gate"}, {"name": "gate"}, lever(opens="gate"), room)
    assert made.opens.get_parent().name != "room"


def test_other_tools_tags_are_left_alone(export):
    node = lever()
    node["extras"] |= {"bevy_components": "{}", "components_meta": {}, "hops.status": "ok"}
    assert len(export(node)) == 1


@pytest.mark.parametrize("binary", [False, True])
def test_tags_on_data_apply_to_each_object_that_uses_it(export, binary):
    extras = {"components": "Lever", "Lever": {"label": "mesh", "mood": 1}}
    plain, own = {"name": "door", "mesh": 0}, {"Lever.label": "own"}
    made = export(
        plain,
        {"name": "door", "mesh": 1},
        {**plain, "extras": own},
        {"mesh": 0, "extras": {"components": ""}},
        {"camera": 0},
        meshes=[{**MESH, "extras": extras}, {**MESH, "name": "bare"}],
        cameras=[{**CAMERA, "extras": {"Components": "lever"}}],
        binary=binary,
    )
    assert [(each.node.name, each.label, each.mood) for each in made] == [
        ("door", "mesh", Mood.ANGRY),
        ("door", "own", Mood.ANGRY),
        ("node4", "", Mood.CALM),
    ]


@pytest.mark.parametrize("extras", [{"components": "Unheard"}, {"Lever.mood": "sleepy"}])
def test_a_fault_on_data_does_not_keep_a_stored_level_shut(export, extras):
    nodes = {"name": "rock", "mesh": 0}, {**lever(label="own"), "mesh": 0}
    with pytest.warns(RuntimeWarning, match="(?s)do without the tags.*rock"):
        [made] = export(*nodes, meshes=[{**MESH, "extras": extras}])
    assert made.label == "own"


def test_tags_on_data_follow_the_data_and_not_a_name(export):
    def edit(level):
        level.find("crate").set_name("player")
        level.attach_new_node("crate")
        level.attach_new_node(ModelRoot("prop")).attach_new_node("crate").attach_new_node(
            GeomNode("gate")
        )

    mesh = {**MESH, "extras": {"components": "Lever"}}
    [made] = export({"name": "crate", "mesh": 0, "scale": [-1, 1, 1]}, meshes=[mesh], edit=edit)
    assert made.node.name == "player"


def test_an_objects_own_fault_is_named_when_its_data_lists_the_class(export):
    node = {"mesh": 0, "extras": {"Lever.mood": "sleepy"}}
    with pytest.raises(LevelError, match="'sleepy' is not a choice") as caught:
        export(node, meshes=[{**MESH, "extras": {"components": "Lever"}}])
    assert len(caught.value.faults) == 1
