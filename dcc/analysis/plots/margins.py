"""What stands beside a heatmap: names, bars of clusters and of annotations, and dendrograms."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

from dcc.analysis.groups import aligned_annotations, own_annotations
from dcc.analysis.plots.style import NO_COLOUR, as_text, evenly, shortened
from dcc.analysis.titles import item_titles
from dcc.matrix.names import Names

_BAR, _TREE, _GAP = 0.04, 0.1, 0.006
_MOST_NAMES, _LONGEST_NAME = 60, 24
_MOST_CATEGORIES = 16
_MOST_STRIPES = 2000
# Unlike the clusters' colours.
_CATEGORY_COLOURS = np.vstack(
    [
        colormaps["Dark2"](range(7)),
        colormaps["tab20b"]([0, 12, 4, 8, 16]),
        colormaps["Set3"]([0, 1, 2, 3, 4, 5, 6, 7, 9]),
        colormaps["tab20b"]([2, 14, 6, 10, 18]),
    ]
)
_NUMBER_COLOURS = "Greys", "Purples", "Greens", "Oranges"


@dataclass
class Margin:
    """Strips that are stacked outwards: left of the rows, or above the columns. `order` has the items as drawn.

    Its annotations' colours follow on those of the margin that it comes `after`.
    """

    ax: Axes
    axis: str
    items: Names
    order: np.ndarray
    after: "Margin | None" = None
    legend: list[Patch] = field(default_factory=list)
    _n_scales: int = 0
    _n_colours: int = 0
    _offset: float = _GAP

    def add_names(self, most: int = _MOST_NAMES) -> None:
        """On the other side, if they can be read."""
        ticks = self.ax.yaxis if self.axis == "rows" else self.ax.xaxis
        if self.axis == "rows":
            self.ax.yaxis.tick_right()
        if len(self.order) > most or (self.items.labels is None and not self.items.stacked_index):
            ticks.set_ticks([])
            return
        names = [shortened(name, _LONGEST_NAME) for name in item_titles(self.items, self.order)]
        style: dict[str, Any] = {
            "fontsize": min(8, 5 * most / len(names)),
            "rotation": 0 if self.axis == "rows" else 90,
        }
        ticks.set_ticks(np.arange(len(names)) + 0.5, names, **style)
        ticks.set_tick_params(length=0)

    def add_bar(self, colours: np.ndarray, title: str = "", labels: dict[float, str] | None = None) -> None:
        """`colours` has one per item as drawn. `labels` are written at their places along the bar."""
        strip, stripes = self._strip(_BAR), colours[evenly(len(colours), _MOST_STRIPES)]
        if self.axis == "rows":
            strip.imshow(stripes[:, None], aspect="auto", interpolation="none", extent=(0, 1, len(colours), 0))
            strip.text(
                0.5, -0.01, as_text(title), transform=strip.transAxes, rotation=90, ha="center", va="top", size=8
            )
        else:
            strip.imshow(stripes[None], aspect="auto", interpolation="none", extent=(0, len(colours), 0, 1))
            strip.text(-0.01, 0.5, as_text(title), transform=strip.transAxes, ha="right", va="center", size=8)
        for place, label in (labels or {}).items():
            x, y = (0.5, place) if self.axis == "rows" else (place, 0.5)
            strip.text(
                x, y, label, ha="center", va="center", size=7, rotation=90 * (self.axis == "rows" and len(label) > 2)
            )

    def add_annotations(self, annotations: Any, has_titles: bool = True) -> None:
        if self.after:
            self._n_scales, self._n_colours = self.after._n_scales, self.after._n_colours
        for heading, column in self._table(annotations).items():
            if column.dtype.kind in "iuf" and column.nunique() > 2:
                colours, keys = _shades(column, self._n_scales)
                self._n_scales += 1
            else:
                colours, keys = _categories(column, self._n_colours)
                self._n_colours += len(keys)
            self.add_bar(colours[self.order], str(heading) * has_titles)
            self.legend += [
                Patch(facecolor=colour, edgecolor="0.6", linewidth=0.4, label=as_text(f"{heading}: {key}"))
                for key, colour in keys.items()
            ]

    def add_tree(self, merges: np.ndarray, places: np.ndarray) -> None:
        """`places` are those of the clusters."""
        tops, lines = [(place, 0.0) for place in places], []
        for left, right, height in merges:
            ends = tops[int(left)], tops[int(right)]
            lines.append([ends[0], (ends[0][0], height), (ends[1][0], height), ends[1]])
            tops.append(((ends[0][0] + ends[1][0]) / 2, height))
        strip, along, up = self._strip(_TREE), (0, len(self.order)), (0, 1.03 * merges[:, 2].max())
        step = -1 if self.axis == "rows" else 1
        strip.add_collection(LineCollection(list(np.array(lines)[..., ::step]), colors="0.2", linewidths=0.8))
        strip.set(**dict(zip(("xlim", "ylim")[::step], (along[::step], up[::step]), strict=True)))

    def _table(self, annotations: Any) -> pd.DataFrame:
        """From a table by name, or from headings of the matrix's own."""
        if annotations is None:
            return pd.DataFrame()
        if isinstance(annotations, pd.DataFrame | pd.Series):
            return aligned_annotations(annotations, self.items, self.axis)
        headings = [annotations] if isinstance(annotations, str) else list(annotations)
        return own_annotations(self.items, headings, self.axis)

    def _strip(self, thickness: float) -> Axes:
        start, self._offset = self._offset, self._offset + thickness + _GAP
        bounds = (-start - thickness, 0, thickness, 1) if self.axis == "rows" else (0, 1 + start, 1, thickness)
        strip = self.ax.inset_axes(bounds)
        strip.set_axis_off()
        return strip


