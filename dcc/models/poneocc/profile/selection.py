"""From refined profile candidates to those that are distinct and significant, with their members."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.models.poneocc.prepare.column_effects import ColumnEffects
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.statistics import SufficientStatistics
from dcc.models.poneocc.profile import kernels as match_kernels
from dcc.models.poneocc.profile.candidates import Candidate, Query, matches, member_statistics
from dcc.models.poneocc.profile.refinement import shared_cells
from dcc.models.poneocc.profile.significance import chances
from dcc.models.poneocc.rules import Rules
from dcc.models.poneocc.selection.found import Found
from dcc.models.poneocc.selection.similarity import are_alike
from dcc.models.poneocc.selection.steps import best_steps

# A profile is only a step if what the step leaves of it varies less than this share of the rows' noise.
_STEP_REMAINDER = 0.25


@dataclass(frozen=True)
class _Members:
    """Statistics of the members as scaled and as standardised; then, per block, an array per candidate."""

    scaled: SufficientStatistics
    standardised: SufficientStatistics
    chances_to_stay: np.ndarray
    rows: list[list[np.ndarray]]
    signs: list[list[np.ndarray]]


def select(
    engine: Engine, valid: ValidMask, effects: ColumnEffects, rules: Rules, candidates: tuple[Candidate, ...]
) -> list[Found]:
    """Most significant first."""
    chosen = choose(engine, valid, effects, rules, candidates)
    if not chosen:
        return []
    query = Query.of([candidate for candidate, _ in chosen], valid.observed_share, rules.standardise)
    members = engine.sweep(_list_members, query, form=valid.form).statistics
    return [_described(members, number, *pair) for number, pair in enumerate(chosen)]


def _described(members: _Members, number: int, candidate: Candidate, log_p_value: float) -> Found:
    rows, signs = (np.concatenate([block[number] for block in part]) for part in (members.rows, members.signs))
    # The profile's direction is arbitrary; let the mirrored rows be the minority.
    direction = int(np.sign(signs.sum() or signs[0]))
    scaled, unit = (part[number, candidate.columns] for part in (members.scaled, members.standardised))
    coherence = min(unit.sums @ unit.profile() / unit.counts.sum(), 1)
    noise = max(1 - coherence, 1e-4)
    return Found(
        kind="profile",
        rows=rows,
        signs=direction * signs,
        columns=candidate.columns,
        profile=direction * unit.profile(),
        score=1 - scaled.deviations().sum() / scaled.counts.sum(),
        coherence=coherence,
        effect_size=2 * np.sqrt(coherence / noise),
        log_p_value=log_p_value,
        pattern=members.standardised[number].profile(),
        row_stability=members.chances_to_stay[number] / len(rows),
        sharpness=0.0,
        gain=-len(candidate.columns) / 2 * np.log(noise),
    )


def choose(
    engine: Engine, valid: ValidMask, effects: ColumnEffects, rules: Rules, refined: tuple[Candidate, ...]
) -> list[tuple[Candidate, float]]:
    """Candidates with their log p-values, best first, without those that only repeat better ones."""
    wide = [one for one in refined if len(one.columns) >= rules.min_columns]
    candidates = [replace(one, limit=min(one.limit, rules.budget)) for one in wide]
    if not candidates:
        return []
    query = Query.of(candidates, valid.observed_share, rules.standardise)
    members = engine.sweep(member_statistics, query, form=valid.form).statistics
    null = chances(engine, valid, effects, candidates, range(len(candidates)), rules.standardise)
    log_p = np.array([chance.log_p_value(members.histogram[number]) for number, chance in null.items()])
    shared = shared_cells(candidates, members.shared_rows, valid.shape[1])
    cells, level = np.diag(shared), np.log(rules.significance or 1)
    is_alike = are_alike(members.statistics.profile())
    kept: list[int] = []
    # Scaling rows distorts a shifted pattern, so by residue a flat part of one can outscore the whole.
    for number in np.lexsort((-cells, log_p) if rules.standardise else (log_p, -cells)):
        overlaps = shared[number, kept]
        if members.shared_rows[number, number] < rules.min_rows or log_p[number] > level:
            continue
        if (overlaps > 0.5 * np.minimum(cells[number], cells[kept])).any():
            continue
        own = members.statistics[number, candidates[number].columns]
        if rules.standardise and (is_alike[number, kept].any() or _is_step(own, rules)):
            continue
        # Pieces of real co-clusters, padded with chance rows, are significant too. What is new must be.
        n_explained = _rows_explained(number, kept, candidates, members.shared_rows)
        others = np.diff(np.maximum(np.cumsum(members.histogram[number]) - n_explained, 0), prepend=0)
        if null[number].log_p_value(others) <= level:
            kept.append(number)
    return [(candidates[number], float(log_p[number])) for number in sorted(kept, key=lambda one: log_p[one])]


def _is_step(statistics: SufficientStatistics, rules: Rules) -> bool:
    """Whether the rows agree only on a step, which is either too narrow to trust or left to the search for levels."""
    profile, noise = statistics.profile(), statistics.deviations().sum() / statistics.counts.sum()
    (side,), (explained,) = best_steps(profile[None])
    # The mean of a few rows keeps some of their noise.
    by_chance = noise / statistics.counts.max()
    is_step = profile.var() * (1 - explained) <= _STEP_REMAINDER * noise + by_chance + 1e-6
    return bool(is_step and (rules.finds_levels or side.sum() < min(rules.min_columns, len(side) // 4)))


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
    scaled, unit = (SufficientStatistics.zeros(n_candidates, work.block.shape[1]) for _ in range(2))
    signs = np.zeros((n_candidates, work.block.shape[0]), np.int8)
    chances_to_stay = np.zeros(n_candidates)
    # The standard error of a residue's logarithm, by Fisher's z.
    errors = 2 / np.sqrt(np.maximum(np.diff(work.shared.columns.offsets) - 3, 1))
    for span, tile, is_member, (residues, means, weights) in matches(work):
        owners = np.nonzero(is_member)[0]
        margins = np.log(work.shared.limits[owners] / np.maximum(residues[is_member], 1e-12))
        chances_to_stay += np.bincount(owners, ndtr(margins / errors[owners]), n_candidates)
        sides = np.where(weights < 0, -1.0, 1.0)
        signs[:, span] = is_member * sides
        sizes = np.abs(replace(work.shared, standardise=True).match(tile)[2])
        for statistics, factors in ((scaled, sides), (unit, sides * sizes)):
            match_kernels.add_members(
                tile, is_member, means, factors, statistics.counts, statistics.sums, statistics.squares
            )
    rows = [np.flatnonzero(line).astype(np.int32) + work.block.start for line in signs]
    return Outcome(_Members(scaled, unit, chances_to_stay, [rows], [[line[line != 0] for line in signs]]))
