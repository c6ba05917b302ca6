"""The level that the data supports, on one axis.

The sampler opens a cluster wherever its likelihood can gain by one. Where that likelihood is about right, its
only spare clusters are slices of a continuum, and a Gaussian mixture tells those from real ones. On most real
data every group can be split without end, and the silhouette says where the groups are most distinct.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from dcc.models.hierarchy.linkage import cut_linkage, leaves_under, ward_linkage
from dcc.models.hierarchy.mixtures import best_mixture
from dcc.models.hierarchy.points import Points

# Bounds on `excess_scatter`: for a likelihood that fits, and for one that fits but for a continuum that it slices.
_FITTING_SCATTER, _SLICED_SCATTER = 1.5, 2.5
# On real data the silhouette is nearly flat over many levels. So it is multiplied by the variance that a level
# explains, and divided by this power of its number of groups.
_PARSIMONY = 0.36
# A part of a group is clearly apart beyond these: in pooled standard deviations, and by its silhouette.
_CLEAR_SEPARATION, _CLEAR_SILHOUETTE = 4.0, 0.4
# The halves of an even spread are 3.5 apart, and those of a lumpy one somewhat more.
_SMOOTH_SEPARATION = 4.5


@dataclass(frozen=True)
class Support:
    """`groups` is one of the levels of `linkage`. `is_smooth` says that no gap parts any group from the next."""

    linkage: np.ndarray
    groups: np.ndarray
    is_smooth: bool


def supported_level(points: Points, scatter: float) -> Support:
    drawn_in = points.drawn_in()
    linkage = ward_linkage(drawn_in.centroids, points.sizes)
    levels = [cut_linkage(linkage, n_groups) for n_groups in range(1, len(points.sizes) + 1)]
    if len(levels) == 1:
        return Support(linkage, levels[0], False)
    if scatter < _SLICED_SCATTER:
        groups = _with_clear_parts(points, best_mixture(points, levels), linkage)
        n_groups = groups.max() + 1
        if scatter < _FITTING_SCATTER or n_groups <= len(levels) / 2:
            is_smooth = bool(n_groups <= len(levels) / 2) and _is_smooth(points.grouped(groups))
            return Support(ward_linkage(drawn_in.centroids, points.sizes, groups), groups, is_smooth)
    groups = _with_clear_parts(points, _best_silhouette(drawn_in, levels[1:]), linkage)
    return Support(ward_linkage(drawn_in.centroids, points.sizes, groups), groups, _is_smooth(points.grouped(groups)))


def _best_silhouette(points: Points, levels: list[np.ndarray]) -> np.ndarray:
    def merit(groups: np.ndarray) -> float:
        grouped = points.grouped(groups)
        silhouette = np.average(grouped.silhouettes(), weights=grouped.sizes)
        return silhouette * grouped.between_variance / len(grouped.sizes) ** _PARSIMONY

    return max(levels, key=merit)


def _with_clear_parts(points: Points, groups: np.ndarray, linkage: np.ndarray) -> np.ndarray:
    """A mean over all items overlooks a small group, and two that are closer together than the others."""
    groups = groups.copy()
    for is_under in leaves_under(linkage)[::-1]:
        is_in_group = groups == groups[is_under][0]
        if not is_in_group[is_under].all() or is_under[is_in_group].all():
            continue
        sides = points.grouped(np.where(is_in_group, is_under, -1))
        if sides.separation(0, 1) > _CLEAR_SEPARATION and sides.silhouettes().min() > _CLEAR_SILHOUETTE:
            groups[is_under] = groups.max() + 1
    return groups


def _is_smooth(points: Points) -> bool:
    if len(points.sizes) == 1:
        return True
    distances = cdist(points.centroids, points.centroids)
    np.fill_diagonal(distances, np.inf)
    return all(points.separation(*pair) < _SMOOTH_SEPARATION for pair in enumerate(distances.argmin(axis=1)))
