"""The entry point, and the commands on matrices."""

import atexit
import gc
import sys
import warnings
from typing import Any

import click

import dcc
from dcc._utils.signals import sigterm_as_interrupt
from dcc.cli.common import (
    input_options,
    overwrite_option,
    predicted_memory,
    progress_option,
    show_fit,
    step_options,
    take_input_options,
)
from dcc.cli.demo import demo
from dcc.cli.fit import fit
from dcc.cli.predict import predict
from dcc.cli.results import export, pseudobulk, report
from dcc.cli.steps import step_inputs, with_steps
from dcc.models import registry


class _PlainMessages(click.Group):
    """Faults in input and warnings are one line each, with no traceback."""

    def invoke(self, context: click.Context) -> Any:
        with sigterm_as_interrupt(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: click.echo(f"Note: {message}", file=sys.stderr)
            try:
                return super().invoke(context)
            except (dcc.InputError, PermissionError) as error:
                raise click.ClickException(str(error)) from None
            except MemoryError:
                raise click.ClickException("Memory ran out. Use more, or a smaller --block-rows.") from None


@click.group(
    cls=_PlainMessages,
    commands=[demo, export, fit, predict, pseudobulk, report],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(dcc.__version__, prog_name="dcc")
def main() -> None:
    """Find groups of rows that behave alike under groups of columns, in matrices of any size."""
    # Searching the libraries' many objects for garbage, as they load and at exit, is a fifth of a small fit's time.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)


@main.command()
@click.argument("source", metavar="INPUT")
@click.argument("output")
@overwrite_option
@progress_option
@input_options
@step_options
def convert(source: str, output: str, overwrite: bool, **options: Any) -> None:
    """Write a matrix as chunked Zarr, which fits read fastest."""
    from dcc._utils.progress import wants_progress
    from dcc.io.backing import inputs_of
    from dcc.io.description import described
    from dcc.storage.location import Location
    from dcc.storage.ownership import Output

    is_watched = wants_progress(options.pop("progress"))
    # Before the input is read, which may take long.
    Output.claim(Location.of(output), inputs=[*inputs_of(source), *step_inputs()], overwrite=overwrite)
    matrix = with_steps(dcc.open(source, progress=is_watched, **take_input_options(options)))
    matrix = dcc.convert(matrix, output, overwrite=overwrite, progress=is_watched)
    if not is_watched:
        click.echo(described(matrix))
    click.echo(f"Wrote {output}")


@main.command()
@click.argument("path")
@input_options
@step_options
def info(path: str, **options: Any) -> None:
    """Describe a matrix or a saved fit."""
    from dcc.io.description import described
    from dcc.storage.location import Location
    from dcc.storage.stores import kind_of

    if kind_of(Location.of(path)) == "fit":
        model = dcc.load(path)
        click.echo(f"{model._call}, fitted to " + " x ".join(f"{size:,}" for size in model.result_.shape))
        preparation = model.result_.fit.preparation
        for step in preparation.steps if preparation else ():
            click.echo(f"step: {step}")
        for note in model.result_.notes:
            click.echo(f"note: {note}")
        show_fit(model)
    else:
        matrix = with_steps(dcc.open(path, **take_input_options(options)))
        click.echo(described(matrix))
        click.echo("predicted peak memory, with defaults and one thread per worker:")
        for name in registry.specs():
            try:
                click.echo(f"  {name:11} {predicted_memory(registry.model_class(name)(), matrix, n_threads=1)}")
            except dcc.InputError as error:
                click.echo(f"  {name:11} {error}")
