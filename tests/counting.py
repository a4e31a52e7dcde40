"""Counts what code does, where a clock would be noisy."""

import gc
import sys
from collections import Counter

LIBRARY = ("dxmessaging", "panda_bridge")


def count_steps(run):
    """The `call`s of the library's functions, and the `line`s that they run, while `run` runs."""
    steps = Counter()

    def in_the_library(frame, event, argument):
        steps[event] += 1
        return in_the_library

    def entering(frame, event, argument):
        if frame.f_globals.get("__name__", "").partition(".")[0] in LIBRARY:
            return in_the_library(frame, event, argument)
        return None

    earlier = sys.gettrace()
    gc.disable()  # a scene has a callback for it
    sys.settrace(entering)
    try:
        run()
    finally:
        sys.settrace(earlier)
        gc.enable()
    return steps
