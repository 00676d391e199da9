"""The report in a real browser."""

import shutil

import pytest

import polytorch


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def test_the_page_stands_alone_opens_with_the_answer_and_fits_a_phone(browser, small_dma, tmp_path):
    table = small_dma.query("temperature_K > 320").copy()
    name = "<img src=x onerror=\"document.title='run'\">.csv"
    table.attrs = {"sources": [name], "units": {"temperature": "°C", "modulus": "GPa"}}
    polytorch.fit_dma(table, out=tmp_path / "run")
    alone = shutil.move(tmp_path / "run" / "report.html", tmp_path / "alone.html")

    page, requests = browser.new_page(viewport={"width": 400, "height": 800}, offline=True), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(alone.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
    assert page.locator("h2").all_inner_texts()[:6] == [
        *["Glass transition (Tg)", "Moduli", "Transitions", "Accuracy", "Curves", "Map"]
    ]
    answer = page.locator("table").first
    cells = dict(zip(*(answer.locator(t).all_inner_texts() for t in ("th", "td")), strict=True))
    assert float(cells["loss peak, °C"].split()[0]) == pytest.approx(370 - 273.15, abs=1)
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert name in page.inner_text("body")
    assert page.title() != "run"
