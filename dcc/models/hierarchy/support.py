"""The level that the data supports, on one axis.

The sampler opens a cluster wherever its likelihood can gain by one, and real data can be split without end. So its
clusters are joined by how many neighbours their items share, and the branches that last longest are reported.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtr

from dcc.models.hierarchy.linkage import linkage_of, merges, with_faint_links
from dcc.models.hierarchy.neighbours import cluster_links
from dcc.models.hierarchy.points import Points

# Two branches with this affinity are as likely to be one group as two.
_USUAL_AFFINITY = 0.06
# In standard deviations. The halves of an even spread are 3.5 apart.
GAP = 4.0
# A branch with this share of the items and so many clusters is too rich to be one group. A continuum has fewer.
_BULK_SHARE, _BULK_CLUSTERS = 0.8, 30
# Fewer items have shaped their cluster's parameters too much to be judged by them.
_FEWEST_JUDGED = 30
# With more of the links between groups than this, seeds disagree. The labelled sets have up to 0.05.
_BLURRED = 0.1


@dataclass(frozen=True)
class Scatter:
    """What a likelihood says of the clusters.

    Their items vary `excess` times as much as it expects: near 1 on data drawn from it, and 2 to 1,000 on real data.
    `separations` are in standard deviations of the log odds between each two.
    """

    excess: float
    separations: np.ndarray


@dataclass(frozen=True)
class Support:
    """`groups` is one of the levels of `linkage`.

    `is_smooth` says that no gap parts any groups from the others, and `is_blurred` that many items lie on a border.
    """

    linkage: np.ndarray
    groups: np.ndarray
    is_smooth: bool
    is_blurred: bool


def supported_level(
    points: Points,
    scatter: Scatter,
    weights: np.ndarray | float = 1,
    revise: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Support:
    """`weights` are those of the links between each two clusters. `revise` may make other groups of those found."""
    links = with_faint_links(_trusted_links(points, scatter) * weights, points.centroids, points.sizes)
    groups = lasting_groups(links, points.sizes)
    groups = revise(groups) if revise else groups
    is_smooth = groups.max() + 1 < len(groups) and _is_smooth(points.grouped(groups))
    is_blurred = links[np.not_equal.outer(groups, groups)].sum() > _BLURRED * links.sum()
    return Support(linkage_of(links, points.centroids, groups), groups, bool(is_smooth), bool(is_blurred))


def _trusted_links(points: Points, scatter: Scatter) -> np.ndarray:
    """Neighbours mislead in two ways, and the better the likelihood fits, the more the clusters' shapes can tell.

    In few dimensions, slices of a continuum touch at few items, so they get the links that their overlap suggests.
    And items take neighbours beyond a gap, if their cluster is small or differs in few of many noisy coordinates.
    Those links count as the cluster's own.
    """
    links, excess = cluster_links(points), max(scatter.excess, 1)
    totals, overlaps = links.sum(axis=1), ndtr(-points.separations() / 2) * (1 - np.eye(len(links)))
    links = np.maximum(links, overlaps * np.minimum.outer(totals, totals) / excess)
    is_judged = np.bincount(points.labels) >= _FEWEST_JUDGED
    separations = np.maximum(
        points.separations(is_least=True) / excess, scatter.separations * np.outer(is_judged, is_judged)
    )
    across_gaps = links * (separations > GAP)
    return links - across_gaps + np.diag(across_gaps.sum(axis=1))


def lasting_groups(links: np.ndarray, n_items: np.ndarray) -> np.ndarray:
    """Each leaf's group. A branch is one if it outlasts its parts, each counted by its links, as in HDBSCAN."""
    steps, n = list(merges(links)), len(links)
    affinities = np.minimum.accumulate([affinity for *_, affinity in steps])
    # Time starts where the bulk first parts. Where everything is linked, as genes are, that keeps groups of use.
    squares = np.maximum(affinities - affinities[_making_the_bulk(steps, n_items) :][:1], 0) ** 2
    times = squares / (squares + _USUAL_AFFINITY**2)
    branches, groups = np.arange(n), np.arange(n)
    sizes, births, of_parts = links.sum(axis=1), np.ones(n), np.zeros(n)
    for (kept, gone, _), time in zip(steps, times, strict=True):
        for branch in (kept, gone):
            if (own := sizes[branch] * (births[branch] - time)) > of_parts[branch]:
                groups[branches == branch], of_parts[branch] = branch, own
        branches[branches == gone], births[kept] = kept, time
        sizes[kept] += sizes[gone]
        of_parts[kept] += of_parts[gone]
    return np.unique(groups, return_inverse=True)[1]


def _making_the_bulk(steps: list[tuple[int, int, float]], n_items: np.ndarray) -> int:
    """The first of the merges that gives such a branch, or else the last."""
    shares, n_leaves = n_items / n_items.sum(), np.ones(len(n_items))
    for number, (kept, gone, _) in enumerate(steps):
        shares[kept] += shares[gone]
        n_leaves[kept] += n_leaves[gone]
        if shares[kept] > _BULK_SHARE and n_leaves[kept] >= _BULK_CLUSTERS:
            return number
    return -1


def _is_smooth(groups: Points) -> bool:
    return connected_components(groups.separations() < GAP)[0] == 1
