"""Variants of a program whose stacks are known, for tests of what happens to binaries."""

import random
import shutil
from pathlib import Path

from .programs import run, workload

CHAIN = ("inner", "middle", "outer", "main")
OTHER_CHAIN = ("leaf_b", "stem_b", "root_b", "main")
RENAMED = [f"-D{old}={new}" for old, new in zip(CHAIN[:3], OTHER_CHAIN)]


def install(folder, *flags, name="app"):
    return Path(shutil.copy(workload("known_chain.c", *flags), folder / name))


def add_section(program, size, name=".debug_ballast", zeros=False):
    """Under its default name, the section is one that the store has to keep."""
    contents = program.with_suffix(".section")
    contents.write_bytes(bytes(size) if zeros else random.Random(program.name).randbytes(size))
    run("objcopy", f"--add-section={name}={contents}", program)
    contents.unlink()
    return program


def start_waiting(spawn, program, milliseconds=60):
    """It runs for that long each time that it is asked."""
    process = spawn(program, milliseconds, "wait")
    assert process.stdout.readline() == "ready\n"
    return process
