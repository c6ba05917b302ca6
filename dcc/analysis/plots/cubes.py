"""A cube's clusters in space and in time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.dates import ConciseDateFormatter
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, present
from dcc.analysis import geography
from dcc.analysis.plots.style import NO_COLOUR, as_text, axes_or_new, cluster_colours, evenly, shortened
from dcc.results.accessors import result_of
from dcc.results.overlapping import Overlapping
from dcc.results.result import Result

_MOST_PIXELS = 2000
_MOST_TICKS = 20
# More steps of one gradient cannot be told apart.
_MOST_SHADES = 7
_MOST_KEYS, _KEYS_A_COLUMN, _LONGEST_NAME = 48, 16, 30
# A map that is this much wider than tall has its key below.
_WIDE = 2
# A thinner one is stretched, or neither its cells nor its ticks could be read.
_THINNEST = 5
# A step between two lines of a grid is a gap, if it is so many times the steps beside it, or the usual one.
_GAP, _WIDE_GAP = 1.5, 10


@dataclass(frozen=True)
class _Legend:
    """`ranks` are the labels with each cluster's place among the `names`, and NaN for none."""

    ranks: Any
    names: list[str]
    palette: np.ndarray
    title: str

    @classmethod
    def of(cls, result: Result, axis: str, labels: Any) -> "_Legend":
        """A few clusters that differ in their means are shaded by those."""
        clusters, means = np.unique(labels.values[labels.values >= 0]), _telling_means(result, axis)
        titles = [shortened(title, _LONGEST_NAME) for title in result.cluster_titles(axis)]
        title = "best co-cluster" if isinstance(result.structure, Overlapping) else "cluster"
        if means is not None:
            title, clusters = "cluster (mean)", clusters[np.argsort(means[clusters], kind="stable")]
            titles = [f"{own} ({mean:.10g})" for own, mean in zip(titles, means, strict=True)]
        is_shaded = means is not None and len(clusters) <= _MOST_SHADES
        palette = colormaps["viridis"](np.linspace(0, 1, len(clusters))) if is_shaded else cluster_colours(clusters)
        ranks = np.full(int(labels.max()) + 2, np.nan)
        ranks[clusters] = np.arange(len(clusters))
        if not len(clusters):
            return cls(labels.copy(data=ranks[labels.values]), ["none"], np.array([NO_COLOUR]), title)
        return cls(labels.copy(data=ranks[labels.values]), [titles[own] for own in clusters], palette, title)

    @property
    def colours(self) -> dict[str, Any]:
        return {"cmap": ListedColormap(self.palette), "vmin": -0.5, "vmax": len(self.names) - 0.5}

    def add_key(self, ax: Axes, is_below: bool = False) -> None:
        """Its size does not depend on that of the axes, which for a thin map is next to none."""
        handles = [Patch(color=colour, label=name) for colour, name in zip(self.palette, self.names, strict=True)]
        title = self.title + f", {_MOST_KEYS} of {len(handles)}" * (len(handles) > _MOST_KEYS)
        handles = [handles[place] for place in evenly(len(handles), _MOST_KEYS)]
        place: dict[str, Any]
        if is_below:
            under_labels = ax.transAxes + ScaledTranslation(0, -0.45, ax.figure.dpi_scale_trans)
            n_columns = min(len(handles), max(60 // (6 + max(len(name) for name in self.names)), 1))
            place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": under_labels}
        else:
            n_columns, place = -(-len(handles) // _KEYS_A_COLUMN), {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
        ax.legend(handles=handles, title=title, ncols=n_columns, fontsize=9, frameon=False, **place)


def _telling_means(result: Result, axis: str) -> np.ndarray | None:
    """Rounded to what shows beside the blocks' own differences. Anomalies have none, and nor have classes."""
    means = result.structure.cluster_means(axis)
    if means is None or result.settings.get("likelihood") == "categorical":
        return None
    blocks = result.structure.summary().reindex(columns=["mean", "sd"])
    scale = np.nanmax([blocks["mean"].max() - blocks["mean"].min(), blocks["sd"].max(), np.ptp(means)])
    if np.ptp(means) <= scale / 50:
        return None
    # Adding zero turns -0 into 0.
    return means.round(2 - int(np.floor(np.log10(scale)))) + 0


def map(model: Any, axis: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The clusters of a cube's pixels or stations, on their coordinates. Those with no data stay blank.

    `axis` is the one that lies in space, and is usually found. Where co-clusters overlap, a pixel has its best.
    """
    result = result_of(model)
    axis, labels = _chosen(result, axis, geography.map_axis)
    if not axis or not geography.map_coordinates(labels[axis]):
        raise InputError("A map needs an axis of two dimensions, or with x and y. Fit with row_dims=('y', 'x').")
    ax, legend = axes_or_new(ax), _Legend.of(result, axis, labels[axis])
    draw_map(ax, legend.ranks, legend.colours)
    legend.add_key(ax, is_below=np.ptp(ax.get_xlim()) > _WIDE * np.ptp(ax.get_ylim()))
    return ax


def draw_map(ax: Axes, values: Any, colours: dict[str, Any], most_pixels: int = _MOST_PIXELS) -> None:
    x, y = names = present(geography.map_coordinates(values))
    values = values.assign_coords({x: _continuous(values[x], values[y])})
    if values.ndim == 2:
        values = values.sortby([name for name in names if name in values.indexes])
        values = values.thin({dim: -(-size // most_pixels) for dim, size in values.sizes.items()})
    _cells(ax, values[x], values[y], values, colours)
    ax.set(xlabel=_title(values[x]), ylabel=_title(values[y]))
    shape = np.ptp(ax.get_ylim()) / np.ptp(ax.get_xlim())
    ax.set_box_aspect(np.clip(shape, 1 / _THINNEST, _THINNEST))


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
        _name_ticks(ax.yaxis, legend.names, _MOST_TICKS)
        ax.set(ylabel=legend.title, ylim=(-0.5, len(legend.names) - 0.5))
    else:
        bands = ranks[next(dim for dim in ranks.dims if dim not in times.dims)]
        _cells(ax, times, bands.copy(data=np.arange(bands.size)), ranks, legend.colours)
        legend.add_key(ax)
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


def _cells(ax: Axes, x: Any, y: Any, ranks: Any, colours: dict[str, Any]) -> None:
    """A mesh needs a whole grid with every cell's place known. Anything else is drawn as points."""
    grids = [own.variable.set_dims(dict(ranks.sizes)).values for own in (x, y, ranks)]
    if ranks.ndim == 2 and min(ranks.shape) > 1 and x.notnull().all() and y.notnull().all():
        grids = _with_gaps([grid.T for grid in _with_gaps([grid.T for grid in grids])])
        ax.pcolormesh(*grids, shading="nearest", rasterized=True, **colours)
    else:
        size = np.clip(4e4 / ranks.size, 1, 25)
        ax.scatter(grids[0], grids[1], s=size, c=grids[2], linewidths=0, rasterized=True, **colours)


def _with_gaps(grids: list[np.ndarray]) -> list[np.ndarray]:
    """With a blank line on either side of each gap between lines. A cell reaches halfway to the next, however far."""
    places = [grid if grid.dtype.kind == "M" else grid.astype(float) for grid in grids[:2]]
    steps = np.median(np.hypot(*(np.diff(own, axis=0).astype(float) for own in places)), axis=1)
    beside = np.fmax(np.append(np.nan, steps[:-1]), np.append(steps[1:], np.nan))
    usual = np.where(steps > _WIDE_GAP * np.median(steps), np.median(steps), beside)
    gaps = np.flatnonzero(steps > _GAP * usual)
    shares = np.minimum(usual[gaps] / steps[gaps], 0.5)
    at, shares = np.repeat(gaps, 2), np.column_stack([shares, 1 - shares]).reshape(-1, 1)
    places = [np.insert(own, at + 1, own[at] + (own[at + 1] - own[at]) * shares, axis=0) for own in places]
    return [*places, np.insert(grids[2], at + 1, np.nan, axis=0)]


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
