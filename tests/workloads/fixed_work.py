"""For each line, a count: does that much work under 20 frames, and prints the nanoseconds taken."""

import sys
import time


def step(value):
    return (value * 1103515245 + 12345) % 2147483648


def work(depth, count):
    if depth:
        return sum(work(depth - 1, count) for _ in range(1))
    value = 1
    for _ in range(count):
        value = step(value)
    return value


print("ready", flush=True)
for line in sys.stdin:
    start = time.perf_counter_ns()
    work(9, int(line))
    print(time.perf_counter_ns() - start, flush=True)
