"""The task that runs a job on a worker."""

import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from typing import Any

from distributed import Reschedule, get_worker, worker_client

from dcc._utils.errors import InputError
from dcc.engine.checkpoints import CheckpointFolder
from dcc.engine.jobs.folder import JobFolder
from dcc.engine.shared_files import SharedFiles
from dcc.engine.stages import Observer, Report
from dcc.storage.location import Location
from dcc.storage.ownership import Output, temporary

_SECONDS_BETWEEN_POLLS = 0.5
# A job that kills its own worker, as by running out of memory, must not go round for ever.
_MOST_FRUITLESS_STARTS = 10


class Coordinator:
    """If its worker dies Dask starts it again, and it resumes from the checkpoint.

    `fit(client, observe)` fits and saves. A plain object, because Dask logs the arguments of tasks, and these
    may hold credentials.
    """

    __name__ = "dcc-job"

    def __init__(
        self,
        fit: Callable[[Any, Observer], None],
        shared_inputs: list[SharedFiles],
        output: Output,
        checkpoint: Location,
        scratch: Location,
    ) -> None:
        self.fit, self.output, self.checkpoint, self.scratch = fit, output, CheckpointFolder(checkpoint), scratch
        self.folder, self.shared_inputs = JobFolder(output.location), shared_inputs
        self.status, self.last_poll, self.fruitless_starts = self.folder.status(), 0.0, 0

    def __call__(self) -> None:
        # This leaves the worker's thread pool, so that even a single thread is free for the sweeps.
        # Chains report from threads of their own, in which Dask does not know the worker.
        self.worker = get_worker()
        with worker_client() as client:
            self.folder.marker.check_here()
            self.status = self.folder.status()
            if self.status.is_active:
                ending = self._ending(client)
                # Errors on a worker that is shutting down are not the job's.
                if self._is_worker_closing():
                    raise Reschedule
                self.folder.write(replace(self.status, **ending))
            with suppress(KeyError):
                client.unpublish_dataset(self.folder.dataset_name)

    def _ending(self, client: Any) -> dict[str, Any]:
        try:
            self._run(client)
        except CancelledError:
            if self.folder.is_asked_to_cancel():
                return {"state": "cancelled"}
            return {"state": "failed", "error": "its tasks were cancelled"}
        except InputError as error:
            return {"state": "failed", "error": str(error), "is_input_error": True}
        except Exception as error:
            return {"state": "failed", "error": f"{type(error).__name__}: {error}"}
        notes = (self.output.own_header() or {}).get("notes", ())
        return {"state": "finished", "stage": "", "fraction": 1.0, "notes": notes}

    def _run(self, client: Any) -> None:
        self.fruitless_starts = self.folder.fruitless_starts() + 1
        if self.fruitless_starts > _MOST_FRUITLESS_STARTS:
            raise InputError(
                f"The job's worker died {_MOST_FRUITLESS_STARTS} times in a row before a step was done. "
                "Give the workers more memory or a longer time limit, and submit it again."
            )
        self.status = replace(self.status, state="running", stage="starting")
        self.folder.write(self.status, self.fruitless_starts)
        if self.folder.is_asked_to_cancel():
            raise CancelledError
        # The worker before this one may still be writing its last checkpoint, or may have saved the fit.
        with self.checkpoint.locked(wait=True), temporary(self.scratch):
            if not (self.output.own_header() or {}).get("complete"):
                for shared in self.shared_inputs:
                    shared.check_here()
                self.fit(client, self._observe)
        self.folder.clear()

    def _observe(self, report: Report) -> None:
        if self._is_worker_closing():
            raise CancelledError
        self.status = replace(self.status, stage=report.stage, fraction=float(report.fraction))
        if report.objective is not None:
            self.status = replace(self.status, objective=float(report.objective))
        if not report.is_start:
            self.fruitless_starts = 0
        if time.monotonic() - self.last_poll >= _SECONDS_BETWEEN_POLLS:
            if self.folder.is_asked_to_cancel():
                raise CancelledError
            self.folder.write(self.status, self.fruitless_starts)
            self.last_poll = time.monotonic()

    def _is_worker_closing(self) -> bool:
        return self.worker.status.name.startswith("clos")
