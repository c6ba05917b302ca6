"""`dcc.submit` and `dcc.attach`."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.base import clone

from dcc._utils.errors import InputError
from dcc._utils.validation import present
from dcc.engine import workers
from dcc.engine.checkpoints import CheckpointFolder
from dcc.engine.jobs import scheduler
from dcc.engine.jobs.coordinator import Coordinator
from dcc.engine.jobs.folder import JobFolder, Status
from dcc.engine.jobs.handle import Job
from dcc.engine.session import chosen_client
from dcc.engine.shared_files import SharedFiles
from dcc.engine.stages import Observer
from dcc.engine.staging import is_unreachable, staged_if
from dcc.io.backing import inputs_of
from dcc.matrix.matrix import Matrix
from dcc.matrix.views import matrices_of
from dcc.models.base import Model, Where
from dcc.models.loading import load
from dcc.results.saving import save_fit
from dcc.storage.location import Location, PathLike
from dcc.storage.ownership import Output, temporary_folder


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
    **features: Any,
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
    model._validate()
    folder, inputs = JobFolder(Location.of(output, storage_options)), inputs_of(X, storage_options)
    job = Job(folder, client, load)
    is_resubmitted = folder.exists()
    if is_resubmitted and job.status().is_active:
        raise InputError(f"A job is already writing to {folder.output}. Use dcc.attach, or cancel it.")
    checkpoint_folder = Location.of(checkpoint, storage_options) if checkpoint else folder.location / "checkpoint"
    scratch_folder = Location.of(scratch, storage_options) if scratch else folder.location
    where = Where(scratch=scratch_folder, checkpoint=checkpoint_folder)
    claimed = Output.claim(folder.output, inputs=inputs, overwrite=overwrite)
    for files in (where, folder.files):
        files.check_apart([*inputs, folder.output])
    with workers.scheduler_errors(client):
        workers.check_versions(client)
        matrix = model._open(X, storage_options=storage_options)
        # Here, so that a mistake is reported at once and not by the job.
        model._with_batches(features, matrix)
        for note in matrix.notes:
            warnings.warn(note, stacklevel=2)
        # A job that this cluster does not know may still be running on another.
        with CheckpointFolder(checkpoint_folder).locked():
            if is_resubmitted:
                folder.clear(keep_checkpoint=not overwrite)
            folder.write(Status("queued", type(model).__name__))
        folder.marker.check_on(client)
        matrix = staged_if(is_unreachable, matrix, folder.location)
        shared_inputs = [SharedFiles.of_input(present(own.location)) for own in matrices_of(matrix)]
        for shared in shared_inputs:
            shared.check_on(client)
        # One scratch folder for all of the coordinator's lives, so that the last can remove what the others left.
        own_scratch = temporary_folder(scratch_folder, claimed.write_id)
        fit = partial(_fit_and_save, clone(model), matrix, features, replace(where, scratch=own_scratch), claimed)
        coordinator = Coordinator(fit, shared_inputs, claimed, checkpoint_folder, own_scratch)
        scheduler.start(coordinator, folder.dataset_name, client)
    return job


def attach(output: PathLike, *, client: Any = None, storage_options: dict[str, Any] | None = None) -> Job:
    """The job that writes to `output`, from any process. Without a client it cannot tell if the job was lost."""
    folder = JobFolder(Location.of(output, storage_options))
    if not folder.exists():
        raise InputError(f"No job was submitted with the output {folder.output}. Check the path.")
    return Job(folder, chosen_client(client, None), load)


def _fit_and_save(
    model: Model, matrix: Matrix, features: dict[str, Any], where: Where, output: Output, client: Any, observe: Observer
) -> None:
    model._fit_matrix(matrix, replace(where, client=client), observe, features)
    save_fit(output, model.result_)
