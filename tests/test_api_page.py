"""docs/api.md is current, and has every name that a running Python finds."""

import importlib
import inspect
import re

import pytest

import panda_bridge
from tools.api_page import COMMAND, PAGE, PUBLIC_MODULES, WITH_HIDDEN_MEMBERS, Page


@pytest.fixture(scope="module")
def page():
    return Page()


def test_the_page_is_current(page):
    if PAGE.read_text(encoding="utf-8") != page.text:
        pytest.fail(f"docs/api.md is out of date. Run: {COMMAND}", pytrace=False)


def test_every_public_name_has_a_description(page):
    assert not page.faults, f"Write the missing docstrings, and then run: {COMMAND}"


def test_no_private_name_is_shown(page):
    assert re.findall(r"(?<!\w)_[A-Za-z]\w*", page.text) == []


@pytest.mark.parametrize("name", PUBLIC_MODULES)
def test_the_page_has_what_a_running_python_finds(page, name):
    module = importlib.import_module(name)
    names = {*module.__all__, *(each for each in vars(module) if each.startswith("dx_"))}
    names |= {"share", "Shared"} if module is panda_bridge else set()
    for each in names:
        value = getattr(module, each)
        if not inspect.isclass(value):
            assert re.search(rf"(?m)^- `{each}\b", page.text), each
        elif each not in WITH_HIDDEN_MEMBERS:
            section = page.text.split(f"\n### `{each}`\n")[1].split("\n#")[0]
            members = {member for member in vars(value) if not member.startswith("_")}
            assert members <= set(re.findall(r"(?m)^- `(\w+)", section)), each


TOY = '''
"""Toys."""
from collections.abc import Callable
from ._parts import Ball, _Hook

__all__ = ["Ball", "kick"]

def kick(ball: Ball, /, then: _Hook | None = None, *, hard: bool = False) -> float:
    """Kick a ball.

    Returns its speed.
    """
'''
TOY_PARTS = '''
_Hook = "Callable[[Ball], object]"

class Ball:
    """A ball of some `size`."""
    size: int
    colour: str

    def roll(self) -> None: ...
'''


def test_a_small_package_gives_its_signatures_and_its_gaps(tmp_path):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy" / "__init__.py").write_text(TOY, encoding="utf-8")
    (tmp_path / "toy" / "_parts.py").write_text(TOY_PARTS, encoding="utf-8")
    page = Page(tmp_path, ["toy"])
    assert (
        "- `kick(ball: Ball, /, then: Callable[[Ball], object] | None = None, *, "
        "hard: bool = False) -> float`<br>Kick a ball. Returns its speed.\n"
    ) in page.text
    assert page.faults == [
        f"toy._parts.Ball.{each} has no docstring." for each in ("colour", "roll")
    ]
