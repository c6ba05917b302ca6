"""PONEOCC's row scoring against a bare matrix product, and its four steps against Cheng-Church."""

import subprocess

import numpy as np

import dcc
from benchmarks.harness.measuring import seconds, show_ratio
from benchmarks.harness.settings import DATA, has_r_package, repeats, sized
from dcc.engine.session import Engine, open_session
from dcc.engine.stages import Run
from dcc.models.poneocc.grid.scoring import best_row_moves
from dcc.models.poneocc.grid.search import GridSearch
from dcc.models.poneocc.prepare.scaling import find_valid

CHENG_CHURCH = """
suppressMessages(library(biclust)); values <- as.matrix(read.delim(commandArgs(TRUE)[1], row.names = 1))
cat(median(replicate(3, system.time(biclust(values, BCCC(), delta = 0.1, number = 20))[["elapsed"]])))
"""


def row_scoring():
    values = dcc.datasets.make_planted(sized((50_000, 1000), (400, 100)), noise=0.1, mirrored=0.4).matrix.to_numpy()
    profiles = np.ascontiguousarray(values[:20].T)
    with open_session(dcc.open(values), n_threads=1) as session:
        engine, valid = Engine(session), find_valid(Engine(session), shares=(0, 0))
        state = Run.of(session, 0).iterate("grid", GridSearch(valid, (20, 8), 0.7, True, 3, {}))
        # Turn about, so that both meet the same disturbances. The session holds BLAS to one thread.
        ours, bare = np.median(
            [
                (
                    seconds(lambda: best_row_moves(engine, valid.form, state.partition, state.grid)),
                    seconds(lambda: values @ profiles),
                )
                for _ in repeats(15)
            ],
            axis=0,
        )
    details = f"dcc {ours * 1e3:.0f} ms, product {bare * 1e3:.0f} ms; grid of {state.grid.scores.shape}"
    show_ratio("PONEOCC row scoring / float32 product", bare / ours, ">= 0.8", details)


def four_steps(path):
    matrix, model = dcc.open(path), dcc.PONEOCC(search="grid", measure="residue", significance=None)
    model.fit(matrix)
    ours = seconds(lambda: model.fit(matrix, n_threads=1), 5)
    if not has_r_package("biclust"):
        return
    theirs = float(subprocess.check_output(["Rscript", "-e", CHENG_CHURCH.strip().replace("\n", ";"), path]))
    details = f"dcc {ours:.2f} s for {len(model.coclusters_)} co-clusters, biclust {theirs:.2f} s for 20"
    show_ratio("PONEOCC's four steps / Cheng-Church, on Gasch", theirs / ours, ">= 3", details)


def run():
    row_scoring()
    four_steps(DATA / "expression" / "gasch.tsv")
