"""Nothing is lost: to a full disk, a damaged file, or a new version of the game."""

import errno
import io
import json
import os
import random
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from panda3d.core import Filename

from panda_bridge import MessageAwareComponent, SaveError, load_game, save_game
from panda_bridge._saving import files
from tests.saving import generated_game
from tests.saving.test_promise import new_game, saved

HERE = Path(__file__).parent


@dataclass
class Knight(MessageAwareComponent):
    health: int = 10
    title: str = "Sir Éric"

    def heal(self, amount):
        self.health += amount


@pytest.fixture
def knight(game):
    knight = game.one(Knight)
    knight.health = 7
    knight.call_later(1, knight.heal, 2)
    return knight


@pytest.mark.parametrize("form", [str, Path, lambda path: Filename.from_os_specific(str(path))])
def test_each_form_of_path_and_a_new_folder(scene, knight, tmp_path, form):
    save_game(scene, file := form(tmp_path / "сейвы" / "slot 1"))
    knight.health = 0
    load_game(scene, file)
    assert scene.component(Knight).health == 7 and os.listdir(tmp_path / "сейвы") == ["slot 1"]


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_save_that_is_cut_short_leaves_the_last(scene, knight, tmp_path, monkeypatch, error):
    save_game(scene, file := tmp_path / "slot")
    last, knight.health = file.read_bytes(), 1

    def fail(descriptor):
        assert file.read_bytes() == last  # which is what a kill at this moment would leave
        raise error

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(SaveError if isinstance(error, OSError) else KeyboardInterrupt):
        save_game(scene, file)
    assert file.read_bytes() == last and os.listdir(tmp_path) == ["slot"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_an_editor_saves_it(game, knight, encoding):
    text = game.save().decode().replace("\n", "\r\n").replace('"health":7', '"health" : 99')
    game.load(text.encode(encoding))
    assert game.scene.component(Knight).health == 99
    assert game.scene.component(Knight).title == "Sir Éric"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b'"health":7', b'"health":7,,', "line 3, column"),
        (b'"health":7', b'"health":"7"', "knight #1: Knight.health holds '7'"),
        (b'"health":7', b'"health":{"os:system":{}}', "Knight.health"),
        (b'"format":2', b'"format":3', "newer"),
        (b'"format":2,', b"", "not a saved game"),
        (b'"parent"', b'"pos":[1,NaN,3],"parent"', "pos"),
        (b'"parent"', b'"posn":[1,2,3],"parent"', "posn"),
        (b'"method":"heal"', b'"method":"__init__"', "no method"),
        (b'"method":"heal",', b"", "method"),
        (b'"args":[2]', b'"args":[]', "amount"),
        (b'"kind":"knight"', b'"kind":"knight","args":[1]', "does not take"),
        (b'"random":"', b'"random":"0', "random"),
        (b"\xc3\x89", b"\xc9", "UTF-8"),
        (b'"health":7', b'"health":' + b"[" * 100_000, "nested"),
        (b'"health":7', b'"health":{"any":' + b"[" * 40 + b"]" * 40 + b"}", "32 deep"),
    ],
    ids=range(15),
)
def test_a_fault_is_named_and_nothing_is_touched(game, knight, step, old, new, words):
    data = game.save()
    assert old in data
    step()
    with pytest.raises(SaveError) as caught:
        game.load(data.replace(old, new))
    assert words in str(caught.value) and knight.active and game.scene.time > 0


def test_every_cause_is_listed(game, knight):
    game.one(Knight)
    data = json.loads(game.save())
    data["spawns"][0]["kind"] = "squire"
    first, second = (each["objects"][""]["components"][0] for each in data["spawns"])
    first["class"], second["fields"]["title"] = "this:Squire", 3
    with pytest.raises(SaveError) as caught:
        game.load(data)
    assert len(caught.value.faults) == 3


