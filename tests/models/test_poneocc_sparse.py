"""Sums by entries against those of whole rows, and what a fit of a sparse matrix expands."""

import numpy as np
import pytest
import scipy.sparse

import dcc
from dcc.engine.sample import SampleSize
from dcc.matrix.blocks import SparseBlock
from dcc.models.poneocc.prepare.cleaning import Cleaning
from dcc.models.poneocc.prepare.column_effects import ColumnEffects
from dcc.models.poneocc.prepare.scaling import ScaledBlock
from dcc.models.poneocc.profile.candidates import Candidate, Query
from tests.models.test_poneocc import assert_same_fit

COLUMNS = np.arange(2, 42)
CLEANINGS = [Cleaning(), Cleaning(COLUMNS % 3), Cleaning(floor=1.0, n_reaching=4)]


def scaled_block(absent, has_gaps, cleaning):
    """With an empty row, a constant one, one that varies only between batches, and a full one."""
    rng = np.random.default_rng(0)
    values = rng.gamma(2, 1, (60, 42)) * (rng.random((60, 42)) < 0.4)
    values[:4] = 0 * values[0], np.full(42, 0.1), 0.1 + np.arange(42) % 3, rng.normal(size=42)
    values[has_gaps & (rng.random(values.shape) < 0.1)] = np.nan
    block = next(dcc.open(scipy.sparse.csr_array(values), absent=absent).blocks())
    return ScaledBlock(0, block, COLUMNS, cleaning)


@pytest.mark.parametrize("cleaning", CLEANINGS)
@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("absent", ["zero", "missing"])
def test_sums_by_entries_are_those_of_whole_rows(absent, has_gaps, cleaning):
    rng, block = np.random.default_rng(1), scaled_block(absent, has_gaps, cleaning)
    (entries,), rows, weights = block.entries(), block.take(slice(None)), rng.normal(size=(40, 5))
    np.testing.assert_array_equal(entries.n_observed(), np.sum(~np.isnan(rows), axis=1))
    np.testing.assert_allclose(entries.statistics().squares, np.nansum(rows**2, axis=0), atol=1e-4)

    spreads = rng.uniform(0.5, 2, 40).astype(np.float32)
    trends = np.linalg.qr(np.column_stack([np.ones(40), rng.normal(size=40)]) / spreads[:, None])[0].T
    effects = ColumnEffects(trends.astype(np.float32), spreads, 0.1)
    expected = np.nan_to_num(effects.removed_from(rows)) @ weights
    np.testing.assert_allclose(effects.products(entries, weights), expected, atol=1e-3)

    candidates = [Candidate.of(np.sort(rng.choice(40, size, False)), rng.normal(size=size), 0.5) for size in (9, 30)]
    for query in Query.of(candidates, 0.4, True), Query.of(candidates, 0.4, False):
        np.testing.assert_allclose(query.residues_by_entries(entries), query.match(rows)[0], atol=1e-5)


@pytest.mark.parametrize("absent", ["zero", "missing"])
def test_a_fit_by_entries_is_that_by_cells(absent, monkeypatch):
    values = dcc.datasets.make_planted(noise=0.05).matrix.to_numpy()
    values[:30, :20] += 2
    values[np.random.default_rng(0).random(values.shape) < (0.1 if absent == "missing" else 0.01)] = 0
    matrix = dcc.open(scipy.sparse.csr_array(values), absent=absent)
    by_cells = dcc.PONEOCC(effort=0.2).fit(matrix)
    monkeypatch.setattr("dcc.models.poneocc.prepare.scaling.CELLS_PER_ENTRY", 1)
    assert_same_fit(dcc.PONEOCC(effort=0.2).fit(matrix), by_cells)


@pytest.mark.slow
def test_a_tall_sparse_fit_expands_few_rows_and_reports_none_of_the_background(monkeypatch):
    monkeypatch.setattr("dcc.models.poneocc.prepare.scaling.ROWS_FOR_COCLUSTERS", SampleSize(np.inf, 512, 2**21))
    rng = np.random.default_rng(0)
    values = (rng.gamma(2, 1, (30_000, 2000)) * (rng.random((30_000, 2000)) < 0.0025)).astype(np.float32)
    values[:900, :40] = rng.normal(6, 1, (900, 40))
    values[1000:1900, 100:130] = np.outer(rng.uniform(1, 3, 900), rng.normal(0, 3, 30))
    expanded, expand = [], SparseBlock.dense_rows
    monkeypatch.setattr(
        SparseBlock, "dense_rows", lambda block, rows: expanded.append(len(tile := expand(block, rows))) or tile
    )
    model = dcc.PONEOCC(effort=0.3).fit(scipy.sparse.csr_array(values))
    assert sum(expanded) < len(values), "Four passes by cells would expand four times as many."
    assert {("level", 40), ("profile", 30)} <= {(one.kind, len(one.columns)) for one in model.coclusters_}
    assert all(np.median(one.rows) < 1900 for one in model.coclusters_)
