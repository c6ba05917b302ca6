"""`dcc predict`."""

from typing import Any

import click

import dcc
from dcc.cli.common import (
    connected,
    input_options,
    load_fit,
    overwrite_option,
    prepared_option,
    take_input_options,
    view_option,
)


@click.command()
@click.argument("fit")
@click.argument("source", metavar="INPUT")
@click.option("-o", "--output", help="Where to write. A table is CSV, unless it ends in .parquet or .zarr.")
@click.option("--top", type=int, metavar="N", help="INPUT is a matrix: list each row's N best unseen columns.")
@click.option("--candidates", metavar="FILE", help="With --top: choose among the columns that it names, one a line.")
@click.option("--include-seen", is_flag=True, help="With --top: also list what a row has chosen before.")
@click.option("--explain", is_flag=True, help="With --top: name the row's own columns behind each pick.")
@click.option("--impute", is_flag=True, help="INPUT is a matrix: write it to Zarr with its gaps filled.")
@click.option("--allow-unseen", is_flag=True, help="Accept pairs even if all their names are new.")
@view_option
@prepared_option
@click.option("--workers", type=click.IntRange(1), help="Start a local Dask cluster of this many processes.")
@click.option("--scheduler", metavar="ADDRESS", help="Use a running Dask cluster.")
@overwrite_option
@input_options
def predict(fit: str, source: str, output: str | None, top: int | None, impute: bool, **options: Any) -> None:
    """Predict from a Bayesian fit. INPUT lists pairs, a row name and a column name on each line."""
    from dcc.cli.tables import read_names, read_pairs, with_names_like, write_table
    from dcc.io.backing import inputs_of
    from dcc.io.table_output import claim_table, is_table_path, write_parts
    from dcc.models.bayes.estimator import Bayesian
    from dcc.models.bayes.likelihoods.categorical import Categorical
    from dcc.models.bayes.predict.fitted import known_names
    from dcc.models.bayes.predict.recommending import with_reasons_as_text
    from dcc.results.result import one_view_needed
    from dcc.storage.location import Location
    from dcc.storage.ownership import Output

    model, reading, overwrite = load_fit(fit, options["view"]), take_input_options(options), options["overwrite"]
    if not isinstance(model, Bayesian):
        raise dcc.InputError(f"{type(model).__name__} does not predict. Fit a Bayesian model, such as LDCC.")
    if model.result_.views:
        raise one_view_needed(model.result_.views)
    if impute and (top is not None or not output):
        raise dcc.InputError("--impute needs --output, and does not go with --top.")
    is_pairs = not impute and top is None
    if (options["allow_unseen"] and not is_pairs) or (
        is_pairs and reading.keys() - {"separator", "encoding", "header"}
    ):
        raise dcc.InputError(
            "--allow-unseen applies to pairs only, and flags that describe a matrix to --top and --impute only."
        )
    rows, columns = known_names(model.result_.fit, "rows"), known_names(model.result_.fit, "columns")
    kinds = {name: options[name] for name in ("include_seen", "explain")}
    if (options["candidates"] or any(kinds.values())) and top is None:
        raise dcc.InputError("--candidates, --include-seen and --explain go with --top.")
    place = connected(options["workers"], options["scheduler"], None)
    client = click.get_current_context().with_resource(place).get("client")
    if impute and output:
        matrix = with_names_like(dcc.open(source, **reading), rows, columns)
        model.impute(matrix, output, overwrite=overwrite, client=client)
        click.echo(f"Wrote {output}")
        return
    inputs = [*model.result_.fit.provenance.locations, *inputs_of(source), *inputs_of(options["candidates"])]
    claimed, is_streamed = None, bool(output and is_table_path(output))
    if output and is_streamed:
        claimed = claim_table(output, inputs, overwrite)
    elif output:
        claimed = Output.claim(Location.of(output), inputs=inputs, overwrite=overwrite, is_store=False)
    if top is not None:
        matrix = with_names_like(dcc.open(source, **reading), rows, columns)
        candidates = read_names(options["candidates"], columns) if options["candidates"] else None
        writing = {"output": output, "overwrite": overwrite} if is_streamed else {}
        table = model.recommend(matrix, top, columns=candidates, client=client, **kinds, **writing)
        if is_streamed:
            return
        table = with_reasons_as_text(table)
    else:
        table = read_pairs(source, rows, columns, reading)
        table["prediction"] = model.predict(
            table.row, table.column, allow_unseen=options["allow_unseen"], client=client
        )
        if model.likelihood_ in Categorical.names:
            headings = [f"p({value:g})" for value in model.classes_]
            table[headings] = model.predict_proba(table.row, table.column, allow_unseen=True)
        table["unseen"] = ~(table.row.isin(rows) & table.column.isin(columns))
    if claimed and is_streamed:
        write_parts([table], claimed)
    else:
        write_table(table, claimed)
