"""What NUMA recording costs and sees, and how fast a large numaprof profile answers."""
import http.client
import json
import random
import re
import statistics
import subprocess
import tempfile
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import (CACHE, PERFSMITH, ROOT, Command, figure, isolated, measure, median_usage,
                    run_cases)
from timing import estimate

PAIRS = 8
DUETS = 6
MEBIBYTES = 256
SHORT_LOADS = 12_000_000  # half of this run is page faults
LONG_LOADS = 130_000_000
FUNCTIONS = 25_000
INSTRUCTIONS_EACH = 20
FUNCTIONS_PER_FILE = 25
FUNCTION_BYTES = 64
BASE = 0x555500000000
REQUESTS = 50


def compare(subject: Path, loads: int) -> int:
    """Prints the slowdown, start and saving included. Returns the fewest first touches seen."""
    output = subject.with_name("out")
    plain: Command = [subject, "mistake", str(MEBIBYTES), str(loads)]
    recorded: Command = [PERFSMITH, "numa", "record", "-o", output, "--", *plain]
    seconds, slowdowns, seen = [], [], []
    for pair in range(PAIRS):
        order = [plain, recorded] if pair % 2 else [recorded, plain]
        wall = {command[0]: measure(command, isolated(subject.parent)).wall for command in order}
        seconds.append(wall[subject])
        slowdowns.append(100 * (wall[PERFSMITH] / wall[subject] - 1))
        report = measure([PERFSMITH, "numa", "report", output, "--format", "json"])
        seen.append(int(json.loads(report.stdout)["allocation_sites"][0]["first_touches"]))
    slowdown = estimate(slowdowns)
    figure(f"wall time added to a {statistics.median(seconds):.1f} s pointer chase, %",
           str(slowdown), "under 10", slowdown.mean < 10)
    return min(seen)


def build_subject(folder: str) -> Path:
    subject = Path(folder) / "subject"
    subprocess.run(["gcc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", "-o", subject,
                    ROOT / "tests" / "subjects" / "numa_first_touch.c"], check=True)
    return subject


def duet() -> None:
    """Both at once, with their workers on one core, so that they meet the same noise."""
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        plain: Command = [build_subject(name), "mistake", str(MEBIBYTES), str(LONG_LOADS)]
        recorded: Command = [PERFSMITH, "numa", "record", "-o", Path(name) / "out", "--", *plain]
        added = []
        for _ in range(DUETS):
            alone, watched = pool.map(lambda command: measure(command, isolated(Path(name))),
                                      [plain, recorded])
            added.append(100 * (watched.cpu / alone.cpu - 1))
    cost = estimate(added)
    figure("CPU time added, the recorder's too, %", str(cost), "under 10", cost.mean < 10)


def recording() -> None:
    with tempfile.TemporaryDirectory() as name:
        subject = build_subject(name)
        seen = min(compare(subject, loads) for loads in (SHORT_LOADS, LONG_LOADS))
        fixed = median_usage([PERFSMITH, "numa", "record", "-o", "out", "--", "true"],
                             env=isolated(Path(name)), cwd=Path(name))
    figure("of which starting, naming and saving", f"{fixed.wall:.2f} s")
    share = 100 * seen / (MEBIBYTES * 256)
    figure("first touches seen, worst run", f"{share:.2f}%", "at least 99%", share >= 99)


def make_binary(path: Path) -> int:
    """Many small functions, back to back. Returns the first one's address."""
    source = "".join(f".type f{number},@function\nf{number}: .rept {INSTRUCTIONS_EACH}\n"
                     f"mov (%rdi),%rax\n.endr\nret\nnop;nop;nop\n.size f{number},.-f{number}\n"
                     for number in range(FUNCTIONS))
    subprocess.run(["gcc", "-shared", "-nostdlib", "-x", "assembler", "-", "-o", path],
                   input=source, text=True, check=True)
    symbols = subprocess.check_output(["nm", path], text=True)
    return int(re.findall(r"(\w+) t f0$", symbols, re.MULTILINE)[0], 16)


