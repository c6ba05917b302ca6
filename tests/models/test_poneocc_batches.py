import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import dcc
from dcc.metrics import recovery
from tests.models.test_poneocc import assert_same_fit

SUBTYPE, PLATES = (np.arange(50), np.arange(24)), np.arange(90) % 3


def cohort(seed, plates=PLATES, effects_seed=0):
    values = np.random.default_rng(seed).normal(size=(400, len(plates)))
    values[np.ix_(*SUBTYPE)] += 3
    return values + np.random.default_rng(effects_seed).normal(0, 3, (400, plates.max() + 1))[:, plates]


@pytest.fixture(scope="module")
def model():
    return dcc.PONEOCC().fit(cohort(0), column_batches=PLATES)


def test_plates_are_not_reported_and_hide_no_subtype(model):
    (found,) = model.coclusters_
    assert recovery([found], [SUBTYPE]) >= 0.95
    assert found.effect_size == pytest.approx(3, rel=0.1)
    assert recovery(dcc.PONEOCC(measure="level").fit(cohort(0)).coclusters_[:1], [SUBTYPE]) < 0.5


def test_a_subtype_that_is_commoner_on_one_plate_is_found_whole():
    plates = np.r_[[0] * 18, [1] * 6, [0] * 26, [1] * 40]
    (found,) = dcc.PONEOCC().fit(cohort(0, plates), column_batches=plates).coclusters_
    assert recovery([found], [SUBTYPE]) >= 0.95


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:No significant")
@pytest.mark.parametrize("size", [2, 3, 30])
def test_batches_of_any_size_make_nothing_out_of_noise(size):
    rng, plates = np.random.default_rng(0), np.arange(60) // size
    values = rng.normal(size=(600, 60)) + rng.normal(0, 2, (600, 30))[:, plates]
    assert dcc.PONEOCC().fit(values, column_batches=plates).coclusters_ == []


def test_sparse_input_and_a_saved_fit_agree(tmp_path):
    values = np.maximum(cohort(0), -2) + 2
    dense, sparse = (
        dcc.PONEOCC(measure="level").fit(X, column_batches=PLATES) for X in (values, scipy.sparse.csr_array(values))
    )
    assert_same_fit(dense, sparse)
    dense.save(tmp_path / "fit.zarr")
    pd.testing.assert_frame_equal(
        *(one.place_columns(values, batches=PLATES) for one in (dense, dcc.load(tmp_path / "fit.zarr")))
    )


def test_what_varies_only_between_batches_is_left_out():
    values, plates = cohort(0), np.append(PLATES[:-1], 3)
    values[-1] = 0.1 * plates
    with pytest.warns(UserWarning, match="Left out 1"):
        model = dcc.PONEOCC(measure="level").fit(values, column_batches=plates)
    assert (model.left_out_rows_.tolist(), model.left_out_columns_.tolist()) == ([399], [89])


def test_new_columns_are_placed_in_known_batches_and_in_new_ones(model):
    is_member = np.arange(90) < 24
    known = model.place_columns(cohort(1)[:, 22:26], batches=PLATES[22:26])
    assert known["member"][0].tolist() == is_member[22:26].tolist()
    for plates, given in (PLATES, PLATES + 10), (0 * PLATES, None):
        assert (
            model.place_columns(cohort(1, plates, effects_seed=5), batches=given)["member"][0].tolist()
            == is_member.tolist()
        )
    with pytest.raises(dcc.InputError, match="10 columns or more.*say so with batches="):
        model.place_columns(cohort(1)[:, :3])


def test_row_batches_are_refused():
    with pytest.raises(dcc.InputError, match="row_batches does not apply"):
        dcc.PONEOCC().fit(cohort(0), row_batches=np.arange(400) % 2)
