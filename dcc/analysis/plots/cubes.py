"""A cube's clusters in space and in time. Colours run from the lowest mean to the highest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice
from dcc.analysis import geography
from dcc.analysis.plots.style import as_text, axes_or_new, evenly
from dcc.results.accessors import result_of
from dcc.results.overlapping import Overlapping
from dcc.results.result import Result

_MOST_PIXELS = 2000
_MOST_TICKS = 20


@dataclass(frozen=True)
class _Legend:
    """`ranks` are the labels with each cluster's place among the `names`, and NaN for none."""

    ranks: Any
    names: list[str]
    title: str

    @classmethod
    def of(cls, result: Result, axis: str, labels: Any) -> "_Legend":
        clusters, means = np.unique(labels.values[labels.values >= 0]), result.structure.cluster_means(axis)
        if means is None:
            title = "best co-cluster" if isinstance(result.structure, Overlapping) else "cluster"
            names = [str(cluster) for cluster in clusters]
        else:
            title, clusters = "cluster (mean)", clusters[np.argsort(means[clusters], kind="stable")]
            names = [f"{cluster} ({means[cluster]:.4g})" for cluster in clusters]
        ranks = np.full(int(labels.max()) + 2, np.nan)
        ranks[clusters] = np.arange(len(clusters))
        return cls(labels.copy(data=ranks[labels.values]), names or ["none"], title)

    @property
    def colours(self) -> dict[str, Any]:
        return {"cmap": colormaps["viridis"].resampled(len(self.names)), "vmin": -0.5, "vmax": len(self.names) - 0.5}

    def mark(self, axis: Any) -> None:
        _name_ticks(axis, self.names, _MOST_TICKS)
        axis.set_label_text(self.title)


def map(model: Any, axis: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The clusters of a cube's pixels or stations, on their coordinates. Those with no data stay blank.

    `axis` is the one that lies in space, and is usually found. Where co-clusters overlap, a pixel has its best.
    """
    result = result_of(model)
    axis, labels = _chosen(result, axis, geography.map_axis)
    if not axis or not (names := geography.map_coordinates(labels[axis])):
        raise InputError("A map needs an axis of two dimensions, or with x and y. Fit with row_dims=('y', 'x').")
    ax, legend, (x, y) = axes_or_new(ax), _Legend.of(result, axis, labels[axis]), names
    ranks = legend.ranks.assign_coords({x: _continuous(legend.ranks[x], legend.ranks[y])})
    if ranks.ndim == 2:
        ranks = ranks.thin({dim: -(-size // _MOST_PIXELS) for dim, size in ranks.sizes.items()})
        ranks = ranks.sortby([name for name in names if name in ranks.indexes])
    drawn = _cells(ax, ranks[x], ranks[y], ranks, legend)
    legend.mark(ax.figure.colorbar(drawn, cax=ax.inset_axes((1.03, 0, 0.04, 1))).ax.yaxis)
    ax.set(xlabel=_title(ranks[x]), ylabel=_title(ranks[y]), aspect="equal")
    return ax


def timeline(model: Any, axis: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The cluster of each of a cube's time steps. If the axis has a second dimension, that gets a band per value.

    `axis` is the one that lies in time, and is usually found.
    """
    result = result_of(model)
    axis, labels = _chosen(result, axis, geography.time_axis)
    if not axis or labels[axis].ndim > 2:
        raise InputError("A timeline needs an axis of time. Fit with column_dims='time', or name the axis.")
    ax, legend = axes_or_new(ax), _Legend.of(result, axis, labels[axis])
    name = geography.coordinate_along(legend.ranks, "T")
    if not name or legend.ranks[name].ndim > 1:
        name = legend.ranks.dims[0]
    is_text = legend.ranks[name].dtype.kind not in "iufM" and not geography.is_dated(legend.ranks[name])
    ranks = legend.ranks if is_text else legend.ranks.sortby(name)
    times = ranks[name].copy(data=np.arange(ranks[name].size)) if is_text else _plottable(ranks[name])
    if ranks.ndim == 1:
        ax.plot(times, ranks, color="0.8", linewidth=0.8, zorder=1)
        ax.scatter(times, ranks, c=ranks, marker="s", edgecolors="0.3", linewidths=0.4, **legend.colours)
        legend.mark(ax.yaxis)
        ax.set_ylim(-0.5, len(legend.names) - 0.5)
    else:
        bands = ranks[next(dim for dim in ranks.dims if dim not in times.dims)]
        drawn = _cells(ax, times, bands.copy(data=np.arange(bands.size)), ranks, legend)
        legend.mark(ax.figure.colorbar(drawn, ax=ax).ax.yaxis)
        _name_ticks(ax.yaxis, bands.values, _MOST_TICKS)
        ax.set_ylabel(_title(bands))
    if is_text:
        _name_ticks(ax.xaxis, ranks[name].values, _MOST_TICKS // 3)
    elif times.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    else:
        ax.ticklabel_format(axis="x", useOffset=False)
    ax.set_xlabel(_title(ranks[name]))
    return ax


def _chosen(result: Result, axis: str | None, find: Any) -> tuple[str | None, dict[str, Any]]:
    if not (labels := geography.labels_by_axis(result)):
        raise InputError("This fit is not of an xarray cube, so it has no coordinates.")
    check_choice("axis", axis, (None, *labels))
    return axis or find(labels), labels


def _cells(ax: Axes, x: Any, y: Any, ranks: Any, legend: _Legend) -> Any:
    """A mesh needs a whole grid with every cell's place known. Anything else is drawn as points."""
    grids = [own.variable.set_dims(dict(ranks.sizes)).values for own in (x, y, ranks)]
    if ranks.ndim == 2 and min(ranks.shape) > 1 and x.notnull().all() and y.notnull().all():
        return ax.pcolormesh(*grids, shading="nearest", rasterized=True, **legend.colours)
    size = np.clip(4e4 / ranks.size, 1, 25)
    return ax.scatter(grids[0], grids[1], s=size, c=grids[2], linewidths=0, rasterized=True, **legend.colours)


def _continuous(x: Any, y: Any) -> Any:
    return x.dims, geography.without_seam(x.values, y.values), x.attrs


def _plottable(times: Any) -> Any:
    """Matplotlib does not know the calendars of climate models, so their dates become years with a fraction."""
    return times if times.dtype.kind in "iufM" else times.dt.decimal_year


def _name_ticks(axis: Any, names: Any, most: int) -> None:
    ticks = evenly(len(names), most)
    axis.set_ticks(ticks, [as_text(names[tick]) for tick in ticks])


def _title(coordinate: Any) -> str:
    name, units = coordinate.attrs.get("long_name", coordinate.name), coordinate.attrs.get("units")
    return as_text(f"{name} ({units})" if units else name)
