"""From candidate sets of columns to the few levels that the rows need."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import nnls

from dcc.matrix.steps import gaps_as_zeros
from dcc.models.poneocc.joint.greedy import backward, forward
from dcc.models.poneocc.joint.regression import Regression, Rows
from dcc.models.poneocc.joint.steps import best_steps, first_of_each
from dcc.models.poneocc.level import evidence
from dcc.models.poneocc.level.candidates import LEAST_SHIFT, Candidates, least_shifts
from dcc.models.poneocc.level.members import Level, LevelMembers

# One thing stands for another if it explains this share of its variance.
_NEARLY_ALL = 0.85
_N_RECUTS = 2


def choose_levels(rows: Rows, candidates: Candidates, sparse_patterns: np.ndarray) -> list[Level]:
    """Sparse patterns that are clean steps come first, the narrowest first, so that unions of them add nothing."""
    steps, explained = best_steps(sparse_patterns)
    clean = steps[np.argsort(-explained, kind="stable")][: np.sum(explained > _NEARLY_ALL)]
    clean = clean[np.sort(first_of_each(clean))]
    sets = [*clean[np.argsort(clean.sum(axis=1), kind="stable")], *candidates.inside]
    levels = forward(_levels(rows, sets), partial(_adds, rows))
    for _ in range(_N_RECUTS):
        levels = _levels(rows, _recut(rows, levels))
    return backward(levels, partial(_adds, rows))


def _levels(rows: Rows, sets: Sequence[np.ndarray]) -> list[Level]:
    fewest = rows.criteria.rules.min_columns
    levels = [Level.of(inside, rows.criteria) for inside in sets if fewest <= inside.sum() <= len(inside) - fewest]
    return [replace(level, least_shift=float(least_shifts(_shifts(rows, level)))) for level in levels]


def _shifts(rows: Rows, level: Level) -> np.ndarray:
    """Of each row by this level alone, and roughly where there are gaps."""
    energy, products = level.pattern @ level.pattern + 1e-9, rows.filled @ level.pattern
    return np.abs(products) / energy / np.sqrt(np.maximum(1 - products**2 / energy / len(level.pattern), 1e-4))


def _adds(rows: Rows, level: Level, given: Sequence[Level]) -> bool:
    """Whether it is significant through rows that `given` leave unexplained, or explain only by far more columns."""
    criteria, width = rows.criteria, level.inside.sum()
    # Other levels may hide a good part of a row's shift, but not most of it.
    least = max(LEAST_SHIFT / 3, (criteria.least_evidence / 2 / (level.pattern @ level.pattern + 1e-9)) ** 0.5)
    terms = [*(replace(other, least_shift=LEAST_SHIFT) for other in given), level]
    fit = Regression.of(rows.standardised[_shifts(rows, level) > least], terms, criteria, defers_last=True)
    covered = (fit.slopes != 0) @ np.array([term.inside.sum() for term in terms])
    # Or a row that is raised in one level would pass for lowered in all the others.
    allowances = ((covered == 0) | (covered > max(2 * width, len(level.inside) / 2))) * np.maximum(
        np.count_nonzero(fit.slopes, axis=1) - 1, 1
    )
    members = LevelMembers.of(level, fit, -1, allowances, criteria)
    n_rows = len(members.positions)
    return criteria.rules.accepts(
        n_rows, evidence.log_p_value(n_rows, members.evidence.sum(), width, rows.scaled.shape)
    )


def _recut(rows: Rows, levels: list[Level]) -> list[np.ndarray]:
    """Each level's columns, as its members vote once the other levels are taken out of them."""
    fit, sets = Regression.of(rows.standardised, levels, rows.criteria), []
    parts = _parts(fit.slopes[fit.slopes.any(axis=1)].astype(float), rows.criteria.rules.min_rows)
    for term in np.flatnonzero(fit.slopes.any(axis=0)).tolist():
        members = np.flatnonzero(fit.slopes[:, term])
        weights = fit.slopes[members, term] / fit.noise[members] ** 2
        votes = weights @ gaps_as_zeros(fit.partial(term, members))
        voted = best_steps(votes[None], weights @ fit.slopes[members, term] / (votes.var() + 1e-9))[0][0]
        joined = [level.inside for level, is_part in zip(levels, parts[term], strict=True) if is_part]
        sets.append(np.any([levels[term].inside, *joined], axis=0) if joined else voted)
    return sets


def _parts(slopes: np.ndarray, min_rows: int) -> np.ndarray:
    """[j, k]: whether all of level j's rows are shifted alike in level k, whose columns are then j's too."""
    is_member = (slopes != 0).astype(np.float32)
    parts = np.zeros((slopes.shape[1],) * 2, bool)
    overlaps = (is_member.T @ is_member >= min_rows) & ~np.eye(len(parts), dtype=bool)
    for part in np.flatnonzero(overlaps.any(axis=1)):
        wholes = np.flatnonzero(overlaps[part])
        involved = slopes[slopes[:, wholes].any(axis=1)]
        shares = nnls(involved[:, wholes], involved[:, part])[0]
        residues = (involved[:, part] - involved[:, wholes] @ shares) ** 2
        unexplained, explained = (
            residues @ (involved[:, wholes] != 0),
            shares**2 * np.sum(involved[:, wholes] ** 2, axis=0),
        )
        parts[wholes, part] = (shares > 0.5) & (unexplained < (1 - _NEARLY_ALL) * explained)
    return parts
