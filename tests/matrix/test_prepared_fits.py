"""A fit keeps its matrix's steps, and applies them to new data."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from click.testing import CliRunner

import dcc
from dcc.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore:The chain")


def counts(n_rows, seed):
    rng = np.random.default_rng(seed)
    rates = np.where((np.arange(n_rows)[:, None] % 3 == np.arange(40) % 4) & (np.arange(40) < 24), 9, 1)
    values = rng.poisson(rates * rng.uniform(1, 5, (n_rows, 1))) * (np.arange(40) != 39)
    return pd.DataFrame(values.astype(float)).rename(index=f"cell {seed}-{{}}".format, columns="g{}".format)


def chain(matrix, **on):
    return matrix.filter(5, 3, **on).normalize_total(**on).log1p().most_variable(18, **on)


def by_hand(new, fitted, columns):
    return np.log1p(new.div(new.sum(axis=1), axis=0) * fitted.sum(axis=1).median())[columns]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("fit") / "fit"
    dcc.NBCC(max_iter=10).fit(chain(dcc.open(counts(90, 0)))).save(path)
    return dcc.load(path)


def test_new_rows_get_the_fits_steps_once(model):
    new = counts(12, 1)
    prepared = by_hand(new, counts(90, 0), model.column_names_)
    plain = dcc.NBCC(max_iter=10).fit(chain(dcc.open(counts(90, 0))).to_pandas())
    expected = plain.score(prepared)
    total = counts(90, 0).sum(axis=1).median()
    for given in (
        new.iloc[:, :39],
        new.iloc[:, ::-1],
        new.to_numpy(),
        scipy.sparse.csr_array(new.to_numpy()),
        dcc.open(new).normalize_total(total),
        dcc.open(prepared, prepared=True),
        dcc.open(prepared.to_numpy(), prepared=True),
    ):
        assert model.score(given) == pytest.approx(expected)
    pd.testing.assert_frame_equal(model.place_rows(new), plain.place_rows(prepared))
    assert model.with_rows(new).predict("cell 1-0", "g0") == pytest.approx(
        plain.with_rows(prepared).predict("cell 1-0", "g0")
    )
    own = chain(dcc.open(counts(90, 0)))
    for given in (counts(90, 0), own, own.to_pandas(), own.to_numpy()):
        assert model.perplexity(given) == pytest.approx(plain.perplexity(own.to_pandas()))


def test_doubtful_new_data_is_named(model):
    new = counts(12, 1)
    with pytest.raises(dcc.InputError, match="went through other steps"):
        model.transform(dcc.open(new).tfidf())
    with pytest.raises(dcc.InputError, match="prepared=True"):
        model.transform(new.to_numpy()[:, :18])
    with pytest.warns(UserWarning, match="18 of the 39 columns.*prepared=True"):
        model.transform(new[model.column_names_])
    with pytest.warns(UserWarning, match="its own statistics"):
        model.transform(dcc.open(new).normalize_total())
    with pytest.raises(dcc.InputError, match="cannot be applied to new columns"):
        model.place_columns(counts(90, 0).add_prefix("new "))


def test_new_columns_are_standardised_by_the_fits_rows_however_they_lie():
    planted = dcc.datasets.make_planted((120, 60), n_coclusters=1, cocluster_shape=(40, 20)).matrix.to_pandas()
    samples = (planted * 3 + 50).T.rename(index="s{}".format, columns="g{}".format)
    prepared = dcc.open(samples).standardize("columns").T
    model, new = dcc.PONEOCC().fit(prepared), samples[:4].rename("new {}".format)
    expected = model.place_columns(dcc.open(prepared.to_pandas().iloc[:, :4], prepared=True)).score.to_numpy()
    for given in (new, new.T, dcc.open(new).T, new.to_numpy()):
        np.testing.assert_allclose(model.place_columns(given).score, expected, rtol=1e-5)


@pytest.mark.slow
def test_the_command_prepares_in_the_typed_order_and_fits_as_anywhere_else(tmp_path, cluster):
    table = counts(90, 0)
    cells = anndata.AnnData(scipy.sparse.csr_matrix(table), table[[]], table.T[[]])
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    flags = "--min-row-entries 5 --min-column-entries 3 --normalize-total --log1p --most-variable 18"

    def run(line):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    shown = run(f"fit {path} -o {tmp_path}/fit --model nbcc --max-iter 6 --block-rows 16 {flags}")
    assert "Kept 18 columns: those with the largest variance" in shown
    prepared = chain(dcc.open(path, block_rows=16), client=cluster)
    for matrix in (prepared, dcc.open(scipy.sparse.csr_array(prepared.to_numpy()), block_rows=16)):
        history = dcc.NBCC(max_iter=6).fit(matrix, client=cluster).history_
        assert history.objective.tolist() == dcc.load(tmp_path / "fit").history_.objective.tolist()
    run(f"report {tmp_path}/fit")
    page = (tmp_path / "fit.html").read_text()
    assert "<li>Took log(1 + value)</li>" in page
    assert "The matrix, reordered" in page
    (tmp_path / "genes.txt").write_text("g3\ng1\n")
    run(f"convert {path} {tmp_path}/m --log1p --normalize-to 1 --select-columns {tmp_path}/genes.txt --transpose")
    expected = np.log1p(table).pipe(lambda logs: logs.div(logs.sum(axis=1), axis=0))[["g3", "g1"]].T
    pd.testing.assert_frame_equal(dcc.open(tmp_path / "m").to_pandas(), expected)
    assert "3 rows x 90" in run(f"info {path} --transpose --slice-rows :9 --tfidf --most-variable-rows 3 --binarize")


def test_unnamed_columns_that_a_step_reordered_are_reordered_in_new_rows():
    raw = counts(60, 0).to_numpy()
    model = dcc.NBCC(max_iter=6).fit(dcc.open(raw)[:, ::-1])
    np.testing.assert_array_equal(model.predict(raw[:9]), model.labels_[:9])


@pytest.mark.parametrize("axis", ["rows", "columns"])
def test_one_users_log_is_standardised_with_the_zeros_that_it_leaves_out(axis):
    users, items = np.nonzero(counts(30, 0).to_numpy() > 8)
    log = pd.DataFrame({"user": users + 100, "item": items + 500})
    model = dcc.NBCC(max_iter=4).fit(fitted := dcc.open(log).standardize(axis))
    alone = model.result_.open_new(log[log.user == 101], "rows").to_pandas()
    np.testing.assert_allclose(alone.loc[101, fitted.column_names], fitted.to_pandas().loc[101])


def test_held_out_cells_are_not_normalised_by_their_own_total_in_silence():
    train, test = dcc.holdout(counts(30, 0))
    with pytest.warns(UserWarning, match="Prepare the matrix first"):
        dcc.NBCC(max_iter=4).fit(train.normalize_total().log1p()).perplexity(test)


def test_a_pandas_mask_is_matched_by_name():
    frame = counts(30, 0)
    mask = (frame.g0 > 8).sort_values()
    assert dcc.open(frame)[mask].row_names.equals(frame.index[frame.g0 > 8])
    with pytest.raises(dcc.InputError, match="to_numpy"):
        dcc.open(frame)[mask.rename(str.upper)]
