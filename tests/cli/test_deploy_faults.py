"""A kill, a full disk or a rival at every step of deploying and rolling back one file."""
import os
import shutil
import signal

import pytest

from fault_injection import NEEDS_SPACE, at, disk_full_from, race, run_traced, steps_of
from harness import SANITIZED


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
        scene.restore()
        message, status = run_traced(site, scene.words, disk_full_from(step))
        assert "No space left on device" in message and status in (0, 1), step
        if "recover" not in operation:
            assert site.holds() == scene.outcomes[status == 0], step
        scene.check_recovery(step)
        assert operation != "recover a race" or site.holds() == "upgrade"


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
