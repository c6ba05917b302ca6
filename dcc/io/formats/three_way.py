"""Plain arrays of three dimensions, seen as rows x (columns x layers) without a copy."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcc._utils.errors import InputError
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.names import Names
from dcc.matrix.stacked_index import StackedIndex

_POSITIONS = {str(position): position % 3 for position in range(-3, 3)}


@dataclass(frozen=True)
class Unfolded:
    """`order` has the array's axes that are the rows, the columns and the layers."""

    array: Any
    order: tuple[int, ...]

    @classmethod
    def of(cls, array: Any, layer_dims: Any) -> "Unfolded":
        if len(array.shape) != 3:
            raise InputError(
                f"layer_dims= needs three dimensions, but the array has the shape {array.shape}. "
                "To join several dimensions into one axis, wrap it in an xarray.DataArray."
            )
        given = ",".join(map(str, np.atleast_1d(layer_dims)))
        if given not in _POSITIONS:
            raise InputError(f"This array's dimensions have no names, so layer_dims must be 0, 1 or 2, not {given!r}.")
        unfolded = cls(array, (*(axis for axis in range(3) if axis != _POSITIONS[given]), _POSITIONS[given]))
        check_shape(unfolded.shape)
        return unfolded

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(self.array.shape[axis] for axis in self.order)

    @property
    def shape(self) -> tuple[int, int]:
        return self.sizes[0], math.prod(self.sizes[1:])

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype

    def tile(self, chunks: tuple[int, ...]) -> tuple[int, int]:
        """The smallest piece that is made of whole chunks."""
        height, width, _ = np.minimum([chunks[axis] for axis in self.order], self.sizes).tolist()
        return height, width * self.sizes[2]

    def with_layers(self, matrix: Matrix) -> Matrix:
        kept, reading = np.arange(self.shape[1]), {"layer_dims": self.order[2]}
        index = StackedIndex(("column", "layer"), self.sizes[1:], kept, (), n_layer_dims=1, opened_with=reading)
        return replace(matrix, columns=Names(self.shape[1], stacked_index=index))

    def __getitem__(self, selection: slice | tuple[slice, slice]) -> np.ndarray:
        rows, columns = selection if isinstance(selection, tuple) else (selection, slice(None))
        (start, stop, _), n_layers = columns.indices(self.shape[1]), self.sizes[2]
        spans = rows, slice(start // n_layers, -(-stop // n_layers)), slice(None)
        piece = self.array[tuple(spans[self.order.index(axis)] for axis in range(3))].transpose(self.order)
        return piece.reshape(len(piece), -1)[:, start % n_layers :][:, : stop - start]
