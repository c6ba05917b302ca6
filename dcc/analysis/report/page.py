"""A fit as one self-contained HTML page."""

import warnings
from dataclasses import replace
from typing import Any

import jinja2

from dcc._utils.errors import InputError
from dcc.analysis.report.contents import contents_of
from dcc.analysis.report.figures import figures_of
from dcc.analysis.report.findings import Drawn, findings_of
from dcc.io.backing import inputs_of
from dcc.matrix.matrix import Matrix
from dcc.prepare import opening
from dcc.prepare.views import inputs_by_view
from dcc.results.accessors import result_of
from dcc.results.new_data import OtherValuesError, open_like_fit
from dcc.results.result import Result
from dcc.storage.location import Location, PathLike
from dcc.storage.ownership import Output
from dcc.version import __version__


def report(
    model: Any,
    output: PathLike,
    *,
    X: Any = None,
    gene_sets: Any = None,
    annotations: Any = None,
    overwrite: bool = False,
) -> None:
    """Write a page on which each cluster or co-cluster has its picture, members, markers, enrichment and associations.

    `X` is the fitted matrix, or the views. By default it is opened from the path that the fit was made from; without
    it, pictures and markers are left out. `gene_sets` is as for `dcc.enrich`. `annotations` describes the rows or the
    columns, as for `dcc.associate`; by default the matrix's own are tested. A dictionary can give a table per axis.
    """
    result = result_of(model)
    fit = result.fit
    inputs = [*fit.provenance.locations, *inputs_of(X), *inputs_of(gene_sets)]
    claimed = Output.claim(Location.of(output), inputs=inputs, overwrite=overwrite, is_store=False)
    drawn, doubts = _matrices_to_draw(model, X)
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=2)
    notes = result.notes + doubts
    if not drawn:
        notes.append("The plots of the data are left out, and so are markers. Pass the matrix as X= (--matrix).")
    findings = findings_of(model, {} if doubts else drawn, gene_sets, annotations)
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "templates"), autoescape=True)
    page = templates.get_template("page.html").render(
        result=result,
        views=model.views_ if result.views else {},
        weights=model.view_weights_ if result.views else {},
        notes=notes + findings.notes,
        stops=set(result.history.steps.get("stop", ())) - {""},
        contents=contents_of(result, drawn.get(None), findings),
        figures=figures_of(model, drawn),
        version=__version__,
    )
    claimed.write_text(page)


def _matrices_to_draw(model: Any, X: Any) -> tuple[Drawn, list[str]]:
    """And what is wrong with them."""
    if (result := result_of(model)).has_one_matrix:
        found: dict[str | None, Any] = {None: _matrix_to_draw(result, X)}
    else:
        given = {} if X is None else inputs_by_view(X, [view.name for view in result.views])
        found = {name: _matrix_to_draw(result_of(view), given.get(name)) for name, view in model.views_.items()}
    drawn = {name: matrix for name, (matrix, _) in found.items() if matrix is not None}
    return drawn, [doubt for _, doubts in found.values() for doubt in doubts]


def _matrix_to_draw(result: Result, X: Any) -> tuple[Matrix | None, list[str]]:
    """The matrix, if there is one to show, and what is wrong with it."""
    fit = result.fit
    if X is not None:
        given = open_like_fit(X, fit)
        try:
            return result.open_fitted(given), []
        except OtherValuesError:
            doubt = "The matrix that is drawn differs from the one that was fitted, so markers are left out."
            return result.open_fitted(replace(given, is_prepared=False)), [doubt]
    if not fit.origin:
        return None, []
    try:
        return result.open_fitted(opening.open(**fit.origin)), []  # type: ignore[arg-type]
    except OtherValuesError:
        return None, [f"{fit.origin['X']} has changed since it was fitted, so it is not drawn."]
    except InputError as error:
        return None, [str(error)]
