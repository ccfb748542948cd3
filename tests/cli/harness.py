"""Runs perfsmith and builds the programs that it is tried on."""
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SUBJECTS = ROOT / "tests" / "subjects"
PERFSMITH = Path(os.environ.get("PERFSMITH", ROOT / "build" / "perfsmith"))
SANITIZED = os.environ.get("PERFSMITH_SANITIZED") == "ON"
NOBODY = 65534
SANITIZER_STATUS = 99
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
once = pytest.mark.skipif(SANITIZED, reason="slow, and the plain build runs it")


class Perfsmith:
    def __init__(self, home, program=PERFSMITH, user=None):
        self.home = home
        self.program = program
        self.user = user
        self.tmp = home / "tmp"
        self.tmp.mkdir(exist_ok=True)
        if user:
            os.chown(self.tmp, user, user)
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "TMPDIR": str(self.tmp),
            "PERFSMITH_STORE": str(home / "store"),
            "PERFSMITH_STATE": str(home / "state"),
            "G_DEBUG": "fatal-warnings",
            "G_SLICE": "always-malloc",
            "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
            "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1",
        }

    def _options(self, env, options):
        defaults = {"cwd": self.home, "env": {**self.env, **(env or {})}, "text": True,
                    "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        if self.user:
            defaults.update(user=self.user, group=self.user, extra_groups=[])
        return {**defaults, **options}

    def start(self, *arguments, env=None, **options):
        return subprocess.Popen([self.program, *map(str, arguments)], **self._options(env, options))

    def __call__(self, *arguments, status=0, env=None, timeout=240, **options):
        """Runs to the end and checks the exit status, unless `status` is None."""
        done = subprocess.run([self.program, *map(str, arguments)], timeout=timeout,
                              **self._options(env, options))
        assert done.returncode != SANITIZER_STATUS, done.stderr
        assert status is None or done.returncode == status, f"{done.stderr}\n{done.stdout}"
        return done

    def json(self, *arguments, **options):
        """The parsed output of a command with --format json."""
        return json.loads(self(*with_json_format(arguments), **options).stdout)


def with_json_format(arguments):
    words = list(map(str, arguments))
    end = words.index("--") if "--" in words else len(words)
    return [*words[:end], "--format", "json", *words[end:]]


def build(output, source, *flags, compiler=None):
    """Compiles a file of tests/subjects, or one at an absolute path."""
    source = SUBJECTS / source
    compiler = compiler or ("g++" if source.suffix == ".cpp" else "gcc")
    subprocess.run([compiler, "-O2", "-D_GNU_SOURCE", source, "-o", output, *flags], check=True)
    return Path(output)


def shared(relative):
    """A public data file; skips the test where it is absent."""
    path = ROOT.parent / "shared" / "data" / relative
    if not path.exists():
        pytest.skip(f"the public file ../shared/data/{relative} is not here")
    return path


def tool(name):
    """A program that the test needs; skips the test where it is absent, except in CI."""
    path = shutil.which(name)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
    return value
