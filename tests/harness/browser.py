"""Headless Chromium, `tracectl view`, and its page as a user works it."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from urllib.parse import parse_qs, urlencode, urlsplit

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from .programs import PATIENCE, TRACECTL, wait_until

CHART_MARGIN = 48  # pixels to the left of the first time
LEVEL_HEIGHT = 19


@contextlib.contextmanager
def chromium(width=1240, height=800):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with tempfile.TemporaryDirectory(prefix="chromium-", ignore_cleanup_errors=True) as profile:
        for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                     "disable-background-networking", "disable-component-update",
                     f"window-size={width},{height}", f"user-data-dir={profile}",
                     *["no-sandbox"] * (os.geteuid() == 0)):
            options.add_argument(f"--{flag}")
        service = Service(shutil.which("chromedriver"), env={**os.environ, "TZ": "UTC"})
        with webdriver.Chrome(service=service, options=options) as driver:
            yield driver


@contextlib.contextmanager
def served(*words, **options):
    """Runs `tracectl view` with these words, and gives its URL."""
    with subprocess.Popen([TRACECTL, "view", "--no-open", *map(str, words)], text=True,
                          stdout=subprocess.PIPE, **options) as server:
        try:
            url = server.stdout.readline().strip()
            assert url, "view has failed"
            yield url
            # Its query may still be running, and then the signal ends it.
            server.terminate()
            assert server.wait(PATIENCE) in (0, -signal.SIGTERM)
        finally:
            server.kill()


class Page:
    """Every action returns once the page has drawn its result, and has logged no error."""

    def __init__(self, browser, url, **state):
        self.browser = browser
        browser.get("about:blank")
        browser.get_log("browser")
        browser.get(f"{url}#{urlencode(state, doseq=True)}")
        self.settle()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Leaves before its server does."""
        self.browser.get("about:blank")

    def settle(self):
        wait_until(lambda: self.browser.execute_script(
            "return document.body.getAttribute('aria-busy') === 'false'"), "the page")
        assert not [entry["message"] for entry in self.browser.get_log("browser")
                    if entry["level"] == "SEVERE"]
        return self

    def state(self):
        """What the address holds. Of a list, the last."""
        return {key: values[-1] for key, values in
                parse_qs(urlsplit(self.browser.current_url).fragment).items()}

    def element(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        """What can be seen of it. The page may be redrawing, so it is one step."""
        return self.browser.execute_script(
            "const found = document.querySelector(arguments[0]);"
            "return found.checkVisibility({visibilityProperty: true}) ? found.innerText : ''",
            selector)

    def words(self, section):
        """What a section says in place of its contents."""
        return self.text(f"#{section} > .words")

    def rows(self, selector):
        """A table's rows, each as {heading: text}."""
        heading, *rows = self.browser.execute_script(
            "return [...document.querySelector(arguments[0]).rows]"
            ".map(row => [...row.cells].map(cell => cell.textContent))", selector)
        return [dict(zip(heading, row)) for row in rows]

    def act(self, steps):
        steps(ActionChains(self.browser, duration=0)).perform()
        return self.settle()

    def press(self, *keys):
        return self.act(lambda chain: chain.send_keys(*keys))

    def click(self, selector):
        self.element(selector).click()
        return self.settle()

    def go(self, step):
        """"back", "forward" or "refresh"."""
        if step == "refresh":
            self.browser.refresh()
        else:
            self.browser.execute_async_script(
                f"addEventListener('popstate', () => arguments[0](), {{once: true}});"
                f"history.{step}()")
        return self.settle()

    def offset(self, selector, across, y):
        """From a canvas's middle to a share of its width, at so many pixels from its top."""
        canvas = self.element(selector)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'nearest'})", canvas)
        size, margin = canvas.rect, CHART_MARGIN * (selector in ("#chart", "#heat-map"))
        x = margin + across * (size["width"] - margin)
        return canvas, round(x - size["width"] / 2), round(y - size["height"] / 2)

    def point(self, selector, across, y):
        """The lines of the tooltip there."""
        self.act(lambda chain: chain.move_to_element_with_offset(*self.offset(selector, across, y)))
        return self.tooltip()

    def tooltip(self):
        return [line for line in self.text("#tooltip").split("\n") if line]

    def drag(self, selector, start, end, shift=False):
        """Each end is (share of the width, pixels from the top)."""
        def steps(chain):
            chain = chain.key_down(Keys.SHIFT) if shift else chain
            chain.move_to_element_with_offset(*self.offset(selector, *start)).click_and_hold()
            chain.move_to_element_with_offset(*self.offset(selector, *end)).release()
            return chain.key_up(Keys.SHIFT) if shift else chain
        return self.act(steps)

    def frame(self, across, level):
        """Points at a frame of the flame graph, whose root is level 0, and gives its tooltip."""
        return self.point("#flame-graph", across, LEVEL_HEIGHT * (level + 0.5))

    def click_here(self):
        return self.act(lambda chain: chain.click())

    def colour(self, selector, across, y):
        """Red, green, blue and alpha of a canvas's pixel."""
        return self.browser.execute_script(
            "const canvas = document.querySelector(arguments[0]);"
            "const copy = new OffscreenCanvas(1, 1).getContext('2d');"
            "copy.drawImage(canvas, -Math.round(arguments[1] * canvas.width), -arguments[2]);"
            "return [...copy.getImageData(0, 0, 1, 1).data]", selector, across, y)

    @contextlib.contextmanager
    def window(self, width, height):
        """Gives the page that much room for a while."""
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        try:
            self.browser.execute_async_script(
                "requestAnimationFrame(() => requestAnimationFrame("
                "() => setTimeout(arguments[0])))")
            yield self.settle()
        finally:
            self.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
