"""Ending cleanly on SIGTERM, which is how batch schedulers end a job."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any


class Terminated(KeyboardInterrupt):
    """SIGTERM, as an exception that everything handles as it does Ctrl-C."""


@contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """After the clean-up, the process exits. A program that handles SIGTERM itself is left alone."""
    if not is_main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    usual_hook = sys.unraisablehook
    sys.unraisablehook = partial(_resend_if_swallowed, usual_hook)
    signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    except Terminated:
        raise SystemExit(128 + signal.SIGTERM) from None
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        sys.unraisablehook = usual_hook


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C and SIGTERM take effect once the block has ended."""
    arrived: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main_thread() else ()
    # A handler that was not set from Python reads as None, and could not be put back.
    handlers = {number: handler for number in numbers if (handler := signal.getsignal(number)) is not None}
    for number in handlers:
        signal.signal(number, lambda number, _: arrived.append(number))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])


def _terminate(*_: Any) -> None:
    # A second one must not cut the clean-up short.
    signal.signal(signal.SIGTERM, lambda *_: None)
    raise Terminated


def _resend_if_swallowed(usual_hook: Callable[[Any], Any], unraisable: Any) -> None:
    """Python drops an exception that is raised in a finaliser or a C callback, and the work would go on."""
    if unraisable.exc_type is not Terminated:
        usual_hook(unraisable)
        return
    signal.signal(signal.SIGTERM, _terminate)
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGTERM)).start()


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
