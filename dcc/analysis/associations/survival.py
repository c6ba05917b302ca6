"""Times to an event that not everyone has had yet."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from dcc._utils.errors import InputError
from dcc.analysis.associations.by_item import table_of
from dcc.analysis.associations.by_sample import Composition
from dcc.analysis.associations.samples import Samples
from dcc.matrix.names import known_values, listed, spelled

_ENDPOINTS = {"os", "pfs", "dfs", "rfs", "efs", "dss", "pfi", "dfi", "dmfs", "surv", "survival"}
_TIMES = _ENDPOINTS | {"time", "futime", "days", "weeks", "months", "years", "duration", "tenure", "follow", "followup"}
_EVENT = re.compile(
    r"stat(us|e)?$|event|cens|dea[dt]|died|deceased|alive|living|survived|free|vital|relaps|recur|progress|churn"
)
_REVERSED = r"cens|alive|living|survived|survivor|free|retained|active"
_HAS_HAPPENED = dict.fromkeys(("1", "true", "yes", "event", "dead", "death", "died", "deceased"), True)
_HAS_HAPPENED |= dict.fromkeys(("0", "false", "no", "censored", "alive", "living"), False)


@dataclass(frozen=True)
class Survival:
    """Per item. Without an event, the time is that for which it was followed."""

    times: np.ndarray
    has_event: np.ndarray

    @classmethod
    def of(cls, table: pd.DataFrame, headings: Any) -> "Survival":
        """The time is NaN where either is unknown."""
        if not isinstance(headings, tuple | list) or len(headings) != 2:
            raise InputError("survival= takes two headings, as in survival=('time', 'event').")
        if unknown := [heading for heading in headings if heading not in table]:
            raise InputError(f"The annotations have no {listed(unknown)}. They have {listed(table.columns, 20)}.")
        times, events = _times(table[headings[0]]), _events(table[headings[1]])
        if not (has_event := (events == 1) & ~np.isnan(times)).any():
            raise InputError(f"{headings[1]!r} marks no event that has a time, so there is nothing to compare.")
        return cls(np.where(np.isnan(events), np.nan, times), has_event)

    def __getitem__(self, items: np.ndarray) -> "Survival":
        return Survival(self.times[items], self.has_event[items])

    @property
    def outcomes(self) -> pd.Series:
        """One number for each time and event."""
        return pd.Series(np.where(self.has_event, self.times, -1 - self.times))

    @property
    def censored(self) -> Any:
        return stats.CensoredData.right_censored(self.times, ~self.has_event)

    @property
    def curve(self) -> Any:
        """Kaplan and Meier's."""
        return stats.ecdf(self.censored).sf


def _times(column: pd.Series) -> np.ndarray:
    column = known_values(column / pd.Timedelta(days=1) if column.dtype.kind == "m" else column)
    times = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if (is_wrong := column.notna().to_numpy() & ~((times >= 0) & np.isfinite(times))).any():
        raise InputError(
            f"{column.name!r} must be a length of time from 0 up, but has {listed(column[is_wrong].unique())}. "
            "Take the start from any dates, and leave unknown times empty."
        )
    return times


def _events(column: pd.Series) -> np.ndarray:
    """1, 0 or NaN. cBioPortal writes "1:DECEASED"."""
    words = spelled(column).str.strip().str.lower().str.replace(r"^([01])(:.*|\.0)", r"\1", regex=True)
    known = words[words != ""].unique()
    # In a column such as "censored" or "survived", 1 may well mean that there was no event.
    is_reversible = re.search(_REVERSED, str(column.name).lower()) and known.isin(["1", "true", "yes"]).any()
    if is_reversible or not known.isin(_HAS_HAPPENED).all():
        raise InputError(
            f"Cannot tell which of {listed(known)} in {column.name!r} is the event. "
            "Add a column 'event' that is 1 where it happened, and 0 where the time is censored."
        )
    return words.map(_HAS_HAPPENED).to_numpy(np.float64, na_value=np.nan)


def censored_times(table: pd.DataFrame) -> dict[Any, Any]:
    """The headings that look like times to an event, each with the likeliest heading of that event."""
    words = {heading: _words(heading) for heading in table}
    events = [
        heading
        for heading, column in table.items()
        if (any(map(_EVENT.search, words[heading])) or words[heading] & _ENDPOINTS)
        and known_values(column).nunique() <= 3
    ]
    return {
        heading: max(events, key=lambda event: len(words[event] & words[heading]))
        for heading, column in table.items()
        if events and heading not in events and column.dtype.kind in "iufm"
        if words[heading] & _TIMES and not words[heading] & {"age", "birth"}
    }


def _words(heading: Any) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", str(heading))}


def arms_of(indicators: Any, survival: Survival, samples: Samples | None) -> Iterator[tuple[Survival, Survival]]:
    """For each group, its members and the others. Of samples, those with more of it than the median, and the others."""
    is_known = ~np.isnan(survival.times) & (True if samples is None else samples.codes >= 0)
    if samples and samples.value_of_each(pd.factorize(survival.outcomes)[0]) is None:
        raise InputError(f"The survival times differ within a {samples.heading}. Leave out samples=.")
    survival, shares = survival[is_known], indicators[:, is_known]
    if samples:
        composition = Composition.of(shares, samples.codes[is_known])
        survival, shares = survival[composition.firsts], composition.shares
    for group in range(shares.shape[0]):
        own = shares[[group]].toarray()[0]
        is_inside = own > (np.median(own) if samples and np.median(own) < 1 else 1 - 1e-9)
        yield survival[is_inside], survival[~is_inside]


def log_rank_tests(arms: Iterator[tuple[Survival, Survival]]) -> pd.DataFrame:
    figures, n_units = np.full((0, 4), np.nan), 0
    for inside, outside in arms:
        figures, n_units = np.vstack([figures, compared(inside, outside)]), len(inside.times) + len(outside.times)
    return table_of("log-rank", [""], *figures.T).assign(n_units=n_units)


def compared(inside: Survival, outside: Survival) -> list[float]:
    """The two median times, the chance of outliving the other side less the reverse, and the p-value."""
    if not len(inside.times) or not len(outside.times):
        return [np.nan] * 4
    # There is no variance if one side has left before the first event.
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = stats.logrank(inside.censored, outside.censored).pvalue
    ours, theirs = inside.curve, outside.curve
    end = min(ours.quantiles[-1], theirs.quantiles[-1])
    return [_median(ours), _median(theirs), _outliving(ours, theirs, end) - _outliving(theirs, ours, end), p_value]


def _median(curve: Any) -> float:
    """Infinite if over half are without an event at the end."""
    return np.append(curve.quantiles[curve.probabilities <= 0.5 + 1e-12], np.inf)[0]


def _outliving(curve: Any, other: Any, end: float) -> float:
    drops = -np.diff(other.probabilities, prepend=1)
    return (drops * curve.evaluate(other.quantiles))[other.quantiles <= end].sum()
