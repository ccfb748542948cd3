"""Private copies of Debian's servers, and timing them with their load tools and nothing else."""
import contextlib
import os
import random
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from daemon_rig import wait_until
from timing import Estimate, estimate

NOBODY = 65534
NGINX_CONFIGURATION = """
daemon off; pid nginx.pid; error_log stderr; events {}
http {
    access_log off; keepalive_requests 1000000000;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;
    scgi_temp_path t;
    server { listen 127.0.0.1:PORT; location / { return 200 "hello"; } }
}
"""


@dataclass
class Subject:
    """The commands are those that `optimize` is given, and start with the binary's folder."""
    binary: Path
    server: str
    load: str
    throughput: str
    setup: str = "true"


def as_ordinary_user() -> dict[str, Any]:
    """Arguments for subprocess. PostgreSQL refuses to run as root."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def give_away(path: Path) -> Path:
    if os.geteuid() == 0:
        os.chown(path, NOBODY, NOBODY)
    return path


def run(command: str, home: Path) -> str:
    done = subprocess.run(shlex.split(command), cwd=home, check=True, capture_output=True,
                          text=True, timeout=60, **as_ordinary_user())
    return str(done.stdout)


def postgres(home: Path) -> Subject:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    binary = Path(shutil.copy(programs / "postgres", home))
    template = give_away(Path(tempfile.mkdtemp(dir=home)))
    run(f"{programs}/initdb --no-sync --locale=C --auth=trust --username=bench {template}", home)
    control = f"{programs}/pg_ctl -D {template} -l {template}/log"
    run(f"{control} -o '-k {template} -c listen_addresses=' start", home)
    try:
        run(f"{programs}/pgbench -h {template} -U bench -i postgres", home)
    finally:
        run(f"{control} stop", home)
    return Subject(binary, f"{binary} -D {{dir}} -k {{dir}} -p {{port}}",
                   f"{programs}/pgbench -h {{dir}} -p {{port}} -U bench -S -c 4 -T 1 postgres",
                   r"tps = ([\d.]+)", f"cp -a {template}/. {{dir}}")


def redis(home: Path) -> Subject:
    binary = Path(shutil.copy("/usr/bin/redis-server", home))
    return Subject(binary, f"{binary} --bind 127.0.0.1 --port {{port}} --save ''",
                   "redis-benchmark -p {port} -q -t set -n 300000 -P 32",
                   r"([\d.]+) requests per second")


def nginx(home: Path) -> Subject:
    binary = Path(shutil.copy("/usr/sbin/nginx", home))
    (home / "nginx.conf").write_text(NGINX_CONFIGURATION)
    return Subject(binary, f"{binary} -e stderr -p {{dir}} -c nginx.conf",
                   "wrk -t1 -c16 -d1s http://127.0.0.1:{port}/", r"Requests/sec:\s+([\d.]+)",
                   f"sh -c 'sed s/PORT/{{port}}/ {home}/nginx.conf >{{dir}}/nginx.conf'")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def succeeds(command: str, home: Path) -> bool:
    with contextlib.suppress(subprocess.CalledProcessError):
        return bool(run(command, home))
    return False


@contextlib.contextmanager
def serving(subject: Subject, file: Path) -> Iterator[str]:
    """Runs `file` as the server, on the first core. Gives its load, for the last core."""
    home, cores, port = subject.binary.parent, sorted(os.sched_getaffinity(0)), free_port()
    with tempfile.TemporaryDirectory(dir=home) as folder:
        give_away(Path(folder))
        copy = shutil.copy(file, Path(folder, subject.binary.name))

        def filled(command: str) -> str:
            return command.replace("{dir}", folder).replace("{port}", str(port))

        run(filled(subject.setup), home)
        words = shlex.split(filled(subject.server))[1:]
        with subprocess.Popen(["taskset", "-c", str(cores[0]), copy, *words], cwd=folder,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                              **as_ordinary_user()) as server:
            try:
                load = f"taskset -c {cores[-1]} {filled(subject.load)}"
                # redis-benchmark spins for good if it comes too early. The load also warms it.
                wait_until(lambda: accepts(port) and succeeds(load, home), 30)
                yield load
            finally:
                server.terminate()


def gain_in_turns(subject: Subject, candidate: Path, pairs: int) -> Estimate:
    """In percent of throughput. Both servers stay up, and one at a time is loaded."""
    with serving(subject, subject.binary) as old, serving(subject, candidate) as new:
        def throughput(load: str) -> float:
            return float(re.findall(subject.throughput, run(load, subject.binary.parent))[-1])

        gains = []
        for _ in range(pairs):
            rates = {load: throughput(load) for load in random.sample([old, new], 2)}
            gains.append((rates[new] / rates[old] - 1) * 100)
    return estimate(gains)
