import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import dcc

IS_MEMBER = {"level": np.arange(100) < 25, "profile": np.arange(100) >= 70}


def cohort(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(400, 100))
    values[:40, :25] += np.repeat([3, -3], [30, 10])[:, None]
    values[100:160, 70:] = 1.5 * rng.normal(size=30) + 0.3 * rng.normal(size=(60, 30))
    return pd.DataFrame(values + np.arange(400)[:, None] % 7).add_prefix("gene ", axis=0).add_prefix(f"cohort {seed}: ")


@pytest.fixture(scope="module")
def model():
    fitted = dcc.PONEOCC().fit(cohort(0))
    assert sorted(fitted.summary().kind) == ["level", "profile"]
    return fitted


def assert_right_members(model, placed):
    for number, found in enumerate(model.coclusters_):
        assert np.mean(placed["member"][number] == IS_MEMBER[found.kind]) >= 0.95


def test_a_new_cohort_is_matched_by_row_name_also_after_saving(model, tmp_path):
    new = cohort(1)
    placed = model.place_columns(new)
    assert placed.index.equals(new.columns)
    assert_right_members(model, placed)
    model.save(tmp_path / "fit.zarr")
    other_rows = pd.concat([new[::-1], new[:5].add_prefix("other ", axis=0)])
    pd.testing.assert_frame_equal(
        dcc.load(tmp_path / "fit.zarr").place_columns(dcc.open(other_rows, block_rows=50)), placed
    )
    pd.testing.assert_frame_equal(model.place_columns(new.iloc[:, :1]), placed[:1])


def test_a_levels_score_is_the_mean_of_its_rows_standardised_as_in_the_fit(model):
    number = model.summary().kind.tolist().index("level")
    found, old, new = model.coclusters_[number], cohort(0), cohort(1)
    standardised = new.sub(old.mean(axis=1), axis=0).div(old.std(axis=1, ddof=0), axis=0)
    expected = standardised.iloc[found.rows].mul(found.signs, axis=0).mean()
    np.testing.assert_allclose(model.place_columns(new)["score"][number], expected, atol=1e-6)


def test_absent_rows_are_reported_and_a_column_without_any_has_no_answer(model):
    with pytest.warns(UserWarning, match="X lacks 50 of the co-clusters' rows: 'gene 1'"):
        assert_right_members(model, model.place_columns(cohort(1)[::2]))
    placed = model.place_columns(cohort(1).assign(empty=np.nan)).loc[["empty"]]
    assert placed["score"].isna().all(axis=None)
    assert placed["member"].isna().all(axis=None)


def test_another_scale_is_reported_and_can_be_undone(model):
    new = cohort(1) * 3 + 10
    with pytest.warns(UserWarning, match="standardize=True"):
        model.place_columns(new)
    assert_right_members(model, model.place_columns(new, standardize=True))
    with pytest.raises(dcc.InputError, match="needs 10 columns"):
        model.place_columns(new.iloc[:, :3], standardize=True)


@pytest.mark.filterwarnings("ignore:Duplicate row")
def test_rows_that_cannot_be_matched_are_refused(model):
    new = cohort(1)
    for wrong in (new.T, new.to_numpy()):
        with pytest.raises(dcc.InputError, match="None of X's rows"):
            model.place_columns(wrong)
    with pytest.raises(dcc.InputError, match="More than one row is named 'gene 0'"):
        model.place_columns(pd.concat([new, new[:1]]))


def test_rows_without_names_are_matched_by_position():
    unnamed, new = dcc.PONEOCC(measure="level").fit(cohort(0).to_numpy()), cohort(1).to_numpy()
    pd.testing.assert_frame_equal(unnamed.place_columns(scipy.sparse.csr_array(new)), unnamed.place_columns(new))
    with pytest.raises(dcc.InputError, match="matched by position"):
        unnamed.place_columns(new[1:])


@pytest.mark.parametrize("noise", [0, 0.3, 1])
def test_a_column_that_is_only_quiet_is_no_member(model, noise):
    quiet = pd.DataFrame(np.random.default_rng(0).normal(0, noise, (400, 50)), cohort(0).index).add(
        cohort(0).mean(axis=1), axis=0
    )
    assert model.place_columns(quiet)["member"].mean(axis=None) <= 0.05


@pytest.mark.filterwarnings("ignore:The columns differ")
def test_a_columns_own_level_does_not_make_it_a_member():
    old, new = (cohort(seed) + np.random.default_rng(seed).normal(0, 1.5, 100) for seed in (0, 1))
    fitted = dcc.PONEOCC(measure="level").fit(old)
    (number,) = (number for number, found in enumerate(fitted.coclusters_) if found.rows[1] == 1)
    assert np.mean(fitted.place_columns(new)["member"][number] == IS_MEMBER["level"]) >= 0.95
    assert fitted.coclusters_[number].stability > 0.9


def test_rows_without_values_are_reported(model):
    new = cohort(1)
    new.iloc[:40] = np.nan
    with pytest.warns(UserWarning, match="no values for most rows of co-cluster"):
        model.place_columns(new)


@pytest.mark.filterwarnings("ignore:No significant")
def test_an_empty_fit_says_that_it_has_nothing_to_place_in():
    with pytest.raises(dcc.InputError, match="no co-clusters"):
        dcc.PONEOCC(measure="level").fit(cohort(0)[200:]).place_columns(cohort(1))
