"""The targets, and the tables that compare the results with them."""

import platform
from importlib.metadata import version

import psygnal

OURS, BARE, PLAIN = "ours", "bare loop", "plain Panda3D"
ORDINARY, UNRECORDED, REAL_TIME = "an ordinary one", "an unrecorded one", "real time"
SPAWNING, ATTACHED = "spawning them", "with attach alone"
BUDGET = "its budget"
SYNC_FRAMES, SYNC_MOTIONS = ("mean", "busiest"), ("walking", "tumbling")
PEERS = ("messenger", "blinker", "pyee", "psygnal", "esper")
GROWTH = "for each: "
SPEED, TIME = "× the speed of", "× the time of"


def _emits(work, least_at_one, sizes=(1, 7, 10, 100, 1000)):
    return [(work, n, SPEED, PEERS, least_at_one if n == 1 else 3) for n in sizes]


# Each is (work, size, which way round, what it is compared with, the limit). A number in place of
# the sides is our own figure at that size.
TARGETS = [
    *(
        (work, n, SPEED, (PLAIN,), 2.5)
        for work in ("a frame of the battle", "the battle, two components a unit")
        for n in (2000, 10_000)
    ),
    *(
        (work, n, SPEED, (PLAIN,), least)
        for work, least in (("the siege", 1.7), ("the dogfight", 2))
        for n in (2000, 10_000)
    ),
    *(
        (work, 1000, SPEED, (PLAIN,), least)
        for work, least in {
            "next_frame in a loop": 0.5,
            "sleep in a loop": 1.5,
            "a looping posInterval": 0.6,
            "a looping Sequence": 0.5,
            "wait_for in a loop": 0.5,
            "first_of a wait and a sleep": 0.5,
            "accept, for each key press": 0.5,
            "stash and unstash": 0.5,
            "get_component": 0.5,
            "spawn and remove": 0.5,
        }.items()
    ),
    *((work, 20, SPEED, (PLAIN,), 0.5) for work in ("a small game", "an Actor, made and removed")),
    ("a small idle game", 30, TIME, (PLAIN,), 4),
    *(
        (work, 3000, SPEED, (PLAIN,), least)
        for work, least in {
            "at a NodePath": 3,
            "at a GameObject": 3.5,
            "at a GameObject, its first": 3.5,
            "at a component": 3.5,
            "at self.node": 3.5,
            "at an Actor": 3.5,
            "interceptor, handler and post-processor": 3.5,
            "broadcast to ANY": 3,
            "broadcast to ANY, with the source": 2,
            "broadcast to a standing path": 1,
            "broadcast to a standing tag": 1,
            "broadcast that nobody hears": 1.2,
            "at an exact path": 1,
            "ask": 3,
        }.items()
    ),
    *(
        (f"{engine}, per touching pair", 300, SPEED, (PLAIN,), 0.8)
        for engine in ("traverser", "Bullet")
    ),
    *((f"retained {kind}", 3000, TIME, (ORDINARY,), 2) for kind in ("emit", "broadcast")),
    *((f"owners_within, {kind}", 500, SPEED, (PLAIN,), 1) for kind in ("traverser", "Bullet")),
    *(("a hovering frame", n, TIME, (PLAIN,), 1.3) for n in (50, 500)),
    ("recording the battle", 2000, TIME, (UNRECORDED,), 2),
    *((f"recording towers, {how}", 1, TIME, (UNRECORDED,), 1.1) for how in ("drawn", "not drawn")),
    ("replaying roll-a-ball", 36_000, SPEED, (REAL_TIME,), 30),
    ("replaying towers", 6000, SPEED, (REAL_TIME,), 30),
    ("saving, for each GameObject", 10_000, TIME, (SPAWNING,), 1),
    ("saving a waiting coroutine and its owner", 1000, TIME, (SPAWNING,), 2),
    ("loading, for each GameObject", 10_000, TIME, (SPAWNING,), 3),
    ("loading over a game, for each GameObject", 10_000, TIME, (SPAWNING,), 3),
    *((f"{work}, for each GameObject", 100_000, TIME, 1000, 2) for work in ("saving", "loading")),
    ("the battle, with its units spawned", 2000, TIME, (ATTACHED,), 1.05),
    ("a message between processes", 1, SPEED, ("ConnectionWriter",), 1),
    ("a round trip at 60 Hz", 1, TIME, (BUDGET,), 1),
    ("a host's frame with 100 news", 64, TIME, (BUDGET,), 1),
    *((f"a host's {which} frame, 16 guests", 1000, TIME, (BUDGET,), 1) for which in SYNC_FRAMES),
    *((f"bytes a second, {how}", 100, "× the size of", (BUDGET,), 1) for how in SYNC_MOTIONS),
    ("drawn behind, at 80 ± 20 ms", 1, TIME, (BUDGET,), 1),
    ("caught up after a stall", 1, TIME, (BUDGET,), 1),
    ("idle frame", 20_000, TIME, (PLAIN,), 5),
    *_emits("bus.emit", 3),
    *_emits("bus.emit_at", 2.5),
    *_emits("bus.emit_from", 2.5),
    *(
        row
        for name in ("emit", "emit_at", "emit_from")
        for row in _emits(f"message.{name}", 2, [1])
    ),
    *(("bus.emit", n, SPEED, ("messenger",), 5) for n in (1, 10, 100)),
    *(
        (f"bus.{name}", n, TIME, (BARE,), 1.15)
        for name in ("emit", "emit_at", "emit_from")
        for n in (100, 1000)
    ),
    ("emit_at a NodePath", 10_000, SPEED, (PLAIN,), 3),
    ("emit_at a ** path", 10_000, TIME, (PLAIN,), 1.3),
    ("update", 10_000, SPEED, (PLAIN,), 6),
    ("update", 10_000, TIME, (BARE,), 1.3),
    ("attach and remove_node", 1000, SPEED, (PLAIN,), 2),
    ("attach and remove_node", 10_000, SPEED, (PLAIN,), 6),
    ("attach and remove_node", 100_000, TIME, 1000, 2),
    ("register and remove, one address", 100_000, TIME, 1000, 2),
    ("register and remove, many addresses", 100_000, TIME, 1000, 2),
    ("heap bytes per object", 10_000, "× the size of", (PLAIN,), 1),
    ("idle frame", 100_000, TIME, 256, 2),
    ("idle frame with sleeping timers", 50_000, TIME, 1, 2),
    ("reparent_to, no GameObject", 1, TIME, (PLAIN,), 1.5),
    ("detach_node, no GameObject", 1, TIME, (PLAIN,), 1.5),
    *(("traced emit", n, TIME, (PLAIN,), 4.5) for n in (1, 10, 100)),
    ("traced emit_at a NodePath", 1, TIME, (PLAIN,), 4.5),
]


