"""What sells now, against what has always sold. Tastes come from the whole log, and the season from its end."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from dcc._utils.errors import InputError
from dcc.matrix.lines import Lines
from dcc.models.bayes.posterior.result import Trend

# Lines are counted in periods, whose ages are these shares of the log's span.
_EDGES = np.append(0, 2.0 ** np.arange(-12, 0.1, 1 / 8))
_HALF_LIVES = 2.0 ** np.arange(-7, 0)
# The share of the lines on which half-lives are judged.
_LATEST = 0.05
# So many lines at the usual rate are added to each column, so that a rare one does not rise by one sale.
_PRIOR_LINES = 5
# In nats a line, and in standard errors.
_LEAST_GAIN, _LEAST_ERRORS = 0.01, 3
_STRAYS = 0.02
_SAMPLED_LINES = 100_000


def is_off(given: Any) -> bool:
    """The command gives text."""
    return str(given).lower() == "false"


def check_half_life(given: Any) -> None:
    if given is not None and not is_off(given) and not _length_of(given)[0] > 0:
        raise InputError(f"half_life must be a duration such as '30D', a positive number, or False, not {given!r}.")


def _length_of(given: Any) -> tuple[float, bool]:
    """And whether it is in seconds."""
    if not np.isnan(number := pd.to_numeric(str(given), errors="coerce")):
        return float(number), False
    return pd.to_timedelta(str(given), errors="coerce").total_seconds(), True


def half_life_of(given: Any, lines: Lines | None) -> float:
    """In the unit of the log's times."""
    if lines is None:
        raise InputError("half_life needs a log with times. Name their column with dcc.open(log, time=) (--time).")
    length, is_in_seconds = _length_of(given)
    if is_in_seconds != lines.are_dates:
        wanted = "a duration, such as '30D'" if lines.are_dates else "a number"
        raise InputError(f"The times in {lines.heading!r} need half_life as {wanted}, and not {given!r}.")
    return length


def trend_of(lines: Lines, n_columns: int, half_life: float | None) -> Trend | None:
    """Without a `half_life`, with the one that best foresees the latest lines, if any does better than none."""
    step = max(len(lines.times) // _SAMPLED_LINES, 1)
    sample = np.concatenate([times[::step] for *_, times in lines.parts()])
    if not len(sample := sample[np.isfinite(sample)]):
        return None
    # Placeholders, such as 1970 or 2099, lie further from the bulk of the times than that is long.
    low, high = np.quantile(sample, [_STRAYS, 1 - _STRAYS], method="nearest")
    earliest, latest = 2 * low - high, 2 * high - low
    sample = sample[(sample >= earliest) & (sample <= latest)]
    first, last = sample.min(), sample.max()
    if first == last:
        return None
    counts: Any = 0
    for _, columns, values, times in lines.parts():
        is_choice = (values > 0) & (times <= latest)
        periods = np.searchsorted(_EDGES[1:-1], (last - times[is_choice]) / (last - first))
        cells = np.ones(len(periods)), (columns[is_choice], periods)
        counts = counts + scipy.sparse.csc_array(cells, (n_columns, len(_EDGES) - 1))
    ages = (_EDGES[:-1] + _EDGES[1:]) / 2
    share = _best_half_life(counts, ages) if half_life is None else half_life / (last - first)
    if share is None or not counts.nnz:
        return None
    return Trend(_factors(counts, ages, share).astype(np.float32), float(share * (last - first)), lines.are_dates)


def _factors(counts: Any, ages: np.ndarray, half_life: float) -> np.ndarray:
    ages = np.maximum(ages - ages[counts.sum(axis=0) > 0].min(), 0)
    totals, recent = counts.sum(axis=1), counts @ 0.5 ** (ages / half_life)
    return (recent * totals.sum() / recent.sum() + _PRIOR_LINES) / (totals + _PRIOR_LINES)


def _best_half_life(counts: Any, ages: np.ndarray) -> float | None:
    n_periods = int(np.searchsorted(counts.sum(axis=0).cumsum(), _LATEST * counts.sum())) + 1
    latest, earlier = counts[:, :n_periods].sum(axis=1), counts[:, n_periods:]
    if not earlier.nnz:
        return None
    usual = (totals := earlier.sum(axis=1) + 0.5) / totals.sum()
    factors = np.array([_factors(earlier, ages[n_periods:], own) for own in _HALF_LIVES])
    gains = np.log(factors / (factors @ usual)[:, None])
    best = np.argmax(means := gains @ latest / latest.sum())
    error = np.sqrt((gains[best] - means[best]) ** 2 @ latest) / latest.sum()
    return float(_HALF_LIVES[best]) if means[best] > max(_LEAST_GAIN, _LEAST_ERRORS * error) else None
