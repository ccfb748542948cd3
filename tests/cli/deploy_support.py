"""An installed program, and other builds of it to deploy."""
import shutil

import pytest

from harness import build

WORDS = ("original", "first", "second", "upgrade", "newer")
# Asking one whether it owns a file would take longer than all the rest of a deployment.
NO_PACKAGE_MANAGER = {"PATH": "/nonexistent"}


@pytest.fixture(scope="session")
def builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    return {word: build(folder / word, "greeter.c", f'-DWORD="{word}"') for word in WORDS}


class Site:
    def __init__(self, perfsmith, builds, name="app", folder="bin"):
        self.perfsmith = perfsmith
        self.builds = builds
        self.folder = perfsmith.home / folder
        self.path = self.folder / name
        self.state = perfsmith.home / "state"
        self.folder.mkdir(exist_ok=True)
        self.install("original")

    def install(self, word):
        """Replaces the file as a package manager does."""
        shutil.copy(self.builds[word], self.folder / "incoming")
        (self.folder / "incoming").rename(self.path)

    def word_in(self, path):
        content = path.read_bytes()
        return next((word for word in WORDS if self.builds[word].read_bytes() == content), None)

    def holds(self):
        return self.word_in(self.path)

    def kept(self):
        return sorted(self.word_in(path) for path in (self.state / "originals").glob("*"))

    def strays(self):
        return [path for path in self.folder.iterdir() if path != self.path]

    def deploy_words(self, word):
        return ["deploy", self.path, "--candidate", self.builds[word]]

    def deploy(self, word, **options):
        return self.perfsmith(*self.deploy_words(word), env=NO_PACKAGE_MANAGER, **options)

    def rollback(self, *arguments, **options):
        return self.perfsmith("rollback", self.path, *arguments, **options)

    def states(self):
        return [row["state"] for row in self.perfsmith.json("status")["binaries"]]


@pytest.fixture
def site(perfsmith, builds):
    return Site(perfsmith, builds)
