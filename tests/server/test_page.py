"""The desk, in headless Chromium. One browser serves all the tests."""

import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import prudent
from prudent.server import Stock

pytestmark = pytest.mark.slow
PHONE, DESKTOP = 390, 1280
both_widths = pytest.mark.parametrize("width", [PHONE, DESKTOP])

# A word that the layout breaks has a box on each of two lines.
BROKEN_WORDS = """() => {
    const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
        for (const word of texts.currentNode.data.matchAll(/[A-Za-z0-9]+/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            const tops = new Set([...range.getClientRects()].map((box) => Math.round(box.top)));
            if (tops.size > 1) broken.push(word[0]);
        }
    }
    return broken;
}"""


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def visit(browser, listening):
    """Opens a model's page. It must raise nothing, fit its width, and ask no other server."""
    # Without a GPU, drawing the waiting bar's animation keeps a core busy.
    tab, complaints, requests, urls = browser.new_page(reduced_motion="reduce"), [], [], []
    for event in "pageerror", "dialog":
        tab.on(event, lambda complaint: complaints.append(complaint))
    tab.on("request", lambda request: requests.append(request.url.removeprefix("blob:")))

    def go(model, width=PHONE, view="", **options):
        tab.set_viewport_size({"width": width, "height": 800})
        urls.append(listening(model, **options))
        tab.goto(f"{urls[-1]}/#{view}")
        expect(tab.locator("#sign-in" if "token" in options else "#menu")).to_be_visible()
        return tab

    yield go
    overflow = tab.evaluate("document.documentElement.scrollWidth - innerWidth")
    broken = tab.evaluate(BROKEN_WORDS)
    tab.close()
    assert (overflow <= 0, broken, complaints) == (True, [], [])
    assert all(url.startswith(("data:", *urls)) for url in requests)


def tab_to(tab, name):
    """Presses Tab, and nothing else, until the control with this label or text has the focus."""
    named = """() => { const e = document.activeElement;
        return e.ariaLabel ?? (e.labels?.[0] ?? e).textContent; }"""
    for _ in range(150):
        tab.keyboard.press("Tab")
        if tab.evaluate(named).startswith(name):
            return
    pytest.fail(f"Tab never reaches {name!r}")


def press(tab, name):
    tab_to(tab, name)
    tab.keyboard.press("Enter")


def fill(tab, row):
    for name, value in row.items():
        control = tab.get_by_label(name, exact=True).first
        if isinstance(value, str) and control.evaluate("e => e.tagName") == "SELECT":
            control.select_option(value)
        elif value is not None:
            control.fill(str(value))


def show(tab):
    tab.get_by_role("button", name="Show the decision").click()


def upload(tab, table, control="#file", name="cases.csv"):
    content = table if isinstance(table, str) else table.to_csv(index=False)
    file = {"name": name, "mimeType": "text/csv", "buffer": content.encode()}
    tab.set_input_files(control, file)


@pytest.fixture
def cases(fresh):
    named = {"id": [f"A{n:03}" for n in range(120)], "name": [f"Name {n}" for n in range(120)]}
    return pd.DataFrame(named).join(fresh.drop(columns="Status"))


@both_widths
def test_a_case_is_decided_and_recorded_once_by_keyboard(width, visit, counted, doubtful, tmp_path):
    tab = visit(counted, width, log=tmp_path / "log")
    assert tab.eval_on_selector_all("#fields :is(input, select)", "e => e.every(c => !c.value)")
    for name, value in (doubtful | {"Reference": "L-1"}).items():
        tab_to(tab, name)
        tab.keyboard.type(f"{value:,}" if isinstance(value, int | float) else value or "")
    tab.keyboard.press("Enter")
    expect(tab.locator("#choice")).to_have_text("review")
    expect(tab.locator("#choice")).to_be_in_viewport()
    chance = counted.predict_dist(pd.DataFrame([doubtful])).probabilities[0, 0]
    expect(tab.locator("#belief")).to_contain_text(f"{chance:.1%}")
    expect(tab.locator("#costs tr")).to_have_count(3)
    expect(tab.locator("#reasons li").first).to_be_visible()
    expect(tab.locator("#other .marked")).to_contain_text("review")
    for _ in range(2):
        press(tab, "Record this decision")
        expect(tab.locator("#recorded")).to_contain_text("decision 1 in the log")
        press(tab, "Show the decision")
    logged = prudent.read_table(tmp_path / "log")
    assert logged[["reference", "Amount"]].to_numpy().tolist() == [["L-1", doubtful["Amount"]]]
    assert doubtful["Amount"] >= 1000
    assert tab.get_by_label("Amount").get_attribute("inputmode") == "decimal"
    assert not re.search("baseline|margin|slot", tab.inner_text("body"))


