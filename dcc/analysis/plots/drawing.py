"""The plots of `dcc.plots`. Each draws on `ax`, or on a new figure, and returns the axes."""

from itertools import chain
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import Patch, Rectangle

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice
from dcc.analysis.plots.thumbnail import thumbnail
from dcc.io.submatrices import fitted_matrix, take
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import default_block_rows
from dcc.results.accessors import result_of
from dcc.results.overlapping import N_ORDERED, Overlapping
from dcc.results.partition import AXES, Partition
from dcc.results.result import Result
from dcc.results.tripartition import Tripartition

_MOST_LINES = 60
_MOST_ITEMS = 1000
_OUTLINES = ["black", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#7f3fbf"]


def heatmap(model: Any, X: Any, *, ax: Axes | None = None, client: Any = None) -> Axes:
    """The matrix `X`, reordered so that co-clusters show, with their outlines. It works at any size.

    Where co-clusters overlap, as PONEOCC's do, rows are standardised, and the six best are ordered and outlined.
    """
    result = result_of(model).unfolded
    ax, orders, is_overlapping = axes_or_new(ax), _orders(result), isinstance(result.structure, Overlapping)
    matrix = fitted_matrix(X, result.fit.rows, result.fit.columns, result.fit.preparation)
    picture = thumbnail(matrix, orders, is_overlapping, client)
    low, high = np.nanquantile(picture, [0.01, 0.99]) if np.isfinite(picture).any() else (0, 1)
    if is_overlapping:
        colours, label, high = "RdBu_r", "value, standardised by row", max(-low, high)
        low = -high
    else:
        colours, label = "viridis", "value"
    extent = (0, result.shape[1], result.shape[0], 0)
    image = ax.imshow(picture, colours, aspect="auto", interpolation="nearest", extent=extent, vmin=low, vmax=high)
    ax.figure.colorbar(image, ax=ax, label=label)
    if is_overlapping:
        _outline_each(_rectangles(result.coclusters[:N_ORDERED], orders), ax)
    else:
        blocks = chain.from_iterable(_rectangles(result.coclusters, orders))
        ax.add_collection(PatchCollection(list(blocks), facecolor="none", edgecolor="white", linewidth=0.6))
    ax.set(xlabel=_column_title(model), ylabel="rows, reordered")
    return ax


def _outline_each(groups: list[list[Rectangle]], ax: Axes) -> None:
    handles = []
    for number, (rectangles, colour) in enumerate(zip(groups, _OUTLINES, strict=False)):
        ax.add_collection(PatchCollection(rectangles, facecolor="none", edgecolor=colour, linewidth=1.5))
        handles.append(Patch(fill=False, edgecolor=colour, label=str(number)))
    if handles:
        ax.legend(handles=handles, title="co-cluster", loc="lower right", fontsize="small")


def profiles(cocluster: Any, X: Any, *, ax: Axes | None = None) -> Axes:
    """Up to 60 of a co-cluster's rows across its columns, less their means, coloured by sign.

    The bold lines are the means of all its rows. A level is drawn across all columns, with its own shaded.
    """
    cocluster = cocluster._unfolded
    ax, shown, is_level = axes_or_new(ax), evenly(len(cocluster.rows), _MOST_LINES), cocluster.kind == "level"
    matrix = fitted_matrix(X, cocluster._all_rows, cocluster._all_columns)
    columns = np.arange(matrix.shape[1]) if is_level else cocluster.columns
    values, signs = _centred(matrix, cocluster.rows[shown], columns), cocluster.signs[shown]
    means = {sign: _mean_row(matrix, cocluster.rows[cocluster.signs == sign], columns) for sign in (1, -1)}
    order = np.argsort(sum(sign * np.sum(cocluster.signs == sign) * mean.filled(0) for sign, mean in means.items()))
    if is_level:
        order = order[np.argsort(np.isin(order, cocluster.columns), kind="stable")]
        edges = len(order) - cocluster.shape[1] - 0.5, len(order) - 0.5
        ax.axvspan(*edges, color="0.9", label=f"{cocluster.shape[1]:,} columns")
    titles = ("raised", "lowered") if is_level else ("rows", "mirrored")
    for sign, colour, title in zip((1, -1), ("#0072b2", "#d55e00"), titles, strict=True):
        if len(lines := values[signs == sign][:, order]):
            ax.plot(lines.T, color=colour, alpha=0.15, linewidth=0.8)
        if n_rows := np.sum(cocluster.signs == sign):
            ax.plot(means[sign][order], color=colour, label=f"{n_rows:,} {title}")
    ax.set(xlabel="all columns, by level" if is_level else "columns, by profile", ylabel="value less row mean")
    ax.legend(fontsize="small")
    return ax


def _centred(matrix: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ma.MaskedArray:
    values = np.ma.masked_invalid(take(matrix, rows, columns))
    return values - values.mean(axis=1, keepdims=True)


def _mean_row(matrix: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ma.MaskedArray:
    """Of centred rows, a bounded number at a time."""
    sums, counts, height = np.zeros(len(columns)), np.zeros(len(columns)), default_block_rows(len(columns))
    for start in range(0, len(rows), height):
        values = _centred(matrix, rows[start : start + height], columns)
        sums, counts = sums + values.filled(0).sum(axis=0, dtype=np.float64), counts + values.count(axis=0)
    return np.ma.divide(sums, counts)


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """The objective at each step, with a line per chain and burn-in shaded."""
    history, ax = result_of(model).history, axes_or_new(ax)
    for trace in history.traces():
        # A single iteration would be a line of no length.
        ax.plot(trace, linewidth=1, marker="o" if len(trace) == 1 else None)
    if history.burn_in:
        ax.axvspan(0, history.burn_in, color="0.9", label="burn-in")
        ax.legend(fontsize="small")
    ax.set(xlabel="iteration", ylabel="objective")
    return ax


def memberships(model: Any, axis: str = "rows", *, ax: Axes | None = None) -> Axes:
    """Each row's or column's probability of each cluster; where co-clusters overlap, its sign in each."""
    structure = result_of(model).structure
    check_choice("axis", axis, structure.axes)
    ax, order = axes_or_new(ax), structure.order(axis)
    shown = order[evenly(len(order), _MOST_ITEMS)]
    if isinstance(structure, Partition | Tripartition):
        table = structure.along(axis).probabilities_at(shown).T
        title, label, colours, low = "cluster", "probability", "Blues", 0
    elif isinstance(structure, Overlapping):
        table = structure.sign_table(axis)[:, shown] if len(structure) else np.zeros((1, len(shown)))
        title, label, colours, low = "co-cluster", "sign", "RdBu", -1
    else:
        raise InputError(f"There is no plot of memberships for a {type(structure).__name__}.")
    extent = (0, len(order), len(table) - 0.5, -0.5)
    image = ax.imshow(table, colours, aspect="auto", interpolation="nearest", extent=extent, vmin=low, vmax=1)
    ax.figure.colorbar(image, ax=ax, label=label)
    ax.locator_params(axis="y", integer=True)
    ax.set(xlabel=f"{axis}, reordered", ylabel=title)
    return ax


def partition(model: Any, *, ax: Axes | None = None) -> Axes:
    """The blocks of a partition, such as a Bayesian model's, coloured by their means. It needs no data."""
    result = result_of(model).unfolded
    if not isinstance(result.structure, Partition):
        raise InputError(f"{result.model}'s co-clusters overlap, so they are not a partition. Use heatmap.")
    ax, orders, table = axes_or_new(ax), _orders(result), result.structure.summary()
    groups = _rectangles(result.coclusters, orders)
    blocks = PatchCollection(
        [one for group in groups for one in group], edgecolor="white", linewidth=0.6, cmap=colormaps["viridis"]
    )
    if "mean" in table:
        blocks.set_array(np.repeat(table["mean"].to_numpy(), list(map(len, groups))))
        ax.figure.colorbar(blocks, ax=ax, label="block mean")
    ax.add_collection(blocks)
    ax.set(xlim=(0, len(orders[1])), ylim=(len(orders[0]), 0), xlabel=_column_title(model), ylabel="rows, reordered")
    return ax


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(layout="constrained")[1]
    return ax


def evenly(size: int, most: int) -> np.ndarray:
    return np.linspace(0, size - 1, min(size, most)).astype(int)


def _column_title(model: Any) -> str:
    return "columns within layers, reordered" if "layers" in result_of(model).structure.axes else "columns, reordered"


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
