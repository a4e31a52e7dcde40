"""Random work must happen in the order, and at the times, that exact arithmetic gives."""

from dataclasses import dataclass
from fractions import Fraction
from math import floor, prod

import pytest
from direct.actor.Actor import Actor
from direct.interval.IntervalGlobal import Func, Sequence, Wait
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dxmessaging import MessageBus
from panda_bridge import MessageAwareComponent, Scene

EIGHTH = Fraction(1, 8)
KINDS = ["later", "every", "sleeps", "sequence", "loop"]


@dataclass(eq=False)
class Pending:
    name: int
    owner: int
    kind: str
    period: Fraction
    real: bool
    left: Fraction
    calls: int = 0


class Model:
    """It knows nothing of frames: time goes from one thing that is due to the next."""

    def __init__(self, act):
        self.act, self.work = act, []
        self.time, self.paused, self.scale = Fraction(0), False, Fraction(1)
        self.active = [True, True]
        self.holds = {}  # by name: the owner, and the factor or None for a pause
        self.animated = [Fraction(0), Fraction(0)]

    def hold(self, name, owner, factor):
        self.holds.setdefault(name, (owner, factor))

    def let_go(self, name):
        self.holds.pop(name, None)

    def speed(self):
        """None while paused."""
        factors = [factor for owner, factor in self.holds.values() if self.active[owner]]
        return None if self.paused or None in factors else prod(factors, start=self.scale)

    def start(self, name, owner, kind, period, real):
        self.work.append(Pending(name, owner, kind, period, real, period))

    def cancel(self, name):
        self.work = [each for each in self.work if each.name != name]

    def pause(self, paused):
        self.paused = paused

    def rescale(self, scale):
        self.scale = scale

    def stash(self, owner, stashed):
        self.active[owner] = not stashed

    def rate(self, work):
        if self.active[work.owner]:
            return 1 if work.real else self.speed()
        return None

    def frame(self, seconds):
        began = self.time
        self.pass_time(seconds)
        for owner in (0, 1):
            self.animated[owner] += (self.time - began) * self.active[owner]

    def pass_time(self, seconds):
        while True:
            running = [(work, rate) for work in self.work if (rate := self.rate(work)) is not None]
            due = [(w.left / rate if w.left else 0, w) for w, rate in running if rate or not w.left]
            wait, work = min(due, key=lambda each: each[0], default=(seconds + 1, None))
            passing = min(wait, seconds)
            for each, rate in running:
                each.left -= passing * rate
            self.time += passing * (self.speed() or 0)
            if wait > seconds:
                return
            seconds -= wait
            work.left, work.calls = work.period, work.calls + 1
            if work.kind in ("later", "sleeps") or (work.kind == "sequence" and work.calls == 2):
                self.work.remove(work)
            if work.kind == "sleeps":
                self.work.append(work)  # a new sleep, so it loses a tie
            self.act(work.name)


class Ticker(MessageAwareComponent):
    updated = late = fixed = 0

    def fixed_update(self, dt):
        self.fixed += 1

    def update(self, dt):
        self.updated += dt

    def late_update(self, dt):
        self.late += dt


