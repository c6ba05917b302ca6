"""The plots of `dcc.plots`. Each draws on `ax`, or on a new figure, and returns the axes."""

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

_MOST_OUTLINED = 6
_MOST_LINES = 60
_MOST_ITEMS = 1000
_OUTLINES = ["black", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#7f3fbf"]


def heatmap(model: Any, X: Any, *, ax: Axes | None = None, client: Any = None) -> Axes:
    """The matrix `X`, reordered so that co-clusters show, with their outlines. It works at any size.

    PONEOCC's rows are standardised, and its six best co-clusters are ordered and outlined.
    """
    ax, is_grid, orders = _axes(ax), hasattr(model, "row_labels_"), _orders(model)
    picture = thumbnail(fitted_matrix(X, model._fit.rows, model._fit.columns), orders, not is_grid, client)
    low, high = np.nanquantile(picture, [0.01, 0.99]) if np.isfinite(picture).any() else (0, 1)
    colours: dict[str, Any] = (
        {"cmap": "viridis", "vmin": low, "vmax": high}
        if is_grid
        else {"cmap": "RdBu_r", "vmin": -max(-low, high), "vmax": max(-low, high)}
    )
    image = ax.imshow(
        picture, aspect="auto", interpolation="nearest", extent=(0, len(orders[1]), len(orders[0]), 0), **colours
    )
    ax.figure.colorbar(image, ax=ax, label="value" if is_grid else "value, standardised by row")
    shown = model.coclusters_ if is_grid else model.coclusters_[:_MOST_OUTLINED]
    for number, rectangles in enumerate(_rectangles(shown, orders)):
        style = ("white", 0.6) if is_grid else (_OUTLINES[number], 1.5)
        ax.add_collection(PatchCollection(rectangles, facecolor="none", edgecolor=style[0], linewidth=style[1]))
    if shown and not is_grid:
        handles = [Patch(fill=False, edgecolor=_OUTLINES[number], label=str(number)) for number in range(len(shown))]
        ax.legend(handles=handles, title="co-cluster", loc="lower right", fontsize="small")
    ax.set(xlabel="columns, reordered", ylabel="rows, reordered")
    return ax


def profiles(cocluster: Any, X: Any, *, ax: Axes | None = None) -> Axes:
    """Up to 60 of a co-cluster's rows across its columns, less their means, with mirrored rows in another colour."""
    ax, shown = _axes(ax), _evenly(len(cocluster.rows), _MOST_LINES)
    matrix = fitted_matrix(X, cocluster._all_rows, cocluster._all_columns)
    values, signs = np.ma.masked_invalid(take(matrix, cocluster.rows[shown], cocluster.columns)), cocluster.signs[shown]
    values = values - values.mean(axis=1, keepdims=True)
    values = values[:, np.argsort((values * signs[:, None]).mean(axis=0).filled(0))]
    for sign, colour, title in ((1, "#0072b2", "rows"), (-1, "#d55e00", "mirrored")):
        if (signs == sign).any():
            ax.plot(values[signs == sign].T, color=colour, alpha=0.15, linewidth=0.8)
            ax.plot(
                values[signs == sign].mean(axis=0), color=colour, label=f"{np.sum(cocluster.signs == sign):,} {title}"
            )
    ax.set(xlabel="columns, by profile", ylabel="value less row mean")
    ax.legend(fontsize="small")
    return ax


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """The objective at each step, with a line per chain and burn-in shaded."""
    ax, history = _axes(ax), model.history_
    history = history[history.stage.isin(["start", "grid"])] if "chain" not in history else history
    for _, chain in history.groupby("chain") if "chain" in history else [(0, history)]:
        ax.plot(chain.objective.to_numpy(), linewidth=1)
    if n_burnt := (history.stage == "burn-in").sum():
        ax.axvspan(0, n_burnt / history.chain.nunique(), color="0.9", label="burn-in")
        ax.legend(fontsize="small")
    ax.set(xlabel="iteration", ylabel="objective")
    return ax


def memberships(model: Any, axis: str = "rows", *, ax: Axes | None = None) -> Axes:
    """Each row's or column's probability of each cluster; for PONEOCC, its sign in each co-cluster."""
    check_choice("axis", axis, ("rows", "columns"))
    ax, order = _axes(ax), _orders(model)[axis == "columns"]
    shown = order[_evenly(len(order), _MOST_ITEMS)]
    if hasattr(model, "row_labels_"):
        table, title = getattr(model, f"{axis[:-1]}_probabilities_")[shown].T, "cluster"
    else:
        table, title = np.zeros((max(len(model.coclusters_), 1), len(shown))), "co-cluster"
        for line, found in zip(table, model.coclusters_, strict=False):
            _, places, own = np.intersect1d(shown, getattr(found, axis), return_indices=True)
            line[places] = found.signs[own] if axis == "rows" else 1
    colours: dict[str, Any] = {"cmap": "Blues", "vmin": 0} if title == "cluster" else {"cmap": "RdBu", "vmin": -1}
    image = ax.imshow(
        table, aspect="auto", interpolation="nearest", vmax=1, extent=(0, len(order), len(table) - 0.5, -0.5), **colours
    )
    ax.figure.colorbar(image, ax=ax, label="probability" if title == "cluster" else "sign")
    ax.locator_params(axis="y", integer=True)
    ax.set(xlabel=f"{axis}, reordered", ylabel=title)
    return ax


def partition(model: Any, *, ax: Axes | None = None) -> Axes:
    """A Bayesian model's blocks, such as the Mondrian partition, coloured by their means. It needs no data."""
    if not hasattr(model, "row_labels_"):
        raise InputError("PONEOCC's co-clusters overlap, so they are not a partition. Use heatmap.")
    ax, orders, table = _axes(ax), _orders(model), model.summary()
    groups = _rectangles(model.coclusters_, orders)
    blocks = PatchCollection(
        [one for group in groups for one in group], edgecolor="white", linewidth=0.6, cmap=colormaps["viridis"]
    )
    if "mean" in table:
        blocks.set_array(np.repeat(table["mean"].to_numpy(), list(map(len, groups))))
        ax.figure.colorbar(blocks, ax=ax, label="block mean")
    ax.add_collection(blocks)
    ax.set(xlim=(0, len(orders[1])), ylim=(len(orders[0]), 0), xlabel="columns, reordered", ylabel="rows, reordered")
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(layout="constrained")[1]
    return ax


def _evenly(size: int, most: int) -> np.ndarray:
    return np.linspace(0, size - 1, min(size, most)).astype(int)


def _orders(model: Any) -> list[np.ndarray]:
    if hasattr(model, "row_order_"):
        return [model.row_order_, model.column_order_]
    if hasattr(model, "row_labels_"):
        # As unsigned numbers, labels of -1 come last.
        return [
            np.argsort(labels.astype(np.uint32), kind="stable") for labels in (model.row_labels_, model.column_labels_)
        ]
    orders = []
    for axis in ("rows", "columns"):
        is_inside = np.zeros((_MOST_OUTLINED, getattr(model._fit, axis).size), bool)
        is_mirrored = np.zeros(is_inside.shape[1], bool)
        for line, found in reversed(list(zip(is_inside, model.coclusters_, strict=False))):
            line[getattr(found, axis)] = True
            is_mirrored[getattr(found, axis)] = found.signs < 0 if axis == "rows" else False
        # A Gray code puts shared members between the co-clusters that share them.
        orders.append(np.lexsort((is_mirrored, *(~np.logical_xor.accumulate(is_inside))[::-1], ~is_inside.any(axis=0))))
    return orders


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
