"""Samples in the PLTs of arm64 files, whose stubs llvm-objdump names. No arm64 code runs."""

import re
from pathlib import Path

import pytest

from harness.programs import run
from harness.stacks import samples
from harness.stepped import mapping_records, sample_record, write_recording

C_LIBRARY = Path("/usr/aarch64-linux-gnu/lib/libc.so.6")
SOURCE = "void first(void), second(void); void caller(void) { first(); second(); }"
BASE = 0x10000000


def check_stubs(folder, library):
    listing = run("llvm-objdump", "-d", "-j", ".plt", library).stdout
    expected = {int(address, 16): name
                for name, stub in re.findall(r"<(\w+@plt)>:\n(.*?\tbr\t)", listing, re.S)
                for address in re.findall(r"^ +(\w+):", stub, re.M)}
    offset, address, size = (int(text, 16) for text in re.search(
        r"LOAD +(\S+) (\S+) \S+ (\S+) \S+ R E", run("readelf", "-lW", library).stdout).groups())
    maps = f"{BASE + address:x}-{BASE + address + size:x} r-xp {offset:x} 0:0 0 {library}"
    caller = BASE + min(expected)
    write_recording(folder / "perf.data", "aarch64", [
        *mapping_records(maps, b"", folder / "store"),
        *(sample_record("aarch64", [0] * 30 + [caller + 4, 2**47, BASE + at], bytes(64))
          for at in expected)])
    found = samples(folder / "perf.data")

    assert len(expected) >= 8
    assert [sample["stack"][0]["symbol"] for sample in found] == list(expected.values())
    assert {int(sample["stack"][1]["ip"], 16) for sample in found} == {caller + 4}


@pytest.mark.parametrize("flags", [(), ("-mbranch-protection=standard", "-Wl,-z,pac-plt")], ids=str)
def test_lld_stubs_have_their_names_and_the_link_registers_caller(folder, flags):
    run("clang", "--target=aarch64-linux-gnu", "-shared", "-fPIC", "-nostdlib", "-fuse-ld=lld",
        "-Wl,--build-id", *flags, "-xc", "-", "-o", folder / "lib.so", input=SOURCE)
    check_stubs(folder, folder / "lib.so")


def test_gnu_ld_stubs_have_them_too(folder):
    check_stubs(folder, C_LIBRARY)
