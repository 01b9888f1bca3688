"""The flame graph, in headless Chromium."""

from xml.etree import ElementTree

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from harness.browser import chromium
from harness.composed import named_stacks
from harness.programs import tracectl

STACKS = {("main", "parse"): 3000, ("main", "parse", "parse", "read"): 2000,
          ("main", "draw"): 4989, ("main", "rare"): 10, ("main", "rare", "operator[]"): 1}
HOSTILE = {
    "</script><script>window.ran=1</script>": None,
    "]]></metadata><image href='x' onerror='window.ran=1'/>": None,
    "a &amp; \"b\" \\ c;d": None,
    "line\nbreak \x1b[0m \udcff \uffff é": r"line\x0abreak \x1b[0m \xff \xef\xbf\xbf é",
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        browser.get(path.as_uri())

    def frames(self, selector=".frame"):
        """{label: element}, for the frames that have room for one. The outermost wins."""
        return dict(reversed(self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0] + ' text')]"
            ".map(text => [text.textContent, text.previousSibling])", selector)))

    def share(self, name):
        frames = self.frames()
        return frames[name].rect["width"] / frames["all"].rect["width"]

    def element(self, name):
        return self.browser.find_element(By.ID, name)

    def tooltip(self, frame):
        ActionChains(self.browser, duration=0).move_to_element(frame).perform()
        return self.element("tooltip").text.split("\n")

    def press(self, *keys):
        ActionChains(self.browser, duration=0).send_keys(*keys).perform()


def graph(folder, stacks, name="perf.data"):
    tracectl("export", named_stacks(folder / name, stacks).path, "-o", folder / "flame.svg")
    return folder / "flame.svg"


def test_it_is_a_whole_picture_without_its_script(folder):
    frames = ElementTree.parse(graph(folder, STACKS)).find("*[@id='frames']")
    widths = {frame[1].text: float(frame[0].get("width")) + 1 for frame in frames if len(frame) > 1}
    assert widths["read"] / widths["all"] == pytest.approx(0.2, abs=0.001)
    assert set(widths) == {"all", "app", "main", "draw", "parse", "read"}


@pytest.mark.no_sanitizer
def test_zoom_shows_frames_that_were_too_narrow(folder, browser):
    page = Page(browser, graph(folder, {**STACKS, ("main", "rare"): 510}))
    assert page.share("draw") == pytest.approx(4989 / 10500, abs=0.002)
    assert not page.element("reset").is_displayed()
    count = len(browser.find_elements(By.CSS_SELECTOR, ".frame"))
    page.frames()["rare"].click()
    assert page.share("rare") == 1 and "draw" not in page.frames()
    assert len(browser.find_elements(By.CSS_SELECTOR, ".frame:not(.ancestor)")) == 2
    page.element("reset").click()
    assert len(browser.find_elements(By.CSS_SELECTOR, ".frame")) == count
    page.frames()["parse"].click()
    assert page.share("read") == pytest.approx(0.4, abs=0.002)
    page.press(Keys.ESCAPE)
    assert "draw" in page.frames()


@pytest.mark.no_sanitizer
def test_search_counts_nested_and_hidden_matches_once(folder, browser):
    page = Page(browser, graph(folder, STACKS))
    page.press("/", "^pa|READ")
    assert page.element("status").text == "Matches: 50.00%, 5 s, 5,000 samples"
    assert set(page.frames(".match")) == {"parse", "read"}
    page.press(Keys.ESCAPE, "operator[")
    assert page.element("status").text == "Matches: 0.01%, 1 ms, 1 sample"
    page.press(Keys.ESCAPE)
    assert page.tooltip(page.frames()["parse"]) == [
        "parse", "[JIT]", "Total", "50.00%", "5 s, 5,000 samples",
        "Self", "30.00%", "3 s, 3,000 samples"]


@pytest.mark.no_sanitizer
def test_hostile_names_stay_text(folder, browser):
    page = Page(browser, graph(folder, {tuple(HOSTILE): 1}, name="<b>&.data"))
    for name, shown in HOSTILE.items():
        assert page.tooltip(page.frames()[shown or name])[0] == (shown or name)
    assert browser.title.endswith("<b>&.data")
    assert browser.execute_script(
        "return [window.ran, document.querySelectorAll('script, image, b').length]") == [None, 1]


@pytest.mark.no_sanitizer
def test_a_differential_graph_shows_what_grew_and_what_vanished(folder, browser):
    before = named_stacks(folder / "before.data", {("main", "old"): 20, ("main", "work"): 80})
    after = named_stacks(folder / "after.data", {("main", "work"): 300})
    tracectl("diff", before.path, after.path, "-o", folder / "diff.svg")
    page = Page(browser, folder / "diff.svg")
    frames = page.frames()
    red, blue = ({name: int(frames[name].value_of_css_property("fill")[4:-1].split(",")[channel])
                  for name in ("old", "work")} for channel in (0, 2))
    assert red["work"] > blue["work"] and blue["old"] > red["old"]
    assert page.share("old") == pytest.approx(0.1, abs=0.002)
    assert page.tooltip(frames["work"])[2:] == [
        "Before", "80.00%", "80 ms, 80 samples", "After", "100.00%", "300 ms, 300 samples",
        "Change", "1.24×", "0.808 cores → 1 cores"]
    grey = frames["main"].value_of_css_property("fill")[4:-1].split(", ")
    assert len(set(grey)) == 1 and page.tooltip(frames["main"])[-1].endswith("within noise")
