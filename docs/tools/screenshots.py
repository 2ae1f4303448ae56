"""The manual's screenshots. Each is taken in the folder where its page ran."""

import contextlib
import shutil
import threading
import time
from pathlib import Path

import uvicorn
from playwright.sync_api import sync_playwright

import prudent

DOCS = Path(__file__).parents[1]


def take(page: Path) -> None:
    shoot = {DOCS.parent / "README.md": report, DOCS / "serving.md": desk}.get(page)
    if shoot is None:
        return
    if (chromium := shutil.which("chromium")) is None:
        print(f"Kept the screenshot of {page.name}, because chromium is not on the PATH.")
        return
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        shoot(browser.new_page(viewport={"width": 1000, "height": 1360}))


def report(tab) -> None:
    tab.goto(Path("credit.html").resolve().as_uri())
    tab.screenshot(path=DOCS / "report.png")


def desk(tab) -> None:
    service = prudent.server.Service(prudent.load("credit.prudent"), log="credit.sqlite")
    with service, listening(prudent.server.create_app(service)) as address:
        tab.set_viewport_size({"width": 1100, "height": 800})
        tab.goto(address)
        tab.get_by_role("button", name="Fill in an example").click()
        tab.get_by_role("button", name="Show the decision").click()
        tab.locator("#reasons li").first.wait_for()
        tab.evaluate("scrollTo(0, 0)")
        tab.screenshot(path=DOCS / "figures" / "desk.png")


@contextlib.contextmanager
def listening(app):
    """Serve the app on a free port of this machine, and give its address."""
    server = uvicorn.Server(uvicorn.Config(app, port=0, log_level="warning"))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()
