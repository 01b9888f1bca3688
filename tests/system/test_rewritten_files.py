"""ELF files that were stripped or rewritten, and still run, give all the names that they hold."""

import re
import shutil
import struct

import pytest

from harness.binutils import instructions, section, symbol_addresses
from harness.composed import Composed
from harness.programs import run, tracectl, workload
from harness.stacks import TRUNCATED, callers, our_stacks

SECTION_TABLE, SECTION_COUNT, NAMES_INDEX = 0x28, 0x3c, 0x3e  # offsets in the ELF header


def patch(path, offset, layout, *values):
    data = bytearray(path.read_bytes())
    struct.pack_into(layout, data, offset, *values)
    path.write_bytes(data)


def drop_section_table(path):
    """As sstrip does: the file ends with its last segment."""
    loads = re.findall(r"LOAD +(\w+) \w+ \w+ (\w+)", run("readelf", "-lW", path).stdout)
    patch(path, SECTION_TABLE, "<Q", 0)
    patch(path, SECTION_COUNT, "<HH", 0, 0)
    path.write_bytes(path.read_bytes()[:max(int(at, 16) + int(size, 16) for at, size in loads)])


def blank_section_names(path):
    offset, size = section(path, ".shstrtab")
    patch(path, offset, f"{size}s", b"")


def blank_section_table(path):
    header = path.read_bytes()
    (offset,), (count,) = (struct.unpack_from("<Q", header, SECTION_TABLE),
                           struct.unpack_from("<H", header, SECTION_COUNT))
    patch(path, offset, f"{64 * count}s", b"")


REWRITES = {
    "no section table": drop_section_table,
    "a blank section table": blank_section_table,
    "a section table past the end": lambda path: patch(path, SECTION_TABLE, "<Q", 1 << 40),
    "no section names": blank_section_names,
    "a wrong index of section names": lambda path: patch(path, NAMES_INDEX, "<H", 0xfe00),
    "one symbol kept": lambda path: run("strip", "--keep-symbol=_start", path),
}


@pytest.mark.parametrize("rewrite, hash_style", [*((name, "gnu") for name in REWRITES),
                                                 ("no section table", "sysv")])
def test_the_loaders_tables_give_names_and_stacks(folder, rewrite, hash_style):
    program = workload("known_chain.c", "-Dstatic=", "-fgnu89-inline", "-rdynamic",
                       f"-Wl,--hash-style={hash_style}")
    stubs = {int(found[1], 16): found[2] for _, _, text in instructions(program).values()
             if (found := re.search(r"call +(\w+) <(clock_gettime@plt)>", text))}
    shutil.copy(program, folder / "app")
    REWRITES[rewrite](folder / "app")
    tracectl("record", "-o", folder / "perf.data", "--", folder / "app", 30)
    (above,) = callers(our_stacks(folder / "perf.data"), "inner")
    assert above[:3] == ("middle", "outer", "main") and TRUNCATED not in above

    recording = Composed(folder / "stubs.data")
    recording.sample(recording.load(program, folder / "app") + min(stubs))
    assert recording.names() == ["clock_gettime@plt"]


def test_stale_section_indexes_do_not_name_code_after_a_label(folder):
    program = workload("inlined.c", "-rdynamic", "-fno-asynchronous-unwind-tables")
    run("objcopy", "--add-symbol=label=.init:0,local", program, folder / "app")
    table = run("readelf", "-sW", folder / "app").stdout.partition("'.symtab'")[2]
    entries = {name: (int(number), int(index)) for number, index, name in
               re.findall(r"^ *(\d+):.* (\d+) (\w+)$", table, re.M)}
    start, _ = section(folder / "app", ".symtab")
    for name, takes_from in [("label", "hidden_work"), ("hidden_work", "__bss_start")]:
        patch(folder / "app", start + 24 * entries[name][0] + 6, "<H", entries[takes_from][1])
    recording = Composed(folder / "perf.data")
    base = recording.load(program, folder / "app")
    recording.sample(base + symbol_addresses(program)["hidden_work"] + 1)
    assert recording.names() == ["hidden_work"]
