"""The daemon's figures. Arguments name the cases to run: speedup, overhead, endurance, kills."""
import functools
import os
import random
import shutil
import statistics
import subprocess
import time
from collections import Counter
from pathlib import Path

import subjects
from common import figure, run_cases
from daemon_rig import Rig, cgroup_root, rig, wait_until
from timing import Estimate, cpu_seconds_together, estimate

CORES = os.cpu_count() or 1
WINDOW = 10
MEASURED_WINDOWS = 4
SHORT_WINDOWS = 10_000
KILLS = 100
ENDINGS = {"healthy", "rolled back", "rejected", "undecided", "failed", "optimize"}
VERDICTS = {"accepted", "rejected", "undecided"}


def moods() -> Path:
    return subjects.cached("two_moods", ["gcc", "-O2", subjects.TEST_SUBJECTS / "two_moods.c",
                                         subjects.RELOCATIONS])


def speedup(root: Path) -> None:
    with rig(root) as host:
        restart = host.serve(subjects.sqlite(), "1000000000 1")
        started = time.monotonic()
        host.start_daemon(
            f"window = 2s\nround = 2s\nmin-samples = 500\nbranch-overhead = 5%\n"
            f"[binary {host.binary}]\nbenchmark = {host.binary} 1000 2\nduet = yes\n"
            f"restart = {restart}\nhealth = {host.binary} 10 1\nwatch = 1s",
            hook='test "$("$1" 200 3)" = "$("$2" 200 3)"')
        wait_until(lambda: ENDINGS & set(host.events()))
        if "healthy" not in host.events():
            raise RuntimeError(host.log.read_text())
        figure("SQLite service: first sample to healthy", f"{time.monotonic() - started:.0f} s")
        row = host.ask("status")[0]
        figure("  the gate's speedup", f"{row['speedup']:+.1%} ({row['speedup_low']:+.1%} to "
               f"{row['speedup_high']:+.1%})", ">= +25%", row["speedup"] >= 0.25)
        (host.top / "cgroup.kill").write_text("1")
        pairs = [cpu_seconds_together([subjects.sqlite(), host.binary], ["1000", str(seed)])
                 for seed in range(10, 26)]
        gain = estimate([100 * (old / new - 1) for old, new in pairs])
        figure("  the installed file on other inputs, in %", str(gain), ">= +25", gain.mean >= 25)


def slowdown(host: Rig) -> Estimate:
    """How much more of a program's time is interrupted in the recorded cgroup than beside it."""
    gaps = subjects.cached("gaps", ["gcc", "-O2", "-fno-omit-frame-pointer",
                                    subjects.BENCH_SUBJECTS / "gaps.c"])
    differences = []
    for _ in range(60):
        shares = {name: float(subprocess.check_output(host.inside(name, [gaps, "150"])))
                  for name in random.sample(["service", "beside"], 2)}
        differences.append(shares["service"] - shares["beside"])
    return estimate(differences)


def overhead(root: Path) -> None:
    with rig(root) as host:
        load = [host.spawn("service", [subjects.sqlite(), "1000000000", str(seed)])
                for seed in range(CORES)]
        host.start_daemon("")
        perf = host.spawn("perf", ["sh", "-c", f"""
            while perf record -q -N -F 49 -g -a -e cpu-clock -o perf.data \\
                -G {host.cgroup('service').relative_to(root)} -- sleep {WINDOW}
            do perf script -i perf.data; done"""])
        names = ["daemon", "perf"]
        peak = dict.fromkeys(names, 0.0)

        def observe(seconds: float) -> dict[str, float]:
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                peak.update({name: max(peak[name], host.memory_mb(name)) for name in names})
                time.sleep(0.1)
            return {name: host.cpu_seconds(name) for name in names}

        first = observe(1.3 * WINDOW)
        last = observe(MEASURED_WINDOWS * WINDOW)
        share = {name: (last[name] - first[name]) / (MEASURED_WINDOWS * WINDOW * CORES)
                 for name in names}
        if perf.poll() is not None:
            raise RuntimeError(host.log.read_text())
        (host.cgroup("perf") / "cgroup.kill").write_text("1")
        for process in load:
            process.kill()
        slowed = slowdown(host)

    total = share["daemon"] + slowed.mean
    figure("observing at 49 Hz: the daemon's CPU", f"{share['daemon']:.3%} of the machine")
    figure("  the targets' slowdown", f"{slowed.mean:.3%} ({slowed.low:.3%} to {slowed.high:.3%})")
    figure("  together", f"{total:.2%}", "< 0.5%", total < 0.005)
    figure("  its start and first window", f"{first['daemon']:.2f} s of CPU")
    figure("  perf record and perf script: their CPU",
           f"{share['perf']:.3%}, {share['perf'] / share['daemon']:.1f} times the daemon's")
    figure("  peak memory", f"{peak['daemon']:.0f} MB (perf: {peak['perf']:.0f} MB)", "< 64 MB",
           peak["daemon"] < 64)


def windows_so_far(host: Rig) -> int:
    metrics = host.home / "metrics"
    text = metrics.read_text() if metrics.exists() else "\nperfsmith_windows_total 0"
    return int(text.split("\nperfsmith_windows_total ")[1].split()[0])


