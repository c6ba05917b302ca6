"""From refined candidates to the co-clusters that are reported."""

from dataclasses import dataclass, replace

import numpy as np

from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.models.poneocc.scaling import ValidMask
from dcc.models.poneocc.search import kernels as match_kernels
from dcc.models.poneocc.search.candidates import Candidate, Query, matches, member_statistics
from dcc.models.poneocc.search.refinement import Rules, shared_cells
from dcc.models.poneocc.significance import chances
from dcc.models.poneocc.statistics import SufficientStatistics
from dcc.results.overlapping import Ragged
from dcc.storage.records import record


@record("PoneoccResult")
class PoneoccResult:
    """The co-clusters, most significant first, and the positions that took no part."""

    rows: Ragged
    signs: Ragged
    columns: Ragged
    profiles: Ragged
    scores: np.ndarray
    coherences: np.ndarray
    log_p_values: np.ndarray
    left_out_rows: np.ndarray
    left_out_columns: np.ndarray
    settings: dict[str, float]


@dataclass(frozen=True)
class _Members:
    """Statistics of the members as scaled and as standardised; then, per block, an array per candidate."""

    scaled: SufficientStatistics
    standardised: SufficientStatistics
    rows: list[list[np.ndarray]]
    signs: list[list[np.ndarray]]


def select(
    engine: Engine, valid: ValidMask, rules: Rules, candidates: tuple[Candidate, ...], settings: dict[str, float]
) -> PoneoccResult:
    wide = [one for one in candidates if len(one.columns) >= rules.min_columns]
    chosen = _choose(engine, valid, rules, [replace(one, limit=min(one.limit, rules.budget)) for one in wide])
    rows, signs, profiles, scores, coherences = [], [], [], [], []
    if chosen:
        query = Query.of([candidate for candidate, _ in chosen], valid.observed_share, rules.standardise)
        found = engine.sweep(_list_members, query, view=valid.view).statistics
    for number, (candidate, _) in enumerate(chosen):
        member_signs = np.concatenate([block[number] for block in found.signs])
        # The profile's direction is arbitrary; let the mirrored rows be the minority.
        direction = int(np.sign(member_signs.sum() or member_signs[0]))
        scaled, standardised = (
            statistics[number, candidate.columns] for statistics in (found.scaled, found.standardised)
        )
        rows.append(np.concatenate([block[number] for block in found.rows]))
        signs.append(direction * member_signs)
        profiles.append(direction * standardised.profile())
        scores.append(1 - scaled.deviations().sum() / scaled.counts.sum())
        coherences.append(min(standardised.sums @ standardised.profile() / standardised.counts.sum(), 1))
    return PoneoccResult(
        Ragged.of(rows, np.int64),
        Ragged.of(signs, np.int8),
        Ragged.of([valid.columns[candidate.columns] for candidate, _ in chosen], np.int64),
        Ragged.of(profiles, np.float64),
        np.array(scores, np.float64),
        np.array(coherences, np.float64),
        np.array([log_p for _, log_p in chosen], np.float64),
        np.flatnonzero(~valid.usable_rows),
        np.setdiff1d(np.arange(engine.matrix.shape[1]), valid.columns),
        settings,
    )


def _choose(
    engine: Engine, valid: ValidMask, rules: Rules, candidates: list[Candidate]
) -> list[tuple[Candidate, float]]:
    """Candidates with their log p-values, best first, without those that only repeat better ones."""
    if not candidates:
        return []
    query = Query.of(candidates, valid.observed_share, rules.standardise)
    members = engine.sweep(member_statistics, query, view=valid.view).statistics
    null = chances(engine, valid, candidates, range(len(candidates)), rules.standardise)
    log_p = np.array([chance.log_p_value(members.histogram[number]) for number, chance in null.items()])
    shared = shared_cells(candidates, members.shared_rows, valid.shape[1])
    cells, level = np.diag(shared), np.log(rules.significance or 1)
    kept: list[int] = []
    # Scaling rows distorts a shifted pattern, so by residue a flat part of one can outscore the whole.
    for number in np.lexsort((-cells, log_p) if rules.standardise else (log_p, -cells)):
        overlaps = shared[number, kept]
        if members.shared_rows[number, number] < rules.min_rows or log_p[number] > level:
            continue
        if (overlaps > 0.5 * np.minimum(cells[number], cells[kept])).any():
            continue
        # Pieces of real co-clusters, padded with chance rows, are significant too. What is new must be.
        n_explained = _rows_explained(number, kept, candidates, members.shared_rows)
        others = np.diff(np.maximum(np.cumsum(members.histogram[number]) - n_explained, 0), prepend=0)
        if null[number].log_p_value(others) <= level:
            kept.append(number)
    return [(candidates[number], float(log_p[number])) for number in sorted(kept, key=lambda one: log_p[one])]


def _rows_explained(number: int, kept: list[int], candidates: list[Candidate], shared_rows: np.ndarray) -> float:
    """How many of a candidate's rows are in kept co-clusters that have many of its columns, or its strongest."""
    candidate, explaining, counted = candidates[number], [], list[int]()
    energies = candidate.profile**2
    for other in kept:
        is_shared = np.isin(candidate.columns, candidates[other].columns)
        has_many = is_shared.sum() >= 0.4 * min(len(is_shared), len(candidates[other].columns))
        if has_many or energies[is_shared].sum() > 0.4 * energies.sum():
            explaining.append(other)
    # Rows that two of them have in common must not count twice.
    explained = 0.0
    for other in sorted(explaining, key=lambda one: -shared_rows[number, one]):
        explained += max(shared_rows[number, other] - shared_rows[other, counted].sum(), 0)
        counted.append(other)
    return explained


def _list_members(work: Work) -> Outcome:
    n_candidates = len(work.shared.limits)
    scaled, standardised = (SufficientStatistics.zeros(n_candidates, work.block.shape[1]) for _ in range(2))
    signs = np.zeros((n_candidates, work.block.shape[0]), np.int8)
    for span, tile, is_member, (_, means, weights) in matches(work):
        sides = np.where(weights < 0, -1.0, 1.0)
        signs[:, span] = is_member * sides
        sizes = np.abs(replace(work.shared, standardise=True).match(tile)[2])
        for statistics, factors in ((scaled, sides), (standardised, sides * sizes)):
            match_kernels.add_members(
                tile, is_member, means, factors, statistics.counts, statistics.sums, statistics.squares
            )
    rows = [np.flatnonzero(line).astype(np.int32) + work.block.start for line in signs]
    return Outcome(_Members(scaled, standardised, [rows], [[line[line != 0] for line in signs]]))
