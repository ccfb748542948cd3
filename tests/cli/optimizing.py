"""What the tests of `optimize` share."""
import json
import re
import subprocess

from harness import build, with_json_format

RELOCATIONS = "-Wl,--emit-relocs"
# The fewest pairs and the shortest training that the product allows.
BRIEF = ["--budget", "1ms", "--training-budget", "0.2"]
TRIES = 4

_built = {}


def build_once(path, *arguments):
    """As build(), but compiles each program once for all tests."""
    if arguments not in _built:
        _built[arguments] = build(path, *arguments).read_bytes()
    path.write_bytes(_built[arguments])
    path.chmod(0o755)
    return path


def planted(path, *flags, **macros):
    path.parent.mkdir(parents=True, exist_ok=True)
    return build_once(path, "planted.c", RELOCATIONS, *flags,
                      *(f"-D{name}={value}" for name, value in macros.items()))


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def optimize(perfsmith, *arguments, status=0, **options):
    """The first result. Eight pairs on a busy machine can be too few: it then asks again."""
    for _ in range(TRIES):
        done = perfsmith("optimize", *with_json_format(arguments), status=None, **options)
        if status != 0 or '"reason":"too noisy to tell' not in done.stdout:
            break
    assert status is None or done.returncode == status, f"{done.stderr}\n{done.stdout}"
    return json.loads(done.stdout)["results"][0]


def denying(perfsmith, call):
    """Makes every later run of `perfsmith` meet a kernel that refuses this system call."""
    wrapper = build_once(perfsmith.home / f"deny-{call}", "deny_syscall.c")
    perfsmith.program = script(perfsmith.home / f"without-{call}",
                               f'exec "{wrapper}" {call} "{perfsmith.program}" "$@"')


def candidate_of(perfsmith, result):
    path = perfsmith.home / f"candidate-{result['attempt_id']}"
    perfsmith("attempts", result["attempt_id"], "-o", path)
    return path


def output_of(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True,
                          text=True).stdout


def build_id(path):
    return re.search(r"Build ID: (\w+)", output_of("readelf", "-n", path))[1]


def rewritten_functions(path, section=".text.moved"):
    """The functions that have a new copy."""
    symbols = output_of("objdump", "-t", path)
    return set(re.findall(rf" F {section}\s+\w+\s+(?:\.hidden )?(\w+)", symbols))
