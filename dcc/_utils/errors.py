"""The error that users are expected to meet."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The data, a path or an option cannot be used. The message says why, and what to change."""


class ExtraDimensionError(InputError):
    """The input has more dimensions than a matrix, and was not told what to do with them."""


class LogOrMatrixError(InputError):
    """A table could be either."""


class ClusterError(InputError, RuntimeError):
    """The cluster failed under a fit."""


@contextmanager
def unreadable_as(kind: str) -> Iterator[None]:
    """Around another library's parser, which meets a damaged file with errors of many types."""
    try:
        yield
    except (InputError, MemoryError, AttributeError, NotImplementedError, TypeError):
        raise
    except Exception as error:
        raise InputError(f"it is truncated, damaged or not {kind} ({type(error).__name__}: {error}).") from error


@contextmanager
def unexpected_errors() -> Iterator[None]:
    """While an input is read. The file may be sound, and hold something that dcc does not know."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"reading it met an error that dcc did not expect ({type(error).__name__}: {error}). "
            "Open it with its own library and pass the result, or save it in another format."
        ) from error
