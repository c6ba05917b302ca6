"""Whole fits with each hand-written piece, and with the library call that it stands in for.

A piece stays in dcc only while the fit takes at least 20% longer without it.
"""

from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

import dcc
from benchmarks.harness.measuring import seconds, show_ratio
from benchmarks.harness.ratings import movielens
from benchmarks.harness.settings import repeats
from dcc._numba.jit import kernel


def numpy_gamma(shapes, rng):
    return rng.standard_gamma(shapes.astype(np.float32), dtype=np.float32) + np.float32(1e-30)


def numpy_uniforms(size, rng):
    return rng.random(size, np.float32)


@kernel
def plain_draw(first, second, uniform, running):
    total, chosen = np.float32(0), 0
    for k in range(len(first)):
        total += first[k] * second[k]
        running[k] = total
    for k in range(len(first) - 1):
        chosen += running[k] <= uniform * total
    return chosen


@kernel
def plain_draw_pairs(entries, row_weights, column_weights, table, noise, starts, counts):
    """LDCC's categorical kernel, at the same K + L per entry, in loops that numba vectorises as it can."""
    width, n_rows, n_columns = table.shape
    by_row = table.astype(np.float32)
    by_column = np.ascontiguousarray(by_row.transpose(0, 2, 1))
    folded, running = np.empty((width, n_columns), np.float32), np.empty(max(n_rows, n_columns), np.float32)
    pairs = np.empty((len(entries.codes), 2), np.uint8)
    for i in range(len(entries.indptr) - 1):
        folded[:] = 0
        for code in range(width):
            for k in range(n_rows):
                for m in range(n_columns):
                    folded[code, m] += row_weights[i, k] * by_row[code, k, m]
        for entry in range(entries.indptr[i], entries.indptr[i + 1]):
            code, j = np.uint32(entries.codes[entry]), np.uint32(entries.columns[entry])
            second = plain_draw(folded[code], column_weights[j], noise[entry, 1], running)
            first = plain_draw(by_column[code, second], row_weights[i], noise[entry, 0], running)
            pairs[entry, 0], pairs[entry, 1] = first, second
            counts.rows[i, first] += 1
            counts.columns[j, second] += 1
            counts.blocks[code, first, second] += 1
    return pairs


def compare(title, model, matrix, replacements):
    def fit():
        model.fit(matrix, progress=False)

    ours, theirs = [], []
    # Turn about, so that both meet the same disturbances. The median leaves out compiling.
    for _ in repeats(9):
        ours.append(seconds(fit))
        with ExitStack() as stack:
            for target, replacement in replacements.items():
                stack.enter_context(patch(target, replacement))
            theirs.append(seconds(fit))
    ratios = np.divide(theirs, ours)
    show_ratio(title, np.median(ratios), ">= 1.2", f"from {ratios.min():.2f} to {ratios.max():.2f}")


def run():
    ldcc, ratings = "dcc.models.bayes.ldcc", dcc.open(movielens())
    draws = {f"{ldcc}.random_draws.gamma_draws": numpy_gamma, f"{ldcc}.passes.uniforms": numpy_uniforms}
    compare("LDCC(), NumPy's random draws / ours", dcc.LDCC(), ratings, draws)
    compare("LDCC(), plain loops / SIMD vectors", dcc.LDCC(), ratings, {f"{ldcc}.kernels.draw_pairs": plain_draw_pairs})
