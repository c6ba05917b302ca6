"""Checksums of many seeded fits. Run it under two versions of dcc, and compare the output with diff."""

import warnings
import zlib

import numpy as np
import pandas as pd
import scipy.sparse

import dcc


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
    yield from (dcc.NBCC(max_iter=20, n_chains=2), dcc.Mondrian(max_iter=12))
    yield from (
        dcc.Ensemble(dcc.NBCC(max_iter=8), n_runs=3, consensus=name, max_iter=12) for name in ("grid", "mondrian")
    )


def show(title, model, *more):
    tables = [model.summary(), model.history_, model.to_pandas(), model.to_pandas("columns"), *more]
    sums = [zlib.crc32(pd.DataFrame(table).to_csv().encode()) for table in tables]
    print(title, " ".join(repr(model).partition("\n# ")[0].split()), *(f"{one:08x}" for one in sums), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for title, matrix in matrices().items():
        for model in bayesian_models():
            model.fit(matrix)
            show(
                title, model, model.predict(range(50), range(50)), model.place_rows(matrix), [model.perplexity(matrix)]
            )
    features = pd.DataFrame({"age": np.arange(210.0), "city": list("abc") * 70})
    show("features", dcc.NBCC(max_iter=20).fit(matrices()["ratings"], row_features=features))
    for shape, missing in (((200, 150), 0.0), ((2000, 100), 0.05), ((9000, 40), 0.0)):
        planted = dcc.datasets.make_planted(shape, noise=0.1, mirrored=0.3, missing=missing).matrix
        for measure in ("correlation", "residue"):
            show(f"planted {shape}", dcc.PONEOCC(measure=measure, effort=0.3).fit(dcc.open(planted, block_rows=700)))
