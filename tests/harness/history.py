"""A long history, made by copying one real file with other notes."""

import json
import struct
import time
from pathlib import Path

from .programs import workload

STEP = 300 * 10**9


def made_up_binaries(sequence, count):
    """Each file shares all but one of these with the file before it."""
    return [f"{number:040x}" for number in range(sequence, sequence + count)]


def read_notes(section):
    notes = {}
    while section:
        _, length = struct.unpack_from("<2I", section)
        notes |= json.loads(section[8:8 + length])
        section = section[8 + length:]
    return notes


def notes_section(notes):
    """Version 2, whose second part lists the binaries."""
    parts = ({key: value for key, value in notes.items() if key != "binaries"},
             {"binaries": notes.get("binaries", [])})
    texts = [json.dumps(part, separators=(",", ":")).encode() for part in parts]
    return b"".join(struct.pack("<2I", 2, len(text)) + text for text in texts)


def without_records(path):
    """The file's bytes, with FINISHED_ROUND in the place of all its records."""
    data = bytearray(Path(path).read_bytes())
    offset, size = struct.unpack_from("<2Q", data, 40)
    data[offset:offset + size] = struct.pack("<IHH", 68, 0, 8) * (size // 8)
    return data


class Template:
    def __init__(self, path):
        self.data = bytearray(Path(path).read_bytes())
        features = int.from_bytes(self.data[72:104], "little")
        extension = sum(struct.unpack_from("<2Q", self.data, 40)) + 16 * features.bit_count()
        assert self.data[extension:extension + 8] == b"TRACERD2"
        self.slot = extension + 8
        offset, size = struct.unpack_from("<2Q", self.data, self.slot)
        self.notes = read_notes(self.data[offset:offset + size])

    def write(self, directory, **changes):
        notes = {**self.notes, **changes}
        section = notes_section(notes)
        struct.pack_into("<2Q", self.data, self.slot, len(self.data), len(section))
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(notes["start"] // 10**9))
        path = directory / f"{notes['sequence']:08}-{stamp}.perf.data"
        path.write_bytes(self.data + section)
        return path

    def write_earlier(self, directory, sequence, age, binaries):
        return self.write(
            directory, sequence=sequence, start=self.notes["start"] - age,
            end=self.notes["end"] - age,
            clocks=[{**pair, "wall": pair["wall"] - age} for pair in self.notes["clocks"]],
            binaries=self.notes["binaries"] + binaries)


def record_template(daemon, spawn, name, samples=20):
    """Leaves the daemon ended, and the session stopped and without files."""
    target = spawn(workload("service.c"))
    daemon.start(name, pid=[target.pid], frequency=999, max_samples=samples, keep_size=0)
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
