"""A long history, made by copying one real file with other notes."""

import json
import struct
import time
from pathlib import Path

from .programs import workload

NOTES_FEATURE = 244
STEP = 300 * 10**9


def made_up_binaries(sequence, count):
    """Each file shares all but one of these with the file before it."""
    return [f"{number:040x}" for number in range(sequence, sequence + count)]


class Template:
    def __init__(self, path):
        self.data = bytearray(Path(path).read_bytes())
        table = sum(struct.unpack_from("<2Q", self.data, 40))
        features = int.from_bytes(self.data[72:104], "little")
        self.slot = table + 16 * (features % (1 << NOTES_FEATURE)).bit_count()
        offset, _ = struct.unpack_from("<2Q", self.data, self.slot)
        _, length = struct.unpack_from("<2I", self.data, offset)
        self.notes = json.loads(self.data[offset + 8:offset + 8 + length])

    def write(self, directory, **changes):
        notes = {**self.notes, **changes}
        text = json.dumps(notes, separators=(",", ":")).encode()
        struct.pack_into("<2Q", self.data, self.slot, len(self.data), 8 + len(text))
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(notes["start"] // 10**9))
        path = directory / f"{notes['sequence']:08}-{stamp}.perf.data"
        path.write_bytes(self.data + struct.pack("<2I", 1, len(text)) + text)
        return path

    def write_earlier(self, directory, sequence, age, binaries):
        return self.write(
            directory, sequence=sequence, start=self.notes["start"] - age,
            end=self.notes["end"] - age,
            clocks=[{**pair, "wall": pair["wall"] - age} for pair in self.notes["clocks"]],
            binaries=self.notes["binaries"] + binaries)


def record_template(daemon, spawn, name):
    """Leaves the daemon ended, and the session stopped and without files."""
    target = spawn(workload("service.c"))
    daemon.start(name, pid=[target.pid], frequency=999, max_samples=20, keep_size=0)
    daemon.wait_ended(name)
    target.kill()
    path = Path(daemon.files(name)[0]["path"])
    daemon.terminate()
    template = Template(path)
    path.unlink()
    return template


def make_history(daemon, spawn, name, count, binaries=0):
    """Gives the session so many files, five minutes apart and ending now. Returns their paths."""
    template = record_template(daemon, spawn, name)
    return [template.write_earlier(daemon.data / "sessions" / name, sequence,
                                   (count - sequence) * STEP, made_up_binaries(sequence, binaries))
            for sequence in range(1, count + 1)]


def stand_in_for_ssh(folder, *command):
    """A program for $TRACERD_SSH that runs this command here."""
    path = folder / "ssh"
    path.write_text("#!/bin/sh\nexec " + " ".join(f"'{word}'" for word in command) + "\n")
    path.chmod(0o755)
    return path
