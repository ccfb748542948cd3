"""Verdicts on servers: Debian's own, by hand and by the daemon, and planted ones by the hundred."""
import json
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import server_subjects
import subjects
from common import PERFSMITH, figure, isolated, measure, run_cases
from daemon_rig import cgroup_root, rig, wait_until
from server_subjects import Subject, as_ordinary_user, gain_in_turns, give_away

TRIALS = 100
# The original does 8% more work for a request than the planted candidate.
ORIGINAL_COST = 108
# About a millisecond for a request, so that a trial takes two seconds.
STEPS = "1000000"


def optimize(subject: Subject, *options: str) -> tuple[dict[str, Any], float]:
    """As an ordinary user. Gives the result and the seconds."""
    home = subject.binary.parent
    command = [shutil.copy(PERFSMITH, home), "optimize", "--format", "json", *options, "--setup",
               subject.setup, "--server", subject.server, "--", *shlex.split(subject.load)]
    started = time.monotonic()
    done = subprocess.run(command, env=isolated(home), cwd=home, capture_output=True, text=True,
                          stdin=subprocess.DEVNULL, check=False, **as_ordinary_user())
    if done.returncode not in (0, 3):
        raise RuntimeError(done.stderr + done.stdout)
    return json.loads(done.stdout)["results"][0], time.monotonic() - started


def copy_out(result: dict[str, Any], home: Path) -> Path:
    subprocess.run([home / PERFSMITH.name, "attempts", str(result["attempt_id"]), "-o",
                    "candidate"],
                   env=isolated(home), cwd=home, check=True, capture_output=True,
                   **as_ordinary_user())
    return home / "candidate"


