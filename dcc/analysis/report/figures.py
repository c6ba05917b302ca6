"""The report's figures: of the whole fit, and a map of each of a cube's clusters."""

import base64
import io
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from dcc._utils.validation import present
from dcc.analysis import geography
from dcc.analysis.plots import cubes, drawing, heatmaps, survival
from dcc.analysis.plots.style import SIGN_COLOURS
from dcc.analysis.report.groupings import Grouping
from dcc.analysis.report.reading import Reading
from dcc.results.accessors import result_of
from dcc.results.overlapping import Overlapping
from dcc.results.partition import Partition
from dcc.results.result import Result

MOST_MAPS = 40
_MAP_PIXELS = 300
# By a pixel's sign.
_MAP_COLOURS = {"cmap": ListedColormap([SIGN_COLOURS[-1], "0.85", SIGN_COLOURS[1]]), "vmin": -1.5, "vmax": 1.5}


def figures_of(model: Any, readings: dict[str | None, Reading], times: dict[str, Any]) -> list[tuple[Any, ...]]:
    """For each, the name under which the template has its caption, any view that it is of, and a PNG in base 64."""
    result, cells = result_of(model), readings.get(None, Reading()).heatmap
    labels, structure = geography.labels_by_axis(result), result.structure
    has_probabilities = isinstance(structure, Partition) and structure.rows.probabilities is not None
    plots: dict[str, tuple[Any, Any]] = {
        "map": (geography.map_axis(labels), cubes.map),
        "timeline": (geography.time_axis(labels), cubes.timeline),
        "bands" if heatmaps.has_bands(result) else "heatmap": (
            cells is not None,
            partial(heatmaps.draw_heatmap, picture=np.asarray(cells)),
        ),
        "survival": (times and len(result.coclusters), partial(survival.survival, **times)),
        "partition": (isinstance(result.unfolded.structure, Partition) and not result.views, heatmaps.partition),
        "memberships": (has_probabilities, drawing.memberships),
        "convergence": (not isinstance(structure, Overlapping), drawing.convergence),
    }
    of_views: list[tuple[Any, ...]] = [
        ("heatmap", name, _image(partial(heatmaps.draw_heatmap, model.views_[name], own.heatmap)))
        for name, own in readings.items()
        if name and own.heatmap is not None
    ]
    sizes = {"bands": (6.5, 6.5)}
    whole = [
        (name, None, _image(partial(plot, model), sizes.get(name)))
        for name, (is_shown, plot) in plots.items()
        if is_shown
    ]
    return of_views + whole


def maps_of(result: Result, groupings: list[Grouping]) -> dict[str, str]:
    """By the title of an entry, where its members lie."""
    labels = geography.labels_by_axis(result)
    axis, signs = geography.map_axis(labels), dict[str, np.ndarray]()
    for own in (own for own in groupings if own.axis == axis):
        each = own.groups.keys.get("sign", [1] * len(own.groups.members))
        for title, members, sign in zip(own.entry_titles, own.groups.members, each, strict=True):
            if title in signs or len(signs) < MOST_MAPS:
                signs.setdefault(title, np.zeros(own.groups.n_items, np.int8))[members] = sign

    def draw(own: np.ndarray, ax: Axes) -> None:
        grid = present(result.names(present(axis)).stacked_index).spread(own.astype(np.float32), np.nan)
        cubes.draw_map(ax, grid.squeeze() if grid.ndim > 2 else grid, _MAP_COLOURS, _MAP_PIXELS)

    return {title: _image(partial(draw, own), (4, 3)) for title, own in signs.items()}


def _image(plot: Callable[..., Any], size: tuple[float, float] | None = None) -> str:
    figure, image = Figure(size or (6.5, 4.8), layout="constrained"), io.BytesIO()
    plot(ax=figure.subplots())
    figure.savefig(image, format="png", dpi=120, bbox_inches="tight")
    return base64.b64encode(image.getvalue()).decode()
