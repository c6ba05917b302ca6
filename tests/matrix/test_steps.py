"""Chains of steps against the same in NumPy."""

import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.feature_extraction.text import TfidfTransformer

import dcc
from dcc.matrix.sources import DenseSource


def is_entry(table):
    return table.fillna(0) != 0


def filtered(table, rng):
    rows, columns = rng.integers(0, 3, 2).tolist()
    table = table[is_entry(table).sum(axis=1) >= rows]
    return table.loc[:, is_entry(table).sum() >= columns], lambda matrix, on: matrix.filter(rows, columns, **on)


def normalized(table, rng):
    totals, given = table.sum(axis=1).to_numpy(), rng.choice([None, 10.0])
    if (table < 0).any(axis=None) or not totals.any():
        return None, None
    factors = (given or np.median(totals[totals > 0])) / np.where(totals > 0, totals, 1)
    return table * factors[:, None], lambda matrix, on: matrix.normalize_total(given, **on)


def logged(table, rng):
    return (None, None) if (table < -0.9).any(axis=None) else (np.log1p(table), lambda matrix, on: matrix.log1p())


def variances(values, axis):
    with warnings.catch_warnings(action="ignore"):
        return np.nanmean(values, axis, keepdims=True), np.nan_to_num(np.nanvar(values, axis, keepdims=True))


def standardized(table, rng):
    axis = rng.choice(["rows", "columns"]).item()
    means, variance = variances(table.to_numpy(), int(axis == "rows"))
    deviations = np.where(variance > 1e-20, np.sqrt(variance), np.inf)
    return (table - np.broadcast_to(means, table.shape)) / np.broadcast_to(deviations, table.shape), (
        lambda matrix, on: matrix.standardize(axis, **on)
    )


def weighted(table, rng):
    if (table < 0).any(axis=None):
        return None, None
    values = TfidfTransformer().fit_transform(table.fillna(0).to_numpy()).toarray()
    return table * 0 + values, lambda matrix, on: matrix.tfidf(**on)


def binarized(table, rng):
    return (table > 0.123).astype(float).mask(table.isna()), lambda matrix, on: matrix.binarize(0.123)


def most_variable(table, rng):
    axis = rng.choice(["rows", "columns"]).item()
    variance = variances(table.to_numpy(), int(axis == "rows"))[1].ravel()
    n, ranked = max(len(variance) - 2, 1), np.sort(variance)[::-1]
    if n < len(variance) and np.isclose(ranked[n - 1], ranked[n]):
        return None, None
    kept = np.flatnonzero(variance >= ranked[n - 1])
    return table.take(kept, axis=int(axis != "rows")), lambda matrix, on: matrix.most_variable(n, axis, **on)


def indexed(table, rng):
    def key(size):
        keys = [slice(1, None), slice(None, None, -2), rng.integers(-size, size, size), rng.random(size) < 0.8]
        return keys[rng.integers(4)]

    rows, columns = map(key, table.shape)
    return table.iloc[rows, columns], lambda matrix, on: matrix[rows, columns]


def named(table, rng):
    rows, columns = (rng.permutation(names.unique())[1:].tolist() for names in table.axes)
    return table.loc[rows, columns], lambda matrix, on: matrix.sel(rows=rows, columns=columns)


def transposed(table, rng):
    return table.T, lambda matrix, on: matrix.T


STEPS = [filtered, normalized, logged, standardized, weighted, binarized, most_variable, indexed, named, transposed]


def counts(rng, layout):
    values = rng.gamma(2, 2, (41, 13)) * (rng.random((41, 13)) < rng.random((41, 1)))
    values[rng.random(values.shape) < 0.1] = np.nan
    cells = anndata.AnnData(values if layout == "dense" else scipy.sparse.csr_matrix(values))
    cells.obs_names, cells.var_names = "r" + cells.obs_names, "c" + cells.var_names
    cells.obs["name"] = cells.obs_names
    table = pd.DataFrame(values, cells.obs_names, cells.var_names)
    matrix = dcc.open(cells, block_rows=7, absent=None if layout == "dense" else layout)
    return table.mask(table == 0) if layout == "missing" else table, matrix


def random_chain(seed, table, matrix, **on):
    rng = np.random.default_rng(seed)
    for step in rng.choice(STEPS, 5):
        expected, apply = step(table, rng)
        if expected is not None and expected.size:
            table, matrix = expected, apply(matrix, on)
    return table, matrix