def test_what_cannot_be_read(scene, knight, tmp_path, monkeypatch):
    with pytest.raises(SaveError, match="cannot be read") as caught:
        load_game(scene, tmp_path / "none")
    assert type(caught.value.__cause__) is FileNotFoundError
    with pytest.raises(TypeError, match="binary"):
        save_game(scene, io.StringIO())
    with open(tmp_path / "huge", "wb") as huge:
        huge.truncate(files.LARGEST + 1)
    with pytest.raises(SaveError, match="256 MB"):
        load_game(scene, tmp_path / "huge")
    os.remove(tmp_path / "huge")


def test_a_kind_that_raises_puts_the_game_back(game, scene, knight, step):
    boss = game.spawn("boss")
    data = game.save()
    boss.remove_node()
    step(dt=0.25)
    knight.health, scene.kinds["boss"], state = 3, lambda: 1 / 0, random.getstate()
    with pytest.raises(SaveError, match="ZeroDivisionError"):
        game.load(data)
    assert scene.time == 0.25 and random.getstate() == state
    step(dt=0.75)
    assert scene.component(Knight).health == 5


def test_a_new_version_of_the_game(game, scene):
    @dataclass
    class Paladin(MessageAwareComponent):
        health: int = 10
        faith: int = 3

    def castle(cls, *others):
        node = game.render.attach_new_node("castle")
        for name in ("coin", *others):
            scene.attach(node.attach_new_node(name), MessageAwareComponent())
        return scene.attach(node, cls(), *(MessageAwareComponent() for _ in others))

    def upgrade(data, version):
        assert version == 3
        return json.loads(json.dumps(data).replace(":Knight", f":{Paladin.__qualname__}"))

    scene.kinds["castle"] = lambda: castle(Knight)
    scene.spawn("castle")
    scene.component(Knight).health = 4
    scene.find("castle/coin").remove_node()
    data = game.save(version=3)
    scene.kinds["castle"] = lambda: castle(Paladin, "crate")
    game.load(data, migrate=upgrade)
    paladin = scene.component(Paladin)
    assert (paladin.health, paladin.faith, hasattr(paladin, "title")) == (4, 3, False)
    assert [each.name for each in paladin.node.children] == ["crate"]
    assert len(paladin.game_object.components) == 2


def test_no_edit_gives_anything_but_a_load_or_a_save_error(dx_base, dx_step):
    dice, junk = random.Random(1), [None, -1, 2, 1e30, "", "#1", "x/y", [], {}, [0], {"value": 0}]
    with new_game(dx_base, 3) as scene:
        generated_game.play(scene, dx_step, [0.05] * 8)
        whole, refused = saved(scene), 0
        for _ in range(settings.default.max_examples // 12):
            data = json.loads(whole)
            places = [(data, key) for key in data]
            for holder, key in places:
                if isinstance(inner := holder[key], dict | list):
                    places += [
                        (inner, k) for k in (inner if type(inner) is dict else range(len(inner)))
                    ]
            holder, key = dice.choice(places)
            holder[key] = dice.choice(junk)
            try:
                load_game(scene, io.BytesIO(json.dumps(data).encode()))
            except SaveError:
                refused += 1
            load_game(scene, io.BytesIO(whole))
        assert refused > 8


def test_format_1_loads_for_good(dx_base, dx_step):
    with new_game(dx_base, 0) as scene:
        load_game(scene, HERE / "format-1.save")
        expected = json.loads((HERE / "format-1.json").read_text(encoding="utf-8"))
        assert generated_game.world_of(scene) == expected


@pytest.mark.parametrize(("refusals", "is_saved"), [(3, True), (99, False)])
def test_a_file_that_a_scanner_has_open(scene, tmp_path, monkeypatch, refusals, is_saved):
    """As on Windows, where nothing replaces a file while any program is reading it."""
    (file := tmp_path / "slot").write_text("earlier")
    replace, left = os.replace, iter(range(refusals))

    def scanned(*paths):
        if next(left, None) is not None:
            raise PermissionError(13, "Access is denied")
        replace(*paths)

    monkeypatch.setattr(os, "replace", scanned)
    with nullcontext() if is_saved else pytest.raises(SaveError, match="Access is denied"):
        save_game(scene, file)
    assert (file.read_text() != "earlier") is is_saved and os.listdir(tmp_path) == ["slot"]
