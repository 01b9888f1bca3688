"""Measures tracerd beside perf, and prints the medians as a Markdown table."""

import argparse
import importlib
import os
import platform
import re
import sys
import tempfile
import traceback
from pathlib import Path

from harness.programs import perf
from harness.tracefs import mount_tracefs_privately

from .bench import Bench
from .case import Case
from .results import HEADING, compete


def find_cases() -> list[Case]:
    modules = [importlib.import_module(f"bench.{path.stem}")
               for path in sorted(Path(__file__).parent.glob("cases_*.py"))]
    return [value for module in modules for value in vars(module).values()
            if isinstance(value, Case)]


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{len(os.sched_getaffinity(0))} CPUs ({model[1] if model else platform.machine()}), "
            f"Linux {platform.release()}, {perf('--version').stdout.strip()}")


def run_case(case: Case, shared: Path, repeat: int, scale: float) -> bool:
    """Prints the case's rows, and says whether it ran and met its targets."""
    try:
        with Bench(shared, scale) as bench:
            # A case that is about the cache turns it on itself.
            os.environ.update(HOME=str(bench.folder), TRACERD_CACHE_SIZE="0",
                              XDG_CACHE_HOME=str(bench.folder / ".cache"))
            results = compete(case.figures, case.prepare(bench), repeat)
    except Exception:
        traceback.print_exc()
        print(f"| {case.name} | | failed to run | | | | **no** |", flush=True)
        return False
    print("\n".join(result.row() for result in results), flush=True)
    return not any(result.missed() for result in results)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="CASE", help="part of a case's name")
    parser.add_argument("-r", "--repeat", type=int, default=5, help="runs of each side (5)")
    parser.add_argument("--scale", type=float, default=1, help="shrink the work, for a trial (1)")
    parser.add_argument("--list", action="store_true", help="name the cases")
    options = parser.parse_args()
    if options.repeat < 1 or options.scale <= 0:
        parser.error("--repeat and --scale must be above 0")
    cases = find_cases()
    for word in options.words:
        if not any(word in case.name for case in cases):
            parser.error(f"no case's name holds '{word}'; --list names them")
    cases = [case for case in cases if any(word in case.name for word in options.words or [""])]
    if options.list:
        print("\n".join(case.name for case in cases))
        return 0

    mount_tracefs_privately()
    os.environ.pop("DEBUGINFOD_URLS", None)
    scaled = "" if options.scale == 1 else f", at {options.scale:g} of the full size"
    print(f"Medians of {options.repeat}{scaled}, on {describe_machine()}.\n\n{HEADING}", flush=True)
    with tempfile.TemporaryDirectory(prefix="tracerd-bench-") as shared:
        met = [run_case(case, Path(shared), options.repeat, options.scale) for case in cases]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
