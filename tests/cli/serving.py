"""What the tests of `optimize --server` share."""
from pathlib import Path

from optimizing import RELOCATIONS, build_once

RATE = r"rate: ([\d.]+)"
# The fewest pairs, at once, which decide a tenfold gain however busy the machine is.
QUICKLY = ["--duet", "--budget", "1ms"]


def planted_server(path, **macros):
    return build_once(path, "planted_server.c", RELOCATIONS,
                      *(f"-D{name}={value}" for name, value in macros.items()))


def planted_load(folder):
    return build_once(folder / "load", "planted_load.c")


def processes_of(folder):
    """The pids whose command line mentions the folder."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [int(path.parent.name)] if bytes(folder) in path.read_bytes() else []
        except OSError:
            continue
    return found
