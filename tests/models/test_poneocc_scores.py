import itertools
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dcc
from dcc.engine.session import Engine, open_session
from dcc.models.poneocc.grid import scoring as grids
from dcc.models.poneocc.prepare.scaling import find_valid
from dcc.models.poneocc.profile.merging import Unions
from tests import naive

quick = settings(max_examples=8, deadline=None, derandomize=True)
seeds = st.integers(0, 10**6)


@contextmanager
def random_grid(seed, missing=0.0, top_fraction=0.7):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(17, 14)) * rng.uniform(0.1, 50, (17, 1))
    values[rng.random(values.shape) < missing] = np.nan
    partition = grids.GridLabels(
        rng.permutation(np.arange(17, dtype=np.int32) % 4 - 1),
        rng.choice(np.array([-1, 1], np.int8), 17),
        rng.permutation(np.array([-1] * 2 + [0, 1, 2] * 4, np.int32)),
    )
    with open_session(dcc.open(values, block_rows=5), n_threads=1) as session:
        engine = Engine(session)
        form, outline = find_valid(engine).form, partition.outline(top_fraction, standardise=False)
        yield values, engine, form, partition, *grids.score_grid_and_columns(engine, form, partition, outline)


def objective_after(values, partition, n_top, **changes):
    arrays = {name: array.copy() for name, array in vars(partition).items()}
    for name, (position, value) in changes.items():
        arrays[name][position] = value
    return naive.objective(values, **arrays, n_top=n_top)


@quick
@given(seeds, st.sampled_from([0, 0.15]))
def test_scores_and_objective_equal_the_reference(seed, missing):
    with random_grid(seed, missing) as (values, _, _, partition, grid, _):
        for (k, m), score in np.ndenumerate(grid.scores):
            rows, columns = (
                np.flatnonzero(partition.row_labels == k),
                np.flatnonzero(partition.column_labels == m),
            )
            assert score == pytest.approx(naive.score(values, rows, columns, partition.signs[rows]), abs=1e-6)
        assert grid.objective == pytest.approx(objective_after(values, partition, 6), abs=1e-6)


@quick
@given(seeds, st.sampled_from([0.2, 0.7, 1.0]))
def test_every_move_changes_the_objective_as_the_reference_does(seed, top_fraction):
    with random_grid(seed, 0, top_fraction) as (values, engine, form, partition, grid, column_gains):
        best = grids.best_row_moves(engine, form, partition, grid)
    n_top = grid.outline.n_top
    for row, gain in enumerate(best["gains"]):
        gains = {
            (label, sign): objective_after(values, partition, n_top, row_labels=(row, label), signs=(row, sign))
            - grid.objective
            for label, sign in itertools.product(range(-1, 3), (1, -1))
        }
        assert gain == pytest.approx(max(gains.values()), abs=1e-6)
        assert gain == pytest.approx(gains[best["labels"][row], best["signs"][row]], abs=1e-6)
    for (column, move), gain in np.ndenumerate(column_gains):
        after = objective_after(values, partition, n_top, column_labels=(column, -1 if move == 3 else move))
        assert gain == pytest.approx(after - grid.objective, abs=1e-6)


@quick
@given(seeds)
def test_a_union_is_scored_from_statistics_alone(seed):
    with random_grid(seed) as (values, engine, form, partition, grid, _):
        unions = Unions(engine, form, partition, grid)
    cluster_signs = np.array([1.0, 0.0, -1.0])
    residue = unions.residue(cluster_signs[None], np.array([[0.0, 1.0, 1.0]]), standardise=False)[0]
    rows = np.flatnonzero(np.isin(partition.row_labels, [0, 2]))
    signs = partition.signs[rows] * cluster_signs[partition.row_labels[rows]]
    expected = naive.score(values, rows, np.flatnonzero(partition.column_labels > 0), signs)
    assert 1 - residue == pytest.approx(expected, abs=1e-6)
