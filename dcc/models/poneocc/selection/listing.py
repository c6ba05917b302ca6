"""The last pass of the search: every row against the chosen co-clusters together, and each one's figures."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.steps import gaps_as_zeros
from dcc.models.poneocc.joint.regression import Regression, Rows, Term
from dcc.models.poneocc.joint.steps import sharpness
from dcc.models.poneocc.level import evidence
from dcc.models.poneocc.level.members import Level, LevelMembers
from dcc.models.poneocc.prepare.entries import ScaledEntries
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.statistics import SufficientStatistics
from dcc.models.poneocc.profile.candidates import RESIDUE_BINS, histogram_of
from dcc.models.poneocc.profile.members import Profile, ProfileMembers
from dcc.models.poneocc.profile.significance import Chance
from dcc.models.poneocc.selection.choice import Chosen
from dcc.models.poneocc.selection.found import Found

# Raised here is lowered there. Sides this near to a half are told apart by direction, and not by size.
_NEARLY_HALF = 0.4
# Alike levels would share out their rows by chance. So a row also belongs to one that alone fits it nearly as well.
_TERM_COST = 2
# Sums by entries round otherwise than those of whole rows.
_SLACK = 0.99


@dataclass
class _Tally:
    """Of one co-cluster's members: their positions and signs block by block, and sums over them.

    `centred` is of the scaled rows. `unit` is of the standardised ones, without their other co-clusters.
    """

    rows: list[np.ndarray]
    signs: list[np.ndarray]
    centred: SufficientStatistics
    unit: SufficientStatistics
    histogram: np.ndarray
    chances_to_stay: float = 0.0
    evidence: float = 0.0
    shifts: float = 0.0
    coherences: float = 0.0

    @classmethod
    def empty(cls, n_columns: int) -> "_Tally":
        centred, unit = SufficientStatistics.zeros(n_columns), SufficientStatistics.zeros(n_columns)
        return cls([np.empty(0, np.int32)], [np.empty(0, np.int8)], centred, unit, np.zeros(len(RESIDUE_BINS) + 1))

    def add(self, rows: np.ndarray, signs: np.ndarray, centred: np.ndarray, unit: np.ndarray) -> None:
        self.rows[0], self.signs[0] = np.append(self.rows[0], rows.astype(np.int32)), np.append(self.signs[0], signs)
        self.centred.add(centred, signs)
        self.unit.add(unit, signs)


def list_members(engine: Engine, valid: ValidMask, chosen: Chosen) -> list[Found]:
    """The co-clusters that are significant in the whole matrix."""
    if not chosen.levels and not chosen.profiles:
        return []
    of_levels, of_profiles = engine.sweep(_list, replace(chosen, chances=[]), form=valid.form).statistics
    found = [
        _level(level, tally, valid)
        for level, tally in zip(chosen.levels, of_levels, strict=True)
        if tally.unit.counts.any()
    ]
    found += [
        _profile(*parts)
        for parts in zip(chosen.profiles, of_profiles, chosen.chances, strict=True)
        if parts[1].unit.counts.any()
    ]
    return [one for one in found if chosen.criteria.rules.accepts(len(one.rows), one.log_p_value)]


def _list(work: Work) -> Outcome:
    chosen: Chosen = work.shared
    terms: list[Term] = [*chosen.levels, *chosen.profiles]
    tallies = tuple(_Tally.empty(work.block.shape[1]) for _ in terms)
    block, likely = work.block, None
    if block.is_sparse:
        likely = np.flatnonzero(np.concatenate([_may_belong(rows, chosen) for rows in block.entries()]))
    for positions, tile in block.tall_tiles(likely):
        rows, positions = Rows.of(tile, chosen.criteria), block.start + positions
        fit = Regression.of(rows.standardised, terms, chosen.criteria)
        allowances = _TERM_COST * np.count_nonzero(fit.slopes, axis=1)
        for number, (term, tally) in enumerate(zip(terms, tallies, strict=True)):
            if isinstance(term, Level):
                members = LevelMembers.of(term, fit, number, allowances, chosen.criteria)
                _add_to_level(tally, term, members, rows[members.positions], positions)
            elif isinstance(term, Profile):
                _add_to_profile(tally, ProfileMembers.of(term, rows, fit, number), rows, positions)
    return Outcome((tallies[: len(chosen.levels)], tallies[len(chosen.levels) :]))


def _may_belong(rows: ScaledEntries, chosen: Chosen) -> np.ndarray:
    """Whether a row fits a profile, or follows some pattern well enough for a regression to try it."""
    terms: list[Term] = [*chosen.levels, *chosen.profiles]
    patterns, counts = np.array([term.pattern for term in terms], float).T, np.maximum(rows.n_observed(), 1)[:, None]
    energies = rows.products(0, patterns**2) - rows.products(0, patterns) ** 2 / counts
    gains = chosen.criteria.effects.products(rows, patterns) ** 2 / np.maximum(energies, 1e-9)
    is_likely = (gains > -_SLACK * counts * np.expm1(-chosen.criteria.least_evidence / counts)).any(axis=1)
    for profile in chosen.profiles:
        is_likely |= _SLACK * profile.query.residues_by_entries(rows)[0] <= profile.candidate.limit
    return is_likely


def _add_to_level(tally: _Tally, level: Level, members: LevelMembers, rows: Rows, positions: np.ndarray) -> None:
    if not len(rows):
        return
    inside, spreads = level.inside, rows.criteria.effects.spreads
    sides, signs = np.array([inside, ~inside], np.float32), np.sign(members.slopes).astype(np.int8)
    seen = _observed_sums(rows.scaled, np.vstack([sides, level.pattern, level.pattern**2]))
    side_means = gaps_as_zeros(rows.scaled) @ sides.T / np.maximum(seen[:, :2], 1)
    tally.add(positions[members.positions], signs, rows.scaled - side_means @ sides, members.unit)
    # In the columns' own units, as the user would work it out.
    counts, totals, squares = seen[:, :2].sum(axis=1), seen[:, 2], seen[:, 3]
    left = gaps_as_zeros(members.partial - np.outer(members.slopes, level.pattern))
    variances = left**2 @ spreads**2 / counts - (left @ spreads / counts) ** 2
    shifts = np.abs(members.slopes) * spreads[inside].mean() / np.sqrt(np.maximum(variances, 1e-4))
    error = np.linalg.norm(level.pattern) ** -1
    limit = max(level.least_shift, error * np.sqrt(2 * rows.criteria.least_evidence))
    products = gaps_as_zeros(rows.standardised) @ level.pattern
    tally.coherences += float(np.sum(products**2 / np.maximum(counts * squares - totals**2, 1e-9)))
    tally.chances_to_stay += float(ndtr((shifts - limit) / error).sum())
    tally.evidence += float(members.evidence.sum())
    tally.shifts += float(shifts.sum())


def _observed_sums(rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(rows, vectors): the sum of each vector over the cells that a row has."""
    is_gap = np.isnan(rows)
    return ~is_gap @ vectors.T if is_gap.any() else np.tile(vectors.sum(axis=1), (len(rows), 1))


