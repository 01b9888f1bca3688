"""Recordings that others made on real hardware, which are not part of the project."""

import os
from pathlib import Path

import pytest

RECORDINGS = Path(folder) if (folder := os.environ.get("TRACERD_RECORDINGS")) else None

needs_recordings = pytest.mark.skipif(
    not RECORDINGS, reason="set TRACERD_RECORDINGS to a folder of outside recordings")
