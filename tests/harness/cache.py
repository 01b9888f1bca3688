"""The cache of digests in a test's own home."""

import os
import time
from pathlib import Path

from .programs import wait_until


def directory():
    return Path(os.environ["HOME"]) / ".cache/tracerd/digests"


def entries():
    return sorted(directory().glob("*"))


def settle(*paths):
    """A file that has only just been written gets no digest."""
    newest = max(Path(path).stat().st_ctime for path in paths)
    wait_until(lambda: time.time() > newest + 0.03)


def uses(action):
    """What the action gives, and how many entries it read and left as they were."""
    before = {path: path.open("rb") for path in entries()}
    for path in before:
        os.utime(path, (1, 1))
    result = action()
    used = 0
    for file in before.values():
        with file:
            status = os.fstat(file.fileno())
            used += status.st_nlink == 1 and status.st_mtime > 1
    return result, used
