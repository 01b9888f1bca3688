"""Versions of runtimes that Debian lacks, from conda-forge."""

import fcntl
import os
import pwd
import shutil
from pathlib import Path

import pytest

from .programs import run

# Each test has a HOME of its own, but downloads are kept for later runs.
HOME = Path(pwd.getpwuid(os.geteuid()).pw_dir)
ENVIRONMENTS = HOME / ".cache" / "tracerd" / "environments"
DOWNLOAD_PATIENCE = 1200  # seconds


def conda_environment(*packages):
    """The folder of an environment with these packages, such as "python=3.13". Don't change it."""
    folder = ENVIRONMENTS / "+".join(packages)
    complete = folder / ".complete"
    if complete.exists():
        return folder
    if not shutil.which("micromamba"):
        pytest.skip(f"put micromamba on PATH to test with {' and '.join(packages)}")
    ENVIRONMENTS.mkdir(parents=True, exist_ok=True)
    with open(ENVIRONMENTS / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            run("micromamba", "create", "--yes", "--quiet", "--prefix", folder,
                "--override-channels", "--channel", "conda-forge", *packages,
                env={**os.environ, "HOME": str(HOME)}, timeout=DOWNLOAD_PATIENCE)
            complete.touch()
    return folder
