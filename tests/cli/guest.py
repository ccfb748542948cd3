"""Runs perfsmith in an emulated machine of the test's own."""
import os
import subprocess

import pytest

from harness import PERFSMITH, ROOT


def run_in_guest(folder, script, *files, options=()):
    """Runs a script through scripts/guest, with perfsmith; its files come to `folder`."""
    (folder / "script").write_text(script)
    added = [word for file in (PERFSMITH, *files) for word in ("--add", file)]
    done = subprocess.run([ROOT / "scripts" / "guest", *options, *added, "--out", folder,
                           folder / "script"], capture_output=True, text=True)
    if done.returncode == 77 and not os.environ.get("CI"):
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