def test_only_what_is_shown_is_recorded(visit, service, counted, doubtful, tmp_path):
    served = service(counted, log=tmp_path / "log")
    tab, amount = visit(served), doubtful["Amount"] + 1
    record = tab.get_by_role("button", name="Record this decision")
    fill(tab, doubtful | {"Reference, to find the case by later": "L-1"})
    show(tab)
    expect(tab.locator("#choice")).to_have_text("review")
    fill(tab, {"Amount": amount})
    expect(tab.locator("#stale")).to_be_visible()
    record.click(force=True)
    show(tab)
    expect(record).to_be_enabled()
    served.decide([doubtful] * 5, references=["L-1", *[None] * 4])
    record.click()
    expect(tab.locator("#record-problem")).to_contain_text("nothing was recorded. Other")
    expect(tab.locator("#gist")).to_contain_text("no room")
    record.click()
    expect(tab.locator("#record-problem")).to_contain_text("“L-1” is already decision 1")
    record.dispatch_event("click", {"detail": 2})  # the late half of a double click
    expect(record).to_be_enabled()
    assert served.status()["decided"] == 5
    record.click()
    expect(tab.locator("#recorded")).to_contain_text("decision 6")
    expect(tab.locator("#reference")).not_to_be_editable()
    [entry] = served.find(id=6)["rows"]
    assert (entry["advised"], entry["fields"]["Amount"]) == (tab.inner_text("#choice"), amount)


def test_other_values_agree_with_an_answer_that_took_the_last_place(visit, free, doubtful):
    tab = visit(free.with_costs(free.costs.with_limits({"review": 1})))
    fill(tab, doubtful)
    show(tab)
    tab.get_by_role("button", name="Record this decision").click()
    expect(tab.locator("#recorded")).to_contain_text("decision 1")
    tab.select_option("#vary", "Marital")
    expect(tab.locator("#other")).to_contain_text("widow")
    assert set(tab.locator("#other td:nth-child(2)").all_inner_texts()) == {"review"}


def test_a_slow_reply_never_replaces_a_newer_one(visit, free, doubtful):
    tab, held = visit(free), []
    tab.route("**/decide?", lambda route: held.append(route), times=1)
    fill(tab, doubtful)
    show(tab)
    expect(tab.locator("#waiting")).to_be_visible()
    expect(tab.locator("#case-state")).to_have_text("Working…")
    fill(tab, {"Amount": 10})
    show(tab)
    expect(tab.locator("#other table")).to_be_visible()
    newer = tab.inner_text("#choice")
    held[0].continue_()
    expect(tab.locator("#waiting")).to_be_hidden()
    assert tab.inner_text("#choice") == newer != "review"


def test_a_bad_field_is_pointed_at_and_left_in_view(visit, free):
    tab = visit(free)
    tab.get_by_role("button", name="Fill in an example").click()
    expect(tab.locator("#example-note")).to_be_visible()
    for name, text, message in ("Age", "old", "Age: 'old' is not a"), ("Amount", "", "Amount: The"):
        fill(tab, {"Age": 30, name: text})
        show(tab)
        expect(tab.get_by_role("alert")).to_contain_text(message)
        expect(tab.get_by_label(name)).to_be_focused()
        expect(tab.get_by_label(name)).to_be_in_viewport(ratio=1)
        assert not re.search("--|row 0", tab.get_by_role("alert").inner_text())


def test_a_number_is_shown_as_it_was_read(visit, free, doubtful):
    tab = visit(free)
    fill(tab, doubtful | {"Amount": "1.500", "Income": "120,5", "Debt": "16%"})
    show(tab)
    expect(tab.get_by_role("alert")).to_contain_text("Debt: Type the number without “%”")
    fill(tab, {"Debt": 16})
    show(tab)
    expect(tab.locator("#notes")).to_contain_text("Amount: “1.500” was read as 1.5.")
    expect(tab.get_by_label("Income", exact=True)).to_have_value("120.5")
    expect(tab.get_by_role("button", name="Record this decision")).to_be_enabled()


def test_a_file_of_branches_with_a_repeated_row(visit, policy, cases, tmp_path):
    costs = {**policy.costs.with_limits({"review": 2}).statement}
    costs["actions"]["review"]["per"] = "branch"
    tab = visit(policy.with_costs(costs), view="file", log=tmp_path / "log", keep=["id"])
    table = cases.assign(branch=["north", "south"] * 60).iloc[[*range(40), 0]]
    upload(tab, "Monday's cases\n\n" + table.to_csv(index=False))
    expect(tab.locator("#batch-gist")).to_contain_text("4 review")
    expect(tab.locator("#batch-notes")).to_contain_text("line 3 is taken as the header")
    for where, words in ("problem", "Line 44: “A000” is an earlier"), ("state", "Recorded 41"):
        tab.get_by_role("button", name="Record the whole file").click()
        expect(tab.locator(f"#batch-{where}")).to_contain_text(words)
    tab.get_by_role("link", name="Progress").click()
    expect(tab.locator("#overview")).to_contain_text("branch south: “review” has used 2 of its 2")


