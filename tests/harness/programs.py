"""Running the product, stock perf and the workloads."""

import fcntl
import hashlib
import json
import os
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TRACERD_BUILD", ROOT / "build" / "default")).resolve()
TRACERD = BUILD / "tracerd"
TRACECTL = BUILD / "tracectl"
WORKLOADS = ROOT / "tests" / "workloads"
PATIENCE = 120  # seconds; only a failing test waits this long


def run(*command, status=0, **options):
    """Runs a command to its end. Its exit status must be `status`, unless that is None."""
    options = {"timeout": PATIENCE, "text": True, "capture_output": True, **options}
    if options["text"]:
        options.setdefault("errors", "surrogateescape")
    result = subprocess.run([str(word) for word in command], **options)
    assert status in (None, result.returncode), \
        f"{result.stderr}\n{result.args} gave {result.returncode}"
    return result


def tracectl(*words, **options):
    return run(TRACECTL, *words, **options)


def tracectl_json(*words, **options):
    return json.loads(tracectl("--json", *words, **options).stdout)


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def perf(*words, binaries=None, **options):
    """Stock perf, with `binaries` as its build-id cache."""
    cache = ["--buildid-dir", binaries] if binaries else []
    return run("perf", *cache, *words, **options)


def wait_until(condition, what="the condition", patience=PATIENCE, pause=0.02):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Timed out waiting for {what}"
        time.sleep(pause)
    return value


def workload(source, *flags, name=None, compiler=None):
    """Compiles tests/workloads/SOURCE once for each set of flags. Do not change the result."""
    path = WORKLOADS / source
    inputs = [path, *sorted(WORKLOADS.glob("*.h"))]
    compiler = compiler or ("g++" if path.suffix == ".cc" else "gcc")
    digest = hashlib.sha1(repr((compiler, flags)).encode() + b"".join(map(Path.read_bytes, inputs)))
    program = BUILD.parent / "workloads" / digest.hexdigest()[:12] / (name or path.stem)
    program.parent.mkdir(parents=True, exist_ok=True)
    with open(program.parent / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            run(compiler, "-O2", "-g", "-pthread", "-D_GNU_SOURCE", path, *flags,
                "-o", f"{program}.new")
            os.rename(f"{program}.new", program)
    return program


def arm64_workload(source, *flags, name=None):
    return workload(source, *flags, name=name, compiler="aarch64-linux-gnu-gcc")
