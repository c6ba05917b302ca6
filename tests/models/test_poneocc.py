import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import get_task_stream
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import dcc
from dcc.datasets import make_planted
from dcc.metrics import recovery, relevance
from tests import naive
from tests.samples import shrink_samples

both_measures = pytest.mark.parametrize("measure", ["residue", "correlation"])


def assert_same_fit(one, other):
    assert len(one.coclusters_) == len(other.coclusters_) > 0
    pd.testing.assert_frame_equal(one.summary(), other.summary(), check_exact=True)
    pd.testing.assert_frame_equal(one.history_, other.history_, check_exact=True)
    for ours, theirs in zip(one.coclusters_, other.coclusters_, strict=True):
        for name in ("rows", "columns", "signs", "profile", "row_names", "column_names"):
            np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))


@both_measures
@pytest.mark.parametrize("case", [{}, {"noise": 0.1, "mirrored": 0.4, "row_overlap": 0.4, "missing": 0.1}])
def test_finds_the_papers_case_with_true_scores_and_a_rising_objective(measure, case):
    planted = make_planted(**case)
    values = planted.matrix.to_numpy().astype(float)
    model = dcc.PONEOCC(measure=measure).fit(values)
    assert relevance(model.coclusters_, planted.coclusters) >= 0.95
    assert recovery(model.coclusters_, planted.coclusters) >= 0.95
    objective = dcc.PONEOCC(measure=measure, search="grid").fit(values).history_.objective
    assert objective.is_monotonic_increasing
    assert objective.iloc[-1] > objective.iloc[0]
    for found in model.coclusters_:
        truth = max(planted.coclusters, key=lambda truth: relevance([found], [truth]))
        _, ours, theirs = np.intersect1d(found.rows, truth.rows, return_indices=True)
        np.testing.assert_array_equal(found.signs[ours], truth.signs[theirs])
        members = values, found.rows, found.columns, found.signs
        assert found.score == pytest.approx(naive.score(*members), abs=1e-6)
        assert found.coherence == pytest.approx(naive.coherence(*members), abs=0.02 if case else 1e-6)


# Scaling a row by the range of only ten values distorts a shifted pattern, which costs the residue measure.
@pytest.mark.parametrize(("measure", "least"), [("correlation", 0.99), ("residue", 0.75)])
@pytest.mark.filterwarnings("ignore:No significant")
def test_finds_a_block_in_a_tiny_matrix(measure, least):
    cases = [make_planted((10, 10), n_coclusters=1, cocluster_shape=(5, 5), random_state=seed) for seed in range(10)]
    found = [dcc.PONEOCC(measure=measure).fit(case.matrix).coclusters_ for case in cases]
    assert np.mean([recovery(own, case.coclusters) for own, case in zip(found, cases, strict=True)]) >= least


@pytest.mark.slow
def test_probes_find_rare_blocks_in_a_tall_matrix():
    planted = make_planted((9000, 200), n_coclusters=3, cocluster_shape=(180, 20), noise=0.05, mirrored=0.3)
    assert recovery(dcc.PONEOCC(effort=0.5, max_iter=1).fit(planted.matrix).coclusters_, planted.coclusters) > 0.95


@pytest.mark.slow
def test_refining_on_a_sample_first_finds_all_rows_and_the_same_on_a_cluster(monkeypatch, cluster):
    shrink_samples(monkeypatch.setattr)
    planted = make_planted((3000, 80), cocluster_shape=(300, 24), noise=0.05, mirrored=0.3, missing=0.02)
    matrix = dcc.open(planted.matrix.to_numpy(), block_rows=1000)
    model = dcc.PONEOCC(max_iter=1, effort=0.2).fit(matrix)
    assert min(score(model.coclusters_, planted.coclusters) for score in (recovery, relevance)) > 0.99
    assert clone(model).fit(matrix, client=cluster).summary().equals(model.summary())


def test_a_strong_profile_does_not_draw_in_quiet_columns():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 60))
    values[:30, :10] = 2 * rng.normal(size=10) + 0.05 * rng.normal(size=(30, 10))
    assert dcc.PONEOCC().fit(values).coclusters_[0].shape == (30, 10)


def test_the_grid_alone_finds_large_blocks_and_probes_find_small_ones():
    large = make_planted(noise=0.1)
    assert recovery(dcc.PONEOCC(measure="residue", effort=0).fit(large.matrix).coclusters_, large.coclusters) > 0.95
    small = make_planted((2000, 200), n_coclusters=5, cocluster_shape=(100, 25), noise=0.05)
    assert recovery(dcc.PONEOCC().fit(small.matrix).coclusters_, small.coclusters) > 0.95


@both_measures
def test_noise_gives_an_empty_result_that_says_so(measure):
    with pytest.warns(UserWarning, match="No significant co-cluster"):
        model = dcc.PONEOCC(measure=measure).fit(np.random.default_rng(0).normal(size=(300, 60)))
    assert model.coclusters_ == []
    assert model.summary().empty


