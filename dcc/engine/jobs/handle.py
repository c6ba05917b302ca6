"""`dcc.Job`."""

import time
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from dcc._utils import waiting
from dcc._utils.errors import InputError
from dcc.engine.jobs import scheduler
from dcc.engine.jobs.folder import JobFolder, Status
from dcc.engine.progress import progress_bar
from dcc.engine.stages import Report

_SECONDS_BETWEEN_POLLS = 0.5


class Job:
    """A fit that runs on a cluster. Get one from `dcc.submit` or `dcc.attach`."""

    def __init__(self, folder: JobFolder, client: Any, load: Callable[..., Any]) -> None:
        self._folder, self._output, self._client, self._load = folder, folder.output, client, load

    def status(self) -> Status:
        """Where the job stands now."""
        status = self._folder.status()
        if not status.is_active or self._client is None:
            return status
        state, reason = scheduler.whereabouts(self._folder.dataset_name, self._client)
        # Read again: the job may have ended in between.
        status = self._folder.status()
        return replace(status, state=state, error=reason) if status.is_active and state != "running" else status

    def result(self, timeout: float | None = None, *, progress: bool | None = None) -> Any:
        """Wait, showing progress, and return the fitted model. Interrupting this leaves the job running."""
        status = self._wait(timeout, progress)
        if status.state == "finished":
            model = self._load(self._output.url, storage_options=self._output.options)
            for note in model.result_.notes:
                warnings.warn(note, stacklevel=2)
            return model
        if status.state == "cancelled":
            raise CancelledError(f"The job for {self._output} was cancelled. Submit it again to resume.")
        if status.is_input_error:
            raise InputError(status.error)
        raise RuntimeError(f"The job for {self._output} is {status.state}: {status.error}. Submit it again to resume.")

    def cancel(self, timeout: float | None = None) -> None:
        """Stop the job after its present step, and wait for that. Its checkpoint is kept."""
        if self.status().is_active:
            self._folder.ask_to_cancel()
            with waiting.waiting_for("the job to stop, which it does between steps"):
                self._wait(timeout, progress=False)

    def __repr__(self) -> str:
        status = self.status()
        title = f"<Job {status.model} -> {self._output}: {status.state}, {status.fraction:.0%}>"
        return "\n".join([title, *(f"# Note: {note}" for note in status.notes)])

    def _repr_html_(self) -> str:
        status = self.status()
        lines = {"output": self._output, **asdict(status), "fraction": f"{status.fraction:.0%}", "is_input_error": None}
        lines["notes"] = " ".join(status.notes)
        return pd.Series({name: str(value) for name, value in lines.items() if value}).to_frame("dcc job").to_html()

    def _wait(self, timeout: float | None, progress: bool | None) -> Status:
        start, has_said_waiting = time.monotonic(), False
        with progress_bar(self._folder.status().model, progress) as show:
            while True:
                status, waited = self.status(), time.monotonic() - start
                show(Report(status.stage or status.state, status.objective or 0.0, status.fraction))
                if not status.is_active:
                    return status
                if timeout is not None and waited > timeout:
                    raise TimeoutError(f"The job for {self._output} is still {status.state}.")
                if status.state == "queued" and waited > waiting.PATIENCE_SECONDS and not has_said_waiting:
                    has_said_waiting = True
                    waiting.say_waiting_for(f"a free worker to take the job for {self._output}")
                time.sleep(_SECONDS_BETWEEN_POLLS)