def test_a_column_that_only_the_costs_use_offers_its_values(visit, churn):
    tab = visit(churn)
    offered = tab.get_by_label("status").locator("option").all_inner_texts()
    assert (offered[:2], len(offered)) == (["", "active"], 3)
    tab.get_by_role("button", name="Fill in an example").click()
    show(tab)
    expect(tab.locator("#belief circle").first).to_be_visible()
    expect(tab.locator("#reasons li").first).to_be_visible()


@both_widths
def test_a_file_is_listed_opened_downloaded_and_recorded(width, visit, policy, cases, tmp_path):
    tab = visit(policy, width, "file", log=tmp_path / "log", keep=["id"])
    wanted = policy.decide(cases)["action"]
    upload(tab, cases)
    expect(tab.locator("#batch-gist")).to_contain_text("12 review")
    lines = tab.locator("#batch-rows tbody tr")
    expect(lines.first).to_have_text(re.compile(f"2A000{wanted[0]}Name 0"))
    tab_to(tab, "Choice")
    tab.keyboard.type("review")
    expect(lines).to_have_count(12)
    press(tab, "id")
    tab.keyboard.press("Enter")
    last = wanted.index[wanted == "review"][-1]
    press(tab, "Open line")
    expect(tab.locator("#origin-words")).to_contain_text(f"id A{last:03}, name Name {last}")
    expect(tab.locator("#choice")).to_have_text("review")
    expect(tab.locator("#choice")).to_be_in_viewport()
    expect(tab.locator("#other .marked")).to_contain_text("review")
    expect(tab.locator("#reasons p").first).to_contain_text("review")
    press(tab, "Back to the file")
    expect(lines.first.get_by_role("button")).to_be_focused()
    with tab.expect_download() as saved:
        press(tab, "Download CSV")
    assert prudent.read_table(saved.value.path())["action"].tolist() == wanted.tolist()
    for _ in range(2):
        press(tab, "Record the whole file")
        expect(tab.locator("#batch-state")).to_contain_text("decisions 1 to 120")
    upload(tab, cases)
    expect(tab.locator("#batch-state")).to_contain_text("recorded earlier")
    logged = prudent.read_table(tmp_path / "log")
    assert logged["action"].tolist() == wanted.tolist()
    assert logged["reference"].tolist() == cases["id"].tolist()
    assert "name" not in logged


def test_an_edited_row_keeps_its_name_and_is_recorded_once(visit, free, cases, tmp_path):
    tab = visit(free, view="file", log=tmp_path / "log", keep=["id", "name"])
    upload(tab, cases[:20])
    tab.get_by_label("Search the file").fill("name 17")
    expect(tab.locator("#batch-rows tbody tr")).to_have_count(1)
    tab.get_by_label("Open line 19").click()
    fill(tab, {"Amount": "1,050"})
    show(tab)
    tab.get_by_role("button", name="Record this decision").click()
    expect(tab.locator("#recorded")).to_contain_text("decision 1")
    tab.get_by_role("button", name="Back to the file").click()
    tab.get_by_role("button", name="Record the whole file").click()
    expect(tab.locator("#batch-state")).to_contain_text("Recorded 19 cases")
    logged = prudent.read_table(tmp_path / "log")
    assert logged.loc[0, ["id", "name", "Amount"]].tolist() == ["A017", "Name 17", 1050]
    assert sorted(logged["id"]) == cases["id"][:20].tolist()


def test_a_files_faults_name_its_line_and_the_pages_own_settings(visit, free, cases):
    tab = visit(free, view="file")
    upload(tab, cases.assign(Amount=cases["Amount"].mask(cases.index == 7)))
    expect(tab.get_by_role("alert")).to_contain_text("Line 9, Amount: ")
    upload(
        tab,
        cases[:3].convert_dtypes().assign(Amount="1,050").to_csv(sep="\t", index=False),
    )
    expect(tab.get_by_role("alert")).to_contain_text("set “Decimal mark” under")
    assert "--" not in tab.get_by_role("alert").inner_text()
    tab.locator("#file-reading summary").click()
    tab.locator("#file-reading").get_by_label("Decimal mark").select_option(",")
    tab.get_by_label("Open line 2").click()
    expect(tab.get_by_label("Amount")).to_have_value("1.05")


