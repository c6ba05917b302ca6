"""`dcc report` and `dcc export`."""

import os
from typing import Any

import click

import dcc
from dcc.cli.common import input_options, overwrite_option, take_input_options


@click.command()
@click.argument("fit")
@click.option("-o", "--output", help="The page to write. [default: FIT, ending in .html]")
@click.option("--gene-sets", metavar="FILE", help="A GMT file or a two-column table, for enrichment.")
@click.option("--matrix", metavar="INPUT", help="The fitted matrix, if it is no longer where it was.")
@overwrite_option
@input_options
def report(
    fit: str, output: str | None, gene_sets: str | None, matrix: str | None, overwrite: bool, **options: Any
) -> None:
    """Write a fit as one self-contained HTML page."""
    output, reading = output or f"{fit.rstrip('/' + os.sep).removesuffix('.zarr')}.html", take_input_options(options)
    if reading and not matrix:
        raise dcc.InputError("Flags that describe a matrix need --matrix.")
    dcc.report(
        dcc.load(fit), output, X=matrix and dcc.open(matrix, **reading), gene_sets=gene_sets, overwrite=overwrite
    )
    click.echo(f"Wrote {output}")


@click.command()
@click.argument("fit")
@click.option("-o", "--output", required=True, help="A file ending in .csv or .gmt, or for a cube in .nc.")
@click.option("--axis", type=click.Choice(["rows", "columns", "layers"]), help="Write only these, each cluster once.")
@click.option("--names", metavar="ANNOTATION", help="With --axis: the annotation by which to name them.")
@overwrite_option
def export(fit: str, output: str, **options: Any) -> None:
    """Write the members of a fit's co-clusters."""
    dcc.export(dcc.load(fit), output, **options)
    click.echo(f"Wrote {output}")
