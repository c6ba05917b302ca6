"""`dcc fit`."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import click

import dcc
from dcc._utils.signals import Terminated
from dcc.cli.common import (
    cluster_options,
    connected,
    echoing_log,
    given,
    input_options,
    overwrite_option,
    progress_option,
    show_fit,
    step_options,
    take_input_options,
)
from dcc.cli.models import ModelCommand, estimator_for, suited_model
from dcc.cli.steps import step_inputs, with_steps

if TYPE_CHECKING:
    from dcc.engine.checkpoints import CheckpointFolder
    from dcc.prepare.matrix import Matrix
    from dcc.storage.location import Location


@click.command(cls=ModelCommand)
@click.argument("sources", metavar="INPUT...", nargs=-1, required=True)
@click.option("-o", "--output", required=True, help="Where to save the fit, such as fit.zarr.")
@overwrite_option
@cluster_options
@click.option("--checkpoint", help="Where to save progress. [default: OUTPUT.checkpoint, removed at the end]")
@click.option("--resume", is_flag=True, help="Continue from the checkpoint of an interrupted fit.")
@click.option("--scratch", help="A folder for temporary data that every worker can reach.")
@progress_option
@click.option("--row-features", metavar="FILE", help="A table of names and their features, for models that take one.")
@click.option("--column-features", metavar="FILE", help="The same for columns.")
@click.option("--row-batches", metavar="HEADING|FILE", help="Each row's donor or plate: an annotation, or a table.")
@click.option("--column-batches", metavar="HEADING|FILE", help="The same for columns. Dates give month and season.")
@click.option("--init", metavar="FIT", help="An earlier fit of the same model to start from.")
@input_options
@step_options
def fit(sources: tuple[str, ...], output: str, model: str | None, overwrite: bool, **options: Any) -> None:
    """Find the co-clusters of a matrix and save them.

    Several inputs are views of the same rows, named as in rna=counts.h5ad or else after their files. So are the
    matrices of an .h5mu file. Flags that read or prepare a matrix apply to each; for steps of its own, give a view to
    `dcc convert` first.
    """
    from dcc._numba.jit import announcing_compilation
    from dcc.cli.tables import read_features
    from dcc.io.backing import inputs_of
    from dcc.io.description import missing_line
    from dcc.io.several import view_inputs
    from dcc.models.base import Where
    from dcc.results.saving import save_fit
    from dcc.storage.location import Location
    from dcc.storage.ownership import Output
    from dcc.storage.spill import spilling_to

    click.get_current_context().with_resource(announcing_compilation())
    place = [options.pop(name) for name in ("workers", "scheduler", "threads")]
    arguments = {name: options.pop(name) for name in ("scratch", "progress")}
    features = given({name: options.pop(name) for name in ("row_features", "column_features")})
    batches = given({name: options.pop(name) for name in ("row_batches", "column_batches")})
    kept_checkpoint, resume = options.pop("checkpoint"), options.pop("resume")
    init = options.pop("init")
    reading = take_input_options(options)
    source = _named_views(sources)
    views = None if "variable" in reading else view_inputs(source)
    model = model or ("NBCC" if views else None)
    estimator: Any = model and estimator_for(model, given(options))
    if features.keys() - set(estimator._INPUTS if estimator else ()):
        raise dcc.InputError("Features apply only with --model NBCC or Recommender.")
    if estimator and (refused := batches.keys() - set(estimator._INPUTS)):
        flag = "--" + min(refused).replace("_", "-")
        raise dcc.InputError(f"{flag} does not apply to {type(estimator).__name__}. Use --model NBCC.")
    if init:
        arguments["init"] = dcc.load(init)
    tables = {name: path for name, path in batches.items() if Location.of(path).exists()}
    if lost := [path for name, path in batches.items() if name not in tables and re.search(r"\.(csv|tsv|txt)\b", path)]:
        raise dcc.InputError(f"{lost[0]} does not exist.")
    inputs = (*inputs_of(source), *map(Location.of, (features | tables).values()), *step_inputs())
    checkpoint = Location.of(kept_checkpoint or f"{output.rstrip('/' + os.sep)}.checkpoint")
    scratch = Location.of(arguments["scratch"]) if arguments["scratch"] else None
    claimed = Output.claim(Location.of(output), inputs=inputs, overwrite=overwrite)
    Where(scratch=scratch, checkpoint=checkpoint).check_apart([*inputs, claimed.location])
    with spilling_to(scratch), _checkpointing(checkpoint, bool(kept_checkpoint), resume, overwrite) as folder:
        open_one: Any = partial(estimator._open if estimator else dcc.open, progress=arguments["progress"], **reading)
        matrix: Any = None if views and estimator._TAKES_VIEWS else open_one(source)
        if not estimator:
            model, reason = suited_model(matrix, given(options), bool(batches))
            estimator = estimator_for(model, given(options))
            click.echo(f"Fitting {model}, because {reason}. --model chooses another.")
        with connected(*place) as executor, echoing_log():
            text_options = {"encoding": reading.get("encoding")}
            batches_of = partial(_batches_of, batches, tables, text_options)
            prepared = partial(_prepared, client=executor.get("client"), batches_of=batches_of)
            if views and matrix is None:
                each: Any = {
                    name: (prepared(dcc.open(X, **reading, **own), name), {}) for name, (X, own) in views.each.items()
                }
                matrix = estimator._open(replace(views, each=each))
            else:
                matrix = prepared(matrix)
            matrix = replace(matrix, inputs=inputs)
            arguments |= batches_of(matrix)
            for name, path in features.items():
                names = matrix.row_names if name == "row_features" else matrix.column_names
                arguments[name] = read_features(path, names, text_options)
            if not resume:
                folder.forget_progress()
            estimator.fit(matrix, checkpoint=checkpoint.url, **executor, **arguments)
        save_fit(claimed, estimator.result_)
    if matrix.counted_missing is None and not matrix.views:
        click.echo(missing_line(estimator.result_.fit.digest.n_missing, matrix.shape))
    show_fit(estimator)
    click.echo(f"Saved to {output}")


def _named_views(sources: tuple[str, ...]) -> str | dict[str, str]:
    """Or the one input, if it has no name."""
    views: dict[str, str] = {}
    for source in sources:
        named = None if os.path.exists(source) else re.fullmatch(r"([\w -]+)=(.+)", source)
        if not named and len(sources) == 1:
            return source
        name, path = named.groups() if named else (PurePath(source).name.partition(".")[0], source)
        if name in views:
            raise dcc.InputError(f"Two views are named {name!r}. Give each its own name, as in rna={path}.")
        views[name] = path
    return views


def _prepared(matrix: "Matrix", view: str | None = None, **step_options: Any) -> "Matrix":
    from dcc.io.description import described

    matrix = with_steps(matrix, **step_options)
    click.echo(f"view:    {view}\n" * bool(view) + described(matrix, may_count=False))
    return replace(matrix, notes=())


def _batches_of(
    texts: dict[str, str], files: dict[str, str], text_options: dict[str, Any], matrix: "Matrix"
) -> dict[str, Any]:
    """By option, as `fit` takes them. An annotation comes before a file of the same name."""
    from dcc.cli.tables import read_batches

    batches: dict[str, Any] = dict(texts)
    for option, path in files.items():
        names = matrix.rows if option == "row_batches" else matrix.columns
        if path not in names.table():
            batches[option] = read_batches(path, names.index, text_options)
    return batches


@contextmanager
def _checkpointing(location: "Location", is_kept: bool, resume: bool, overwrite: bool) -> Iterator["CheckpointFolder"]:
    """Holds the checkpoint until the fit is saved. Unless it `is_kept`, it stays only while it is of use."""
    from dcc.engine.checkpoints import CheckpointFolder

    folder = CheckpointFolder(location)
    with folder.locked():
        if folder.has_progress() and not (resume or overwrite):
            raise dcc.InputError(
                f"{location} holds an earlier fit's progress. Pass --resume, or --overwrite to start afresh."
            )
        if resume and not folder.has_progress():
            click.echo(f"Note: {location} holds no progress, so the fit starts from the beginning.", err=True)
        try:
            yield folder
        except BaseException as error:
            if not is_kept and not folder.has_progress():
                folder.remove()
            if isinstance(error, KeyboardInterrupt):
                click.echo("\nInterrupted. Run the same command with --resume to continue.", err=True)
                raise SystemExit(143 if isinstance(error, Terminated) else 130) from None
            raise
        if not is_kept:
            folder.remove()
