"""Checksums of many seeded fits. Run it under two versions of dcc, and compare the output with diff."""

import sys
import time
import zlib

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.base import clone

import dcc
from benchmarks.harness.settings import cases


def matrices():
    rng = np.random.default_rng(0)
    board = dcc.datasets.make_checkerboard((300, 60), missing=0.1)
    rates = board.means[board.row_labels][:, board.column_labels] ** 2 / 30
    counts = rng.poisson(rates * rng.uniform(0.5, 2, (300, 1)))
    return {
        "gaussian": dcc.open(board.matrix, block_rows=100),
        "sparse gaussian": dcc.open(scipy.sparse.csr_array(counts * rng.random(counts.shape)), block_rows=100),
        "counts": dcc.open(counts),
        "sparse counts": dcc.open(scipy.sparse.csr_array(counts), block_rows=100),
        "ratings": dcc.open(dcc.datasets.make_ratings((200, 60), density=0.4).matrix),
        "binary": dcc.open(scipy.sparse.csr_array(counts > 1), block_rows=100),
    }


def bayesian_models():
    yield from (dcc.LDCC(inference=name, max_iter=12) for name in ("gibbs", "collapsed-gibbs", "cvb", "vb"))
    yield from (dcc.NBCC(max_iter=20, n_chains=2), dcc.NBCC(max_iter=20, burn_in=8), dcc.Mondrian(max_iter=12))
    base = dcc.NBCC(max_iter=8, burn_in=4)
    yield from (dcc.Ensemble(base, n_runs=3, consensus=name, max_iter=12) for name in ("grid", "mondrian"))


def default_fits():
    """Every model as users call it: on a short matrix, on one that is sampled, and on one that is transposed."""
    rng = np.random.default_rng(0)
    for title, shape in cases({"short": (300, 60), "tall": (150_000, 32), "wide": (24, 100_000)}.items()):
        board = dcc.datasets.make_checkerboard(shape, noise=2)
        rates = board.means[board.row_labels][:, board.column_labels] ** 2 / 100
        counts = dcc.open(scipy.sparse.csr_array(rng.poisson(rates)))
        gaussian = dcc.open(board.matrix.to_numpy())
        for model in (dcc.NBCC(), dcc.NBCC(n_row_clusters=3), dcc.LDCC(), dcc.Mondrian(), dcc.Ensemble()):
            yield f"{title} gaussian", model, gaussian
        for model in (dcc.NBCC(), dcc.LDCC(), dcc.Recommender()):
            yield f"{title} counts", model, counts
        yield f"{title} cube", dcc.Triclustering(), gaussian.to_numpy().reshape(shape[0], -1, 2)
    for title, shape in cases({"short": (300, 60), "tall": (540_000, 128), "wide": (64, 540_000)}.items()):
        planted = dcc.datasets.make_planted(shape, n_coclusters=2, cocluster_shape=(shape[0] // 4, shape[1] // 4))
        yield f"{title} planted", dcc.PONEOCC(), planted.matrix.to_numpy()


def show(title, model, *more):
    tables = [model.summary(), model.history_, model.to_pandas(), model.to_pandas("columns"), *more]
    sums = [zlib.crc32(pd.util.hash_pandas_object(pd.DataFrame(table)).to_numpy()) for table in tables]
    print(title, " ".join(repr(clone(model)).split()), *(f"{one:08x}" for one in sums), flush=True)


def run():
    for title, matrix in cases(matrices().items()):
        for model in bayesian_models():
            model.fit(matrix)
            show(
                title, model, model.predict(range(50), range(50)), model.place_rows(matrix), [model.perplexity(matrix)]
            )
    features = pd.DataFrame({"age": np.arange(210.0), "city": list("abc") * 70})
    show("features", dcc.NBCC().fit(matrices()["ratings"], row_features=features))
    show("warm", dcc.NBCC().fit(matrices()["ratings"], init=dcc.NBCC().fit(matrices()["ratings"])))
    for shape, missing in cases((((200, 150), 0.0), ((2000, 100), 0.05), ((9000, 40), 0.0))):
        planted = dcc.datasets.make_planted(shape, noise=0.1, mirrored=0.3, missing=missing).matrix
        for measure in ("correlation", "residue", "level"):
            show(f"planted {shape}", dcc.PONEOCC(measure=measure, effort=0.3).fit(dcc.open(planted, block_rows=700)))
    for title, model, matrix in default_fits():
        start = time.perf_counter()
        show(title, model.fit(matrix))
        print(title, type(model).__name__, f"{time.perf_counter() - start:.1f} s", file=sys.stderr)
