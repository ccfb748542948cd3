"""`numa record` on a real kernel with several nodes, under QEMU. `make test-numa` runs this."""
import json
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "cli"))
from guest import run_in_guest  # noqa: E402
from harness import Perfsmith, build, tool  # noqa: E402
from test_numa_record import PAGES, place_of  # noqa: E402


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    subject = build(folder / "numa_first_touch", "numa_first_touch.c", "-g", "-pthread")
    script = Path(__file__).with_name("guest.sh").read_text()
    run_in_guest(folder, script, subject, tool("numactl"), options=["--nodes", "3"])
    return Perfsmith(folder)


def report_of(recorded, name):
    report = recorded.json("numa", "report", f"{name}.json")
    line, site = report["lines"][0], report["allocation_sites"][0]
    print(f"\n{name}: {line['place']} {line['remote']} remote, {line['local']} local; "
          f"{site['place']} {site['remote']} remote, {site['local']} local, "
          f"{site['first_touches']} of {PAGES} pages")
    return report


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


def test_the_planted_mistake_is_on_top_and_remote(recorded):
    report = report_of(recorded, "mistake")
    line, site = report["lines"][0], report["allocation_sites"][0]
    assert (line["place"], site["place"]) == (place_of("ACCESS"), place_of("ALLOCATION"))
    assert line["remote_percent"] >= 90 and site["remote_percent"] >= 90
    assert report["first_touches"][0]["place"] == place_of("FIRST TOUCH")
    assert site["first_touches"] >= 0.99 * PAGES
    assert report["matrix"][1]["node_0"] >= line["remote"]
    assert "first-touch" in kinds(report)


def test_the_fixed_version_is_local(recorded):
    report = report_of(recorded, "fixed")
    for ranking, mark in (("lines", "ACCESS"), ("allocation_sites", "ALLOCATION")):
        [row] = [row for row in report[ranking] if row["place"] == place_of(mark)]
        assert row["remote_percent"] <= 10
    assert "first-touch" not in kinds(report)


def test_binding_policy_and_a_node_without_cpus(recorded):
    profile = json.loads((recorded.home / "bound.json").read_text())
    worker = profile["threads"][-1]
    assert (worker["numa"], worker["binding"]) == (1, [1])
    assert worker["memPolicy"] == {"mode": "MPOL_BIND", "type": "BIND_ONE", "mask": [2]}
    assert profile["topo"]["2"]["isMcdram"] and worker["stats"]["localMcdramAccess"] > 0
    assert profile["process"]["maxAllocatedPages"][2] >= 0.9 * PAGES


@pytest.mark.parametrize("name", ["huge", "balanced"])
def test_pages_count_once_whatever_faults_on_them(recorded, name):
    sites = report_of(recorded, name)["allocation_sites"]
    [site] = [row for row in sites if row["place"] == place_of("ALLOCATION")]
    assert site["first_touches"] == pytest.approx(PAGES, rel=0.01)