@pytest.mark.parametrize("absent", ["zero", "missing"])
def test_dense_equals_sparse(absent):
    values = make_planted(missing=0.1).matrix.to_numpy()
    sparse = dcc.open(scipy.sparse.csr_array(np.nan_to_num(values)), absent=absent)
    dense = np.nan_to_num(values) if absent == "zero" else values
    model = dcc.PONEOCC(measure="residue", max_residue=0.04)
    assert_same_fit(clone(model).fit(dense), clone(model).fit(sparse))


def test_same_bits_on_threads_and_a_cluster(cluster, tmp_path):
    planted = make_planted((400, 90), noise=0.1, mirrored=0.3, missing=0.05)
    matrix = dcc.convert(planted.matrix, tmp_path / "m.zarr", block_rows=23)
    model = dcc.PONEOCC(measure="residue")
    alone = clone(model).fit(matrix, n_threads=1)
    assert_same_fit(alone, clone(model).fit(matrix, n_threads=2))
    with get_task_stream(cluster) as stream:
        assert_same_fit(alone, clone(model).fit(matrix, client=cluster))
    scorers = {task["worker"] for task in stream.data if "_best_row_moves" in str(task["key"])}
    assert len(scorers) == 2


def test_rows_and_columns_without_a_pattern_are_left_out_and_reported():
    values = make_planted().matrix.to_numpy()
    padded = np.pad(values, ((0, 3), (0, 2)), constant_values=np.nan)
    padded[200, :150], padded[201, :150], padded[:, 150] = 0, 7, 1e6
    with pytest.warns(UserWarning, match="Left out"):
        model = dcc.PONEOCC().fit(padded)
    assert model.left_out_rows_.tolist() == [200, 201, 202]
    assert model.left_out_columns_.tolist() == [150, 151]
    assert relevance(model.coclusters_, dcc.PONEOCC().fit(values).coclusters_) == 1
    assert not model.summary().isna().any(axis=None)


@pytest.mark.filterwarnings("ignore::UserWarning")
@both_measures
@pytest.mark.parametrize("shape", [(2, 2), (2, 30), (30, 2), (3, 3), (5, 4), (60, 7)])
def test_degenerate_matrices_do_not_crash(measure, shape):
    rng = np.random.default_rng(0)
    patterned = np.resize(rng.random((2, shape[1])), shape)
    for values in (
        rng.random(shape),
        patterned,
        patterned * 1e200,
    ):
        model = dcc.PONEOCC(measure=measure, significance=None, effort=0.1).fit(values)
        assert np.isfinite(model.summary().to_numpy(float)).all()
        assert np.isfinite(model.history_.objective).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_row_clusters": 0}, "n_row_clusters"),
        ({"n_column_clusters": 40}, "too many"),
        ({"min_rows": 99}, "too many"),
        ({"top_fraction": 1.5}, "top_fraction"),
        ({"measure": "euclid"}, "measure"),
        ({"max_residue": 0.1}, "only with measure='residue'"),
        ({"measure": "residue", "min_correlation": 0.5}, "only with measure='correlation'"),
        ({"random_state": "x"}, "random_state"),
    ],
)
def test_impossible_options_are_named(options, message):
    with pytest.raises(dcc.InputError, match=message):
        dcc.PONEOCC(**options).fit(np.random.default_rng(0).random((20, 10)))


@pytest.mark.parametrize(
    ("values", "message"), [(np.ones((9, 9)), "constant"), ([[1, 2], [3, np.inf]], "row 1, column 1")]
)
def test_unusable_matrices_are_refused(values, message):
    with pytest.raises(dcc.InputError, match=message):
        dcc.PONEOCC().fit(values)


def test_names_survive_saving_and_pickling(tmp_path):
    frame = make_planted(mirrored=0.3).matrix.to_pandas().rename(index="gene {}".format, columns=lambda j: 1900 + j)
    model = dcc.PONEOCC()
    with pytest.raises(NotFittedError):
        model.summary()
    model.fit(frame).save(tmp_path / "fit.zarr")
    best = model.coclusters_[0]
    assert best.row_names.equals(frame.index[best.rows])
    assert best.column_names.equals(frame.columns[best.columns])
    assert model.biclusters_[0][0].nonzero()[0].tolist() == model.get_indices(0)[0].tolist()
    for copy in (dcc.load(tmp_path / "fit.zarr"), pickle.loads(pickle.dumps(model))):
        assert_same_fit(model, copy)
        assert copy.get_params() == model.get_params()
    with pytest.raises(dcc.InputError, match="already exists"):
        model.save(tmp_path / "fit.zarr")
    with pytest.raises(dcc.InputError, match="dcc.load"):
        dcc.open(tmp_path / "fit.zarr")
