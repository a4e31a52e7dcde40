"""The `dxmessaging` command."""

from __future__ import annotations

import argparse
import atexit
import importlib.util
import multiprocessing
import os
import pkgutil
import runpy
import secrets
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from panda3d.core import ExecutionEnvironment, Filename, load_prc_file_data
from tqdm import tqdm

from ..extension import FrameWrapper
from ._compared.differences import print_report
from ._errors import ReplayDifference, ReplayError
from ._files.backups import BACKUPS
from ._files.engine_calls import watch_engine_files
from ._files.python_calls import watch_python_files
from ._inputs.clock import configure_at_first_use
from ._player import replay
from ._recorder import hash_seed, record
from ._stored.frame_reader import FrameReader

_USAGE = "FILE (SCRIPT | -m MODULE) [the game's arguments]"
_REPLAY_OPTIONS = ("--watch", "--until", "--no-check", "--play-on")


def main(argv: Sequence[str] | None = None) -> int:
    options = _parse(sys.argv[1:] if argv is None else argv)
    try:
        if argv is None:
            _restart_with_hash_seed(options)
        if options.command == "record":
            return _record(options)
        if argv is None:
            _watch_files_until_exit()
        code = _replay(options)
        has_threads = sum(not thread.daemon for thread in threading.enumerate()) > 1
        if argv is None and (has_threads or multiprocessing.active_children()):
            _leave_at_once(code)
        return code
    except ReplayError as error:
        print(f"dxmessaging: {error}", file=sys.stderr)
        return 2


def _watch_files_until_exit() -> None:
    """The game's exit handlers may save. Handlers run newest first, so this one runs after them."""
    watch_python_files(never_undone := ExitStack())
    watch_engine_files(never_undone)
    atexit.register(BACKUPS.put_back)


def _leave_at_once(code: int) -> None:
    """A game that is stopped in mid-play has not told its threads and workers to end."""
    for worker in multiprocessing.active_children():
        worker.terminate()
    atexit._run_exitfuncs()
    # `print` is used to flush, since pythonw has no sys.stdout.
    print(end="", flush=True)
    os._exit(code)


def _record(options: argparse.Namespace) -> int:
    with record(options.file) as recorder:
        try:
            _run_game(options)
            code = 0
        except SystemExit as ending:
            code = _exit_code_of(ending)
        except KeyboardInterrupt:
            code = 130
        except Exception:
            traceback.print_exc()
            code = 1
    print_report(recorder)
    return code or int(bool(recorder.refusal))


def _replay(options: argparse.Namespace) -> int:
    """Run the game in a replay, with a progress bar. Print the result, and return the exit code."""
    options.watch |= options.play_on
    if not options.watch:
        load_prc_file_data("", "audio-volume 0")
    playing = replay(
        options.file,
        check=options.check,
        watch=options.watch,
        until=options.until,
        play_on=options.play_on,
    )
    total = min(playing.total_frames, options.until or playing.total_frames)
    bar = tqdm(total=total, unit=" frames", delay=1, leave=False, disable=options.watch or None)

    def count(step: Callable[[], None]) -> None:
        step()
        bar.update(playing.frames - bar.n)

    counting = FrameWrapper(count, outermost=True)
    try:
        with bar, playing:
            _run_game(options)
    except SystemExit as ending:
        _exit_code_of(ending)
    except ReplayDifference as difference:
        if difference.__cause__ and not isinstance(difference.__cause__, SystemExit):
            traceback.print_exception(difference.__cause__)
        if not options.watch:
            print_report(difference)
        print_report(f"Before that, {playing.messages:,} messages matched.")
        return 1
    except ReplayError:
        raise
    except KeyboardInterrupt:
        return 130
    except Exception:
        traceback.print_exc()
        print_report(f"The game raised that in frame {playing.frames:,}. {playing}")
        return 1
    finally:
        counting.close()
    print_report(playing)
    return 0


def _exit_code_of(ending: SystemExit) -> int:
    if isinstance(ending.code, int | None):
        return ending.code or 0
    print(ending.code, file=sys.stderr)
    return 1


def _run_game(options: argparse.Namespace) -> None:
    """Run the game's script or module as `python` would."""
    sys.argv = [options.game, *options.arguments]
    folder = options.path.resolve().parent
    ExecutionEnvironment.set_environment_variable(
        "MAIN_DIR", Filename.from_os_specific(str(folder)).to_os_specific()
    )
    # Loading any settings makes the model path read MAIN_DIR again.
    load_prc_file_data("", "")
    _forget_shadowed_modules(Path.cwd() if options.is_module else folder)
    with ExitStack() as undo:
        configure_at_first_use(undo)
        if options.is_module:
            runpy.run_module(options.game, run_name="__main__", alter_sys=True)
        else:
            sys.path[0] = str(folder)
            runpy.run_path(os.path.abspath(options.game), run_name="__main__")


