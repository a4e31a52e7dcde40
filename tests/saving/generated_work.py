"""Writes a component's source at random, as a game would with no thought of loading."""

from random import Random

HEAD = """
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, cycle

from direct.interval.IntervalGlobal import Func, LerpFunc, Parallel, Sequence, Wait

from dxmessaging import ANY, BroadcastMessage, UntargetedMessage
from panda_bridge import MessageAwareComponent, handles


@dataclass(frozen=True)
class Bell{tag}(UntargetedMessage):
    number: int


@dataclass(frozen=True)
class Shout{tag}(BroadcastMessage):
    number: int


Bell, Shout, STEPS = Bell{tag}, Shout{tag}, [3, 1, 2]


class Base{tag}(MessageAwareComponent):
    def say(self, *words):
        self.diary.append((self.node.name, round(self.scene.time, 5), *words))


class Player{tag}(Base{tag}):
    def __init__(self, diary):
        self.diary, self.bag, self.level, self.handle = diary, [1, 2], 0.0, None

    def set_level(self, level):
        self.level = round(level, 5)

    @handles(Bell)
    def hear(self, bell):
        self.say("bell", bell.number)

    async def start(self):
        self.call_every(0.35, lambda: self.emit(Bell(len(self.diary))))
        self.start_coroutine(self.f1(1, 2))
        await self.f2(2, b=3)
        self.say("end")
"""
_LOOPS = [
    "range(3)",
    "[a, b]",
    "enumerate('xy')",
    "{a: 1, b + 100: 2}.items()",
    "zip(cycle(STEPS[:2]), [a, b, a])",
    "zip(count(a, 2), 'xy')",
    "reversed(STEPS)",
    "self.bag",
    "sorted({a, b})",
]


class _Writer:
    def __init__(self, seed):
        self.dice = Random(seed)

    def seconds(self):
        return self.dice.choice([0.05, 0.1, 0.13, 0.25, 0.3])

    def interval(self, depth=0):
        dice, time, n = self.dice, self.seconds(), self.dice.randrange(9)
        blend = dice.choice(["noBlend", "easeIn", "easeInOut"])
        simple = [
            f"self.node.posInterval({time}, (a % 7, {n}, 0), blendType={blend!r})",
            f"self.node.hprInterval({time}, ({n * 100}, 0, 0), (0, b % 9, 0))",
            f"self.node.scaleInterval({time}, {n + 1}, bakeInStart=0)",
            f"LerpFunc(self.set_level, {time}, {n}, a, {blend!r})",
        ]
        if depth:
            simple += [f"Func(self.say, 'call', {n})", "Func(lambda: self.say(a))", f"Wait({time})"]
        if depth == 2 or dice.random() < (0.75 if depth else 0.3):
            return dice.choice(simple)
        parts = ", ".join(self.interval(depth + 1) for _ in range(dice.randint(2, 4)))
        return f"{dice.choice(['Sequence', 'Sequence', 'Parallel'])}({parts})"

    def simple(self, function, is_in_loop):
        time, n = self.seconds(), self.dice.randrange(1, 50)
        inner = f"self.f{function - 1}(a, b={n})" if function else f"self.sleep({time})"
        leave = self.dice.choice(["break", "continue"] if is_in_loop else ["return a"])
        return self.dice.choice(
            [
                f"await self.sleep({time})",
                "await self.next_frame()",
                f"b += {n}; super().say(a, b, [x + a for x in range(2)])",
                f"b = (await {inner}) or b",
                f"if (a + b) % 4 == 0: {leave}",
                f"a = (await self.wait_for(Bell, timeout={time})).number",
                f"won = await self.first_of(self.wait_for(Bell), {inner}); self.say(won)",
                f"a = (await self.wait_for(Shout, source='**/p*', timeout={time * 3})).number",
                f"await {self.interval()}",
                f"await self.first_of({self.interval()}, self.sleep({time}))",
                f"self.handle = self.play_interval({self.interval()}, loop={n < 9})",
                f"self.handle = self.call_later({time}, lambda n={n}: self.say('late', a, b, n))",
                f"self.handle = self.start_coroutine(self.f{max(function - 1, 0)}(b, a))"
                if function
                else "self.say(self.handle and self.handle.done)",
                "self.handle and self.handle.cancel()",
                f"self.scene.bus.post(Shout({n}), source=self.node)",
                f"self.broadcast(Shout({n}))",
                f"self.token.register(Shout, lambda s: self.say(s, b), source=ANY, once={n < 30})",
                "self.bag[len(self.bag):3] = [a] * (len(self.bag) < 3)",
                f"self.call_later({time}, self.node.unstash, while_inactive=True); "
                "self.node.stash()",
                f"self.call_later({time}, self.pause_scene().cancel, real_time=True)",
                f"self.accept('key', self.say, 'key', {n})",
            ]
        )

    def block(self, depth, function, is_in_loop=False):
        lines = []
        for _ in range(self.dice.randint(1, 3) + (depth == 0) * 2):
            is_simple = depth == 3 or self.dice.random() < 0.6
            lines += (
                [self.simple(function, is_in_loop)]
                if is_simple
                else self.compound(depth, function, is_in_loop)
            )
        return lines

    def compound(self, depth, function, is_in_loop):
        def body(in_loop=is_in_loop):
            return ["    " + line for line in self.block(depth + 1, function, in_loop)]

        match self.dice.randrange(8):
            case 0 | 1:
                head = f"for i{depth} in {self.dice.choice(_LOOPS)}:"
                return [head, *body(True), f"    self.say(i{depth})"]
            case 2:
                return [f"w{depth} = 0", f"while w{depth} < 2:", f"    w{depth} += 1", *body(True)]
            case 3:
                managers = ["self.slow_scene(0.5)", "suppress(TimeoutError)"]
                managers += ["self.call_every(0.15, self.say, 'tick')"]
                return [f"with {self.dice.choice(managers)}:", *body()]
            case 4 | 5:
                caught = [
                    f"except TimeoutError as e{depth}:",
                    *body(),
                    f"    self.say(str(e{depth})[:6])",
                ]
                return ["try:", *body(), *caught]
            case 6:
                return ["try:", *body(), "finally:", "    self.say('finally', a)"]
        return ["if a % 2:", *body(), "else:", *body()]


def source_of(seed):
    """A module with the class `Player<seed>`."""
    writer, lines = _Writer(seed), [HEAD.format(tag=seed)]
    for function in range(3):
        lines += [f"    async def f{function}(self, a, b):", "        try:"]
        lines += [" " * 12 + line for line in writer.block(0, function)]
        lines += [
            "        except TimeoutError:",
            "            self.say('out')",
            "        return b",
            "",
        ]
    return "\n".join(lines)
