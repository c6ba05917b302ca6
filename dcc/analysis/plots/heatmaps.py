"""Pictures of the matrix: all of it, its blocks alone, or one co-cluster beside the rest."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch, Rectangle

from dcc._utils.errors import InputError
from dcc.analysis.passes import Question, with_reader
from dcc.analysis.plots.bands import cells_of_bands, draw_bands
from dcc.analysis.plots.margins import Margin, add_keys
from dcc.analysis.plots.style import (
    NO_COLOUR,
    SIGN_COLOURS,
    axes_or_new,
    cluster_colours,
    evenly,
    shortened,
    sign_titles,
    value_scale,
)
from dcc.analysis.plots.thumbnail import thumbnail
from dcc.matrix.names import AXES
from dcc.results.accessors import result_of
from dcc.results.overlapping import Overlapping
from dcc.results.partition import Partition
from dcc.results.result import Result
from dcc.results.submatrices import take

_SIZE = 8.5, 6
_MOST_ROWS, _MOST_COLUMNS = 300, 1000
# Of an axis. A line or a label would hide a narrower cluster.
_NARROW = 0.025
_LONGEST_TITLE = 30
_STANDARDISED = "value, standardised by row"


def heatmap(
    model: Any,
    X: Any,
    *,
    ax: Axes | None = None,
    client: Any = None,
    row_annotations: Any = None,
    column_annotations: Any = None,
    batch_effects: bool = False,
) -> Axes:
    """The matrix `X`, reordered, with its clusters, their dendrograms and up to 60 names a side. It works at any size.

    Where co-clusters overlap, as PONEOCC's do, each of the six best is a band of its rows, standardised.
    The counts of a Poisson fit are drawn against what their row and column totals predict, and columns in different
    units as the fit standardised them. Batches' effects are taken out, unless `batch_effects` is set.
    Annotations are drawn as bars: a table that is indexed by name, or headings of the matrix's own.
    """
    result = result_of(model).unfolded
    cells = with_reader(result, X, client, lambda reader: reader.answer(heatmap_question(result, batch_effects)))
    return draw_heatmap(model, cells, ax, (row_annotations, column_annotations), batch_effects)


def has_bands(result: Result) -> bool:
    return isinstance(result.structure, Overlapping) and len(result.structure) > 0


def heatmap_question(result: Result, batch_effects: bool = False) -> Question:
    if has_bands(result):
        return cells_of_bands(result)
    return thumbnail(result, _orders(result), isinstance(result.structure, Overlapping), batch_effects)


def draw_heatmap(
    model: Any,
    picture: np.ndarray,
    ax: Axes | None = None,
    annotations: tuple[Any, Any] = (None, None),
    batch_effects: bool = False,
) -> Axes:
    """From the answer to `heatmap_question`."""
    result, ax = result_of(model).unfolded, axes_or_new(ax, _SIZE)
    if has_bands(result):
        draw_bands(result, picture, ax, annotations, batch_effects)
        return ax
    orders, is_overlapping = _orders(result), isinstance(result.structure, Overlapping)
    title = _STANDARDISED if is_overlapping else "value, standardised by column" if result.standardise else "value"
    if result.is_of_counts:
        picture, title = _pearson_residuals(picture), "count above expected (Pearson residual)"
    title += ",\nwithout batch effects" if result.effects and not batch_effects else ""
    scale = value_scale(picture, is_centred=is_overlapping or result.is_of_counts)
    extent = (0, result.shape[1], result.shape[0], 0)
    image = ax.imshow(picture, aspect="auto", interpolation="none", extent=extent, **scale)
    _outline_blocks(_rectangles(result.coclusters, orders), orders, ax)
    handles = _add_margins(model, ax, orders, annotations)
    add_keys(ax, image, title, handles)
    return ax


def partition(model: Any, *, ax: Axes | None = None) -> Axes:
    """The blocks of a partition, such as a Bayesian model's, coloured by their means. It needs no data."""
    result = result_of(model).unfolded
    if not isinstance(result.structure, Partition):
        raise InputError(f"{result.model}'s co-clusters overlap, so they are not a partition. Use heatmap.")
    ax, orders, table = axes_or_new(ax, _SIZE), _orders(result), replace(result.structure, profiles=None).summary()
    groups = _rectangles(result.coclusters, orders)
    blocks = PatchCollection([one for group in groups for one in group], linewidth=0, antialiased=False)
    if "mean" in table:
        blocks.set(**value_scale(table["mean"].to_numpy()))
        blocks.set_array(np.repeat(table["mean"].to_numpy(), list(map(len, groups))))
    ax.add_collection(blocks)
    _outline_blocks(groups, orders, ax)
    ax.set(xlim=(0, len(orders[1])), ylim=(len(orders[0]), 0))
    handles = _add_margins(model, ax, orders, (None, None))
    if "mean" in table:
        add_keys(ax, blocks, "block mean", handles)
    return ax


