"""Look-ahead: how true its profiles are, what they cost, and what its target notices."""
import random
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import subjects
from common import PERFSMITH, Command, figure, isolated, measure, run_cases
from edge_overlap import exact_edges, invented_share, overlap, recorded_edges
from timing import estimate, speedups

BOLT = "/usr/lib/llvm-19/bin/llvm-bolt"
BOLT_FLAGS = ["-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions",
              "-split-all-cold", "-split-eh"]
TRAINING = ["--burst-rate", "997"]
ONE_PERCENT = ["--overhead", "1"]
SQLITE_ROUNDS = 8000
LONG_SQLITE_ROUNDS = 80000
CLANG_RUNS = 8
ROUNDS = 10
RICHNESS_RATES = [7, 37, 151, 397, 1499]
KILLS = 20


@dataclass
class Recording:
    path: Path
    said: str
    branches: int
    target_cpu: float
    own_cpu: float
    own_peak_mb: float


def record(folder: Path, options: Command, command: Command) -> Recording:
    """Attaches to the command, so that the recorder's CPU time and peak are wholly its own."""
    path = folder / "branches.pprof"
    started = 'read -r _; exec /usr/bin/time -f "%U %S" -o "$0" "$@"'
    with subprocess.Popen(["sh", "-c", started, folder / "target", *command],
                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as target:
        with subprocess.Popen(["/usr/bin/time", "-f", "%U %S %M", "-o", folder / "own", PERFSMITH,
                               "record", "--branches", *options, "-o", path, "--duration", "1h",
                               "-p", str(target.pid)], env=isolated(folder), text=True,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as recorder:
            time.sleep(0.2)
            target.communicate(b"\n")
            said = recorder.communicate()[1]
    counted = re.search(r"look-ahead: (\d+) branches", said)
    if not counted:
        raise RuntimeError(f"look-ahead did not run:\n{said}")
    user, system, peak = map(float, (folder / "own").read_text().split())
    target_cpu = sum(map(float, (folder / "target").read_text().split()))
    return Recording(path, said, int(counted[1]), target_cpu, user + system, peak / 1024)


def export(recording: Recording, binary: Path) -> str:
    return measure([PERFSMITH, "export", recording.path, "--to", "bolt", "--binary", binary],
                   isolated(recording.path.parent)).stdout


def per_thousand(recording: Recording) -> float:
    return 1e6 * recording.own_cpu / recording.branches


def accuracy(folder: Path) -> None:
    sqlite = subjects.sqlite()
    workload = [str(SQLITE_ROUNDS), "1"]
    measure([BOLT, sqlite, "-instrument", f"-instrumentation-file={folder / 'exact'}",
             "-o", folder / "instrumented"])
    measure([folder / "instrumented", *workload])
    exact, jumps = exact_edges(folder / "exact", sqlite)

    recording = record(folder, TRAINING, [sqlite, *workload])
    recorded = recorded_edges(export(recording, sqlite), jumps)
    shared = overlap(exact, recorded)
    figure("SQLite: conditional edges shared with exact",
           f"{shared:.3f} from {recording.branches / 1e6:.1f}M branches", ">= 0.90", shared >= 0.9)
    figure("SQLite: weight on edges that never ran", f"{invented_share(exact, recorded):.4%}")
    cost = per_thousand(recording)
    figure("SQLite: our CPU per 1,000 branches", f"{cost:.3f} ms", "<= 0.3 ms", cost <= 0.3)


def share_of_target(name: str, recording: Recording) -> None:
    share = 100 * recording.own_cpu / recording.target_cpu
    branches = f"{recording.branches / 1e3:.0f}k branches"
    figure(f"{name}, --overhead 1: our CPU / the target's",
           f"{share:.2f}% of {recording.target_cpu:.0f} s, {branches}",
           "<= 1.2%", share <= 1.2)


def budget(folder: Path) -> None:
    share_of_target("SQLite",
                    record(folder, ONE_PERCENT, [subjects.sqlite(), str(LONG_SQLITE_ROUNDS), "1"]))


def clang(folder: Path) -> None:
    compile_once: Command = [subjects.clang(), *subjects.clang_arguments("training")]
    again = ["sh", "-c", f'for _ in $(seq {CLANG_RUNS}); do "$@"; done', "sh", *compile_once]
    recording = record(folder, ONE_PERCENT, again)
    share_of_target("clang", recording)
    figure("clang, --overhead 1: our peak memory", f"{recording.own_peak_mb:.0f} MB", "<= 100 MB",
           recording.own_peak_mb <= 100)
    recording = record(folder, TRAINING, compile_once)
    figure("clang, training rate: our CPU and peak memory",
           f"{per_thousand(recording):.2f} ms per 1,000, {recording.own_peak_mb:.0f} MB")


def slowdown(folder: Path) -> None:
    """A recorded and a plain copy share one core, so that the machine's noise hits both alike."""
    running = []
    waiting = []
    for pair in range(ROUNDS):
        command: Command = ["taskset", "-c", "0", subjects.sqlite(), "4000", str(pair)]
        started = 'sleep 0.2; exec /usr/bin/time -f "%U %S" -o "$0" "$@"'
        with subprocess.Popen(["sh", "-c", started, folder / "plain", *command],
                              stdout=subprocess.DEVNULL):
            recording = record(folder, ONE_PERCENT, command)
        plain = sum(map(float, (folder / "plain").read_text().split()))
        running.append(100 * (recording.target_cpu / plain - 1))
        waiting.append(float(re.findall(r"overhead percent: (\S+)", recording.said)[0]))
    figure("SQLite, --overhead 1: the target's CPU time", f"{estimate(running)} %")
    figure("  its slowdown if it also waits for all of ours",
           f"{estimate([sum(parts) for parts in zip(running, waiting)])} %")


def server(folder: Path) -> None:
    program = subjects.cached("epoll_server",
                              ["gcc", "-O2", subjects.TEST_SUBJECTS / "epoll_server.c"])
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as served:
        for _ in range(KILLS):
            with subprocess.Popen([PERFSMITH, "record", "--branches", *TRAINING, "--duration", "1h",
                                   "-o", folder / "killed", "-p", str(served.pid)],
                                  env=isolated(folder)) as recorder:
                time.sleep(random.uniform(0.02, 0.3))
                if recorder.poll() is not None:
                    raise RuntimeError("the recorder ended by itself")
                recorder.kill()
        requests, failed, interrupted = map(int, served.communicate()[0].split()[1:])
    figure(f"epoll server, recorder killed {KILLS} times",
           f"{requests} requests, {failed} failed, {interrupted} EINTR", "none failed, no EINTR",
           failed == interrupted == 0)


def record_some(folder: Path, rate: int, command: Command) -> Recording:
    """The lowest rate gives about four bursts, and so now and then none."""
    for _ in range(3):
        if (recording := record(folder, ["--burst-rate", str(rate)], command)).branches:
            return recording
    raise RuntimeError(recording.said)


def richness(folder: Path) -> None:
    """What BOLT makes of ever longer recordings, beside the verdict on each."""
    sqlite = subjects.sqlite()
    verdicts = []
    candidates = []
    for rate in RICHNESS_RATES:
        recording = record_some(folder, rate, [sqlite, "5000", "1"])
        (folder / "pairs").write_text(export(recording, sqlite))
        candidates.append(folder / f"optimized-{rate}")
        measure([BOLT, sqlite, "-pa", "-p", folder / "pairs", *BOLT_FLAGS, "-o", candidates[-1]])
        verdict = re.search(r"sqlite is ([\w ]+: \S+ branches)", recording.said)
        verdicts.append(verdict[1] if verdict else "no verdict")
    for name, gains in zip(verdicts, speedups(sqlite, candidates, ["800", "2"], ROUNDS)):
        figure(f"SQLite, {name}", f"speedup {estimate(gains)} %")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run_cases({case.__name__: partial(case, Path(folder))
                   for case in (accuracy, budget, slowdown, clang, server, richness)})


if __name__ == "__main__":
    main()
