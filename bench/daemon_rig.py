"""A scratch folder and scratch cgroups in which to run the daemon and a service."""
import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from common import PERFSMITH, Command, isolated


def cgroup_root() -> Path | None:
    mounts = [line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines()
              if " - cgroup2 " in line]
    return Path(mounts[0]) if mounts and os.geteuid() == 0 else None


def wait_until(condition: Callable[[], object], seconds: float = 600) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.01)


class Rig:
    """The service runs in the cgroup "service", which is all that the daemon records."""

    def __init__(self, home: Path, top: Path) -> None:
        self.home = home
        self.top = top
        self.binary = home / "service"
        self.log = home / "log"
        self.env = {**isolated(home), "TMPDIR": str(home / "tmp")}
        self.children: list[subprocess.Popen[bytes]] = []
        (home / "tmp").mkdir()
        self.log.touch()

    def cgroup(self, name: str) -> Path:
        (self.top / name).mkdir(exist_ok=True)
        return self.top / name

    def inside(self, name: str, command: Command) -> Command:
        return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', self.cgroup(name) / "cgroup.procs",
                *command]

    def spawn(self, name: str, command: Command) -> "subprocess.Popen[bytes]":
        with self.log.open("a") as log:
            child = subprocess.Popen(self.inside(name, command), env=self.env, cwd=self.home,
                                     stdout=subprocess.DEVNULL, stderr=log)
        self.children.append(child)
        return child

    def script(self, name: str, text: str) -> Path:
        (self.home / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.home / name).chmod(0o755)
        return self.home / name

    def serve(self, program: Path, arguments: str) -> Path:
        """Installs and starts the service, and returns the script that restarts it."""
        shutil.copy(program, self.binary)
        group = self.cgroup("service")
        restart = self.script("restart", f"""
            kill -KILL $(cat {group}/cgroup.procs) 2> /dev/null
            setsid sh -c 'echo $$ > {group}/cgroup.procs; exec {self.binary} {arguments}' &""")
        subprocess.run([restart], check=True)
        return restart

    def start_daemon(self, settings: str, hook: str = "true") -> "subprocess.Popen[bytes]":
        (self.home / "hooks").write_text(f"/ {self.script('hook', hook)}")
        (self.home / "conf").write_text(
            f"cgroup = {self.cgroup('service')}\nuser = nobody\nhooks = hooks\n{settings}")
        return self.spawn("daemon", [PERFSMITH, "daemon", "--config", "conf"])

    def events(self) -> list[str]:
        return [json.loads(line)["event"] for line in self.log.read_text().split("\n")[:-1]
                if line.startswith("{")]

    def ask(self, *arguments: str) -> Any:
        """The rows that a command prints."""
        text = subprocess.check_output([PERFSMITH, *arguments, "--format", "json"], env=self.env,
                                       stderr=subprocess.DEVNULL)
        return next(value for value in json.loads(text).values() if isinstance(value, list))

    def pids(self, name: str) -> list[str]:
        return (self.cgroup(name) / "cgroup.procs").read_text().split()

    def cpu_seconds(self, name: str) -> float:
        return int((self.cgroup(name) / "cpu.stat").read_text().split()[1]) / 1e6

    def memory_mb(self, name: str) -> float:
        """Resident, with each shared page divided among those who share it."""
        kilobytes = 0
        for pid in self.pids(name):
            with contextlib.suppress(OSError, IndexError):
                text = Path(f"/proc/{pid}/smaps_rollup").read_text()
                kilobytes += int(text.split("\nPss:")[1].split()[0])
        return kilobytes / 1024

    def descriptors(self, name: str) -> int:
        count = 0
        for pid in self.pids(name):
            with contextlib.suppress(OSError):
                count += len(os.listdir(f"/proc/{pid}/fd"))
        return count


@contextlib.contextmanager
def rig(root: Path, parent: str | None = None) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        Path(folder).chmod(0o755)
        made = Rig(Path(folder), Path(tempfile.mkdtemp(prefix="perfsmith-bench-", dir=root)))
        try:
            yield made
        finally:
            (made.top / "cgroup.kill").write_text("1")
            for child in made.children:
                child.kill()
                child.wait()
            wait_until(lambda: "populated 0" in (made.top / "cgroup.events").read_text())
            for group, _, _ in os.walk(made.top, topdown=False):
                os.rmdir(group)