def test_ten_thousand_rows_are_drawn_fifty_at_a_time(visit, policy, fresh):
    tab = visit(policy, DESKTOP, "file")
    upload(tab, fresh.sample(10_000, replace=True, random_state=0).assign(id=range(10_000)))
    expect(tab.locator("#batch-rows")).to_contain_text("Showing 50 of 10,000 rows")
    for _ in range(2):
        tab.locator("#batch-rows th").get_by_text("Line").click()
    tab.get_by_role("button", name="Show more rows").click()
    expect(tab.get_by_label("Open line 9951")).to_be_focused()
    tab.get_by_role("button", name="Record the whole file").click()
    expect(tab.locator("#batch-state")).to_contain_text("Recorded 10,000 cases")


@both_widths
def test_reviews_are_worked_through_and_outcomes_entered(
    width, visit, service, counted, cases, tmp_path
):
    served = service(counted, log=tmp_path / "log")
    served.decide(cases[:40], as_file=True, references=cases["id"][:40].tolist())
    first, second, *_ = served.find(action="review")["rows"]
    tab = visit(served, width)
    press(tab, "The record")
    press(tab, "Work through “review”")
    expect(tab.locator("#entry-title")).to_contain_text(first["reference"])
    expect(tab.locator("#entry-title")).to_be_in_viewport()
    tab_to(tab, "What was done")
    tab.keyboard.type("decline")
    press(tab, "Note")
    expect(tab.get_by_role("alert")).to_contain_text("Say why")
    tab.keyboard.type("No payslip")
    tab.keyboard.press("Enter")
    expect(tab.locator("#entry-title")).to_contain_text(second["reference"])
    tab_to(tab, "Status")
    tab.keyboard.type("bad")
    press(tab, "Save the outcome")
    expect(tab.locator("#outcome-state")).to_contain_text("saved")

    tab.get_by_text("Enter outcomes from a file").click()
    ended = f"reference,Status\n{first['reference']},good\n{second['reference']},\nA000,"
    for last, where, words in ("late", "problem", "Line 4, Status"), ("good", "state", "Saved 2"):
        upload(tab, ended + last, "#outcomes")
        expect(tab.locator("#outcomes-state")).to_contain_text("Nothing is saved yet")
        tab.get_by_role("button", name="Save the outcomes").click()
        expect(tab.locator(f"#outcomes-{where}")).to_contain_text(words)
    tab.get_by_label("State").select_option("all")
    tab.get_by_label("Search references").fill("payslip")
    expect(tab.locator("#past-rows tbody tr")).to_have_text([re.compile("reviewdeclinegood")])
    assert served.find(id=second["id"])["rows"][0]["outcome"] == "bad"

    press(tab, "Progress")
    expect(tab.locator("#overview")).to_contain_text("5 of its 5 places")
    expect(tab.locator("#overview")).to_contain_text("The 3 cases with an outcome cost")
    expect(tab.locator("#overview tbody tr").last).to_have_text("review5454")
    expect(tab.locator("#drift")).to_contain_text("40 rows")


def test_a_file_of_numbers_behind_a_token_keeps_its_text_as_text(visit, sales):
    policy, X = sales
    tab = visit(policy, view="file", token="secret")
    tab.get_by_label("token").fill("secret")
    tab.keyboard.press("Enter")
    expect(tab.locator("#file")).to_be_visible()
    dropped = tab.evaluate_handle(
        """text => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], "<i>days.csv"));
            return transfer;
        }""",
        X.to_csv(index=False),
    )
    tab.dispatch_event("#file-view", "drop", {"dataTransfer": dropped})
    expect(tab.locator("#batch-title")).to_have_text("<i>days.csv")
    tab.get_by_role("button", name="Show more rows").click()
    tab.keyboard.press("Enter")
    expect(tab.locator("#choice")).to_have_text(f"Choose {policy.decide(X)['quantity'][50]:g}")
    expect(tab.locator("#belief circle")).to_have_count(50)
    expect(tab.locator("#other table")).to_be_visible()
    tab.select_option("#vary", "shop")
    expect(tab.locator("#other")).to_contain_text("<img src=x onerror=alert(1)>")
    assert tab.locator("img, b").count() == 0


def test_a_forecaster_opens_on_its_order_list(visit, shop, tmp_path):
    model, stock, costs = shop
    stock.to_csv(tmp_path / "stock.csv", index=False)
    tab = visit(model, stock=Stock(tmp_path / "stock.csv", costs))
    wanted = prudent.order(model, stock, costs)["quantity"]
    expect(tab.locator("#orders-rows td:first-child")).to_have_text(stock["item"].tolist())
    expect(tab.locator("#orders-gist")).to_contain_text(f"Order {wanted.sum():g} in all")
    with tab.expect_download() as saved:
        press(tab, "Download xlsx")
    assert prudent.read_table(saved.value.path())["quantity"].tolist() == wanted.tolist()
