"""Stacks and function rows for code without frame pointers or symbols."""
import shutil
import subprocess

from harness import build, tool
from test_record import pytestmark, samples, stacks  # noqa: F401


def test_g_unwinds_code_without_frame_pointers(perfsmith):
    program = build(perfsmith.home / "spin", "spin.c", "-fomit-frame-pointer")

    def leaf_stacks(*method):
        perfsmith("record", *method, "-o", "r.pprof", "--", program, "main", 60)
        return [stack for stack in stacks(perfsmith) if stack.endswith("leaf")]
    whole = leaf_stacks("-g")
    assert whole and all(stack.startswith("_start;") and "main;in_main" in stack for stack in whole)
    assert not any(stack.startswith("_start;") for stack in leaf_stacks("--call-graph", "fp"))


def test_frame_pointers_carry_a_stack_beyond_its_copy(perfsmith):
    program = build(perfsmith.home / "deep", "short_tasks.c", "-fno-omit-frame-pointer")
    done = perfsmith("record", "-g", "-F", 200, "-o", "r.pprof", "--", program, "deep")
    deep = [stack for stack in stacks(perfsmith) if stack.endswith("serve")]
    assert deep and all("main;beneath_large_frame" in stack for stack in deep)
    assert "cut short" not in done.stderr


def test_the_daemon_unwinds_without_frame_pointers(host):
    host.install(build(host.home / "built", "spin.c", "-fomit-frame-pointer"))
    host.configure()
    host.cgroup.mkdir(exist_ok=True)
    host.start()
    host.run_inside(f"{host.binary} main 300")
    host.stop()
    lines = host.perfsmith("export", "--since", "1h", "--to", "folded").stdout.splitlines()
    found = [line for line in lines if ";leaf" in line or line.startswith("leaf")]
    assert found and all(line.startswith("_start;") and "main;in_main" in line for line in found)


def stripped_spin(folder, *flags):
    program = build(folder / "spin", "spin.c", *flags)
    listing = subprocess.check_output(["nm", program], text=True).splitlines()
    leaf = next(int(line.split()[0], 16) for line in listing if line.endswith(" leaf"))
    subprocess.run(["objcopy", "--only-keep-debug", program, folder / "kept"], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={folder}/kept", program],
                   check=True)
    (folder / "kept").rename(folder / "hidden")
    return program, hex(leaf)


def test_stripped_code_has_a_row_for_each_function_until_its_names_turn_up(perfsmith):
    program, leaf = stripped_spin(perfsmith.home)
    perfsmith("record", "--user-only", "-o", "r.pprof", "--", program, "main", 150)
    counts = samples(perfsmith, "--binary", "spin")
    assert counts[leaf] > 0.9 * counts.total()
    (perfsmith.home / "hidden").rename(perfsmith.home / "kept")
    assert samples(perfsmith)["leaf"] == counts[leaf]


def test_a_diff_does_not_pair_the_addresses_of_two_builds(perfsmith):
    for name, flags in [("first", []), ("second", ["-O1"])]:
        program, leaf = stripped_spin(perfsmith.home, *flags)
        perfsmith("record", "--user-only", "-o", name, "--", program, "main", 60)

    def names(before):
        rows = perfsmith.json("diff", before, "second", "--binary", "spin", status=None)["rows"]
        return {row["name"] for row in rows if not row["name"].endswith("@plt")}
    assert leaf in names("second")
    assert names("first") == {"[unknown]"}


def test_an_interpreter_without_named_frames_gets_advice(perfsmith):
    perl = shutil.copy(tool("perl"), perfsmith.home)
    done = perfsmith("record", "-g", "-o", "r.pprof", "--", perl, "-e", "$n++ while $n < 2e6")
    assert "not its Perl functions" in done.stderr
