"""NBCC on several views of the same rows."""

from concurrent.futures import CancelledError

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import adjusted_rand_score as ari

import dcc
from dcc.cli.main import main
from dcc.models.base import Where
from dcc.storage.location import Location
from tests.comparing import assert_identical
from tests.samples import shrink_samples
from tests.stopping import stop
from tests.views import planted_table, planted_views

VIEWS, GROUPS = planted_views()
NEW, NEW_GROUPS = planted_views(80, seed=1)
# The proteins of a third of the cells are unknown, and the counts of a few others.
PARTIAL = {"rna": VIEWS["rna"][10:].copy(), "protein": VIEWS["protein"].iloc[:160].sample(frac=1, random_state=0)}
QUICK = {"max_iter": 30}


@pytest.fixture(scope="module")
def model():
    return dcc.NBCC(**QUICK).fit(VIEWS)


@pytest.fixture(scope="module")
def partial():
    return dcc.NBCC(**QUICK).fit(PARTIAL)


def labels_by_name(model):
    return pd.Series(model.row_labels_, model.row_names_)


def test_views_together_show_what_neither_does_alone(model):
    assert ari(GROUPS, model.row_labels_) > 0.97
    assert {name: view.likelihood_ for name, view in model.views_.items()} == {"rna": "poisson", "protein": "gaussian"}
    assert ari(np.arange(60) // 20, model.views_["rna"].finest_.column_labels_) == 1
    assert ari(np.arange(12) // 4, model.views_["protein"].finest_.column_labels_) == 1
    assert model.view_weights_.sum() == pytest.approx(1)
    assert model.view_weights_.min() > 0.3
    for line, found in zip(model.summary().itertuples(), model.coclusters_, strict=True):
        assert found.column_names.isin(model.views_[line.view].column_names_).all()
    np.testing.assert_array_equal(model.column_probabilities_.argmax(axis=1), model.column_labels_)


def test_one_view_is_the_plain_matrix():
    alone, plain = dcc.NBCC(**QUICK).fit({"protein": VIEWS["protein"]}), dcc.NBCC(**QUICK).fit(VIEWS["protein"])
    assert_identical(alone.views_["protein"], plain)
    assert alone.view_weights_.to_dict() == {"protein": 1}
    pd.testing.assert_frame_equal(alone.place_rows({"protein": NEW["protein"]}), plain.place_rows(NEW["protein"]))
    assert not hasattr(plain, "views_")


def test_a_wide_view_of_noise_gets_no_weight_even_if_it_comes_first():
    noisy = dcc.NBCC(**QUICK).fit({"noise": np.random.default_rng(0).normal(size=(240, 2000)), **VIEWS})
    assert ari(GROUPS, noisy.row_labels_) > 0.97
    assert noisy.view_weights_["noise"] < 0.02


def test_a_view_of_two_rows_gets_no_weight():
    few = pd.DataFrame(np.random.default_rng(0).normal(size=(2, 9)), GROUPS.index[:2])
    assert dcc.NBCC(**QUICK).fit(VIEWS | {"few": few}).view_weights_["few"] < 0.02


def test_markers_are_named_by_the_annotation_of_any_view():
    views = VIEWS | {"rna": VIEWS["rna"].copy()}
    views["rna"].var["symbol"] = views["rna"].var_names.str.upper()
    assert set(dcc.markers(dcc.NBCC(max_iter=10).fit(views), views, names="symbol").name.str[:4]) == {"GENE", "prot"}


def test_copies_of_a_view_share_its_weight(model):
    copies = dcc.NBCC(**QUICK).fit(VIEWS | dict.fromkeys(["second", "third"], VIEWS["rna"]))
    assert copies.view_weights_["protein"] == pytest.approx(model.view_weights_["protein"], abs=0.05)
    assert ari(GROUPS, copies.row_labels_) > 0.97


def test_rows_match_by_name_and_may_be_absent(partial):
    labels, both = labels_by_name(partial), GROUPS.index[10:160]
    assert set(labels.index) == set(GROUPS.index)
    assert labels.nunique() == 4
    assert ari(GROUPS[both], labels[both]) > 0.97
    # What the counts alone cannot tell is left in doubt.
    assert partial.to_pandas().probability[GROUPS.index[160:]].max() < 0.9
    for name, view in partial.views_.items():
        assert len(view.row_names_) == PARTIAL[name].shape[0]
        pd.testing.assert_series_equal(labels_by_name(view), labels[view.row_names_])


def test_a_view_predicts_the_rows_that_it_lacks():
    rna, groups = VIEWS["rna"], GROUPS // 2
    protein = pd.DataFrame(
        np.outer(groups, [10, 10, -5, -5]) + np.random.default_rng(0).normal(size=(240, 4)), groups.index
    )
    view = dcc.NBCC(**QUICK).fit({"rna": rna, "protein": protein.iloc[:100]}).views_["protein"]
    np.testing.assert_allclose(view.predict(groups.index[100:], 0), 10 * groups.iloc[100:], atol=0.7)


def test_a_group_that_a_view_lacks_altogether_is_found():
    model = dcc.NBCC(**QUICK).fit(VIEWS | {"protein": VIEWS["protein"][GROUPS < 2]})
    assert ari(GROUPS.clip(upper=2), model.row_labels_) > 0.97
    assert set(dcc.markers(model.views_["protein"], VIEWS["protein"][GROUPS < 2]).cluster) == {1, 2}


def test_new_rows_are_placed_by_any_of_their_views(model):
    both, by_counts = model.place_rows(NEW), model.place_rows({"rna": NEW["rna"]})
    assert ari(NEW_GROUPS, both.idxmax(axis=1)) > 0.95
    cluster_of = labels_by_name(model).groupby(GROUPS).median().astype(int).to_numpy()
    for cell, group in NEW_GROUPS.items():
        assert by_counts.loc[cell, cluster_of[[group, group ^ 1]]].sum() > 0.99
    some = model.place_rows({"protein": NEW["protein"].iloc[:29:-1], "rna": NEW["rna"][:60].copy()})
    pd.testing.assert_frame_equal(some.loc[both.index[30:60]], both.iloc[30:60], atol=1e-5)
    pd.testing.assert_frame_equal(some.iloc[:30], by_counts.iloc[:30], atol=1e-5)
    np.testing.assert_array_equal(model.predict(VIEWS), model.row_labels_)
    pd.testing.assert_frame_equal(model.views_["rna"].place_rows(NEW["rna"]), by_counts, atol=1e-5)


def test_each_view_has_its_own_steps():
    rna = dcc.open(VIEWS["rna"]).most_variable(40).normalize_total().log1p()
    model = dcc.NBCC(**QUICK).fit({"rna": rna, "protein": PARTIAL["protein"]})
    assert ari(NEW_GROUPS, model.place_rows(NEW).idxmax(axis=1)) > 0.9
    markers = dcc.markers(model, {"rna": VIEWS["rna"], "protein": PARTIAL["protein"]}, 3)
    assert (markers.groupby(["cluster", "view"]).size() == 3).all()
    assert markers.name.str[:4].eq(markers.view.map({"rna": "gene", "protein": "prot"})).all()


def test_levels_and_given_numbers_hold_for_every_view(partial):
    told = dcc.NBCC(n_row_clusters=2, n_column_clusters=2, **QUICK).fit(PARTIAL)
    for coarse in partial.cut(2), told:
        assert len(set(coarse.row_labels_)) == 2
        for view in coarse.views_.values():
            pd.testing.assert_series_equal(labels_by_name(view), labels_by_name(coarse)[view.row_names_])
    assert [len(set(view.column_labels_)) for view in told.views_.values()] == [2, 2]


def test_batches_are_taken_out_of_every_view():
    rna, is_b = VIEWS["rna"].copy(), (VIEWS["rna"].obs.donor == "b").to_numpy()
    rna.X = rna.X.multiply(np.where(np.outer(is_b, np.arange(60) % 2), 4, 1)).tocsr()
    views = {"rna": rna, "protein": VIEWS["protein"] + np.outer(is_b, np.arange(12) % 3 * 4)}
    with pytest.warns(UserWarning, match="follow the annotation 'donor'"):
        assert ari(GROUPS, dcc.NBCC(**QUICK).fit(views).row_labels_) < 0.7
    model = dcc.NBCC(**QUICK).fit(views, row_batches="donor")
    assert ari(GROUPS, model.row_labels_) > 0.95
    assert list(model.views_["protein"].batch_effects_) == ["a", "b"]
    assert ari(model.predict(views), model.row_labels_) > 0.97


def test_a_table_is_one_view():
    table, groups = planted_table(240)
    levels = np.random.default_rng(0).normal(size=(240, 10)) + 3 * np.outer(groups == 1, np.arange(10) % 2)
    model = dcc.NBCC(**QUICK).fit({"customers": dcc.open(table, categorical=True)[20:], "levels": levels})
    assert ari(groups[20:], model.row_labels_[20:]) > 0.95
    assert list(model.view_weights_.index) == ["customers", "levels"]
    assert list(model.views_["customers"].views_) == ["numbers", "categories"]
    np.testing.assert_array_equal(model.predict({"customers": table})[20:], model.views_["customers"].row_labels_)
    assert "plan=plus" in set(dcc.markers(model.views_["customers"], table).name)


def test_saving_keeps_the_whole_fit(partial, tmp_path):
    partial.save(tmp_path / "fit")
    loaded = dcc.load(tmp_path / "fit")
    assert_identical(loaded, partial)
    pd.testing.assert_frame_equal(loaded.place_rows(NEW), partial.place_rows(NEW))
    loaded.views_["protein"].save(tmp_path / "protein")
    cells = GROUPS.index[150:170], "protein0"
    np.testing.assert_array_equal(
        dcc.load(tmp_path / "protein").predict(*cells), partial.views_["protein"].predict(*cells)
    )


def test_a_checkpoint_resumes_and_knows_its_views(partial, tmp_path):
    model, where = dcc.NBCC(**QUICK), Where(checkpoint=Location.of(tmp_path / "c"))
    with pytest.raises(CancelledError):
        model._fit_matrix(model._open(PARTIAL), where, stop, {})
    with pytest.raises(dcc.InputError, match="other data"):
        model.fit(PARTIAL | {"protein": PARTIAL["protein"] + 1}, checkpoint=tmp_path / "c")
    assert_identical(model.fit(PARTIAL, checkpoint=tmp_path / "c"), partial)


@pytest.mark.slow
def test_a_cluster_and_a_job_give_the_same_bits(cluster, tmp_path):
    # The last blocks have no proteins.
    views = {"rna": dcc.convert(PARTIAL["rna"], tmp_path / "rna", block_rows=50), "protein": PARTIAL["protein"]}
    model = dcc.NBCC(max_iter=6, n_chains=2)
    on_threads = dcc.NBCC(max_iter=6, n_chains=2).fit(views, n_threads=2)
    assert_identical(model.fit(views, client=cluster), on_threads)
    assert_identical(dcc.submit(model, views, output=tmp_path / "fit", client=cluster).result(), on_threads)
    with pytest.raises(dcc.InputError, match="input"):
        model.save(tmp_path / "rna", overwrite=True)


@pytest.mark.slow
@pytest.mark.parametrize("max_clusters", [100, 10])
def test_tall_views_are_searched_on_one_sample(max_clusters, monkeypatch):
    """With little room for column clusters, each row cluster is searched again."""
    shrink_samples(monkeypatch.setattr)
    views, groups = planted_views(4000)
    rng = np.random.default_rng(0)
    varied = pd.DataFrame(rng.normal(0, 3, (4, 40))[groups] + rng.normal(size=(4000, 40)), groups.index)
    stages, model = set(), dcc.NBCC(max_clusters=max_clusters)
    views = {"varied": varied, "rna": views["rna"][:3000].copy(), "protein": views["protein"].iloc[::91]}
    model._fit_matrix(model._open(views), Where(), lambda report: stages.add(report.stage), {})
    assert "search a sample" in stages
    assert ("search the subclusters" in stages) == (max_clusters == 10)
    assert ari(groups, model.row_labels_) > 0.99


def test_a_view_with_many_columns_is_swept_as_its_transpose(monkeypatch):
    monkeypatch.setattr("dcc.models.bayes.data.row_items.MANY_COLUMNS", 20)
    model = dcc.NBCC(**QUICK).fit(PARTIAL)
    assert ari(GROUPS.iloc[10:160], labels_by_name(model)[GROUPS.index[10:160]]) > 0.97
    assert ari(np.arange(60) // 20, model.views_["rna"].finest_.column_labels_) == 1


def test_the_command_fits_the_views_of_an_h5mu_file(model, tmp_path):
    with h5py.File(tmp_path / "cells.h5mu", "w") as file:
        anndata.io.write_elem(file, "mod", {"rna": VIEWS["rna"], "protein": anndata.AnnData(VIEWS["protein"])})
        anndata.io.write_elem(file, "obs", VIEWS["rna"].obs[[]])
        file["mod"].attrs["mod-order"] = ["rna", "protein"]
    command = ["fit", str(tmp_path / "cells.h5mu"), "-o", str(tmp_path / "fit"), "--max-iter", "30"]
    assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
    np.testing.assert_array_equal(dcc.load(tmp_path / "fit").row_labels_, model.row_labels_)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_mudata_and_its_file_are_views(model, tmp_path):
    mudata = pytest.importorskip("mudata")
    cells = mudata.MuData({"rna": VIEWS["rna"].copy(), "protein": anndata.AnnData(VIEWS["protein"])})
    cells.obs["tissue"] = np.where(GROUPS < 2, "blood", "skin")
    cells.write_h5mu(tmp_path / "cells.h5mu")
    for given in cells, tmp_path / "cells.h5mu", mudata.read_h5mu(tmp_path / "cells.h5mu", backed="r"):
        fitted = dcc.NBCC(**QUICK).fit(given)
        np.testing.assert_array_equal(fitted.row_probabilities_, model.row_probabilities_)
        assert list(fitted.to_pandas()) == ["cluster", "probability", "tissue", "donor"]
        np.testing.assert_array_equal(fitted.predict(given), model.row_labels_)
    fitted.annotate(cells)
    assert ari(cells.obs.dcc_cluster, GROUPS) > 0.97


LEVELS = VIEWS["protein"]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (LEVELS.rename(index="{}-1".format), "no row in common.*'cell0-1'"),
        (LEVELS.T, "no row in common"),
        (LEVELS.rename(index={"cell1": "cell0"}), "'other' has more than one row named 'cell0'"),
        (LEVELS.to_numpy()[:200], "no names.*'other' has 200 rows"),
        (LEVELS.reset_index(drop=True).iloc[:200], "no names"),
        (LEVELS * np.nan, "In the view 'other': Every cell"),
        ("nowhere.csv", "In the view 'other': .*does not exist"),
    ],
)
def test_views_that_do_not_go_together_are_refused(other, message):
    with pytest.raises(dcc.InputError, match=message):
        dcc.NBCC().fit({"rna": VIEWS["rna"], "other": other})


def test_rows_are_matched_as_users_name_them():
    def rows_of(**views):
        return [None if view.rows is None else view.rows.tolist() for view in dcc.NBCC()._open(views).views]

    frame = pd.DataFrame(np.arange(8.0).reshape(4, 2))
    assert rows_of(whole=frame, part=frame.iloc[[1, 3]]) == [None, [1, 3]]
    assert rows_of(numbers=frame.set_axis([5, 6, 7, 8]), texts=frame.iloc[:2].set_axis(["6", "8"])) == [None, [1, 3]]
    assert rows_of(named=frame.set_axis([1, 2, 3, 4]), unnamed=frame.to_numpy()) == [None, None]
    with pytest.raises(dcc.InputError, match="no names"):
        rows_of(one=anndata.AnnData(frame.to_numpy()), other=anndata.AnnData(frame.to_numpy()[1:]))


def test_what_needs_one_matrix_says_so(model):
    for call in (
        lambda: model.predict(["cell0"], ["gene0"]),
        lambda: model.perplexity(VIEWS["rna"]),
        lambda: model.cut(None, 2),
        lambda: model.with_rows(NEW),
        lambda: dcc.plots.heatmap(model, VIEWS),
    ):
        with pytest.raises(dcc.InputError, match=r"model.views_\['rna'\]"):
            call()
    with pytest.raises(dcc.InputError, match="Give the data by view"):
        model.place_rows(NEW["rna"])
    with pytest.raises(dcc.InputError, match="no view 'atac'"):
        model.place_rows({"atac": NEW["rna"]})
    with pytest.raises(dcc.InputError, match="Only NBCC"):
        dcc.LDCC().fit(VIEWS)
    with pytest.raises(dcc.InputError, match="'atac', which is no view"):
        dcc.NBCC(likelihood={"atac": "poisson"}).fit(VIEWS)
