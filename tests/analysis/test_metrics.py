import pytest

from dcc.metrics import recovery, relevance


def test_scores_count_cells_or_rows():
    truth = [([0, 1, 2, 3], [0, 1]), ([8, 9], [5])]
    found = [([0, 1], [1, 2])]
    assert relevance(found, truth) == pytest.approx(2 / 10)
    assert recovery(found, truth) == pytest.approx(1 / 10)
    assert relevance(found, truth, by="rows") == pytest.approx(2 / 4)
    assert relevance([], truth) == recovery([], truth) == 0
