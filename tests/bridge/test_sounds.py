"""Panda3D chooses its audio library once, so the tests with real audio need their own process."""

import os
import subprocess
import sys
from pathlib import Path


def test_play_sound_with_openal():
    cases = Path(__file__).with_name("sound_cases.py")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-n0", "-p", "no:cacheprovider", str(cases)],
        env={**os.environ, "ALSOFT_DRIVERS": "null"},  # which plays with no device
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert result.returncode == 0, result.stdout + result.stderr
