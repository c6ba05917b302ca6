"""Fits whose coordinator runs on the cluster, so that they outlive the client.

A scheduler forgets and a task cannot be interrupted, so a job's status, checkpoint and cancel flag are
files, in a folder beside its output.
"""

import hashlib
import json
import time
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd
from distributed import get_worker, worker_client
from sklearn.base import clone

from dcc.engine import checkpoints, workers
from dcc.engine.loop import Report
from dcc.engine.progress import progress_bar
from dcc.engine.session import chosen_client, staged
from dcc.errors import InputError
from dcc.matrix import opening
from dcc.matrix.matrix import Matrix
from dcc.models.base import Model, Where
from dcc.models.loading import load
from dcc.storage.location import Location, PathLike
from dcc.storage.stores import FORMAT_VERSION, check_output, check_version, write_errors

_SECONDS_BETWEEN_POLLS = 0.5
_ACTIVE = ("queued", "running")


@dataclass(frozen=True)
class Status:
    """`state` is "queued", "running", "finished", "failed", "cancelled", or "lost" if the cluster forgot it."""

    state: str
    model: str
    stage: str = ""
    fraction: float = 0.0
    objective: float | None = None
    error: str | None = None
    is_input_error: bool = False


class Job:
    """A fit that runs on a cluster. Get one from `dcc.submit` or `dcc.attach`."""

    def __init__(self, output: Location, client: Any) -> None:
        self._output, self._client = output, client
        self._folder = replace(output, url=f"{output.url}.job")
        self._name = f"dcc-job-{hashlib.sha256(repr(output).encode()).hexdigest()[:16]}"

    def status(self) -> Status:
        """Where the job stands now."""
        if self._read().state in _ACTIVE and self._client is not None:
            task = self._client.get_dataset(self._name, default=None)
            # Read again: the job may have ended in between.
            if (task is None or task.status == "error") and (status := self._read()).state in _ACTIVE:
                cause = "the scheduler no longer has it" if task is None else repr(task.exception())
                return replace(status, state="lost", error=cause)
        return self._read()

    def result(self, timeout: float | None = None, *, progress: bool | None = None) -> Any:
        """Wait, showing progress, and return the fitted model. Interrupting this leaves the job running."""
        status = self._wait(timeout, progress)
        if status.state == "finished":
            return load(self._output.url, storage_options=self._output.options)
        if status.state == "cancelled":
            raise CancelledError(f"The job for {self._output} was cancelled. Submit it again to resume.")
        if status.is_input_error:
            raise InputError(status.error)
        raise RuntimeError(f"The job for {self._output} is {status.state}: {status.error}. Submit it again to resume.")

    def cancel(self, timeout: float | None = None) -> None:
        """Stop the job after its present step, and wait for that. Its checkpoint is kept."""
        if self.status().state in _ACTIVE:
            (self._folder / "cancel").write_bytes(b"")
            self._wait(timeout, progress=False)

    def __repr__(self) -> str:
        status = self.status()
        return f"<Job {status.model} -> {self._output}: {status.state}, {status.fraction:.0%}>"

    def _repr_html_(self) -> str:
        status = self.status()
        lines = {"output": self._output, **asdict(status), "fraction": f"{status.fraction:.0%}", "is_input_error": None}
        return pd.Series({name: str(value) for name, value in lines.items() if value}).to_frame("dcc job").to_html()

    def _wait(self, timeout: float | None, progress: bool | None) -> Status:
        start = time.monotonic()
        with progress_bar(self._read().model, progress) as show:
            while True:
                status = self.status()
                show(Report(status.stage or status.state, status.objective or 0.0, status.fraction))
                if status.state not in _ACTIVE:
                    return status
                if timeout is not None and time.monotonic() - start > timeout:
                    raise TimeoutError(f"The job for {self._output} is still {status.state}.")
                time.sleep(_SECONDS_BETWEEN_POLLS)

    def _exists(self) -> bool:
        return (self._folder / "status.json").exists()

    def _read(self) -> Status:
        stored = json.loads((self._folder / "status.json").read_bytes())
        check_version(stored, self._folder)
        return Status(**stored["status"])

    def _write(self, status: Status) -> None:
        with write_errors(self._folder):
            content = json.dumps({"format_version": FORMAT_VERSION, "status": asdict(status)})
            (self._folder / "status.json").write_bytes(content.encode())


