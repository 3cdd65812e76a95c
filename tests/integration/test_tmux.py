"""wattrun watch in a real terminal emulator, on a server of the test's own."""

import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from support import WATTRUN, require
from support.jobs import finish, sh, text_of, until_file, wait_for
from support.machine import Machine
from support.records import Record
from support.stories import HOSTILE, tell

LIVE = {"status": None, "boot_id": "another"}


class Terminal:
    def __init__(self):
        self._command = [require("tmux"), "-u", "-f", "/dev/null", "-S", "tmux.socket"]
        self.tmux("new-session", "-d", "-x", 100, "-y", 30, "bash --norc --noprofile")
        self.type("PS1='ready> '; stty -g > before")
        wait_for(lambda: text_of("before"))

    def tmux(self, *arguments):
        return subprocess.check_output([*self._command, *map(str, arguments)], encoding="utf-8")

    def type(self, line):
        self.tmux("send-keys", "-l", line + "\n")

    def watch(self, *arguments, env=None):
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        command = ["sh", "-c", 'echo $$ > pid; exec "$@"', "-", "env", *variables, WATTRUN, "watch", *arguments]
        Path("watch.sh").write_text("exec " + shlex.join([*command, "--interval", "0.1"]))
        self.type("sh watch.sh")
        wait_for(lambda: self.modes() == WATCHING, "the alternate screen")

    def text(self):
        return self.tmux("capture-pane", "-p")

    def modes(self):
        return self.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}").strip()

    def wait_for_text(self, *parts):
        return wait_for(lambda: all(part in (text := self.text()) for part in parts) and text, parts)

    def assert_restored(self):
        """The shell puts its own modes back after a signal, so the screen's are the test there."""
        wait_for(lambda: self.modes() == USUAL, "the usual screen")
        wait_for(lambda: self.text().rstrip().endswith("ready>"), "the prompt")
        self.type("stty -g > after")
        assert wait_for(lambda: text_of("after")) == text_of("before")


WATCHING, USUAL = "1 0 0", "0 1 1"


@pytest.fixture
def terminal():
    made = Terminal()
    yield made
    made.tmux("kill-server")


def live_record(name="trial"):
    record = Record().attempt(name=name)
    return tell(record, 30, lambda second: {"gpu0": 100 + 10 * second, "cpu0": 10, "cpus": 4}, **LIVE)


def test_it_follows_a_run_to_its_end(terminal, family):
    with Machine(cards=1) as machine:
        job = family.start("--name", "a", "--", *sh(until_file("done")), env=machine.env)
        wait_for(lambda: list(Path().glob("checkpoints/a/*/wattrun/attempt-0/journal-*")))
        terminal.watch("a")
        terminal.wait_for_text("a  running", "measured power", "80%", "4.00 GiB", "█")
        Path("done").touch()
        finish(job)
    terminal.wait_for_text("a  succeeded")
    terminal.assert_restored()


def test_it_shows_this_machine(terminal):
    with Machine(cards=2, sockets=1) as machine:
        terminal.watch(env=machine.env)
        terminal.wait_for_text("GPU 0", "GPU 1", "measured power")
        terminal.tmux("send-keys", "q")
        terminal.assert_restored()


def test_it_is_drawn_afresh_at_each_size(terminal):
    live_record()
    terminal.watch("trial")
    first = terminal.wait_for_text("trial  running", "GPU 0")
    for columns, rows in [(20, 6), (3, 2), (200, 50), (45, 12)]:
        terminal.tmux("resize-window", "-x", columns, "-y", rows)
        wait_for(lambda: terminal.text().startswith("t"), "the heading on the first line")
        if columns > 40:
            terminal.wait_for_text("trial  running", "400 W")
    terminal.tmux("resize-window", "-x", 100, "-y", 30)
    wait_for(lambda: terminal.text() == first, "the first screen again")


@pytest.mark.parametrize("ending", ["q", "C-c", "C-z", signal.SIGTERM, signal.SIGHUP])
def test_the_terminal_is_given_back(terminal, ending):
    live_record()
    terminal.watch("trial")
    if isinstance(ending, str):
        terminal.tmux("send-keys", ending)
    else:
        os.kill(int(text_of("pid")), ending)
    terminal.assert_restored()
    if ending == "C-z":
        terminal.type("fg")
        wait_for(lambda: terminal.modes() == WATCHING, "the alternate screen again")
        terminal.wait_for_text("trial  running")
        terminal.tmux("send-keys", "q")
        wait_for(lambda: terminal.modes() == USUAL, "the usual screen again")


def test_users_text_does_not_drive_the_terminal(terminal):
    live_record("\x1b]2;taken\x07" + HOSTILE[-16:])
    terminal.watch("trial")
    terminal.wait_for_text("\\x1b]2;taken\\x07", "\\x1b[2J")
    assert "taken" not in terminal.tmux("display-message", "-p", "#{pane_title}")
