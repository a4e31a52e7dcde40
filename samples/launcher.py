"""Runs a sample in a window or, with no display, offscreen."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from direct.showbase.ShowBase import ShowBase
from panda3d.core import ClockObject, Filename, GraphicsPipeSelection, load_prc_file_data

from panda_bridge import Inspector, MessageAwareComponent, Scene

from .outcome import RoundEnded

_LONGEST_AUTOPLAY = 180
# Thousands of nodes that move in every frame swamp the cache of transforms, so it is off.
_SETTINGS = """
transform-cache false
win-size 1280 720
aux-display p3tinydisplay
notify-level-device fatal
notify-level-display warning
print-pipe-types false
framebuffer-multisample true
multisamples 4
notify-level-util error
max-dt 0.1
"""


@dataclass(frozen=True)
class Sample:
    title: str
    build: Callable[[Scene, bool], object]  # given the scene, and whether to play by itself
    screenshot_at: float  # seconds into the round
    keeps_real_time: bool = False  # even with nobody watching, since others may join
    has_sound: bool = False


@dataclass
class Director(MessageAwareComponent):
    """Takes the screenshot, and ends the program after an automatic round."""

    autoplay: bool
    screenshot: Path | None
    screenshot_at: float
    runs_while_paused = True

    def awake(self) -> None:
        self.accept("escape", sys.exit)
        self.call_later(self.screenshot_at, self.save_screenshot)

    async def start(self) -> None:
        if self.autoplay:
            try:
                ending = await self.wait_for(RoundEnded, timeout=_LONGEST_AUTOPLAY)
            except TimeoutError:
                sys.exit(f"The round did not end in {_LONGEST_AUTOPLAY} seconds.")
            self.save_screenshot()
            seconds = ClockObject.get_global_clock().frame_time
            print(f"{ending.headline} ({seconds:.2f} seconds of play)")
            await self.sleep(1.5)
            sys.exit(0 if ending.won else 1)

    def save_screenshot(self) -> None:
        file, self.screenshot = self.screenshot, None
        window, engine = self.scene.base.win, self.scene.base.graphicsEngine
        if file is None or window is None:
            return
        was_active, window.active = window.active, True
        engine.render_frame()
        engine.render_frame()  # a window shows the frame before the one just drawn
        window.active = was_active
        folder = Filename.from_os_specific(str(file.absolute().parent))
        folder.make_true_case()
        if not window.save_screenshot(Filename(folder, file.name)):
            sys.exit(f"Could not write {file}. Choose a folder that you may write to.")
        print(f"Saved a screenshot to {file}")


def play(sample: Sample, autoplay: bool, screenshot: Path | None) -> int:
    load_prc_file_data("", f"{_SETTINGS}window-title {sample.title}")
    has_display = sys.platform in ("win32", "darwin") or bool(os.environ.get("DISPLAY"))
    if not (sample.has_sound and has_display):
        load_prc_file_data("", "audio-library-name null")
    base = ShowBase(windowType="none")
    on_screen = has_display and _open_window(base)
    if not on_screen:
        print(f"There is no display, so {sample.title} plays itself offscreen.")
        _open_offscreen(base)
        autoplay, screenshot = True, screenshot or _unused_file(sample.title.lower())
    base.disable_mouse()
    if autoplay:
        # Every frame lasts exactly as long in the game, so each run is the same.
        clock = ClockObject.get_global_clock()
        is_paced = on_screen or sample.keeps_real_time
        clock.set_mode(ClockObject.M_forced if is_paced else ClockObject.M_non_real_time)
        clock.set_frame_rate(60)
        clock.tick()
        clock.frame_time = 0
    scene = Scene(base)
    Inspector(scene)
    scene.attach(base.render, Director(autoplay, screenshot, sample.screenshot_at))
    try:
        sample.build(scene, autoplay)
        base.run()
    finally:
        base.destroy()
    return 0


def _open_window(base: ShowBase) -> bool:
    base.windowType = "onscreen"
    try:
        return bool(base.open_default_window(requireWindow=False))
    except Exception:  # what ShowBase raises when no graphics pipe works
        return False


def _open_offscreen(base: ShowBase) -> None:
    pipes = GraphicsPipeSelection.get_global_ptr()
    base.pipe = pipes.make_pipe("TinyOffscreenGraphicsPipe", "p3tinydisplay")
    base.windowType = "offscreen"
    base.open_default_window()
    if base.win is not None:
        base.win.active = False  # nobody is watching, so only the screenshot is drawn


def _unused_file(stem: str) -> Path:
    file, number = Path(f"{stem}.png"), 1
    while file.exists():
        number += 1
        file = Path(f"{stem}-{number}.png")
    return file
