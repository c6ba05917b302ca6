"""Labels carried to new rows, and rows that fit no cluster."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import dcc
from tests.batches import in_batches
from tests.views import planted_table, planted_views

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NAMES = np.array(["T", "NK", "monocyte", "B"])


def made(kind, seed, n_rows=400):
    """Four types, each raised in a few columns of its own."""
    rng, types = np.random.default_rng(seed), np.arange(n_rows) % 4
    is_raised = types[:, None] == np.arange(120) // 12
    values = {
        "counts": lambda: rng.poisson(np.where(is_raised, 4, np.where(np.arange(120) < 48, 0.1, 2))),
        "gaussian": lambda: rng.normal(3 * is_raised),
        "binary": lambda: (
            rng.random(is_raised.shape) < np.where(is_raised, 0.95, np.where(np.arange(120) < 48, 0.03, 0.6))
        ),
    }[kind]()
    return pd.DataFrame(values.astype(float)).add_prefix("g"), NAMES[types]


@pytest.mark.parametrize("kind", ["counts", "gaussian", "binary"])
def test_a_type_that_the_reference_lacks_is_unknown_with_others_or_alone(kind):
    (old, labels), (new, truth) = made(kind, 0), made(kind, 1)
    model = dcc.NBCC(max_iter=30).fit(old[labels != "B"].to_numpy())
    found = dcc.transfer(model, labels[labels != "B"], new.to_numpy())
    assert found.is_novel[truth == "B"].mean() > 0.95
    assert (found.label == truth)[truth != "B"].mean() > 0.97
    assert found.label.isna().equals(found.is_novel)
    assert dcc.transfer(model, labels[labels != "B"], new[truth == "B"].to_numpy()).is_novel.mean() > 0.95
    with pytest.warns(UserWarning, match="rows fit no cluster"):
        placed = model.place_rows(new.to_numpy())
    np.testing.assert_allclose(placed[found.is_novel], 1 / 3)
    for rows in slice(0, 1), slice(0, 3), truth == "T":
        assert not dcc.transfer(model, labels[labels != "B"], new[rows].to_numpy()).is_novel.any()


def test_one_wild_row_is_unknown_and_one_with_few_values_is_not():
    old, labels = made("gaussian", 0)
    model, new = dcc.NBCC(max_iter=30).fit(old), made("gaussian", 1, 3)[0]
    new.iloc[0, :60] -= 4
    new.iloc[1, 5:] = np.nan
    assert dcc.transfer(model, labels, new).is_novel.tolist() == [True, False, False]


def test_labels_finer_than_the_clusters_are_carried():
    rng, is_late = np.random.default_rng(0), np.arange(600) % 2
    values = rng.normal(size=(600, 20)) + np.outer(is_late, np.arange(20) < 10) * 1.5
    model = dcc.NBCC(max_iter=30).fit(values[:400]).cut(1)
    assert (dcc.transfer(model, pd.Categorical(is_late[:400]), values[400:]).label == is_late[400:]).mean() > 0.95


@pytest.mark.parametrize(
    "model",
    [dcc.NBCC(n_row_clusters=2, max_iter=20), dcc.Mondrian(max_iter=20), dcc.LDCC(n_row_clusters=4, max_iter=30)],
    ids=["told", "Mondrian", "LDCC"],
)
def test_a_few_labels_and_some_of_the_columns_are_enough(model, tmp_path):
    (old, labels), (new, truth) = made("counts", 0), made("counts", 1)
    model.fit(old).save(tmp_path / "fit")
    found = dcc.transfer(dcc.load(tmp_path / "fit"), pd.Series(labels)[:40], new.iloc[:, ::-2])
    assert (found.label == truth).mean() > 0.95


def test_a_wide_sparse_reference_and_a_cluster_without_labels():
    (old, labels), (new, truth) = made("counts", 0, 100), made("counts", 1)
    wide = [scipy.sparse.csr_array(np.tile(own, 50)) for own in (old, new)]
    found = dcc.transfer(dcc.NBCC(max_iter=10).fit(wide[0]), np.where(labels == "B", None, labels), wide[1])
    assert found.label.isna().tolist() == (truth == "B").tolist()
    assert not found.is_novel.any()


@pytest.mark.parametrize("kind", ["counts", "gaussian"])
def test_a_new_batch_is_no_new_type(kind):
    data = in_batches(kind, shape=(900, 120))
    is_new = data.batches == 2
    model = dcc.NBCC(max_iter=20).fit(data.values[~is_new], row_batches=data.batches[~is_new])
    found = dcc.transfer(model, data.types[~is_new], data.values[is_new], batches=data.batches[is_new])
    assert (found.label == data.types[is_new]).mean() > 0.97


def test_views_and_tables_carry_labels():
    (views, groups), (new, truth) = planted_views(), planted_views(80, seed=1)
    model = dcc.NBCC(max_iter=20).fit(views | {"protein": views["protein"][::-1][:200]})
    assert (dcc.transfer(model, groups, new).label == truth).mean() > 0.95
    assert (dcc.transfer(model, groups // 2, {"rna": new["rna"]}).label == truth // 2).all()
    (table, groups), (new, truth) = planted_table(), planted_table(60, 1)
    model = dcc.NBCC(max_iter=20).fit(dcc.open(table, categorical=True))
    assert (dcc.transfer(model, groups, new).label == truth).mean() > 0.95


def test_unusable_labels_and_models_are_refused():
    old, labels = made("gaussian", 0, 40)
    model = dcc.NBCC(max_iter=4).fit(old)
    for given, message in (labels[:5], "a label for each"), ([None] * 40, "no label"), ("type", "no annotation"):
        with pytest.raises(dcc.InputError, match=message):
            dcc.transfer(model, given, old)
    with pytest.raises(dcc.InputError, match="does not place"):
        dcc.transfer(dcc.Triclustering(2, 2, n_init=1).fit(old), labels, old)
