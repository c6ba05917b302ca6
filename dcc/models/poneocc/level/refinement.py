"""A round: each candidate takes all rows that are shifted in its columns, and then the columns that they vote for."""

from dataclasses import dataclass

import numpy as np

from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.steps import gaps_as_zeros
from dcc.models.poneocc.joint.regression import Criteria
from dcc.models.poneocc.joint.steps import best_steps, merit, sharpness
from dcc.models.poneocc.level.candidates import N_BEST, Candidates, Query, least_shifts, scored_tiles
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.sizes import at_once


@dataclass(frozen=True)
class _Votes:
    """Per candidate: its members' weighted sum and its noise variance, their number, and their largest shifts."""

    sums: np.ndarray
    noise: np.ndarray
    n_rows: np.ndarray
    best_shifts: np.ndarray

    def __add__(self, other: "_Votes") -> "_Votes":
        best_shifts = _largest(np.vstack([self.best_shifts, other.best_shifts]))
        return _Votes(self.sums + other.sums, self.noise + other.noise, self.n_rows + other.n_rows, best_shifts)


def refine(engine: Engine, valid: ValidMask, criteria: Criteria, candidates: Candidates) -> Candidates:
    """Nearly always one pass. The candidates come back best first, and no two alike."""
    if not len(candidates):
        return candidates
    size = at_once(valid.shape, 1)
    groups = (candidates[start : start + size] for start in range(0, len(candidates), size))
    voted = Candidates.joined([_voted(engine, valid, criteria, group) for group in groups])
    return voted[np.argsort(-voted.merits, kind="stable")].distinct()


def _voted(engine: Engine, valid: ValidMask, criteria: Criteria, candidates: Candidates) -> Candidates:
    votes = engine.sweep(_vote, Query(candidates, criteria), form=valid.form).statistics
    inside, explained = best_steps(votes.sums, votes.noise / (votes.sums.var(axis=1) + 1e-9))
    alive = np.flatnonzero((votes.n_rows >= 2) & (inside.sum(axis=1) >= criteria.rules.min_columns))
    gains = np.log1p(votes.noise[alive] / votes.n_rows[alive])
    merits = merit(sharpness(explained[alive], inside[alive].mean(axis=1)), gains, votes.n_rows[alive])
    return Candidates(inside[alive], least_shifts(votes.best_shifts[:, alive]), merits)


def _vote(work: Work) -> Outcome:
    shape = work.shared.candidates.inside.shape
    sums, (noise, n_rows), best_shifts = np.zeros(shape), np.zeros((2, shape[0])), np.zeros((N_BEST, shape[0]))
    for scores in scored_tiles(work, work.shared):
        members = np.flatnonzero(scores.shifts.any(axis=1))
        correlations, shifts = scores.correlations[members], scores.shifts[members]
        # Each row's slope over its residual variance, as in a linear discriminant.
        weights = correlations / (1 - correlations**2)
        sums += weights.T @ gaps_as_zeros(scores.rows[members])
        noise += (weights * correlations).sum(axis=0)
        n_rows += np.count_nonzero(shifts, axis=0)
        best_shifts = _largest(np.vstack([best_shifts, shifts]))
    return Outcome(_Votes(sums, noise, n_rows, best_shifts))


def _largest(shifts: np.ndarray) -> np.ndarray:
    return np.sort(shifts, axis=0)[-N_BEST:]
