import subprocess
import sys
import time


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def python(*arguments, **options):
    """A running Python process, whose output is kept as text."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def output_of(*arguments, **options):
    process = python(*arguments, **options)
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output
