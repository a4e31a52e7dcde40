"""The engine's ways of writing a file, which Python's audit events know nothing of."""

from __future__ import annotations

import os
from typing import Any

from panda3d import core, egg

from ._inputs.recorded_window import Method, Wraps
from ._keeping import Keeper

_WRITERS: dict[type, str] = {
    core.NodePath: "write_bam_file",
    core.BamFile: "open_write",
    core.DatagramOutputFile: "open",
    core.Loader: "save_sync",
    core.PNMImage: "write",
    core.PfmFile: "write",
    core.Texture: "write",
    core.GraphicsOutput: "save_screenshot",
    core.DisplayRegion: "save_screenshot",
    core.Multifile: "open_write open_read_write",
    core.OFileStream: "open",
    core.Filename: "open_write open_append open_read_write touch unlink rename_to copy_to",
    core.VirtualFile: "open_write_file open_append_file open_read_write_file "
    "open_read_append_file write_file delete_file rename_file",
    core.VirtualFileSystem: "open_write_file open_append_file open_read_write_file "
    "open_read_append_file write_file create_file delete_file rename_file copy_file",
    egg.EggData: "write_egg",
}


def _keeping(original: Method) -> Method:
    def wrapper(*args: Any, **kwargs: Any) -> object:
        for value in (*args, *kwargs.values()):
            name = value.get_filename() if isinstance(value, core.VirtualFile) else value
            if isinstance(name, str | os.PathLike) and str(name):
                Keeper.keep_for_the_engine(core.Filename(name).to_os_specific())
        return original(*args, **kwargs)

    return wrapper


FILE_WRAPS: Wraps = [
    (cls, name, _keeping) for cls, names in _WRITERS.items() for name in names.split()
]
