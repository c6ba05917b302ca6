"""Whether probabilities and intervals mean what they say, on data drawn from each model.

A label is right if its cluster holds most of the item's true class. An interval is right if it covers the mean of its
members' true values. LDCC's members are the cells of a latent block, so its clusters are matched to the true ones.
"""

from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

import dcc
from benchmarks.groups.planted import board
from benchmarks.harness.settings import cases, repeats, sized

N_DRAWS = 10
# LDCC has fewer blocks, and their errors go together, so judging it against the target takes more.
N_LDCC_DRAWS = 30
GRID = np.array([[0.0, 1.0, 1.0], [1.0, 0.0, 1.0], [1.0, 1.0, 0.0], [0.0, 0.0, 0.0]])
NESTED = np.array([[0.0, 0.0, 1.0], [1.0, -1.0, 1.0], [1.0, -1.0, -0.5]])
MIXED = np.array([[0.0, 1.0, 2.0], [2.0, 0.0, 1.0], [1.0, 2.0, -1.0]])


def from_blocks(model, means, rng, shape=(600, 60)):
    """Per row, the probability claimed for its label and the truth of that. Per block, whether its interval covers."""
    cells, rows, _ = board(means, shape, rng)
    labels = model.fit(cells + rng.normal(size=shape)).row_labels_
    homes = contingency_matrix(rows, labels).argmax(axis=1)
    truths, blocks = [cells[np.ix_(own.rows, own.columns)].mean() for own in model.coclusters_], model.summary()
    covers = (blocks.lower <= truths) & (truths <= blocks.upper)
    return model.row_probabilities_[np.arange(len(rows)), labels], labels == homes[rows], covers


def from_mixtures(model, means, rng):
    rows, columns = (
        rng.dirichlet(np.full(count, 0.2), size) for size, count in zip((300, 150), means.shape, strict=True)
    )
    row_clusters = (rng.random((300, 150, 1)) > rows.cumsum(axis=1)[:, None, :-1]).sum(axis=2)
    column_clusters = (rng.random((300, 150, 1)) > columns.cumsum(axis=1)[None, :, :-1]).sum(axis=2)
    model.fit(means[row_clusters, column_clusters] + rng.normal(size=(300, 150)))
    row_match, column_match = matches(model.row_probabilities_, rows), matches(model.column_probabilities_, columns)
    labels, covers = row_match[model.row_labels_], []
    for block in model.summary().itertuples():
        row, column = row_match[np.ravel(block.row_cluster)[0]], column_match[np.ravel(block.column_cluster)[0]]
        covers.append(min(row, column) >= 0 and block.lower <= means[row, column] <= block.upper)
    return model.row_probabilities_.max(axis=1), rows[np.arange(len(rows)), labels] * (labels >= 0), covers


def matches(probabilities, truth):
    """The true cluster of each found one, or -1."""
    matched = np.full(probabilities.shape[1], -1)
    found, true = linear_sum_assignment(probabilities.T @ truth, maximize=True)
    matched[found] = true
    return matched


def calibration():
    # For each: the model, its data, the blocks' means, and their scale at moderate and at weak signal.
    models = {
        "NBCC": (dcc.NBCC(), from_blocks, GRID, (0.55, 0.4)),
        "NBCC, tall": (dcc.NBCC(), partial(from_blocks, shape=sized((80_000, 60), (600, 60))), GRID, (0.55, 0.4)),
        "Mondrian": (dcc.Mondrian(), from_blocks, NESTED, (0.5, 0.35)),
        "Ensemble": (dcc.Ensemble(), from_blocks, GRID, (0.55, 0.4)),
        "LDCC, told 3 x 3": (dcc.LDCC(n_row_clusters=3, n_column_clusters=3), from_mixtures, MIXED, (1.0, 0.5)),
    }
    print(f"{'':28}{'labels right':>14}{'claimed 0.85-0.95':>19}{'of those right':>16}{'95% intervals':>15}")
    for name, (model, draw, means, scales) in models.items():
        for signal, scale in cases(zip(("moderate", "weak"), scales, strict=True)):
            seeds = repeats(N_LDCC_DRAWS if draw is from_mixtures else N_DRAWS)
            judged = [draw(model, scale * means, np.random.default_rng(seed)) for seed in seeds]
            claimed, is_right, covers = map(np.concatenate, zip(*judged, strict=True))
            is_near = np.abs(claimed - 0.9) <= 0.05
            figures = is_right.mean(), claimed[is_near].mean(), is_right[is_near].mean(), covers.mean()
            is_missed = max(abs(figures[1] - figures[2]), abs(figures[3] - 0.95)) > 0.07
            line = "{:14.2f}{:19.2f}{:16.2f}{:15.2f}".format(*figures)
            print(f"{name + ', ' + signal:28}{line}{'  MISSED (target: within 0.07)' * bool(is_missed)}", flush=True)
