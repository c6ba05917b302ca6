import numpy as np
import pytest

import dcc
from dcc.metrics import recovery, relevance
from dcc.models.poneocc.joint.stepwise import regress
from tests.models.test_poneocc import assert_same_fit
from tests.samples import shrink_samples


def layout(n_blocks, shared_rows, shared_columns, is_stack):
    """Blocks of 60 x 20. Those of a chain share with their neighbours, and those of a stack all with each other."""

    def span(number, size, shared):
        own = np.arange(size) + number * (size - shared)
        return np.append(np.arange(shared), own[shared:]) if is_stack else own

    return [(span(number, 60, shared_rows), span(number, 20, shared_columns)) for number in range(n_blocks)]


def assert_found(model, truth, least):
    assert len(model.coclusters_) == len(truth)
    assert min(recovery(model.coclusters_, truth), relevance(model.coclusters_, truth)) >= least


LAYOUTS = [
    (2, 20, 0, False),
    (3, 40, 0, False),
    (3, 40, 8, False),
    (5, 40, 8, False),
    (4, 40, 8, True),
    (3, 0, 8, True),
]


@pytest.mark.parametrize("other_sign", [1, -1])
@pytest.mark.parametrize("overlap", LAYOUTS)
def test_overlapping_levels_come_as_they_were_planted(overlap, other_sign):
    values, truth = np.random.default_rng(0).normal(size=(500, 160)), layout(*overlap)
    for number, block in enumerate(truth):
        values[np.ix_(*block)] += 3 * other_sign**number
    model = dcc.PONEOCC(measure="level").fit(values)
    assert_found(model, truth, 0.95)
    for found in model.coclusters_:
        number = np.argmax([recovery([found], [block]) for block in truth])
        assert np.median(found.signs) == other_sign**number
        assert found.effect_size == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("overlap", [(2, 40, 0, False), (3, 20, 8, False), (3, 40, 8, True)])
def test_overlapping_profiles_come_as_they_were_planted(overlap):
    rng, truth = np.random.default_rng(0), layout(*overlap)
    values = rng.normal(size=(500, 160))
    for block in truth:
        values[np.ix_(*block)] += rng.uniform(2, 5, 20) * rng.choice([-1, 1], 20)
    assert_found(dcc.PONEOCC().fit(values), truth, 0.9)


def test_a_level_within_a_wider_one_does_not_cut_it_in_two():
    values, truth = np.random.default_rng(0).normal(size=(1000, 160)), [np.s_[:200, :40], np.s_[200:240, :20]]
    for block in truth:
        values[block] += 3
    assert [found.shape for found in dcc.PONEOCC(measure="level").fit(values).coclusters_] == [(200, 40), (40, 20)]


def test_rare_overlapping_levels_are_parted_though_the_sample_lacks_them(monkeypatch, cluster):
    shrink_samples(monkeypatch.setattr)
    monkeypatch.setattr("dcc.models.poneocc.selection.witnesses.sampled_share", lambda valid: 0.02)
    values, truth = np.random.default_rng(0).normal(size=(6000, 100)), layout(2, 20, 0, False)
    for block in truth:
        values[np.ix_(*block)] += 4
    matrix = dcc.open(values, block_rows=50)
    model = dcc.PONEOCC(measure="level").fit(matrix)
    assert_found(model, truth, 0.95)
    assert_same_fit(model, dcc.PONEOCC(measure="level").fit(matrix, client=cluster))


def test_the_effect_size_is_in_the_users_standard_deviations():
    values = np.random.default_rng(0).normal(size=(300, 100))
    values[:120, :8] += 4
    assert dcc.PONEOCC(measure="level").fit(7 * values).coclusters_[0].effect_size == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_each_rows_slopes_are_least_squares_on_its_observed_cells_and_all_are_needed(seed):
    rng = np.random.default_rng(seed)
    patterns = (rng.random((6, 90)) < 0.25).astype(float)
    patterns -= patterns.mean(axis=1, keepdims=True)
    needed = rng.random((40, 6)) < 0.3
    rows = (needed * rng.choice([-4, 4], needed.shape)) @ patterns + rng.normal(size=(40, 90))
    rows[rng.random(rows.shape) < 0.1] = np.nan
    rows = ((rows - np.nanmean(rows, axis=1, keepdims=True)) / np.nanstd(rows, axis=1, keepdims=True)).astype("f4")
    products = (np.nan_to_num(rows) @ patterns.T).astype("f4")
    slopes, noise = regress(rows, products, patterns.T.copy(), patterns @ patterns.T, np.ones(6), 10.0, False)
    np.testing.assert_array_equal(slopes != 0, needed)
    for row, own, own_noise in zip(rows, slopes, noise, strict=True):
        design = np.column_stack([*patterns[own != 0], np.ones(90)])[~np.isnan(row)]
        expected, (squares,), *_ = np.linalg.lstsq(design, row[~np.isnan(row)], rcond=None)
        np.testing.assert_allclose(own[own != 0], expected[:-1], rtol=1e-3)
        assert own_noise == pytest.approx(np.sqrt(squares / len(design)), rel=1e-3)


def test_the_grid_runs_only_when_it_is_asked_for():
    planted = dcc.datasets.make_planted(noise=0.1)
    assert not dcc.PONEOCC().fit(planted.matrix).history_.stage.isin(["start", "grid", "merge"]).any()
    papers = dcc.PONEOCC(search="grid", measure="residue").fit(planted.matrix)
    assert papers.history_.stage.unique().tolist() == ["start", "grid", "merge", "refine"]
    assert_found(papers, planted.coclusters, 0.95)
