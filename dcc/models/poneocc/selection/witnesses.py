"""The rows that the selection decides on: an even sample, and some members of each candidate, however rare."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dcc.engine.sample import draws_of
from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.models.poneocc.joint.regression import Criteria
from dcc.models.poneocc.level import candidates as level
from dcc.models.poneocc.prepare.sampling import sampled_share
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.sizes import SAMPLE_CELLS
from dcc.models.poneocc.profile.candidates import RESIDUE_BINS, Candidate, Query, histogram_of

# Of each candidate. Long rows leave room for fewer, and need fewer.
_MOST_MEMBERS = 64


@dataclass(frozen=True)
class _Request:
    levels: level.Query
    profiles: Query | None
    share: float
    n_members: int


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
    engine: Engine, valid: ValidMask, criteria: Criteria, sets: level.Candidates, profiles: Sequence[Candidate]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scaled rows, which of them are the even sample, and each profile's histogram of residues in all rows."""
    query = Query.of(profiles, valid.observed_share, criteria.rules.standardise) if profiles else None
    room = SAMPLE_CELLS / valid.shape[1] / max(len(sets) + len(profiles), 1)
    n_members = int(max(min(2 * room, _MOST_MEMBERS), 2 * criteria.rules.min_rows))
    request = _Request(
        level.Query(sets, criteria.effects, criteria.least_evidence), query, sampled_share(valid), n_members
    )
    ranks = {"rank": valid.ranks}
    witnesses, histograms = engine.sweep(_gather, request, form=valid.form, rows=ranks).statistics
    return witnesses.rows, witnesses.draws < request.share, histograms


def _gather(work: Work) -> Outcome:
    request, usable = work.shared, np.flatnonzero(work.rows["rank"] >= 0)
    in_levels = np.empty((work.block.shape[0], 0), bool)
    if len(request.levels.candidates):
        in_levels = np.vstack([scores.shifts > 0 for scores in level.scored_tiles(work, request.levels)])
    in_profiles, histograms = np.empty((0, work.block.shape[0]), bool), np.empty((0, len(RESIDUE_BINS) + 1))
    if query := request.profiles:
        residues = np.hstack([query.match(tile)[0].astype(np.float32) for _, tile in work.block.tiles()])
        in_profiles = residues <= query.limits[:, None]
        histograms = np.array([histogram_of(own[is_in]) for own, is_in in zip(residues, in_profiles, strict=True)])
    draws, is_member = draws_of(work.rows["rank"][usable]), np.hstack([in_levels, in_profiles.T])[usable]
    kept = _kept(draws, is_member, request.share, request.n_members)
    rows = work.block.take(usable[kept])
    return Outcome((_Witnesses(draws[kept], is_member[kept], rows, request.share, request.n_members), histograms))


def _kept(draws: np.ndarray, is_member: np.ndarray, share: float, n_members: int) -> np.ndarray:
    order = np.argsort(draws, kind="stable")
    is_kept = draws[order] < share
    for own in is_member[order].T:
        is_kept[np.flatnonzero(own)[:n_members]] = True
    return order[is_kept]