def make_profile(path: Path, binary: Path) -> None:
    first = BASE + make_binary(binary)
    rng = random.Random(1)
    profile = json.loads((ROOT / "tests" / "fixtures" / "numa" / "two-nodes.json").read_text())
    strings = ["??", str(binary), *(f"f{number}" for number in range(FUNCTIONS)),
               *(f"/src/file{number}.c" for number in range(FUNCTIONS // FUNCTIONS_PER_FILE))]
    symbols, counts = {}, {}
    for number in range(FUNCTIONS):
        for step in range(INSTRUCTIONS_EACH):
            key = hex(first + number * FUNCTION_BYTES + 3 * step)
            symbols[key] = {"file": 2 + FUNCTIONS + number // FUNCTIONS_PER_FILE, "binary": 1,
                            "function": 2 + number,
                            "line": number % FUNCTIONS_PER_FILE * 10 + step // 2 + 1}
            counts[key] = {name: rng.getrandbits(24)
                           for name in ("localAccess", "remoteAccess", "nonAlloc")}
    mapping = {"lower": hex(BASE), "upper": hex(BASE + 2**30), "offset": "0x0", "file": str(binary)}
    profile.update(instructions=counts, allocs={}, symbols={
        "lowAddrMap": {str(binary): BASE}, "map": [mapping], "strings": strings, "instr": symbols})
    path.write_text(json.dumps(profile))


def time_requests(url: str, routes: list[str]) -> tuple[float, float]:
    """The median milliseconds and kilobytes of an answer."""
    parts = urllib.parse.urlsplit(url)
    headers = {"Authorization": "Bearer " + urllib.parse.parse_qs(parts.query)["token"][0]}
    times, sizes = [], []
    for route in routes:
        client = http.client.HTTPConnection(parts.netloc)
        started = time.perf_counter()
        client.request("GET", route, headers=headers)
        response = client.getresponse()
        sizes.append(len(response.read()) / 1000)
        times.append(1000 * (time.perf_counter() - started))
        client.close()
        if response.status != 200:
            raise RuntimeError(f"{route} gave status {response.status}")
    return statistics.median(times), statistics.median(sizes)


def serving(path: Path, binary: Path, load_seconds: float) -> None:
    routes = {
        "the summary": ["/api/index/process-summary.json"] * REQUESTS,
        "a file's lines": [f"/api/sources/file-stats/src/file{n}.c" for n in range(REQUESTS)],
        "a function's instructions": [f"/api/asm/file-stats{binary}?func=f{n * 400}"
                                      for n in range(REQUESTS)],
    }
    with (tempfile.TemporaryDirectory() as folder,
          subprocess.Popen([PERFSMITH, "serve", path, "--port", "0"], env=isolated(Path(folder)),
                           stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server):
        try:
            assert server.stdout
            url = re.findall(r"http\S+", server.stdout.readline())[0]
            for name, requests in routes.items():
                milliseconds, kilobytes = time_requests(url, requests)
                figure(f"under serve, {name}", f"{milliseconds:.2f} ms for {kilobytes:.1f} kB",
                       "under 1% of a load", milliseconds < 10 * load_seconds)
        finally:
            server.terminate()


def loading() -> None:
    path, binary = CACHE / "numaprof-500k.json", CACHE / "numaprof-500k.so"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        make_profile(path, binary)
    ours = median_usage([PERFSMITH, "numa", "query", path, "getProcessSummary"])
    peer = measure(["/usr/bin/python3", "-c", f"import json; json.load(open({str(path)!r}))"])
    figure(f"load and index 500k instructions ({path.stat().st_size / 1e6:.0f} MB)",
           f"{ours.wall:.2f} s, {ours.peak_mb:.0f} MB", "under 3 s", ours.wall < 3)
    figure("Python's json.load alone", f"{peer.wall:.2f} s, {peer.peak_mb:.0f} MB")
    report = median_usage([PERFSMITH, "report", path])
    figure("the same as an INPUT to report", f"{report.wall:.2f} s", "under 3 s", report.wall < 3)
    serving(path, binary, ours.wall)


if __name__ == "__main__":
    run_cases({"recording": recording, "duet": duet, "loading": loading})
