"""Files that are deployed and rolled back together."""
import contextlib
import hashlib
import os
import shutil
import signal
import sqlite3
import time

import pytest

from deploy_support import NO_PACKAGE_MANAGER, Site
from fault_injection import NEEDS_SPACE, at, disk_full_from, race, run_traced, steps_of
from harness import SANITIZED


class Pair:
    """A program and its library, in two folders."""

    def __init__(self, perfsmith, builds):
        self.perfsmith, self.builds = perfsmith, builds
        self.app = Site(perfsmith, builds)
        self.library = Site(perfsmith, builds, name="library", folder="lib")
        self.library.install("upgrade")
        self.folders = [self.app.folder, self.library.folder, self.app.state]

    def deploy_words(self, for_app="first", for_library="second"):
        return ["deploy", self.app.path, self.library.path,
                "--candidate", self.builds[for_app], "--candidate", self.builds[for_library]]

    def deploy(self, *words, **options):
        return self.perfsmith(*self.deploy_words(*words), env=NO_PACKAGE_MANAGER, **options)

    def holds(self):
        return self.app.holds(), self.library.holds()

    def strays(self):
        return self.app.strays() + self.library.strays()

    def save(self):
        shutil.rmtree(self.perfsmith.home / "saved", ignore_errors=True)
        for folder in self.folders:
            if folder.exists():
                shutil.copytree(folder, self.perfsmith.home / "saved" / folder.name)

    def restore(self):
        for folder in self.folders:
            shutil.rmtree(folder, ignore_errors=True)
            if (saved := self.perfsmith.home / "saved" / folder.name).exists():
                shutil.copytree(saved, folder)


ORIGINALS = ("original", "upgrade")
DEPLOYED = ("first", "second")
REDEPLOYED = ("second", "first")


@pytest.fixture
def pair(perfsmith, builds):
    return Pair(perfsmith, builds)


def test_a_rollback_of_any_member_restores_the_set(pair):
    pair.deploy()
    app, library = pair.perfsmith.json("status")["binaries"]
    assert pair.holds() == DEPLOYED and app["set"] == library["set"] is not None
    assert f"with      {pair.library.path}" in pair.perfsmith("status").stdout
    assert pair.library.rollback().stdout.count("Restored") == 2
    assert (pair.holds(), pair.app.states(), pair.app.kept()) == (ORIGINALS, [], [])


def test_one_unfit_member_stops_the_set(pair):
    assert "same as the original" in pair.deploy("first", "upgrade", status=1).stderr
    twice = pair.deploy_words()
    twice[2] = pair.app.path
    assert "named twice" in pair.perfsmith(*twice, status=2).stderr
    assert "one --candidate for each" in pair.perfsmith(*twice[:-2], status=2).stderr
    assert (pair.holds(), pair.app.states(), pair.app.kept()) == (ORIGINALS, [], [])


def test_a_damaged_original_stops_the_rollback_of_the_set(pair):
    pair.deploy()
    for kept in (pair.app.state / "originals").iterdir():
        if pair.app.word_in(kept) == "upgrade":
            kept.unlink()
    pair.app.rollback(status=1)
    assert pair.holds() == DEPLOYED


def test_a_member_that_someone_replaced_stays_theirs(pair):
    pair.deploy()
    pair.library.install("newer")
    assert "left as it is" in pair.app.rollback().stderr
    assert pair.holds() == ("original", "newer")


def test_a_file_leaves_its_set_when_deployed_over_and_joins_one_while_in_place(pair):
    pair.deploy()
    pair.library.deploy("newer")
    pair.app.rollback()
    assert pair.holds() == ("original", "newer")
    pair.deploy("first", "newer")
    pair.app.rollback()
    assert pair.holds() == ORIGINALS


def kill_at_exchange(pair, words, number):
    run_traced(pair, words, [f"renameat2:signal=KILL:when={number}"])


def step_from_exchange(pair, distance):
    """The step of a deployment that is so far from its first exchange."""
    pair.save()
    steps = steps_of(pair, pair.deploy_words())
    pair.restore()
    return steps[[name for name, _ in steps].index("renameat2") + distance]


def prepare(pair, operation):
    """The command, what the files hold if it fails, and what if it succeeds."""
    rollback = ["rollback", pair.app.path]
    if operation == "deploy":
        return pair.deploy_words(), ORIGINALS, DEPLOYED
    if operation == "undo half a deployment":
        kill_at_exchange(pair, pair.deploy_words(), 2)
        assert pair.holds() == ("first", "upgrade")
        return ["status"], ORIGINALS, ORIGINALS
    if operation == "complete a deployment":
        run_traced(pair, pair.deploy_words(), [at(step_from_exchange(pair, 2), "signal=KILL")])
        assert len(pair.strays()) == 2
        return ["status"], DEPLOYED, DEPLOYED
    pair.deploy()
    if operation == "redeploy":
        return pair.deploy_words(*REDEPLOYED), DEPLOYED, REDEPLOYED
    if operation == "rollback":
        return rollback, DEPLOYED, ORIGINALS
    kill_at_exchange(pair, rollback, 2)
    assert pair.holds() == ("original", "second")
    return ["status"], DEPLOYED, DEPLOYED


OPERATIONS = ["deploy", "redeploy", "rollback", "undo half a deployment", "undo half a rollback",
              "complete a deployment"]


def each_step(pair, words, calls):
    pair.save()
    steps = [step for step in steps_of(pair, words) if step[0] in calls]
    assert len(steps) >= 4
    for step in steps[::9] if SANITIZED else steps:
        pair.restore()
        yield step


