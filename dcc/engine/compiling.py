"""Keeping signals out of numba's compiler."""

from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any

from numba.core import event

from dcc._utils.signals import is_main_thread, uninterrupted


class _SignalHold(event.Listener):
    def __init__(self) -> None:
        self._depth, self._held = 0, ExitStack()

    def on_start(self, _: Any) -> None:
        if is_main_thread():
            if not self._depth:
                self._held.enter_context(uninterrupted())
            self._depth += 1

    def on_end(self, _: Any) -> None:
        if is_main_thread():
            self._depth -= 1
            if not self._depth:
                self._held.close()


def compiling_uninterrupted() -> AbstractContextManager[None]:
    """Ctrl-C and SIGTERM wait for a kernel that is being compiled or loaded: LLVM cannot be left halfway."""
    return event.install_listener("numba:compiler_lock", _SignalHold()) if is_main_thread() else nullcontext()
