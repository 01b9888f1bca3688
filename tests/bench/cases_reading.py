"""Reading perf's own recordings, beside perf."""

import os
from pathlib import Path

from harness.programs import TRACECTL, WORKLOADS, perf, tracectl_json

from .bench import Bench
from .case import AtMost, Figure, Ratio, Sides, case
from .usage import measure

MILLION = 1_000_000
RATE = 15_000  # samples a second; a virtual machine's timer can't go much faster
COMPILED = """
#include <map>
#include <regex>
#include <sstream>
int main(int, char **words)
{
    std::map<std::string, std::regex> patterns{{words[0], std::regex(words[1])}};
    std::ostringstream text;
    text << std::regex_replace(words[2], patterns.begin()->second, "x");
    return text.str().size();
}
"""


def node_recording(bench: Bench, samples: int) -> Path:
    """About this many -g samples of node, with its JIT functions named."""
    path = bench.shared / f"node-{samples}.data"
    # perf's build-id cache lasts as long as the recording that filled it, for both readers.
    os.environ["HOME"] = str(bench.shared)
    if not path.exists():
        perf("record", "-o", path, "-m", "1M", "-g", "-e", "cpu-clock", "-F", RATE, "--", "node",
             "--perf-basic-prof", WORKLOADS / "orders.js",
             samples / RATE, cwd=bench.shared, timeout=None)
    processes = tracectl_json("report", "--by", "pid", path)
    if processes["samples"] < 0.8 * samples:
        raise RuntimeError(f"perf took only {processes['samples']} of {samples} samples.")
    pid = processes["rows"][0]["name"]
    # node puts its names in /tmp, where they stay only while a case needs them.
    kept, names = path.with_suffix(".map"), Path(f"/tmp/perf-{pid}.map")
    if kept.exists():
        names.write_bytes(kept.read_bytes())
    else:
        kept.write_bytes(names.read_bytes())
    bench.callback(os.unlink, names)
    return path


def beside_perf(path: Path, ours: list[str], theirs: list[str]) -> Sides:
    return Sides(ours=lambda: measure(TRACECTL, *ours, path).cpu,
                 reference=lambda: measure("perf", *theirs, "-i", path).cpu)


@case(Figure("`report`, a million `-g` samples", "CPU s", Ratio(10),
             against="`perf report --children -g none`"))
def report(bench: Bench) -> Sides:
    """The least work with which perf gives both self and total for each symbol."""
    return beside_perf(node_recording(bench, bench.scaled(MILLION)), ["report"],
                       ["report", "--stdio", "--no-inline", "--children", "-g", "none",
                        "--sort", "dso,symbol"])


@case(Figure("`report`, beside perf with self counts alone", "CPU s",
             against="`perf report --no-children -g none`"))
def report_self(bench: Bench) -> Sides:
    """No equivalent, since perf then looks at no caller, but it is the fastest report it has."""
    return beside_perf(node_recording(bench, bench.scaled(MILLION)), ["report"],
                       ["report", "--stdio", "--no-inline", "--no-children", "-g", "none",
                        "--sort", "dso,symbol"])


def beside_perf_folded(path: Path) -> Sides:
    return beside_perf(path, ["export", "--format", "folded", "--no-cache"],
                       ["report", "--stdio", "--no-inline", "--no-children", "--sort", "comm",
                        "-g", "folded,0,caller,count"])


@case(Figure("`export --format folded`, a million `-g` samples", "CPU s", Ratio(12),
             against="`perf report -g folded`"))
def folded(bench: Bench) -> Sides:
    return beside_perf_folded(node_recording(bench, bench.scaled(MILLION)))


@case(Figure("`export --format folded`, a hundred thousand `-g` samples", "CPU s", Ratio(12),
             against="`perf report -g folded`"))
def folded_short(bench: Bench) -> Sides:
    return beside_perf_folded(node_recording(bench, bench.scaled(MILLION // 10)))


@case(Figure("`script`, a million `-g` samples", "CPU s", Ratio(5),
             against="`perf script --no-inline`"))
def script(bench: Bench) -> Sides:
    return beside_perf(node_recording(bench, bench.scaled(MILLION)), ["script"],
                       ["script", "--no-inline"])


@case(Figure("`script`, raw DWARF samples of a g++ compile", "CPU s", Ratio(10),
             against="`perf script --no-inline`"))
def script_dwarf(bench: Bench) -> Sides:
    path, source = bench.folder / "compile.data", bench.folder / "patterns.cc"
    source.write_text(COMPILED)
    perf("record", "-o", path, "--call-graph", "dwarf", "-e", "cpu-clock", "-m", "4M",
         "-F", bench.scaled(5000), "--", "g++", "-O2", "-c", source, "-o", os.devnull)
    return beside_perf(path, ["script"], ["script", "--no-inline"])


def growth(bench: Bench, *words: str) -> Sides:
    """node does not give exactly ten times the samples, so the time is scaled to that."""
    small, large = (node_recording(bench, bench.scaled(MILLION // part)) for part in (10, 1))
    few, many = (tracectl_json("dump", "--stats", path)["records"]["SAMPLE"]
                 for path in (small, large))

    def trial() -> tuple[float, float]:
        before, after = (measure(TRACECTL, *words, path) for path in (small, large))
        return after.cpu / before.cpu * 10 * few / many, after.peak / before.peak

    return Sides(ours=trial)


def growth_figures(verb: str) -> tuple[Figure, Figure]:
    return (Figure(f"`{verb}`, ten times the samples", "times the CPU time", AtMost(11)),
            Figure(f"`{verb}`, ten times the samples", "times the memory", AtMost(1.5)))


@case(*growth_figures("report"))
def report_growth(bench: Bench) -> Sides:
    return growth(bench, "report")


@case(*growth_figures("export --format folded"))
def folded_growth(bench: Bench) -> Sides:
    return growth(bench, "export", "--format", "folded")


@case(*growth_figures("script"))
def script_growth(bench: Bench) -> Sides:
    return growth(bench, "script")
