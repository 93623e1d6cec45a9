"""What a reader sees, in a real Chromium."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.report.runs import COMMANDS, HOSTILE, page, run

CHROMIUM = shutil.which("chromium")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 800}
PAPER = {"width": 688, "height": 1000}  # A4 within its margins
FAULTS = Path(__file__).with_name("layout.js").read_text(encoding="utf-8")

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


@pytest.mark.parametrize("name", ["doses", "crowded", "bandits", "one_arm_many_looks", "assurance", *COMMANDS])
def test_layout(browser, name):
    tab, requests = opened(browser, name)
    table = tab.locator("table").first.bounding_box()
    assert table["y"] + table["height"] <= LAPTOP["height"] or name == "prior"
    for size, media in ((LAPTOP, "screen"), (PHONE, "screen"), (PAPER, "print")):
        tab.set_viewport_size(size)
        tab.emulate_media(media=media)
        assert tab.evaluate(FAULTS) == [], size
    assert tab.locator("script, img, [onerror]").count() == 0 and requests == []
    tab.close()


@pytest.mark.parametrize(
    ("style", "fault"),
    [
        (".chart text { font-size: 40px }", "overlaps"),
        (".chart text { translate: 200px }", "cut off its chart"),
        ("table { min-width: 2000px }", "cut off its table"),
    ],
)
def test_faults_of_layout_would_be_seen(browser, style, fault):
    tab, _ = opened(browser, "assurance")
    tab.add_style_tag(content=style)
    assert any(each.startswith(fault) for each in tab.evaluate(FAULTS))


def test_a_copy_carries_the_tables_and_nothing_hidden(browser):
    tab, _ = opened(browser, "doses")
    tab.evaluate("""() => {
        addEventListener("paste", event => (window.pasted = event.clipboardData.getData("text/html")));
        getSelection().selectAllChildren(document.querySelector("#summary"));
    }""")
    tab.keyboard.press("ControlOrMeta+C")
    tab.keyboard.press("ControlOrMeta+V")
    shown = tab.locator("#summary :is(th, td)").all_inner_texts()
    tab.set_content(tab.evaluate("window.pasted"))  # with none of the page's style sheet
    assert tab.locator("th, td").all_text_contents() == shown
    assert tab.locator("thead th[scope=col]").count() == 11 and tab.locator("svg").count() == 0
    assert tab.locator("table").evaluate("table => (table.style.width = 'min-content', table.offsetWidth)") < 690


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
