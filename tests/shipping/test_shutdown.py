"""However the program ends, each `on_destroy` runs once and nothing crashes."""

import subprocess
import sys

import pytest

from tests.processes import running

GAME = """
import signal, sys
from direct.showbase.ShowBase import ShowBase
from panda3d import bullet
from panda3d.core import load_prc_file_data
from dxmessaging import UntargetedMessage
from panda_bridge import Inspector, MessageAwareComponent, Scene, handles, watch_bullet

class Quit(UntargetedMessage): ...

class Busy(MessageAwareComponent):
    async def start(self):
        if self.node.name == "a":
            print("started")
        self.play_interval(self.node.hprInterval(1, (90, 0, 0)), loop=True)
        await self.sleep(999)

    def on_application_quit(self):
        print("quit", self.node.name)

    def on_destroy(self):
        print("destroy", self.node.name)

    @handles(Quit)
    def leave(self):
        sys.exit(3)

signal.signal(signal.SIGINT, signal.default_int_handler)
load_prc_file_data("", "audio-library-name null")
base = ShowBase(windowType=sys.argv[1])
scene, world = Scene(base), bullet.BulletWorld()
watch_bullet(scene, world)
Inspector(scene).visible = True
for name in "ab":
    body = base.render.attach_new_node(bullet.BulletRigidBodyNode(name))
    world.attach(body.node())
    last = scene.attach(body, Busy()).components[0]
"""
GOODBYES = ["quit", "a", "quit", "b", "destroy", "a", "destroy", "b"]


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("signal.raise_signal(signal.SIGINT)", 0),
        ("Quit().emit()", 3),
        ("1 / 0", 1),
        ("base.userExit()", 0),
    ],
)
def test_every_way_out(ending, status):
    code = f"{GAME}last.call_later(0.05, lambda: {ending})\nbase.run()"
    result = subprocess.run(
        [sys.executable, "-c", code, "none"], capture_output=True, text=True, timeout=60
    )
    assert result.stdout.split()[-8:] == GOODBYES and result.stdout.count("destroy") == 2
    assert result.returncode == status and ("Traceback" in result.stderr) == (status == 1)


def test_closing_the_window_ends_every_component_once(display):
    from Xlib import X
    from Xlib import display as x11
    from Xlib.protocol.event import ClientMessage

    with running(
        [sys.executable, "-c", GAME + "base.run()", "onscreen"], env=display, stdout=subprocess.PIPE
    ) as process:
        while process.stdout.readline().strip() != "started":
            assert process.poll() is None
        server = x11.Display(display["DISPLAY"])
        [window] = [
            w for w in server.screen().root.query_tree().children if w.get_wm_name() == "Panda"
        ]
        request = (32, [server.intern_atom("WM_DELETE_WINDOW"), X.CurrentTime, 0, 0, 0])
        window.send_event(
            ClientMessage(
                window=window, client_type=server.intern_atom("WM_PROTOCOLS"), data=request
            )
        )
        server.sync()
        assert process.wait(60) == 0 and process.stdout.read().split() == GOODBYES
        server.close()
