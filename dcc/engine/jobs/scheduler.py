"""A job's task, as the scheduler knows it."""

import asyncio
import sys
from typing import Any

from dcc._utils.errors import ClusterError
from dcc.engine import workers


def start(coordinator: Any, name: str, client: Any) -> None:
    task = client.submit(workers.guarded(coordinator), pure=False)
    client.publish_dataset(task, name=name, override=True)
    client.run_on_scheduler(_excuse_deaths, task.key)


def whereabouts(name: str, client: Any) -> tuple[str, str | None]:
    """The state "running", "queued" or "lost", and for a lost task the reason."""
    try:
        with workers.scheduler_errors(client):
            task = client.get_dataset(name, default=None)
            # A future that was just fetched says "pending", whatever has become of its task.
            state = task and client.run_on_scheduler(_state, task.key)
    except ClusterError:
        return "lost", "the scheduler no longer answers"
    if state in (None, "memory"):
        return "lost", "the scheduler no longer has it"
    if state == "erred":
        return "lost", repr(task.exception())
    return "running" if state == "processing" else "queued", None


async def _excuse_deaths(key: str, dask_scheduler: Any) -> None:
    """Dask gives up on a task after four of its workers have died, and one expiring batch job can end that many.

    Dask has no setting for a single task, so its count is lowered. The coordinator keeps a count of its own.
    """
    for _ in range(100):
        if task := dask_scheduler.tasks.get(key):
            task.suspicious = -sys.maxsize
            return
        await asyncio.sleep(0.05)


def _state(key: str, dask_scheduler: Any) -> str | None:
    task = dask_scheduler.tasks.get(key)
    return task and task.state
