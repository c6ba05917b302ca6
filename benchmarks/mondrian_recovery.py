"""Mondrian against NBCC on planted partitions that are not grids."""

import numpy as np
from sklearn.metrics import adjusted_rand_score

import dcc


def cell_ari(model, truth):
    cells = np.empty(truth.matrix.shape, int)
    for number, found in enumerate(model.coclusters_):
        cells[np.ix_(found.rows, found.columns)] = number
    return adjusted_rand_score(cells.ravel(), truth.means[truth.row_labels][:, truth.column_labels].ravel().astype(int))


if __name__ == "__main__":
    for seed in range(5):
        truth = dcc.datasets.make_mondrian(random_state=seed)
        train, test = dcc.holdout(truth.matrix)
        for model in (dcc.Mondrian().fit(train), dcc.NBCC().fit(train)):
            figures = f"{len(model.coclusters_)} blocks, ARI {cell_ari(model, truth):.3f}"
            figures += f", perplexity {model.perplexity(test):.5f}"
            print(f"seed {seed} {type(model).__name__:8} {figures}", flush=True)
