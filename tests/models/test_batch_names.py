"""The ways to give batches, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import dcc
from dcc.matrix.batches import Batches
from dcc.matrix.names import Names
from tests.batches import COUNTS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (pd.MultiIndex.from_product([["a", "b"], [1, 1]]), ["a, 1", "b, 1"]),
        (np.array([10, 2, 10, 2], ">i4"), ["2", "10"]),
        ([1.0, 0.5, "1", 1], ["0.5", "1"]),
        (pd.Series(list("abab"), [7, 9, 3, 5]), ["a", "b"]),
        (pd.Categorical(list("zaza"), list("zma")), ["z", "a"]),
    ],
)
def test_labels_of_any_kind_become_names(labels, names):
    assert Batches.of(labels, Names(4), "rows", "row_batches").names.tolist() == names


def test_a_shuffled_series_is_not_guessed_at_where_rows_have_no_names():
    with pytest.raises(dcc.InputError, match="positions in another order"):
        dcc.NBCC().fit(COUNTS.values, row_batches=pd.Series(COUNTS.batches).sample(frac=1, random_state=0))


def test_a_heading_a_series_and_an_array_give_the_same_batches():
    cells, model = COUNTS.to_anndata(), dcc.NBCC(max_iter=2)
    untidy = np.where(np.arange(600) < 50, cells.obs.donor + " ", cells.obs.donor)
    ways = "donor", cells.obs.donor.sample(frac=1, random_state=0), cells.obs.donor.astype("category").values, untidy
    tables = [clone(model).fit(cells, row_batches=way).batch_effects_ for way in ways]
    for table in tables[1:]:
        pd.testing.assert_frame_equal(table, tables[0], check_names=False)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"row_batches": "plate"}, "no annotation of the rows. They have 'donor'"),
        ({"column_batches": "month"}, "Nor do they have dates"),
        ({"row_batches": ["donor", "plate"]}, "To combine two annotations"),
        ({"row_batches": np.where(np.arange(600) == 3, np.nan, 1)}, "no batch for 1 row: 'cell 3'"),
        ({"row_batches": ["", *"ab" * 299, "a"]}, "no batch for 1 row: 'cell 0'"),
        ({"row_batches": pd.Series("a", ["cell 0"])}, "no batch for 599 rows"),
        ({"row_batches": pd.Series("a", [f"c{n}" for n in range(600)])}, "none of the rows' names"),
        ({"row_batches": np.arange(600)}, "600 batches for 600 rows"),
        ({"row_batches": "donor", "column_batches": np.arange(120) % 2}, "if there are both"),
    ],
)
def test_bad_batches_are_refused_with_the_cause(inputs, message):
    with pytest.raises(dcc.InputError, match=message):
        dcc.NBCC().fit(COUNTS.to_anndata(), **inputs)
