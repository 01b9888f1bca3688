"""Python threads that wait for locks. After a line, it prints how long the customer has queued."""

import sys
import threading
import time

vault, till, turn = threading.Lock(), threading.Lock(), threading.Lock()


def starve():
    vault.acquire()


def queue():
    start = time.monotonic()
    till.acquire()
    return time.monotonic() - start


def customer():
    turn.acquire()
    print(sum([queue(), queue(), queue(), queue()]), flush=True)


for lock in (vault, till, turn):
    lock.acquire()
for work in (starve, customer):
    threading.Thread(target=work, daemon=True).start()
print("ready", flush=True)
sys.stdin.readline()
turn.release()
for _ in range(4):
    time.sleep(0.1)
    while not till.locked():
        time.sleep(0.01)
    till.release()
sys.stdin.readline()
