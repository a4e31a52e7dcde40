import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

USAGE = Path(__file__).with_name("usage.py")
ROOT = USAGE.parents[2]
REJECTED = {
    n for n, line in enumerate(USAGE.read_text().splitlines(), 1) if line.endswith("# rejected")
}


def run(*arguments):
    environment = {
        **os.environ,
        # --verifytypes ignores --pythonpath, and asks the first Python that it finds.
        "PATH": os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"])),
        "PYTHONPATH": str(ROOT),
        "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1",
    }
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True).stdout


def test_mypy_rejects_exactly_the_mistakes():
    output = run("mypy", "--strict", USAGE)
    assert {int(n) for n in re.findall(r"usage\.py:(\d+): error", output)} == REJECTED, output


def test_pyright_rejects_exactly_the_mistakes():
    report = json.loads(run("pyright", "--outputjson", "--pythonpath", sys.executable, USAGE))
    errors = [item for item in report["generalDiagnostics"] if item["severity"] == "error"]
    assert {error["range"]["start"]["line"] + 1 for error in errors} == REJECTED, errors


@pytest.mark.parametrize("package", ["dxmessaging", "panda_bridge", "pytest_dxmessaging"])
def test_the_public_api_is_completely_typed_and_documented(package):
    output = run(
        "pyright", "--verifytypes", package, "--ignoreexternal", "--pythonpath", sys.executable
    )
    assert "Type completeness score: 100%" in output, output
    assert output.count("without docstring: 0") == 2, output