def check_recovery(pair, outcomes, step):
    states = pair.app.states()
    assert pair.holds() in outcomes and pair.strays() == [], step
    assert states == ([] if pair.holds() == ORIGINALS else ["deployed"] * 2), step
    if states:
        pair.library.rollback()
        assert pair.holds() == ORIGINALS, step


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_kill_at_every_step_leaves_all_or_none(pair, operation):
    words, *outcomes = prepare(pair, operation)
    # Only these change what a later run can see.
    changes_names = ["mkdir", "linkat", "renameat", "renameat2", "unlink", "unlinkat"]
    for step in each_step(pair, words, changes_names):
        assert run_traced(pair, words, [at(step, "signal=KILL")])[1] == -signal.SIGKILL
        check_recovery(pair, outcomes, step)


@pytest.mark.parametrize("operation", ["deploy", "rollback", "undo half a deployment"])
def test_a_disk_that_fills_at_every_step_leaves_all_or_none(pair, operation):
    words, *outcomes = prepare(pair, operation)
    for step in each_step(pair, words, NEEDS_SPACE):
        message, status = run_traced(pair, words, disk_full_from(step))
        assert "No space left on device" in message and status in (0, 1), step
        expected = outcomes[status == 0]
        assert words == ["status"] or pair.holds() == expected, step
        check_recovery(pair, [expected], step)


def test_a_member_replaced_just_before_the_exchange_undoes_the_others(pair):
    last_step = step_from_exchange(pair, -1)
    message, status = race(pair, pair.deploy_words(),
                           [(last_step, lambda: pair.library.install("newer"))])
    assert status == 1 and "their file stays" in message
    assert (pair.holds(), pair.strays(), pair.app.states()) == (("original", "newer"), [], [])


def test_a_set_whose_folder_moved_while_it_was_half_deployed(pair):
    kill_at_exchange(pair, pair.deploy_words(), 2)
    pair.app.folder.rename(pair.perfsmith.home / "elsewhere")
    pair.app.folder.symlink_to("elsewhere")
    assert (pair.app.states(), pair.holds(), pair.strays()) == ([], ORIGINALS, [])
    pair.deploy()
    pair.library.folder.rename(pair.perfsmith.home / "lib64")
    pair.library.folder.symlink_to("lib64")
    pair.app.rollback()
    assert (pair.holds(), pair.app.kept()) == (ORIGINALS, [])


def store_attempts(perfsmith, members, check_state="checked", set_key=None):
    """Accepted attempts for (site, word) pairs, as `optimize` would have stored them."""
    perfsmith("import", "-", input="main 1\n")
    store = perfsmith.home / "store"
    (store / "blobs").mkdir(0o700, exist_ok=True)
    with contextlib.closing(sqlite3.connect(store / "catalog.sqlite")) as catalog, catalog:
        for site, word in members:
            content = site.builds[word].read_bytes()
            candidate = hashlib.sha256(content).hexdigest()
            original = hashlib.sha256(site.path.read_bytes()).hexdigest()
            (store / "blobs" / candidate).write_bytes(content)
            catalog.execute("INSERT INTO blobs VALUES (?, ?, 0, 1)", (candidate, len(content)))
            catalog.execute(
                "INSERT INTO attempts (time_ns, host, uid, path, original_hash, candidate_hash,"
                " verdict, profile_id, check_state, set_key)"
                " VALUES (?, 'h', ?, ?, ?, ?, 'accepted', 0, ?, ?)",
                (time.time_ns(), os.geteuid(), str(site.path), original, candidate, check_state,
                 set_key))
            catalog.execute("INSERT INTO attempt_evidence (id) VALUES (last_insert_rowid())")


def test_naming_one_file_deploys_all_that_were_accepted_with_it(pair):
    store_attempts(pair.perfsmith, [(pair.app, "first"), (pair.library, "second")], set_key="k")
    elsewhere = Site(pair.perfsmith, pair.builds, folder="elsewhere")
    assert "accepted together" in pair.perfsmith("deploy", elsewhere.path, status=1).stderr
    assert pair.perfsmith("deploy", pair.library.path).stdout.count("Deployed") == 2
    assert pair.holds() == DEPLOYED
    assert [row["checked"] for row in pair.perfsmith.json("status")["binaries"]] == [True, True]
    pair.app.rollback()
    assert pair.holds() == ORIGINALS


@pytest.mark.parametrize("check_state", [None, "unchecked"])
def test_a_candidate_that_was_never_checked_leaves_the_store_only_on_request(site, check_state):
    perfsmith = site.perfsmith
    store_attempts(perfsmith, [(site, "first")], check_state)
    for words in [["deploy", site.path], ["deploy", site.path, "--attempt", 1],
                  ["attempts", 1, "--output", "out"]]:
        assert "pass --unchecked" in perfsmith(*words, status=1).stderr
    assert site.holds() == "original" and not (perfsmith.home / "out").exists()
    perfsmith("attempts", 1, "--output", "out", "--unchecked")
    perfsmith("deploy", site.path, "--unchecked")
    assert site.holds() == site.word_in(perfsmith.home / "out") == "first"
    assert "NEVER CHECKED" in perfsmith("status").stdout


def test_status_gives_the_attempt_its_number_in_a_store_that_was_copied_to(pair):
    perfsmith = pair.perfsmith
    store_attempts(perfsmith, [(pair.library, "second")])
    (perfsmith.home / "store").rename(perfsmith.home / "fleet")
    store_attempts(perfsmith, [(pair.app, "first")])
    perfsmith("deploy", pair.app.path)
    perfsmith("store", "copy", "store", "fleet")
    assert [perfsmith.json("status", "--store", store)["binaries"][0]["attempt_id"]
            for store in ["store", "fleet"]] == [1, 2]
