"""`dcc demo`."""

import tempfile
from pathlib import Path

import click

import dcc
from dcc.cli.common import connected, show_fit


@click.command()
@click.option("--workers", type=click.IntRange(1), default=2, show_default=True, help="Worker processes to start.")
@click.option("-o", "--output", help="Where to write the report. [default: a new temporary folder]")
def demo(workers: int, output: str | None) -> None:
    """Plant co-clusters in a matrix, and find them again on a local cluster."""
    planted = dcc.datasets.make_planted(
        (8000, 200), n_coclusters=3, cocluster_shape=(1000, 40), noise=0.05, mirrored=0.3, missing=0.02
    )
    with tempfile.TemporaryDirectory() as folder:
        matrix = dcc.convert(planted.matrix, Path(folder, "planted.zarr"), block_rows=1000)
        click.echo(f"Wrote a noisy {matrix.shape[0]:,} x {matrix.shape[1]} matrix to Zarr, hiding:")
        for truth in planted.coclusters:
            click.echo(f"  {len(truth.rows):,} x {len(truth.columns)}, {(truth.signs < 0).sum()} rows mirrored")
        click.echo(f"\nFitting it on {workers} Dask workers. The first run also compiles the kernels.")
        with connected(workers, None, None) as executor:
            model = dcc.PONEOCC().fit(matrix, **executor)
        output = output or str(Path(tempfile.mkdtemp(prefix="dcc-demo-"), "report.html"))
        dcc.report(model, output)
    show_fit(model)
    click.echo("\nAgainst the truth, counted by cells (1 is perfect):")
    click.echo(f"  relevance {dcc.metrics.relevance(model.coclusters_, planted.coclusters):.3f}")
    click.echo(f"  recovery  {dcc.metrics.recovery(model.coclusters_, planted.coclusters):.3f}")
    click.echo(f"\nOpen the report in a browser: {output}")
