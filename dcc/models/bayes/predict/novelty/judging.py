"""Whether a row fits no cluster: by its own values, or by those of its pool."""

import numpy as np

from dcc._utils.validation import present
from dcc.matrix.matrix import Matrix
from dcc.models.bayes.predict.fitted import Fitted
from dcc.models.bayes.predict.novelty.counts import have_unexplained_columns
from dcc.models.bayes.predict.novelty.pools import Pools
from dcc.models.bayes.predict.placing import Evidence
from dcc.models.bayes.predict.predictor import Predictor

# In nats. A shift of one standard deviation in half of the cells gains the first.
_GAIN_PER_CELL, _LEAST_GAIN = 0.25, 10
# A pool is off the examples beyond this share of their spacing. Without counts, it takes this share of their variance.
_OF_SPACING, _OF_VARIANCE = 0.15, 0.1
_FEWEST_ROWS = 5


def are_better_alone(gains: np.ndarray, n_cells: np.ndarray) -> np.ndarray:
    """From what each row's log likelihood gains in a cluster of its own."""
    return gains > _LEAST_GAIN + _GAIN_PER_CELL * n_cells


def are_in_novel_pools(
    fitted: Fitted, matrix: Matrix, predictor: Predictor, evidence: Evidence, clusters: np.ndarray
) -> np.ndarray:
    """`clusters` are the rows' finest. Counts with gaps have no shares to compare, and are not judged."""
    are_counts, is_judged = predictor.family.has_size_factors, evidence.n_cells > 0
    if are_counts:
        is_judged = (evidence.n_cells == evidence.n_cells.max()) & (np.nansum(evidence.means, axis=1) > 0)
    if not is_judged.any():
        return is_judged
    pools = Pools.of(fitted, evidence.means, clusters, np.where(is_judged, _new_batches(fitted, predictor), -1))
    is_off, contrasts = np.full(len(pools.sizes), are_counts), np.ones(len(pools.sizes))
    if fitted.examples and len(fitted.examples.positions) > 1:
        examples, points = fitted.beside_examples(evidence.means)
        aside, spacings, contrasts = pools.offsets(examples, points)
        is_off = aside / spacings > _OF_SPACING + (0 if are_counts else pools.of_other_kinds(aside / spacings))
        if not are_counts:
            is_off &= (aside > _OF_VARIANCE * examples.var(axis=0).sum()) & (pools.sizes >= _FEWEST_ROWS)
    is_novel = have_unexplained_columns(fitted, matrix, predictor, pools, is_off, contrasts) if are_counts else is_off
    return is_judged & is_novel[pools.labels]


def _new_batches(fitted: Fitted, predictor: Predictor) -> np.ndarray | int:
    """Each row's, from 1 on. Those whose effects the fit knows are 0."""
    if (effects := predictor.effects) is None or effects.axis != "rows":
        return 0
    is_new = ~np.isin(effects.batches.names, present(fitted.result.batches).names)
    return (is_new * (1 + np.arange(len(is_new))))[effects.batches.codes]
