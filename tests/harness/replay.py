"""Captured samples, put through the daemon's sink again on some number of threads."""

import contextlib
import os
import signal
import tempfile
from pathlib import Path

from .programs import BUILD, run, wait_until

HEAVY_SOURCE = "#include <regex>\n" + "".join(
    f"struct C{n} : std::regex_traits<char> {{}};\nbool f{n}(const char *s) "
    f"{{ return std::regex_match(s, std::basic_regex<char, C{n}>(s)); }}\n" for n in range(100))


def start_compiler(spawn, folder):
    """clang++, with work for minutes. It compiles within its own process."""
    source = Path(folder) / "heavy.cc"
    source.write_text(HEAVY_SOURCE)
    process = spawn("clang++", "-O2", "-fintegrated-cc1", "-c", source, "-o", os.devnull)
    wait_until(lambda: "libclang-cpp" in Path(f"/proc/{process.pid}/maps").read_text(), "clang")
    return process


def capture(daemon, name, processes, samples):
    """A file of raw stacks. The processes are left stopped: a replay reads their binaries."""
    daemon.start(name, pid=[process.pid for process in processes], stacks="raw", frequency=4000,
                 rotate_size=1 << 40)
    daemon.wait_for(name, lambda status: status["samples"] >= samples)
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    daemon.stop(name)
    return daemon.files(name)[0]["path"]


@contextlib.contextmanager
def replayed(recording, threads, times):
    """The file that the sink wrote, its number of samples, and the seconds that it took."""
    with tempfile.TemporaryDirectory(prefix="tracerd-") as place:
        samples, seconds = run(BUILD / "tests" / "replay", recording, place, threads,
                               times).stdout.split()
        yield max(Path(place).glob("*.perf.data")), int(samples), float(seconds)
