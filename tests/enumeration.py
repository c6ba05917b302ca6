"""Exact posteriors of tiny problems, by brute force, and their distance from a chain's frequencies."""

from collections import Counter
from math import lgamma, log

import numpy as np


def partitions(size):
    """Every partition of `size` items, as labels in order of first appearance."""
    found = [()]
    for _ in range(size):
        found = [(*labels, label) for labels in found for label in range(max(labels, default=-1) + 2)]
    return found


def canonical(labels):
    numbers = {}
    return tuple(numbers.setdefault(label, len(numbers)) for label in np.asarray(labels).tolist())


def restaurant(labels, concentration, discount=0.0):
    """The log probability of a partition, customer by customer."""
    total, sizes = 0.0, Counter()
    for seated, label in enumerate(labels):
        weight = sizes[label] - discount if label in sizes else concentration + discount * len(sizes)
        total += log(weight / (seated + concentration))
        sizes[label] += 1
    return total


def urn(draws, prior):
    """The log probability of a sequence of categories, draw by draw. NaN is skipped."""
    total, counts = 0.0, np.array(prior, float)
    for draw in np.ravel(draws):
        if not np.isnan(draw):
            total += log(counts[int(draw)] / counts.sum())
            counts[int(draw)] += 1
    return total


def block_evidence(family, values):
    """The log marginal likelihood of one block's raw values, up to terms that no clustering affects."""
    values = values[~np.isnan(values)]
    if family.name != "gaussian":
        return urn(np.searchsorted(family.classes, values), family.prior)
    z, n = (values - family.centre) / family.scale, len(values)
    spread = family.spread + z @ np.linalg.solve(np.eye(n) + 1 / family.strength, z) / 2
    shape = family.shape + n / 2
    return (
        lgamma(shape)
        - shape * log(spread)
        - lgamma(family.shape)
        + family.shape * log(family.spread)
        - log(1 + n / family.strength) / 2
    )


def distance(visited, log_weights):
    """Total variation between the states `visited` and a mapping of states to unnormalised log probabilities."""
    weights = np.exp(np.array(list(log_weights.values())) - max(log_weights.values()))
    counts = Counter(visited)
    assert set(counts) <= set(log_weights)
    return np.abs(weights / weights.sum() - [counts[state] / len(visited) for state in log_weights]).sum() / 2
