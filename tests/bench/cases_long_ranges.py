"""Days of files: `history` from their totals, and flame graphs from the cache."""

import ctypes
import os
import shutil
import struct
import tarfile
from pathlib import Path

from harness import cache
from harness.history import STEP, Template, made_up_binaries, record_template
from harness.programs import ROOT, TRACECTL, WORKLOADS, run, tracectl, tracectl_json

from .bench import Bench
from .case import AtMost, Figure, Ratio, Sides, case
from .usage import measure

MONTH = 8640  # files of five minutes
SERVICES = 50
PERIOD = 10**9 // 99
FILE_SAMPLES = 500_000  # about what 16 busy CPUs give in five minutes
RATE = 15_000


def busy_totals(template: Template) -> bytes:
    """Those of five minutes in which each service has 100 samples a minute."""
    first = template.notes["clocks"][0]
    times = (first["time"] + 1, first["time"] + 2)
    rows = b"".join(struct.pack("<iIQ", minute, 100, 100 * PERIOD) for minute in range(5))
    body = struct.pack("<4Q", 1, first["wall"] % (60 * 10**9), *times) + b"".join(
        struct.pack("<Ii16sHHI4Qd2Q", 0, 0, b"worker%d" % number, 0, 0, 5, 500, 0, 500 * PERIOD,
                    PERIOD, 500.0 * PERIOD**2, *times)
        + b"/system.slice/service%d.service\0" % number + rows for number in range(SERVICES))
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype = ctypes.c_uint64
    return struct.pack("<Q", xxh3(body, ctypes.c_size_t(len(body)))) + body


@case(Figure(f"`history --by unit` of a session's month: 8,640 files, {SERVICES} services", "s",
             AtMost(1)),
      Figure("The same of its directory", "s", AtMost(1)))
def month(bench: Bench) -> Sides:
    """Each file is a copy of one real file, with other notes and made-up totals."""
    daemon, count = bench.daemon(), bench.scaled(MONTH)
    template = record_template(daemon, bench.spawn, "host", samples=1000)
    totals, directory = busy_totals(template), daemon.data / "sessions/host"
    struct.pack_into("<2Q", template.data, template.slot + 16, len(template.data), len(totals))
    template.data += totals
    for sequence in range(1, count + 1):
        template.write_earlier(directory, sequence, (count - sequence) * STEP,
                               made_up_binaries(sequence, 100))
    daemon.launch()
    words = ["--socket", daemon.socket, "history", "--by", "unit"]
    assert tracectl_json(*words, "host")["samples"] == count * SERVICES * 500
    return Sides(lambda: [measure(TRACECTL, *words, source).wall for source in ("host", directory)])


def first_release(bench: Bench) -> Path:
    """tracectl 1.0.0: $TRACERD_1_0_0, or built from the commit that stored its list of names."""
    if given := os.environ.get("TRACERD_1_0_0"):
        return Path(given)
    commit = run("git", "-C", ROOT, "log", "--format=%H", "--diff-filter=A", "--",
                 "tests/released/1.0.0.txt").stdout.split()[-1]
    source, archive = bench.folder / "1.0.0", bench.folder / "1.0.0.tar"
    run("git", "-C", ROOT, "archive", "-o", archive, commit)
    with tarfile.open(archive) as files:
        files.extractall(source)
    run("meson", "setup", source / "build", source)
    run("ninja", "-C", source / "build", "tracectl", timeout=None)
    return source / "build/tracectl"


def node_files(bench: Bench, directory: Path, count: int) -> None:
    """Copies of one real file of node's, five minutes apart."""
    path, samples = bench.folder / "node.data", bench.scaled(FILE_SAMPLES)
    tracectl("record", "-o", path, "-F", RATE, "--stacks", "fp", "--runtimes", "none", "--", "node",
             "--perf-basic-prof", WORKLOADS / "orders.js", samples / RATE, cwd=bench.folder,
             timeout=None)
    template = Template(path)
    pid = tracectl_json("report", "--by", "pid", path)["rows"][0]["name"]
    Path(f"/tmp/perf-{pid}.map").unlink()
    if template.notes["samples"] < 0.8 * samples:
        raise RuntimeError(f"Only {template.notes['samples']} of {samples} samples were taken.")
    directory.mkdir()
    for sequence in range(1, count + 1):
        template.write_earlier(directory, sequence, (count - sequence) * STEP, [])


@case(Figure("A flame graph of ten million samples in 20 files, the first time", "s", Ratio(2),
             against="release 1.0.0"),
      Figure("The same again", "s", Ratio(20), against="release 1.0.0"))
def flame_graph(bench: Bench) -> Sides:
    old, directory = first_release(bench), bench.folder / "files"
    node_files(bench, directory, 20)
    words = ["export", "--format", "svg", directory]
    cached = {**os.environ, "TRACERD_CACHE_SIZE": "1G"}

    def ours() -> list[float]:
        shutil.rmtree(cache.directory(), ignore_errors=True)
        return [measure(TRACECTL, *words, env=cached).wall for _ in range(2)]

    return Sides(ours, lambda: [measure(old, *words).wall] * 2)
