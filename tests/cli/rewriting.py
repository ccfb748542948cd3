"""What the tests of the rewriter share."""
import re
import subprocess

from harness import PERFSMITH, SUBJECTS, tool
from optimizing import output_of

HAZARDS = ["-O2", "-D_GNU_SOURCE", "-pthread", SUBJECTS / "hazards.c", SUBJECTS / "hazards.S"]
EXCEPTIONS = ["-O2", "-std=c++14", "-w", SUBJECTS / "exceptions.cpp"]

_compiled = {}


def compiled(path, compiler, *arguments):
    """Compiles each program once for all tests."""
    key = (compiler, *arguments)
    if key not in _compiled:
        output_of(tool(compiler), *arguments, "-o", path)
        _compiled[key] = path.read_bytes()
    path.write_bytes(_compiled[key])
    path.chmod(0o755)
    return path


def move_all(original, seed=1):
    """Moves every function that can move, in a random layout. Returns the new file."""
    rewritten = original.with_name(f"{original.name}.moved")
    said = output_of(PERFSMITH.with_name("move-all"), original, rewritten, seed)
    assert "check" not in said.replace("checked", ""), said
    return rewritten


def behaviour(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    return done.returncode, done.stdout


def symbols(path, section):
    """The address and size of each function of that section, by name."""
    found = re.findall(rf"^(\w+) .* F {re.escape(section)}\s+(\w+)\s+(?:\.hidden )?(\S+)$",
                       output_of("objdump", "-t", path), re.MULTILINE)
    return {name: (int(address, 16), int(size, 16)) for address, size, name in found}


def moved(path):
    return symbols(path, ".text.moved")


def offset_of(path, address):
    for offset, start, size in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)",
                                          output_of("readelf", "-lW", path)):
        if 0 <= address - int(start, 16) < int(size, 16):
            return address - int(start, 16) + int(offset, 16)
    raise AssertionError(f"{address:#x} is not in {path}")


def bytes_at(path, address, size):
    offset = offset_of(path, address)
    return path.read_bytes()[offset:offset + size]


def overwrite(path, address, content):
    with path.open("r+b") as file:
        file.seek(offset_of(path, address))
        file.write(content)


def instructions(path, address, size):
    """The address and text of each."""
    text = output_of("objdump", "-d", "--no-show-raw-insn", f"--start-address={address}",
                     f"--stop-address={address + size}", path)
    return [(int(at, 16), what) for at, what in re.findall(r"^ *(\w+):\t(.*)$", text, re.MULTILINE)]
