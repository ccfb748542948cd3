"""A small host for the daemon: a folder, a scratch cgroup, and a service that runs in it."""
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import ROOT, Perfsmith, build, wait_until

RELOCATIONS = "-Wl,--emit-relocs"

# As systemd does, it makes the service's cgroup anew.
RESTART = """
if [ -d {cgroup} ]; then
    echo 1 > {cgroup}/cgroup.kill
    until rmdir {cgroup} 2> /dev/null || [ ! -d {cgroup} ]; do sleep 0.01; done
fi
mkdir {cgroup}
setsid sh -c 'echo $$ > {cgroup}/cgroup.procs && exec "$@"' - {binary} $(cat {home}/arguments) &
until [ "$(readlink /proc/$!/exe)" = {binary} ] || [ ! -d {home} ]; do sleep 0.01; done
"""


@pytest.fixture(scope="session")
def moods(tmp_path_factory):
    folder = tmp_path_factory.mktemp("moods")
    return [build(folder / str(version), "two_moods.c", RELOCATIONS, f"-DVERSION={version}")
            for version in (1, 2)]


def cgroup_root():
    mounts = [line.split()[4] for line in open("/proc/self/mountinfo") if " - cgroup2 " in line]
    on_first_version = "perf_event" in Path("/proc/self/cgroup").read_text()
    if os.geteuid() != 0 or not mounts or not os.access(mounts[0], os.W_OK) or on_first_version:
        pytest.skip("needs root and a writable cgroup2 with the perf_event controller")
    return Path(mounts[0])


def as_the_unit_runs_it():
    """The start of a command that has only the capabilities which the systemd unit gives."""
    unit = (ROOT / "packaging" / "perfsmith.service").read_text()
    kept = "".join(f",+{name.lower()}" for name in re.findall(r"CAP_(\w+)", unit))
    return ["setpriv", "--no-new-privs", f"--bounding-set=-all{kept}", "--inh-caps=-all"]


class Host:
    def __init__(self, home, top):
        self.home = home
        self.perfsmith = Perfsmith(home)
        self.cgroup = top / "service"
        self.binary = home / "bin" / "service"
        self.binary.parent.mkdir()
        self.config = home / "daemon.conf"
        self.log = home / "log"
        self.daemon = None
        self.restart = self.script("restart", RESTART.format(**vars(self)))

    def script(self, name, text):
        path = self.home / name
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def install(self, program):
        shutil.copy(program, self.home / "incoming")
        (self.home / "incoming").rename(self.binary)

    def serve(self, arguments):
        (self.home / "arguments").write_text(arguments)
        subprocess.run([self.restart], check=True, stdout=subprocess.DEVNULL)

    def pids(self):
        return [int(pid) for pid in (self.cgroup / "cgroup.procs").read_text().split()]

    def run_inside(self, script):
        self.cgroup.mkdir(exist_ok=True)
        subprocess.run(["sh", "-ec", f"echo $$ > {self.cgroup}/cgroup.procs; {script}"],
                       check=True, cwd=self.home)

    def configure(self, rule=None, hook=None, **keys):
        """`hook` is the text of a script; `rule` has the keys of the binary's section."""
        keys = {"cgroup": self.cgroup, "user": "nobody", "window": "200ms", "round": "300ms",
                "frequency": 499, "min_samples": 30, "min_branches": 2000, "min_free": 0,
                "branch_overhead": "20%", "benchmark_budget": "1s", "nice": 1, **keys}
        if hook:
            keys["hooks"] = self.home / "hooks"
            keys["hooks"].write_text(f"{self.binary.parent}/ {self.script('hook', hook)}\n")
        lines = [f"{key} = {value}" for key, value in keys.items()]
        if rule is not None:
            lines += [f"[binary {self.binary}]", *(f"{key} = {rule[key]}" for key in rule)]
        self.config.write_text("\n".join(lines))

    def start(self, launcher=None):
        starts = len(self.events("started"))
        with self.log.open("a") as log:
            self.daemon = subprocess.Popen(
                [*(launcher or as_the_unit_runs_it()), self.perfsmith.program, "daemon",
                 "--config", self.config],
                env=self.perfsmith.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.wait_for("started", starts + 1)

    def stop(self):
        self.daemon.terminate()
        assert self.daemon.wait() == 0, self.log.read_text()

    def reload(self, expecting="reloaded"):
        count = len(self.events(expecting))
        self.daemon.send_signal(signal.SIGHUP)
        return self.wait_for(expecting, count + 1)

    def events(self, name):
        lines = self.log.read_text().split("\n")[:-1] if self.log.exists() else []
        assert all(line.startswith("{") for line in lines), lines
        return [entry for entry in map(json.loads, lines) if entry["event"] == name]

    def wait(self, condition, what):
        def holds():
            assert self.daemon.poll() is None, self.log.read_text()
            return condition()
        return wait_until(holds, what, seconds=150)

    def wait_for(self, name, count=1):
        self.wait(lambda: len(self.events(name)) >= count, f"the daemon has logged '{name}'")
        return self.events(name)[count - 1]["message"]

    def standing(self):
        rows = self.perfsmith.json("status")["binaries"]
        return next((row for row in rows if row["binary"] == str(self.binary)), {"state": None})

    def wait_for_state(self, state):
        return self.wait(lambda: (row := self.standing())["state"] == state and row,
                         f"it is {state}")

    def wait_for_rounds(self, count):
        """The standing's share changes with nearly every round; its time only by the second."""
        for _ in range(count):
            before = self.standing()
            self.wait(lambda: self.standing() != before, "a round has passed")

    def windows(self):
        listed = self.perfsmith.json("list", "--kind", "window", "--limit", "0")
        return next(iter(listed.values()))

    def is_optimized(self, path=None):
        return b".perfsmith.origin" in Path(path or self.binary).read_bytes()


@contextmanager
def scratch_host():
    top = cgroup_root() / f"perfsmith-test-{uuid.uuid4().hex}"
    top.mkdir()
    home = Path(tempfile.mkdtemp())
    home.chmod(0o755)
    host = Host(home, top)
    yield host
    if host.daemon:
        host.daemon.kill()
        host.daemon.wait()
        print(host.log.read_text())
    (top / "cgroup.kill").write_text("1")
    wait_until(lambda: "populated 0" in (top / "cgroup.events").read_text(), "the cgroup is empty")
    for folder, _, _ in os.walk(top, topdown=False):
        os.rmdir(folder)
    shutil.rmtree(home)


@pytest.fixture
def host():
    with scratch_host() as made:
        yield made
