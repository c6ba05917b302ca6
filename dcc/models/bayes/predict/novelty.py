"""New rows that fit no cluster. A row's likeliest cluster cannot tell: the odds are only against the others."""

import warnings
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from dcc._utils.validation import present
from dcc.engine.sample import ENOUGH_ITEMS
from dcc.matrix.batches import one_hot
from dcc.matrix.blocks import by_item, densified
from dcc.matrix.matrix import Matrix
from dcc.models.bayes.predict import new_batches, newcomers
from dcc.models.bayes.predict.fitted import Fitted
from dcc.models.bayes.predict.placing import Evidence
from dcc.models.bayes.predict.predictor import Predictor
from dcc.models.start.kmeans import kmeans, nearest

# In nats. A shift of one standard deviation in half of the cells gains the first.
_GAIN_PER_CELL, _LEAST_GAIN = 0.25, 10
_POOL_SIZE, _MOST_POOLS, _MOST_SUMS = 20, 200, 2**23
# A column is unexplained as far as its share, less so many standard errors, is over so many times the expected one.
_ERRORS, _FOLD = 2, 1.5
# A pool may have this much that is unexplained, and so many times what pools of other kinds have, up to the third.
_ALLOWED, _TIMES_OTHERS, _MOST_ALLOWED = 1e-3, 8, 0.1
# As a share of the usual distance between two fitted rows' clusters: pools further apart are of other kinds.
_APART = 0.7


def are_better_alone(gains: np.ndarray, n_cells: np.ndarray) -> np.ndarray:
    """From what each row's log likelihood gains in a cluster of its own."""
    return gains > _LEAST_GAIN + _GAIN_PER_CELL * n_cells


def have_unexplained_columns(
    fitted: Fitted, matrix: Matrix, predictor: Predictor, evidence: Evidence, clusters: np.ndarray
) -> np.ndarray:
    """For counts, where a new kind shows in a few columns that the fit hardly saw. Rows with gaps are not judged.

    One row has too few counts to show that, so rows that are alike are pooled. `clusters` are their finest.
    """
    is_judged = (evidence.n_cells == evidence.n_cells.max()) & (np.nansum(evidence.means, axis=1) > 0)
    if not is_judged.any():
        return is_judged
    pools = np.full(len(clusters), -1)
    pools[is_judged] = _pools(fitted.points(evidence.means[is_judged]), fitted.fit.columns.size)
    shares, errors, columns = _pooled_shares(fitted, matrix, predictor, pools)
    make_up = np.zeros((len(shares), len(fitted.finest.blocks[0])))
    np.add.at(make_up, (pools[is_judged], clusters[is_judged]), 1)
    make_up /= make_up.sum(axis=1, keepdims=True)
    rates = predictor.family.mean(fitted.finest.blocks[0])
    profiles = rates[:, fitted.finest.columns.members[:][columns, 0]] * predictor.column_factors[columns]
    expected = make_up @ (profiles / profiles.sum(axis=1, keepdims=True))
    is_novel = _novel_pools(shares, errors, expected, _are_apart(fitted, rates, make_up))
    return is_judged & is_novel[pools]


def _pools(points: np.ndarray, n_columns: int) -> np.ndarray:
    n_pools = max(min(len(points) // _POOL_SIZE, _MOST_POOLS, _MOST_SUMS // n_columns), 1)
    points, rng = np.nan_to_num(points), np.random.default_rng(0)
    centres = kmeans(points[rng.permutation(len(points))[:ENOUGH_ITEMS]], n_pools, rng)
    parts = np.array_split(points, len(points) // ENOUGH_ITEMS + 1)
    return np.unique(np.concatenate([nearest(part, centres) for part in parts]), return_inverse=True)[1]


def _pooled_shares(fitted: Fitted, matrix: Matrix, predictor: Predictor, pools: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each column's mean share of a row's total in each pool, its standard error, and the columns' fitted positions."""
    sizes, n_fitted = np.bincount(pools + 1)[1:, None], fitted.fit.columns.size
    sums, predictor = np.zeros((3, len(sizes), n_fitted)), _without_new_effects(fitted, predictor)
    # That of unknown columns came with the placing.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for block, across in newcomers.blocks_to_place(fitted, "columns", matrix, predictor):
            members = one_hot(pools[block.start : block.start + block.shape[0]] + 1, len(sizes) + 1)[:, 1:].T
            effects, known = new_batches.of_block(predictor, block, across), np.flatnonzero(across < n_fitted)
            block = replace(block, start=0, values=np.nan_to_num(block.values))
            block = (effects.removed_from(block) if effects else block).take(known, "columns")
            totals = block.per_value(np.maximum(block.sums(block.values, "rows"), 1e-30), "rows")
            own, columns = block.values / totals, across[known]
            for total, part in zip(sums, (own, own**2, own / totals), strict=True):
                total[:, columns] += densified(members @ by_item(replace(block, values=part), "rows"))
    shares, squares, noise = sums[:, :, columns] / sizes
    # The noise of counting stands in for one more row, so that a pool of one has an error too.
    noise *= getattr(predictor.family, "unit", None) or getattr(predictor.family, "dispersion", 1)
    variances = np.maximum(squares - shares**2, 0) + noise / sizes
    # A large pool would show where the blocks themselves are rough.
    return shares, np.sqrt(variances / np.minimum(sizes, 2 * _POOL_SIZE)), columns


def _without_new_effects(fitted: Fitted, predictor: Predictor) -> Predictor:
    """Those of a new batch were estimated from these rows, and would explain a new kind away."""
    if (effects := predictor.effects) is None or effects.axis != "rows":
        return predictor
    is_known = np.isin(effects.batches.names, present(fitted.result.batches).names)
    return replace(predictor, effects=replace(effects, table=np.where(is_known[:, None], effects.table, effects.usual)))


def _are_apart(fitted: Fitted, rates: np.ndarray, make_up: np.ndarray) -> np.ndarray:
    """(pools, pools), by the clusters in which their rows were placed."""
    points, sizes = fitted.points(rates), fitted.fit.result.clustering.rows.sizes
    usual = sizes @ cdist(points, points, "sqeuclidean") @ sizes / sizes.sum() ** 2
    return cdist(make_up @ points, make_up @ points, "sqeuclidean") > _APART**2 * usual + 1e-12


def _novel_pools(shares: np.ndarray, errors: np.ndarray, expected: np.ndarray, are_apart: np.ndarray) -> np.ndarray:
    """Rows of another batch or study all have something unexplained, so each pool is held against those unlike it."""
    excess = np.maximum(np.sqrt(np.maximum(shares - _ERRORS * errors, 0)) - np.sqrt(_FOLD * expected), 0)
    unexplained = (excess**2).sum(axis=1)
    others = np.array([np.median(unexplained[own]) if own.any() else 0 for own in are_apart])
    is_clear = unexplained > np.minimum(_ALLOWED + _TIMES_OTHERS * others, _MOST_ALLOWED)
    # A pool that goes half as far in the same columns is of the same kind.
    along = (np.sqrt(shares) - np.sqrt(expected)) @ excess[is_clear].T
    return (along > along[is_clear].diagonal() / 2).any(axis=1)