def endurance(root: Path) -> None:
    # In memory, so that the disk does not set the pace.
    with rig(root, parent="/dev/shm") as host:
        programs = Path(shutil.copy(moods(), host.home / "program"))
        # Every copy is a new file with a new name, and is deleted while it runs.
        host.spawn("service", ["sh", "-c", f"""
            for i in $(seq 1000000); do
                cp {programs} $i.run; ./$i.run a 3; ./$i.run b 3 & rm $i.run; wait
            done"""])
        daemon = host.start_daemon("window = 3ms\nround = 500ms\nperiod = 1s\nfrequency = 999\n"
                                   "min-free = 0\nmetrics-file = metrics")
        readings: list[tuple[int, float, int]] = []
        while (count := windows_so_far(host)) < SHORT_WINDOWS and daemon.poll() is None:
            readings.append((count, host.memory_mb("daemon"), host.descriptors("daemon")))
            time.sleep(0.1)
        if daemon.poll() is not None:
            raise RuntimeError(host.log.read_text())

    def typical(column: int, start: float) -> float:
        return statistics.median(reading[column] for reading in readings
                                 if start <= reading[0] / SHORT_WINDOWS < start + 0.1)

    for column, name, slack in [(1, "memory in MB", 2), (2, "descriptors", 8)]:
        early, middle, late = (typical(column, start) for start in (0.2, 0.5, 0.9))
        figure(f"{name} after 2,000, 5,000, 9,000 windows",
               f"{early:.1f}, {middle:.1f}, {late:.1f}", "flat", late <= early + slack)


def upgrade(host: Rig, version: int) -> bytes:
    """Installs a new build, whose candidate no earlier rollback has barred, and restarts it."""
    incoming = host.home / "incoming"
    subprocess.run(["gcc", "-O2", f"-DVERSION={version}", subjects.TEST_SUBJECTS / "two_moods.c",
                    subjects.RELOCATIONS, "-o", incoming], check=True)
    incoming.rename(host.binary)
    subprocess.run([host.home / "restart"], check=True)
    return host.binary.read_bytes()


def is_whole(host: Rig, original: bytes) -> bool:
    """The original, or the very candidate that the journal names; and it runs."""
    is_ours = any(row["state"] == "deployed" and row["deployed_hash"] for row in host.ask("status"))
    strays = list(host.home.glob(".service.*"))
    return ((is_ours or host.binary.read_bytes() == original) and not strays
            and subprocess.run([host.binary, "a", "1"]).returncode == 0)


def kills(root: Path) -> None:
    chance = random.Random(1)
    with rig(root) as host:
        restart = host.serve(moods(), "a 0")
        # An original is given more work, so that every candidate is deployed; and rolled back.
        benchmark = host.script("benchmark", f"""
            grep -qF .perfsmith.origin {host.binary} || seq 3000000 > /dev/null
            exec {host.binary} a 1""")
        settings = (f"window = 20ms\nround = 40ms\nperiod = 3s\nfrequency = 999\nmin-samples = 10\n"
                    f"min-branches = 0\nnice = 0\nbenchmark-budget = 1ms\n"
                    f"[binary {host.binary}]\n"
                    f"benchmark = {benchmark}\nduet = yes\nrestart = {restart}\nhealth = false\n"
                    "health-every = 10ms\ncommand-time-limit = 2s")
        committed: set[int] = set()
        lost = broken = 0
        moments: Counter[str] = Counter()
        for kill in range(KILLS):
            seen = len(host.events())
            if kill % 3 == 0:
                original = upgrade(host, kill + 2)
                since_upgrade = seen
            daemon = host.start_daemon(settings, hook='"$2" a 1')
            if kill % 3 == 0:
                wait_until(lambda: VERDICTS & set(host.events()[seen:]), 60)
                time.sleep(chance.uniform(0, 0.25))
            else:
                if kill % 3 == 2:
                    wait_until(lambda: ENDINGS & set(host.events()[since_upgrade:]), 60)
                time.sleep(chance.uniform(0, 0.6))
                committed |= {row["id"] for row in host.ask("list", "--kind=window", "--limit=0")}
            daemon.kill()
            daemon.wait()
            moments[(host.events()[seen:] or ["starting"])[-1]] += 1
            present = {row["id"] for row in host.ask("list", "--kind=window", "--limit=0")}
            lost += len(committed - present)
            committed = present
            broken += not is_whole(host, original)
        listed = sum(row["samples"] for row in host.ask("list", "--kind=window", "--limit=0"))
        read = sum(row["samples"] for row in host.ask("report", "--since=1h", "--by=thread"))
        events = Counter(host.events())
    figure(f"{KILLS} kills: committed windows lost", f"{lost} of {len(committed)}", "0", lost == 0)
    figure("  samples that read back", f"{read} of {listed}", "all", read == listed)
    figure("  binaries not whole", f"{broken}, over {events['deployed']} deployments and "
           f"{events['rolled back']} rollbacks", "0", broken == 0 and events["deployed"] > 0)
    figure("  the last event before each", ", ".join(f"{name} {count}"
                                                     for name, count in moments.most_common()))


if __name__ == "__main__":
    if mount := cgroup_root():
        run_cases({case.__name__: functools.partial(case, mount)
                   for case in (speedup, overhead, endurance, kills)})
    else:
        print("  skipped: needs root and cgroup2")
