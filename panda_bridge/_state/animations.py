"""An animation's record, and the way back from it. The engine has setters for little of that."""

from __future__ import annotations

from typing import Any, NamedTuple

from panda3d.core import AnimInterface

from .._watching.animation import animator, clock_moved

# The engine's own methods, which the scene's wrappers replace later.
_STARTS = {name: getattr(AnimInterface, name) for name in ("play", "loop", "pingpong")}
_get_rate, _set_rate = AnimInterface.get_play_rate, AnimInterface.set_play_rate


class AnimationRecord(NamedTuple):
    mode: str  # "pose", "play", "loop" or "pingpong"
    frames: tuple[float, float] | None  # the first and the last, unless it plays them all
    progress: float  # in frames from the first, counting the way back of a pingpong too
    rate: float


def _record_of(control: Any) -> AnimationRecord:
    # Only its text tells the mode: "AnimControl(walk, panda: loop, frame 3)".
    mode = str(control).rpartition(": ")[2].partition(",")[0]
    frames = animator.played_frames.get(control.this) if mode in _STARTS else None
    first, last = frames or (0, control.get_num_frames() - 1)
    progress, rate = control.get_full_fframe() - first, _get_rate(control)
    if mode == "pingpong":
        _set_rate(control, 1)
        with clock_moved(1e-6):
            is_on_the_way_back = control.get_full_fframe() - first < progress
        _set_rate(control, rate)
        progress = 2 * (last - first + 1) - progress if is_on_the_way_back else progress
    return AnimationRecord(mode if mode in _STARTS else "pose", frames, progress, rate)


def _restore(control: Any, record: AnimationRecord) -> None:
    """An animation's place follows from the time of its start, so it is started in the past."""
    if record.mode == "pose":
        control.pose(record.progress)
    else:
        _set_rate(control, 1)
        restart = () if record.mode == "play" else (True,)
        with clock_moved(-record.progress / (control.get_anim().get_base_frame_rate() or 1)):
            _STARTS[record.mode](control, *restart, *record.frames or ())
        animator.note_played_frames(control, record.frames or ())
    _set_rate(control, record.rate)


record_of, restore = animator.at_own_rate(_record_of), animator.at_own_rate(_restore)
