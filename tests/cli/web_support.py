"""A running `perfsmith serve`, a real browser, and a recording with hostile names."""
import base64
import contextlib
import gzip
import http.client
import json
import os
import re
import subprocess
import urllib.parse

import pytest

from harness import build, tool, wait_until

HOSTILE = "</script><img src=x onerror=alert(1)>&amp;\"']]>"
SPIN_FLAGS = ("-g", "-fno-omit-frame-pointer", "-pthread")


def build_hostile_spin(folder):
    """tests/subjects/spin.c, with in_main renamed."""
    program = build(folder / "spin", "spin.c", *SPIN_FLAGS)
    subprocess.run(["objcopy", "--redefine-sym", f"in_main={HOSTILE}", program], check=True)
    return program


def report_answers(html):
    """Each path, parameters and answer that a one-file report holds."""
    lines = re.search(r'id="answers">([^<]*)', html)[1].split()
    *chunks, questions = [json.loads(gzip.decompress(base64.b64decode(line))) for line in lines]
    return [(path, parameters, chunks[chunk][item]) for path, parameters, chunk, item in questions]


class Server:
    def __init__(self, url):
        self.url = url
        parts = urllib.parse.urlsplit(url)
        self.address = (parts.hostname, parts.port)
        self.token = urllib.parse.parse_qs(parts.query).get("token", [""])[0]

    def request(self, path, headers=None, method="GET", body=None):
        """The response, with its body as `.text`. Without `headers` it has the token."""
        if headers is None:
            headers = {"Authorization": f"Bearer {self.token}"}
        with contextlib.closing(http.client.HTTPConnection(*self.address, timeout=120)) as client:
            client.request(method, path, body, headers)
            response = client.getresponse()
            response.text = response.read().decode()
        return response

    def get(self, path, status=200, **parameters):
        response = self.request(f"{urllib.parse.quote(path)}?{urllib.parse.urlencode(parameters)}")
        assert response.status == status, response.text
        is_json = response.getheader("Content-Type") == "application/json"
        return json.loads(response.text) if is_json else response.text


@contextlib.contextmanager
def serving(perfsmith, *arguments, **options):
    with perfsmith.start("serve", "--port", 0, *arguments, **options) as process:
        try:
            url = process.stdout.readline().strip()
            assert url, process.stderr.read()
            yield Server(url)
        finally:
            process.terminate()
        errors = process.communicate(timeout=60)[1]
        assert process.returncode == 0, errors


class Browser:
    """Headless Chromium. Every step fails on anything severe in the console."""

    def __init__(self):
        webdriver = pytest.importorskip("selenium.webdriver")
        options = webdriver.ChromeOptions()
        options.binary_location = tool("chromium")
        flags = ["headless=new", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                 "disable-background-networking", "disable-component-update", "no-proxy-server",
                 "disable-software-rasterizer", "disable-dev-shm-usage", "window-size=1360,900"]
        for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(f"--{flag}")
        options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
        service = webdriver.chrome.service.Service(tool("chromedriver"))
        self.driver = webdriver.Chrome(service=service, options=options)
        self.actions = lambda: webdriver.ActionChains(self.driver, duration=0)
        self.keys = webdriver.Keys

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def check_console(self):
        assert [entry["message"] for entry in self.driver.get_log("browser")] == []

    def settle(self):
        """Waits until the page is drawn, plots and flame graph too."""
        wait_until(lambda: self.driver.execute_async_script("""
            const drawn = () => !document.querySelector("main") || !document.querySelector(
                'main:not([aria-busy="false"]), canvas:not([data-drawn], [data-focus])');
            requestAnimationFrame(() => requestAnimationFrame(() => arguments[0](drawn())));
            """), "the page is drawn")
        self.check_console()

    def open(self, url):
        """Loads the page anew, also where only the fragment differs."""
        if url.partition("#")[0] == self.driver.current_url.partition("#")[0]:
            self.script("history.pushState(null, '', arguments[0])", url)
            self.driver.refresh()
        else:
            self.driver.get(url)
        self.settle()

    def find(self, selector):
        return wait_until(lambda: self.script("return document.querySelector(arguments[0])",
                                              selector), f"the page has {selector}")

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])]"
                           ".map((node) => node.textContent)", selector)

    def rows(self, selector):
        """The texts of the cells of the table there, with a plain minus."""
        return self.script("""
            return [...document.querySelectorAll(`${arguments[0]} tr:has(td)`)].map((row) =>
                [...row.cells].map((cell) => cell.textContent.replace("−", "-")))""", selector)

    def focus(self):
        """The frame that the flame graph is zoomed to."""
        return self.find("#flame").get_attribute("data-focus")

    def expect(self, selector, words):
        """Waits until something that matches the selector holds the words."""
        wait_until(lambda: any(words in text for text in self.texts(selector)),
                   f"{selector} holds {words!r}")
        self.settle()

    def click(self, selector, words=""):
        self.expect(selector, words)
        self.script("return [...document.querySelectorAll(arguments[0])]"
                    ".find((node) => node.textContent.includes(arguments[1]))",
                    selector, words).click()
        self.settle()

    def click_by_script(self, selector):
        """Leaves the keyboard where it is."""
        self.script("arguments[0].click()", self.find(selector))
        self.settle()

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()
        self.settle()

    def plots(self):
        """The series of each plot, by its description."""
        return self.script("""
            return Object.fromEntries(Object.values(Chart.instances).map((chart) => [
                chart.canvas.getAttribute("aria-label"),
                Object.fromEntries(chart.data.datasets.map((set) => [set.label, set.data]))]))""")

    def emulate(self, width=1360, height=900, scheme="light"):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    @contextlib.contextmanager
    def in_zone(self, zone):
        self.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": zone})
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": ""})

    def overflows(self):
        return self.script("const page = document.documentElement;"
                           "return page.scrollWidth > page.clientWidth")


@pytest.fixture(scope="module")
def browser():
    started = Browser()
    started.emulate()
    yield started
    started.driver.quit()


@pytest.fixture
def page(browser):
    yield browser
    browser.check_console()
    assert browser.texts("img, .failure") == []
    # Its server may be gone when the next test changes the colours, which redraws the page.
    browser.driver.get("about:blank")
