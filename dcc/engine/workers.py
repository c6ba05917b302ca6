"""Whether a cluster has workers, and whether they have this dcc."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from dcc._utils.errors import ClusterError, InputError
from dcc._utils.waiting import waiting_for
from dcc.version import __version__, source_checksum

_SECONDS_BETWEEN_POLLS = 0.2
_SECONDS_TO_ANSWER = 10
FIRST_WORKER = "a worker, since the cluster has none. Start one, or let an adaptive cluster scale up"


def wait_for_any(client: Any) -> dict[str, int]:
    """The workers' numbers of threads, by address, once there is a worker."""
    if threads := client.nthreads():
        return threads
    # An adaptive cluster starts a worker only when a task needs one.
    demand = client.submit(int, pure=False)
    with waiting_for(FIRST_WORKER):
        while not (threads := client.nthreads()):
            time.sleep(_SECONDS_BETWEEN_POLLS)
    demand.release()
    return threads


@contextmanager
def scheduler_errors(client: Any) -> Iterator[None]:
    """Dask meets a lost scheduler with errors of many types, so the scheduler is asked whether it is there.

    So it does a worker that joined without this dcc.
    """
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if client is None:
            raise
        if _answers(client):
            check_versions(client)
            raise
        raise ClusterError(
            "The connection to the Dask scheduler was lost. Start the cluster again. "
            "A fit with a checkpoint then resumes (--resume)."
        ) from error


def _answers(client: Any) -> bool:
    if client.status != "running":
        return False
    try:
        client.sync(client.scheduler.ncores, callback_timeout=_SECONDS_TO_ANSWER)
    except Exception:
        return False
    return True


def check_versions(client: Any) -> None:
    for address, fault in client.run(_version_check(), on_error="ignore").items():
        if fault:
            raise ClusterError(f"The worker at {address} {fault}")


def guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    """As a task that runs only on a worker with this very dcc. Every task that computes is submitted so."""
    find_fault = _version_check()

    def task(*arguments: Any) -> Any:
        if fault := find_fault():
            raise ImportError(f"A worker {fault}")
        return function(*arguments)

    task.__name__ = getattr(function, "__name__", "dcc").lstrip("_")
    return task


def _version_check() -> Callable[[], str | None]:
    """Nested functions are sent by value, so they run where dcc is another, or cannot be imported."""
    version, checksum = __version__, source_checksum()

    def find_fault() -> str | None:
        try:
            dcc: Any = import_module("dcc")
        except ImportError:
            dcc = None
        if (installed := getattr(dcc, "__version__", None)) != version:
            has = f"has dcc {installed}" if installed else "does not have dcc installed"
            return f"{has}. Install dcc {version} on every worker."
        if getattr(dcc.version, "source_checksum", str)() != checksum:
            return f"has dcc {version} from another commit. Install the same one everywhere, and restart the workers."
        return None

    return find_fault
