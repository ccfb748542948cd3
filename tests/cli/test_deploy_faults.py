"""A kill, a full disk or a rival at every step, all brought about from outside by strace."""
import collections
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import SANITIZED, tool, wait_until

NEEDS_SPACE = ["mkdir", "mkdirat", "openat", "write", "sendfile", "fsync", "linkat", "renameat",
               "renameat2", "fchown", "fsetxattr"]
CHANGES_DISK = NEEDS_SPACE + ["unlink", "unlinkat", "fchmod", "utimensat"]


def traced(site, words, injections=()):
    log = site.perfsmith.home / "trace"
    log.unlink(missing_ok=True)
    command = [tool("strace"), "-qq", "-o", log, "-e", "trace=?" + ",?".join(CHANGES_DISK),
               *(f"--inject={injection}" for injection in injections), site.perfsmith.program,
               *words]
    # LeakSanitizer cannot work in a traced process.
    env = {**site.perfsmith.env, "ASAN_OPTIONS": "exitcode=99:detect_leaks=0"}
    return subprocess.Popen(command, env=env, text=True, stdout=subprocess.DEVNULL,
                            stderr=subprocess.PIPE, start_new_session=True)


def run_traced(site, words, injections=()):
    process = traced(site, words, injections)
    return process.communicate()[1], process.returncode


def steps_of(site, words):
    """Each call that changes the disk, as its name and how often each name has come so far."""
    assert run_traced(site, words)[1] == 0
    counts = collections.Counter()
    steps = []
    for line in (site.perfsmith.home / "trace").read_text().splitlines():
        name = line.split("(")[0]
        counts[name] += 1
        only_reads = name == "openat" and not re.search("O_TMPFILE|O_CREAT", line)
        if not only_reads and not re.match(r"write\([12],", line):
            steps.append((name, counts.copy()))
    return steps


def at(step, action):
    name, counts = step
    return f"{name}:{action}:when={counts[name]}"


def step_after_exchange(site, words):
    steps = steps_of(site, words)
    return steps[[name for name, _ in steps].index("renameat2") + 1]


def reset(site, deployed=None):
    shutil.rmtree(site.state, ignore_errors=True)
    site.install("original")
    if deployed:
        site.deploy(deployed)


class Scene:
    """The files before an operation, which can be set up again quickly."""

    def __init__(self, site, words, outcomes):
        self.site, self.words, self.outcomes = site, words, outcomes
        self.saved = site.perfsmith.home / "saved"
        for folder in filter(os.path.exists, [site.folder, site.state]):
            shutil.copytree(folder, self.saved / folder.name)

    def restore(self):
        for folder in [self.site.folder, self.site.state]:
            shutil.rmtree(folder, ignore_errors=True)
            if (self.saved / folder.name).exists():
                shutil.copytree(self.saved / folder.name, folder)

    def steps(self):
        steps = steps_of(self.site, self.words)
        assert len(steps) >= 4
        # The plain build tries every step; a sanitized one starts too slowly for that.
        return steps[::4] if SANITIZED else steps

    def check_recovery(self, step):
        site = self.site
        assert site.holds() in self.outcomes, step
        states = site.states()
        assert site.holds() in self.outcomes and site.strays() == [], step
        if site.holds() == "upgrade":
            assert "deployed" not in states, step
        elif site.holds() == "original":
            assert states == [], step
        else:
            assert states == ["deployed"], step
            site.rollback()
            assert site.holds() == "original", step


def interrupted(site, deployed, words):
    """Leaves `words` killed just after its exchange."""
    reset(site, deployed)
    step = step_after_exchange(site, words)
    reset(site, deployed)
    run_traced(site, words, [at(step, "signal=KILL")])
    assert len(site.strays()) == 1


