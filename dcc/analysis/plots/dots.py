"""The dot plot of markers."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from dcc._utils.validation import check_integer
from dcc.analysis.groups import Groups, names_by
from dcc.analysis.markers.comparison import Comparison, Search
from dcc.analysis.passes import Reader, with_reader
from dcc.analysis.plots.margins import add_keys
from dcc.analysis.plots.style import axes_or_new, shortened
from dcc.matrix.names import OTHER
from dcc.results.accessors import result_of

_MOST_GROUPS, _LONGEST_NAME = 30, 60
_FULL_DOT = 110


def markers(
    model: Any,
    X: Any,
    n: int = 5,
    *,
    axis: str = "rows",
    names: str | None = None,
    ax: Axes | None = None,
    client: Any = None,
) -> Axes:
    """Each cluster's `n` best markers, in every cluster. The other arguments are those of `dcc.markers`.

    A dot's area is the share of values that are not zero, and its colour the mean, scaled from 0 to 1 for each marker.
    Only the first 30 clusters are drawn.
    """
    check_integer("n", n, 1, required=True)
    result = result_of(model)
    keys = (groups := Groups.of(result, axis)).keys

    def read(reader: Reader) -> tuple[pd.Index, np.ndarray]:
        search = Search.of(result, reader, axis)
        labels, comparison = names_by(search.items, names, OTHER[axis]), Comparison.of(result, search, axis, groups)
        best = search.answer(comparison.best(n, 1))
        positions = best["position"][best["group"] < _MOST_GROUPS].unique().astype(int)
        return labels[positions], search.answer(comparison.sums_at(positions))

    labels, totals = with_reader(result, X, client, read)
    counts, n_nonzero, sums, _ = totals[:, : min(len(keys), _MOST_GROUPS)]
    means, shares = np.ma.divide(sums, counts), n_nonzero / np.maximum(counts, 1)
    if means.size:
        means = np.ma.divide(means - means.min(axis=0), means.max(axis=0) - means.min(axis=0))
    marker_names = [shortened(name, _LONGEST_NAME) for name in labels]
    height = 2 + 0.25 * len(means) + 0.07 * max(map(len, marker_names), default=0)
    ax = axes_or_new(ax, (3.5 + 0.2 * len(labels), height))
    y, x = np.indices(means.shape)
    style: dict[str, Any] = {"cmap": "Reds", "vmin": 0, "vmax": 1, "edgecolors": "0.4", "linewidths": 0.3}
    dots = ax.scatter(x, y, s=_FULL_DOT * shares, c=means.filled(0), **style)
    titles = [
        f"{shortened(number, _LONGEST_NAME)}{''.join(' +' if own > 0 else ' -' for own in sign)}"
        for number, *sign in keys.to_numpy()
    ]
    ax.set_xticks(range(len(labels)), marker_names, rotation=90, fontsize=8)
    ax.set_yticks(range(len(means)), titles[: len(means)])
    shown = f", the first {_MOST_GROUPS} of {len(keys)}" * (len(keys) > _MOST_GROUPS)
    ax.set(xlim=(-1, len(labels)), ylim=(len(means), -1), ylabel=keys.columns[0].replace("coc", "co-c") + shown)
    sizes = [
        Line2D(
            [], [], marker="o", linestyle="", color="0.5", markersize=(_FULL_DOT * share) ** 0.5, label=f"{share:.0%}"
        )
        for share in (0.1, 0.5, 1)
    ]
    add_keys(ax, dots, "mean, scaled", sizes, "not zero")
    return ax
