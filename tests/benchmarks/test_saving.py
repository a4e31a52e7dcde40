"""Saving and loading, against spawning the same GameObjects."""

from dataclasses import dataclass
from functools import partial
from io import BytesIO

import pytest
from panda3d.core import load_prc_file_data, unload_prc_file

from panda_bridge import MessageAwareComponent, handles, load_game, save_game
from tests.benchmarks.entities import parents_for
from tests.benchmarks.report import ATTACHED, OURS, SPAWNING
from tests.benchmarks.test_battle import FRAMES, Damage, begin_battle


@dataclass
class Orc(MessageAwareComponent):
    health: int = 21
    speed: float = 1.5
    title: str = "orc"

    def update(self, dt):
        self.speed += dt

    @handles(Damage)
    def take(self, damage):
        self.health -= damage.amount


@pytest.fixture(autouse=True)
def without_the_cache_of_transforms():
    """With thousands of places in it, that would take most of the time of each side."""
    page = load_prc_file_data("", "transform-cache false")
    yield
    unload_prc_file(page)


@pytest.mark.parametrize("work", ["spawning", "saving", "loading", "loading over a game"])
@pytest.mark.parametrize("size", [1000, 10_000, 100_000])
def test_saving(measure, record, benchmark, dx_base, dx_scene, work, size):
    parents, file = parents_for(dx_base.render, size), BytesIO()

    def orc(place):
        node = parents[place].attach_new_node("orc")
        node.set_pos(place, 1, 0)
        return dx_scene.attach(node, Orc())

    def spawn():
        for place in range(size):
            dx_scene.spawn("orc", place)

    def clear():
        for each in dx_scene.components(Orc):
            each.node.remove_node()
        file.seek(0)

    dx_scene.kinds["orc"], rounds = orc, 2 if size > 10_000 else 7
    if work == "spawning":
        measure("saving, for each GameObject", size, SPAWNING, spawn, size, rounds, clear)
        for title in ("loading", "loading over a game") if benchmark.enabled else ():
            nanoseconds = benchmark.stats["min"] / size * 1e9
            record(f"{title}, for each GameObject", size, SPAWNING, nanoseconds)
    else:
        spawn()
        dx_scene.components(Orc)[-1].health = 1
        save_game(dx_scene, file)
        run, setup = lambda: load_game(dx_scene, file), clear
        if work == "loading over a game":
            setup = partial(file.seek, 0)
        elif work == "saving":
            run, setup = lambda: save_game(dx_scene, BytesIO()), None
        measure(f"{work}, for each GameObject", size, OURS, run, size, rounds, setup)
        assert dx_scene.components(Orc)[-1].health == 1
    assert len(dx_scene.components(Orc)) == size


@pytest.mark.parametrize("which", [OURS, SPAWNING])
def test_saving_untouched_scenery(measure, dx_base, dx_scene, which):
    def level():
        node = dx_base.render.attach_new_node("level")
        for place in range(10_000):
            node.attach_new_node("rock").set_x(place)
        return node

    def clear():
        dx_scene.find("level").remove_node()

    dx_scene.kinds["level"], spawn = level, partial(dx_scene.spawn, "level")
    spawn()
    save_game(dx_scene, file := BytesIO())
    assert b"rock" not in file.getvalue()
    run, setup = (spawn, clear) if which == SPAWNING else (partial(save_game, dx_scene, file), None)
    measure("saving a plain node that play never touched", 10_000, which, run, 10_000, 7, setup)


class Patrol(MessageAwareComponent):
    async def start(self):
        for lap in range(1000):
            await self.sleep(60)
            self.node.set_x(lap)


@pytest.mark.parametrize("which", [OURS, SPAWNING])
def test_saving_coroutines(measure, dx_base, dx_scene, dx_step, which):
    def spawn():
        for _ in range(1000):
            dx_scene.spawn("guard")
        dx_step()  # in which each coroutine begins

    def clear():
        for each in dx_scene.components(Patrol):
            each.node.remove_node()

    dx_scene.kinds["guard"] = lambda: dx_scene.attach(
        dx_base.render.attach_new_node("guard"), Patrol()
    )
    spawn()
    save_game(dx_scene, file := BytesIO())
    assert file.getvalue().count(b'"coroutine"') == 1000
    run, setup = (spawn, clear) if which == SPAWNING else (partial(save_game, dx_scene, file), None)
    measure("saving a waiting coroutine and its owner", 1000, which, run, 1000, 7, setup)


@pytest.mark.parametrize("which", [OURS, ATTACHED])
def test_the_battle_with_its_units_spawned(measure, dx_base, dx_scene, dx_step, which):
    def through(kind):
        """Both sides aim at NodePaths, which is what `spawn` returns."""
        dx_scene.kinds["unit"] = kind
        if which == OURS:
            return lambda field, place: dx_scene.spawn("unit", field, place)
        return lambda field, place: kind(field, place).node

    field = begin_battle(dx_base, dx_scene, through=through)
    dx_step(80)
    measure("the battle, with its units spawned", 2000, which, lambda: dx_step(FRAMES), FRAMES, 30)
    assert field.deaths > 2000