def cocluster(
    cocluster: Any, X: Any, *, ax: Axes | None = None, row_annotations: Any = None, column_annotations: Any = None
) -> Axes:
    """One co-cluster's rows, standardised, in its own columns on the left and in the others on the right.

    Up to 300 rows and 1,000 columns of either kind are drawn, evenly chosen. Annotations are as for `heatmap`.
    """
    found, ax = cocluster._unfolded, axes_or_new(ax, _SIZE)
    matrix, shown = found._modelled(X), evenly(len(found.rows), _MOST_ROWS)
    others = np.setdiff1d(np.arange(matrix.shape[1]), found.columns)
    parts = [own[evenly(len(own), _MOST_COLUMNS)] for own in (found.columns, others)]
    columns, signs = np.concatenate(parts), found.signs[shown]
    values = np.ma.masked_invalid(take(matrix, found.rows[shown], columns))
    values = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
    is_other, strengths = np.arange(len(columns)) >= len(parts[0]), (values * signs[:, None]).mean(axis=0).filled(0)
    down, across = np.argsort(-signs, kind="stable"), np.lexsort((-strengths, is_other))
    picture, extent = values[np.ix_(down, across)].filled(np.nan), (0, len(columns), len(shown), 0)
    image = ax.imshow(picture, "RdBu_r", aspect="auto", interpolation="none", extent=extent, vmin=-3, vmax=3)
    ax.axvline(len(parts[0]), color="black", linewidth=1)

    left = Margin(ax, "rows", found._all_rows, found.rows[shown][down])
    top = Margin(ax, "columns", found._all_columns, columns[across], after=left)
    left.add_bar(to_rgba_array([SIGN_COLOURS[sign] for sign in signs[down]]))
    top.add_bar(np.where(is_other[:, None], NO_COLOUR, (0.2, 0.2, 0.2, 1)), "member")
    counts = {sign: np.sum(found.signs == sign) for sign in SIGN_COLOURS}
    handles = [
        Patch(color=SIGN_COLOURS[sign], label=f"{n:,} {sign_titles(found)[sign]}") for sign, n in counts.items() if n
    ]
    for margin, annotations in (left, row_annotations), (top, column_annotations):
        margin.add_annotations(annotations)
        margin.add_names()
    add_keys(ax, image, _STANDARDISED, handles + left.legend + top.legend)
    is_cut = len(shown) < len(found.rows) or len(columns) < matrix.shape[1]
    ax.set_xlabel(f"its {len(found.columns):,} columns, and the other {len(others):,}" + "; a sample is drawn" * is_cut)
    return ax


def _pearson_residuals(counts: np.ndarray) -> np.ndarray:
    """Raw counts would show only which rows are deep and which columns common, and a Poisson fit allows for both."""
    known = np.ma.masked_invalid(counts)
    expected = np.ma.outer(known.mean(axis=1), known.mean(axis=0)) / known.mean()
    return ((known - expected) / np.ma.sqrt(expected)).filled(np.nan)


def _add_margins(model: Any, ax: Axes, orders: list[np.ndarray], annotations: tuple[Any, Any]) -> list[Patch]:
    """Returns the annotations' legend."""
    result, handles = result_of(model).unfolded, []
    has_layers = "layers" in result_of(model).structure.axes
    margin, structure = None, result.structure
    for axis, order, own in zip(AXES, orders, annotations, strict=True):
        margin = Margin(ax, axis, result.names(axis), order, after=margin)
        margin.add_names()
        if isinstance(structure, Partition):
            labels, sizes = structure.along(axis).labels[:][order], structure.along(axis).sizes
            places = np.bincount(labels + 1, np.arange(len(order)) + 0.5, len(sizes) + 1)[1:] / np.maximum(sizes, 1)
            # The unfolded columns' clusters are pairs, whose numbers would mislead.
            if axis == "rows" or not has_layers:
                wide = np.flatnonzero(sizes >= _NARROW * len(order))
                margin.add_bar(cluster_colours(labels), labels={places[cluster]: str(cluster) for cluster in wide})
                handles += _named_clusters(result, axis)
        margin.add_annotations(own)
        if isinstance(structure, Partition) and len(merges := (structure.trees or {}).get(axis, ())):
            margin.add_tree(np.asarray(merges), places)
        handles += margin.legend
    ax.set_xlabel(f"{len(orders[0]):,} rows x {len(orders[1]):,} columns{' within layers' * has_layers}, reordered")
    return handles


def _named_clusters(result: Result, axis: str) -> list[Patch]:
    """A bar has room only for numbers."""
    return [
        Patch(
            color=tuple(cluster_colours(number)),
            label=f"{axis[:-1]} cluster {number}: {shortened(title, _LONGEST_TITLE)}",
        )
        for number, title in enumerate(result.cluster_titles(axis))
        if str(title) != str(number)
    ]


def _outline_blocks(groups: list[list[Rectangle]], orders: list[np.ndarray], ax: Axes) -> None:
    height, width = (_NARROW * len(order) for order in orders)
    blocks = (one for group in groups for one in group)
    large = [one for one in blocks if one.get_height() >= height and one.get_width() >= width]
    ax.add_collection(PatchCollection(large, facecolor="none", edgecolor="white", linewidth=0.4))


def _orders(result: Result) -> list[np.ndarray]:
    return [result.structure.order(axis) for axis in AXES]


def _rectangles(coclusters: list[Any], orders: list[np.ndarray]) -> list[list[Rectangle]]:
    """Each co-cluster's unbroken stretches of rows, crossed with those of its columns."""
    row_places, column_places = map(np.argsort, orders)

    def stretches(places: np.ndarray) -> list[tuple[int, int]]:
        places = np.sort(places)
        return [(run[0], len(run)) for run in np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)]

    return [
        [
            Rectangle((left, top), width, height)
            for top, height in stretches(row_places[found.rows])
            for left, width in stretches(column_places[found.columns])
        ]
        for found in coclusters
    ]
