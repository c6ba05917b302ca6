"""PONEOCC's row scoring against a bare matrix product, and its four steps against Cheng-Church."""

import subprocess

import numpy as np
from common import seconds, show_ratio

import dcc
from dcc.engine.session import Engine, open_session
from dcc.models.poneocc.algorithm import Poneocc
from dcc.models.poneocc.grid.scoring import best_row_moves
from dcc.models.poneocc.prepare.scaling import find_valid

CHENG_CHURCH = """
suppressMessages(library(biclust)); values <- as.matrix(read.delim(commandArgs(TRUE)[1], row.names = 1))
cat(median(replicate(3, system.time(biclust(values, BCCC(), delta = 0.1, number = 20))[["elapsed"]])))
"""


def row_scoring():
    values = dcc.datasets.make_planted((50_000, 1000), noise=0.1, mirrored=0.4).matrix.to_numpy()
    profiles = np.ascontiguousarray(values[:20].T)
    options = dcc.PONEOCC(n_row_clusters=20).get_params()
    del options["random_state"]
    with open_session(dcc.open(values), n_threads=1) as session:
        engine = Engine(session)
        algorithm = Poneocc(find_valid(engine), **options)
        state = algorithm.init(engine)
        for _ in range(3):
            state, _ = algorithm.step(state, engine)
        # Turn about, so that both meet the same disturbances. The session holds BLAS to one thread.
        ours, bare = np.median(
            [
                (
                    seconds(lambda: best_row_moves(engine, state.valid.view, state.partition, state.grid)),
                    seconds(lambda: values @ profiles),
                )
                for _ in range(15)
            ],
            axis=0,
        )
    details = f"dcc {ours * 1e3:.0f} ms, product {bare * 1e3:.0f} ms; grid of {state.grid.scores.shape}"
    show_ratio("PONEOCC row scoring / float32 product", bare / ours, ">= 0.8", details)


def four_steps(path):
    matrix, model = dcc.open(path), dcc.PONEOCC(measure="residue", effort=0, significance=None)
    model.fit(matrix)
    ours = seconds(lambda: model.fit(matrix, n_threads=1), 5)
    theirs = float(subprocess.check_output(["Rscript", "-e", CHENG_CHURCH.strip().replace("\n", ";"), path]))
    details = f"dcc {ours:.2f} s for {len(model.coclusters_)} co-clusters, biclust {theirs:.2f} s for 20"
    show_ratio("PONEOCC's four steps / Cheng-Church, on Gasch", theirs / ours, ">= 3", details)


def run(arguments):
    row_scoring()
    four_steps(arguments.data / "expression" / "gasch.tsv")
