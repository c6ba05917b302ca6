"""First sets of columns. Single rows reveal small, strong co-clusters, and independent components large, weak ones.

Both start from fixed numbers, so that the levels found do not depend on `random_state`.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.blocks import tiles
from dcc.matrix.steps import gaps_as_zeros
from dcc.models.poneocc.joint.regression import Criteria
from dcc.models.poneocc.joint.steps import best_steps, correlations, explained_shares, first_of_each, smaller_sides
from dcc.models.poneocc.level.candidates import Candidates
from dcc.models.poneocc.prepare.components import N_COMPONENTS, unmixing
from dcc.models.poneocc.prepare.sampling import sampled_rows
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.sizes import FEWEST_ROWS, SAMPLE_CELLS

_SEED_ROWS = 256
# Steps that correlate more than this make one seed.
_ALIKE = 0.8


@dataclass(frozen=True)
class GaussianSteps:
    """For each place of a step: the mean and the deviation of the share that it explains of a Gaussian row."""

    means: np.ndarray
    deviations: np.ndarray

    @classmethod
    def of(cls, n_columns: int) -> "GaussianSteps":
        rows = np.random.default_rng(0).standard_normal((FEWEST_ROWS, n_columns), np.float32)
        shares = np.vstack([explained_shares(rows[span])[1] for span in tiles(*rows.shape)])
        return cls(shares.mean(axis=0), shares.std(axis=0))


@dataclass(frozen=True)
class _BestRows:
    """The steps of the rows that are least like a Gaussian one."""

    surprises: np.ndarray
    inside: np.ndarray
    n_seeds: int

    def __add__(self, other: "_BestRows") -> "_BestRows":
        surprises, inside = np.append(self.surprises, other.surprises), np.vstack([self.inside, other.inside])
        best = np.argsort(-surprises, kind="stable")[: 2 * self.n_seeds]
        # Or the rows of one large co-cluster would take every place.
        is_repeat = np.triu(np.abs(correlations(inside[best])) > _ALIKE, 1).any(axis=0)
        best = best[~is_repeat][: self.n_seeds]
        return _BestRows(surprises[best], inside[best], self.n_seeds)


def n_seeds(n_columns: int, effort: float) -> int:
    """At most."""
    return N_COMPONENTS + _n_seed_rows(n_columns, effort)


def _n_seed_rows(n_columns: int, effort: float) -> int:
    """Each round sums a float64 for every seed and column."""
    return int(min(_SEED_ROWS, max(2 * SAMPLE_CELLS // n_columns, 16)) * effort)


def find_seeds(engine: Engine, valid: ValidMask, criteria: Criteria, effort: float) -> Candidates:
    n_columns, min_columns = valid.shape[1], criteria.rules.min_columns
    if n_columns < 2 * min_columns:
        return Candidates.none(n_columns)
    inside = _component_steps(gaps_as_zeros(criteria.effects.removed_from(sampled_rows(engine, valid, SAMPLE_CELLS))))
    if n_rows := _n_seed_rows(n_columns, effort):
        shared = criteria, GaussianSteps.of(n_columns), n_rows
        inside = np.vstack([inside, engine.sweep(_best_rows, shared, form=valid.form).statistics.inside])
    inside = inside[inside.sum(axis=1) >= min_columns]
    return Candidates.of(inside[first_of_each(inside)])


def _best_rows(work: Work) -> Outcome:
    (criteria, reference, n_rows), n_columns = work.shared, work.block.shape[1]
    best = _BestRows(np.empty(0), np.empty((0, n_columns), bool), n_rows)
    allowed = slice(criteria.rules.min_columns - 1, n_columns - criteria.rules.min_columns)
    for _, tile in work.block.tall_tiles():
        rows = gaps_as_zeros(criteria.effects.removed_from(tile))
        ordered, shares = explained_shares(rows)
        surprises = ((shares - reference.means) / reference.deviations)[:, allowed]
        inside = smaller_sides(rows, ordered, allowed.start + surprises.argmax(axis=1))
        best += _BestRows(surprises.max(axis=1), inside, n_rows)
    return Outcome(best)


def _component_steps(rows: np.ndarray) -> np.ndarray:
    """Components are independent across rows: each has a few rows that carry it, and many that do not."""
    left, singular_values, right = randomized_svd(rows, min(N_COMPONENTS, min(rows.shape) // 2), random_state=0)
    is_real = singular_values > 1e-3 * singular_values[0]
    if not is_real.any():
        return np.empty((0, rows.shape[1]), bool)
    components = unmixing(left[:, is_real]) @ (singular_values[:, None] * right)[is_real]
    return np.vstack(
        [best_steps(components[span])[0] for span in tiles(len(components), rows.shape[1], least_height=1)]
    )
