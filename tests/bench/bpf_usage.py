"""What a process's BPF programs and maps cost. Their time is spent in the tasks that they watch."""

import contextlib
import ctypes
import os
import re
from collections.abc import Iterator
from pathlib import Path

RUN_TIME = 0  # BPF_STATS_RUN_TIME


@contextlib.contextmanager
def bpf_timed() -> Iterator[None]:
    """The kernel times BPF programs while this descriptor is open, which slows them a little."""
    fd = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(RUN_TIME)
    if fd < 0:
        raise OSError(-fd, "Can't have the kernel time BPF programs")
    try:
        yield
    finally:
        os.close(fd)


def total(pid: int, kind: str, field: str) -> int:
    """Over the process's programs or maps, each once. A link names its program, but has no sums."""
    values = {}
    for entry in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            fields = dict(re.findall(r"(?m)^(\w+):\s+(\d+)$", entry.read_text()))
            if f"{kind}_type" in fields and field in fields:
                values[fields[f"{kind}_id"]] = int(fields[field])
    return sum(values.values())


def bpf_cpu(pid: int) -> float:
    """Seconds so far, within `bpf_timed`."""
    return total(pid, "prog", "run_time_ns") / 1e9


def bpf_memory(pid: int) -> int:
    return total(pid, "prog", "memlock") + total(pid, "map", "memlock")
