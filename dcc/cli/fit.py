"""`dcc fit`."""

from dataclasses import replace
from typing import Any

import click

import dcc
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
    from dcc.cli.tables import read_features
    from dcc.engine.checkpoints import has_progress
    from dcc.jit import announcing_compilation
    from dcc.matrix.description import described
    from dcc.storage.location import Location
    from dcc.storage.stores import check_output

    click.get_current_context().with_resource(announcing_compilation())
    place = [options.pop(name) for name in ("workers", "scheduler", "threads")]
    arguments = {name: options.pop(name) for name in ("scratch", "progress")}
    features = given({name: options.pop(name) for name in ("row_features", "column_features")})
    if features and model != "NBCC":
        raise dcc.InputError(f"Features do not apply to {model}. Use --model NBCC.")
    kept_checkpoint, resume = options.pop("checkpoint"), options.pop("resume")
    reading = take_input_options(options)
    estimator = _estimator(model, given(options))
    if Location.of(output) == Location.of(source):
        raise dcc.InputError("The output would replace the input. Choose another path.")
    check_output(Location.of(output), overwrite)
    checkpoint = _checkpoint(kept_checkpoint or f"{output.rstrip('/')}.checkpoint", resume, overwrite)
    matrix = dcc.open(source, progress=arguments["progress"], **reading)
    click.echo(described(matrix))
    matrix = replace(matrix, notes=())
    for name, path in features.items():
        names = matrix.row_names if name == "row_features" else matrix.column_names
        arguments[name] = read_features(path, names, {"encoding": reading.get("encoding")})
    try:
        with connected(*place) as executor:
            click.echo(f"Predicted peak memory: {predicted_memory(estimator, matrix, **executor)}")
            estimator.fit(matrix, checkpoint=checkpoint.url, **executor, **arguments)
    except KeyboardInterrupt:
        click.echo("\nInterrupted. Run the same command with --resume to continue.", err=True)
        raise SystemExit(130) from None
    except dcc.InputError:
        if not kept_checkpoint and not has_progress(checkpoint):
            checkpoint.remove()
        raise
    estimator.save(output, overwrite=overwrite)
    if not kept_checkpoint:
        checkpoint.remove()
    show_fit(estimator)
    click.echo(f"Saved to {output}")


def _checkpoint(path: str, resume: bool, overwrite: bool) -> Any:
    from dcc.engine.checkpoints import has_progress, read_manifest
    from dcc.storage.location import Location

    folder = Location.of(path)
    if read_manifest(folder) and not resume:
        if has_progress(folder) and not overwrite:
            raise dcc.InputError(
                f"{folder} holds an earlier fit's progress. Pass --resume, or --overwrite to start afresh."
            )
        folder.remove()
    if resume and not has_progress(folder):
        click.echo(f"Note: {folder} holds no progress, so the fit starts from the beginning.", err=True)
    return folder


def _estimator(name: str, options: dict[str, Any]) -> Any:
    if name == "Ensemble":
        own = {option: options.pop(option) for option in ("n_runs", "consensus", "random_state") if option in options}
        return dcc.Ensemble(_estimator(options.pop("base", "NBCC"), options), **own)
    estimator = getattr(dcc, name)()
    for option in options.keys() - estimator.get_params().keys():
        raise dcc.InputError(f"--{option.replace('_', '-')} does not apply to {name}.")
    return estimator.set_params(**options)
