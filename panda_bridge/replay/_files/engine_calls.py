"""Backs up the files that the engine writes, since the engine raises no audit event."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from panda3d import core, egg

from ..._inner_seam import Method, followed_by
from ...extension import Patch
from .._inputs.calls import install_stand_ins
from .backups import BACKUPS

# Methods that have finished with the file when they return.
_WRITERS: dict[type, str] = {
    core.NodePath: "write_bam_file",
    core.Multifile: "extract_subfile",
    core.Loader: "save_sync",
    core.PNMImage: "write",
    core.PfmFile: "write",
    core.Texture: "write",
    core.GraphicsOutput: "save_screenshot",
    core.DisplayRegion: "save_screenshot",
    core.Filename: "touch unlink rename_to copy_to mkdir",
    core.VirtualFile: "write_file delete_file rename_file",
    core.VirtualFileSystem: "write_file create_file delete_file rename_file copy_file "
    "make_directory",
    egg.EggData: "write_egg",
}
_VIRTUAL_OPENERS = "open_write_file open_append_file open_read_write_file open_read_append_file"
# Methods that leave the file open, in their own object, an argument or their result.
_OPENERS: dict[type, str] = {
    core.BamFile: "open_write",
    core.DatagramOutputFile: "open",
    core.Multifile: "open_write open_read_write",
    core.OFileStream: "open",
    core.FileStream: "open",
    core.MultiplexStream: "add_file",
    core.Filename: "open_write open_append open_read_write",
    core.VirtualFile: _VIRTUAL_OPENERS,
    core.VirtualFileSystem: _VIRTUAL_OPENERS,
}
_CLOSERS = (
    core.BamFile,
    core.DatagramOutputFile,
    core.Multifile,
    core.OFileStream,
    core.FileStream,
)
_on_close_by_address: dict[int, list[Callable[[], None]]] = {}


def _back_up(values: Iterable[object]) -> set[Path]:
    """Back up each file that is among a call's arguments."""
    names = [each.get_filename() if isinstance(each, core.VirtualFile) else each for each in values]
    # Most of the engine ignores `os.chdir`, and stays in the folder in which the process began.
    folders = (Path.cwd(), Path(core.VirtualFileSystem.get_global_ptr().get_cwd()))
    paths = {
        (folder / core.Filename(name)).resolve()
        for name in names
        if isinstance(name, str | os.PathLike) and str(name) and BACKUPS.users
        for folder in folders
    }
    with BACKUPS.unwatched():
        for path in paths:
            BACKUPS.before_change(path)
    return paths


def _backing_up(stays_open: bool, original: Method) -> Method:
    def wrapper(*args: Any, **kwargs: Any) -> object:
        values, result = [*args, *kwargs.values()], None
        paths = _back_up(values)
        try:
            return (result := original(*args, **kwargs))
        finally:
            on_close = [BACKUPS.stream_opened(path) for path in paths]
            streams: list[Any] = [each for each in (result, *values) if isinstance(each, _STREAMS)]
            if stays_open and streams:
                _on_close_by_address.setdefault(streams[0].this, []).extend(on_close)
            else:
                for note_closed in on_close:
                    note_closed()

    return wrapper


def _closing(original: Method) -> Method:
    def wrapper(*args: Any) -> None:
        # The stream comes last, since a static method may be called through an instance.
        stream = args[-1]
        address = stream.this
        original(stream)
        for note_closed in _on_close_by_address.pop(address, ()):
            note_closed()

    return wrapper


def _with_watched_constructor(stream_class: Any) -> type:
    """`OFileStream(name)` opens its file in the constructor, which cannot be wrapped."""

    class MatchesOriginal(type):
        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, stream_class)

    methods = {"__init__": _backing_up(True, stream_class.__init__)}
    return MatchesOriginal(stream_class.__name__, (stream_class,), methods)


def _back_up_log(*args: object, **kwargs: object) -> None:
    """The engine opens the log file that its settings name only when it first logs a line."""
    _back_up([core.ConfigVariableFilename("notify-output").get_value()])


_STREAMS = (*_CLOSERS, core.ostream)
_PATCH = Patch(
    [
        (cls, name, partial(_backing_up, methods is _OPENERS))
        for methods in (_WRITERS, _OPENERS)
        for cls, names in methods.items()
        for name in names.split()
    ]
    + [(cls, "close", _closing) for cls in _CLOSERS]
    + [(core.VirtualFileSystem, f"close_{mode}_file", _closing) for mode in ("write", "read_write")]
)
_LOADERS = (core.load_prc_file, core.load_prc_file_data, core.loadPrcFile, core.loadPrcFileData)
_STAND_INS: dict[object, object] = {
    **{cls: _with_watched_constructor(cls) for cls in (core.OFileStream, core.FileStream)},
    **{load: followed_by(_back_up_log)(load) for load in _LOADERS},
}


def watch_engine_files(undo: ExitStack) -> None:
    _PATCH.acquire()
    undo.callback(_PATCH.release)
    install_stand_ins(_STAND_INS, [core], undo)
