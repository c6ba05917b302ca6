import numpy as np
import pandas as pd
import pytest
import zarr

import dcc

RATINGS = dcc.open(
    dcc.datasets.make_ratings((90, 70), density=0.3).matrix.to_pandas().rename(index="={}".format), block_rows=25
)


@pytest.fixture(scope="module")
def model():
    return dcc.NBCC(max_iter=10).fit(RATINGS)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr("dcc.models.bayes.predict.filling._PAIRS_PER_PART", 7)
    monkeypatch.setattr("dcc.models.bayes.predict.ranking._MOST_PART_ROWS", 11)


def read_table(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    group = zarr.open_group(path, mode="r")
    return pd.DataFrame({name: group[name][:].tolist() for name in group.attrs["dcc"]["columns"]})


@pytest.mark.parametrize("n", [1, 5, 40, 100])
def test_lists_are_those_of_sorting_every_prediction(model, n):
    seen, picks = RATINGS.to_pandas(), model.recommend(RATINGS, n)
    for name in seen.index[::17]:
        unseen = seen.columns[seen.loc[name].isna()]
        expected = np.sort(model.predict(name, unseen))[::-1][:n]
        own = picks[picks.row == name]
        np.testing.assert_allclose(own.prediction, expected, rtol=1e-5)
        np.testing.assert_allclose(model.predict(name, own.column), expected, rtol=1e-5)
        assert own.column.is_unique
        assert own.column.isin(unseen).all()


def test_a_cluster_predicts_the_same(model, cluster, tmp_path):
    pd.testing.assert_frame_equal(model.recommend(RATINGS, client=cluster), model.recommend(RATINGS), check_exact=True)
    pairs = RATINGS.row_names[:50], RATINGS.column_names[:50]
    np.testing.assert_array_equal(model.predict(*pairs, client=cluster), model.predict(*pairs))
    filled = model.impute(RATINGS, tmp_path / "there.zarr", client=cluster, block_rows=20).to_numpy()
    np.testing.assert_allclose(filled, model.impute(RATINGS, tmp_path / "here.zarr").to_numpy(), rtol=1e-6)
    assert not np.isnan(filled).any()


@pytest.mark.parametrize("name", ["table.parquet", "table.zarr"])
def test_a_streamed_table_equals_the_returned_one_and_is_not_overwritten_unasked(model, name, tmp_path):
    assert model.recommend(RATINGS, output=tmp_path / name) is None
    pd.testing.assert_frame_equal(read_table(tmp_path / name), model.recommend(RATINGS), check_dtype=False)
    with pytest.raises(dcc.InputError, match="overwrite"):
        model.predict("=3", [1, 2], output=tmp_path / name)
    model.predict("=3", [1, 2], output=tmp_path / name, overwrite=True)
    expected = {"row": ["=3", "=3"], "column": [1, 2], "prediction": model.predict("=3", [1, 2]).tolist()}
    assert read_table(tmp_path / name).to_dict("list") == expected


@pytest.mark.parametrize("name", ["table.parquet", "table.zarr"])
def test_a_failure_half_way_leaves_no_table(model, name, tmp_path, monkeypatch):
    from dcc.models.bayes.predict import ranking

    def fail_late(shared, part, rank=ranking._rank):
        if part[0][0] > 60:
            raise MemoryError
        return rank(shared, part)

    monkeypatch.setattr(ranking, "_rank", fail_late)
    with pytest.raises(MemoryError):
        model.recommend(RATINGS, output=tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_another_ending_is_refused(model, tmp_path):
    with pytest.raises(dcc.InputError, match=r"\.parquet or \.zarr"):
        model.recommend(RATINGS, output=tmp_path / "table.xlsx")
