"""Joining all that describes some items into points, with each view counted by what it adds."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics.pairwise import nan_euclidean_distances

from dcc.matrix.blocks import tiles
from dcc.matrix.views import Positions, on_all_rows, own_rows
from dcc.models.hierarchy.points import TINY, Points
from dcc.models.labels import compact
from dcc.results.partition import Assignment


class Aspects(NamedTuple):
    """One view's coordinates, such as its means and its spreads, of the sampled items at `positions`.

    `part` is under 1 where it is only a part of one view.
    """

    each: list[np.ndarray]
    positions: Positions = None
    part: float = 1.0


def weighted_points(views: list[Aspects], axis: Assignment, is_sampled: np.ndarray) -> tuple[Points, np.ndarray]:
    """With the views' weights, which are their shares of the points' variance."""
    labels = axis.labels[is_sampled]
    weights = axis.sizes[labels] / np.bincount(labels)[labels]
    parts = [_points_of(view, labels, weights) for view in views]
    if len(parts) == 1:
        return Points(parts[0].coordinates, labels, weights), np.ones(1)
    evened = [
        on_all_rows(part.coordinates / np.sqrt(part.variance + TINY), view.positions, len(labels), np.nan)
        for part, view in zip(parts, views, strict=True)
    ]
    merits = _merits(parts, evened, weights) * [view.part for view in views]
    shares = merits / merits.sum()
    scaled = [own * np.sqrt(share) for own, share in zip(evened, shares, strict=True)]
    return Points(_completed(scaled, labels), labels, weights), shares


def _points_of(view: Aspects, labels: np.ndarray, weights: np.ndarray) -> Points:
    """An aspect counts as much as the clusters differ in it."""
    labels, weights = compact(own_rows(labels, view.positions))[0], own_rows(weights, view.positions)
    parts = [Points(_half_standardised(aspect, weights), labels, weights) for aspect in view.each]
    most = max(part.between_variance for part in parts) + TINY
    return Points(
        np.hstack([part.coordinates * np.sqrt(part.between_variance / most) for part in parts]), labels, weights
    )


def _half_standardised(coordinates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """As they are, a few coordinates rule; standardised, the noisy ones do."""
    centred = coordinates - np.average(coordinates, axis=0, weights=weights)
    return centred / (np.average(centred**2, axis=0, weights=weights) + TINY) ** 0.25


def _merits(parts: list[Points], evened: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """A view counts by its items, and by how much of it the clusters explain. Like views share a weight."""
    return (
        np.array([part.explained * part.weights.sum() / weights.sum() for part in parts])
        / _likenesses(evened, weights).sum(axis=1)
        + TINY
    )


def _likenesses(evened: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """The squared RV coefficient of each two views: 1 if they lay the items out alike, and near 0 if unrelated."""
    weighted = [np.nan_to_num(own) * np.sqrt(weights / weights.sum())[:, None] for own in evened]
    products = np.array([[np.sum((one.T @ other) ** 2) for other in weighted] for one in weighted])
    products += TINY * np.eye(len(products))
    return products**2 / np.outer(products.diagonal(), products.diagonal())


def _completed(views: list[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """An item that a view lacks borrows the coordinates of the nearest one, in its own cluster if there is any.

    A mean would set all such items apart.
    """
    known, completed = np.hstack(views), []
    for own in views:
        lacking, donors = np.flatnonzero(np.isnan(own[:, 0])), np.flatnonzero(~np.isnan(own[:, 0]))
        completed.append(own.copy())
        for span in tiles(len(lacking), len(donors), least_height=1024):
            distances = np.nan_to_num(
                nan_euclidean_distances(known[lacking[span]], known[donors]), nan=np.finfo(float).max
            )
            is_kin = np.equal.outer(labels[lacking[span]], labels[donors])
            distances[~is_kin & is_kin.any(axis=1, keepdims=True)] = np.inf
            completed[-1][lacking[span]] = own[donors[distances.argmin(axis=1)]]
    return np.hstack(completed)
