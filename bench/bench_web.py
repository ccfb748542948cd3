"""How soon a large profile is on screen, how fast it zooms, and 50 clients beside the daemon."""
import concurrent.futures
import importlib
import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from common import CACHE, ROOT, figure, run_cases

# The tests' browser and scratch daemon, which have no types.
sys.path.append(str(ROOT / "tests" / "cli"))
harness = importlib.import_module("harness")
web = importlib.import_module("web_support")
daemon = importlib.import_module("daemon_support")

STACKS = 100_000
SAMPLES = 1_000_000
FUNCTIONS = 20_000
RUNS = 5
CLIENTS = 50
CLIENT_SECONDS = 10

# Notes when the flame graph is first drawn, from the start of the navigation.
WATCH_FIRST_DRAW = """
new MutationObserver(() => window.drawnAt ??= performance.now())
    .observe(document, {subtree: true, attributeFilter: ["data-focus"]});
"""
# Zooms two levels in, and times the redraw and the arrival of the finer frames.
ZOOM = """
const done = arguments[0];
const flame = document.getElementById("flame");
const press = (key) => flame.dispatchEvent(new KeyboardEvent("keydown", {key}));
press("ArrowDown");
press("ArrowDown");
const started = performance.now();
press("Enter");
const redrawn = performance.now() - started;
new MutationObserver(() => done([redrawn, performance.now() - started]))
    .observe(document.querySelector(".flame-status .actions"), {childList: true});
"""


def large_profile() -> Path:
    """Stacks from a random call graph, 15 to 45 frames deep."""
    path = CACHE / "web-stacks.folded"
    if path.exists():
        return path
    rng = random.Random(1)
    callees = [rng.sample(range(FUNCTIONS), 4) for _ in range(FUNCTIONS)]
    stacks: dict[str, None] = {}
    while len(stacks) < STACKS:
        walk = [0]
        for choice in rng.choices(range(4), [80, 12, 5, 3], k=rng.randint(14, 44)):
            walk.append(callees[walk[-1]][choice])
        stacks[";".join(f"app::function_{number}" for number in walk)] = None
    counts = [1] * STACKS
    for index in rng.choices(range(STACKS), [1 / (rank + 100) for rank in range(STACKS)],
                             k=SAMPLES - STACKS):
        counts[index] += 1
    CACHE.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{stack} {count}\n" for stack, count in zip(stacks, counts)))
    return path


def seconds_to_screen(browser: Any, url: str) -> float:
    browser.open(url)
    assert f"{SAMPLES:,}" in browser.texts("#flame-details")[0]
    return float(browser.script("return window.drawnAt")) / 1000


def screen() -> None:
    browser = web.Browser()
    browser.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument",
                                   {"source": WATCH_FIRST_DRAW})
    with browser.driver, tempfile.TemporaryDirectory() as home:
        perfsmith = harness.Perfsmith(Path(home))
        perfsmith("import", large_profile())
        for name, arguments, page in (("from the store, not loaded yet", [], "#/profile?id=1"),
                                      ("of serve FILE", [large_profile()], "")):
            times = []
            for _ in range(RUNS):
                with web.serving(perfsmith, *arguments) as server:
                    times.append(seconds_to_screen(browser, server.url + page))
            median = statistics.median(times)
            figure(f"1M samples on screen, {name}", f"{median:.2f} s (worst {max(times):.2f})",
                   "under 1 s", median < 1)

        with web.serving(perfsmith) as server:
            browser.open(server.url + "#/profile?id=1")
            zooms = [browser.driver.execute_async_script(ZOOM) for _ in range(RUNS)]
        redrawn, refined = (statistics.median(times) for times in zip(*zooms))
        figure("a zoom is drawn", f"{redrawn:.0f} ms; finer frames after {refined:.0f} ms",
               "under 100 ms", redrawn < 100)


def report_file() -> None:
    browser = web.Browser()
    browser.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument",
                                   {"source": WATCH_FIRST_DRAW})
    with browser.driver, tempfile.TemporaryDirectory() as home:
        path = Path(home) / "report.html"
        started = time.monotonic()
        harness.Perfsmith(Path(home))("export", large_profile(), "--to", "html", "-o", path)
        figure("a one-file report of 1M samples is written",
               f"{time.monotonic() - started:.1f} s, {path.stat().st_size / 1e6:.1f} MB")
        times = [seconds_to_screen(browser, path.as_uri()) for _ in range(RUNS)]
        figure("it is on screen", f"{statistics.median(times):.2f} s")


def ask_for_a_while(server: Any, number: int) -> list[tuple[int, float]]:
    routes = ["timeline", "binaries", "profiles", "standings", "profile", "flame", "report"]
    rng = random.Random(number)
    answers = []
    deadline = time.monotonic() + CLIENT_SECONDS
    while (started := time.monotonic()) < deadline:
        # Ranges differ, so that most have to be read from the store.
        path = f"/api/v1/{rng.choice(routes)}?since={rng.randint(60, 160)}s"
        answers.append((server.request(path).status, time.monotonic() - started))
    return answers


def clients() -> None:
    if os.geteuid() != 0:
        figure("50 clients while the daemon writes", "skipped: the scratch cgroup needs root")
        return
    with daemon.scratch_host() as host:
        host.install(harness.build(host.home / "moods", "two_moods.c"))
        host.serve("a 0")
        host.configure()
        host.start()

        def windows() -> int:
            return len(host.perfsmith.json("list", "--kind", "window")["profiles"])

        host.wait(lambda: windows() > 1, "the daemon writes")
        before = windows()
        with (web.serving(host.perfsmith) as server,
              concurrent.futures.ThreadPoolExecutor(CLIENTS) as pool):
            results = pool.map(ask_for_a_while, [server] * CLIENTS, range(CLIENTS))
            answers = [answer for result in results for answer in result]
        written = windows() - before
        host.stop()
        host.daemon = None
    errors = sum(status != 200 for status, _ in answers)
    slow = statistics.quantiles([seconds for _, seconds in answers], n=100)[-1]
    figure(f"50 clients while the daemon writes {written} windows",
           f"{errors} errors in {len(answers)}; 99% within {slow:.2f} s", "no error",
           errors == 0 and written > 0)


if __name__ == "__main__":
    run_cases({"screen": screen, "file": report_file, "clients": clients})
