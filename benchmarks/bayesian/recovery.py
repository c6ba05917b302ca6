"""NBCC with defaults on checkerboards and on noise, and Mondrian against it on partitions that are not grids."""

import numpy as np
from sklearn.metrics import adjusted_rand_score

import dcc
from benchmarks.harness.settings import repeats, sized

SHAPE = sized((600, 400), (120, 80))


def is_recovered(seed, centred=False, missing=0.0):
    board = dcc.datasets.make_checkerboard(missing=missing, random_state=seed)
    values = board.matrix.to_numpy()
    model = dcc.NBCC().fit(
        values - values.mean(axis=0) - values.mean(axis=1, keepdims=True) + values.mean() if centred else values
    )
    pairs = (model.row_labels_, board.row_labels), (model.column_labels_, board.column_labels)
    return all(ours.max() == truth.max() and adjusted_rand_score(ours, truth) >= 0.99 for ours, truth in pairs)


def boards():
    noise = [np.random.default_rng(seed).normal(size=sized((2000, 200), SHAPE)) for seed in repeats(5)]
    print("blocks found in noise:", [len(dcc.NBCC().fit(values).coclusters_) for values in noise], flush=True)
    for title, options in {"plain": {}, "centred": {"centred": True}, "30% missing": {"missing": 0.3}}.items():
        print(f"checkerboards, {title}: {sum(is_recovered(seed, **options) for seed in repeats(10))} of 10", flush=True)


def cell_ari(model, truth):
    cells = np.empty(truth.matrix.shape, int)
    for number, found in enumerate(model.coclusters_):
        cells[np.ix_(found.rows, found.columns)] = number
    return adjusted_rand_score(cells.ravel(), truth.means[truth.row_labels][:, truth.column_labels].ravel().astype(int))


def nested():
    for seed in repeats(5):
        truth = dcc.datasets.make_mondrian(SHAPE, random_state=seed)
        train, test = dcc.holdout(truth.matrix)
        for model in (dcc.Mondrian().fit(train), dcc.NBCC().fit(train)):
            figures = f"{len(model.coclusters_)} blocks, ARI {cell_ari(model, truth):.3f}"
            figures += f", perplexity {model.perplexity(test):.5f}"
            print(f"seed {seed} {type(model).__name__:8} {figures}", flush=True)
