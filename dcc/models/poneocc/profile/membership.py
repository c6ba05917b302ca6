"""Which rows and columns belong to a profile.

In a small co-cluster, unrelated ones meet the budget by chance. A default budget therefore admits only those that
chance cannot explain, or that are nearer to a typical member than to the background.
"""

import numpy as np
from scipy.special import chdtri

from dcc.models.poneocc.prepare.column_effects import ColumnEffects
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.statistics import SufficientStatistics
from dcc.models.poneocc.profile.candidates import RESIDUE_BINS, least_observed
from dcc.models.poneocc.rules import Rules

# How many unrelated rows, or columns, a co-cluster may expect to admit.
_CHANCE_MEMBERS = 0.01


def member_columns(
    statistics: SufficientStatistics,
    n_rows: int,
    current: np.ndarray,
    valid: ValidMask,
    effects: ColumnEffects,
    rules: Rules,
) -> np.ndarray:
    """Given the `statistics` of rows that were fitted on the `current` columns."""
    residues = statistics.residues()
    is_seen = statistics.counts >= least_observed(np.array(n_rows), valid.observed_share)
    residues[~is_seen] = np.inf
    typical, chance = np.median(residues[current]), _chance_variance(n_rows, valid.shape[1])
    if not (rules.standardise and rules.is_adaptive and is_seen.any()):
        limit = _limit(typical, chance * valid.residue, valid.residue, rules)
        return np.flatnonzero(is_seen & (residues <= max(limit, typical)))
    # Beside a strong profile, unrelated columns vary little too.
    others = np.delete(residues, current)
    background = min(np.median(others), 1.0) if len(others) else 1.0
    departures = (statistics.profile() - np.median(statistics.profile()[is_seen])) ** 2
    limits = np.maximum(_limit(typical, chance * background, background + departures, rules), typical)
    is_close = is_seen & (residues <= limits)
    # A flat or quiet column is close to any profile. So the profile must halve what the rows would vary by there.
    variances = effects.spreads**2
    usual = variances * np.median(((residues + departures) / variances)[is_seen])
    # Each row's shift and scale were fitted to the current columns, which flatters them.
    residues[current] *= len(current) / max(len(current) - 2, 1)
    return np.flatnonzero(is_close & (residues <= (departures + usual) / 2))


def row_limit(histogram: np.ndarray, width: int, valid: ValidMask, rules: Rules) -> float:
    """The largest residue of a member row, given a `histogram` of the members' residues."""
    median_bin = int(np.searchsorted(np.cumsum(histogram), histogram.sum() / 2))
    typical = RESIDUE_BINS[min(median_bin, len(RESIDUE_BINS) - 1)]
    if rules.standardise:
        # Beating chance is not enough here: a loose row would choose the flat columns that suit it, and stay.
        return float(_limit(typical, 0, 1.0, rules))
    return float(_limit(typical, _chance_variance(width, valid.shape[0]) * valid.residue, valid.residue, rules))


def _limit(typical: float, by_chance: float, background: float | np.ndarray, rules: Rules) -> float | np.ndarray:
    if not rules.is_adaptive:
        return rules.budget
    return np.minimum(np.maximum(np.sqrt(typical * background), max(by_chance, RESIDUE_BINS[0])), rules.budget)


def _chance_variance(length: int, n_items: int) -> float:
    """A variance, relative to the true one, that none of `n_items` samples of this length should fall to."""
    return chdtri(length - 1, 1 - _CHANCE_MEMBERS / n_items) / length
