"""From refined level candidates to those that are distinct and significant, with their members."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.models.poneocc.level import evidence
from dcc.models.poneocc.level.candidates import Candidates, Query, Scores, scored_tiles
from dcc.models.poneocc.prepare.column_effects import ColumnEffects
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.statistics import SufficientStatistics
from dcc.models.poneocc.rules import Rules
from dcc.models.poneocc.selection.found import Found
from dcc.models.poneocc.selection.similarity import are_alike, correlations, distinct
from dcc.models.poneocc.selection.steps import sharpness

# Raised here is lowered there. Sides this near to a half are told apart by direction, and not by size.
_NEARLY_HALF = 0.4


@dataclass(frozen=True)
class _Members:
    """Per candidate: sums over its members, and then per block an array of their positions, and one of signs."""

    evidence: np.ndarray
    shifts: np.ndarray
    squared_correlations: np.ndarray
    chances_to_stay: np.ndarray
    rows: list[list[np.ndarray]]
    signs: list[list[np.ndarray]]
    # Over all columns, of the standardised members.
    standardised: SufficientStatistics
    # Of the scaled members, centred on each side of the step.
    centred: SufficientStatistics


def select(engine: Engine, valid: ValidMask, effects: ColumnEffects, rules: Rules, ranked: Candidates) -> list[Found]:
    if not len(ranked):
        return []
    candidates = ranked[np.array(distinct(are_alike(ranked.inside), range(len(ranked))))]
    query, level = Query.of(candidates, effects, valid.shape[0]), np.log(rules.significance or 1)
    n_new, new_evidence = engine.sweep(_count_new, query, form=valid.form).statistics
    chosen = [
        number
        for number, inside in enumerate(candidates.inside)
        if n_new[number] >= rules.min_rows
        and evidence.log_p_value(n_new[number], new_evidence[number], inside.sum(), valid.shape) <= level
    ]
    if not chosen:
        return []
    candidates = candidates[np.array(chosen)]
    members = engine.sweep(_list_members, Query.of(candidates, effects, valid.shape[0]), form=valid.form).statistics
    found = (_described(candidates, members, number, valid) for number in range(len(candidates)))
    return [one for one in found if one and len(one.rows) >= rules.min_rows and one.log_p_value <= level]


def _described(candidates: Candidates, members: _Members, number: int, valid: ValidMask) -> Found | None:
    rows, signs = (np.concatenate([block[number] for block in part]) for part in (members.rows, members.signs))
    if not len(rows):
        return None
    inside, profile = candidates.inside[number], members.standardised[number].profile()
    log_p_value = evidence.log_p_value(len(rows), members.evidence[number], inside.sum(), valid.shape)
    if inside.mean() > _NEARLY_HALF and signs.sum() < 0:
        inside, signs, profile = ~inside, -signs, -profile
    block, coherence = members.centred[number, inside], members.squared_correlations[number] / len(rows)
    return Found(
        kind="level",
        rows=rows,
        signs=signs,
        columns=np.flatnonzero(inside),
        profile=profile[inside],
        score=1 - block.deviations().sum() / block.counts.sum(),
        coherence=coherence,
        effect_size=members.shifts[number] / len(rows),
        log_p_value=log_p_value,
        pattern=profile,
        row_stability=members.chances_to_stay[number] / len(rows),
        sharpness=float(sharpness(correlations(np.array([inside, profile]))[0, 1] ** 2, inside.mean())),
        gain=-valid.shape[1] / 2 * np.log1p(-coherence),
    )


def _judged(work: Work, by_rank: bool) -> Iterator[tuple[Scores, np.ndarray, np.ndarray]]:
    """Each tile, with each member's evidence (0 for others), and whether rival candidates leave it unexplained."""
    query = work.shared
    similarities = correlations(query.candidates.inside)
    least_evidence = np.minimum(query.least_evidence, evidence.ample_evidence(query.candidates.inside))
    for scores in scored_tiles(work, query):
        found = evidence.row_evidence(scores.rows, query.candidates.inside, scores.shifts > 0)
        is_member = found > least_evidence
        least_squares = -np.expm1(-2 * query.least_evidence / np.maximum(np.sum(~np.isnan(scores.rows), axis=1), 1))
        is_left = evidence.unexplained(scores.correlations * is_member, similarities, least_squares, by_rank)
        yield scores, found * is_member, is_left


def _count_new(work: Work) -> Outcome:
    totals = np.zeros((2, len(work.shared.candidates)))
    for _, found, is_new in _judged(work, by_rank=True):
        totals += is_new.sum(axis=0), (found * is_new).sum(axis=0)
    return Outcome(totals)


def _list_members(work: Work) -> Outcome:
    inside = work.shared.candidates.inside
    standardised, centred = (SufficientStatistics.zeros(*inside.shape) for _ in range(2))
    totals, signs = np.zeros((4, len(inside))), np.zeros((len(inside), work.block.shape[0]), np.int8)
    for scores, found, is_member in _judged(work, by_rank=False):
        figures = found, scores.shifts, scores.correlations**2, _chances_to_stay(scores.shifts, work.shared)
        totals += [(figure * is_member).sum(axis=0) for figure in figures]
        signs[:, scores.span] = (np.sign(scores.correlations) * is_member).T
        for number in np.flatnonzero(is_member.any(axis=0)):
            members = np.flatnonzero(is_member[:, number])
            member_signs = signs[number, scores.span][members]
            standardised[number].add(scores.rows[members], member_signs)
            centred[number].add(_centred_by_side(scores.scaled[members], inside[number]), member_signs)
    rows = [np.flatnonzero(line).astype(np.int32) + work.block.start for line in signs]
    listed = [rows], [[line[line != 0] for line in signs]]
    return Outcome(_Members(totals[0], totals[1], totals[2], totals[3], *listed, standardised, centred))


def _chances_to_stay(shifts: np.ndarray, query: Query) -> np.ndarray:
    inside = query.candidates.inside
    errors = np.sqrt(1 / inside.sum(axis=1) + 1 / (~inside).sum(axis=1))
    limits = np.maximum(query.candidates.least_shifts, errors * np.sqrt(2 * query.least_evidence))
    return ndtr((shifts - limits) / errors)


def _centred_by_side(rows: np.ndarray, inside: np.ndarray) -> np.ndarray:
    means = (np.nanmean(rows[:, side], axis=1, keepdims=True) for side in (inside, ~inside))
    return rows - np.where(inside, *means)
