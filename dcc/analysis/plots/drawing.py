"""Plots of a co-cluster's rows, of memberships and of convergence."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice
from dcc.analysis.plots.style import SIGN_COLOURS, axes_or_new, evenly, shortened, sign_titles
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import default_block_rows
from dcc.results.accessors import result_of
from dcc.results.overlapping import Overlapping
from dcc.results.partition import Partition
from dcc.results.submatrices import take
from dcc.results.tripartition import Tripartition

_MOST_LINES = 60
_MOST_ITEMS = 1000
_SIGNS = LinearSegmentedColormap.from_list("signs", [SIGN_COLOURS[-1], "white", SIGN_COLOURS[1]])


def profiles(cocluster: Any, X: Any, *, ax: Axes | None = None) -> Axes:
    """Up to 60 of a co-cluster's rows across its columns, less their means, coloured by sign.

    The bold lines are the means of all its rows. A level is drawn across all columns, with its own shaded.
    """
    cocluster = cocluster._unfolded
    ax, shown, is_level = axes_or_new(ax), evenly(len(cocluster.rows), _MOST_LINES), cocluster.kind == "level"
    matrix = cocluster._modelled(X)
    columns = np.arange(matrix.shape[1]) if is_level else cocluster.columns
    values, signs = _centred(matrix, cocluster.rows[shown], columns), cocluster.signs[shown]
    means = {sign: _mean_row(matrix, cocluster.rows[cocluster.signs == sign], columns) for sign in (1, -1)}
    order = np.argsort(sum(sign * np.sum(cocluster.signs == sign) * mean.filled(0) for sign, mean in means.items()))
    if is_level:
        order = order[np.argsort(np.isin(order, cocluster.columns), kind="stable")]
        edges = len(order) - cocluster.shape[1] - 0.5, len(order) - 0.5
        ax.axvspan(*edges, color="0.9", label=f"{cocluster.shape[1]:,} columns")
    for sign, colour in SIGN_COLOURS.items():
        if len(lines := values[signs == sign][:, order]):
            ax.plot(lines.T, color=colour, alpha=0.15, linewidth=0.8)
        if n_rows := np.sum(cocluster.signs == sign):
            ax.plot(means[sign][order], color=colour, label=f"{n_rows:,} {sign_titles(cocluster)[sign]}")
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
        title, label, colours, low = "cluster", "probability", colormaps["Greys"], 0
    elif isinstance(structure, Overlapping):
        table = structure.sign_table(axis)[:, shown] if len(structure) else np.zeros((1, len(shown)))
        title, label, colours, low = "co-cluster", "sign", _SIGNS, -1
    else:
        raise InputError(f"There is no plot of memberships for a {type(structure).__name__}.")
    extent = (0, len(order), len(table) - 0.5, -0.5)
    image = ax.imshow(table, colours, aspect="auto", interpolation="nearest", extent=extent, vmin=low, vmax=1)
    ax.figure.colorbar(image, ax=ax, label=label)
    ax.locator_params(axis="y", integer=True)
    if (titles := result_of(model).cluster_titles(axis)).dtype == object:
        ax.set_yticks(range(len(titles)), [shortened(title, 30) for title in titles])
    ax.set(xlabel=f"{axis}, reordered", ylabel=title)
    return ax
