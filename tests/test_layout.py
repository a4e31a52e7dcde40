"""What import-linter cannot say about the layout."""

import ast
import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = [
    file.parent
    for package in ("dxmessaging", "panda_bridge")
    for file in (ROOT / package).rglob("__init__.py")
]


def siblings_imported_by(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level == 1:
            yield from [node.module] if node.module else (alias.name for alias in node.names)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: str(folder.relative_to(ROOT)))
def test_folders_and_their_cycles_are_small(folder):
    files = [file for file in folder.glob("*.py") if file.stem != "__init__"]
    reach = {file.stem: set(siblings_imported_by(file)) for file in files}
    for _ in files:
        reach = {a: seen.union(*(reach.get(b, ()) for b in seen)) for a, seen in reach.items()}
    assert len(files) <= 13
    assert max(sum(a in reach.get(b, ()) for b in seen) for a, seen in reach.items()) <= 6


OPTIONAL = [
    *(f"dxmessaging/{name}" for name in ("net", "diagnostics", "codec")),
    *(f"panda_bridge/_{name}" for name in ("collisions", "inspector", "levels", "picking")),
    *(f"panda_bridge/{name}" for name in ("_pointer", "_saving", "_sharing", "replay")),
    "samples",
]
PYTHONS_OWN = {
    "_replace",
    "_fields",
    "_field_defaults",
    "_getframe",
    "_name_",
    "_run_exitfuncs",
    "_exit",
}


@pytest.mark.parametrize("folder", OPTIONAL)
def test_an_optional_part_uses_no_other_folders_private_attributes(folder):
    own, used = set(PYTHONS_OWN), set()
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.FunctionDef):
                own.add(node.name)
            elif isinstance(node, ast.Attribute) and re.fullmatch(r"_[^_].*", node.attr):
                (own if ast.unparse(node.value) == "self" else used).add(node.attr)
    assert used - own == set()


def test_no_two_classes_share_a_name():
    files = [file for folder in FOLDERS for file in folder.glob("*.py")]
    texts = [file.read_text(encoding="utf-8") for file in files]
    counts = Counter(name for text in texts for name in re.findall(r"(?m)^class _?(\w+)", text))
    counts["Own"] -= 1  # saved games name the class of OWN_NODE, so `_Own` keeps its name
    assert [name for name, count in counts.items() if count > 1] == []
