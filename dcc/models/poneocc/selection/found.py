"""Co-clusters of either kind, and one ranked list of them."""

from dataclasses import dataclass

import numpy as np

from dcc.models.poneocc.selection.similarity import are_alike, correlations, distinct

# Co-clusters whose members' means correlate more than this are cuts through one signal.
_SAME_SIGNAL = 0.95


@dataclass(frozen=True)
class Found:
    """`columns` are numbered within the valid ones.

    `row_stability` is a member row's mean chance of belonging again, were its noise drawn afresh.
    `sharpness` is how much the members' mean is like a step, up to 1; a profile has 0.
    `gain` is the log likelihood that it adds to a typical member. `pattern` is the members' mean over all columns.
    """

    kind: str
    rows: np.ndarray
    signs: np.ndarray
    columns: np.ndarray
    profile: np.ndarray
    score: float
    coherence: float
    effect_size: float
    log_p_value: float
    row_stability: float
    sharpness: float
    gain: float
    pattern: np.ndarray

    @property
    def merit(self) -> float:
        """By sharpness alone, subtypes would crowd out graded modules, and by gain alone the reverse."""
        return (self.sharpness + 0.5) * self.gain * float(np.log1p(len(self.rows)))


def ranked(profiles: list[Found], levels: list[Found]) -> list[Found]:
    """Best first. A profile's high columns pass for a level, and a level's edge for a profile: such are dropped."""
    kept = [level for level in levels if not _is_piece(level, profiles)]
    found = [profile for profile in profiles if not any(_is_edge(profile, level) for level in kept)] + kept
    found = sorted(found, key=lambda found: -found.merit)
    if not found:
        return []
    is_alike = are_alike(np.array([one.pattern for one in found]), _SAME_SIGNAL)
    return [found[number] for number in distinct(is_alike, range(len(found)))]


def _is_piece(level: Found, profiles: list[Found]) -> bool:
    """Whether most of its rows are in profiles that fit them better, and that hold most of their pattern."""
    covered, gains = np.zeros((2, len(level.rows)))
    for profile in profiles:
        is_shared = np.isin(level.rows, profile.rows)
        covered += is_shared * np.sum(level.pattern[profile.columns] ** 2) / np.sum(level.pattern**2)
        gains += is_shared * profile.gain
    return bool(np.mean((covered > 0.5) & (gains > level.gain)) > 0.5)


def _is_edge(profile: Found, level: Found) -> bool:
    """Whether most of its rows are in a level that fits them better, and whose step is most of the profile."""
    if level.gain <= profile.gain or np.isin(profile.rows, level.rows).mean() <= 0.5:
        return False
    step = np.isin(profile.columns, level.columns)
    return bool(correlations(np.array([step, profile.profile]))[0, 1] ** 2 > 0.5)
