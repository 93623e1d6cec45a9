"""What a reader sees, in a real Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.report.runs import HOSTILE, page, run

CHROMIUM = shutil.which("chromium")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 800}
OVERLAPPING_LABELS = """() => [...document.querySelectorAll('svg.chart')].flatMap(svg => {
    const texts = [...svg.querySelectorAll('text')].filter(text => text.getAttribute('opacity') !== '0');
    const boxes = texts.map(text => text.getBoundingClientRect());
    const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
    return texts.filter((_, i) => boxes.slice(0, i).some(box => meet(box, boxes[i]))).map(text => text.textContent);
})"""

pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM and "CI" not in os.environ, reason="no Chromium")]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, "--no-first-run"])
        yield launched
        launched.close()


def opened(browser, name):
    """The tab and the requests that it tried, with the page's own policy off so that it can hide none."""
    tab, requests = browser.new_page(viewport=LAPTOP, bypass_csp=True, offline=True), []
    tab.on("request", lambda request: requests.append(request.url))
    tab.set_content(page(name))
    return tab, requests


@pytest.mark.parametrize("name", ["doses", "crowded", "bandits", "one_arm_many_looks"])
def test_layout(browser, name):
    tab, requests = opened(browser, name)
    assert "type I error" in tab.inner_text(".verdict")
    verdict, table = (tab.locator(part).bounding_box() for part in (".verdict", "#summary table"))
    assert verdict["y"] < table["y"] and table["y"] + table["height"] <= LAPTOP["height"]
    assert tab.locator("svg.chart").count() > 5 and tab.evaluate(OVERLAPPING_LABELS) == []
    for size in (LAPTOP, PHONE):
        tab.set_viewport_size(size)
        assert tab.evaluate("document.documentElement.scrollWidth") <= size["width"]
    assert requests == []


def test_hostile_names_stay_text(browser):
    tab, requests = opened(browser, "hostile")
    assert tab.locator("script, img, [onerror]").count() == 0 and requests == []
    assert tab.title() == tab.inner_text("h1") == HOSTILE
    assert f"Low dose {HOSTILE}" in tab.inner_text("#allocation .legend")
    assert any("Nothing works <img" in text for text in tab.locator("svg text").all_text_contents())
    assert "# </pre><script>" in tab.inner_text("#reproduction")


def test_the_first_table_holds_the_results(browser):
    tab, _ = opened(browser, "doses")
    metrics = run("doses").metrics.query("scenario == 'works' and arm == ''").set_index(["metric", "design"])
    cells = tab.locator("#summary tr", has_text="The high dose works").locator("td").all_inner_texts()
    names = ["type_1_error", "power", "sample_size", "duration", "patients_on_inferior"]
    assert tab.locator("#summary thead tr").last.inner_text().split() == ["Scenario", *["fixed", "proposed"] * 5]
    for cell, key in zip(cells, [(name, design) for name in names for design in ("fixed", "proposed")], strict=True):
        figure = cell.split()[0]
        shown = float(figure.rstrip("%")) / (100 if "%" in figure else 1)
        assert shown == pytest.approx(metrics.estimate[key], abs=0.55 * metrics.mcse[key] + 1e-9)
