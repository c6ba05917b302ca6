"""The report's figures of the whole fit."""

import base64
import io
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from dcc.analysis import geography
from dcc.analysis.plots import cubes, drawing, heatmaps
from dcc.analysis.report.findings import Drawn
from dcc.results.accessors import result_of
from dcc.results.partition import Partition


def figures_of(model: Any, drawn: Drawn) -> list[tuple[str, str | None, str]]:
    """For each, the name under which the template has its caption, any view that it is of, and a PNG in base 64."""
    result, matrix = result_of(model), drawn.get(None)
    labels, structure = geography.labels_by_axis(result), result.structure
    has_probabilities = isinstance(structure, Partition) and structure.rows.probabilities is not None
    has_bands = not isinstance(result.unfolded.structure, Partition) and result.coclusters
    plots: dict[str, tuple[Any, Any]] = {
        "map": (geography.map_axis(labels), cubes.map),
        "timeline": (geography.time_axis(labels), cubes.timeline),
        "bands" if has_bands else "heatmap": (matrix is not None, partial(heatmaps.heatmap, X=matrix)),
        "partition": (isinstance(result.unfolded.structure, Partition) and not result.views, heatmaps.partition),
        "memberships": (has_probabilities, drawing.memberships),
        "convergence": (True, drawing.convergence),
    }
    of_views = [
        ("heatmap", name, _image(partial(heatmaps.heatmap, X=own), model.views_[name]))
        for name, own in drawn.items()
        if name
    ]
    return [*of_views, *((name, None, _image(plot, model)) for name, (is_shown, plot) in plots.items() if is_shown)]


def _image(plot: Any, model: Any) -> str:
    figure, image = Figure((6.5, 4.8), layout="constrained"), io.BytesIO()
    plot(model, ax=figure.subplots())
    figure.savefig(image, format="png", dpi=120)
    return base64.b64encode(image.getvalue()).decode()
