"""What readelf, nm, objdump and addr2line say about a binary."""

import re

from .programs import run


def build_id(program):
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)
    return found and found[1]


def code_segment(program):
    """Its offset in the file, its address and its size."""
    found = re.search(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R.E", run("readelf", "-lW", program).stdout)
    return [int(number, 16) for number in found.groups()]


def section(program, name):
    """Its offset in the file and its size."""
    found = re.search(rf" {re.escape(name)} +\w+ +\w+ (\w+) (\w+)",
                      run("readelf", "-SW", program).stdout)
    return [int(number, 16) for number in found.groups()]


def symbol_addresses(program):
    lines = run("nm", "--defined-only", program).stdout.splitlines()
    return {line[19:]: int(line[:16], 16) for line in lines}


def instructions(program, *words):
    """{address: (the label that it follows, its bytes in hexadecimal, its text)}"""
    found, label = {}, None
    for line in run("objdump", "-d", "--insn-width=15", *words, program).stdout.splitlines():
        if heading := re.fullmatch(r"\w+ <(.*)>:", line):
            label = heading[1]
        elif row := re.fullmatch(r" *(\w+):\t([^\t]*)\t(.*)", line):
            found[int(row[1], 16)] = (label, row[2].replace(" ", ""), row[3])
    return found


def code_reader(program, *words):
    """A function from an address and a size to the bytes there, in hexadecimal."""
    dump = run("objdump", "-s", *words, program).stdout
    lines = {int(address, 16): digits.replace(" ", "")
             for address, digits in re.findall(r"^ (\w+) (.{35})", dump, re.M)}

    def read(address, size):
        start = next(line for line in range(address, address - 16, -1) if line in lines)
        return (lines[start] + lines.get(start + 16, ""))[2 * (address - start):][:2 * size]

    return read


def source_frames(program, addresses):
    """For each address its frames, innermost first, as (function, file, line)."""
    text = run("addr2line", "-a", "-f", "-i", "-e", program,
               input="".join(f"{address:x}\n" for address in addresses)).stdout
    return [[(name, file, int(line) if line.isdigit() else 0)
             for name, file, line in re.findall(r"(.*)\n(.*):(\d+|\?).*\n", block)]
            for block in re.split(r"^0x\w+\n", text, flags=re.M)[1:]]