def submit(
    model: Model,
    X: Any,
    *,
    output: PathLike,
    client: Any = None,
    overwrite: bool = False,
    checkpoint: PathLike | None = None,
    scratch: PathLike | None = None,
    storage_options: dict[str, Any] | None = None,
    **features: pd.DataFrame,
) -> Job:
    """Start fitting `model` to `X` on a cluster and return at once. The fit is saved to `output`.

    The other arguments are those of `fit`. The job keeps a checkpoint, by default in a folder beside
    `output`: submitting a failed, lost or cancelled job again resumes it, unless `overwrite` is set.
    """
    if not isinstance(model, Model):
        raise InputError(f"submit takes a model such as dcc.NBCC(), not {model!r}.")
    if (client := chosen_client(client, None)) is None:
        raise InputError("submit needs a cluster. Pass client=distributed.Client(address).")
    if unknown := features.keys() - set(model._INPUTS):
        raise InputError(f"{min(unknown)} does not apply to a job of {type(model).__name__}.")
    model._checked_seed()
    job = Job(Location.of(output, storage_options), client)
    if job._exists() and job.status().state in _ACTIVE:
        raise InputError(f"A job is already writing to {job._output}. Use dcc.attach, or cancel it.")
    check_output(job._output, overwrite)
    workers.check_versions(client)
    matrix = opening.open(X, storage_options=storage_options)
    if overwrite:
        job._folder.remove()
    own_checkpoint = Location.of(checkpoint, storage_options) if checkpoint else job._folder / "checkpoint"
    checkpoints.read_manifest(own_checkpoint)
    (job._folder / "cancel").remove()
    job._write(Status("queued", type(model).__name__))
    workers.check_visible(client, job._folder, "Choose an output on storage that the workers share.")
    if matrix.location is None:
        matrix = staged(matrix, job._folder / "input.zarr")
    assert matrix.location
    workers.check_visible(client, matrix.location, "Move the input to storage that the workers share.")
    where = Where(scratch=Location.of(scratch, storage_options) if scratch else job._folder, checkpoint=own_checkpoint)
    task = client.submit(_Coordinator(clone(model), matrix, features, where, job._output), pure=False)
    client.publish_dataset(task, name=job._name, override=True)
    return job


def attach(output: PathLike, *, client: Any = None, storage_options: dict[str, Any] | None = None) -> Job:
    """The job that writes to `output`, from any process. Without a client it cannot tell if the job was lost."""
    job = Job(Location.of(output, storage_options), chosen_client(client, None))
    if not job._exists():
        raise InputError(f"No job was submitted with the output {job._output}. Check the path.")
    return job


class _Coordinator:
    """The job's task. If its worker dies Dask starts it again, and it resumes from the checkpoint.

    A plain object, because Dask logs the arguments of tasks, and these may hold credentials.
    """

    __name__ = "dcc-job"

    def __init__(self, model: Model, matrix: Matrix, features: dict[str, Any], where: Where, output: Location) -> None:
        self.model, self.matrix, self.features, self.where = model, matrix, features, where
        self.job, self.status, self.last_poll = (Job(output, None), Status("running", type(model).__name__), 0.0)

    def __call__(self) -> None:
        job = self.job
        # This leaves the worker's thread pool, so that even a single thread is free for the sweeps.
        with worker_client() as client:
            if job._read().state in _ACTIVE:
                status = self._fit(client)
                # Errors on a worker that is shutting down are not the job's: it starts again elsewhere.
                if get_worker().status.name.startswith("clos"):
                    return
                job._write(status)
            with suppress(KeyError):
                client.unpublish_dataset(job._name)

    def _fit(self, client: Any) -> Status:
        job = self.job
        try:
            self._observe(Report("starting", 0.0, 0.0))
            self.model._fit_matrix(self.matrix, replace(self.where, client=client), self._observe, self.features)
            self.model.save(job._output.url, overwrite=True, storage_options=job._output.options)
        except CancelledError:
            is_asked = (job._folder / "cancel").exists()
            return replace(
                self.status,
                state="cancelled" if is_asked else "failed",
                error=None if is_asked else "its tasks were cancelled",
            )
        except InputError as error:
            return replace(self.status, state="failed", error=str(error), is_input_error=True)
        except Exception as error:
            return replace(self.status, state="failed", error=f"{type(error).__name__}: {error}")
        for name in set(job._folder.children()) - {"status.json"}:
            (job._folder / name).remove()
        return replace(self.status, state="finished", stage="", fraction=1.0)

    def _observe(self, report: Report) -> None:
        self.status = replace(
            self.status, stage=report.stage, fraction=float(report.fraction), objective=float(report.objective)
        )
        if time.monotonic() - self.last_poll >= _SECONDS_BETWEEN_POLLS:
            if (self.job._folder / "cancel").exists():
                raise CancelledError
            self.job._write(self.status)
            self.last_poll = time.monotonic()
