"""The rows that the selection decides on: an even sample, and some members of each candidate, however rare."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dcc.engine.sample import draws_of
from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import DenseSource
from dcc.models.poneocc.joint.regression import Criteria
from dcc.models.poneocc.level import candidates as level
from dcc.models.poneocc.level.misfits import Misfits, Screen
from dcc.models.poneocc.level.refinement import refine
from dcc.models.poneocc.level.search import LevelSearch
from dcc.models.poneocc.prepare.sampling import sampled_rows, sampled_share
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.sizes import SAMPLE_CELLS
from dcc.models.poneocc.profile.candidates import RESIDUE_BINS, Candidate, Query, histogram_of

# Of each candidate. Long rows leave room for fewer, and need fewer.
_MOST_MEMBERS = 64
_MISFITS_PER_BLOCK = 4 * _MOST_MEMBERS


@dataclass(frozen=True)
class _Request:
    levels: level.Query
    profiles: Query | None
    share: float
    n_members: int
    screen: Screen | None = None


@dataclass(frozen=True)
class Gathered:
    """Scaled `rows`, of which those that are `is_sampled` are the even sample.

    `histograms` are of each profile's residues in all rows. `sets` include any that the sample had missed.
    """

    rows: np.ndarray
    is_sampled: np.ndarray
    histograms: np.ndarray
    sets: level.Candidates


@dataclass(frozen=True)
class _Witnesses:
    """Rows in the order of their `draws`, with the candidates that each belongs to."""

    draws: np.ndarray
    is_member: np.ndarray
    rows: np.ndarray
    share: float
    n_members: int

    def __add__(self, other: "_Witnesses") -> "_Witnesses":
        draws, is_member = np.append(self.draws, other.draws), np.vstack([self.is_member, other.is_member])
        kept = _kept(draws, is_member, self.share, self.n_members)
        return _Witnesses(
            draws[kept], is_member[kept], np.vstack([self.rows, other.rows])[kept], self.share, self.n_members
        )


def gather_witnesses(
    engine: Engine,
    valid: ValidMask,
    criteria: Criteria,
    sets: level.Candidates,
    profiles: Sequence[Candidate],
    effort: float,
) -> Gathered:
    """It takes one pass. Levels that were searched for on a sample are searched for again among the misfits."""
    query = Query.of(profiles, valid.observed_share, criteria.rules.standardise) if profiles else None
    room = SAMPLE_CELLS / valid.shape[1] / max(len(sets) + len(profiles), 1)
    n_members = int(max(min(2 * room, _MOST_MEMBERS), 2 * criteria.rules.min_rows))
    screen = None
    if valid.sample and criteria.rules.finds_levels and effort:
        screen = Screen.of(sets, criteria.effects, sampled_rows(engine, valid, SAMPLE_CELLS // 2))
    request = _Request(level.Query(sets, criteria), query, sampled_share(valid), n_members, screen)
    swept = engine.sweep(_gather, request, form=valid.form, rows={"rank": valid.ranks}, adds_exactly=True)
    found, histograms, misfits = swept.statistics
    rows, draws = found.rows, found.draws
    if misfits:
        rare, theirs = _rare_levels(engine, valid, request, misfits, effort)
        is_new = ~np.isin(theirs.draws, draws)
        rows, draws = np.vstack([rows, theirs.rows[is_new]]), np.append(draws, theirs.draws[is_new])
        # Columns that a few sampled rows have chosen fit their noise, so the other members vote too.
        with engine.in_memory(Matrix.unnamed(DenseSource(rows))) as local:
            sets = refine(local, valid.of_scaled_rows(len(rows)), criteria, level.Candidates.joined([sets, rare]))
    return Gathered(rows, draws < request.share, histograms, sets)


def _rare_levels(
    engine: Engine, valid: ValidMask, request: _Request, misfits: Misfits, effort: float
) -> tuple[level.Candidates, _Witnesses]:
    own, criteria = valid.of_scaled_rows(len(misfits.rows)), request.levels.criteria
    with engine.in_memory(Matrix.unnamed(DenseSource(misfits.rows))) as local:
        rare = LevelSearch(own, criteria, effort).whole(local)
        request = _Request(level.Query(rare, criteria), None, 0, request.n_members)
        return rare, local.sweep(_gather, request, form=own.form, rows={"rank": misfits.ranks}).statistics[0]


def _gather(work: Work) -> Outcome:
    request, ranks = work.shared, work.rows["rank"]
    usable, in_levels, misfits = np.flatnonzero(ranks >= 0), np.empty((work.block.shape[0], 0), bool), None
    if len(request.levels.candidates) or request.screen:
        in_levels, surprises = (_scored_by_entries if work.block.is_sparse else _scored)(work, request)
        if request.screen:
            worst = usable[np.argsort(-surprises[usable], kind="stable")[:_MISFITS_PER_BLOCK]]
            misfits = Misfits(surprises[worst], ranks[worst], work.block.take(worst))
    in_profiles, histograms = np.empty((0, work.block.shape[0]), bool), np.empty((0, len(RESIDUE_BINS) + 1))
    if query := request.profiles:
        residues = query.residues_in(work.block)
        in_profiles = residues <= query.limits[:, None]
        histograms = np.array([histogram_of(own[is_in]) for own, is_in in zip(residues, in_profiles, strict=True)])
    draws, is_member = draws_of(ranks[usable]), np.hstack([in_levels, in_profiles.T])[usable]
    kept = _kept(draws, is_member, request.share, request.n_members)
    rows = work.block.take(usable[kept])
    return Outcome(
        (_Witnesses(draws[kept], is_member[kept], rows, request.share, request.n_members), histograms, misfits)
    )


def _scored(work: Work, request: _Request) -> tuple[np.ndarray, np.ndarray]:
    """Each row's levels, and its surprise."""
    in_levels, surprises = [], []
    for scores in level.scored_tiles(work, request.levels):
        in_levels.append(scores.shifts > 0)
        surprises.append(request.screen.surprises(scores.rows) if request.screen else np.zeros(len(scores.rows)))
    return np.vstack(in_levels), np.concatenate(surprises)


def _scored_by_entries(work: Work, request: _Request) -> tuple[np.ndarray, np.ndarray]:
    """Only the fullest rows are screened."""
    block, effects, surprises = work.block, request.levels.criteria.effects, np.full(work.block.shape[0], -np.inf)
    if request.screen:
        for rows, tile in block.tall_tiles(block.fullest_rows()):
            surprises[rows] = request.screen.surprises(effects.removed_from(tile))
    return np.vstack([level.members_by_entries(rows, request.levels) for rows in block.entries()]), surprises


def _kept(draws: np.ndarray, is_member: np.ndarray, share: float, n_members: int) -> np.ndarray:
    order = np.argsort(draws, kind="stable")
    is_kept = draws[order] < share
    for own in is_member[order].T:
        is_kept[np.flatnonzero(own)[:n_members]] = True
    return order[is_kept]
