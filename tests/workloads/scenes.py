"""Python stacks of every kind, for any version from 3.9. Each argument is SCENE or SCENE=SECONDS.

A function that uses time first prints the stack that Python itself sees, as a line of JSON.
"""

import asyncio
import ctypes
import hashlib
import json
import os
import sys
import threading
import time


def tell_stack():
    frame, stack = sys._getframe(1), []
    while frame:
        code = frame.f_code
        stack.append([getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    os.write(1, json.dumps(stack).encode() + b"\n")


def spin(seconds):
    tell_stack()
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for number in range(5000):
            number * number


class Cart:
    def total(self, seconds):
        tell_stack()
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            for number in range(5000):
                number * number


class Ledger:
    def audit(self, seconds):
        tell_stack()
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            for number in range(5000):
                number * number


def order(seconds):
    Cart().total(seconds)


def refund(seconds):
    Ledger().audit(seconds)


def split(seconds):
    for _ in range(round(seconds / 0.2)):
        order(0.15)
        refund(0.05)


def digest(seconds):
    """Hashing releases the GIL."""
    tell_stack()
    data, end = bytes(1 << 20), time.thread_time() + seconds
    while time.thread_time() < end:
        hashlib.sha512(data)


def threads(seconds):
    started = [threading.Thread(target=work, args=[seconds]) for work in (digest, spin)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def callback(seconds):
    def compare(left, right):
        spin(seconds)
        return 0

    pair = (ctypes.c_int * 2)()
    comparison = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort(pair, 2, ctypes.sizeof(ctypes.c_int), comparison)


def generators(seconds):
    def produce():
        yield spin(seconds)

    def relay():
        yield from produce()

    list(item for item in relay())


def tasks(seconds):
    async def fetch():
        await asyncio.sleep(0)
        spin(seconds)

    async def serve():
        await fetch()

    async def gather():
        await asyncio.gather(serve())

    asyncio.run(gather())


def constructor(seconds):
    """From 3.13, a constructor that is called often runs above a frame that Python hides."""
    class Basket:
        def __init__(self, last):
            if last:
                spin(seconds)

    for number in range(200):
        Basket(number == 199)


def fork(seconds):
    if os.fork() == 0:
        spin(seconds)
        os._exit(0)
    os.wait()


def größe(seconds):
    def 合計():
        spin(seconds)

    合計()


def descend(depth, seconds):
    return descend(depth - 1, seconds) if depth else spin(seconds)


def deep(seconds):
    descend(300, seconds)


def abyss(seconds):
    sys.setrecursionlimit(3000)
    descend(1500, seconds)


def wait(seconds):
    print("ready", flush=True)
    sys.stdin.readline()


for argument in sys.argv[1:]:
    scene, _, length = argument.partition("=")
    globals()[scene](float(length or 0.05))
