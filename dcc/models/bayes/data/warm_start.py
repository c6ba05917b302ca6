"""Starting from an earlier fit, whose items are matched by name."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dcc._utils.errors import InputError
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import AXES, Names, listed, positions_of
from dcc.models.bayes.likelihoods.family import Family
from dcc.models.bayes.posterior.hierarchy import reported
from dcc.models.bayes.posterior.samples import Posterior
from dcc.models.labels import compact, overlaps
from dcc.results.fit import Fit
from dcc.results.partition import swapped_axes

# A fit that starts near its answer makes this share of the usual sweeps.
WARM_SHARE = 0.25


@dataclass(frozen=True)
class WarmStart:
    """An earlier fit's finest clustering. Per axis: where each item was in it, and its label there, or -1.

    `reported` has its label at the level that the fit reported.
    """

    point: Posterior
    family: Family
    positions: dict[str, np.ndarray]
    labels: dict[str, np.ndarray]
    reported: dict[str, np.ndarray]

    @classmethod
    def of(cls, earlier: Fit, matrix: Matrix) -> "WarmStart":
        finest = earlier.result.clustering
        positions = {axis: earlier_positions(earlier, axis, matrix.names(axis)) for axis in AXES}
        labels = {axis: np.append(finest.along(axis).labels[:], np.int32(-1))[positions[axis]] for axis in AXES}
        level = reported(finest)[0]
        shown = {axis: np.append(level.along(axis).labels[:], -1)[positions[axis]] for axis in AXES}
        return cls(finest.point, earlier.result.family, positions, labels, shown)

    def transposed(self) -> "WarmStart":
        return WarmStart(
            self.point.transposed(), self.family, *map(swapped_axes, (self.positions, self.labels, self.reported))
        )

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


def with_earlier_labels(labels: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Known items go back to their earlier clusters, and new ones go along. A cluster of mostly new items stays."""
    shared = overlaps(labels, earlier, (labels.max() + 1, max(earlier.max(), 0) + 1))
    is_new = 2 * shared.sum(axis=1) < np.bincount(labels)
    kept = np.where(earlier >= 0, earlier, shared.argmax(axis=1)[labels])
    return compact(np.where(is_new[labels], shared.shape[1] + labels, kept).astype(np.int32))[0]
