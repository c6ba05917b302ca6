import threading
from dataclasses import replace

import dask.array
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import dcc
from dcc.engine import sums, threads
from dcc.engine.session import Engine, open_session
from dcc.engine.stages import Report, Run
from dcc.engine.tasks import Form, Outcome
from dcc.storage.location import Location

VALUES = np.random.default_rng(0).normal(size=(101, 4)) * 10.0 ** np.arange(101)[:, None] % 1e9


def random_walk(work):
    position = work.block_state.get("position", 0) + work.rng().random(work.block.shape[0])
    return Outcome((work.block.values.T * position).sum(axis=1), {"position": position}, {"position": position})


class Walk:
    def init(self, engine):
        return 0, engine.sweep(random_walk)

    def step(self, state, engine):
        swept = engine.sweep(random_walk, block_state=state[1].block_state)
        return (state[0] + 1, swept), Report("walk", 0.0, (state[0] + 1) / 3)

    def finish(self, state, engine):
        return state[1], engine.session.state_store.folder.children()


def walk(source, inline_bytes=10**6, **where):
    with open_session(dcc.open(source, block_rows=7), **where) as session:
        session = replace(session, state_store=replace(session.state_store, inline_bytes=inline_bytes))
        return Run.of(session, 5).iterate("walk", Walk())


def test_sums_streams_and_block_state_are_the_same_everywhere(cluster, tmp_path):
    expected, _ = walk(VALUES, n_threads=1)
    assert len(np.unique(expected.rows["position"])) == len(VALUES)
    np.testing.assert_allclose(expected.statistics, expected.rows["position"] @ VALUES)
    for source, where in [
        (VALUES, {"n_threads": 3}),
        (VALUES, {"client": cluster}),
        (dask.array.from_array(VALUES, (9, 3)), {"client": cluster}),
    ]:
        swept, generations = walk(source, 0, scratch=Location.of(tmp_path), **where)
        np.testing.assert_array_equal(swept.statistics, expected.statistics)
        np.testing.assert_array_equal(swept.rows["position"], expected.rows["position"])
        assert len(generations) == 1
        assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("n_blocks", [1, 2, 13, 64, 100, 777])
def test_any_sharing_of_blocks_adds_in_the_same_tree_and_is_even(n_blocks):
    class Term(str):
        def __add__(self, other):
            return Term(f"({self} {other})")

    def tree(blocks):
        half = 2 ** (len(blocks) - 1).bit_length() // 2
        return tree(blocks[:half]) + tree(blocks[half:]) if half else Term(blocks[0])

    for count in (1, 2, 3, 7, 40):
        whole, parts = [], sums.partitions(range(n_blocks), count)
        for part in parts:
            sums.extend(own := [], (sums.Subtree(block, 1, Term(block)) for block in part))
            sums.extend(whole, own)
        assert sums.total(whole) == tree(range(n_blocks))
        assert max(map(len, parts)) <= 1.125 * n_blocks / count + 1


@pytest.mark.parametrize(("cache", "n_reads"), [("1MB", 2), ("0", 6)])
def test_prepared_blocks_are_read_once_if_they_fit_the_cache(monkeypatch, cache, n_reads):
    monkeypatch.setenv("DCC_CACHE", cache)
    reads = []
    form = Form("counted", lambda block, _: reads.append(block.start) or block)
    with open_session(dcc.open(VALUES, block_rows=60), n_threads=1) as session:
        for _ in range(3):
            Engine(session).sweep(random_walk, form=form)
    assert len(reads) == n_reads


@pytest.mark.parametrize(
    "prepare",
    [scipy.sparse.csr_array, lambda values: (values, {"again": [values * 2]}), pd.DataFrame],
    ids=["scipy", "containers", "pandas"],
)
def test_the_cache_counts_whatever_a_form_returns(prepare, monkeypatch):
    monkeypatch.setenv("DCC_CACHE", "100kB")
    reads = []
    form = Form("any", lambda block, _: reads.append(block.start) or prepare(block.values))
    with open_session(dcc.open(np.ones((200, 100))), n_threads=1) as session:
        for _ in range(2):
            Engine(session).sweep(lambda work: Outcome(), form=form)
    assert len(reads) == 2


def test_tuples_and_dicts_of_statistics_are_added_and_lists_joined():
    def statistics(work):
        return Outcome((work.block.values.sum(axis=0), {"rows": work.block.shape[0]}, [work.index]))

    with open_session(dcc.open(np.ones((5, 2)), block_rows=2)) as session:
        totals, counts, blocks = Engine(session).sweep(statistics).statistics
    assert (totals.tolist(), counts, blocks) == ([5, 5], {"rows": 5}, [0, 1, 2])


def test_samples_share_one_set_of_threads():
    """Each new thread would keep memory of its own, and a fit opens a sample at every step."""
    matrix, threads = dcc.open(VALUES, block_rows=10), set()
    with open_session(matrix, n_threads=2) as session:
        for _ in range(4):
            with Engine(session).in_memory(matrix) as local:
                threads.update(local.sweep(lambda work: Outcome([threading.current_thread()])).statistics)
    assert len(threads) <= 2


def test_a_task_of_a_sweep_that_adds_exactly_returns_one_sum_in_order(monkeypatch):
    n_sums, run = [], threads.run_blocks
    monkeypatch.setattr(threads, "run_blocks", lambda *task: n_sums.append(len((own := run(*task)).subtrees)) or own)
    with open_session(dcc.open(np.ones((45, 2)), block_rows=1), n_threads=2) as session:
        swept = Engine(session).sweep(lambda work: Outcome([work.index]), adds_exactly=True)
    assert swept.statistics == list(range(45))
    assert n_sums == [1] * 8
