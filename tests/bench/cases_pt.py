"""Decoding Intel PT. Recording the input in the guest takes minutes, so it is kept in build/."""

import re
import shutil
import struct
from pathlib import Path

from harness.programs import TRACECTL, run, tracectl_json, workload
from harness.pt_files import PID, Trace

from .bench import Bench
from .case import AtLeast, Figure, Ratio, Sides, case
from .usage import measure

ROUNDS = 40
REPEATS = 50
MMAP, MMAP2, AUXTRACE = 1, 10, 71
PATIENCE = 1800  # seconds


def recording(bench: Bench) -> Path:
    program: Path = workload("sorter.c")
    rounds = bench.scaled(ROUNDS)
    path = program.with_name(f"rounds-{rounds}.data")
    if not path.exists():
        shutil.copy(bench.machine().perf_record("--per-thread", "-m,16M", "-e", "intel_pt//u",
                                                program, rounds, timeout=PATIENCE), path)
    report = tracectl_json("report", path)
    if report["errors"] or report["instructions"] < 20_000_000 * rounds / ROUNDS:
        raise RuntimeError(f"{path} has {report['instructions']} instructions and "
                           f"{report['errors']} errors")
    return path


def long_recording(bench: Bench) -> Path:
    """The same run again and again, as one thread's trace, with its times moved on."""
    source, path = recording(bench), bench.shared / "long-trace.data"
    data, trace, packets = source.read_bytes(), Trace(), b""
    at, size = struct.unpack_from("QQ", data, 40)
    end = at + size
    trace.comm("sorter")
    while at < end:
        kind, misc, size = struct.unpack_from("IHH", data, at)
        body, at = data[at + 8:at + size], at + size
        if kind == MMAP2:
            name = body[64:].partition(b"\0")[0]
            trace.add(MMAP, struct.pack("ii", PID, PID) + body[8:32] + name + b"\0", misc)
        elif kind == AUXTRACE:
            [size] = struct.unpack_from("Q", body)
            packets, at = packets + data[at:at + size], at + size
    # The stand-in writes a TSC before each CBR and each MODE.Exec. The top byte of each is 0.
    parts = re.split(rb"(?s)(?<=\x19)(.{6})(?=\0(?:\x02\x03|\x99\x01))", packets)
    times = [int.from_bytes(part, "little") for part in parts[1::2]]
    for repeat in range(REPEATS):
        shift = repeat * (times[-1] - times[0] + 1)
        parts[1::2] = [(time + shift).to_bytes(6, "little") for time in times]
        trace.aux(*parts)
    report = tracectl_json("report", trace.write(path))
    if report["errors"] or (report["instructions"]
                            != REPEATS * tracectl_json("report", source)["instructions"]):
        raise RuntimeError(f"{path} does not repeat {source}")
    return path


@case(Figure("PT `report`, 20 million instructions", "CPU s", Ratio(2), "perf report --itrace=cr"))
def report(bench: Bench) -> Sides:
    path = recording(bench)
    return Sides(lambda: measure(TRACECTL, "report", path).cpu,
                 lambda: measure("perf", "report", "--stdio", "--itrace=cr", "-i", path).cpu)


@case(Figure("PT `report`, exact instructions", "CPU s", Ratio(30), "perf report --itrace=i1i"))
def instructions(bench: Bench) -> Sides:
    path = recording(bench)
    return Sides(lambda: measure(TRACECTL, "report", path).cpu,
                 lambda: measure("perf", "report", "--stdio", "--itrace=i1i", "-i", path).cpu)


@case(Figure("PT `script --flow calls`", "CPU s", Ratio(3), "perf script --call-trace"))
def calls(bench: Bench) -> Sides:
    path = recording(bench)
    return Sides(lambda: measure(TRACECTL, "script", "--flow", "calls", path).cpu,
                 lambda: measure("perf", "script", "--call-trace", "-i", path).cpu)


@case(Figure("PT `report -j 1`", "CPU s", Ratio(3), "libipt's block decoder alone"))
def bare_decoder(bench: Bench) -> Sides:
    path = recording(bench)
    loop = workload("block_loop.c", "-lipt")
    if int(run(loop, path).stdout) != tracectl_json("report", path)["instructions"]:
        raise RuntimeError(f"The two decoders find different instructions in {path}")
    return Sides(lambda: measure(TRACECTL, "report", "-j", 1, path).cpu,
                 lambda: measure(loop, path).cpu)


@case(Figure("PT `report` of a billion instructions, two threads against one", "times as fast",
             AtLeast(1.7)))
def long_threads(bench: Bench) -> Sides:
    path = long_recording(bench)
    return Sides(lambda: measure(TRACECTL, "report", "-j", 1, path).wall
                 / measure(TRACECTL, "report", "-j", 2, path).wall)


@case(Figure("PT `report`, two threads against one", "times as fast", AtLeast(1.6)),
      Figure("PT `script --flow calls`, two threads against one", "times as fast", AtLeast(1.6)))
def threads(bench: Bench) -> Sides:
    path = recording(bench)

    def gain(*view: str) -> float:
        pairs = [[measure(TRACECTL, *view, "-j", count, path).wall for count in (1, 2)]
                 for _ in range(5)]
        return min(one for one, _ in pairs) / min(two for _, two in pairs)

    return Sides(lambda: (gain("report"), gain("script", "--flow", "calls")))
