"""Tracepoints for a run, without changing the machine's mounts."""

import ctypes
import os
import subprocess
from pathlib import Path

CLONE_NEWNS = 0x20000
TRACEFS = Path("/sys/kernel/tracing")


def mount_tracefs_privately():
    """Gives this process and its children a mount namespace of their own, with tracefs in it."""
    if os.geteuid() == 0 and ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0:
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        if not (TRACEFS / "events").exists():
            subprocess.run(["mount", "-t", "tracefs", "tracefs", TRACEFS], check=True)
