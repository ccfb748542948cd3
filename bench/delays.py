"""Puts a delay into one function of an x86-64 program that was linked with subjects/delay.c."""
import re
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

JUMP_BYTES = 5
# A step takes about four cycles. This is what a call costs when its turn to wait has not come.
COUNTDOWN_STEPS = 0.6
# A shorter wait would hide behind the instructions around it.
SHORTEST_WAIT_STEPS = 4000


@dataclass
class Instruction:
    address: int
    size: int
    text: str


def output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def jump(source: int, target: int) -> bytes:
    return b"\xe9" + struct.pack("<i", target - source - JUMP_BYTES)


class Patcher:
    def __init__(self, program: Path) -> None:
        self.content = program.read_bytes()
        self.symbols = {line.split()[2]: int(line.split()[0], 16)
                        for line in output("nm", "--defined-only", program).splitlines()}
        self.segments = [(int(offset, 16), int(address, 16)) for offset, address in
                         re.findall(r"LOAD +(\w+) (\w+)", output("readelf", "-lW", program))]
        listing = output("objdump", "-d", "--insn-width=16", "-j", ".text", program)
        self.targets = {int(target, 16) for target in re.findall(r"\tj\w+ +(\w+) <", listing)}
        self.functions: dict[str, list[Instruction]] = {}
        for name, body in re.findall(r"^\w+ <(.+)>:\n((?:.+\n){1,24})", listing, re.MULTILINE):
            lines = (line.split("\t") for line in body.splitlines())
            self.functions[name] = [
                Instruction(int(cells[0].strip(" :"), 16), len(cells[1].split()), cells[2])
                for cells in lines if len(cells) == 3]

    def site(self, function: str, is_traced: bool) -> tuple[int, int] | None:
        """The address and size of movable code that every call runs, clear of uftrace's patch."""
        code = self.functions.get(function, [])
        start = None
        for instruction in code:
            if re.match(r"(notrack |repz? )?(j|ret|ud2)", instruction.text):
                return None
            if instruction.address in self.targets and instruction is not code[0]:
                return None
            is_uftraces = is_traced and instruction.address < code[0].address + JUMP_BYTES
            if is_uftraces or re.search(r"%rip|^call|^endbr", instruction.text):
                start = None
                continue
            start = start or instruction.address
            if (size := instruction.address + instruction.size - start) >= JUMP_BYTES:
                return start, size
        return None

    def offset(self, address: int) -> int:
        offset, base = [segment for segment in self.segments if segment[1] <= address][-1]
        return offset + address - base

    def write(self, path: Path, site: tuple[int, int], steps_per_call: float) -> None:
        start, size = site
        wait = steps_per_call - COUNTDOWN_STEPS
        period = max(1, round(SHORTEST_WAIT_STEPS / wait)) if wait > 0 else 2**31
        displaced = self.symbols["delay_displaced"]
        original = self.content[self.offset(start):][:size]
        patches = {
            start: jump(start, self.symbols["delay_entry"]).ljust(size, b"\x90"),
            displaced: original + jump(displaced + size, start + size),
            self.symbols["delay_countdown"]: struct.pack("<I", period // 2 + 1),
            self.symbols["delay_period"]: struct.pack("<I", period),
            self.symbols["delay_steps"]: struct.pack("<Q", round(max(wait, 0) * period)),
        }
        content = bytearray(self.content)
        for address, replacement in patches.items():
            content[self.offset(address):self.offset(address) + len(replacement)] = replacement
        path.write_bytes(content)
        path.chmod(0o755)
