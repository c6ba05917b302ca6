import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import dcc

TRAIN, TEST = dcc.holdout(dcc.datasets.make_ratings((80, 40), density=0.5).matrix)


@pytest.mark.slow
@pytest.mark.parametrize("consensus", ["grid", "mondrian"])
def test_noisy_labelings_from_any_tool_give_back_the_truth(consensus, tmp_path):
    rng, truths = np.random.default_rng(0), (np.arange(600) % 5, np.arange(400) % 4)

    def noisy(truth):
        count = truth.max() + 1
        return rng.permutation(count)[
            np.where(rng.random(len(truth)) < 0.3, rng.integers(count, size=len(truth)), truth)
        ]

    dcc.Ensemble.from_results([tuple(map(noisy, truths)) for _ in range(10)], consensus=consensus).save(
        tmp_path / "fit"
    )
    model = dcc.load(tmp_path / "fit")
    assert adjusted_rand_score(model.row_labels_, truths[0]) >= 0.98
    assert adjusted_rand_score(model.column_labels_, truths[1]) >= 0.98
    assert model.row_stability_.mean() == pytest.approx(0.7 + 0.3 / 5, abs=0.02)
    assert model.summary().n_rows.sum() == 600 * (model.column_labels_.max() + 1)
    with pytest.raises(dcc.InputError, match="labels alone"):
        model.predict([0], [0])


def test_predictions_average_the_base_fits(tmp_path):
    model = dcc.Ensemble(dcc.NBCC(max_iter=20), n_runs=3).fit(TRAIN)
    pairs = np.arange(40), np.arange(40)
    average = np.mean([base.predict_proba(*pairs) for base in model.estimators_], axis=0)
    np.testing.assert_allclose(model.predict_proba(*pairs), average)
    assert model.consensus_.perplexity(TEST) == pytest.approx(model.perplexity(TEST), abs=0.1)
    model.estimators_[0].save(tmp_path / "first")
    again = dcc.Ensemble.from_results([tmp_path / "first", *model.estimators_[1:]])
    np.testing.assert_allclose(again.predict_proba(*pairs), average)
    assert len(again.summary()) == len(again.coclusters_)


@pytest.mark.slow
def test_a_mondrian_consensus_predicts_as_finely_as_its_base_fits():
    rng = np.random.default_rng(0)
    smooth = np.add.outer(np.linspace(0, 12, 120), np.linspace(0, 12, 60)) + rng.normal(size=(120, 60))
    train, test = dcc.holdout(smooth)
    model = dcc.Ensemble(dcc.Mondrian(max_iter=30), n_runs=3, consensus="mondrian", max_iter=30).fit(train)
    bases = [base.perplexity(test) for base in model.estimators_]
    assert model.consensus_.perplexity(test) < 1.1 * np.mean(bases)


def test_unusable_bases_and_mismatched_fits_are_refused():
    with pytest.raises(dcc.InputError, match="base must be"):
        dcc.Ensemble(dcc.PONEOCC()).fit(TRAIN)
    fits = [dcc.NBCC(max_iter=4).fit(matrix) for matrix in (TRAIN, TEST, TRAIN.to_pandas()[1:])]
    for results, message in [
        (fits[:2], "values do not"),
        (fits[::2], "79 and 80 rows"),
        (fits[:1], "at least two"),
        ([fits[0], dcc.PONEOCC()], "no single label"),
    ]:
        with pytest.raises(dcc.InputError, match=message):
            dcc.Ensemble.from_results(results)


@pytest.mark.slow
def test_a_mondrian_consensus_keeps_the_blocks_of_its_fits():
    truth = dcc.datasets.make_mondrian((240, 160), noise=0.5)
    fits = [dcc.Mondrian(max_iter=60, random_state=seed).fit(truth.matrix) for seed in range(3)]
    model = dcc.Ensemble.from_results(fits, consensus="mondrian")
    cells = truth.means[truth.row_labels][:, truth.column_labels]
    assert [len(np.unique(cells[np.ix_(found.rows, found.columns)])) for found in model.coclusters_] == [1] * 8
