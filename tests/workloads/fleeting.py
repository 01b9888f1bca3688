"""Makes COUNT functions, each where the last has been freed, and says when each one ran."""

import sys
import time

SOURCE = """
def job_{0:06}(end):
    while thread_time() < end:
        pass
"""

for number in range(int(sys.argv[1])):
    names = {"thread_time": time.thread_time}
    exec(compile(SOURCE.format(number), "<made up>", "exec"), names)
    start = time.monotonic_ns()
    names[f"job_{number:06}"](time.thread_time() + float(sys.argv[2]))
    print(f"job_{number:06}", start, time.monotonic_ns())
    names.clear()
