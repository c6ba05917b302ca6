"""Markers, associations, and enrichment and export by axis, against pandas and SciPy."""

import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from click.testing import CliRunner
from matplotlib.figure import Figure
from scipy import stats

import dcc
from dcc.cli.main import main
from dcc.matrix.names import Names
from dcc.results.cocluster import Cocluster

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(np.tile([[6, 1, 0.3], [0.3, 1, 4]], (30, 10)) * RNG.uniform(0.5, 2, (60, 1))).astype(float)
COUNTS[RNG.random(COUNTS.shape) < 0.05] = np.nan
FRAME = pd.DataFrame(COUNTS).rename(index="cell{}".format, columns="gene{}".format)
PLANTED = dcc.datasets.make_planted((120, 60), noise=0.05, mirrored=0.4)


@pytest.fixture(scope="module")
def fits():
    options = {"n_row_clusters": 2, "n_column_clusters": 3, "max_iter": 10}
    return {name: dcc.NBCC(likelihood=name, **options).fit(FRAME) for name in ("gaussian", "poisson")}


@pytest.fixture(scope="module")
def overlapping():
    return dcc.PONEOCC(effort=0.2).fit(PLANTED.matrix)


@pytest.mark.parametrize("layout", ["dense", "zero", "missing"])
@pytest.mark.parametrize("axis", ["rows", "columns"])
@pytest.mark.parametrize("likelihood", ["gaussian", "poisson"])
def test_markers_are_those_of_a_t_test(fits, likelihood, axis, layout, monkeypatch):
    monkeypatch.setattr("dcc.analysis.markers.sums._MOST_SUMS", 16)
    source = COUNTS if layout == "dense" else dcc.open(scipy.sparse.csr_array(COUNTS), absent=layout)
    matrix, model = dcc.open(source, block_rows=7), fits[likelihood]
    values = pd.DataFrame(matrix.to_numpy(), FRAME.index, FRAME.columns)
    values = values if axis == "rows" else values.T
    if likelihood == "poisson":
        depths = model.result_.size_factors(axis)
        fitted = FRAME.mean(axis=1 if axis == "rows" else 0)
        np.testing.assert_allclose(depths, fitted / np.nanmean(COUNTS), rtol=0.05)
        values = np.log1p(values.div(depths / np.median(depths), axis=0))
    is_in = model.to_pandas(axis).cluster == 0
    inside, outside = values[is_in], values[~is_in]
    # SciPy warns of items that are constant or unobserved on one side.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        test = stats.ttest_ind(inside, outside, nan_policy="omit")
    is_known = (inside.count() >= min(len(inside) / 2, 5)) & (outside.count() >= min(len(outside) / 2, 5))
    effects = (test.statistic * np.sqrt(1 / inside.count() + 1 / outside.count()))[(test.statistic > 0) & is_known]
    matrix = dcc.open(matrix, prepared=True)
    table = dcc.markers(model, matrix, 100, axis=axis).query("cluster == 0")
    assert dict(zip(table.name, table.effect_size, strict=True)) == pytest.approx(effects.to_dict())
    assert table.mean_elsewhere.tolist() == pytest.approx(outside.mean()[table.name].tolist())
    assert table.share.tolist() == pytest.approx(((inside > 0).sum() / inside.count())[table.name].tolist())
    assert dcc.markers(model, matrix, 3, axis=axis).query("cluster == 0").name.tolist() == table.name[:3].tolist()


def test_a_marker_needs_several_values_and_a_perfect_one_has_an_infinite_effect(fits):
    model = fits["gaussian"]
    is_in = model.row_labels_ == 0
    perfect = np.where(is_in, 0.7, 0.1)
    rare = np.where(is_in & (is_in.cumsum() > 2), np.nan, perfect)
    table = dcc.markers(model, dcc.open(FRAME.assign(gene0=perfect, gene1=rare), prepared=True), 100).query(
        "cluster == 0"
    )
    assert (table.name.iloc[0], table.effect_size.iloc[0]) == ("gene0", np.inf)
    assert "gene1" not in set(table.name)


@pytest.mark.parametrize("layout", ["dense", "log"])
def test_a_recommenders_markers_are_what_was_chosen_however_it_was_rated(layout, cluster, tmp_path):
    is_own = np.arange(80)[:, None] % 2 == np.arange(20) % 2
    is_chosen = np.random.default_rng(0).random(is_own.shape) < np.where(is_own, 0.8, 0.15)
    ratings = np.where(is_chosen, np.where(is_own, 1.0, 5.0), np.nan)
    log = dcc.open(scipy.sparse.csr_array(np.nan_to_num(ratings)), absent="missing")
    matrix = dcc.convert(ratings if layout == "dense" else log, tmp_path / "m", block_rows=30)
    model = dcc.Recommender(n_clusters=2, n_fits=1).fit(matrix)
    table = dcc.markers(model, matrix, client=cluster).query(f"cluster == {model.row_labels_[0]}")
    assert sorted(table.position) == list(range(0, 20, 2))
    is_in = model.row_labels_ == model.row_labels_[0]
    assert table.share.tolist() == pytest.approx(is_chosen[is_in].mean(axis=0)[table.position])
    picture = dcc.plots.heatmap(model, matrix, ax=Figure().subplots()).images[0].get_array()
    assert picture[:30, :10].mean() > 0 > picture[:30, 10:].mean()
    picture = dcc.plots.cocluster(model.coclusters_[0], matrix, ax=Figure().subplots()).images[0].get_array()
    assert picture[:, :10].mean() > 0 > picture[:, 10:].mean()


