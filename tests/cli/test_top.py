"""perfsmith top, on a pseudo-terminal."""
import contextlib
import os
import pty
import select
import signal
import termios

import pytest

from harness import build, wait_until
from test_record import pytestmark, samples  # noqa: F401

ENTER_SCREEN, LEAVE_SCREEN = "\033[?1049h", "\033[?7h\033[?25h\033[?1049l"


@pytest.fixture(scope="module")
def spin(tmp_path_factory):
    return build(tmp_path_factory.mktemp("spin") / "spin", "spin.c")


class Screen:
    def __init__(self, fd):
        self.fd = fd
        self.text = ""

    def read(self):
        while select.select([self.fd], [], [], 0)[0]:
            self.text += os.read(self.fd, 1 << 16).decode(errors="replace")
        return self.text

    def expect(self, words, keys=""):
        start = len(self.read())
        os.write(self.fd, keys.encode())
        wait_until(lambda: words in self.read()[start:], f"the screen has {words!r}", 30)


@contextlib.contextmanager
def on_terminal(perfsmith, *arguments):
    """Checks at the end that the terminal is as it was."""
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)
    screen = Screen(ours)
    with perfsmith.start("top", "--interval", "100ms", *arguments, stdin=theirs, stdout=theirs,
                         stderr=theirs) as top:
        try:
            yield top, screen
            wait_until(lambda: screen.read() and top.poll() is not None, "top has ended", 30)
        finally:
            top.terminate()
    assert termios.tcgetattr(theirs) == before
    assert screen.read().count(ENTER_SCREEN) == screen.text.count(LEAVE_SCREEN) == 1
    os.close(ours)
    os.close(theirs)


def test_the_keys_show_callers_code_and_binaries_and_save(perfsmith, spin):
    with on_terminal(perfsmith, "--", spin, "main", 60000) as (top, screen):
        screen.expect("leaf\033[0m")
        screen.expect("over the last 0.3 s")
        screen.expect("callers of leaf", " \n")
        assert "in_main" in screen.read().rpartition("callers of leaf")[2]
        screen.expect("Function", "\033[D")
        screen.expect("mov", "a")
        screen.expect("Binary\033[0m", "b")
        screen.expect("Saved", "s")
        screen.expect(LEAVE_SCREEN, "q")
    assert top.returncode == 0
    assert "perfsmith report store:1" in screen.text.partition(LEAVE_SCREEN)[2]
    assert samples(perfsmith, source="store:1").most_common(1)[0][0] == "leaf"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_terminal_as_it_was(perfsmith, spin, ending):
    with on_terminal(perfsmith, "--", spin, "main", 60000) as (top, screen):
        screen.expect("leaf")
        top.send_signal(ending)


def test_output_and_errors_appear_once_the_screen_is_back(perfsmith):
    for command, words, status in [(["sh", "-c", "echo hello; exit 7"], "hello", 7),
                                   (["./missing"], "missing", 125)]:
        with on_terminal(perfsmith, "--", *command) as (top, screen):
            pass
        assert words in screen.text.partition(LEAVE_SCREEN)[2] and top.returncode == status


def test_without_a_terminal_it_prints_tables_and_saves_at_the_end(perfsmith, spin):
    done = perfsmith("top", "--interval", "100ms", "-o", "r.pprof", "--", spin, "main", 300)
    assert done.stdout.count("leaf") >= 2 and "\033" not in done.stdout
    assert samples(perfsmith)["leaf"] > 15
