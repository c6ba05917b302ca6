"""A consensus as it is reported without the data: by what most of the base fits say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dcc._utils.validation import present
from dcc.matrix.names import AXES
from dcc.models.bayes.ensemble.votes import Votes
from dcc.models.bayes.posterior.clustering import Clustering, Hierarchy, assign, grid_regions
from dcc.models.bayes.posterior.hierarchy import at_finest_level
from dcc.models.bayes.trees.layout import Layout
from dcc.models.bayes.trees.nesting import nested_regions
from dcc.models.hierarchy.linkage import linkage_by_distance
from dcc.results.partition import Assignment


@dataclass(frozen=True)
class _PairAgreement:
    """Two cells of a rectangle score by how far over half of the fits have them in one block."""

    n_fits: int

    def log_marginal(self, sums: np.ndarray) -> np.ndarray:
        return (sums**2).sum(axis=-1) - sums.sum(axis=-1) ** 2 / (2 * self.n_fits)

    def mean(self, sums: np.ndarray) -> np.ndarray:
        return sums / sums.sum(axis=-1, keepdims=True)


def majority_regions(
    votes: Sequence[Votes], labels: Sequence[np.ndarray], regions: Sequence[np.ndarray]
) -> tuple[np.ndarray, Layout]:
    """The nested rectangles over the grid of `labels` that agree best with the fits' blocks, `regions`."""
    sizes = [np.bincount(axis[axis >= 0]) for axis in labels]
    rows, columns = (axis_votes.majorities(axis) for axis_votes, axis in zip(votes, labels, strict=True))
    chosen = [
        np.eye(blocks.max() + 1)[blocks[np.ix_(rows[:, fit], columns[:, fit])]] for fit, blocks in enumerate(regions)
    ]
    return nested_regions(_PairAgreement(len(regions)), np.dstack(chosen) * np.outer(*sizes)[:, :, None])


def averaged(votes: Votes, labels: np.ndarray, fits: Sequence[Assignment] | None) -> Assignment:
    """The fits' own probabilities, carried over to the consensus clusters. Without `fits`, the shares of the votes."""
    has_votes = labels >= 0
    total = np.zeros((len(labels), labels.max() + 1), np.float32)
    for fit, table in enumerate(votes.tables(labels)):
        # A fit's cluster stands for those that it holds most of; failing any, for those that its items are in.
        shares = (table * ((table == table.max(axis=1, keepdims=True)) + 1e-6)).T + 1e-12
        shares /= shares.sum(axis=1, keepdims=True)
        cast = votes.labels[:, fit]
        if fits is None:
            total[cast >= 0] += shares[cast[cast >= 0]]
        else:
            own = np.unique(fits[fit].labels[:][cast >= 0])
            total += present(fits[fit].probabilities)[:][:, own] @ shares.astype(np.float32)
    return assign(total, has_votes, drop_empty=True)[0]


def without_data(
    assignments: Sequence[Assignment], votes: Sequence[Votes], regions: Sequence[np.ndarray] | None
) -> Clustering:
    """Its hierarchies join the clusters that the fits confuse."""
    rows, columns = assignments
    clustering = Clustering(rows, columns, None, grid_regions((rows.n_clusters, columns.n_clusters)))
    if regions is not None:
        nested, layout = majority_regions(votes, (rows.labels[:], columns.labels[:]), regions)
        clustering = replace(clustering, regions=nested, layout=layout)
    linkages = {
        name: linkage_by_distance(np.hstack(axis_votes.tables(axis.labels[:])) / axis.sizes[:, None], axis.sizes)
        for name, axis, axis_votes in zip(AXES, assignments, votes, strict=True)
    }
    return at_finest_level(replace(clustering, hierarchy=Hierarchy(linkages, None)))
