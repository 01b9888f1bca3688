"""Files as the daemon writes them, with notes, but with chosen samples, times and clocks."""

import json
import struct
from pathlib import Path

from . import perfdata as p
from .perfdata import SECOND

NOON = 1_700_000_000 // 86400 * 86400 + 12 * 3600  # 2023-11-14, in UTC
CLOCK = p.Event()
TICK = SECOND // 10


def pair(seconds, wall):
    return {"time": seconds * SECOND, "monotonic": seconds * SECOND, "wall": wall * SECOND}


def session_file(folder, sequence, clocks, comm="app", session="web", busy=None, records=None,
                 **notes):
    """`clocks` holds (seconds since the boot, seconds since 1970) from the file's start to its end.
    There are ten samples a second, all the time or in `busy`, which is a range of seconds.
    `records` takes their place."""
    busy = range(clocks[0][0], clocks[-1][0]) if busy is None else busy
    text = json.dumps({"session": session, "sequence": sequence, "reason": "time",
                       "start": clocks[0][1] * SECOND, "end": clocks[-1][1] * SECOND,
                       "clocks": [pair(*each) for each in clocks], **notes}).encode()
    samples = records or [CLOCK.sample(second * SECOND + tick * TICK + TICK // 2, period=TICK)
                          for second in busy for tick in range(10)]
    Path(folder).mkdir(exist_ok=True)
    return p.write(Path(folder) / f"{session}-{sequence}.data", [CLOCK],
                   [CLOCK.comm(comm), *samples], {244: struct.pack("<II", 1, len(text)) + text})