@pytest.mark.parametrize("layout", ["dense", "zero", "missing"])
def test_any_chain_equals_numpys_on_threads_and_a_cluster(layout, tmp_path, cluster, monkeypatch):
    monkeypatch.setattr("dcc.matrix.sources.BLOCK_CELLS", 64)
    monkeypatch.setattr("dcc.matrix.sources.BLOCK_ENTRIES", 40)
    table, matrix = counts(np.random.default_rng(0), layout)
    in_store = dcc.convert(matrix, tmp_path / "m", block_rows=21)
    for seed in range(40):
        expected, prepared = random_chain(seed, table, matrix)
        pd.testing.assert_frame_equal(prepared.to_pandas(), expected, atol=1e-9, check_index_type=False)
        assert prepared.n_missing == expected.isna().to_numpy().sum()
        assert prepared.absent == matrix.absent or any("mean of 0" in str(step) for step in prepared.steps)
        annotations = max(prepared.row_annotations, prepared.column_annotations, key=lambda own: own.shape[1])
        assert annotations.name.tolist() == annotations.index.tolist()
        if seed < 3:
            on_cluster = random_chain(seed, table, in_store, client=cluster)[1]
            stored = dcc.convert(on_cluster, tmp_path / f"prepared-{seed}")
            np.testing.assert_array_equal(stored.to_numpy(), random_chain(seed, table, in_store)[1].to_numpy())
            np.testing.assert_allclose(stored.to_numpy(), expected, atol=1e-9)
            assert list(map(str, stored.steps)) == list(map(str, prepared.steps))


class Counting:
    def __init__(self, values):
        self.values, self.shape, self.dtype, self.n_rows_read = values, values.shape, values.dtype, 0

    def __getitem__(self, rows):
        self.n_rows_read += len(self.values[rows])
        return self.values[rows]


@pytest.mark.parametrize(
    ("prepare", "n_passes"),
    [
        (lambda matrix: repr(np.log1p(matrix[::-1, 1:].sel(columns=[2, 1]).T.normalize_total(5)).binarize()), 0),
        (lambda matrix: matrix.filter(1, 1), 1),
        (lambda matrix: matrix.normalize_total(), 1),
        (lambda matrix: matrix.standardize("columns"), 1),
        (lambda matrix: matrix.tfidf(), 1),
        (lambda matrix: matrix.log1p().most_variable(2), 1),
        (lambda matrix: matrix[np.random.default_rng(0).permutation(50)].to_numpy(), 1),
        (lambda matrix: matrix[:5].to_numpy(), 0.1),
        (lambda matrix: dcc.NBCC(max_iter=4).fit(matrix[:, :3]), 1),
    ],
)
def test_steps_read_no_more_than_they_need(prepare, n_passes):
    array = Counting(np.random.default_rng(0).gamma(2, size=(50, 8)))
    prepare(dcc.open(dcc.Matrix.unnamed(DenseSource(array)), block_rows=8))
    assert array.n_rows_read == 50 * n_passes


def test_a_large_mean_costs_no_precision():
    values = 1e9 + np.random.default_rng(0).normal(size=(50, 3))
    found = dcc.open(values, block_rows=7).standardize("columns").to_numpy()
    np.testing.assert_allclose(found, (values - values.mean(0)) / values.std(0), atol=1e-5)


@pytest.mark.parametrize(
    ("prepare", "message"),
    [
        (lambda matrix: matrix.log1p().to_numpy(), r"log1p needs values above -1, but row 1, column 0 .* is -2"),
        (lambda matrix: matrix.normalize_total(), "normalize_total needs counts"),
        (lambda matrix: matrix.tfidf().to_numpy(), "tfidf needs counts"),
        (lambda matrix: matrix.filter(min_row_entries=3), "leaves no rows.*fullest has 2"),
        (lambda matrix: matrix.filter(2, 2), "leaves no columns.*fullest has 1"),
        (lambda matrix: matrix.sel(rows=["a", "z"], columns="x"), "no row named 'z'"),
        (lambda matrix: matrix.sel(columns=["v", "x", "w"]), "no column named 'v', 'w'"),
        (lambda matrix: matrix["a"], "by name with sel"),
        (lambda matrix: matrix[[0, 2]], "none at 2"),
        (lambda matrix: matrix[:, [True]], "mask has 1 values"),
        (lambda matrix: matrix[5:], "leaves no rows"),
        (lambda matrix: matrix.most_variable(0), "n must be"),
        (lambda matrix: dcc.open([[np.inf, 1]]).binarize().to_numpy(), "infinite"),
        (lambda matrix: dcc.open(scipy.sparse.eye_array(10**5)).standardize(), "dense, with 10,000,000,000 cells"),
    ],
)
def test_a_step_that_cannot_apply_names_its_cause(prepare, message):
    with pytest.raises(dcc.InputError, match=message):
        prepare(dcc.open(pd.DataFrame([[1, 0], [-2, 3]], ["a", "b"], ["x", "y"])))


def test_options_of_open_after_a_step_act_on_its_result():
    ratings = dcc.open(scipy.sparse.csr_array([[5.0, 0], [2, 4]]), absent="missing")
    liked = dcc.open(ratings.binarize(3), absent="zero", transpose=True)
    assert liked.to_numpy().tolist() == [[1, 0], [0, 1]]
    assert dcc.open(ratings.binarize(3), missing=0).n_missing == 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_log1p_is_right_to_the_last_digits_for_any_size(dtype):
    values = np.append(np.geomspace(1e-30, 1e30, 997), [0, -0.999, np.nan]).astype(dtype).reshape(-1, 10)
    expected = np.log1p(values.astype(np.longdouble)).astype(dtype)
    np.testing.assert_allclose(dcc.open(values).log1p().to_numpy(), expected, 5 * np.finfo(dtype).eps)
