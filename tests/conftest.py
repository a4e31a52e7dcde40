import compileall
import gc
import importlib
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

from dxmessaging import MessageBus, MessageRegistrationToken, use_bus
from tests.processes import running

pytest_plugins = ["pytester"]

settings.register_profile(
    "quick",
    max_examples=300,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long", settings.get_profile("quick"), max_examples=20_000, derandomize=False
)
settings.load_profile("quick")


def pytest_configure(config):
    """Many tests start a Python, which would compile the library anew if it may not cache that."""
    if sys.dont_write_bytecode and not hasattr(config, "workerinput"):
        for folder in ("dxmessaging", "panda_bridge", "pytest_dxmessaging", "samples"):
            compileall.compile_dir(config.rootpath / folder, quiet=2)


def pytest_collection_finish():
    """Many tests run the collector, which need not look at pytest and all the tests each time."""
    gc.collect()
    gc.freeze()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """None for a run that times or prints. Otherwise one to spare, since many tests wait."""
    if config.getoption("benchmark_enable") or config.getoption("capture") == "no":
        return 0
    return (os.cpu_count() or 1) + 1


@pytest.fixture(params=["plain", "traced"])
def bus(request):
    """Every rule must hold with and without a tracer, which takes emits down another path."""
    if request.param == "traced":
        yield request.getfixturevalue("dx_bus")
    else:
        with use_bus(MessageBus()) as plain:
            yield plain


@pytest.fixture
def token(bus):
    return MessageRegistrationToken(bus)


@pytest.fixture
def scene(dx_scene):
    return dx_scene


@pytest.fixture
def step(dx_step):
    return dx_step


@pytest.fixture
def log():
    return []


@pytest.fixture
def say(log):
    """Makes a listener that logs a label."""
    return lambda label: lambda: log.append(label)


@pytest.fixture
def display():
    """The environment of a process that has a virtual screen of its own."""
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        if os.environ.get("CI"):
            pytest.fail("CI must install Xvfb and xdotool")
        pytest.skip("needs Xvfb and xdotool")
    command = [
        "Xvfb",
        "-displayfd",
        "1",
        "-nolisten",
        "tcp",
        "-noreset",
        "-screen",
        "0",
        "1280x720x24",
    ]
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield {
            **os.environ,
            "DISPLAY": f":{server.stdout.readline().strip()}",
            "PYTHONUNBUFFERED": "1",
        }


@pytest.fixture
def reloadable(tmp_path, monkeypatch):
    """A module of message classes, for `importlib.reload`."""
    source = "import dxmessaging as dx\nclass Hit(dx.TargetedMessage): ...\nclass Stab(Hit): ...\n"
    (tmp_path / "reloadable.py").write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("reloadable")
    del sys.modules["reloadable"]
