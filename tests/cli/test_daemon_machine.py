"""The daemon's default, the whole machine, on an emulated machine of the test's own."""
import json

from branch_support import build_branchy
from guest import run_in_guest
from harness import once

SCRIPT = """
export PERFSMITH_STORE=/srv/store PERFSMITH_STATE=/srv/state
chmod 755 /; mkdir -p /srv
printf 'window = 1s\\nround = 3s\\nmin-free = 0\\n' >/srv/daemon.conf
branchy 600000 main &
perfsmith daemon --config /srv/daemon.conf --once
kill $!
perfsmith report --since 1h --by binary --format json >report.json
"""


@once
def test_without_a_cgroup_it_records_the_machine(tmp_path):
    run_in_guest(tmp_path, SCRIPT, build_branchy(tmp_path / "branchy"))
    rows = json.loads((tmp_path / "report.json").read_text())["rows"]
    assert any(row["binary"].endswith("/branchy") and row["samples"] > 0 for row in rows), rows
