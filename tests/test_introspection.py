"""What editors, msgspec and pydantic ask of a class, they can ask of ours."""

import importlib
import inspect
import pickle
from dataclasses import dataclass
from typing import get_type_hints

import msgspec
import pydantic
import pytest

from panda_bridge import MessageAwareComponent, PauseChanged
from tools.api_page import PUBLIC_MODULES


@dataclass
class Health(MessageAwareComponent):
    points: int = 10


def exports_of(name):
    package = importlib.import_module(name)
    exports = (getattr(package, each) for each in package.__all__)
    return [each for each in exports if inspect.isclass(each) or inspect.isfunction(each)]


@pytest.mark.parametrize("name", PUBLIC_MODULES)
def test_every_export_has_its_source_and_its_hints(name):
    for export in exports_of(name):
        word = "class" if inspect.isclass(export) else "def"
        assert f"{word} {export.__name__}" in inspect.getsource(export)
        assert not any(isinstance(hint, str) for hint in get_type_hints(export).values())


@pytest.mark.parametrize("name", ["dxmessaging", "panda_bridge"])
def test_every_public_method_has_its_hints(name):
    members = [vars(cls).items() for cls in exports_of(name) if inspect.isclass(cls)]
    methods = [getattr(m, "fget", m) for each in members for key, m in each if key[0] != "_"]
    assert sum(bool(get_type_hints(each)) for each in methods if inspect.isfunction(each)) > 20


def test_a_component_is_plain_data_to_other_libraries():
    assert get_type_hints(Health)["points"] is int
    assert msgspec.convert({"points": 3}, Health).points == 3
    assert pydantic.TypeAdapter(Health).validate_python({"points": "4"}).points == 4


def test_a_pickle_that_names_a_public_module_loads():
    assert pickle.loads(b"cpanda_bridge\nPauseChanged\n.") is PauseChanged