def add_keys(ax: Axes, image: Any, title: str, handles: list[Any], legend_title: str | None = None) -> None:
    """The colour bar, and right of it the legend."""
    bar = ax.figure.colorbar(image, ax=ax, label=title, shrink=0.5, aspect=14, format="{x:.3g}")
    if handles:
        beyond_title = bar.ax.transAxes + ScaledTranslation(0.6, 0, ax.figure.dpi_scale_trans)
        style: dict[str, Any] = {"fontsize": 8, "title_fontsize": 8, "frameon": False, "loc": "center left"}
        bar.ax.legend(
            handles=handles, title=legend_title, bbox_to_anchor=(1, 0.5), bbox_transform=beyond_title, **style
        )


def _shades(column: pd.Series, number: int) -> tuple[np.ndarray, dict[str, Any]]:
    values, shades = (
        column.to_numpy(np.float64, na_value=np.nan),
        colormaps[_NUMBER_COLOURS[number % len(_NUMBER_COLOURS)]],
    )
    low, high = np.nanmin(values), np.nanmax(values)
    colours = np.where(np.isnan(values)[:, None], NO_COLOUR, shades(0.2 + 0.8 * Normalize(low, high)(values)))
    return colours, {f"{low:.3g}": shades(0.2), f"{high:.3g}": shades(1.0)}


def _categories(column: pd.Series, first_colour: int) -> tuple[np.ndarray, dict[str, Any]]:
    """The commonest values have colours of their own."""
    texts = column.astype(str).where(column.notna(), "")
    values = texts[texts != ""].value_counts().index
    palette = np.roll(_CATEGORY_COLOURS, -first_colour, axis=0)
    keys = dict(zip(sorted(values[:_MOST_CATEGORIES]), palette, strict=False))
    codes = pd.Index(keys).get_indexer(texts)
    return np.array([*keys.values(), NO_COLOUR])[codes], keys | (
        {"other, or none": NO_COLOUR} if (codes < 0).any() else {}
    )
