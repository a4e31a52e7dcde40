from tests.messages import Damage


def test_the_recorder_knows_a_node_by_each_of_its_names(dx_scene, dx_messages):
    node = dx_scene.base.render.attach_new_node("squad").attach_new_node("orc")
    game_object = dx_scene.attach(node)
    Damage().emit_at(node)
    node.remove_node()
    for name in (node, game_object, "orc", "render/squad/orc"):
        assert dx_messages.of(Damage, name) == [Damage()]
    assert dx_messages.of(Damage, "rc") == dx_messages.of(Damage, dx_scene.base.render) == []


def run(pytester, source):
    pytester.makepyfile(source)
    return pytester.runpytest_subprocess("-p", "no:cacheprovider")


def test_the_bus_fixtures_import_no_engine_and_a_failure_prints_the_trace(pytester):
    result = run(
        pytester,
        """
        import sys
        from dxmessaging import TargetedMessage, global_bus

        class Poke(TargetedMessage): ...

        def test_passes(dx_bus, dx_messages):
            Poke().emit_at("orc")
            assert global_bus() is dx_bus and "panda3d" not in sys.modules
            assert len(dx_messages.of(Poke, "orc")) == 1 and dx_messages.of(Poke, "elf") == []

        def test_fails(dx_messages):
            Poke().emit_at("elf")
            assert dx_messages.sent == []
        """,
    )
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(
        ["*dxmessaging trace*", "Poke() at 'elf', sent by test_fails*nobody"]
    )


def test_a_failure_shows_the_coroutines_that_still_wait(pytester):
    result = run(
        pytester,
        """
        from panda_bridge import MessageAwareComponent

        class Guard(MessageAwareComponent):
            async def start(self):
                await self.sleep(5)

        def test_fails(dx_scene, dx_step):
            dx_scene.attach(dx_scene.base.render.attach_new_node("gate"), Guard())
            dx_step(dt=1)
            assert False
        """,
    )
    result.stdout.fnmatch_lines(
        [
            "*waiting coroutines*",
            "render/gate: coroutine Guard.start (*.py:5) awaits sleep, 4.00 s*",
        ]
    )


def test_each_test_starts_clean_on_a_steady_clock(pytester):
    pytester.makefile(".egg", level="<Group> gate { <DCS> { 1 } }")
    result = run(
        pytester,
        """
        import pytest
        from direct.gui.DirectGui import DirectButton
        from direct.interval.IntervalGlobal import Func, LerpFunc, Sequence, Wait
        from direct.showbase.DirectObject import DirectObject
        from panda_bridge import MessageAwareComponent

        sizes, litter = set(), []

        @pytest.mark.parametrize("number", range(3))
        def test_litter(dx_scene, dx_step, number):
            base, steps = dx_scene.base, []
            sizes.add((base.render.count_num_descendants(), base.render2d.count_num_descendants()))

            class Clocked(MessageAwareComponent):
                def update(self, dt):
                    steps.append(dt)

            dx_scene.attach(base.render.attach_new_node("orc"), Clocked())
            assert base.loader.load_model("./level.egg").find("gate")
            flat = base.aspect2d
            assert not (flat.is_hidden() or flat.get_x() or flat.has_tag("t"))
            assert globalClock.frame_time == 0
            flat.hide(), flat.set_x(3), flat.set_tag("t", "litter")
            litter.clear()
            base.messenger.send("event")
            dx_step()
            dx_step(seconds=1, dt=0.25)
            assert steps == [1 / 60, 0.25, 0.25, 0.25, 0.25] and litter == [] and len(sizes) == 1

            DirectButton()
            DirectObject().accept("event", litter.append, ["event"])
            base.taskMgr.add(lambda task: litter.append("task") or task.cont, "litter")
            base.taskMgr.do_method_later(0.5, litter.append, "later")
            Sequence(Wait(0.1), Func(litter.append, "interval")).loop()
            LerpFunc(litter.append, duration=9).start()
        """,
    )
    result.assert_outcomes(passed=3)


def test_a_failures_trace_merges_repeats(pytester):
    pytester.makepyfile(
        """
        from dxmessaging import UntargetedMessage

        Rare, Tick, Tock = (type(n, (UntargetedMessage,), {}) for n in ("Rare", "Tick", "Tock"))

        def test_it(dx_bus):
            Rare().emit()
            for _ in range(2000):
                Tick().emit()
                Tock().emit()
            assert False
        """
    )
    lines = ["Rare(), sent*nobody", "Tick(), sent* (2,000 times)", "Tock(), sent* (2,000 times)"]
    pytester.runpytest_subprocess().stdout.fnmatch_lines(lines, consecutive=True)
