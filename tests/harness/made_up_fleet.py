"""Sessions of several hosts, made from a seed, and comparing the fleet's answers with files'."""

import json
import random
import struct
from collections import Counter
from pathlib import Path

from . import perfdata as p
from .binutils import code_segment
from .composed import BASE, TRUNCATED, padded
from .noted import NOON, pair
from .perfdata import SECOND
from .programs import tracectl, workload

FIELDS = p.USUAL | p.CGROUP
CLOCK = p.Event(fields=FIELDS)
LOADS = p.Event("mem-loads", id=2, pmu=4, fields=FIELDS | p.ADDR | p.WEIGHT | p.DATA_SRC)
# Whatever could end a literal, a row or a pattern, and bytes that are no UTF-8.
ODD = ["o'); DROP TABLE stacks --", "back\\slash\\", 'tab\t"nl\n%_', "[ab]*?", "é\udcff\udc80"]
HOSTS = ["web-1", "web-2", "db'1"]
UNITS = ["shop.service", "db.service", "a\\x2db.service", None]
BOOT = NOON + 12 * 3600 - 1400  # so that the files cross midnight


def thread_of(chance):
    pid = chance.randrange(1, 4)
    return {"pid": pid, "tid": pid + 10 * chance.randrange(3)}


class MadeUpFleet:
    """`cpu` has the true nanoseconds by (host, unit)."""

    def __init__(self, folder, seed, files=3, samples=400):
        self.chance, self.cpu = random.Random(seed), Counter()
        self.program = workload("inlined.c")
        _, self.start, self.size = code_segment(self.program)
        addresses = [BASE + self.start + self.chance.randrange(self.size) for _ in range(60)]
        self.stacks = [self.chance.choices(addresses, k=self.chance.randint(1, 6))
                       + [TRUNCATED] * (self.chance.random() < 0.1) for _ in range(50)]
        self.folders = [Path(folder) / f"host{number}" for number in range(len(HOSTS))]
        for number, place in enumerate(self.folders):
            place.mkdir()
            start = 1000 + self.chance.randrange(200)
            for sequence in range(1, files + 1):
                end = start + self.chance.randrange(20, 200)
                reason = self.chance.choice(["time", "stop"])
                self.write(place, number, sequence, start, end, reason, samples)
                start = end + (self.chance.randrange(1, 90) if reason == "stop" else 0)

    def sideband(self):
        records = [CLOCK.sideband(19, p.words(10 + index) + padded(f"/{unit or ''}"))
                   for index, unit in enumerate(UNITS)]
        names = ["app", "worker", "gc", "io", *(name[:15] for name in ODD)]
        for pid in (1, 2, 3):
            records += [CLOCK.comm(names.pop(0), pid=pid, tid=pid + more) for more in (0, 10, 20)]
            records.append(CLOCK.map(self.program, BASE, self.start + self.size, pid=pid))
        return records

    def sample(self, host, time, has_loads):
        chance = self.chance
        unit, event = chance.randrange(len(UNITS)), chance.choice([CLOCK, LOADS][:1 + has_loads])
        period = 10_000_000 if event is CLOCK else chance.randrange(1, 1 << 58)
        self.cpu[host, UNITS[unit]] += period if event is CLOCK else 0
        return event.sample(time, chance.choice(self.stacks), cpu=chance.randrange(4),
                            period=period, **thread_of(chance), parts={
                                p.CGROUP: p.words(10 + unit),
                                p.WEIGHT: p.words(chance.randrange(4)),
                                p.ADDR: p.words(0x5000 + 24 * chance.randrange(9)),
                                p.DATA_SRC: p.words(2 | chance.choice([0xa, 0x22, 0x82]) << 5)})

    def write(self, place, number, sequence, start, end, reason, samples):
        host, has_loads = HOSTS[number], number > 0
        pause = self.chance.randrange(start + 1, end - 9)
        gaps = [(pause, pause + 7)] * (self.chance.random() < 0.4)
        times = sorted(self.chance.randrange(start * SECOND, end * SECOND) for _ in range(samples))
        records = [self.sample(host, time, has_loads) for time in times
                   if not any(a <= time / SECOND <= b for a, b in gaps)]
        lost = CLOCK.sideband(13, p.words(self.chance.randrange(9)), times[-1])
        notes = json.dumps({
            "session": "db" if number == 2 else "web", "sequence": sequence, "reason": reason,
            "start": (BOOT + start) * SECOND, "end": (BOOT + end) * SECOND,
            "clocks": [pair(start, BOOT + start), pair(end, BOOT + end)],
            "gaps": [{"cause": "pause", "start": (BOOT + a) * SECOND, "end": (BOOT + b) * SECOND}
                     for a, b in gaps],
            "counters": [{"event": 2, "enabled": 8 * SECOND, "running": sequence * SECOND}]
            * has_loads,
            "labels": [f"env={self.chance.choice(['prod', *ODD[:4]])}"] * (number < 2)}).encode()
        p.write(place / f"{sequence}.data", [CLOCK, LOADS][:1 + has_loads],
                [*self.sideband(), *records, lost],
                {3: p.counted(host), 244: struct.pack("<II", 1, len(notes)) + notes})


def summed(report):
    """A report's rows by name. Each process has JIT code of its own, which the fleet joins."""
    sums = Counter()
    for row in report["rows"]:
        for field in ("self", "total", "self_value", "total_value"):
            sums[row["name"], row.get("module"), field] += row[field]
    return sums


def report_of(*words):
    return json.loads(tracectl("--json", "report", *words).stdout)


def assert_same_report(fleet, files, *words, source="fleet:"):
    """Gives both reports."""
    ours, theirs = report_of(source, "--fleet", fleet.url, *words), report_of(*files, *words)
    assert summed(ours) == summed(theirs), words
    for field in ("measure", "unit", "value", "samples"):
        assert ours[field] == theirs[field], (field, words)
    for field, keys in (("measures", ("unit", "value")), ("events", ("samples", "period"))):
        first, second = ({each["name"]: [each[key] for key in keys] for each in report[field]
                          if each.get("samples") != 0} for report in (ours, theirs))
        assert first == second, (field, words)
    return ours, theirs


def assert_same_coverage(ours, theirs):
    for field in ("files", "lost", "lost_sideband", "truncated", "recorded_ns", "start", "end"):
        assert ours[field] == theirs[field], field
    assert sorted((gap["start"], gap["end"], gap["cause"]) for gap in ours["gaps"]) == \
        sorted((gap["start"], gap["end"], gap["cause"]) for gap in theirs["gaps"])
