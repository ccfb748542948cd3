"""The text of `perf script`, .cpuprofile and speedscope's JSON, and refused formats."""
import gzip
import json
import os
import struct
import subprocess
from collections import Counter

import pytest

from harness import ROOT, Perfsmith, build, shared, tool

SEEDS = ROOT / "tests" / "fuzz" / "seeds"


def table(perfsmith, source, *options, column="self", key="name"):
    sums = Counter()
    for row in perfsmith.json("report", source, *options)["rows"]:
        sums[row[key]] += row[column]
    return +sums


def folded(perfsmith, source, *options):
    lines = perfsmith("export", source, "--to", "folded", *options).stdout.splitlines()
    return {stack: int(value) for stack, value in (line.rsplit(" ", 1) for line in lines)}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A folder with perf.data files of one program, whose name could pass for an address."""
    home = tmp_path_factory.mktemp("script")
    program = build(home / "dd 1", "spin.c", "-g", "-fno-omit-frame-pointer")
    for name, options in [("flat", []), ("stacks", ["-g"]), ("dwarf", ["--call-graph", "dwarf"])]:
        done = subprocess.run([tool("perf"), "record", "-q", "-N", "-e", "cpu-clock", "-F", "499",
                               "--sample-cpu", "-d", "-k", "mono", *options, "-o", home / name,
                               program, "main", "60", "thread", "30"], capture_output=True)
        if done.returncode and os.geteuid() != 0:
            pytest.skip("perf may not record here")
    return Perfsmith(home)


def script(recorded, name, *options):
    with open(recorded.home / "out.perf", "w") as out:
        subprocess.run(["perf", "script", "-i", recorded.home / name, *options], stdout=out,
                       env=recorded.env, check=True)
    return "out.perf"


FIELDS = ["", "--header", "--ns", "--show-task-events --show-mmap-events", "-F +pid", "-F -period",
          "-F -time", "-F -event", "-F -dso", "-F -comm", "-F +misc,+tod", "-F +addr",
          "-F comm,pid,tid,cpu,time,event,ip,sym,dso", "-F comm,tid,ip,sym", "-F comm,ip,sym,dso",
          "-F period,ip,sym", "-F event,ip,sym", "-F ip,sym", "-F comm,ip,sym,insn"]


@pytest.mark.parametrize("name", ["flat", "stacks"])
def test_every_choice_of_fields_gives_the_samples_of_the_perf_data(recorded, name):
    want = table(recorded, name, column="samples")
    for options in FIELDS:
        text = script(recorded, name, *options.split())
        done = recorded("report", text, "--format", "json")
        assert done.stderr == "", options
        got = Counter()
        for row in json.loads(done.stdout)["rows"]:
            got[row["name"]] += row["samples"]
        assert (got["leaf"], got.total()) == (want["leaf"], want.total()), options


def test_times_threads_binaries_and_stacks_are_those_of_the_perf_data(recorded):
    text = script(recorded, "stacks")
    assert table(recorded, text, "--by", "thread") == table(recorded, "stacks", "--by", "thread")
    program = str(recorded.home / "dd 1")
    assert table(recorded, text, key="binary")[program] == table(recorded, "stacks",
                                                                 key="binary")[program]
    for caller in ["in_main", "in_thread"]:
        assert table(recorded, text, column="total")[caller] == table(recorded, "stacks",
                                                                      column="total")[caller] > 0


@pytest.mark.parametrize("name", ["flat", "dwarf"])
def test_source_lines_are_read(recorded, name):
    def own_lines(source):
        return {line.rsplit("/", 1)[-1]: value for line, value
                in table(recorded, source, "--by", "line").items() if "spin.c:" in line}
    assert own_lines(script(recorded, name, "-F", "+srcline")) == own_lines(name) != {}


SCRIPT = (SEEDS / "perf_script" / "stacks").read_text()
SCRIPT_STACKS = {"main;outer;ns::work;inner": 300, "main;std::function<int (int)>::operator()": 40,
                 "[unknown];JS:*run (app.js:1);sys_read": 5}


@pytest.mark.parametrize("save", [
    str.encode,
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: text.replace("\n", "\r").encode("utf-8-sig"),
    lambda text: gzip.compress(text.encode()),
    lambda text: text.expandtabs().replace("\n\n", "\n").encode(),
    lambda text: ("Warning:\nProcessed 3 events and lost 1 chunks!\n\n" + text).encode(),
])
def test_perf_script_as_people_save_it(perfsmith, save):
    (perfsmith.home / "saved").write_bytes(save(SCRIPT))
    assert folded(perfsmith, "saved", "-e", "cycles") == SCRIPT_STACKS
    assert table(perfsmith, "saved", "--by", "thread") == {"Pool 2 (12)": 300, "app (10)": 45}


def test_a_cut_sample_is_left_out(perfsmith):
    done = perfsmith("export", "-", "--to", "folded", input=SCRIPT[:SCRIPT.index("app.js")])
    assert "cut short" in done.stderr and "sys_read" not in done.stdout


def test_tracepoints_are_counted_whatever_they_print(perfsmith):
    line = ("              cc  77 [001]  9.50000{}: sched:sched_switch: prev_comm=cc prev_pid=77 "
            "==> next_comm=swapper/1 next_pid=0\n")
    (perfsmith.home / "sched").write_text(line.format(1) + line.format(2))
    assert table(perfsmith, "sched", "--by", "event") == {"sched:sched_switch": 2}


@pytest.mark.parametrize("name,event,stack,value", [
    ("perf-script/one-sample.txt", "cpu-clock", "__libc_start_main;main;delta;beta", 1001001),
    ("perf-script/single-line-stacks.txt", "cycles:u", "[unknown]", 1),
    ("perf-script/perf-dd-stacks-01.txt", "cpu-clock", "[unknown];read", 10101010),
    ("perf-script/perf-js-stacks-01.txt", "cpu-clock", r"RegExp:\bFoo ?Bar(?:/[\d.]+|[ \w.]*)", 1),
    ("speedscope/simple-no-pretty-print.speedscope.json", "weight", "a;b;c", 5),
    ("speedscope/two-sampled.speedscope.json", "time", "a;b;d", 8 * 10**9),
])
def test_public_files(perfsmith, name, event, stack, value):
    stacks = folded(perfsmith, shared(name), "-e", event)
    assert sum(count for each, count in stacks.items() if each.endswith(stack)) == value


def test_a_cpuprofile_is_weighed_by_its_times(perfsmith):
    source = SEEDS / "cpuprofile" / "small"
    assert folded(perfsmith, source) == {
        "(anonymous my app.js:1)": 2_000_000, "(anonymous my app.js:1);work": 6_000_000,
        "(garbage collector)": 2_000_000}
    lines = table(perfsmith, source, "--by", "line")
    assert (lines["/srv/my app.js:4"], lines["/srv/my app.js:5"]) == (4_000_000, 2_000_000)


def test_the_cpuprofile_of_node(perfsmith):
    (perfsmith.home / "app.js").write_text(
        "function hot() { let x = 0; for (let i = 0; i < 5e7; i++) x += i % 7; return x; }\nhot();")
    subprocess.run([tool("node"), "--cpu-prof", "--cpu-prof-name=p", "app.js"], cwd=perfsmith.home,
                   check=True)
    raw = json.loads((perfsmith.home / "p").read_text())
    hot = {node["id"] for node in raw["nodes"] if node["callFrame"]["functionName"] == "hot"}
    counts = table(perfsmith, "p", column="samples")
    assert counts["hot"] == sum(sample in hot for sample in raw["samples"]) > 0
    assert counts.total() == len(raw["samples"])


def test_speedscope_sampled_and_evented(perfsmith):
    source = SEEDS / "speedscope" / "small"
    assert folded(perfsmith, source) == {"main": 4_000_000, "main;work": 6_500_000}
    assert table(perfsmith, source, "--by", "thread") == {"first": 3_500_000, "second": 7_000_000}
    assert perfsmith.json("report", source)["rows"][0]["samples"] is None


def test_our_speedscope_export_reads_back(recorded):
    recorded("export", "stacks", "--to", "speedscope", "-o", "s.json")
    assert folded(recorded, "s.json", "-e", "cpu-clock") == folded(recorded, "stacks")


@pytest.mark.parametrize("seed,old,new,message", [
    ("cpuprofile", '"children": [3]', '"children": [3, 1]', "circle"),
    ("cpuprofile", '"samples": [2,', '"samples": [9,', "samples[0]: there is no node"),
    ("speedscope", "[[0, 1]", "[[0, 7]", "profiles[0].samples[0][1]: 7 is out of range"),
    ("speedscope", '"C", "frame": 1', '"C", "frame": 0', "not the innermost"),
])
def test_a_fault_in_json_is_placed(perfsmith, seed, old, new, message):
    text = (SEEDS / seed / "small").read_text()
    assert message in perfsmith("report", "-", input=text.replace(old, new), status=1).stderr


@pytest.mark.parametrize("content,words", [
    (struct.pack("<8Q", 0, 3, 0, 10000, 0, 0, 1, 0), "pprof -proto"),
    (b"heap profile: 1: 16 [ 1: 16] @ heapprofile\n1: 16 [1: 16] @ 0x40 0x50\n", "pprof -proto"),
    (b"version: 1\nevents: Ir\nfl=a.c\nfn=main\n3 20\n4 7\n5 9\n6 1\n", "callgrind"),
    (b"FLR\0\0\2\0\1", "jfrconv"),
    (b"Attaching 1 probe...\n\n@[\n    work+4\n    main+9\n]: 12\n", "stackcollapse-bpftrace"),
    (b'{"traceEvents": [{"args": {"nodes": [{"callFrame": {}}]}}]}', "Chrome trace"),
    (b"# Samples: 4K of event 'cycles'\n# Overhead  Command\n    90.00%  app  7\n", "perf script"),
    (b"# tracer: nop\n   bash-12 [000] d..2  10.500000: sched_switch: next_prio=120\n", "ftrace"),
    (b"1 main 10 1 work 0 0 25\n1 work 8 1 work 2 0 900\n", "llvm-bolt"),
    (gzip.compress(b"PERFILE2" + bytes(96)), "gunzip"),
    (b"\x7fELF\2\1\1" + bytes(57), "perfsmith record"),
])
def test_other_formats_are_named(perfsmith, content, words):
    (perfsmith.home / "other").write_bytes(content)
    assert words in perfsmith("report", "other", status=1).stderr
