"""A sound as the interval that `play_sound` plays."""

from __future__ import annotations

from typing import Any
from weakref import WeakValueDictionary

from direct.interval.SoundInterval import SoundInterval
from panda3d.core import AudioSound
from panda3d.direct import CInterval

from dxmessaging._for_bridge import Tap, brief

# The interval that has last started each sound, by the id of the game's object for that sound.
_last_started: WeakValueDictionary[int, Sound] = WeakValueDictionary()


class Sound(SoundInterval):
    """A SoundInterval that shares its sound, and is heard even if it is shorter than a frame.

    Two shots in quick succession play one AudioSound. The end of the first shot must not cut the
    second one off, so only the interval that has last started a sound may stop it.
    """

    sound: Any

    def privInitialize(self, t: float) -> None:
        _last_started[id(self.sound)] = self
        super().privInitialize(t)

    def privStep(self, t: float) -> None:
        if self.state == CInterval.S_paused:
            _last_started[id(self.sound)] = self
            self._soundPlaying = True  # without this, the engine restarts a loop at the next lap
        super().privStep(t)

    def privInstant(self) -> None:
        """The engine plays nothing for an interval that one frame passes over."""
        self.privInitialize(0)
        if not self.fLoop:
            self.state = CInterval.S_final

    def privFinalize(self) -> None:
        if _last_started.get(id(self.sound)) is self:
            super().privFinalize()
        elif not self.fLoop:
            self.state, self.currT = CInterval.S_final, self.duration

    def privInterrupt(self) -> None:
        if _last_started.get(id(self.sound)) is self:
            super().privInterrupt()
        self.state = CInterval.S_paused


def interval_for(sound: AudioSound) -> Sound:
    """It keeps the sound's own volume, and runs at the sound's play rate."""
    if not isinstance(sound, AudioSound):
        raise TypeError(
            f"Expected an AudioSound, not {brief(sound)}. Load one in awake, as in "
            'self.bang = self.scene.base.loader.load_sfx("bang.ogg").'
        )
    interval = Sound(sound, volume=None)  # type: ignore[arg-type]
    # A replay has no audio, so its sounds all have the rate 0. The file has the recorded rate.
    tap, read = Tap.current, sound.get_play_rate
    if (rate := tap.reading("play_sound", read) if tap else read()) > 0:
        interval.setPlayRate(rate)
    return interval