def make_scene(site, operation):
    rollback = ["rollback", site.path]
    if operation == "deploy":
        return Scene(site, site.deploy_words("first"), ["original", "first"])
    if operation == "redeploy":
        site.deploy("first")
        return Scene(site, site.deploy_words("second"), ["first", "second"])
    if operation == "rollback":
        site.deploy("first")
        return Scene(site, rollback, ["first", "original"])
    if operation == "recover a rollback":
        interrupted(site, "first", rollback)
        return Scene(site, ["status"], ["original"])
    interrupted(site, None, site.deploy_words("first"))
    if operation == "recover a deployment":
        return Scene(site, ["status"], ["first"])
    # As if the exchange had displaced an upgrade, and the kill had come before the swap back.
    shutil.copy(site.builds["upgrade"], site.strays()[0])
    scene = Scene(site, ["status"], ["first", "upgrade"])
    site.states()
    assert site.holds() == "upgrade"
    scene.restore()
    return scene


OPERATIONS = ["deploy", "redeploy", "rollback", "recover a deployment", "recover a rollback",
              "recover a race"]


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_kill_at_every_step(site, operation):
    scene = make_scene(site, operation)
    for step in scene.steps():
        scene.restore()
        assert run_traced(site, scene.words, [at(step, "signal=KILL")])[1] == -signal.SIGKILL
        scene.check_recovery(step)
        assert operation != "recover a race" or site.holds() == "upgrade"


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_disk_that_fills_at_every_step(site, operation):
    scene = make_scene(site, operation)
    for step in (step for step in scene.steps() if step[0] in NEEDS_SPACE):
        name, counts = step
        # It stays full, but files can still be opened and messages written.
        staying = [f"{other}:error=ENOSPC:when={counts[other] + (other != name)}+"
                   for other in ["sendfile", "fsync", "linkat"]]
        first = [] if name in ["sendfile", "fsync", "linkat"] else [at(step, "error=ENOSPC")]
        scene.restore()
        message, status = run_traced(site, scene.words, first + staying)
        assert "No space left on device" in message and status in (0, 1), step
        if "recover" not in operation:
            assert site.holds() == scene.outcomes[status == 0], step
        scene.check_recovery(step)
        assert operation != "recover a race" or site.holds() == "upgrade"


def race(site, words, moves):
    """Stops the run after each of the given steps, and lets a rival move there."""
    process = traced(site, words, [at(step, "signal=STOP") for step, _ in moves])
    log = site.perfsmith.home / "trace"
    for count, (_, move) in enumerate(moves, 1):
        wait_until(lambda: log.exists() and log.read_text().count("stopped by SIGSTOP") == count,
                   "it has stopped")
        move()
        os.killpg(process.pid, signal.SIGCONT)
    return process.communicate()[1], process.returncode


def step_before_exchange(site, deployed, words):
    reset(site, deployed)
    steps = steps_of(site, words)
    reset(site, deployed)
    return steps[[name for name, _ in steps].index("renameat2") - 1]


@pytest.mark.parametrize("deployed, action", [(None, "deploy"), ("first", "deploy"),
                                              ("first", "rollback")])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_file_replaced_just_before_the_exchange_stays(site, deployed, action, in_place):
    def upgrade():
        shutil.copy(site.builds["upgrade"], site.path) if in_place else site.install("upgrade")

    words = site.deploy_words("second") if action == "deploy" else ["rollback", site.path]
    message, status = race(site, words, [(step_before_exchange(site, deployed, words), upgrade)])
    assert status == 1 and "their file stays" in message
    assert (site.holds(), site.strays()) == ("upgrade", [])
    assert site.states() == (["replaced"] if deployed else [])


def test_a_mode_changed_just_before_the_exchange_stays(site):
    words = site.deploy_words("first")
    step = step_before_exchange(site, None, words)
    assert race(site, words, [(step, lambda: site.path.chmod(0o700))])[1] == 1
    assert (site.holds(), site.path.stat().st_mode & 0o777) == ("original", 0o700)


def test_of_two_rivals_the_later_stays_and_neither_is_lost(site):
    words = site.deploy_words("first")
    moves = [(step_before_exchange(site, None, words), lambda: site.install("upgrade")),
             (("renameat2", {"renameat2": 1}), lambda: site.install("newer"))]
    message, status = race(site, words, moves)
    (stray,) = site.strays()
    assert (status, site.holds(), site.word_in(stray)) == (1, "newer", "upgrade")
    assert stray.name in message
