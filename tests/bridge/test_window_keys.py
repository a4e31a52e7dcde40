"""Real keys in a real window."""

import subprocess
import sys

GAME = """
import subprocess, sys, time
from direct.showbase.ShowBase import ShowBase
from panda3d.core import load_prc_file_data
from Xlib import X, display
from panda_bridge import MessageAwareComponent, Scene

load_prc_file_data("", "load-display p3tinydisplay\\naudio-library-name null")
base, log = ShowBase(), []
Scene(base).attach(base.render, player := MessageAwareComponent())
for event in ("raw-w", "raw-w-up", "shift-e", "shift-e-up"):
    player.accept(event, lambda event=event: log.append(event))

def until(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        base.taskMgr.step()

def focus(window):
    server.set_input_focus(window, X.RevertToNone, X.CurrentTime)
    server.sync()

server = display.Display()
until(lambda: base.win.get_properties().open and base.win.get_window_handle())
focus(base.win.get_window_handle().get_int_handle())
until(lambda: base.win.get_properties().foreground)
subprocess.run(["xdotool", "key", "shift+e", "keydown", "w"], check=True)
until(lambda: "raw-w" in log)
focus(X.NONE)
until(lambda: "raw-w-up" in log)
print(*dict.fromkeys(log))
"""


def test_no_key_sticks_under_shift_or_a_loss_of_focus(display):
    result = subprocess.run(
        [sys.executable, "-c", GAME], env=display, capture_output=True, text=True
    )
    assert "shift-e shift-e-up raw-w raw-w-up" in result.stdout, result.stderr
