import multiprocessing
import os
import signal
import subprocess
import sys
import time

import pytest

from tf1rl.system import signals

pytestmark = pytest.mark.skipif(os.name != "posix", reason="forks")


def handlers():
    return [signal.getsignal(number) for number in signals.STOP_SIGNALS]


def test_a_fork_that_is_terminated_at_once_ends():
    before = handlers()
    with signals.left_to_others(), signals.handled_by(lambda number, frame: None):
        for _ in range(10):
            (child := multiprocessing.get_context("fork").Process(target=time.sleep, args=[5])).start()
            child.terminate()
            child.join()
            assert child.exitcode == -signal.SIGTERM
        signal.raise_signal(signal.SIGTERM)  # which would end the tests
    assert handlers() == before
    assert not signal.pthread_sigmask(signal.SIG_BLOCK, [])


@pytest.mark.parametrize("options", [{}, {"preexec_fn": int}])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_program_obeys_what_its_parent_does_not(number, options):
    with signals.left_to_others(), subprocess.Popen(["sleep", "5"], **options) as program:
        program.send_signal(number)
    assert program.returncode == -number


def test_ctrl_break_is_among_the_signals_where_there_is_one():
    program = """
import signal
signal.SIGBREAK = signal.SIGUSR1
from tf1rl.system import signals
with signals.left_to_others():
    signal.raise_signal(signal.SIGBREAK)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
