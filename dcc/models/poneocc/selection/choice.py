"""The selection. It weighs all candidates against each other on a bounded set of rows, held in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dcc.engine.allocator import return_freed_memory
from dcc.engine.session import Engine
from dcc.models.poneocc.joint.regression import Criteria, Regression, Rows, without_cells
from dcc.models.poneocc.level.candidates import Candidates
from dcc.models.poneocc.level.choice import choose_levels
from dcc.models.poneocc.level.members import Level
from dcc.models.poneocc.prepare.components import sparse_patterns
from dcc.models.poneocc.prepare.scaling import ValidMask, standardised
from dcc.models.poneocc.profile.candidates import Candidate, histogram_of
from dcc.models.poneocc.profile.choice import OWN_SHARE, ProfileChoice, Tested
from dcc.models.poneocc.profile.members import Profile, taken_cells
from dcc.models.poneocc.profile.significance import Chance, Shuffles
from dcc.models.poneocc.selection.witnesses import gather_witnesses


@dataclass(frozen=True)
class Chosen:
    """Each profile has its entry in `chances`."""

    criteria: Criteria
    levels: list[Level]
    profiles: list[Profile]
    chances: list[Chance]


def choose(
    engine: Engine,
    valid: ValidMask,
    criteria: Criteria,
    sets: Candidates,
    refined: Sequence[Candidate],
    effort: float = 0,
) -> Chosen:
    """It takes one pass."""
    rules = criteria.rules
    candidates = [
        replace(one, limit=min(one.limit, rules.budget)) for one in refined if len(one.columns) >= rules.min_columns
    ]
    gathered = gather_witnesses(engine, valid, criteria, sets, candidates, effort)
    return_freed_memory()
    rows = Rows.of(gathered.rows, criteria)
    patterns = sparse_patterns(rows.filled if rules.finds_levels or rules.lets_profiles_add_up else rows.filled[:0])
    levels = choose_levels(rows, gathered.sets, patterns) if rules.finds_levels else []
    profiles: list[Tested] = []
    if rules.finds_profiles:
        shuffles = Shuffles.of(gathered.rows[gathered.is_sampled], criteria, engine.rng())
        profiles = ProfileChoice(rows, valid, shuffles).choose(candidates, gathered.histograms, patterns)
    if levels and profiles:
        profiles = [profile for profile in profiles if _adds_to_levels(rows, profile, levels)]
        levels = _adding_to_profiles(rows, levels, profiles)
    chances = [replace(one.chance, shape=valid.shape) for one in profiles]
    return Chosen(criteria, levels, [one.members.profile for one in profiles], chances)


def lifted(
    engine: Engine, valid: ValidMask, criteria: Criteria, refined: Sequence[Candidate], positions: np.ndarray
) -> tuple[Candidate, ...]:
    """The profiles that stand in a sample of the columns, which lie at `positions` among all."""
    criteria = replace(criteria, rules=replace(criteria.rules, finds_levels=False))
    chosen = choose(engine, valid, criteria, Candidates.none(valid.shape[1]), refined)
    columns, kept = positions[valid.columns], (profile.candidate for profile in chosen.profiles)
    return tuple(Candidate.of(columns[one.columns], one.profile, one.limit) for one in kept)


def _adds_to_levels(rows: Rows, profile: Tested, levels: list[Level]) -> bool:
    """Whether its members still agree on something once their levels are out, and enough of them fit it better."""
    members, inside, criteria = profile.members, profile.members.profile.inside, rows.criteria
    own = rows[members.positions]
    fit = Regression.of(own.standardised, levels, criteria)
    left = own.scaled_without(fit.slopes @ fit.patterns)
    agreed = replace(members, means=np.nanmean(left[:, inside], axis=1)).statistics(left).profile()[inside].var()
    by_profile = members.residues * np.nanvar(members.values[:, inside], axis=1)
    gains = (inside.sum() - 2) * np.log((np.nanvar(left[:, inside], axis=1) + 1e-9) / (by_profile + 1e-9))
    better = members.residues[gains > criteria.least_evidence]
    return bool(
        agreed > members.residues.mean() * (OWN_SHARE + 1 / len(own)) + 1e-6
        and len(better) > OWN_SHARE * len(own)
        and criteria.rules.accepts(len(better), profile.chance.log_p_value(histogram_of(better)))
    )


def _adding_to_profiles(rows: Rows, levels: list[Level], profiles: list[Tested]) -> list[Level]:
    """Those whose members are still shifted in the cells that no profile holds."""
    is_member = Regression.of(rows.standardised, levels, rows.criteria).slopes != 0
    members = np.flatnonzero(is_member.any(axis=1))
    is_taken = taken_cells([one.members for one in profiles], members, rows.scaled.shape[1])
    left = Regression.of(standardised(without_cells(rows.standardised[members], is_taken)), levels, rows.criteria)
    stays = is_member[members] & ((left.slopes != 0) | ~is_taken.any(axis=1, keepdims=True))
    return [
        level
        for level, before, after in zip(levels, is_member.T, stays.T, strict=True)
        if after @ np.mean(~is_taken[:, level.inside], axis=1) >= OWN_SHARE * before.sum()
    ]
