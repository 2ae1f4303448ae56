"""Every page, in headless Chromium."""

import re

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("name", ["classes", "numbers", "curve", "exploration"]),
]

_CLIPPED_TEXT = """[...document.querySelectorAll("svg text")].filter(text => {
    const own = text.getBoundingClientRect(), frame = text.closest("svg").getBoundingClientRect();
    return own.left < frame.left - 1 || own.right > frame.right + 1
        || own.top < frame.top - 3 || own.bottom > frame.bottom + 3;
}).map(text => text.textContent)"""


@pytest.fixture
def tab(browser):
    tab = browser.new_page(viewport={"width": 390, "height": 800}, offline=True)
    yield tab
    tab.close()


def test_a_page_is_quiet_and_fits_a_phone(name, pages, tab, names):
    address, complaints, requests = (pages / f"{name}.html").as_uri(), [], []
    for event in "console", "pageerror", "dialog":
        tab.on(event, lambda complaint: complaints.append(complaint))
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(address)
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert tab.evaluate("document.scripts.length") == 0
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    assert tab.evaluate(_CLIPPED_TEXT) == []

    drawn = "\n".join(tab.locator("svg text").all_text_contents())
    script, maths, kanji = names
    assert script in tab.inner_text("body")
    assert script[:8] in drawn
    assert maths in drawn
    assert kanji in tab.inner_text("body")


def test_a_page_prints_on_a_few_sheets(name, pages, tab):
    tab.goto((pages / f"{name}.html").as_uri())
    assert 1 <= len(re.findall(rb"/Type /Page\b", tab.pdf(format="A4"))) <= 5
