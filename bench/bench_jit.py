"""JIT code: how much is named and how rightly, beside perf, and how fast the files are read."""
import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from common import PERFSMITH, ROOT, Command, figure, isolated, measure, median_usage, run_cases

SUBJECTS = ROOT / "tests" / "subjects" / "jit"
PHASES: Command = ["pypy3", SUBJECTS / "phases.py", "3000", "400000"]
MINIMAL_LOG = "jit-backend-addr,jit-mem-looptoken-alloc"
LOG_BYTES = 100 << 20


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = {**isolated(folder), "HOME": str(folder)}

    def run(self, command: Command, **env: str) -> str:
        return measure(command, {**self.env, **env}, self.folder).stdout

    def perf_record(self, command: Command, **env: str) -> None:
        self.run(["perf", "record", "-q", "--no-bpf-event", "-N", "-k", "mono", "-e", "cpu-clock:u",
                  "-F", "999", "-o", "perf.data", "--", *command], **env)

    def record(self, command: Command) -> None:
        self.run([PERFSMITH, "record", "--user-only", "-o", "r.pprof", "--", *command])

    def samples_by_binary(self, source: str) -> Counter[str]:
        report = self.run([PERFSMITH, "report", source, "--format", "json"])
        samples: Counter[str] = Counter()
        for row in json.loads(report)["rows"]:
            samples[row["binary"]] += row["samples"]
        return samples


def show_share_named(bench: Bench, runtime: str, has_goal: bool) -> int:
    samples = bench.samples_by_binary("r.pprof")
    total = samples["[jit]"] + samples["[anon]"]
    share = samples["[jit]"] / total
    figure(f"{runtime}: JIT samples named", f"{share:.2%} of {total}",
           "at least 99%" if has_goal else "", share >= 0.99 if has_goal else None)
    return total


def count_wrong(samples: Iterable[tuple[str, str, int]]) -> int:
    """Each sample is its thread's name, its code's name and its count."""
    return sum(count for thread, name, count in samples
               if (phase := re.search(r"phase_\d+", name)) and phase[0] != thread)


def pypy_by_time(bench: Bench) -> None:
    bench.record(PHASES)
    total = show_share_named(bench, "PyPy, 3000 phases", True)
    traces = measure(["go", "tool", "pprof", "-traces", "-sample_index=0",
                      bench.folder / "r.pprof"]).stdout
    samples = re.findall(r"comm: +(\S+)\n.*\n.*\n *(\d+) +(.*phase_.*)", traces)
    assert len(samples) > total / 10
    wrong = count_wrong((thread, name, int(count)) for thread, count, name in samples) / total
    figure("  named wrongly", f"{wrong:.2%}", "under 0.5%", wrong < 0.005)


def pypy_with_perf(bench: Bench) -> None:
    bench.perf_record(PHASES, PYPYLOG=f"{MINIMAL_LOG}:minimal.%d")
    log, = bench.folder.glob("minimal.*")
    pid = log.suffix[1:]
    try:
        bench.run([PERFSMITH, "jitmap", "-l", log, "-p", pid])
        script = bench.run(["perf", "script", "-i", "perf.data", "-F", "comm,ip,sym,dso"])
        report = bench.run(["perf", "report", "-i", "perf.data", "--stdio", "--sort", "sym"])
    finally:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    samples = [line.split(None, 2) for line in script.splitlines() if f"perf-{pid}.map" in line]
    wrong = count_wrong((thread, name, 1) for thread, _, name in samples) / len(samples)
    figure("  named wrongly by perf with a static map", f"{wrong:.2%} of {len(samples)}")
    loops = len(re.findall(r"phase_\d+ \(made\.py:\d+\)", report))
    figure("  loop names in `perf report`, from jitmap", str(loops), "some", loops > 0)


def pypy_on_library_code(bench: Bench) -> None:
    bench.record(["pypy3", "-c", "import ast, difflib, inspect, json, time\n"
                  "source = inspect.getsource(difflib)\n"
                  "while time.process_time() < 8:\n"
                  "    lines = ast.unparse(ast.parse(source)).split('\\n')\n"
                  "    json.dumps(list(difflib.unified_diff(source.split('\\n'), lines)))"])
    show_share_named(bench, "PyPy, ast and difflib", True)


def enlarge(log: Path) -> Path:
    """Repeats a real log up to LOG_BYTES, each copy at other addresses."""
    text = log.read_bytes()
    large = log.with_name("large.log")
    with large.open("wb") as file:
        for copy in range(LOG_BYTES // len(text) + 1):
            file.write(re.sub(rb"(0x|@)7[0-9a-f]{3}(?=[0-9a-f]{8}\b)",
                              rb"\g<1>%04x" % (0x1000 + copy), text))
    return large


def conversion(bench: Bench) -> None:
    for kind, categories in (("minimal", MINIMAL_LOG), ("full", "jit")):
        bench.run(["pypy3", SUBJECTS / "phases.py", "200", "20000"], PYPYLOG=f"{categories}:log")
        large = enlarge(bench.folder / "log")
        usage = median_usage([PERFSMITH, "jitmap", "-l", large, "-o", "large.map"], 3, bench.env,
                             bench.folder)
        figure(f"jitmap, {large.stat().st_size >> 20} MB {kind} log",
               f"{usage.wall:.2f} s, {usage.peak_mb:.0f} MB", "under 1 s and 50 MB",
               usage.wall < 1 and usage.peak_mb < 50)


def node(bench: Bench) -> None:
    command: Command = ["node", ROOT / "bench" / "subjects" / "many_functions.js", "1000"]
    bench.record(command)
    show_share_named(bench, "node", False)
    bench.perf_record([command[0], "--perf-prof", *command[1:]])
    ours = median_usage([PERFSMITH, "report", "perf.data", "--limit", "0"], 5, bench.env,
                        bench.folder)
    samples = bench.samples_by_binary("perf.data")
    inject = measure(["perf", "inject", "-j", "-i", "perf.data", "-o", "injected.data"], bench.env,
                     bench.folder)
    report = measure(["perf", "report", "-i", "injected.data", "--stdio", "-n"], bench.env,
                     bench.folder)
    theirs = sum(int(line.split()[1]) for line in report.stdout.splitlines() if " jitted-" in line
                 and line[0] != "#" and "JS:" in line)
    ratio = (inject.cpu + report.cpu) / ours.cpu
    figure("node jitdump, beside perf inject -j and report",
           f"{ratio:.0f}x ({ours.cpu:.3f} s, {inject.cpu + report.cpu:.2f} s)", "20x", ratio >= 20)
    figure("  samples named in JIT code", f"{samples['[jit]']}; perf, in JavaScript: {theirs}")


def java(bench: Bench) -> None:
    subprocess.run(["javac", "-d", bench.folder, SUBJECTS / "Hot.java"], check=True)
    bench.record(["java", "-cp", os.curdir, "Hot", "2"])
    show_share_named(bench, "Java", False)


def in_scratch(case: Callable[[Bench], None]) -> Callable[[], None]:
    def run() -> None:
        with tempfile.TemporaryDirectory() as folder:
            case(Bench(Path(folder)))
    return run


if __name__ == "__main__":
    run_cases({case.__name__: in_scratch(case) for case in (
        pypy_by_time, pypy_with_perf, pypy_on_library_code, conversion, node, java)})
