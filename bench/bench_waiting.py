"""`record --wall` and `top`. Arguments name the cases to run: planted, postgres, top."""
import contextlib
import json
import os
import pty
import random
import re
import select
import shlex
import signal
import subprocess
import tempfile
import termios
import time
from collections.abc import Iterator
from pathlib import Path

import server_subjects
import subjects
from common import PERFSMITH, Command, figure, measure, run_cases
from timing import estimate

ROUNDS = 10
TOP_SECONDS = 10
CAUSES = {"sleeper": "sleep", "locker": "lock", "reader": "network", "worker": "running"}


def planted() -> None:
    waits = subjects.cached("waits", ["gcc", "-O2", "-D_GNU_SOURCE",
                                      subjects.TEST_SUBJECTS / "waits.c"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "wall.pprof")
        said = measure([PERFSMITH, "record", "--wall", "-o", path, "--", waits, "planted"]).stderr
        report = measure([PERFSMITH, "report", path, "--by=state", "--format=json"]).stdout
    rows = {row["name"].split()[0]: row for row in json.loads(report)["rows"]}
    for name, spent, life in re.findall(r"^(\w+) ([\d.]+) ([\d.]+)$", said, re.MULTILINE):
        error = rows[name][CAUSES[name]] / 1e9 / float(spent) - 1
        figure(f"{name}: its planted time", f"{error:+.2%}", "within 5%", abs(error) < 0.05)
        error = rows[name]["life"] / 1e9 / float(life) - 1
        figure("  the sum of its states", f"{error:+.2%}", "within 2%", abs(error) < 0.02)


@contextlib.contextmanager
def running(command: Command) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        try:
            time.sleep(0.4)
            yield child
            if child.poll() is not None:
                raise RuntimeError(f"{command} ended early")
        finally:
            child.send_signal(signal.SIGINT)


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def server_of(load: str) -> str:
    words = shlex.split(load)
    return Path(words[words.index("-h") + 1], "postmaster.pid").read_text().split()[0]


def rates_at_once(loads: list[str], home: Path) -> list[float]:
    clients = [subprocess.Popen(shlex.split(load), cwd=home, stdout=subprocess.PIPE, text=True,
                                stderr=subprocess.DEVNULL, **server_subjects.as_ordinary_user())
               for load in loads]
    return [float(re.findall(r"tps = ([\d.]+)", client.communicate()[0])[-1]) for client in clients]


def postgres() -> None:
    recorders: dict[str, Command] = {
        "ours": [PERFSMITH, "record", "--wall", "-o", "/dev/null", "-p"],
        "perf": ["perf", "record", "-qN", "-o", "/dev/null", "--switch-events", "-e", "cpu-clock",
                 "-F", "999", "-e", "context-switches/period=1/", "--call-graph", "dwarf", "-p"],
    }
    losses: dict[str, list[float]] = {name: [] for name in recorders}
    own_cpu: dict[str, list[float]] = {name: [] for name in recorders}
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        home.chmod(0o755)
        subject = server_subjects.postgres(home)
        with (server_subjects.serving(subject, subject.binary) as first,
              server_subjects.serving(subject, subject.binary) as second):
            rates_at_once([first, second], home)
            for name in list(recorders) * ROUNDS:
                loads = random.sample([first, second], 2)
                with running([*recorders[name], server_of(loads[0])]) as recorder:
                    before = cpu_seconds(recorder.pid)
                    recorded, plain = rates_at_once(loads, home)
                    own_cpu[name].append(100 * (cpu_seconds(recorder.pid) - before))
                losses[name].append(100 * (1 - recorded / plain))
    ours, theirs = estimate(losses["ours"]), estimate(losses["perf"])
    figure("PostgreSQL's lost throughput under --wall, in %", str(ours), "< 5", ours.mean < 5)
    figure("  under perf record", str(theirs), "more than ours", theirs.mean > ours.mean)
    for name, shares in own_cpu.items():
        figure(f"  the recorder's own CPU, in % of a core: {name}", str(estimate(shares)))


def cpu_share_on_terminal(command: Command) -> float:
    """Of one core, once it has started."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 120))

    def watch(seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            if select.select([ours], [], [], 0.1)[0]:
                os.read(ours, 1 << 16)

    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs,
                          env={**os.environ, "TERM": "xterm"}) as viewer:
        watch(3)
        before = cpu_seconds(viewer.pid)
        watch(TOP_SECONDS)
        used = cpu_seconds(viewer.pid) - before
        if viewer.poll() is not None:
            raise RuntimeError(f"{command} ended early")
        viewer.kill()
    os.close(ours)
    os.close(theirs)
    return used / TOP_SECONDS


def top() -> None:
    with running([subjects.sqlite(), "1000000000", "1"]) as target:
        ours = cpu_share_on_terminal([PERFSMITH, "top", "-p", str(target.pid)])
        theirs = cpu_share_on_terminal(["perf", "top", "-p", str(target.pid)])
    figure("top on SQLite", f"{ours:.2%} of a core", "< 1%", ours < 0.01)
    figure("  perf top", f"{theirs:.2%} of a core", "more than ours", theirs > ours)


if __name__ == "__main__":
    run_cases({case.__name__: case for case in (planted, postgres, top)})
