"""What import-linter cannot say about the layout."""

import ast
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
