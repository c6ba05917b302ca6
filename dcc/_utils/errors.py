"""The error that users are expected to meet."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The data, a path or an option cannot be used. The message says why, and what to change."""


class ExtraDimensionError(InputError):
    """The input has more dimensions than a matrix, and was not told what to do with them."""


class ClusterError(InputError, RuntimeError):
    """The cluster failed under a fit."""


@contextmanager
def unreadable_as(kind: str) -> Iterator[None]:
    """For other libraries' parsers, which meet a damaged file with errors of every type."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"it is truncated, damaged or not {kind} ({type(error).__name__}: {error}).") from error
