"""Overlapping co-clusters, one below the other. No single order of the rows would keep each of them together."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch

from dcc.analysis.passes import Question, cells_question
from dcc.analysis.plots.margins import Margin, add_keys
from dcc.analysis.plots.style import SIGN_COLOURS, as_text, evenly
from dcc.results.overlapping import N_ORDERED
from dcc.results.result import Result

_MOST_ROWS, _MOST_COLUMNS = 50, 600
# Of a band's height: the space above it for its title and the bar of its columns, and that bar.
_HEADING, _BAR = 0.36, 0.07
_SIGN_TITLES = {1: "raised, or as the profile", -1: "lowered, or mirrored"}


def _shown(result: Result) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """The rows and columns that are drawn, and for each co-cluster the places of those rows among its own."""
    best, order = result.coclusters[:N_ORDERED], result.structure.order("columns")
    own_columns = [one.columns[evenly(len(one.columns), _MOST_COLUMNS // N_ORDERED)] for one in best]
    columns = order[np.isin(order, np.concatenate([order[evenly(len(order), _MOST_COLUMNS)], *own_columns]))]
    shown = [np.argsort(-one.signs, kind="stable")[evenly(len(one.rows), _MOST_ROWS)] for one in best]
    return np.unique(np.concatenate([one.rows[own] for one, own in zip(best, shown, strict=True)])), columns, shown


def cells_of_bands(result: Result) -> Question:
    return cells_question(*_shown(result)[:2])


def draw_bands(result: Result, cells: np.ndarray, ax: Axes, annotations: tuple[Any, Any], batch_effects: bool) -> None:
    """Each of the best co-clusters is a band of its rows, across all columns in one order."""
    best, (rows, columns, shown), n_columns = result.coclusters[:N_ORDERED], _shown(result), result.shape[1]
    batches = None if batch_effects else result.batches
    values = pd.DataFrame(cells.T, columns=rows)
    values -= values.groupby(batches.codes[columns]).transform("mean") if batches else values.mean()
    values /= values.std(ddof=0)

    ax.set(xlim=(0, len(columns)), ylim=(len(best), 0))
    legend: dict[str, Patch] = {}
    for number, (one, own) in enumerate(zip(best, shown, strict=True)):
        top, is_inside = number + _HEADING / (1 + _HEADING), np.isin(columns, one.columns)
        band = ax.inset_axes((0, top, len(columns), number + 1 - top), transform=ax.transData, xticks=[])
        extent, picture = (0, len(columns), len(own), 0), values[one.rows[own]].to_numpy().T
        image = band.imshow(picture, "RdBu_r", aspect="auto", interpolation="none", extent=extent, vmin=-3, vmax=3)
        edges = np.flatnonzero(np.diff(is_inside, prepend=False, append=False)).reshape(-1, 2)
        ax.broken_barh([(start, stop - start) for start, stop in edges], (top - _BAR, _BAR), color="0.15", linewidth=0)
        title = "Co-cluster {}: {:,} rows x {:,} columns".format(
            as_text(result.cluster_titles("rows")[number]), *one.shape
        )
        ax.text(0, top - 1.3 * _BAR, title, size=8, va="bottom")
        left = Margin(band, "rows", result.names("rows"), one.rows[own])
        left.add_bar(to_rgba_array([SIGN_COLOURS[sign] for sign in one.signs[own]]))
        left.add_annotations(annotations[0], has_titles=number == len(best) - 1)
        left.add_names(_MOST_ROWS // len(best))
        signs = [Patch(color=SIGN_COLOURS[sign], label=_SIGN_TITLES[sign]) for sign in np.unique(one.signs)[::-1]]
        legend |= {str(patch.get_label()): patch for patch in signs + left.legend}

    above = Margin(ax, "columns", result.names("columns"), columns, after=left)
    above.add_annotations(annotations[1])
    above.add_names()
    ax.set(yticks=[], frame_on=False)
    handles = [Patch(color="0.15", label="the co-cluster's columns"), *legend.values(), *above.legend]
    add_keys(ax, image, "value, standardised by row" + ",\nwithout batch effects" * bool(batches), handles)
    sampled = f"{len(columns):,} of the " * (len(columns) < n_columns)
    ax.set_xlabel(f"{sampled}{n_columns:,} columns, reordered; up to {_MOST_ROWS} rows of each co-cluster")
