"""Three-way data is kept unfolded, as rows x (columns x layers). This tells its columns and layers apart."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dcc.matrix.names import Names
from dcc.matrix.stacked_index import StackedIndex


def has_layers(columns: Names) -> bool:
    return bool(columns.stacked_index and columns.stacked_index.n_layer_dims)


@dataclass(frozen=True)
class Folding:
    """Column `j` of the unfolded matrix is column `column_of[j]` of layer `layer_of[j]`."""

    columns: Names
    layers: Names
    column_of: np.ndarray
    layer_of: np.ndarray

    @classmethod
    def of(cls, unfolded: Names) -> "Folding":
        """A matrix without layers is a single one."""
        if not unfolded.stacked_index or not has_layers(unfolded):
            return cls(unfolded, Names(1), np.arange(unfolded.size), np.zeros(unfolded.size, int))
        index = unfolded.stacked_index.loaded()
        split = len(index.dims) - index.n_layer_dims
        column_places, layer_places = np.divmod(index.kept[:], math.prod(index.shape[split:]))
        columns, column_of = _part(index, slice(split), column_places)
        layers, layer_of = _part(replace(index, georeference=None), slice(split, None), layer_places)
        return cls(columns, layers, column_of, layer_of)


def _part(index: StackedIndex, span: slice, places: np.ndarray) -> tuple[Names, np.ndarray]:
    """The items that some of the dimensions form, and the item at each of the flat `places`."""
    dims, shape = index.dims[span], index.shape[span]
    kept = np.arange(shape[0]) if len(dims) == 1 else np.unique(places)
    coordinates = tuple(coordinate for coordinate in index.coordinates if set(coordinate.dims) <= set(dims))
    part = StackedIndex(dims, shape, kept, coordinates, georeference=index.georeference)
    own = [coordinate for coordinate in coordinates if (coordinate.name,) == dims]
    names = Names.of(part.variable(own[0]).values) if own else Names(len(kept))
    return replace(names, stacked_index=part), kept.searchsorted(places)