def test_markers_of_a_cocluster_are_its_rows_on_a_cluster_too(overlapping, cluster, tmp_path):
    stored = dcc.convert(PLANTED.matrix, tmp_path / "m", block_rows=50)
    table = dcc.markers(overlapping, stored, 5, direction="down", client=cluster)
    pd.testing.assert_frame_equal(table, dcc.markers(overlapping, PLANTED.matrix, 5, direction="down"))
    assert set(table.sign) == {1, -1}
    assert (table["mean"] < table.mean_elsewhere).all()


def test_associations_are_scipys_tests_corrected_together(fits):
    rng, is_in = np.random.default_rng(1), fits["poisson"].row_labels_ == 0
    notes = pd.DataFrame({"kind": np.where(is_in ^ (rng.random(60) < 0.1), "a", "b")}, FRAME.index)
    notes = notes.assign(age=rng.integers(20, size=60) + 9.0 * is_in, barcode=FRAME.index, rare=[1, 2, 3] + [0] * 57)
    notes.loc["cell5", "age"] = np.nan
    table = dcc.associate(fits["poisson"], notes[::-1], "rows", level=1)
    own = table.query("cluster == 0").set_index(["annotation", "value"])
    assert sorted(own.index) == [("age", ""), ("kind", "a"), ("rare", 0)]
    ranked = stats.mannwhitneyu(notes.age[is_in].dropna(), notes.age[~is_in].dropna())
    crossed = stats.fisher_exact(pd.crosstab(is_in, notes.kind == "a"), "greater")
    assert [own.p_value["age", ""], own.p_value["kind", "a"]] == pytest.approx([ranked.pvalue, 2 * crossed.pvalue])
    assert own.effect_size["age", ""] == pytest.approx(2 * ranked.statistic / (29 * 30) - 1)
    assert table.adjusted_p_value.tolist() == pytest.approx(np.minimum(6 * table.p_value, 1))
    assert dcc.associate(fits["poisson"], notes.set_axis(rng.permutation(notes.index)), "rows").empty


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        (None, "no annotations"),
        (pd.Series(range(30)), "by name"),
        (pd.Series([1, 2], ["gene1"] * 2), "more than one"),
    ],
)
def test_annotations_that_cannot_be_matched_are_refused(fits, annotations, message):
    with pytest.raises(dcc.InputError, match=message):
        dcc.associate(fits["poisson"], annotations)


def test_an_empty_result_gives_empty_tables():
    model = dcc.PONEOCC(min_rows=100, effort=0).fit(PLANTED.matrix)
    for axis, size in zip(("rows", "columns"), PLANTED.matrix.shape, strict=True):
        assert dcc.markers(model, PLANTED.matrix, axis=axis).empty
        assert dcc.associate(model, pd.DataFrame({"a": range(size), "b": np.arange(size) % 2}), axis).empty
        assert dcc.enrich(model, {"set": range(9)}, axis=axis).empty


def test_genes_in_the_columns_are_enriched_and_exported_once_per_cluster(fits, tmp_path):
    model, sets = fits["poisson"], {"thirds": FRAME.columns[::3]}
    table = dcc.enrich(model, sets, axis="columns")
    assert table[["cluster", "overlap"]].to_numpy().tolist() == [[model.column_labels_[0], 10]]
    pd.testing.assert_frame_equal(dcc.enrich(model, sets), table)
    model.save(tmp_path / "fit")
    for name in "genes.gmt", "genes.csv":
        CliRunner().invoke(main, ["export", f"{tmp_path}/fit", "-o", f"{tmp_path}/{name}", "--axis", "columns"])
    lines = [line.split("\t") for line in (tmp_path / "genes.gmt").read_text().splitlines()]
    assert [line[2:] for line in lines] == [list(FRAME.columns[model.column_labels_ == own]) for own in range(3)]
    assert pd.read_csv(tmp_path / "genes.csv").sort_values("position").cluster.tolist() == list(model.column_labels_)
    dcc.report(model, tmp_path / "page.html", gene_sets=sets)
    assert (tmp_path / "page.html").read_text().count("thirds") == 1


