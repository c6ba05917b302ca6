"""Finding out, before a fit, whether a cluster's workers can do their part."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from dcc._utils.errors import ClusterError, InputError
from dcc._utils.waiting import waiting_for
from dcc.storage.location import Location
from dcc.version import __version__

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
    """Dask meets a lost scheduler with errors of many types, so the scheduler is asked whether it is there."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if client is None or _answers(client):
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
    # Nested, so that it is sent by value and runs where dcc cannot be imported.
    def installed() -> str | None:
        try:
            return getattr(import_module("dcc"), "__version__", None)
        except ImportError:
            return None

    for address, version in client.run(installed, on_error="ignore").items():
        if version != __version__:
            has = f"has dcc {version}" if version else "does not have dcc installed"
            raise InputError(f"The worker at {address} {has}. Install dcc {__version__} on every worker.")


def blind_workers(client: Any, location: Location) -> list[str]:
    """The workers that cannot see `location`."""
    return [address for address, sees in client.run(_sees, location, on_error="ignore").items() if not sees]


def check_visible(client: Any, location: Location, advice: str) -> None:
    if blind := blind_workers(client, location):
        raise InputError(f"The worker at {blind[0]} cannot see {location}. {advice}")


def _sees(location: Location) -> bool:
    try:
        return location.exists()
    except InputError:
        return False
