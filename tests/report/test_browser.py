"""The page in headless Chromium, with no GPU and no network."""

import itertools
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from hil.report.page import render
from hil.report.text import visible

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
PATIENCE = 180_000  # ms, for a loaded machine
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH. Install Debian's package of that name.")
    with sync_playwright() as playwright:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"], chromium_sandbox=not is_root)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a record's page. Any request, console message, error or dialogue fails the test."""
    file, trouble, contexts = tmp_path / "report.html", [], []

    def opened(record, **device):
        file.write_text(render(record), encoding="utf-8")
        contexts.append(browser.new_context(offline=True, **device))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE)
        page.on("request", lambda request: request.url == file.as_uri() or trouble.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda news: trouble.append(str(news)))
        page.goto(file.as_uri())
        page.locator("#ratios").scroll_into_view_if_needed()
        expect(page.locator("#ratios .xtick").first).to_be_visible()
        return page

    yield opened
    for context in contexts:
        context.close()
    assert trouble == []


def zoom(page, chart):
    """Drags across a part of it, and returns its x range before and after."""
    chart.scroll_into_view_if_needed()
    box = chart.locator(".nsewdrag").first.bounding_box()
    before, middle = chart.evaluate("chart => chart.layout.xaxis.range"), box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + 0.4 * box["width"], middle)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.5 * box["width"], middle, steps=3)
    page.mouse.up()
    page.wait_for_function(
        "([chart, low]) => chart.layout.xaxis.range[0] > low", arg=[chart.element_handle(), before[0]]
    )
    return before, chart.evaluate("chart => chart.layout.xaxis.range")


def assert_readable_ticks(page):
    ticks = page.locator("#ratios .xtick text")
    values, boxes = [float(text) for text in ticks.all_text_contents()], [tick.bounding_box() for tick in ticks.all()]
    assert len(values) >= 2
    assert values == sorted(set(values))
    assert all(left["x"] + left["width"] < right["x"] for left, right in itertools.pairwise(boxes))


def test_charts_zoom_and_the_replay_plays_scrubs_and_turns(show, record):
    page = show(record)
    expect(page.locator("h1")).to_contain_text("FAIL 1 of 3 scenarios passed")
    assert_readable_ticks(page)
    zoom(page, page.locator("#ratios"))
    assert_readable_ticks(page)
    before, after = zoom(page, page.locator("#scenario-roll [data-chart]").first)
    assert (before, after) == (pytest.approx([0, 3]), pytest.approx([1.2, 1.5], abs=0.03))

    replay = page.locator("#scenario-roll .replay")
    replay.scroll_into_view_if_needed()
    expect(replay.locator("output").last).to_contain_text("off by")

    def pictures():
        return replay.locator("canvas").evaluate_all("all => all.map((canvas) => canvas.toDataURL())")

    replay.get_by_label("Time").fill("0.5")
    level = pictures()
    replay.get_by_label("Time").fill("1.02")  # just after the setpoint has jumped by 60°
    expect(replay.locator("output").first).to_contain_text(" and 60.")
    rolled = pictures()
    replay.locator("canvas").first.drag_to(replay.locator("canvas").last)
    assert len({*level, *rolled, *pictures()}) == 6
    replay.get_by_label("Speed").select_option("4")
    replay.get_by_role("button", name="Play").click()
    expect(replay.locator(".clock")).to_have_text("3.00 s")
    expect(replay.get_by_role("button")).to_have_text("Play")

    page.locator("#scenario-wreck .replay").scroll_into_view_if_needed()
    expect(page.locator("#scenario-wreck output").first).to_contain_text("crashed")


def test_it_fits_a_phone_and_prints_every_open_chart(show, record):
    histogram = {"edges": [0.001, 0.002, 0.004], "counts": [5, 0]}
    record["scenarios"][1]["plots"]["timing"] = {"round_trip": histogram}
    page = show(record, **PHONE)
    assert_readable_ticks(page)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    page.evaluate(
        "addEventListener('beforeprint', () => { drawn = document.querySelectorAll('.js-plotly-plot').length })"
    )
    assert page.pdf().startswith(b"%PDF")
    assert page.evaluate("drawn") == 1 + page.locator("details[open] [data-chart]").count()


def test_names_stay_text_in_charts(show, odd_record, odd_name):
    page = show(odd_record, viewport={"width": 1200, "height": 2400})
    expect(page.locator("[data-chart] .annotation-text").first).to_have_text(visible(odd_name))
    expect(page.locator("[data-chart] .legendtext").first).to_contain_text("=</script><im")
    expect(page.locator("#ratios .ytick")).to_contain_text("=</script><img")
    expect(page.locator("img")).to_have_count(0)
