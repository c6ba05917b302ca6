"""`dcc report` and `dcc export`."""

import os
from typing import Any

import click

import dcc
from dcc.cli.common import input_options, load_fit, overwrite_option, prepared_option, take_input_options, view_option


@click.command()
@click.argument("fit")
@click.option("-o", "--output", help="The page to write. [default: FIT, ending in .html]")
@click.option("--gene-sets", metavar="FILE", help="A GMT file or a two-column table, for enrichment.")
@click.option("--annotations", metavar="FILE", help="A table of names and what is known of them, for associations.")
@click.option(
    "--annotated", type=click.Choice(["rows", "columns"]), help="What it describes, if the names cannot tell."
)
@click.option("--matrix", metavar="INPUT", help="The fitted matrix, if it is no longer where it was.")
@view_option
@prepared_option
@overwrite_option
@input_options
def report(fit: str, output: str | None, matrix: str | None, annotated: str | None, **options: Any) -> None:
    """Write a fit as one self-contained HTML page."""
    from dcc.cli.tables import read_features
    from dcc.storage.location import Location
    from dcc.storage.ownership import Output

    output, reading = output or f"{fit.rstrip('/' + os.sep).removesuffix('.zarr')}.html", take_input_options(options)
    if reading and not matrix:
        raise dcc.InputError("Flags that describe a matrix need --matrix.")
    model = load_fit(fit, options.pop("view"))
    if path := options["annotations"]:
        Output.claim(Location.of(output), inputs=[Location.of(path)], overwrite=options["overwrite"], is_store=False)
        names = model.row_names_.astype(str).append(model.column_names_.astype(str))
        table = read_features(path, names, {"encoding": reading.get("encoding")})
        options["annotations"] = {annotated: table} if annotated else table
    dcc.report(model, output, X=matrix and dcc.open(matrix, **reading), **options)
    click.echo(f"Wrote {output}")


@click.command()
@click.argument("fit")
@click.option("-o", "--output", required=True, help="A file ending in .csv or .gmt, or for a cube in .nc.")
@click.option("--axis", type=click.Choice(["rows", "columns", "layers"]), help="Whose clusters. [default: rows]")
@click.option("--names", metavar="ANNOTATION", help="The annotation by which to name the members.")
@view_option
@overwrite_option
def export(fit: str, output: str, **options: Any) -> None:
    """Write the members of each row cluster, or those of another axis."""
    dcc.export(load_fit(fit, options.pop("view")), output, **options)
    click.echo(f"Wrote {output}")
