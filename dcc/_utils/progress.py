"""Whether someone is watching, and the bars that they see while input is read."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_SHOWS_BARS = ContextVar("shows_bars", default=False)


def wants_progress(asked: bool | None) -> bool:
    """Unless the user says, bars show in terminals and notebooks, and stay out of logs."""
    return (sys.stderr.isatty() or "ipykernel" in sys.modules) if asked is None else bool(asked)


@contextmanager
def showing_bars(asked: bool | None) -> Iterator[None]:
    token = _SHOWS_BARS.set(wants_progress(asked))
    try:
        yield
    finally:
        _SHOWS_BARS.reset(token)


def bar(title: str, total: int | None, unit: str) -> tqdm:
    """Seen only inside `showing_bars`, and only if the work takes a while."""
    return tqdm(
        desc=title, total=total, unit=unit, unit_scale=True, delay=0.5, leave=False, disable=not _SHOWS_BARS.get()
    )
