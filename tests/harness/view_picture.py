"""Records a minute of a service with a spike, and saves a picture of `view` on it as a PNG."""

import subprocess
import sys
import tempfile
import time

from .browser import Page, chromium, served
from .daemon import Daemon
from .programs import workload


def record_spike(daemon):
    """Gives the spike as a range."""
    with subprocess.Popen([workload("storefront.c")], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True, bufsize=1) as service:
        service.stdout.readline()
        daemon.start("shop", pid=[service.pid], frequency=499, waits=True)
        time.sleep(50)
        start = time.time()
        service.stdin.write("2500\n")
        service.stdout.readline()
        end = time.time()
        time.sleep(25)
        daemon.stop("shop")
    return "..".join(time.strftime("%FT%TZ", time.gmtime(at)) for at in (start - 7, end + 7))


def main(path):
    with tempfile.TemporaryDirectory(prefix="tracerd-") as folder:
        daemon = Daemon(folder)
        try:
            spike = record_spike(daemon)
            with chromium() as browser, served("--socket", daemon.socket, "shop") as url, \
                    Page(browser, url, range=spike, function="rebuild_index",
                         module="storefront") as page:
                browser.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
                with page.window(1200, 760):
                    browser.save_screenshot(path)
        finally:
            daemon.terminate()


if __name__ == "__main__":
    main(sys.argv[1])