def _figure(work, value):
    if "bytes" in work:
        return f"{value:,.0f} B"
    for unit, scale in (("ms", 1e6), ("µs", 1e3)):
        if value >= scale:
            return f"{value / scale:.3g} {unit}"
    return f"{value:.0f} ns"


def _target_rows(results):
    for work, size, way, versus, limit in TARGETS:
        sides = results.get(work, {}).get(size, {})
        if isinstance(versus, int):
            others = {f"size {versus:,}": results.get(work, {}).get(versus, {}).get(OURS)}
        else:
            shared = (
                results.get("peers", {}).get(size, {}) if "emit" in work.rpartition(".")[2] else {}
            )
            others = {name: {**shared, **sides}.get(name) for name in versus}
        if OURS in sides and all(others.values()):
            name = min(others, key=others.get)
            ratio = others[name] / sides[OURS] if way == SPEED else sides[OURS] / others[name]
            met = ratio >= limit if way == SPEED else ratio <= limit
            goal = f"{'≥' if way == SPEED else '≤'} {limit}{'' if met else ', **missed**'}"
            yield work, f"{size:,}", _figure(work, sides[OURS]), f"{ratio:.2f}{way} {name}", goal


def _other_rows(results):
    targeted = {work for work, *_ in TARGETS} | {"peers"}
    for work, sizes in results.items():
        if work not in targeted:
            cells = []
            for size, sides in sizes.items():
                ratio = (
                    f" ({sides[PLAIN] / sides[OURS]:.2f}×)" if {PLAIN, OURS} <= set(sides) else ""
                )
                cells.append(
                    f"{size:,}: {_figure(work, sides[OURS])}{ratio}" if OURS in sides else ""
                )
            yield work, *(*cells, "")[:2]


def _table(heading, rows):
    return "\n".join(
        "| " + " | ".join(row) + " |" for row in (heading, ["---"] * len(heading), *rows)
    )


def report(results):
    peers = ", ".join(f"{name} {version(name)}" for name in ("panda3d", *PEERS[1:]))
    build = "compiled" if psygnal._compiled else "not compiled"
    return "\n\n".join(
        [
            f"Python {platform.python_version()} on {platform.machine()}; {peers}. "
            f"psygnal is {build}.",
            _table(("Work", "Size", "Time", "Ratio", "Target"), _target_rows(results)),
            _table(("Work", "Small", "Large"), _other_rows(results)),
        ]
    )