class Real:
    def __init__(self, act, scene, step):
        self.act, self.scene, self.step, self.handles = act, scene, step, {}
        self.owners, self.ticker = [MessageAwareComponent(), MessageAwareComponent()], Ticker()
        for component in (*self.owners, self.ticker):
            scene.attach(scene.base.render.attach_new_node("node"), component)
        self.holds, self.controls, self.actors = {}, [], []
        for owner in self.owners:
            self.actors.append(actor := Actor("models/panda-model", {"walk": "models/panda-walk4"}))
            actor.reparent_to(owner.node)
            actor.play("walk", fromFrame=0, toFrame=10**7)
            self.controls.append(actor.get_anim_control("walk"))

    @property
    def animated(self):
        return [control.get_full_fframe() / control.frame_rate for control in self.controls]

    def hold(self, name, owner, factor):
        if name not in self.holds:
            holder = self.owners[owner]
            is_pause = factor is None
            self.holds[name] = (
                holder.pause_scene() if is_pause else holder.slow_scene(float(factor))
            )

    def let_go(self, name):
        if name in self.holds:
            self.holds.pop(name).cancel()

    @property
    def time(self):
        return self.scene.time

    def start(self, name, owner, kind, period, real):
        component, seconds = self.owners[owner], float(period)

        def call():
            self.act(name)

        async def sleeps(sleep):
            while True:
                await sleep
                sleep = component.sleep(seconds, real_time=real)
                self.handles[name].append(sleep)
                call()

        if kind == "sleeps":
            first = component.sleep(seconds, real_time=real)
            self.handles[name] = [first]
            component.start_coroutine(sleeps(first))
        elif kind in ("later", "every"):
            start = component.call_later if kind == "later" else component.call_every
            self.handles[name] = [start(seconds, call, real_time=real)]
        else:
            twice = Sequence(Wait(seconds), Func(call), Wait(seconds), Func(call))
            self.handles[name] = [component.play_interval(twice, loop=kind == "loop")]

    def cancel(self, name):
        for handle in self.handles.get(name, ()):
            handle.cancel()

    def pause(self, paused):
        self.scene.paused = paused

    def rescale(self, scale):
        self.scene.time_scale = float(scale)

    def stash(self, owner, stashed):
        node = self.owners[owner].node
        if stashed != node.is_stashed():
            (node.stash if stashed else node.unstash)()

    def frame(self, seconds):
        self.step(dt=float(seconds))
        ticker = self.ticker
        assert ticker.updated == ticker.late == pytest.approx(self.time, abs=1e-6)
        assert ticker.fixed == floor(self.time * 64 + 1e-4)


def play(make_world, program):
    log, scripts, active = [], [], [True, True]

    def act(name):
        log.append((name, round(world.time + 1e-7, 5)))
        for step in scripts[name] if len(log) < 200 else ():
            do(*step)

    def do(action, *args):
        if action == "start":
            owner, kind, eighths, real, script = args
            if len(scripts) < 12 and (active[owner] or kind != "sleeps"):
                scripts.append(script)
                real = real and kind not in ("sequence", "loop")
                world.start(len(scripts) - 1, owner, kind, eighths * EIGHTH, real)
            return
        if action == "stash":
            active[args[0]] = not args[1]
        getattr(world, action)(*args)

    world = make_world(act)
    for step in program:
        do(*step)
        log.append([round(time + 1e-5 / 3, 4) for time in (world.time, *world.animated)])
    return log


def starts(scripts):
    fields = st.integers(0, 1), st.sampled_from(KINDS), st.integers(1, 5), st.booleans(), scripts
    return st.tuples(st.just("start"), *fields)


changes = st.one_of(
    st.tuples(st.just("pause"), st.booleans()),
    st.tuples(st.just("rescale"), st.sampled_from([Fraction(n, 2) for n in (0, 1, 2, 2, 4)])),
    st.tuples(st.just("stash"), st.integers(0, 1), st.booleans()),
    st.tuples(
        st.just("hold"),
        st.integers(0, 2),
        st.integers(0, 1),
        st.sampled_from([None, Fraction(0), Fraction(1, 2), Fraction(2)]),
    ),
    st.tuples(st.just("let_go"), st.integers(0, 2)),
    st.tuples(st.just("cancel"), st.integers(0, 8)),
)
frames = st.tuples(st.just("frame"), st.integers(1, 100).map(lambda n: Fraction(n, 128)))
scripted = starts(st.lists(changes | starts(st.just([])), max_size=2))


@pytest.mark.filterwarnings("ignore:.* has stopped game time")
def test_time_does_what_the_model_does(dx_base, dx_step):
    @settings(max_examples=settings().max_examples // 2)
    @given(
        st.lists(scripted, min_size=2, max_size=5),
        st.lists(frames | frames | changes | scripted, min_size=8, max_size=40),
    )
    @example(  # a timer that is stashed again and again just as it falls due still wins its ties
        [
            ("start", 0, "every", 2, False, [("stash", 0, True)]),
            ("start", 0, "every", 1, False, []),
        ],
        [
            ("frame", EIGHTH),
            ("start", 1, "every", 1, False, [("stash", 0, False)]),
            *[("frame", 6 * EIGHTH)] * 4,
        ],
    )
    def check(setup, program):
        with Scene(dx_base, MessageBus(), fixed_dt=1 / 64) as scene:
            actual = play(lambda act: Real(act, scene, dx_step), setup + program)
        dx_base.render.node().remove_all_children()
        assert actual == play(Model, setup + program)

    check()
