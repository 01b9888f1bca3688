"""Decoding Intel PT. Recording the input in the guest takes minutes, so it is kept in build/."""

import shutil
from pathlib import Path

from harness.programs import TRACECTL, run, tracectl_json, workload

from .bench import Bench
from .case import AtLeast, Figure, Ratio, Sides, case
from .usage import measure

ROUNDS = 40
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


@case(Figure("PT `report -j 1`", "CPU s", Ratio(1), "libipt's block decoder alone"))
def bare_decoder(bench: Bench) -> Sides:
    path = recording(bench)
    loop = workload("block_loop.c", "-lipt")
    if int(run(loop, path).stdout) != tracectl_json("report", path)["instructions"]:
        raise RuntimeError(f"The two decoders find different instructions in {path}")
    return Sides(lambda: measure(TRACECTL, "report", "-j", 1, path).cpu,
                 lambda: measure(loop, path).cpu)


@case(Figure("PT `report`, two threads against one", "times as fast", AtLeast(1.6)),
      Figure("PT `script --flow calls`, two threads against one", "times as fast", AtLeast(1.6)))
def threads(bench: Bench) -> Sides:
    path = recording(bench)

    def gain(*view: str) -> float:
        pairs = [[measure(TRACECTL, *view, "-j", count, path).wall for count in (1, 2)]
                 for _ in range(5)]
        return min(one for one, _ in pairs) / min(two for _, two in pairs)

    return Sides(lambda: (gain("report"), gain("script", "--flow", "calls")))
