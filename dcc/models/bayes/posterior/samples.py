"""Retained samples, in the one form that every Bayesian model predicts from."""

from collections.abc import Sequence

import numpy as np

from dcc._utils.validation import present
from dcc.matrix.blocks import tiles
from dcc.storage import spill
from dcc.storage.records import Sliceable, record, stored


@record("Memberships")
class Memberships:
    """One axis, over all samples.

    `members` is (items, samples) labels, or (items, samples, clusters) weights for soft memberships.
    `prior` is (samples, clusters): where an unseen item would go, and for soft memberships the Dirichlet
    parameters. `features` is (samples, clusters, statistics). `placed` holds the (items, samples, clusters)
    probabilities of items that were added after the fit, and `replacements` those of the items at the ascending
    positions `replaced`, which were placed again.
    """

    members: Sliceable = stored(lazy=True)
    prior: np.ndarray
    features: np.ndarray
    placed: Sliceable | None = stored(lazy=True, default=None)
    replaced: np.ndarray | None = None
    replacements: Sliceable | None = stored(lazy=True, default=None)

    @property
    def is_soft(self) -> bool:
        return len(self.members.shape) == 3

    def is_fitted(self, positions: np.ndarray) -> np.ndarray:
        """Whether `members` holds each."""
        is_fitted = (positions >= 0) & (positions < len(self.members))
        return is_fitted if self.replaced is None else is_fitted & ~np.isin(positions, self.replaced)

    def placed_at(self, positions: np.ndarray) -> np.ndarray:
        """Of items that were added, or placed again."""
        found, is_added = np.empty((len(positions), *self.prior.shape), np.float32), positions >= len(self.members)
        if is_added.any():
            found[is_added] = present(self.placed)[positions[is_added] - len(self.members)]
        if self.replaced is not None and not is_added.all():
            found[~is_added] = present(self.replacements)[np.searchsorted(self.replaced, positions[~is_added])]
        return found

    def take(self, positions: np.ndarray) -> tuple["Memberships", np.ndarray]:
        """Only these items, with the old position of each. There is always one fitted item."""
        is_fitted = self.is_fitted(positions)
        fitted, others = np.union1d(positions[is_fitted], [0]), np.unique(positions[~is_fitted & (positions >= 0)])
        part = Memberships(self.members[fitted], self.prior, self.features, self.placed_at(others))
        return part, np.append(fitted, others)


@record("Posterior")
class Posterior:
    """`blocks` is (samples, row clusters, column clusters, statistics). Spare clusters have a prior of 0."""

    rows: Memberships
    columns: Memberships
    blocks: np.ndarray

    def transposed(self) -> "Posterior":
        return Posterior(self.columns, self.rows, self.blocks.transpose(0, 2, 1, 3))


# A posterior of one sample.
Sample = Posterior


def stack(posteriors: Sequence[Posterior]) -> Posterior:
    """All their samples, side by side."""
    if len(posteriors) == 1:
        return posteriors[0]
    rows, columns = ([getattr(one, axis) for one in posteriors] for axis in ("rows", "columns"))
    return Posterior(_stack_axis(rows), _stack_axis(columns), _padded([one.blocks for one in posteriors], 0))


def _stack_axis(axes: list[Memberships]) -> Memberships:
    first, dtype = axes[0].members, np.result_type(*(axis.members[:0].dtype for axis in axes))
    shape = (
        len(first),
        sum(axis.members.shape[1] for axis in axes),
        *np.max([axis.members.shape for axis in axes], 0)[2:],
    )
    members = spill.empty(shape, dtype)
    for items in tiles(len(first), int(np.prod(shape[1:]))):
        members[items] = _padded([axis.members[items] for axis in axes], 1)
    return Memberships(members, *(_padded([getattr(axis, name) for axis in axes], 0) for name in ("prior", "features")))


def _padded(arrays: list[np.ndarray], axis: int) -> np.ndarray:
    """Concatenated along `axis`, with zeros to even out the other axes."""
    shapes = np.array([array.shape for array in arrays])
    gaps = shapes.max(axis=0) - shapes
    gaps[:, axis] = 0
    evened = [
        np.pad(array, [(0, gap) for gap in padding]) if padding.any() else array
        for array, padding in zip(arrays, gaps, strict=True)
    ]
    return np.concatenate(evened, axis)
