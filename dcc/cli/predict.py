"""`dcc predict`."""

from typing import Any

import click

import dcc
from dcc.cli.common import input_options, overwrite_option, take_input_options


@click.command()
@click.argument("fit")
@click.argument("source", metavar="INPUT")
@click.option("-o", "--output", help="Where to write. Tables go to standard output by default.")
@click.option("--top", type=int, metavar="N", help="INPUT is a matrix: list each row's N best unseen columns.")
@click.option("--impute", is_flag=True, help="INPUT is a matrix: write it to Zarr with its gaps filled.")
@click.option("--allow-unseen", is_flag=True, help="Accept pairs even if all their names are new.")
@click.option("--prepared", is_flag=True, default=None, help="INPUT has had the fit's steps already.")
@overwrite_option
@input_options
def predict(fit: str, source: str, output: str | None, top: int | None, impute: bool, **options: Any) -> None:
    """Predict from a Bayesian fit. INPUT lists pairs, a row name and a column name on each line."""
    from dcc.cli.tables import read_pairs, with_names_like, write_table
    from dcc.io.backing import inputs_of
    from dcc.models.bayes.estimator import Bayesian
    from dcc.models.bayes.likelihoods.categorical import Categorical
    from dcc.models.bayes.predict.methods import known_names
    from dcc.storage.location import Location
    from dcc.storage.ownership import Output

    model, reading, overwrite = dcc.load(fit), take_input_options(options), options["overwrite"]
    if not isinstance(model, Bayesian):
        raise dcc.InputError(f"{type(model).__name__} does not predict. Fit a Bayesian model, such as LDCC.")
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
    if impute and output:
        model.impute(with_names_like(dcc.open(source, **reading), rows, columns), output, overwrite=overwrite)
        click.echo(f"Wrote {output}")
        return
    inputs = [*model.result_.fit.provenance.locations, *inputs_of(source)]
    claimed = Output.claim(Location.of(output), inputs=inputs, overwrite=overwrite, is_store=False) if output else None
    if top is not None:
        table = model.recommend(with_names_like(dcc.open(source, **reading), rows, columns), top)
    else:
        table = read_pairs(source, rows, columns, reading)
        table["prediction"] = model.predict(table.row, table.column, allow_unseen=options["allow_unseen"])
        if model.likelihood_ in Categorical.names:
            headings = [f"p({value:g})" for value in model.classes_]
            table[headings] = model.predict_proba(table.row, table.column, allow_unseen=True)
        table["unseen"] = ~(table.row.isin(rows) & table.column.isin(columns))
    write_table(table, claimed)