def _add_to_profile(tally: _Tally, members: ProfileMembers, rows: Rows, positions: np.ndarray) -> None:
    if not len(members.positions):
        return
    profile, scaled = members.profile, rows.scaled[members.positions]
    _, (means,), (sizes,) = replace(profile.query, standardise=True).match(members.values)
    unit = ((members.values - means[:, None]) * np.abs(sizes)[:, None]).astype(np.float32)
    signs = np.where(members.weights < 0, -1, 1).astype(np.int8)
    tally.add(
        positions[members.positions], signs, scaled - np.nanmean(scaled[:, profile.inside], axis=1, keepdims=True), unit
    )
    # The standard error of a residue's logarithm, by Fisher's z.
    error = 2 / np.sqrt(max(profile.inside.sum() - 3, 1))
    tally.chances_to_stay += float(
        ndtr(np.log(profile.candidate.limit / np.maximum(members.residues, 1e-12)) / error).sum()
    )
    tally.histogram += histogram_of(members.residues)


def _level(level: Level, tally: _Tally, valid: ValidMask) -> Found:
    rows, signs = np.concatenate(tally.rows), np.concatenate(tally.signs)
    inside, pattern, coherence = level.inside, tally.unit.profile(), min(tally.coherences / len(rows), 1)
    log_p_value = evidence.log_p_value(len(rows), tally.evidence, inside.sum(), valid.shape)
    if inside.mean() > 1 - _NEARLY_HALF or (inside.mean() > _NEARLY_HALF and signs.sum() < 0):
        inside, signs, pattern = ~inside, -signs, -pattern
    return Found(
        kind="level",
        rows=rows,
        signs=signs,
        columns=np.flatnonzero(inside),
        profile=pattern[inside],
        score=_score(tally.centred[inside]),
        coherence=coherence,
        effect_size=tally.shifts / len(rows),
        log_p_value=log_p_value,
        pattern=pattern,
        row_stability=tally.chances_to_stay / len(rows),
        sharpness=float(sharpness(np.corrcoef(level.pattern, pattern)[0, 1] ** 2, inside.mean())),
        gain=-valid.shape[1] / 2 * np.log(max(1 - coherence, 1e-4)),
    )


def _profile(profile: Profile, tally: _Tally, chance: Chance) -> Found:
    rows, signs, unit = np.concatenate(tally.rows), np.concatenate(tally.signs), tally.unit[profile.inside]
    # The profile's direction is arbitrary; let the mirrored rows be the minority.
    direction = int(np.sign(signs.sum() or signs[0]))
    coherence = min(unit.sums @ unit.profile() / unit.counts.sum(), 1)
    noise = max(1 - coherence, 1e-4)
    return Found(
        kind="profile",
        rows=rows,
        signs=direction * signs,
        columns=profile.candidate.columns,
        profile=direction * unit.profile(),
        score=_score(tally.centred[profile.inside]),
        coherence=coherence,
        effect_size=2 * np.sqrt(coherence / noise),
        log_p_value=chance.log_p_value(tally.histogram),
        pattern=tally.unit.profile(),
        row_stability=tally.chances_to_stay / len(rows),
        sharpness=0.0,
        gain=-profile.inside.sum() / 2 * np.log(noise),
    )


def _score(centred: SufficientStatistics) -> float:
    """The paper's H'."""
    return 1 - centred.deviations().sum() / centred.counts.sum()
