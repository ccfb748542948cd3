"""A kill, a full disk or a rival at a chosen step, all brought about from outside by strace."""
import collections
import os
import re
import signal
import subprocess

from deploy_support import NO_PACKAGE_MANAGER
from harness import tool, wait_until

NEEDS_SPACE = ["mkdir", "mkdirat", "openat", "write", "sendfile", "fsync", "linkat", "renameat",
               "renameat2", "fchown", "fsetxattr"]
CHANGES_DISK = NEEDS_SPACE + ["unlink", "unlinkat", "fchmod", "utimensat"]


def traced(site, words, injections=()):
    log = site.perfsmith.home / "trace"
    log.unlink(missing_ok=True)
    command = [tool("strace"), "-qq", "-o", log, "-e", "trace=?" + ",?".join(CHANGES_DISK),
               *(f"--inject={injection}" for injection in injections), site.perfsmith.program,
               *words]
    # LeakSanitizer cannot work in a traced process.
    env = {**site.perfsmith.env, **NO_PACKAGE_MANAGER, "ASAN_OPTIONS": "exitcode=99:detect_leaks=0"}
    return subprocess.Popen(command, env=env, text=True, stdout=subprocess.DEVNULL,
                            stderr=subprocess.PIPE, start_new_session=True)


def run_traced(site, words, injections=()):
    process = traced(site, words, injections)
    return process.communicate()[1], process.returncode


def steps_of(site, words):
    """Each call that changes the disk, as its name and how often each name has come so far."""
    assert run_traced(site, words)[1] == 0
    counts = collections.Counter()
    steps = []
    for line in (site.perfsmith.home / "trace").read_text().splitlines():
        name = line.split("(")[0]
        counts[name] += 1
        only_reads = name == "openat" and not re.search("O_TMPFILE|O_CREAT", line)
        if not only_reads and not re.match(r"write\([12],", line):
            steps.append((name, counts.copy()))
    return steps


def at(step, action):
    name, counts = step
    return f"{name}:{action}:when={counts[name]}"


def disk_full_from(step):
    """It stays full, but files can still be opened and messages written."""
    name, counts = step
    lasting = ["sendfile", "fsync", "linkat"]
    staying = [f"{other}:error=ENOSPC:when={counts[other] + (other != name)}+" for other in lasting]
    return staying if name in lasting else [at(step, "error=ENOSPC"), *staying]


def race(site, words, moves):
    """Stops the run after each of the given steps, and lets a rival move there."""
    process = traced(site, words, [at(step, "signal=STOP") for step, _ in moves])
    log = site.perfsmith.home / "trace"
    for count, (_, move) in enumerate(moves, 1):
        wait_until(lambda: log.exists() and log.read_text().count("stopped by SIGSTOP") == count,
                   "it has stopped")
        move()
        os.killpg(process.pid, signal.SIGCONT)
    return process.communicate()[1], process.returncode
