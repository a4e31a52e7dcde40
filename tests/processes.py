import subprocess
from contextlib import contextmanager
from threading import Timer

LONGEST_LIFE = 240  # seconds, so that a test which waits for a line fails and does not hang


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        watchdog = Timer(LONGEST_LIFE, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.terminate()
