"""A fit as one self-contained HTML page."""

import warnings
from typing import Any

import jinja2

from dcc.analysis.plots.style import evenly
from dcc.analysis.report.contents import contents_of
from dcc.analysis.report.figures import MOST_MAPS, figures_of, maps_of
from dcc.analysis.report.findings import N_MARKERS, Known, findings_of
from dcc.analysis.report.groupings import Grouping, groupings_of
from dcc.analysis.report.reading import Reading, reading_of
from dcc.analysis.titles import item_titles
from dcc.io.backing import inputs_of
from dcc.matrix.names import Names
from dcc.prepare.views import inputs_by_view
from dcc.results.accessors import result_of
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
    samples: Any = None,
    survival: tuple[str, str] | None = None,
    overwrite: bool = False,
) -> None:
    """Write a page on which each cluster or co-cluster has its picture, members, markers, enrichment and associations.

    `X` is the fitted matrix, or the views. By default it is opened from the path that the fit was made from; without
    it, pictures and markers are left out. `gene_sets` is as for `dcc.enrich`. `annotations` describes the rows or the
    columns, as for `dcc.associate`; by default the matrix's own are tested. A dictionary can give a table per axis.
    `samples` and `survival` are as for `dcc.associate` too. The matrix is read twice.
    """
    result = result_of(model)
    fit = result.fit
    inputs = [*fit.provenance.locations, *inputs_of(X), *inputs_of(gene_sets)]
    claimed = Output.claim(Location.of(output), inputs=inputs, overwrite=overwrite, is_store=False)
    groupings = groupings_of(model)
    readings = _readings(model, X, groupings)
    doubts = [doubt for own in readings.values() for doubt in own.doubts]
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=2)
    notes = [*result.notes, *doubts, *(note for own in readings.values() for note in own.notes)]
    if all(own.heatmap is None for own in readings.values()):
        notes.append("The plots of the data are left out, and so are markers. Pass the matrix as X= (--matrix).")
    findings = findings_of(model, groupings, readings, Known(gene_sets, annotations, samples, survival))
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "templates"), autoescape=True)
    contents = contents_of(result, groupings, findings, readings.get(None, Reading()).pictures)
    page = templates.get_template("page.html").render(
        result=result,
        axes={axis: _about(result.names(axis)) for axis in result.structure.axes},
        views=model.views_ if result.views else {},
        weights=model.view_weights_ if result.views else {},
        notes=dict.fromkeys(notes + findings.notes),
        ending=_ending(result),
        contents=contents | {"maps": maps_of(result, groupings), "mostMaps": MOST_MAPS},
        figures=figures_of(model, readings, findings.survival),
        version=__version__,
    )
    claimed.write_text(page)


def _readings(model: Any, X: Any, groupings: list[Grouping]) -> dict[str | None, Reading]:
    """That of the fitted matrix under None, or else those of the views by name."""
    if (result := result_of(model)).has_one_matrix:
        return {None: reading_of(result, X, groupings, N_MARKERS)}
    given = {} if X is None else inputs_by_view(X, [view.name for view in result.views])
    readings: dict[str | None, Reading] = {}
    for place, (name, view) in zip(result.views, model.views_.items(), strict=True):
        own = [grouping.within(place.rows) for grouping in groupings if grouping.axis == "rows"]
        n_markers = max(N_MARKERS // len(result.views), 1)
        readings[name] = reading_of(result_of(view), given.get(name), own, n_markers, has_pictures=False)
    return readings


def _about(items: Names) -> dict[str, Any]:
    """What the input calls an axis's items, and a few of them."""
    heading = " and ".join(items.stacked_index.dims) if items.stacked_index else items.heading
    has_names = items.labels is not None or items.stacked_index
    return {
        "size": items.size,
        "heading": heading,
        "some": list(item_titles(items, evenly(items.size, 3))) if has_names else [],
    }


def _ending(result: Result) -> str:
    """The key of the template's sentence on whether the result is final."""
    stops = set(result.history.steps.get("stop", ()))
    if any("Raise max_iter" in note for note in result.notes):
        return "unsettled"
    if "sweep limit" in stops:
        return "cut short" if result.fit.options.get("max_iter") is not None else "planned"
    return "converged" if "converged" in stops else "complete"
