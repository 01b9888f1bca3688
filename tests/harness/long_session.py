"""Four hours of a web service, made up, in which every sample is known."""

from .binutils import symbol_addresses
from .composed import TRUNCATED
from .noted import CLOCK, NOON, session_file
from .perfdata import SECOND, words
from .programs import workload

BOOT = 1000  # seconds before noon
LENGTH = 4 * 3600
FILE_LENGTH = 600
PERIOD = SECOND // 10
# In seconds after noon.
SPIKE = range(9000, 9300)
PAUSE = range(3000, 3600)
TRIGGER = 9300
LOST = 7
CUT = range(9100, 9103)

RECORD_LOST_SAMPLES = 13
WEB, SWEEPER = 2, 3
# Each two seconds of requests have one of each. Leaf first.
REQUESTS = [("render_page", "handle_request", "serve"),
            ("parse_headers", "parse_request", "handle_request", "serve"),
            ("parse_headers", "parse_request", "parse_request", "handle_request", "serve"),
            ("decode_json", "parse_request", "handle_request", "serve")]


def samples_of(second):
    """(milliseconds, thread, stack) for each sample of one second after noon."""
    yield 10, WEB, REQUESTS[second % 2 * 2]
    yield 510, WEB, REQUESTS[second % 2 * 2 + 1] + (TRUNCATED,) * (second in CUT)
    if second % 10 == 0:
        yield 710, SWEEPER, ("sweep_cache", "sweep_each_second")
    if second in SPIKE:
        for tenth in range(8):
            yield 100 * tenth + 150, 1, ("rebuild_index", "reload_catalog", "main")


def write_long_session(folder):
    program = workload("storefront.c", "-no-pie", "-O0")
    address = {TRUNCATED: TRUNCATED,
               **{name: start + 1 for name, start in symbol_addresses(program).items()}}
    for sequence, start in enumerate(range(0, LENGTH, FILE_LENGTH), 1):
        seconds = range(start, start + FILE_LENGTH)
        records = [CLOCK.comm("storefront"), CLOCK.comm("web", tid=WEB),
                   CLOCK.comm("sweeper", tid=SWEEPER), CLOCK.map(program, 0x400000, 0x10000)]
        records += [CLOCK.sample((BOOT + second) * SECOND + milliseconds * 10**6,
                                 [address[name] for name in stack], tid=tid, period=PERIOD)
                    for second in seconds if second not in PAUSE
                    for milliseconds, tid, stack in sorted(samples_of(second))]
        notes = {}
        if start == PAUSE.start:
            notes["gaps"] = [{"cause": "pause", "start": (NOON + PAUSE.start) * SECOND,
                              "end": (NOON + PAUSE.stop) * SECOND}]
        if TRIGGER in seconds:
            notes["trigger"] = {"text": "cpu>90%", "pid": -1, "tid": -1,
                                "wall": (NOON + TRIGGER) * SECOND}
            records.append(CLOCK.sideband(RECORD_LOST_SAMPLES, words(LOST),
                                          (BOOT + seconds.stop) * SECOND))
        session_file(folder, sequence, [(BOOT + at, NOON + at) for at in (start, seconds.stop)],
                     records=records, **notes)
    return folder
