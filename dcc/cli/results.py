"""`dcc report`, `dcc export` and `dcc pseudobulk`."""

import os
import re
from typing import Any

import click

import dcc
from dcc.cli.common import input_options, load_fit, overwrite_option, prepared_option, take_input_options, view_option

samples_option = click.option("--samples", metavar="ANNOTATION", help="The donor or sample that each item is from.")
names_option = click.option(
    "--cluster-name",
    "cluster_names",
    metavar="N=NAME",
    multiple=True,
    help="Name a row cluster, as in 0='T cells', or another, as in columns:2=ribosome. It can be repeated.",
)


def _named_fit(fit: str, options: dict[str, Any]) -> Any:
    names: dict[str, dict[str, str]] = {}
    for text in options.pop("cluster_names"):
        if not (parts := re.fullmatch(r"(?:(rows|columns|layers):)?(\d+)=(.+)", text)):
            raise dcc.InputError(f"--cluster-name takes a number and a name, as in 0='T cells', and not {text!r}.")
        names.setdefault(parts[1] or "rows", {})[parts[2]] = parts[3]
    model = load_fit(fit, options.pop("view"))
    return model.with_cluster_names(**names) if names else model


@click.command()
@click.argument("fit")
@click.option("-o", "--output", help="The page to write. [default: FIT, ending in .html]")
@click.option("--gene-sets", metavar="FILE", help="A GMT file or a two-column table, for enrichment.")
@click.option("--annotations", metavar="FILE", help="A table of names and what is known of them, for associations.")
@click.option(
    "--annotated", type=click.Choice(["rows", "columns"]), help="What it describes, if the names cannot tell."
)
@click.option("--matrix", metavar="INPUT", help="The fitted matrix, if it is no longer where it was.")
@samples_option
@click.option("--survival", nargs=2, metavar="TIME EVENT", help="The annotations of a censored time and its event.")
@names_option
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
    model = _named_fit(fit, options)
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
@names_option
@view_option
@overwrite_option
def export(fit: str, output: str, **options: Any) -> None:
    """Write the members of each row cluster, or those of another axis."""
    dcc.export(_named_fit(fit, options), output, **options)
    click.echo(f"Wrote {output}")


@click.command()
@click.argument("fit")
@click.argument("source", metavar="INPUT")
@click.option("-o", "--output", required=True, help="The CSV file to write.")
@samples_option
@names_option
@view_option
@overwrite_option
@input_options
def pseudobulk(fit: str, source: str, output: str, samples: str | None, **options: Any) -> None:
    """Write the sums of INPUT's raw counts in each cluster and sample, a line for each."""
    from dcc.analysis.export import safe_csv
    from dcc.io.backing import inputs_of
    from dcc.storage.location import Location
    from dcc.storage.ownership import Output

    if Location.of(output).suffix != "csv":
        raise dcc.InputError(f"The sums are written as CSV, so the name must end in .csv, which {output} does not.")
    model, reading = _named_fit(fit, options), take_input_options(options)
    inputs = [*model.result_.fit.provenance.locations, *inputs_of(source)]
    claimed = Output.claim(Location.of(output), inputs=inputs, overwrite=options["overwrite"], is_store=False)
    table = dcc.pseudobulk(model, dcc.open(source, **reading) if reading else source, samples)
    table = table.reset_index(allow_duplicates=True)
    claimed.write_text(safe_csv(table, digits=15))
    click.echo(f"Wrote {output}")
