"""Fifty million named rows: fitted, saved, loaded and exported with every process capped at 3 GB."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.metrics import adjusted_rand_score

import dcc
from benchmarks.harness.measuring import cap_memory, in_new_process, show_memory, show_ratio, timed
from benchmarks.harness.settings import sized
from dcc.engine.cluster import local_cluster
from dcc.matrix.names import Names
from dcc.storage import spill

N_ROWS, N_SCORED = sized(50_000_000, 2000), 100_000


def write_board(path):
    """Returns the first rows' true labels."""
    board, names = dcc.datasets.make_checkerboard((N_ROWS, 20), n_clusters=(5, 3)), spill.GrowingTexts()
    for piece in spill.pieces(N_ROWS):
        names.extend(pc.cast(pa.array(10**9 + np.arange(piece.start, piece.stop)), pa.string(), memory_pool=spill.POOL))
    dcc.convert(replace(board.matrix, rows=Names(N_ROWS, names.finish())), path)
    return board.row_labels[:N_SCORED].copy()


def fit_and_save(folder):
    with local_cluster(2) as client:
        with timed("fit"):
            model = dcc.NBCC().fit(folder / "board.zarr", client=client)
        with timed("save"):
            model.save(folder / "fit.zarr")
        show_memory(client)


def load_and_export(folder, truth):
    with timed("load"):
        model = dcc.load(folder / "fit.zarr")
    for title in "one pair by name", "another":
        with timed(title):
            model.predict([str(10**9 + len(title))], [3])
    with timed("export"):
        dcc.export(model, folder / "members.csv")
    with open(folder / "members.csv", "rb") as file:
        n_lines = sum(1 for _ in file) - 1
    score = adjusted_rand_score(truth, model.row_labels_[:N_SCORED])
    show_ratio(f"{N_ROWS:,} rows under 3 GB, ARI", score, ">= 0.95", f"{n_lines:,} lines exported")


def run():
    """Making the data, fitting it and using the saved fit each have a process, as three commands would."""
    cap_memory(3)
    with tempfile.TemporaryDirectory() as temporary:
        truth = in_new_process(write_board, (folder := Path(temporary)) / "board.zarr")
        fit_and_save(folder)
        in_new_process(load_and_export, folder, truth)
