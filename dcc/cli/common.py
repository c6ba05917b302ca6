"""Options and behaviour that several commands share."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from dcc._utils.errors import InputError
from dcc.cli.steps import STEP_OPTIONS, transpose_in_turn

Command = Callable[..., Any]


def option_group(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


input_options = option_group(
    click.option("--absent", type=click.Choice(["zero", "missing"]), help="What sparse input leaves out."),
    click.option("--missing", multiple=True, metavar="CODE", help="A code for missing cells, such as 99 or ND."),
    click.option("--transpose", is_flag=True, default=None, callback=transpose_in_turn, help="Swap rows and columns."),
    click.option("--block-rows", type=int, help="Rows per unit of work."),
    click.option("--separator", help="A text file's field separator, if it is not detected."),
    click.option("--decimal", help="A text file's decimal mark, if it is ambiguous."),
    click.option("--encoding", help="A text file's encoding, if it is not UTF-8."),
    click.option("--header/--no-header", default=None, help="Whether the first row holds names."),
    click.option("--row-names/--no-row-names", default=None, help="Whether the first column holds names."),
    click.option("--triplets/--no-triplets", default=None, help="Whether lines are (row, column, value)."),
    click.option("--triplet-columns", nargs=3, metavar="ROW COLUMN VALUE", help="The headings of those three."),
    click.option("--pair-columns", nargs=2, metavar="ROW COLUMN", help="The headings of a log without values."),
    click.option("--duplicates", type=click.Choice(["sum", "mean", "last"]), help="What to keep of a repeated pair."),
    click.option("--time", metavar="HEADING", help="A log's column of dates or times, if it is not detected."),
    click.option("--columns", multiple=True, metavar="PATTERN", help="The data columns. Repeat it to list headings."),
    click.option("--categorical", is_flag=True, default=None, help="A table's text columns are data."),
    click.option("--category", multiple=True, metavar="HEADING", help="A column of categories. Repeat it for others."),
    click.option(
        "--network", is_flag=True, default=None, help="The input is an edge list, or a square matrix of links."
    ),
    click.option("--set-aside", multiple=True, metavar="HEADING", help="A numeric column that is not data."),
    click.option("--sheet", help="The sheet of an Excel workbook."),
    click.option("--layer", help="The layer of AnnData, or raw."),
    click.option("--feature-type", help="The kind of feature to keep, of a 10x matrix."),
    click.option("--variable", multiple=True, help="The variable of a cube, .mat or .npz file. Repeat it for layers."),
    click.option("--row-dims", metavar="DIM,DIM", help="The dimensions of a cube that form the rows."),
    click.option("--column-dims", metavar="DIM,DIM", help="Those that form the columns."),
    click.option(
        "--layer-dims", metavar="DIM,DIM", help="Those that form the layers: 'variable' for a file's variables."
    ),
)
step_options = option_group(*STEP_OPTIONS)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
prepared_option = click.option(
    "--prepared/--not-prepared", default=None, help="Whether INPUT has had the fit's steps, if dcc asks."
)
view_option = click.option("--view", metavar="NAME", help="Use this one of the fit's views.")
progress_option = click.option("--progress/--no-progress", default=None, help="[default: in a terminal]")
cluster_options = option_group(
    click.option("--workers", type=click.IntRange(1), help="Start a local Dask cluster of this many processes."),
    click.option("--scheduler", metavar="ADDRESS", help="Use a running Dask cluster."),
    click.option("--threads", type=click.IntRange(1), help="Use this many threads. [default: one per core]"),
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}


def take_input_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the options of `dcc.open` from `options`, and return those that were given."""
    from inspect import signature

    import dcc

    taken = given({name: options.pop(name, None) for name in signature(dcc.open).parameters})
    for flag in ("pair_columns", "triplet_columns"):
        if headings := options.pop(flag, None):
            taken["triplets"] = headings
    if headings := options.pop("category", None):
        if taken.get("categorical"):
            raise InputError("Give --categorical for all the text columns, or else --category for each column.")
        taken["categorical"] = headings
    taken |= {name: taken[name][0] for name in ("columns", "variable") if len(taken.get(name, ())) == 1}
    taken |= {name: taken[name].split(",") for name in ("row_dims", "column_dims", "layer_dims") if name in taken}
    if taken.get("separator") in ("\\t", "tab"):
        taken["separator"] = "\t"
    return taken


def load_fit(path: str, view: str | None) -> Any:
    import dcc
    from dcc.matrix.names import listed

    model = dcc.load(path)
    if view is not None and view not in (views := getattr(model, "views_", {})):
        raise InputError(f"The fit has no view {view!r}. It has {listed(list(views), 10) or 'none'}.")
    return model if view is None else views[view]


@contextmanager
def connected(workers: int | None, scheduler: str | None, threads: int | None) -> Iterator[dict[str, Any]]:
    """The arguments that make `fit` run where the flags say."""
    if sum(choice is not None for choice in (workers, scheduler, threads)) > 1:
        raise InputError("Give only one of --workers, --scheduler and --threads.")
    if workers is None and scheduler is None:
        yield {"n_threads": threads}
        return
    from dcc.engine.cluster import connect, local_cluster

    with local_cluster(workers) if workers else connect(str(scheduler)) as client:
        yield {"client": client}


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        with tqdm.external_write_mode():
            click.echo(record.getMessage(), err=record.levelno >= logging.WARNING)


@contextmanager
def echoing_log() -> Iterator[None]:
    """Show what a fit logs, such as its predicted memory."""
    logger, handler = logging.getLogger("dcc"), _Echo()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def predicted_memory(model: Any, matrix: Any, **where: Any) -> str:
    from dcc.models.base import Where

    model._validate()
    need, resources = model._memory(model._arranged(matrix), Where(**where))
    return str(need.peak(*resources))


def show_fit(model: Any, most: int = 20) -> None:
    from dcc.matrix.names import counted

    result = model.result_
    table, likelihood = result.structure.summary(), result.settings.get("likelihood")
    title = f"{result.model}: {counted(table.index.nunique(), 'co-cluster')}"
    click.echo(f"{title}, {likelihood} likelihood" if likelihood and not result.views else title)
    for name, view in model.views_.items() if result.views else ():
        click.echo(f"view {name}: weight {model.view_weights_[name]:.2f}, {view.likelihood_} likelihood")
    if len(table):
        click.echo(table.head(most).reset_index().to_string(index=False, float_format="{:.4g}".format))
    if len(table) > most:
        click.echo(f"... and {len(table) - most:,} more")
