import signal

from tests.processes import python

IN_A_FINALISER = """
import signal, time
from dcc._utils.signals import sigterm_as_interrupt

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

with sigterm_as_interrupt():
    Finalised()
    time.sleep(30)
"""
WHILE_COMPILING = """
import signal, sys
from numba.core.compiler_lock import global_compiler_lock
from dcc.engine.compiling import compiling_uninterrupted
from dcc._utils.signals import sigterm_as_interrupt

with sigterm_as_interrupt(), compiling_uninterrupted():
    with global_compiler_lock:
        with global_compiler_lock:
            signal.raise_signal(signal.SIGTERM)
        print("compiled", file=sys.stderr)
    print("went on", file=sys.stderr)
"""


def outcome(program):
    with python("-c", program) as process:
        return process.communicate()[1], process.returncode


def test_sigterm_in_a_finaliser_is_not_lost():
    assert outcome(IN_A_FINALISER) == ("", 128 + signal.SIGTERM)


def test_sigterm_waits_for_a_kernel_that_is_being_compiled():
    assert outcome(WHILE_COMPILING) == ("compiled\n", 128 + signal.SIGTERM)
