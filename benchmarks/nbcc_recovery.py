"""NBCC with defaults on checkerboards and on noise."""

import numpy as np
from sklearn.metrics import adjusted_rand_score

import dcc


def is_recovered(seed, centred=False, missing=0.0):
    board = dcc.datasets.make_checkerboard(missing=missing, random_state=seed)
    values = board.matrix.to_numpy()
    model = dcc.NBCC().fit(
        values - values.mean(axis=0) - values.mean(axis=1, keepdims=True) + values.mean() if centred else values
    )
    pairs = (model.row_labels_, board.row_labels), (model.column_labels_, board.column_labels)
    return all(ours.max() == truth.max() and adjusted_rand_score(ours, truth) >= 0.99 for ours, truth in pairs)


if __name__ == "__main__":
    noise = [np.random.default_rng(seed).normal(size=(2000, 200)) for seed in range(5)]
    print("blocks found in noise:", [len(dcc.NBCC().fit(values).coclusters_) for values in noise], flush=True)
    for title, options in {"plain": {}, "centred": {"centred": True}, "30% missing": {"missing": 0.3}}.items():
        print(f"checkerboards, {title}: {sum(is_recovered(seed, **options) for seed in range(10))} of 10", flush=True)
