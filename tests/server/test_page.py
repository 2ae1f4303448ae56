"""The page, in headless Chromium."""

import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import prudent

pytestmark = pytest.mark.slow
PHONE = 390


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, listening):
    """Opens a model's page on a phone. It must raise nothing, and ask no other server."""
    tab, complaints, requests, urls = (
        browser.new_page(viewport={"width": PHONE, "height": 800}),
        [],
        [],
        [],
    )
    for event in "pageerror", "dialog":
        tab.on(event, lambda complaint: complaints.append(complaint))
    tab.on("request", lambda request: requests.append(request.url))

    def go(model, **options):
        urls.append(listening(model, **options))
        tab.goto(urls[-1])
        return tab

    yield go
    width = tab.evaluate("document.documentElement.scrollWidth")
    tab.close()
    assert width <= PHONE
    assert complaints == []
    assert all(url.startswith(("data:", *urls)) for url in requests)


def test_a_case_is_decided_and_recorded_by_keyboard(visit, counted, doubtful, tmp_path):
    tab = visit(counted, log=tmp_path / "log")
    expect(tab.locator("#fields label")).to_have_count(len(doubtful))
    for value in doubtful.values():
        tab.keyboard.press("Tab")
        tab.keyboard.press("Delete")
        tab.keyboard.type("" if value is None else str(value))
    tab.keyboard.press("Enter")
    expect(tab.locator("#choice")).to_have_text("review")
    chance = counted.predict_dist(pd.DataFrame([doubtful])).probabilities[0, 0]
    expect(tab.locator("#belief")).to_contain_text(f"{chance:.1%}")
    expect(tab.locator("#costs tr")).to_have_count(3)
    expect(tab.locator("#reasons li").first).to_be_visible()
    expect(tab.locator("#other .marked")).to_contain_text("review")
    expect(tab.locator("#state")).to_contain_text("so far: 0")

    tab.keyboard.press("Tab")
    for _ in range(2):
        tab.keyboard.press("Enter")
        expect(tab.locator("#recorded")).to_contain_text("Decision 1 is in the log")
    tab.keyboard.press("Tab")
    tab.keyboard.type("Home")
    expect(tab.locator("#other")).to_contain_text("owner")
    assert len(prudent.read_table(tmp_path / "log")) == 1


def test_a_bad_field_is_pointed_at(visit, free):
    tab = visit(free)
    tab.get_by_label("Age").fill("old")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("alert")).to_contain_text("'old' is not a number")
    expect(tab.get_by_label("Age")).to_be_focused()


def test_a_file_of_numbers_behind_a_token_keeps_its_text_as_text(visit, sales):
    policy, X = sales
    tab = visit(policy, token="secret")
    tab.get_by_label("token").fill("secret")
    tab.keyboard.press("Enter")
    expect(tab.get_by_label("<b>price</b>")).to_be_visible()
    dropped = tab.evaluate_handle(
        """text => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], "<i>days.csv"));
            return transfer;
        }""",
        X.to_csv(index=False),
    )
    tab.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    expect(tab.locator("#batch-title")).to_have_text("<i>days.csv")
    tab.get_by_role("button", name="Show more rows").click()
    tab.keyboard.press("Enter")
    expect(tab.locator("#choice")).to_have_text(f"Choose {policy.decide(X)['quantity'][50]:g}")
    expect(tab.locator("#belief circle")).to_have_count(50)
    expect(tab.locator("#other table")).to_be_visible()
    tab.select_option("#vary", "shop")
    expect(tab.locator("#other")).to_contain_text("<img src=x onerror=alert(1)>")
    assert tab.locator("img, b").count() == 0
