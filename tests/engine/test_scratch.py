"""What goes through scratch files comes back as it was, and leaves nothing behind."""

import numpy as np
import pytest
import scipy.sparse

import dcc
from dcc.engine.computed_copy import ready_to_fit
from dcc.engine.session import Engine, open_session
from dcc.engine.shared_files import SharedFiles
from dcc.engine.tasks import Outcome
from dcc.storage.location import Location

VALUES = np.random.default_rng(0).poisson(0.7, (50, 12)).astype(np.float32) * (np.arange(50) // 10 != 2)[:, None]


@pytest.mark.parametrize("wrap", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize("where", ["threads", "cluster", "cluster without scratch"])
def test_a_computed_copy_has_the_selected_cells_in_any_run_of_rows(wrap, where, cluster, tmp_path, monkeypatch):
    matrix = dcc.convert(wrap(VALUES), tmp_path / "m", block_rows=7)[:, 2:6]
    is_seen = where != "cluster without scratch"
    monkeypatch.setattr(SharedFiles, "is_seen_by", lambda *_: is_seen)
    with ready_to_fit(matrix, None if where == "threads" else cluster, None, Location.of(tmp_path / "scratch")) as copy:
        assert (copy.location is not None) == is_seen
        for start, stop in (0, 50), (7, 14), (5, 33), (21, 28), (49, 50):
            np.testing.assert_array_equal(
                copy.source.read(start, stop).dense_rows(slice(None)), VALUES[start:stop, 2:6]
            )
    assert not list((tmp_path / "scratch").iterdir())


def row_totals(work):
    return Outcome(rows={"totals": work.block.sums(work.block.values, "rows"), "values": work.block.values})


@pytest.mark.parametrize("on_cluster", [False, True])
def test_large_results_of_rows_come_through_files(on_cluster, cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("dcc.engine.session.RESULT_BYTES", 800)
    matrix, taken = dcc.open(VALUES, block_rows=7), []
    with open_session(matrix, cluster if on_cluster else None, scratch=Location.of(tmp_path)) as session:
        take = type(session.state_store).take
        monkeypatch.setattr(type(session.state_store), "take", lambda own, slot: taken.append(slot) or take(own, slot))
        rows = Engine(session).sweep(row_totals).rows
        assert not list(tmp_path.rglob("*.npz"))
    assert sum(isinstance(slot, str) for slot in taken) == 7
    np.testing.assert_array_equal(rows["values"], VALUES)
    np.testing.assert_array_equal(rows["totals"], VALUES.sum(axis=1))


def test_results_of_rows_stay_out_of_a_checkpoint(cluster, tmp_path, monkeypatch):
    """Workers need not see its folder."""
    monkeypatch.setattr("dcc.engine.session.RESULT_BYTES", 800)
    with open_session(dcc.open(VALUES, block_rows=7), cluster, checkpoint=Location.of(tmp_path / "unseen")) as session:
        np.testing.assert_array_equal(Engine(session).sweep(row_totals).rows["values"], VALUES)
