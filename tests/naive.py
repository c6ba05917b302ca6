"""Slow, obviously right versions of PONEOCC's scores."""

import numpy as np


def scaled(values):
    low, high = np.nanmin(values, axis=1, keepdims=True), np.nanmax(values, axis=1, keepdims=True)
    return (values - low) / (high - low)


def centred(values, rows, columns, signs):
    block = scaled(values)[np.ix_(rows, columns)]
    block = np.ma.masked_invalid(np.where(np.asarray(signs)[:, None] < 0, 1 - block, block))
    return block - block.mean(axis=1, keepdims=True)


def score(values, rows, columns, signs):
    """H'."""
    block = centred(values, rows, columns, signs)
    return 1 - ((block - block.mean(axis=0)) ** 2).mean()


def coherence(values, rows, columns, signs):
    block = centred(values, rows, columns, signs)
    return (block / block.std(axis=1, keepdims=True)).mean(axis=0).var()


def objective(values, row_labels, signs, column_labels, n_top):
    """F."""
    scores = [
        score(
            values,
            np.flatnonzero(row_labels == k),
            np.flatnonzero(column_labels == m),
            signs[row_labels == k],
        )
        for k in range(row_labels.max() + 1)
        for m in range(column_labels.max() + 1)
    ]
    return np.mean(sorted(scores)[-n_top:])