def test_without_axis_the_names_decide_and_else_it_is_the_rows(fits, tmp_path):
    model = fits["poisson"]
    for axis, names in (("rows", FRAME.index), ("columns", FRAME.columns)):
        is_first = model.to_pandas(axis).cluster == 0
        notes, sets = is_first.rename("is first"), {"first": names[is_first]}
        assert dcc.associate(model, notes).equals(table := dcc.associate(model, notes, axis))
        assert len(table)
        assert dcc.enrich(model, sets).equals(table := dcc.enrich(model, sets, axis=axis))
        assert len(table) == 1
    assert dcc.markers(model, FRAME).equals(dcc.markers(model, FRAME, axis="rows"))
    dcc.export(model, tmp_path / "members.csv")
    assert sorted(pd.read_csv(tmp_path / "members.csv").name) == sorted(FRAME.index)


def test_positions_are_matched_to_the_axis_of_their_length(fits):
    model, notes = dcc.NBCC(max_iter=4).fit(COUNTS), pd.Series(np.arange(30) % 3)
    assert dcc.associate(model, notes, level=1).equals(dcc.associate(model, notes, "columns", level=1))
    with pytest.raises(dcc.InputError, match="both rows and columns"):
        dcc.associate(dcc.NBCC(max_iter=4).fit(COUNTS[:30]), notes)


def test_mirrored_rows_are_enriched_and_exported_apart(overlapping, tmp_path):
    best = overlapping.coclusters_[0]
    table = dcc.enrich(overlapping, {"mirrored": best.rows[best.signs < 0]}, axis="rows").query("cocluster == 0")
    assert table[["sign", "overlap"]].to_numpy().tolist() == [[-1, np.sum(best.signs < 0)]]
    dcc.export(overlapping, tmp_path / "sets.gmt", axis="rows")
    title, _, *names = (tmp_path / "sets.gmt").read_text().splitlines()[1].split("\t")
    assert (title, list(map(int, names))) == ("cocluster_0_down", best.rows[best.signs < 0].tolist())


def test_a_profiles_bold_line_is_the_mean_of_all_its_rows():
    values = np.random.default_rng(0).normal(size=(500, 8))
    found = Cocluster(np.arange(500), np.arange(8), np.ones(500), Names(500), Names(8))
    bold = dcc.plots.profiles(found, values, ax=Figure().subplots()).lines[-1].get_ydata()
    np.testing.assert_allclose(bold, np.sort(values.mean(axis=0) - values.mean()))


def test_dates_and_numbers_of_any_type_are_ranked(fits):
    model = fits["poisson"]
    days = pd.Series(100 * model.row_labels_ + np.arange(60), FRAME.index)
    notes = pd.DataFrame({"boxed": days.astype(object), "date": pd.Timestamp("2020") + pd.to_timedelta(days, "D")})
    table = dcc.associate(model, notes.assign(lists=[[1]] * 60), "rows").query("cluster == 1")
    assert dict(zip(table.annotation, table.effect_size, strict=True)) == {"boxed": 1, "date": 1}


def test_a_report_does_not_guess_the_axis_of_numeric_ids(tmp_path):
    model, kinds = dcc.NBCC(max_iter=10).fit(COUNTS), pd.Series(np.arange(60) % 2, np.arange(60.0), name="parity")
    with pytest.raises(dcc.InputError, match="both rows and columns"):
        dcc.report(model, tmp_path / "page.html", annotations=kinds.iloc[:20])
    for annotations in kinds, {"rows": kinds.iloc[:30]}:
        dcc.report(model, tmp_path / "page.html", annotations=annotations, overwrite=True)
        assert '"parity"' in (tmp_path / "page.html").read_text()


def test_genes_are_found_by_numeric_ids_with_gaps_whatever_the_sets_are_called():
    cells = anndata.AnnData(FRAME, var=pd.DataFrame({"entrez": [np.nan, *range(1001, 1030)]}, FRAME.columns))
    model = dcc.NBCC(n_row_clusters=2, n_column_clusters=3, max_iter=10).fit(cells)
    assert dcc.enrich(model, {"cell0": range(1001, 1030, 3)}, names="entrez").overlap.tolist() == [10]


def test_two_fits_are_compared_by_name_on_the_items_that_both_have(fits, overlapping):
    model, other = fits["poisson"], dcc.NBCC(n_row_clusters=3, max_iter=10).fit(FRAME.iloc[:14:-1])
    ours, theirs = (own.to_pandas().cluster.loc[FRAME.index[15:]] for own in (model, other))
    for line in dcc.compare(model, other).itertuples():
        pairs = [(ours == line.cluster, theirs == cluster) for cluster in range(3)]
        indices = [sum(one & another) / sum(one | another) for one, another in pairs]
        assert (line.size, line.jaccard) == (sum(ours == line.cluster), pytest.approx(max(indices)))
        assert indices[line.match] == max(indices)
    assert (dcc.compare(model, model, axis="columns").jaccard == 1).all()
    assert dcc.compare(overlapping, overlapping).eval("cocluster == match and sign == match_sign").all()
    nothing = dcc.PONEOCC(min_rows=100, effort=0).fit(PLANTED.matrix)
    assert dcc.compare(overlapping, nothing).match.isna().all()
    with pytest.raises(dcc.InputError, match="no rows in common"):
        dcc.compare(model, overlapping)
