"""Starting from an earlier fit, whose items are matched by name."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dcc._utils.errors import InputError
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import AXES, Names, listed, positions_of
from dcc.models.bayes.likelihoods.family import Family
from dcc.models.bayes.posterior.samples import Posterior
from dcc.results.fit import Fit
from dcc.results.partition import swapped_axes

# A fit that starts near its answer makes this share of the usual sweeps.
WARM_SHARE = 0.25


@dataclass(frozen=True)
class WarmStart:
    """An earlier fit's finest clustering. Per axis: where each item was in it, and its label there, or -1."""

    point: Posterior
    family: Family
    positions: dict[str, np.ndarray]
    labels: dict[str, np.ndarray]

    @classmethod
    def of(cls, earlier: Fit, matrix: Matrix) -> "WarmStart":
        finest = earlier.result.clustering
        positions = {axis: earlier_positions(earlier, axis, matrix.names(axis)) for axis in AXES}
        labels = {axis: np.append(finest.along(axis).labels[:], np.int32(-1))[positions[axis]] for axis in AXES}
        return cls(finest.point, earlier.result.family, positions, labels)

    def transposed(self) -> "WarmStart":
        return WarmStart(self.point.transposed(), self.family, swapped_axes(self.positions), swapped_axes(self.labels))

    @property
    def shape(self) -> tuple[int, int]:
        return self.point.blocks.shape[1], self.point.blocks.shape[2]

    def checked_shape(self, wanted: dict[str, int]) -> tuple[int, int]:
        for axis, size in zip(AXES, self.shape, strict=True):
            if wanted.get(axis, size) != size:
                raise InputError(f"n_{axis[:-1]}_clusters is {wanted[axis]}, but init has {size}. Give both the same.")
        return self.shape

    def first_labels(self, rng: np.random.Generator) -> list[np.ndarray]:
        """New items begin at random. The first sweep places them."""
        drawn = (rng.integers(size, size=len(self.labels[axis])) for axis, size in zip(AXES, self.shape, strict=True))
        return [
            np.where(self.labels[axis] >= 0, self.labels[axis], own).astype(np.int32)
            for axis, own in zip(AXES, drawn, strict=True)
        ]


def earlier_fit(init: Any, kind: type) -> Fit:
    if not isinstance(init, kind) or not init.__sklearn_is_fitted__():  # type: ignore[attr-defined]
        raise InputError(f"init must be a fitted {kind.__name__}, not {init!r}. Open a saved one with dcc.load.")
    return init.result_.fit  # type: ignore[attr-defined]


def earlier_positions(earlier: Fit, axis: str, names: Names) -> np.ndarray:
    """Where each item was in the earlier fit, or -1 if it is new."""
    known = getattr(earlier, axis).index
    positions = positions_of(known, names.index, axis[:-1])
    if axis == "columns" and (positions < 0).all():
        raise InputError(
            f"None of the matrix's columns ({listed(names.index, 3)}) is among init's ({listed(known, 3)}). "
            "Check their type."
        )
    return positions