def _forget_shadowed_modules(folder: Path) -> None:
    """Let a game import its own platform.py, say, though this command has imported Python's."""
    for found in pkgutil.iter_modules([str(folder)]):
        spec = getattr(sys.modules.get(found.name), "__spec__", None)
        if found.name in sys.stdlib_module_names and spec and spec.has_location:
            del sys.modules[found.name]


def _restart_with_hash_seed(options: argparse.Namespace) -> None:
    """With the recording's hash seed, a loop over a set of strings goes in the same order."""
    if options.command == "record":
        wanted = secrets.randbits(32) if hash_seed() is None else None
    else:
        wanted = FrameReader(options.file).start.hash_seed
    if wanted is not None and wanted != hash_seed() and not sys.flags.ignore_environment:
        os.environ["PYTHONHASHSEED"] = str(wanted)
        command = [sys.executable, *sys.orig_argv[1:]]
        if os.name != "posix":
            # Ctrl-C reaches both processes. The parent must not kill a child with a file to finish.
            signal.signal(signal.SIGINT, lambda *_: None)
            sys.exit(subprocess.call(command))
        os.execv(sys.executable, command)


def _parse(words: Sequence[str]) -> argparse.Namespace:
    """The command's options, with the game's `arguments` and the `path` of its main file."""
    parser = argparse.ArgumentParser(
        "dxmessaging", description="Record an unchanged Panda3D game, and play that again."
    )
    commands = parser.add_subparsers(dest="command", required=True, prog="dxmessaging")
    for name, summary in (
        ("record", "play the game, and write all that it is given to FILE"),
        ("replay", "feed FILE to the game with no window, and stop at the first difference"),
    ):
        command = commands.add_parser(
            name, help=summary, description=summary, usage=f"%(prog)s [options] {_USAGE}"
        )
        command.add_argument("file", metavar="FILE", type=lambda text: Path(text).expanduser())
        command.add_argument("game", metavar="SCRIPT", help="the game's main file")
        command.add_argument("-m", dest="is_module", action="store_true", help="SCRIPT is a module")
    command.add_argument(
        "--watch", action="store_true", help="play in a window, with the inspector"
    )
    command.add_argument("--until", type=int, metavar="FRAME", help="stop after this frame")
    command.add_argument(
        "--no-check", dest="check", action="store_false", help="only feed the input"
    )
    command.add_argument("--play-on", action="store_true", help="watch, and then take over")
    command.epilog = "These may follow the game. Whatever follows -- goes to the game."
    own, for_game = _split_arguments(words)
    options = parser.parse_args(own, argparse.Namespace(arguments=for_game))
    if getattr(options, "until", None) is not None and options.until < 1:
        parser.error("--until is the number of a frame, from 1")
    options.path = _file_of(options.game) if options.is_module else Path(options.game)
    if options.path is None or not options.path.is_file():
        parser.error(f"there is no {'module' if options.is_module else 'script'} {options.game}")
    return options


def _split_arguments(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Separate this command's own arguments from the game's."""
    own: list[str] = []
    for_game: list[str] = []
    # The three positional arguments are the command, the file and the game.
    rest, positionals_left = iter(words), 3
    for word in rest:
        is_replay_option = own[:1] == ["replay"] and word.split("=")[0] in _REPLAY_OPTIONS
        if word == "--" and not positionals_left:
            for_game += rest
        elif is_replay_option or positionals_left:
            own += [word, next(rest, "")] if word == "--until" else [word]
            positionals_left -= not word.startswith("-")
        else:
            for_game.append(word)
    return own, for_game


def _file_of(module: str) -> Path | None:
    """Find a module's file. Nothing is imported, since the recording has yet to begin."""
    sys.path[0] = os.getcwd()
    try:
        spec = importlib.util.find_spec(module.partition(".")[0])
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    if spec.submodule_search_locations is None:
        return Path(spec.origin or "")
    for folder in spec.submodule_search_locations:
        path = Path(folder, *module.split(".")[1:])
        for file in (path / "__main__.py", path.with_suffix(".py")):
            if file.is_file():
                return file
    return None
