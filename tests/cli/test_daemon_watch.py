"""A daemon that takes up a ticket, as after a kill. The candidate is another build: no BOLT."""
import fcntl
import hashlib
import os
import signal
import sqlite3
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from harness import NOBODY, wait_until

SOON_GIVEN_UP = {"command_time_limit": "300ms", "health_every": "10ms"}


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def sql(host, statement, *arguments):
    with closing(sqlite3.connect(host.home / "store" / "catalog.sqlite")) as catalog, catalog:
        return catalog.execute(statement, arguments).fetchall()


@contextmanager
def locked(folder):
    descriptor = os.open(folder, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    yield
    os.close(descriptor)


def leave_ticket(host, stage, **keys):
    folder = host.home / "state" / "daemon"
    folder.mkdir(parents=True, exist_ok=True)
    keys = {"version": 1, "path": host.binary, "attempt": 1, "stage": stage, **keys}
    ticket = folder / f"{hashlib.sha256(bytes(host.binary)).hexdigest()}.ticket"
    ticket.write_text("[ticket]\n" + "".join(f"{key}={keys[key]}\n" for key in keys))
    return ticket


@pytest.fixture
def deployed(host, moods):
    host.install(moods[0])
    host.perfsmith("deploy", host.binary, "--candidate", moods[1])
    return host


@pytest.fixture
def accepted(host, moods):
    """The store has attempt 1, whose candidate is not deployed yet."""
    host.install(moods[0])
    host.perfsmith("import", "-", input="main 1\n")
    candidate = sha256(moods[1])
    (host.home / "store" / "blobs").mkdir()
    (host.home / "store" / "blobs" / candidate).write_bytes(moods[1].read_bytes())
    sql(host, "INSERT INTO blobs VALUES (?, ?, 0, 0)", candidate, moods[1].stat().st_size)
    sql(host, "INSERT INTO attempts (time_ns, host, uid, profile_id, verdict, original_hash,"
        " candidate_hash, check_state) VALUES (1, 'h', 0, 0, 'accepted', ?, ?, 'checked')",
        sha256(moods[0]), candidate)
    sql(host, "INSERT INTO attempt_evidence (id) VALUES (1)")
    return host


def test_a_kill_just_after_the_exchange_needs_no_store_to_roll_back(deployed, moods):
    host = deployed
    leave_ticket(host, "deploy", candidate=sha256(moods[1]))
    host.perfsmith.env["PERFSMITH_STORE"] = f"postgresql:///away?host={host.home}"
    host.configure(hook="true", rule={"restart": "false", **SOON_GIVEN_UP})
    host.start()
    assert "restart command" in host.wait_for("rolled back")
    host.stop()
    assert sha256(host.binary) == sha256(moods[0])


def test_a_rollback_that_fails_still_bars_the_candidate_and_is_tried_again(deployed, moods):
    host = deployed
    leave_ticket(host, "restart", candidate=sha256(moods[1]), attempt=0)
    original = host.home / "state" / "originals" / sha256(moods[0])
    original.rename(host.home / "aside")
    host.configure(hook="true", rule={"restart": "false", **SOON_GIVEN_UP})
    host.start()
    host.wait(lambda: "cannot be rolled back" in (host.standing()["reason"] or ""), "it says so")
    assert sql(host, "SELECT candidate_hash FROM bars") == [(sha256(moods[1]),)]
    (host.home / "aside").rename(original)
    host.wait_for("rolled back")
    host.stop()
    assert sha256(host.binary) == sha256(moods[0])


def test_a_ticket_whose_attempt_is_gone_ends(host, moods):
    host.install(moods[0])
    ticket = leave_ticket(host, "deploy")
    host.configure(hook="true", rule={})
    host.start()
    assert "has no attempt 1" in host.wait_for("failed")
    host.wait(lambda: not ticket.exists(), "the ticket is removed")
    host.stop()


def test_only_the_tested_candidate_is_deployed(accepted, moods):
    host = accepted
    leave_ticket(host, "deploy", candidate="0" * 64)
    host.configure(hook="true", rule={})
    host.start()
    assert "another file than the tested one" in host.wait_for("failed")
    host.stop()
    assert sha256(host.binary) == sha256(moods[0])


def test_nothing_is_deployed_or_barred_for_a_command_that_has_gone(accepted, moods):
    host = accepted
    leave_ticket(host, "deploy")
    health = host.script("health", "true")
    host.configure(hook="true", rule={"health": health, "restart": "true", "health_every": "10ms"})
    # The journal's lock holds the deployment up until the command has gone.
    for name in "journal", "originals":
        (host.home / "state" / name).mkdir(mode=0o700)
    with locked(host.home / "state" / "journal"):
        host.start()
        health.unlink()
    assert "missing or not executable" in host.wait_for("failed")
    host.stop()
    assert not host.events("deployed") and sql(host, "SELECT * FROM bars") == []


@pytest.mark.parametrize("ending", ["rolled back", "replaced"])
def test_a_persons_rollback_during_the_watch_is_told_from_an_upgrade(deployed, moods, ending):
    host = deployed
    leave_ticket(host, "watch", candidate=sha256(moods[1]))
    host.configure(hook="true", rule={"restart": f"touch {host.home}/restarted"})
    host.start()
    if ending == "replaced":
        host.install(moods[0])
    else:
        host.perfsmith("rollback", host.binary, "--store", "elsewhere")
    host.wait(lambda: sql(host, "SELECT action FROM events") == [(ending,)], "it is logged")
    host.stop()
    assert not (host.home / "restarted").exists() and sql(host, "SELECT * FROM bars") == []


def test_a_file_that_is_replaced_during_the_restart_is_not_called_healthy(deployed, moods):
    host = deployed
    leave_ticket(host, "restart", candidate=sha256(moods[1]))
    restart = host.script("upgrade", f"install {moods[0]} {host.binary}")
    host.configure(hook="true", rule={"restart": restart, "watch": "1ms"})
    host.start()
    host.wait(lambda: host.events("replaced") or host.events("healthy"), "the watch is over")
    host.stop()
    assert not host.events("healthy")


def reboot_during_the_watch(host, candidate, **keys):
    """Leaves the service down, and a new daemon that has taken up the watch."""
    leave_ticket(host, "restart", candidate=sha256(candidate))
    host.serve("a 0")
    checked = host.home / "checked"
    checked.touch()
    checked.chmod(0o666)
    health = host.script("health", f"grep -q . {host.cgroup}/cgroup.procs && echo >> {checked}")
    rule = {"restart": host.restart, "health": health, "health_every": "10ms"}
    host.configure(hook="true", rule=rule)
    host.start()
    host.wait(checked.read_text, "a check has passed")
    host.stop()
    stop_service(host)
    checked.write_text("")
    host.configure(hook="true", rule={**rule, **keys})
    host.start()
    return checked


def stop_service(host):
    (host.cgroup / "cgroup.kill").write_text("1")
    wait_until(lambda: not host.pids(), "the service has stopped")


def wait_for_excused_failures(host):
    host.wait(lambda: len(host.events("unhealthy")) >= 3 or host.events("rolled back"),
              "the service was found down")
    assert not host.events("rolled back")


def test_a_service_that_comes_up_late_after_a_reboot_keeps_its_candidate(deployed, moods):
    host = deployed
    reboot_during_the_watch(host, moods[1], watch="100ms")
    wait_for_excused_failures(host)
    host.serve("a 0")
    host.wait_for("healthy")
    host.stop()
    assert sha256(host.binary) == sha256(moods[1]) and sql(host, "SELECT * FROM bars") == []


def test_a_service_that_never_comes_up_after_a_reboot_is_rolled_back(deployed, moods):
    host = deployed
    reboot_during_the_watch(host, moods[1], restart="true", **SOON_GIVEN_UP)
    assert "health command" in host.wait_for("rolled back")
    host.wait_for_state("rolled back")
    host.stop()
    assert sha256(host.binary) == sha256(moods[0])
    assert sql(host, "SELECT candidate_hash FROM bars") == [(sha256(moods[1]),)]


def test_a_failure_counts_once_the_service_has_been_healthy_after_a_reboot(deployed, moods):
    host = deployed
    checked = reboot_during_the_watch(host, moods[1], command_time_limit="1h")
    host.serve("a 0")
    host.wait(checked.read_text, "a check has passed")
    stop_service(host)
    assert "health command" in host.wait_for("rolled back")
    host.stop()


def test_a_crash_counts_while_the_service_comes_up_after_a_reboot(deployed, moods):
    host = deployed
    reboot_during_the_watch(host, moods[1], health="false", command_time_limit="1h")
    wait_for_excused_failures(host)
    if host.events("watch"):
        pytest.skip(host.wait_for("watch"))
    host.serve("a 0")
    host.wait_for("unhealthy", len(host.events("unhealthy")) + 2)
    os.kill(host.pids()[0], signal.SIGSEGV)
    assert "crashed" in host.wait_for("rolled back")
    host.stop()


def test_a_restart_that_needs_the_service_is_tried_again_after_a_reboot(deployed, moods):
    host = deployed
    leave_ticket(host, "restart", candidate=sha256(moods[1]))
    reload = host.script("reload", f"grep -q . {host.cgroup}/cgroup.procs")
    host.configure(hook="true", rule={"restart": reload, "watch": "10ms"})
    host.start()
    wait_for_excused_failures(host)
    host.serve("a 0")
    host.wait_for("healthy")
    host.stop()
    assert sha256(host.binary) == sha256(moods[1])


@pytest.mark.parametrize("owner", [0, NOBODY])
def test_root_restarts_in_no_directory_that_another_user_could_change(deployed, moods, owner):
    host = deployed
    leave_ticket(host, "restart", candidate=sha256(moods[1]))
    directory = host.home / "work"
    directory.mkdir()
    os.chown(directory, owner, owner)
    restart = host.script("where", f"pwd > {host.home}/where.txt")
    host.configure(hook="true", rule={"restart": restart, "directory": directory, "watch": "1ms"})
    host.start()
    host.wait_for("healthy")
    host.stop()
    assert (host.home / "where.txt").read_text().strip() == ("/" if owner else str(directory))


def test_a_file_that_cannot_be_read_just_now_is_still_rolled_back(unprivileged, moods):
    home = unprivileged.home
    binary, candidate = home / "service", home / "candidate"
    for path, program in zip([binary, candidate], moods):
        path.write_bytes(program.read_bytes())
        os.chown(path, home.stat().st_uid, home.stat().st_gid)
    unprivileged("deploy", binary, "--candidate", candidate)
    (home / "conf").write_text("cgroup = none\nround = 1ms")
    once = ["daemon", "--config", "conf", "--once"]
    unprivileged(*once, status=1)
    leave_ticket(SimpleNamespace(home=home, binary=binary), "roll back", ending="rolled back",
                 reason="ill", candidate=sha256(candidate))
    binary.chmod(0)
    assert "cannot be read" in unprivileged(*once, status=1).stderr
    binary.chmod(0o755)
    unprivileged(*once, status=1)
    assert sha256(binary) == sha256(moods[0])
