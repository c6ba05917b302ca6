"""In counts, a new kind shows in a few columns of which the fit saw little."""

import warnings
from dataclasses import replace

import numpy as np

from dcc._utils.validation import present
from dcc.matrix.blocks import by_item, densified
from dcc.matrix.matrix import Matrix
from dcc.models.bayes.predict import new_batches, newcomers
from dcc.models.bayes.predict.fitted import Fitted
from dcc.models.bayes.predict.novelty.pools import POOL_SIZE, Pools
from dcc.models.bayes.predict.predictor import Predictor

# A column is unexplained as far as its share, less so many standard errors, is over so many times the expected one.
_ERRORS, _FOLD = 2, 1.5
# A pool may have this much that is unexplained, and so many times what pools of other kinds have, up to the third.
_ALLOWED, _TIMES_OTHERS, _MOST_ALLOWED = 3e-4, 7, 0.1
# A pool that goes this share of the way in a novel one's columns is of its kind.
_AKIN = 0.7


def have_unexplained_columns(
    fitted: Fitted, matrix: Matrix, predictor: Predictor, pools: Pools, is_off: np.ndarray, contrasts: np.ndarray
) -> np.ndarray:
    """For each pool. Blocks are rough, so the columns count only for a pool that `is_off` the fit's examples too."""
    plain = _without_new_effects(fitted, predictor)
    shares, errors, columns = _pooled_shares(fitted, matrix, plain, pools)
    rates = predictor.family.mean(fitted.finest.blocks[0])
    profiles = rates[:, fitted.finest.columns.members[:][columns, 0]] * predictor.column_factors[columns]
    expected = pools.make_up @ (profiles / profiles.sum(axis=1, keepdims=True))
    excess = np.maximum(np.sqrt(np.maximum(shares - _ERRORS * errors, 0)) - np.sqrt(_FOLD * expected), 0)
    unexplained = (excess**2).sum(axis=1)
    # A batch moves a kind the more, the more that kind stands out.
    usual = pools.of_other_kinds(contrasts)
    allowed = _ALLOWED + _TIMES_OTHERS * pools.of_other_kinds(unexplained) * np.maximum(contrasts / (usual + 1e-12), 1)
    if plain is predictor:
        allowed = np.minimum(allowed, _MOST_ALLOWED)
    elif np.median(allowed) > _MOST_ALLOWED:
        warnings.warn(
            "The new batch differs so much from the fitted ones that rows of a new kind may go unnoticed.", stacklevel=6
        )
    is_clear = (unexplained > allowed) & is_off
    along = (np.sqrt(shares) - np.sqrt(expected)) @ excess[is_clear].T
    return (along > _AKIN * along[is_clear].diagonal()).any(axis=1)


def _pooled_shares(fitted: Fitted, matrix: Matrix, predictor: Predictor, pools: Pools) -> tuple[np.ndarray, ...]:
    """Each column's mean share of a row's total in each pool, its standard error, and the columns' fitted positions."""
    sizes, n_fitted = pools.sizes[:, None], fitted.fit.columns.size
    sums = np.zeros((3, len(sizes), n_fitted))
    # That of unknown columns came with the placing.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for block, across in newcomers.blocks_to_place(fitted, "columns", matrix, predictor):
            members = pools.members(slice(block.start, block.start + block.shape[0]))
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
    return shares, np.sqrt(variances / np.minimum(sizes, 2 * POOL_SIZE)), columns


def _without_new_effects(fitted: Fitted, predictor: Predictor) -> Predictor:
    """Those of a new batch were estimated from these rows, and would explain a new kind away."""
    if (effects := predictor.effects) is None or effects.axis != "rows":
        return predictor
    is_known = np.isin(effects.batches.names, present(fitted.result.batches).names)
    if is_known.all():
        return predictor
    return replace(predictor, effects=replace(effects, table=np.where(is_known[:, None], effects.table, effects.usual)))
