"""The known_waits.c workload, and what stock perf reads of a session's waits."""

import re
from collections import defaultdict, namedtuple

from .programs import workload
from .targets import ready, tell

MS = 1_000_000
STATES = {0: "running", 1: "sleeping", 2: "disk", 3: "runnable"}
BLOCKED = ("sleeping", "disk")
# A sample of the CPU, or a slice of a wait. Times are nanoseconds, and frames are leaf first.
Span = namedtuple("Span", "comm tid end length state estimate frames")
HEAD = re.compile(r"\s*(.+?) +(\d+) +(\d+)\.(\d{9}): +(\d+) +(\S+):")
DUMPED = re.compile(r" (\d+) \S+ \S+ PERF_RECORD_SAMPLE.*/(\d+): \S+ period: (\d+) addr: (\S+)")


def known_waits(spawn, *flags, **options):
    return ready(spawn(workload("known_waits.c", *flags), **options))


def answer(target):
    """The workload's own figures for its oldest command."""
    return {name: int(value) for name, value in
            (word.split("=") for word in target.stdout.readline().split())}


def timed(target, command):
    tell(target, command)
    return answer(target)


def spans_of_file(daemon, file):
    if not file["samples"]:
        return []
    # perf script prints no address unless every event has one.
    addresses = defaultdict(list)
    for *key, address in DUMPED.findall("\n".join(daemon.perf_script(file, "-f", "-D", "-G"))):
        addresses[tuple(map(int, key))].append(int(address, 16))
    text = "\n".join(daemon.perf_script(file, "-f", "--ns", "--no-inline", "-F",
                                        "comm,tid,time,period,event,ip,sym"))
    spans = []
    for sample in filter(None, text.split("\n\n")):
        head, *frames = sample.strip("\n").split("\n")
        comm, tid, seconds, fraction, period, _ = HEAD.match(head).groups()
        time, tid, period = int(seconds + fraction), int(tid), int(period)
        address = addresses[time, tid, period].pop(0)
        spans.append(Span(comm, tid, time - (address >> 8), period, STATES[address & 3],
                          bool(address & 4), [frame.split(None, 1)[1] for frame in frames]))
    return spans


def spans_of(daemon, name):
    return [span for file in daemon.files(name) for span in spans_of_file(daemon, file)]


def time_in(spans, function=None, states=None, comm=None):
    return sum(span.length for span in spans
               if function in (None, *span.frames) and comm in (None, span.comm)
               and span.state in (states or [span.state]))