def judge(make: Callable[[Path], Subject], least_gain: float | None, *options: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = give_away(Path(folder))
        subject = make(home)
        result, seconds = optimize(subject, *options)
        low, gain, high = (100 * result[key] for key in ("speedup_low", "speedup", "speedup_high"))
        figure(f"{Path(result['binary']).name}: the verdict, in %",
               f"{result['verdict']}, {gain:+.1f} ({low:+.1f} to {high:+.1f})",
               f">= +{least_gain}" if least_gain else "decided",
               gain >= least_gain if least_gain else result["verdict"] != "undecided")
        figure("  from one command, in", f"{seconds:.0f} s", "under 180 s", seconds < 180)
        for row in result["figures"]:
            figure(f"  {row['figure']}",
                   f"{row['original']:.5g} to {row['candidate']:.5g} {row['unit']}")
        alone = gain_in_turns(subject, copy_out(result, home), 15)
        figure("  by its load tool alone, in turns", str(alone), "the intervals meet",
               alone.low <= high and low <= alone.high)


def postgres() -> None:
    judge(server_subjects.postgres, 35, "--duet")


def redis() -> None:
    judge(server_subjects.redis, None, "--duet", "--budget", "40")


def nginx() -> None:
    judge(server_subjects.nginx, None, "--duet", "--budget", "40")


def daemon() -> None:
    if not (root := cgroup_root()):
        figure("the daemon on PostgreSQL", "needs root and cgroup2")
        return
    with rig(root) as host:
        subject = server_subjects.postgres(host.home)
        data, port = give_away(Path(tempfile.mkdtemp(dir=host.home))), server_subjects.free_port()

        def in_service(command: str) -> str:
            return command.replace("{dir}", str(data)).replace("{port}", str(port))

        server_subjects.run(in_service(subject.setup), host.home)
        group = host.cgroup("service")
        health = f"pg_isready -q -h {data} -p {port}"
        restart = host.script("restart", f"""
            [ -f {data}/postmaster.pid ] && kill -INT $(head -1 {data}/postmaster.pid)
            while grep -q . {group}/cgroup.procs; do sleep 0.05; done
            setsid sh -c 'echo $$ >{group}/cgroup.procs; exec setpriv --reuid=nobody \\
                --regid=nogroup --clear-groups {in_service(subject.server)}' >/dev/null 2>&1 &
            until {health}; do sleep 0.05; done""")
        subprocess.run([restart], check=True)
        host.spawn("clients", ["sh", "-c",
                               f"while :; do {in_service(subject.load)} -R 4000 2>&1; done"])
        started = time.monotonic()
        host.start_daemon(
            "window = 2s\nround = 2s\nbranch-overhead = 20%\nnice = 0\n"
            f"[binary {subject.binary}]\n"
            f"server = {subject.server}\nsetup = {subject.setup}\nbenchmark = {subject.load}\n"
            f"duet = yes\nrestart = {restart}\nhealth = {health}\nhealth-every = 1s\nwatch = 5s",
            hook='"$2" --version')
        endings = {"healthy", "rolled back", "rejected", "undecided", "failed", "optimize"}
        wait_until(lambda: endings & set(host.events()))
        seconds = time.monotonic() - started
        row = next(row for row in host.ask("status") if row["binary"] == str(subject.binary))
        subprocess.run(["kill", "-INT", (data / "postmaster.pid").read_text().split()[0]],
                       check=True)
        wait_until(lambda: not host.pids("service"))
        if "healthy" not in host.events():
            raise RuntimeError(host.log.read_text())
        figure("the daemon on PostgreSQL: first sample to healthy", f"{seconds:.0f} s")
        figure("  deployed, with no process on the old code", f"{row['speedup']:+.1%}", "yes",
               row["state"] == "deployed" and not row["old_code_pids"])


def planted(name: str, *flags: str) -> Path:
    source = subjects.TEST_SUBJECTS / ("planted_load.c" if name == "load" else "planted_server.c")
    return subjects.cached(f"server-{name}", ["gcc", "-O2", "-D_GNU_SOURCE", source, *flags])


def try_planted(candidate: Path, trials: int, requests: int, *options: str) -> list[dict[str, Any]]:
    server = shlex.join([str(planted("original", f"-DCOST={ORIGINAL_COST}")), "{port}", STEPS])
    command = [str(PERFSMITH), "optimize", "--format", "json", "--candidate", str(candidate),
               "--server", server, "--maximize", "rate", *options, "--", str(planted("load")),
               "{port}", str(requests)]
    with tempfile.TemporaryDirectory() as folder:
        outputs = [measure(command, isolated(Path(folder)), check=False) for _ in range(trials)]
    return [json.loads(usage.stdout)["results"][0] for usage in outputs]


def count_accepted(candidate: Path) -> int:
    results = try_planted(candidate, TRIALS, 10, "--budget", "1.7")
    return sum(result["verdict"] == "accepted" for result in results)


def identical() -> None:
    accepted = count_accepted(planted("original", f"-DCOST={ORIGINAL_COST}"))
    figure("an identical server is accepted", f"{accepted} of {TRIALS}", "at most 1", accepted <= 1)


def gain() -> None:
    accepted = count_accepted(planted("faster"))
    figure("a planted 8% gain is accepted", f"{accepted} of {TRIALS}", "at least 90",
           accepted >= 90)


def guard() -> None:
    """Most requests cost less, and one in fifty twice as much as in the original."""
    trials = 5
    results = try_planted(planted("long-tail", "-DCOST=72", "-DTAIL=3"), trials, 50, "--guard",
                          "p99", "--budget", "10")
    rejected = sum(result["verdict"] == "rejected" and "guarded" in result["reason"]
                   and result["speedup"] > 0 for result in results)
    figure("more throughput with twice the p99 is rejected", f"{rejected} of {trials}", "all",
           rejected == trials)
    accepted = sum(result["verdict"] == "accepted" for result in results)
    figure("  and is accepted", f"{accepted} of {trials}", "none", accepted == 0)


if __name__ == "__main__":
    run_cases({case.__name__: case
               for case in (postgres, redis, nginx, daemon, identical, gain, guard)})
