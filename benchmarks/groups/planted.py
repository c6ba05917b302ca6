"""NBCC on planted clusters that no likelihood fits exactly, and a consensus of Mondrian fits."""

import numpy as np
from sklearn.metrics import adjusted_rand_score as ari

import dcc
from benchmarks.bayesian.recovery import SHAPE, cell_ari
from benchmarks.harness.measuring import show_ratio
from benchmarks.harness.settings import cases, repeats, sized

# Any two rows differ in pattern, by 1.4 to 3.5 standard deviations of the noise.
MEANS = np.array([[0.0, 1.0, 2.0], [1.0, 0.0, 2.0], [2.0, 1.0, 0.0], [0.0, 2.5, 0.5]])
N_COLUMNS = 90


def with_offsets(means, rng):
    n_rows, n_columns = means.shape
    return means + rng.normal(size=means.shape) + rng.normal(0, 0.3, (n_rows, 1)) + rng.normal(0, 0.3, n_columns)


def with_heavy_tails(means, rng):
    return means + rng.standard_t(3, means.shape)


def as_counts(means, rng):
    return rng.negative_binomial(2, 2 / (2 + 2 * np.exp(means)))


def board(means, shape, rng):
    rows, columns = (rng.permutation(size) % count for size, count in zip(shape, means.shape, strict=True))
    return means[rows][:, columns], rows, columns


def shape_of(model):
    return f"{model.row_labels_.max() + 1} x {model.column_labels_.max() + 1}"


def finds_a_rare_cluster(seed):
    rng = np.random.default_rng(seed)
    means, rows, columns = board(2 * MEANS, (sized(20_000, 400), 60), rng)
    is_rare = np.isin(np.arange(len(rows)), np.flatnonzero(rows == 0)[:20])
    means[np.ix_(is_rare, columns == 0)] += 7 / np.sqrt(np.sum(columns == 0))
    labels = dcc.NBCC(random_state=seed).fit(means + rng.normal(size=means.shape)).row_labels_
    is_found = labels == np.bincount(labels[is_rare]).argmax()
    return np.sum(is_found & is_rare) / np.sum(is_found | is_rare) >= 0.8


def planted():
    noises = {"offsets": with_offsets, "Student's t(3)": with_heavy_tails, "negative binomial": as_counts}
    for n_rows, n_seeds in sized(((1000, 3), (100_000, 1)), [(200, 1)]):
        for name, noisy in noises.items():
            scores, shapes = [], []
            for rng in map(np.random.default_rng, range(n_seeds)):
                means, rows, _ = board(MEANS, (n_rows, N_COLUMNS), rng)
                model = dcc.NBCC().fit(noisy(means, rng).astype(np.float32))
                scores.append(ari(rows, model.row_labels_))
                shapes.append(shape_of(model))
            show_ratio(f"Least row ARI, {n_rows:,} rows, {name}", min(scores), ">= 0.9", ", ".join(shapes))
    noise = [as_counts(np.ones(sized((2000, 200), (100, 20))), np.random.default_rng(seed)) for seed in repeats(3)]
    show_ratio(
        "Most blocks in negative-binomial noise", max(len(dcc.NBCC().fit(x).coclusters_) for x in noise), "<= 1", ""
    )
    for n_clusters in cases((50, 60)):
        rng = np.random.default_rng(n_clusters)
        means, rows, _ = board(rng.normal(0, 0.7, (n_clusters, 10)), sized((3000, 200), (200, 20)), rng)
        model = dcc.NBCC().fit(means + rng.normal(size=means.shape))
        show_ratio(f"Row ARI, {n_clusters} clusters", ari(rows, model.row_labels_), ">= 0.9", shape_of(model))
    show_ratio("Fits in 10 that find 20 rows in 20,000", sum(map(finds_a_rare_cluster, repeats(10))), ">= 9", "")


def consensus():
    for seed in repeats(3):
        truth = dcc.datasets.make_mondrian(SHAPE, random_state=seed)
        fits = [dcc.Mondrian(random_state=run).fit(truth.matrix) for run in range(3)]
        model = dcc.Ensemble.from_results(fits, consensus="mondrian")
        sizes = [len(fit.coclusters_) for fit in fits]
        print(f"Fits of {sizes} blocks give {len(model.coclusters_)} (target 8), cell ARI {cell_ari(model, truth):.3f}")
