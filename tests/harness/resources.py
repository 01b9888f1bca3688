"""What a running daemon holds."""

import os
import re
from pathlib import Path


def holdings(daemon):
    process = Path(f"/proc/{daemon.process.pid}")
    links = [os.path.realpath(link) for link in (process / "fd").iterdir()]
    return {
        "descriptors": len(links),
        "events": sum("perf_event" in link for link in links),
        "rings": (process / "maps").read_text().count("[perf_event]"),
        "threads": len(os.listdir(process / "task")),
        "memory": int(re.search(r"RssAnon:\s+(\d+)", (process / "status").read_text())[1]) * 1024,
    }
