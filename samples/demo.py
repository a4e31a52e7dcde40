"""The `dxmessaging-demo` command."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from dxmessaging.diagnostics import trace

SAMPLES = {
    "roll-a-ball": "collect the gems in a walled arena (the default)",
    "towers": "a tower defence for the mouse, with menus and two levels",
    "brawl": "hold off waves of animated pandas, with sound, and save at any moment",
    "sumo": "push the others off a disc, over a network",
    "crates": "knock down a stack of crates, with Bullet physics",
    "swarm": "two armies of thousands, with messages per second on screen",
    "bus": "the bus alone, in the terminal, with no engine",
}
FEWEST_UNITS, MOST_UNITS = 20, 100_000
_SUMO_OPTIONS = ("join", "interface", "port")


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name may be in any script
    options = _parse(argv)
    if options.list:
        for name, summary in SAMPLES.items():
            print(f"{name:13} {summary}")
        return 0
    with ExitStack() as on_exit:
        if options.trace:
            on_exit.callback(print, f"Saved the trace to {options.trace}")
            on_exit.callback(on_exit.enter_context(trace()).save, options.trace)
        return _run_with_file(options) if options.record or options.replay else _run(options)


def _run_with_file(options: argparse.Namespace) -> int:
    from panda_bridge.replay import ReplayDifference, ReplayError, record, replay

    try:
        session = (
            record(options.record)
            if options.record
            else replay(options.replay, watch=options.watch)
        )
        with session:
            code: object = _run(options)
    except SystemExit as ending:
        code = ending.code
    except KeyboardInterrupt:
        return 130
    except (ReplayDifference, ReplayError) as error:
        print(error, file=sys.stderr)
        return 1 if isinstance(error, ReplayDifference) else 2
    print(session)
    if options.record and code:
        raise SystemExit(code)
    return 0


def _run(options: argparse.Namespace) -> int:
    # Each is imported only when chosen: "bus" needs no engine, and only "crates" needs Bullet.
    if options.sample == "bus":
        from . import bus_only

        bus_only.main()
        return 0
    if options.sample == "sumo":
        return _run_sumo(options)
    from .launcher import Sample, play

    if options.sample == "crates":
        from .crates import build as build_crates

        sample = Sample("Crates", build_crates, screenshot_at=1.6)
    elif options.sample == "towers":
        from .towers.game import build as build_towers

        sample = Sample("Towers", build_towers, screenshot_at=44.25)
    elif options.sample == "brawl":
        from .brawl import build as build_brawl

        is_heard = options.watch or not options.replay
        sample = Sample("Brawl", build_brawl, screenshot_at=17, has_sound=is_heard)
    elif options.sample == "swarm":
        from .swarm import build as build_swarm

        sample = Sample("Swarm", lambda scene, auto: build_swarm(scene, auto, options.count), 7)
    else:
        from .roll_a_ball.game import build

        sample = Sample("Roll-a-ball", build, screenshot_at=7.4)
    return play(sample, options.autoplay, options.screenshot)


def _run_sumo(options: argparse.Namespace) -> int:
    try:
        from dxmessaging.net import NetworkError
    except ModuleNotFoundError as error:
        sys.exit(str(error))
    from .launcher import Sample, play
    from .sumo.game import build

    given = {name: vars(options)[name] for name in _SUMO_OPTIONS if vars(options)[name] is not None}
    try:
        return play(
            Sample("Sumo", partial(build, **given), 4, True), options.autoplay, options.screenshot
        )
    except NetworkError as error:
        print(error, file=sys.stderr)
        return 2


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "dxmessaging-demo", description="Play a sample. F1 opens the inspector."
    )
    parser.add_argument("sample", nargs="?", default="roll-a-ball", choices=SAMPLES)
    parser.add_argument("--list", action="store_true", help="name the samples")
    parser.add_argument("--autoplay", action="store_true", help="let it play itself to the win")
    parser.add_argument("--screenshot", type=_picture, metavar="FILE", help="save a frame of play")
    parser.add_argument("--trace", type=_output, metavar="FILE", help="save a trace for Perfetto")
    parser.add_argument("--count", type=int, metavar="N", help="units in the swarm (default 3000)")
    parser.add_argument("--join", metavar="INVITATION", help="join a game of sumo")
    parser.add_argument(
        "--interface", metavar="IP", help="host sumo on this address of this machine"
    )
    parser.add_argument("--port", type=int, help="host sumo on this port, and not on any free one")
    files = parser.add_mutually_exclusive_group()
    files.add_argument(
        "--record", type=_output, metavar="FILE", help="record the game for --replay"
    )
    files.add_argument(
        "--replay", type=Path, metavar="FILE", help="check a recording, with no window"
    )
    parser.add_argument("--watch", action="store_true", help="show the replay in a window")
    options = parser.parse_args(argv)
    given = [name for name in _SUMO_OPTIONS if vars(options)[name] is not None]
    if given and options.sample != "sumo":
        parser.error(f"--{given[0]} is for sumo: dxmessaging-demo sumo --{given[0]} ...")
    if "join" in given and len(given) > 1:
        parser.error(f"--{given[1]} is for hosting: leave it out to join")
    if not 0 <= (options.port or 0) < 2**16:
        parser.error("--port must be from 0 to 65535")
    if options.watch and not options.replay:
        parser.error("--watch is for a replay: add --replay FILE")
    if options.count is None:
        options.count = 3000
    elif options.sample != "swarm":
        parser.error("--count is for the swarm: dxmessaging-demo swarm --count N")
    elif not FEWEST_UNITS <= options.count <= MOST_UNITS:
        parser.error(f"--count must be from {FEWEST_UNITS} to {MOST_UNITS}")
    if options.screenshot and options.sample == "bus":
        parser.error("the bus sample has no picture: leave out --screenshot")
    return options


def _output(text: str) -> Path:
    path = Path(text).expanduser()
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} must name a file in a folder that exists")
    return path


def _picture(text: str) -> Path:
    if Path(text).suffix.lower() not in (".png", ".jpg", ".jpeg", ".bmp"):
        raise argparse.ArgumentTypeError(f"{text!r} must end in .png, .jpg or .bmp")
    return _output(text)


if __name__ == "__main__":
    raise SystemExit(main())
