"""The tutorial's service, with customers of its own. Now and then, its requests are slow.

Usage: checkout.py [SECONDS]    The pause between two refreshes of the prices (10).
"""

import os
import sys
import threading
import time
from datetime import datetime

prices = {item: item % 100 for item in range(5000)}
prices_lock = threading.Lock()


def look_up_price(item):
    with prices_lock:
        return prices[item]


def render_receipt(total):
    return "\n".join(f"{line}: {total}" for line in range(1000))


def handle_request():
    return render_receipt(sum(look_up_price(item) for item in range(20)))


def serve():
    while True:
        arrived, start = datetime.now(), time.monotonic()
        handle_request()
        if (took := time.monotonic() - start) > 0.5:
            sys.stdout.write(f"{arrived:%H:%M:%S} slow request: {took:.1f}s\n")
        time.sleep(0.02)


def download_prices():
    time.sleep(1.5)  # Stands for a supplier's slow server.
    return {item: item % 90 for item in range(5000)}


def refresh_prices():
    with prices_lock:
        prices.update(download_prices())


def run_jobs(pause):
    while True:
        time.sleep(pause)
        refresh_prices()


sys.stdout.reconfigure(line_buffering=True)
for _ in range(4):
    threading.Thread(target=serve, daemon=True).start()
print(f"serving as pid {os.getpid()}")
run_jobs(float(sys.argv[1]) if sys.argv[1:] else 10)
