"""A fit as one self-contained HTML page."""

import base64
import io
import warnings
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dcc._utils.errors import InputError
from dcc.analysis import geography
from dcc.analysis.enrichment import axis_of_genes, enrich
from dcc.analysis.plots import cubes, drawing, heatmaps
from dcc.io import opening
from dcc.io.backing import inputs_of
from dcc.io.submatrices import fitted_matrix
from dcc.matrix.fingerprint import fingerprint
from dcc.matrix.matrix import Matrix
from dcc.matrix.replaying import replayed
from dcc.results.accessors import result_of
from dcc.results.new_data import open_like_fitted
from dcc.results.overlapping import Overlapping
from dcc.results.partition import Partition
from dcc.results.result import Fit, Result
from dcc.results.tripartition import Tripartition
from dcc.storage.location import Location, PathLike
from dcc.storage.ownership import Output
from dcc.version import __version__

_MOST_PROFILES = 6
_MOST_NAMES = 5000
_MOST_LINES = 500
_GROUP_KEYS = ["cluster", "cocluster", "sign"]


def report(model: Any, output: PathLike, *, X: Any = None, gene_sets: Any = None, overwrite: bool = False) -> None:
    """Write a page with the summary, plots, searchable member lists, any enrichment, and the settings.

    `X` is the fitted matrix. By default it is opened from the path that the fit was made from; without it,
    the plots of the data are left out. `gene_sets` is as for `dcc.enrich`.
    """
    result = result_of(model)
    fit = result.fit
    inputs = [*fit.provenance.locations, *inputs_of(X), *inputs_of(gene_sets)]
    claimed = Output.claim(Location.of(output), inputs=inputs, overwrite=overwrite, is_store=False)
    matrix, doubts = _matrix_to_draw(fit, X)
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=2)
    notes = result.notes + doubts
    if matrix is None:
        notes.append("The plots of the data are left out. Pass the matrix as X= (--matrix) to get them.")
    enriched = None if gene_sets is None else enrich(model, gene_sets, axis=axis_of_genes(result, gene_sets))
    template = jinja2.Environment(autoescape=True).from_string(files(__package__).joinpath("page.html").read_text())
    page = template.render(
        name=result.model,
        shape=result.shape,
        n_coclusters=len(result.coclusters),
        notes=notes,
        preparation=fit.preparation,
        summary=_table(result.structure.summary().reset_index()),
        plots=_plots(model, matrix),
        groups=_member_lists(result),
        most_names=_MOST_NAMES,
        enrichment=None
        if enriched is None
        else _table(enriched.groupby(list(enriched.columns.intersection(_GROUP_KEYS))).head(5)),
        n_unmapped=0 if enriched is None else len(enriched.attrs["unmapped"]),
        settings=result.settings,
        version=__version__,
    )
    claimed.write_text(page)


def _matrix_to_draw(fit: Fit, X: Any) -> tuple[Matrix | None, list[str]]:
    """The matrix, if there is one to show, and what is wrong with it."""

    def is_fitted(matrix: Matrix) -> bool:
        return fit.provenance.fingerprint is None or fit.provenance.fingerprint == fingerprint(matrix.blocks())

    if X is not None:
        matrix = fitted_matrix(open_like_fitted(fit, X), fit.rows, fit.columns)
        return matrix, [] if is_fitted(matrix) else ["The matrix that is drawn differs from the one that was fitted."]
    if not fit.origin:
        return None, []
    try:
        matrix = fitted_matrix(replayed(opening.open(**fit.origin), fit.preparation), fit.rows, fit.columns)
        if is_fitted(matrix):
            return matrix, []
    except InputError as error:
        return None, [str(error)]
    return None, [f"{fit.origin['X']} has changed since it was fitted, so it is not drawn."]


def _table(table: pd.DataFrame) -> str:
    """pandas escapes the cells."""
    return (
        table.to_html(index=False, border=0, max_rows=_MOST_LINES, float_format="{:.4g}".format) if len(table) else ""
    )


def _plots(model: Any, matrix: Any) -> dict[str, str]:
    result, plots = result_of(model), {}

    def add(title: str, plot: Callable[..., Any], *arguments: Any) -> None:
        figure, image = Figure((6, 4.2), layout="constrained"), io.BytesIO()
        plot(*arguments, ax=figure.subplots())
        figure.savefig(image, format="png", dpi=120)
        plots[title] = base64.b64encode(image.getvalue()).decode()

    labels = geography.labels_by_axis(result)
    if geography.map_axis(labels):
        add("The clusters in space", cubes.map, model)
    if geography.time_axis(labels):
        add("The clusters in time", cubes.timeline, model)
    if matrix is not None:
        add("The matrix, reordered", heatmaps.heatmap, model, matrix)
    if isinstance(result.structure, Partition | Tripartition):
        add("The blocks", heatmaps.partition, model)
    if result.coclusters and isinstance(result.structure, Partition | Overlapping):
        add("Row memberships", drawing.memberships, model)
    add("Convergence", drawing.convergence, model)
    if matrix is not None and isinstance(result.structure, Overlapping):
        for number, found in enumerate(result.coclusters[:_MOST_PROFILES]):
            add(f"Co-cluster {number}", drawing.profiles, found, matrix)
    return plots


def _member_lists(result: Result) -> dict[str, tuple[int, list[str]]]:
    """By title, each with its full size. A partition lists its clusters, which its blocks share."""
    lists = {}
    if isinstance(result.structure, Partition | Tripartition):
        for axis in result.structure.axes:
            labels, names = result.structure.along(axis).labels[:], result.names(axis).index
            for label in np.unique(labels[labels >= 0]):
                members = names[labels == label]
                lists[f"{axis[:-1].capitalize()} cluster {label}"] = len(members), list(map(str, members[:_MOST_NAMES]))
        return lists
    for number, found in enumerate(result.coclusters):
        signed = zip(found.row_names[:_MOST_NAMES], found.signs, strict=False)
        opposite = "lowered" if found.kind == "level" else "mirrored"
        rows = [f"{name} ({opposite})" if sign < 0 else str(name) for name, sign in signed]
        lists[f"Co-cluster {number}: rows"] = found.shape[0], rows
        lists[f"Co-cluster {number}: columns"] = found.shape[1], list(map(str, found.column_names[:_MOST_NAMES]))
    return lists
