import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.metrics import ndcg_score

import dcc
from dcc.metrics import ndcg, recall, recovery, relevance


def test_scores_count_cells_or_rows():
    truth = [([0, 1, 2, 3], [0, 1]), ([8, 9], [5])]
    found = [([0, 1], [1, 2])]
    assert relevance(found, truth) == pytest.approx(2 / 10)
    assert recovery(found, truth) == pytest.approx(1 / 10)
    assert relevance(found, truth, by="rows") == pytest.approx(2 / 4)
    assert relevance([], truth) == recovery([], truth) == 0


@pytest.mark.parametrize("n", [1, 5, 12])
def test_ranking_scores_agree_with_scikit_learn_and_with_counting(n):
    rng = np.random.default_rng(n)
    scores, is_relevant = rng.random((20, 12)), rng.random((20, 12)) < 0.3
    is_relevant[:, 0] = True
    order = np.argsort(-scores, axis=1)
    picks = pd.DataFrame({"row": np.arange(240) // 12, "rank": np.arange(240) % 12 + 1, "column": order.ravel()})
    log = pd.DataFrame(np.argwhere(is_relevant), columns=["user", "item"])
    found = np.take_along_axis(is_relevant, order[:, :n], 1).sum(axis=1)
    for held_out in (log, log.astype(float), scipy.sparse.csr_array(is_relevant), np.where(is_relevant, 4, np.nan)):
        assert ndcg(picks, held_out, n) == pytest.approx(ndcg_score(is_relevant, scores, k=n))
        assert recall(picks, held_out, n) == pytest.approx(np.mean(found / is_relevant.sum(axis=1)))


def test_a_row_without_a_list_scores_zero_and_none_with_one_is_an_error():
    picks = pd.DataFrame({"row": ["ann"], "rank": [1], "column": ["tea"]})
    assert ndcg(picks, pd.DataFrame({"user": ["ann", "bo"], "item": "tea"})) == 0.5
    with pytest.raises(dcc.InputError, match="No held-out row"):
        ndcg(picks, pd.DataFrame({"user": ["bo"], "item": "tea"}))


def test_a_split_by_time_holds_out_the_latest_lines_and_keeps_a_moment_whole():
    days = pd.to_datetime([f"2024-01-0{day}" for day in (9, 1, 8, 2, 3, 7, 7, 4, 5, 6)])
    log = pd.DataFrame({"user": list("abcdefghij"), "item": "tea", "when": days})
    train, test = dcc.holdout(log, 0.3, time="when")
    assert test.user.tolist() == ["a", "c"]
    assert len(train) == 8
    for bad, message in ((log.assign(when="soon"), "Write dates as"), (log.assign(when=1), "No line is later")):
        with pytest.raises(dcc.InputError, match=message):
            dcc.holdout(bad, 0.3, time="when")
