"""What items are called in plots and on the page."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dcc.matrix.names import Names


def item_titles(names: Names, positions: np.ndarray) -> pd.Index:
    """As text. An item of a cube that has no name is called by its coordinates, as in "y=45.5, x=3"."""
    index = names.stacked_index and names.stacked_index.loaded()
    coordinates = {one.name: one.values[:] for one in index.coordinates if one.dims} if index else {}
    has_own = names.labels is not None and names.index.dtype.kind != "i"
    if index is None or has_own or (len(index.dims) == 1 and index.dims[0] in coordinates):
        own = names.index[positions]
        return _texts(own.to_numpy(), names.index.to_numpy()) if own.dtype.kind == "M" else own.astype(str)
    chosen = replace(index, kept=index.kept[:][positions])
    found = dict(chosen.per_item(decodes=True)) or {index.dims[0]: chosen.kept[:]}
    shown = index.dims if set(index.dims) <= set(coordinates) or not coordinates else coordinates
    columns = [f"{name}=" + _texts(found[name], coordinates.get(name, found[name])) for name in shown]
    return pd.Index(list(map(", ".join, zip(*columns, strict=True))), object)


def _texts(values: np.ndarray, every: np.ndarray) -> pd.Index:
    """With no more digits than it takes to tell `every` value apart."""
    if values.dtype.kind == "M":
        every = np.unique(every)
        unit = next((own for own in "Dms" if len(np.unique(every.astype(f"M8[{own}]"))) == len(every)), "ns")
        return pd.Index([str(value).replace("T", " ") for value in values.astype(f"M8[{unit}]")], object)
    if values.dtype.kind == "f" and len(steps := np.diff(np.unique(every[np.isfinite(every)]))):
        rounded = values.astype(float).round(max(2 - int(np.floor(np.log10(np.median(steps)))), 0)) + 0
        return pd.Index([f"{value:.10g}" for value in rounded], object)
    return pd.Index(values).astype(str)
