"""The desk's main paths in Firefox, behind nginx with TLS, under a path, on loopback."""

import shutil
import socket
import ssl
import subprocess
import time

import httpx
import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

import prudent

pytestmark = pytest.mark.slow

NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}/a; proxy_temp_path {folder}/b; fastcgi_temp_path {folder}/c;
    uwsgi_temp_path {folder}/d; scgi_temp_path {folder}/e;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {folder}/certificate.pem; ssl_certificate_key {folder}/key.pem;
        location /desk/ {{
            proxy_pass {upstream}/;
            proxy_set_header X-Forwarded-For $remote_addr;
            client_max_body_size 8m;
        }}
    }}
}}
"""


def program(name):
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return found or pytest.skip(f"needs {name} on the PATH")


@pytest.fixture
def proxy(tmp_path):
    """Puts nginx in front of a URL, and gives the URL to use."""
    nginx, openssl, running = program("nginx"), program("openssl"), []
    request = "req -x509 -newkey rsa:2048 -nodes -days 1 -keyout key.pem -out certificate.pem"
    names = "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    command = [openssl, *request.split(), *names.split()]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    def start(upstream):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        settings = tmp_path / f"{port}.conf"
        settings.write_text(NGINX.format(folder=tmp_path, port=port, upstream=upstream))
        (tmp_path / "pid").unlink(missing_ok=True)
        running.append(process := subprocess.Popen([nginx, "-e", "stderr", "-c", settings]))
        while not (tmp_path / "pid").exists():  # which is written once it listens
            assert process.poll() is None
            time.sleep(0.01)
        return f"https://127.0.0.1:{port}/desk/"

    yield start
    for process in running:
        process.terminate()
        process.wait()


def test_a_proxy_is_answered_only_with_a_token(proxy, listening, free, rows, tmp_path):
    trusted = ssl.create_default_context(cafile=tmp_path / "certificate.pem")
    guarded, unguarded = proxy(listening(free, token="secret")), proxy(listening(free))
    body, bearer = {"rows": rows[:1]}, {"Authorization": "Bearer secret"}
    with httpx.Client(verify=trusted, trust_env=False) as http:
        assert http.post(f"{guarded}decide", json=body, headers=bearer).status_code == 200
        assert http.post(f"{guarded}decide", json=body).status_code == 401
        assert http.get(f"{guarded}health").status_code == 200
        refused = http.post(f"{unguarded}decide", json=body)
    assert (refused.status_code, "through a proxy" in refused.text) == (403, True)


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox") or program("firefox-esr")
    options.accept_insecure_certs = True
    options.enable_bidi = True  # for a viewport that is narrower than a window can be
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    # It is to call nothing but the server under test.
    options.set_preference("ui.prefersReducedMotion", 1)
    options.set_preference("network.dns.disabled", True)
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as driver:
        yield driver


class Desk:
    """The page as someone with only a keyboard has it."""

    def __init__(self, driver):
        self.driver = driver
        self.until = WebDriverWait(driver, 60, 0.05, [StaleElementReferenceException]).until

    def type(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def go_to(self, name, backwards=False):
        named = """const e = document.activeElement;
            return e.ariaLabel ?? (e.labels?.[0] ?? e).textContent;"""
        for _ in range(60):
            keys = ActionChains(self.driver)
            if backwards:
                keys.key_down(Keys.SHIFT).send_keys(Keys.TAB).key_up(Keys.SHIFT).perform()
            else:
                keys.send_keys(Keys.TAB).perform()
            if self.driver.execute_script(named).startswith(name):
                return
        pytest.fail(f"Tab never reaches {name!r}")

    def press(self, name, backwards=False):
        self.go_to(name, backwards)
        self.type(Keys.ENTER)

    def shows(self, part, text):
        self.until(lambda driver: text in driver.find_element("id", part).text, f"{part}: {text}")
        overflow = "return document.documentElement.scrollWidth - innerWidth"
        assert self.driver.execute_script(overflow) <= 0


@pytest.mark.parametrize("width", [390, 1280])
def test_a_days_work(
    width, firefox, downloads, proxy, listening, counted, doubtful, fresh, tmp_path
):
    url = proxy(listening(counted, token="secret", log=tmp_path / "log"))
    viewport = {"width": width, "height": 800}
    firefox.browsing_context.set_viewport(context=firefox.current_window_handle, viewport=viewport)
    firefox.get(url)
    assert firefox.execute_script("return innerWidth") == width
    desk = Desk(firefox)
    desk.shows("sign-in", "token")
    desk.type("secret", Keys.ENTER)
    desk.shows("fields", "Amount")
    for name, value in (doubtful | {"Reference": "L-1"}).items():
        desk.go_to(name)
        desk.type("" if value is None else str(value))
    desk.type(Keys.ENTER)
    desk.shows("choice", "review")
    desk.shows("other", "Expected cost")
    desk.press("Record this decision")
    desk.shows("recorded", "decision 1 in the log")

    desk.press("A file", backwards=True)
    fresh[:20].to_csv(file := tmp_path / f"cases-{width}.csv", index=False)
    desk.shows("file-view", "Choose or drop")
    firefox.find_element("id", "file").send_keys(str(file))
    desk.shows("batch-gist", "20 cases")
    desk.press("Record the whole file")
    desk.shows("batch-state", "decisions 2 to 21")
    desk.press("Download CSV")
    saved = downloads / f"cases-{width}-decided.csv"
    desk.until(lambda _: saved.exists() and saved.stat().st_size)
    logged = prudent.read_table(tmp_path / "log")
    assert prudent.read_table(saved)["action"].tolist() == logged["action"][1:].tolist()

    desk.press("The record", backwards=True)
    desk.shows("past-rows", "L-1")
    desk.press("Work through")
    desk.shows("entry-title", "Decision")
    desk.go_to("What was done")
    desk.type("approve", Keys.TAB, "Payslips seen", Keys.ENTER)
    desk.shows("review-state", "This is the next")
    desk.press("Progress", backwards=True)
    desk.shows("overview", "changed the advice in 1 case")
