"""How many links each pair of clusters has in the graph of their items' nearest neighbours."""

import numpy as np
import scipy.sparse

from dcc.matrix.blocks import tiles
from dcc.models.hierarchy.points import TINY, Points

_MOST_NEIGHBOURS, _ITEMS_PER_NEIGHBOUR = 15, 10
# In usual distances from the mean. Items further out than this are compared by direction alone.
_CENTRE = 0.1


def cluster_links(points: Points) -> np.ndarray:
    """(clusters, clusters). A link weighs the Jaccard index of its two items' neighbourhoods."""
    n_points, n_clusters = len(points.labels), len(points.sizes)
    n_neighbours = min(n_points // _ITEMS_PER_NEIGHBOUR, _MOST_NEIGHBOURS)
    near = _neighbourhoods(_directions(points), n_neighbours + 1)
    shared = (near @ near.T * near).tocoo()
    jaccard = shared.data / (2 * (n_neighbours + 1) - shared.data) * (shared.row != shared.col)
    links = np.zeros((n_clusters, n_clusters))
    np.add.at(links, (points.labels[shared.row], points.labels[shared.col]), jaccard)
    return links + links.T


def _directions(points: Points) -> np.ndarray:
    """How an item differs from the mean says more of its kind than how much."""
    height = _CENTRE * np.sqrt(np.mean(np.sum(points.coordinates**2, axis=1))) + TINY
    lifted = np.column_stack([points.coordinates, np.full(len(points.labels), height)])
    return lifted / np.linalg.norm(lifted, axis=1, keepdims=True)


def _neighbourhoods(directions: np.ndarray, size: int) -> scipy.sparse.csr_array:
    """Each item with its nearest. scikit-learn's search breaks ties in an order that depends on its threads."""
    parts = (directions[span] for span in tiles(len(directions), len(directions)))
    nearest = np.concatenate([np.argpartition(part @ directions.T, -size)[:, -size:].ravel() for part in parts])
    starts = np.arange(0, len(nearest) + 1, size)
    return scipy.sparse.csr_array((np.ones(len(nearest)), nearest, starts), (len(directions), len(directions)))
