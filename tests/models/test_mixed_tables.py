"""Tables whose text columns are data."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as ari

import dcc
from dcc.io.options import FittedHeadings
from tests.comparing import assert_identical
from tests.views import planted_table

TABLE, GROUPS = planted_table()
TABLE.loc[::17, "plan"], TABLE.loc[::23, "income"] = None, np.nan


def dummies(table):
    """What `categorical=True` should give."""
    parts = [
        own if own.dtype.kind == "f" else pd.get_dummies(own, prefix=name, prefix_sep="=", dtype=float).mask(own.isna())
        for name, own in table.items()
    ]
    return pd.concat(parts, axis=1)


@pytest.fixture(scope="module")
def model():
    return dcc.NBCC(max_iter=40).fit(dcc.open(TABLE, categorical=True))


@pytest.mark.parametrize("columns", [list(TABLE), ["plan", "region"]])
@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx", "zarr", None])
def test_every_kind_of_table_gives_a_column_for_each_category(columns, suffix, tmp_path):
    table, path, options = TABLE[columns], tmp_path / f"table.{suffix}", {"categorical": True}
    if suffix in ("csv", "tsv"):
        table.to_csv(path, index=False, sep="," if suffix == "csv" else "\t")
    elif suffix == "zarr":
        dcc.convert(table, path, categorical=options.pop("categorical"))
    elif suffix:
        (table.to_parquet if suffix == "parquet" else table.to_excel)(path, index=False)
    matrix = dcc.open(path if suffix else table, **options)
    pd.testing.assert_frame_equal(matrix.to_pandas(), dummies(table), check_column_type=False, check_dtype=False)
    assert matrix.row_annotations.empty
    assert matrix.columns.categories.headings[0] == "plan"


def test_listed_columns_may_hold_numbers_and_codes_mark_gaps():
    table = pd.DataFrame({"id": list("abcd"), "zone": [1, 2, 9, 1], "note": list("xxyy"), "size": [1, 0, 9, 4.0]})
    matrix = dcc.open(table, categorical=["zone"], missing=[9, 0])
    expected = {"zone=1": [1, 0, np.nan, 1], "zone=2": [0, 1, np.nan, 0], "size": [1, np.nan, np.nan, 4]}
    pd.testing.assert_frame_equal(matrix.to_pandas(), pd.DataFrame(expected, list("abcd")), check_index_type=False)
    assert list(matrix.row_annotations) == ["note"]


def test_case_and_spaces_make_no_new_category():
    table = pd.DataFrame({"sex": ["Male", "male ", "Male", "FEMALE", "?", "unknown"], "paid": [True, False] * 3})
    matrix = dcc.open(table, categorical=True, missing="unknown")
    assert list(matrix.column_names) == ["sex=FEMALE", "sex=Male", "paid=False", "paid=True"]
    np.testing.assert_array_equal(matrix.to_numpy()[:, 1], [1, 1, 1, 0, np.nan, np.nan])
    assert "letter case" in matrix.notes[0]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE[["plan", "region"]], {"triplets": False}, "no column is numeric.*categorical=True"),
        (TABLE[["plan", "region", "plan"]].set_axis(list("abc"), axis=1), {}, "categorical=True"),
        (TABLE.assign(remark=[f"r{row % 280}" for row in range(300)]), {"categorical": True}, "'remark' has 280"),
        (TABLE, {"categorical": ["income"]}, "'income' has .* set_aside="),
        (TABLE, {"categorical": ["plans"]}, "no column 'plans'"),
        (np.eye(3), {"categorical": True}, "categorical= does not apply"),
    ],
)
def test_refusals_name_the_cause(table, options, message):
    with pytest.raises(dcc.InputError, match=message):
        dcc.open(table, **options)


def test_numbers_and_categories_are_clustered_together(model):
    assert ari(GROUPS, model.row_labels_) > 0.97
    assert [view.likelihood_ for view in model.views_.values()] == ["gaussian", "bernoulli"]
    assert list(model.column_names_) == list(dummies(TABLE))
    assert (
        ari(GROUPS, dcc.NBCC(n_row_clusters=3, max_iter=40).fit(dcc.open(TABLE, categorical=True)).row_labels_) > 0.97
    )
    with pytest.raises(dcc.InputError, match="Use NBCC"):
        dcc.LDCC().fit(dcc.open(TABLE, categorical=True))


@pytest.mark.filterwarnings("ignore:The data supports only")
@pytest.mark.parametrize("columns", [list(TABLE), ["plan", "region"]])
@pytest.mark.parametrize("number", [None, 5])
def test_the_summary_has_the_users_own_units_and_categories(columns, number):
    fitted = dcc.NBCC(n_row_clusters=number, max_iter=20).fit(dcc.open(TABLE[columns], categorical=True))
    for model in fitted, fitted.cut(2):
        means = dummies(TABLE[columns]).groupby(model.row_labels_).mean()
        assert len(model.summary()) == means.size
        for line in model.summary().itertuples():
            name = f"{line.column}={line.category}" if line.category else line.column
            assert name in model.coclusters_[line.Index].column_names
            assert (line.share if line.category else line.mean) == pytest.approx(
                means.loc[line.row_cluster, name], nan_ok=True
            )
            lift = means.loc[line.row_cluster, name] / dummies(TABLE)[name].mean() if line.category else np.nan
            assert line.lift == pytest.approx(lift, nan_ok=True)


def test_markers_have_shares_and_lift(model):
    cluster, values = model.row_labels_[1], dummies(TABLE)
    markers = dcc.markers(model, TABLE).query("cluster == @cluster").set_index("name")
    share = values["plan=plus"][model.row_labels_ == cluster].mean()
    assert markers.loc["plan=plus", ["share", "lift"]].tolist() == pytest.approx(
        [share, share / values["plan=plus"].mean()]
    )
    assert markers.loc["age", "mean"] == pytest.approx(60, abs=1)


def test_new_rows_need_not_have_every_category_or_column(model, tmp_path):
    model.save(tmp_path / "fit")
    assert_identical(loaded := dcc.load(tmp_path / "fit"), model)
    few, expected = TABLE.iloc[1:30:3], model.place_rows(TABLE).iloc[1:30:3].to_numpy()
    few.assign(region=few.region.str.upper()).iloc[:, ::-1].to_csv(tmp_path / "few.csv", index=False)
    for given in few, tmp_path / "few.csv", dcc.open(few, categorical=True):
        np.testing.assert_allclose(loaded.place_rows(given), expected, atol=1e-5)
    for columns in ["age", "plan"], ["plan", "region"], ["age", "income"]:
        assert (loaded.predict(few[columns].dropna()) == model.row_labels_[1]).mean() > 0.7
    with pytest.warns(UserWarning, match="did not have 'region=west'"):
        assert (loaded.predict(few.assign(region="west")) == model.row_labels_[1]).all()


def test_a_column_of_few_values_does_not_mute_the_others():
    """Within rough clusters it is nearly constant, which gives it a huge kurtosis."""
    table = TABLE[["income", "age", "visits"]].assign(children=np.where(np.arange(300) % 100, GROUPS, 6))
    assert ari(GROUPS, dcc.NBCC(max_iter=40).fit(table).row_labels_) > 0.9


def test_headers_and_totals_are_no_categories(tmp_path):
    path, texts, mixed = tmp_path / "table.csv", TABLE[["region", "plan"]].dropna(), TABLE[["region", "age", "visits"]]
    for text, table in (
        (texts.to_csv(index=False, header=False), texts),
        (texts[:9].to_csv(index=False) + texts[9:].to_csv(index=False), texts),
        (mixed.to_csv(index=False) + f"Total,{mixed.age.sum()},{mixed.visits.sum()}\n", mixed),
    ):
        path.write_text(text)
        np.testing.assert_allclose(dcc.open(path, categorical=True).to_numpy(), dummies(table))


def test_a_running_number_names_the_rows_and_whole_numbers_have_one_spelling(tmp_path):
    table = pd.DataFrame({"customer": range(1000, 1006), "zone": [1, 2, np.nan] * 2, "age": [5, 3, 8, 1, 9, 2]})
    table.to_csv(tmp_path / "table.csv", index=False)
    for matrix in (
        dcc.open(table, categorical="zone"),
        dcc.open(tmp_path / "table.csv", categorical="zone", row_names=True),
    ):
        assert (list(matrix.column_names), str(matrix.row_names[0])) == (["zone=1", "zone=2", "age"], "1000")


@pytest.mark.parametrize("columns", [{"year": 2024.0}, {"country": "Chile"}])
def test_constant_columns_do_no_harm(columns):
    others = TABLE[["plan", "region"] if "year" in columns else ["income", "age"]]
    with pytest.warns(UserWarning, match="says nothing of the rows|Left out.*'year'"):
        model = dcc.NBCC(max_iter=40).fit(dcc.open(others.assign(**columns), categorical=True))
    without = dcc.NBCC(max_iter=40).fit(dcc.open(others, categorical=True)).row_labels_
    assert without.max() > 0
    assert ari(GROUPS, model.row_labels_) >= ari(GROUPS, without)


def test_all_kinds_of_dash_are_one_category_unless_stated_to_be_gaps():
    table = pd.DataFrame({"test": ["+", "-", "\u2013", "--"] * 10})
    expected = np.tile([[1, 0], [0, 1], [0, 1], [0, 1.0]], (10, 1))
    np.testing.assert_array_equal(dcc.open(table, categorical=True).to_numpy(), expected)
    expected[1::4] = np.nan
    np.testing.assert_array_equal(dcc.open(table, categorical=True, missing="-").to_numpy(), expected)


def test_a_category_that_comes_after_many_gaps_is_refused_with_advice_that_works(tmp_path):
    table = pd.DataFrame({"test": ["-"] * 500 + ["+"] * 500, "colour": ["red", "blue"] * 500})
    table.to_csv(tmp_path / "sorted.csv", index=False)
    with pytest.raises(dcc.InputError, match="list all columns of categories in categorical="):
        dcc.open(tmp_path / "sorted.csv", categorical=True)
    listed = dcc.open(tmp_path / "sorted.csv", categorical=["test", "colour"])
    np.testing.assert_array_equal(listed.to_numpy(), dcc.open(table, categorical=True).to_numpy())


def test_no_column_of_new_rows_is_dropped_in_silence(model):
    few = TABLE.iloc[1:4]
    pd.testing.assert_frame_equal(model.place_rows(few.rename(columns=str.title)), model.place_rows(few))
    with pytest.warns(UserWarning, match="lacks the fit's 'age', and has 'years'"):
        model.place_rows(few.rename(columns={"age": "years"}))
    with pytest.raises(dcc.InputError, match="'old' is not a number"):
        model.place_rows(few.assign(age="old"))
    with pytest.raises(dcc.InputError, match="categories in 'plan', 'region'"):
        model.place_rows(dcc.open(few))


@pytest.mark.parametrize(
    ("yes", "no", "names"),
    [
        ("+", "-", ["test=+", "test=-"]),
        ("+", "\u2013", ["test=+", "test=-"]),
        ("pos", "-", ["test=-", "test=pos"]),
        ("x", "--", ["test=-", "test=x"]),
    ],
)
def test_a_dash_beside_a_plus_or_one_word_is_a_category_in_new_rows_too(yes, no, names):
    table = pd.DataFrame({"test": [yes, no] * 20, "colour": ["red", "blue", "-", "blue"] * 10})
    matrix = dcc.open(table, categorical=True)
    assert list(matrix.column_names) == [*names, "colour=blue", "colour=red"]
    negatives = dcc.open(table[1::2], categorical=FittedHeadings.of(matrix.columns.categories))
    assert list(negatives.column_names) == ["test=-", "colour=blue"]


@pytest.mark.parametrize(
    ("others", "missing", "is_unclear"),
    [
        (["EU", "APAC"], None, True),
        (["EU", "APAC"], "NA", False),
        (["red", "blue"], None, False),
        (["M", "F"], None, False),
    ],
)
def test_na_among_codes_is_a_gap_that_the_user_is_told_of(others, missing, is_unclear, tmp_path):
    pd.DataFrame({"region": [*others, "NA"] * 5, "size": np.arange(15) % 4.5}).to_csv(tmp_path / "t.csv", index=False)
    matrix = dcc.open(tmp_path / "t.csv", categorical=True, missing=missing)
    assert matrix.shape == (15, 3)
    assert any("'NA' is taken for a gap" in note for note in matrix.notes) == is_unclear
