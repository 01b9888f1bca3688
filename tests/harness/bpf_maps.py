"""What is in the BPF maps of a process that a test has started."""

import contextlib
import ctypes
import os
import platform
import re
import struct
from pathlib import Path

SYS_PIDFD_GETFD = 438
SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
BPF_MAP_GET_NEXT_KEY = 4
HASH_TYPES = {1, 5, 9, 10}  # plain, for each CPU, and both with LRU

syscall = ctypes.CDLL(None).syscall


def count_keys(fd, key_size, most):
    key = ctypes.create_string_buffer(key_size)
    for count in range(most):
        attr = struct.pack("<I4xQQ", fd, count and ctypes.addressof(key), ctypes.addressof(key))
        if syscall(SYS_BPF, BPF_MAP_GET_NEXT_KEY, attr, len(attr)) < 0:
            return count
    return most


def bpf_maps(pid):
    """How many maps it has, and how many entries the hash tables among them."""
    maps = entries = 0
    process = os.pidfd_open(pid)
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            facts = {name: int(value) for name, value in re.findall(r"(?m)^(\w+):\s+(\d+)$",
                                                                    path.read_text())}
            maps += "map_type" in facts
            if facts.get("map_type") in HASH_TYPES and \
                    (fd := syscall(SYS_PIDFD_GETFD, process, int(path.name), 0)) >= 0:
                entries += count_keys(fd, facts["key_size"], facts["max_entries"])
                os.close(fd)
    os.close(process)
    return {"BPF maps": maps, "BPF entries": entries}
