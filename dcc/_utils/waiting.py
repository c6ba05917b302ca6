"""Saying what a long wait is for."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE_SECONDS = 5.0


def say_waiting_for(what: str) -> None:
    """A warning of the `dcc` logger reaches standard error even where logging was never set up."""
    logging.getLogger("dcc").warning("Waiting for %s.", what)


@contextmanager
def waiting_for(what: str) -> Iterator[None]:
    timer = threading.Timer(PATIENCE_SECONDS, say_waiting_for, [what])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
