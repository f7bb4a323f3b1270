"""A terminal shows a spinner during compilation, and a log gets one line."""

import os
import pty
import subprocess
import sys
from subprocess import PIPE

from tests.synthetic import ROOT

PROGRAM = """
import sys
from mstrack import cli
from mstrack.cli.terminal import show_progress
from mstrack.jit.monitor import report_compilation
from mstrack.jit.target import EntryDispatcher

@cli.app.command()
def compile_twice():
    value = EntryDispatcher(lambda: 1)()
    with show_progress(1), report_compilation():
        print(value, sys.stdin.read(), sep="")

cli.main()
"""
COMMAND = sys.executable, "-c", PROGRAM, "compile-twice"


def test_a_log_gets_one_line():
    result = subprocess.run(COMMAND, cwd=ROOT, input="", capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr.count("\n")) == ("1\n", 1)
    assert result.stderr.startswith("First run: compiling")


def test_a_terminal_gets_a_spinner_even_beside_a_progress_bar():
    master, slave = pty.openpty()
    environment, screen = os.environ | {"TERM": "xterm"}, b""
    with (
        os.fdopen(master, "rb", buffering=0) as terminal,
        subprocess.Popen(COMMAND, cwd=ROOT, env=environment, stdin=PIPE, stdout=PIPE, stderr=slave) as process,
    ):
        os.close(slave)
        while b"Compiling function 2" not in screen and len(screen) < 20_000:  # the bar is redrawn continuously
            screen += terminal.read(4096)
        assert process.communicate()[0] == b"1\n"
    assert screen.count(b"First run") == 1
    assert b"Compiling function 1" in screen
    assert b"Compiling function 2" in screen
