"""`dcc fit`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

import dcc
from dcc._utils.signals import Terminated
from dcc.cli.common import (
    cluster_options,
    connected,
    given,
    input_options,
    option_group,
    overwrite_option,
    predicted_memory,
    progress_option,
    show_fit,
    take_input_options,
)
from dcc.models import MODELS

if TYPE_CHECKING:
    from dcc.engine.checkpoints import CheckpointFolder
    from dcc.storage.location import Location

_model_options = option_group(
    click.option("--n-row-clusters", type=int, help="PONEOCC, LDCC: the grid's size."),
    click.option("--n-column-clusters", type=int, help="PONEOCC, LDCC: the grid's size."),
    click.option("--measure", type=click.Choice(["correlation", "residue"]), help="PONEOCC: how fit is measured."),
    click.option("--min-correlation", type=float, help="PONEOCC: a member's least correlation."),
    click.option("--max-residue", type=float, help="PONEOCC: a member's largest mean squared residue."),
    click.option("--min-rows", type=int, help="PONEOCC: the smallest co-cluster."),
    click.option("--min-columns", type=int, help="PONEOCC: the smallest co-cluster."),
    click.option("--top-fraction", type=float, help="PONEOCC: the share of blocks in the objective."),
    click.option("--significance", type=float, help="PONEOCC: the largest p-value to report; 1 keeps all."),
    click.option("--effort", type=float, help="PONEOCC: scales the search for small co-clusters."),
    click.option("--likelihood", help="auto, categorical, bernoulli, poisson or gaussian."),
    click.option("--inference", help="LDCC: gibbs, collapsed-gibbs, cvb or vb."),
    click.option("--concentration", type=float, help="LDCC, NBCC: the prior's concentration."),
    click.option("--discount", type=float, help="NBCC: the prior's discount."),
    click.option("--row-features", metavar="FILE", help="NBCC: a table of names and their features."),
    click.option("--column-features", metavar="FILE", help="NBCC: the same for columns."),
    click.option("--budget", type=float, help="Mondrian: the prior's budget for cuts."),
    click.option(
        "--base",
        type=click.Choice(MODELS, case_sensitive=False),
        help="Ensemble: the model that the other flags describe. [default: NBCC]",
    ),
    click.option("--n-runs", type=int, help="Ensemble: how many base fits."),
    click.option("--consensus", help="Ensemble: grid or mondrian."),
    click.option("--burn-in", type=int, help="Sweeps to discard."),
    click.option("--n-samples", type=int, help="Sweeps to keep."),
    click.option("--n-chains", type=int, help="Chains to run."),
    click.option("--max-iter", type=int, help="The most iterations."),
    click.option("--random-state", "--seed", type=int, help="The seed. [default: 0]"),
)


@click.command()
@click.argument("source", metavar="INPUT")
@click.option("-o", "--output", required=True, help="Where to save the fit, such as fit.zarr.")
@click.option("--model", type=click.Choice(MODELS, case_sensitive=False), default="PONEOCC", show_default=True)
@overwrite_option
@cluster_options
@click.option("--checkpoint", help="Where to save progress. [default: OUTPUT.checkpoint, removed at the end]")
@click.option("--resume", is_flag=True, help="Continue from the checkpoint of an interrupted fit.")
@click.option("--scratch", help="A folder for temporary data that every worker can reach.")
@progress_option
@_model_options
@input_options
def fit(source: str, output: str, model: str, overwrite: bool, **options: Any) -> None:
    """Find the co-clusters of a matrix and save them."""
    from dcc._numba.jit import announcing_compilation
    from dcc.cli.tables import read_features
    from dcc.io.backing import inputs_of
    from dcc.io.description import described
    from dcc.models.base import Where
    from dcc.storage.location import Location
    from dcc.storage.ownership import Output

    click.get_current_context().with_resource(announcing_compilation())
    place = [options.pop(name) for name in ("workers", "scheduler", "threads")]
    arguments = {name: options.pop(name) for name in ("scratch", "progress")}
    features = given({name: options.pop(name) for name in ("row_features", "column_features")})
    if features and model != "NBCC":
        raise dcc.InputError(f"Features do not apply to {model}. Use --model NBCC.")
    kept_checkpoint, resume = options.pop("checkpoint"), options.pop("resume")
    reading = take_input_options(options)
    estimator = _estimator(model, given(options))
    inputs = (*inputs_of(source), *map(Location.of, features.values()))
    checkpoint = Location.of(kept_checkpoint or f"{output.rstrip('/' + os.sep)}.checkpoint")
    scratch = Location.of(arguments["scratch"]) if arguments["scratch"] else None
    claimed = Output.claim(Location.of(output), inputs=inputs, overwrite=overwrite)
    Where(scratch=scratch, checkpoint=checkpoint).check_apart([*inputs, claimed.location])
    with _checkpointing(checkpoint, bool(kept_checkpoint), resume, overwrite) as folder:
        matrix = dcc.open(source, progress=arguments["progress"], **reading)
        click.echo(described(matrix))
        matrix = replace(matrix, notes=(), inputs=inputs)
        for name, path in features.items():
            names = matrix.row_names if name == "row_features" else matrix.column_names
            arguments[name] = read_features(path, names, {"encoding": reading.get("encoding")})
        with connected(*place) as executor:
            click.echo(f"Predicted peak memory: {predicted_memory(estimator, matrix, **executor)}")
            if not resume:
                folder.forget_progress()
            estimator.fit(matrix, checkpoint=checkpoint.url, **executor, **arguments)
        estimator._save_to(claimed)
    show_fit(estimator)
    click.echo(f"Saved to {output}")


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


def _estimator(name: str, options: dict[str, Any]) -> Any:
    if name == "Ensemble":
        own = {option: options.pop(option) for option in ("n_runs", "consensus", "random_state") if option in options}
        return dcc.Ensemble(_estimator(options.pop("base", "NBCC"), options), **own)
    estimator = getattr(dcc, name)()
    for option in options.keys() - estimator.get_params().keys():
        raise dcc.InputError(f"--{option.replace('_', '-')} does not apply to {name}.")
    return estimator.set_params(**options)
