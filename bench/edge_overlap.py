"""Compares a branch profile with the exact one that BOLT's instrumentation counts."""
import bisect
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

# A conditional jump's address, and whether it was taken, to how often.
Edges = Counter[tuple[int, bool]]


@dataclass
class Jump:
    target: int
    # The unconditional jump that comes next, if one does.
    otherwise: int | None


def conditional_jumps(binary: Path) -> dict[int, Jump]:
    """By their addresses."""
    listing = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", binary], text=True)
    found = re.findall(r"^ *(\w+):\tj(?!mp)\w+ +([0-9a-f]+) .*\n(?= *(\w+):\t(jmp +[0-9a-f])?)",
                       listing, re.MULTILINE)
    return {int(source, 16): Jump(int(target, 16), int(following, 16) if then_jumps else None)
            for source, target, following, then_jumps in found}


def function_addresses(binary: Path) -> dict[str, int]:
    """By the names that BOLT uses, which number the local functions of one name."""
    addresses = {}
    seen: Counter[str] = Counter()
    for line in subprocess.check_output(["nm", "-n", "--defined-only", binary],
                                        text=True).splitlines():
        address, kind, name = line.split(maxsplit=2)
        if kind == "t":
            seen[name] += 1
            name = f"{name}/{seen[name]}"
        addresses[name] = int(address, 16)
    return addresses


def exact_edges(fdata: Path, binary: Path) -> tuple[Edges, list[int]]:
    """Also gives the jumps that were counted: BOLT passes over functions that it cannot follow."""
    jumps = conditional_jumps(binary)
    functions = function_addresses(binary)
    counts: Counter[tuple[int, int]] = Counter()
    counted = set()
    for line in fdata.read_text().splitlines():
        _, source, source_offset, _, target, target_offset, _, count = line.split()
        if source in functions and target in functions:
            counted.add(functions[source])
            counts[functions[source] + int(source_offset, 16),
                   functions[target] + int(target_offset, 16)] += int(count)

    # BOLT books the way past a conditional jump to an unconditional one that follows it.
    booked = {jump.otherwise: address for address, jump in jumps.items()}
    edges: Edges = Counter()
    for (origin, destination), times in counts.items():
        if origin in jumps:
            edges[origin, destination == jumps[origin].target] += times
        elif origin in booked:
            edges[booked[origin], False] = max(edges[booked[origin], False], times)
    starts = sorted(functions.values())
    return edges, [address for address in sorted(jumps)
                   if starts[bisect.bisect(starts, address) - 1] in counted]


def recorded_edges(exported: str, addresses: list[int]) -> Edges:
    """From `export --to bolt`. A jump inside a straight run was not taken."""
    jumps = set(addresses)
    edges: Edges = Counter()
    for line in exported.splitlines():
        kind, first, last, count = line.split()[:4]
        if kind == "B" and int(first, 16) in jumps:
            edges[int(first, 16), True] += int(count)
        elif kind == "F":
            start = bisect.bisect_left(addresses, int(first, 16))
            for address in addresses[start:bisect.bisect_left(addresses, int(last, 16))]:
                edges[address, False] += int(count)
    return edges


def overlap(exact: Edges, recorded: Edges) -> float:
    """The weight that two profiles have in common, each scaled to a total of one."""
    exact_total, recorded_total = exact.total(), recorded.total()
    return sum(min(count / exact_total, recorded[edge] / recorded_total)
               for edge, count in exact.items())


def invented_share(exact: Edges, recorded: Edges) -> float:
    """The recorded weight on the other way of jumps that only ever went one way."""
    return sum(count for (address, taken), count in recorded.items()
               if not exact[address, taken] and exact[address, not taken]) / recorded.total()
