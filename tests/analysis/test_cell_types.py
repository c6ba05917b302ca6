"""From clusters to cell types: markers of pairs, names, and sums by donor."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import dcc
from dcc.cli.main import main
from tests.batches import COUNTS
from tests.views import planted_views

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CELLS = COUNTS.to_anndata()
FRAME = CELLS.to_df()


@pytest.fixture(scope="module")
def model():
    return dcc.NBCC(max_iter=20).fit(CELLS, row_batches="donor")


def test_one_cluster_against_another_is_a_regression_on_their_rows_alone(model):
    table, is_compared = dcc.markers(model, CELLS, 5, cluster=2, against=0), model.row_labels_ != 1
    depths = model.result_.size_factors("rows")[:, None]
    values = np.log1p(COUNTS.values / depths * np.median(depths))[is_compared][:, table.position]
    design = np.column_stack([model.row_labels_ == 2, np.eye(3)[COUNTS.batches]])[is_compared]
    slopes, squares = np.linalg.lstsq(design, values, rcond=None)[:2]
    assert set(table.cluster) == {2}
    np.testing.assert_allclose(table.effect_size, slopes[0] / np.sqrt(squares / (len(values) - 2)), rtol=1e-4)
    rest = dcc.markers(model, CELLS).query("cluster == 2").reset_index(drop=True)
    for options in {}, {"against": [0, 1]}:
        pd.testing.assert_frame_equal(dcc.markers(model, CELLS, cluster=2, **options), rest)
    for options in {"cluster": 9}, {"against": 1}, {"cluster": 1, "against": [1, 2]}:
        with pytest.raises(dcc.InputError, match="cluster"):
            dcc.markers(model, CELLS, **options)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda cells: cells.most_variable(40),
        lambda cells: cells.log1p().most_variable(40).standardize("columns"),
        lambda cells: cells.T.most_variable(40, "rows").T[10:, 1:],
    ],
)
def test_markers_are_found_in_what_most_variable_left_out(prepare):
    rng = np.random.default_rng(0)
    cells = FRAME.assign(faint=1.0 * (COUNTS.types == 0) * (rng.random(600) < 0.9))
    model = dcc.NBCC(n_row_clusters=3, max_iter=20).fit(matrix := prepare(dcc.open(cells)), row_batches=CELLS.obs.donor)
    table = dcc.markers(model, cells, 30).set_index("name")
    assert "faint" not in model.column_names_
    assert pd.isna(table.position["faint"])
    assert table.share_elsewhere["faint"] < 0.05
    fitted = table.position.dropna()
    assert model.column_names_[fitted.to_numpy(int)].equals(fitted.index)
    assert dcc.markers(model, matrix).name.isin(model.column_names_).all()
    assert "faint" in [
        text.get_text() for text in dcc.plots.markers(model, cells, 30, ax=Figure().subplots()).get_xticklabels()
    ]


def test_what_every_cell_has_comes_after_what_only_the_cluster_has():
    rng, is_in = np.random.default_rng(0), np.arange(2000) % 2
    rates = np.where(is_in[:, None], [30] * 10 + [0.4] + [20] * 30, [22] * 10 + [0.02] + [22] * 30)
    model = dcc.NBCC(n_row_clusters=2, max_iter=20).fit(counts := rng.poisson(rates))
    table = dcc.markers(model, counts, cluster=model.row_labels_[1])
    assert table.position[0] == 10
    assert table.effect_size[0] < table.effect_size[1]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.sampled_from(["dense", "sparse", "transposed"]), st.integers(40, 700), st.booleans())
def test_pseudobulk_is_pandas_group_sums(model, seed, layout, block_rows, has_gaps):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.poisson(0.5, (610, 7)), [*FRAME.index, *map(str, range(10))]).sample(
        frac=1, random_state=seed
    )
    frame = (frame.mask(rng.random(frame.shape) < 0.1) / 4 if has_gaps else frame).add_prefix("g")
    samples = pd.Series(rng.choice(["a", "b", "c", None], 600), FRAME.index, name="mouse")
    X = {"dense": frame, "transposed": frame.T}.get(
        layout, anndata.AnnData(scipy.sparse.csr_matrix(frame), frame[[]], frame.T[[]])
    )
    expected = frame.loc[FRAME.index].groupby([model.to_pandas().cluster.astype(int), samples]).sum()
    pd.testing.assert_frame_equal(
        dcc.pseudobulk(model, dcc.open(X, block_rows=block_rows), samples), expected, check_index_type=False
    )


def test_pseudobulk_has_raw_counts_of_all_genes_by_the_fits_batches(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prepared = dcc.open(CELLS)[5:].log1p().most_variable(30)
    model = dcc.NBCC(max_iter=10).fit(prepared, row_batches="donor").with_cluster_names({0: "=T"})
    expected = FRAME[5:].groupby([model.to_pandas().cluster, CELLS.obs.donor[5:]], observed=True).sum()
    np.testing.assert_array_equal(
        dcc.pseudobulk(model, dcc.convert(CELLS, "cells", block_rows=99), client=cluster), expected
    )
    with pytest.warns(UserWarning, match="not of raw counts"):
        dcc.pseudobulk(model, prepared)
    with pytest.raises(dcc.InputError, match="all of the fit's 595 rows"):
        dcc.pseudobulk(model, CELLS[:50])
    model.save("fit")
    assert (
        CliRunner()
        .invoke(main, "pseudobulk fit cells -o sums.csv --cluster-name 1=B", catch_exceptions=False)
        .exit_code
        == 0
    )
    written = pd.read_csv("sums.csv", index_col=[0, 1])
    np.testing.assert_array_equal(written, expected)
    assert list(written.index.unique("cluster")[:2]) == ["'=T", "B"]


def test_pseudobulk_matches_numbered_rows_and_finds_the_samples_of_columns():
    frame, donors = pd.DataFrame(COUNTS.values), pd.Series(pd.Categorical(5 * COUNTS.batches), name="cluster")
    part = frame.sample(200, random_state=0)
    model = dcc.NBCC(max_iter=6).fit(part)
    expected = part.groupby([model.row_labels_, donors[part.index].to_numpy()]).sum()
    found = dcc.pseudobulk(model, frame, donors)
    np.testing.assert_array_equal(found, expected)
    assert found.index.tolist() == expected.index.tolist()
    across = dcc.NBCC(max_iter=6).fit(CELLS.T, column_batches="donor")
    np.testing.assert_array_equal(dcc.pseudobulk(across, CELLS.T).sum(), FRAME.sum())


def test_names_are_in_tables_plots_exports_and_the_stored_fit(model, tmp_path):
    model.with_cluster_names(rows={0: "T cells"}, columns={1: "ribosome"}).save(tmp_path / "fit")
    named = dcc.load(tmp_path / "fit").with_cluster_names({"T cells": "T", 2: "B"})
    titles, cells = ["T", "1", "B"], CELLS.copy()
    np.testing.assert_array_equal(named.row_labels_, model.row_labels_)
    assert named.to_pandas().cluster.tolist() == [titles[label] for label in model.row_labels_]
    named.annotate(cells)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    dcc.export(named, tmp_path / "members.csv")
    dcc.export(named, tmp_path / "modules.gmt", axis="columns")
    for found in (
        named.summary().row_cluster,
        cells.obs.dcc_cluster,
        named.place_rows(CELLS).columns,
        dcc.markers(named, CELLS).cluster,
        dcc.associate(named, level=1).cluster,
        dcc.compare(model, named).match,
        pd.read_csv(tmp_path / "members.csv").cluster,
        [text.get_text() for text in dcc.plots.markers(named, CELLS, ax=Figure().subplots()).get_yticklabels()],
    ):
        assert set(found) == set(titles)
    assert (tmp_path / "modules.gmt").read_text().splitlines()[1].startswith("ribosome\t")
    legend = dcc.plots.heatmap(named, CELLS, ax=Figure().subplots()).figure.axes[-1].get_legend()
    assert legend.get_texts()[0].get_text() == "row cluster 0: T"
    assert set(dcc.markers(named, CELLS, cluster="B", against="T").cluster) == {"B"}
    coarse = named.cut(2).summary()
    assert (set(coarse.row_cluster), "ribosome" in set(coarse.column_cluster)) == ({0, 1}, True)


def test_clusters_of_one_name_count_as_one(model, tmp_path):
    named = model.with_cluster_names({0: "T", 2: "T"})
    np.testing.assert_array_equal(
        dcc.pseudobulk(named, CELLS).loc["T"], dcc.pseudobulk(model, CELLS).drop(1).groupby("donor").sum()
    )
    np.testing.assert_allclose(named.place_rows(CELLS)["T"], model.place_rows(CELLS)[[0, 2]].sum(axis=1), atol=1e-6)
    dcc.report(named, tmp_path / "page.html", X=CELLS)


def test_views_share_the_names_of_the_row_clusters():
    views = planted_views()[0]
    named = dcc.NBCC(max_iter=20).fit(views).with_cluster_names({0: "T"})
    assert set(dcc.markers(named, views, 2, cluster="T", against=1).view) <= set(views)
    assert "T" in set(named.views_["rna"].summary().row_cluster) & set(named.place_rows(views).columns)


@pytest.mark.parametrize("names", [{9: "T"}, {0: 1}, {0: "2"}, {0: " "}, ["T"]])
def test_unusable_names_are_refused(model, names):
    with pytest.raises(dcc.InputError):
        model.with_cluster_names(names)


def test_rows_are_drawn_by_subcluster_and_the_two_axes_have_different_colours(model):
    coarse = model.cut(2)
    assert (
        np.count_nonzero(np.diff(model.finest_.row_labels_[coarse.result_.structure.order("rows")]))
        == model.finest_.row_labels_.max()
    )
    halves = pd.Series(np.arange(120) < 60, FRAME.columns)
    ax = dcc.plots.heatmap(coarse, CELLS, row_annotations="donor", column_annotations=halves, ax=Figure().subplots())
    assert len({patch.get_facecolor() for patch in ax.figure.axes[-1].get_legend().get_patches()}) == 5
