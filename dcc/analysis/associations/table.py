"""`dcc.associate`: which test each annotation gets, and the table of them all."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.validation import check_choice, check_number
from dcc.analysis.associations.by_item import FIGURES, by_rank, by_value
from dcc.analysis.associations.by_sample import (
    FEWEST_SAMPLES,
    Composition,
    between_samples,
    trend_over_samples,
    within_samples,
)
from dcc.analysis.associations.samples import Replication, Samples, is_whole, without_strays
from dcc.analysis.associations.survival import Survival, arms_of, censored_times, log_rank_tests
from dcc.analysis.groups import CORRECTIONS, Groups, adjusted, aligned_annotations, annotated_axis
from dcc.matrix.names import known_values, listed
from dcc.results.accessors import result_of

_HEADINGS = ["group", "annotation", *FIGURES, "adjusted_p_value", "test", "unit", "n_units"]
# Whole numbers may be labels, if they have no more values than this or than the root of the number of replicates.
_MOST_LABELS = 50


def associate(
    model: Any,
    annotations: Any = None,
    axis: str | None = None,
    *,
    samples: Any = None,
    survival: tuple[str, str] | None = None,
    correction: str = "bonferroni",
    level: float = 0.05,
) -> pd.DataFrame:
    """The annotations in which a cluster's items, or a co-cluster's, differ from the other items of `axis`.

    Parameters
    ----------
    model : a fitted model
    annotations : DataFrame or Series, optional
        Indexed by the items' names. By default, those that came with the matrix. Each category is tested against the
        others, and numbers by their ranks. Dates count as days from the first. Missing values are left out.
    axis : "rows" or "columns", optional
        Whose clusters to test; by default the axis that the annotations describe, and the rows if both have some.
    samples : str, Series, array or False, optional
        The unit that was replicated, such as the donor of each cell, given as batches are. By default an annotation
        that is constant within the fit's batches, or within another annotation, is tested across those.
        With False, every item is a replicate.
    survival : (str, str), optional
        The headings of a time, and of whether it ended in an event (1) or was censored (0), for a log-rank test.
    correction : "bonferroni" or "fdr"
        For all the tests together.
    level : float
        The largest adjusted p-value to list; 1 lists all.

    Returns
    -------
    DataFrame
        The most significant first. `inside` and `outside` are the shares that have the `value`, for numbers the
        means, and for survival the median times. `effect_size` runs from -1 to 1. `test` names the test, and `unit`
        and `n_units` say what its replicates were. Of two values, only the one that a cluster has more of is listed.
    """
    check_choice("correction", correction, CORRECTIONS)
    check_number("level", level, "(0, 1]", required=True)
    result = result_of(model)
    groups = Groups.of(result, axis := axis or annotated_axis(result, annotations))
    known, indicators = aligned_annotations(annotations, result.names(axis), axis), groups.indicators()
    replication, parts = Replication.of(samples, known, result, axis), []
    if survival is not None:
        times = Survival.of(known, survival)
        unit = replication.samples_of(survival[0], times.outcomes)
        tests = log_rank_tests(arms_of(indicators, times, unit))
        parts.append(tests.assign(annotation=survival[0], unit=unit.heading if unit else axis))
    for heading, column in _plain_annotations(known, survival or (), samples):
        unit = replication.samples_of(heading, column)
        if unit and not unit.is_unit and samples is None:
            warnings.warn(
                f"{heading!r} is constant within {unit.heading!r}, so each of those counts as one replicate. If they "
                "are no donors or samples, name those with samples=, or pass samples=False.",
                stacklevel=2,
            )
        labels = {"annotation": heading, "unit": unit.heading if unit else axis}
        parts += [tests.assign(**labels) for tests in _tests(indicators, column, unit) if len(tests)]
    table = (pd.concat(parts) if parts else pd.DataFrame()).reindex(columns=_HEADINGS)
    table = table.dropna(subset=["effect_size", "p_value"])
    table = table.assign(adjusted_p_value=adjusted(table["p_value"].to_numpy(float), correction))
    return groups.keyed(table[table["adjusted_p_value"] <= level].sort_values("p_value", kind="stable"))


def _plain_annotations(table: pd.DataFrame, survival: Any, samples: Any) -> Iterator[tuple[Any, pd.Series]]:
    """Those that vary, and that are neither times to an event nor the samples."""
    censored = censored_times(table)
    for heading, column in table.items():
        if heading in survival or (isinstance(samples, str) and heading == samples):
            continue
        if heading in censored:
            warnings.warn(
                f"{heading!r} looks like a time to the event in {censored[heading]!r}, so it is not tested. Pass "
                f"survival={(heading, censored[heading])} (--survival), or if it is none, pass it on its own.",
                stacklevel=3,
            )
        elif (column := known_values(column)).nunique() > 1:
            yield heading, (column - column.min()) / pd.Timedelta(days=1) if column.dtype.kind in "mM" else column


def _tests(indicators: Any, column: pd.Series, samples: Samples | None) -> Iterator[pd.DataFrame]:
    is_known, is_constant = column.notna().to_numpy(), False
    if samples:
        codes = without_strays(pd.factorize(column)[0], samples)
        if n_strays := np.sum(is_known & (codes < 0)):
            message = f"{column.name!r} differs from the rest of the {samples.heading!r} in {n_strays:,} of the items."
            warnings.warn(f"{message} They are left out.", stacklevel=3)
        is_known, is_constant = (codes >= 0) & (samples.codes >= 0), samples.value_of_each(codes) is not None
    indicators, column = indicators[:, is_known], column[is_known]
    if column.nunique() < 2:
        return
    found: Iterator[pd.DataFrame]
    if samples is None:
        found = (tests.assign(n_units=len(column)) for tests in _of_items(indicators, column))
    elif is_constant:
        found = _across_samples(Composition.of(indicators, samples.codes[is_known]), column, samples.heading)
    else:
        found = (_paired(tests, indicators, column, samples.codes[is_known]) for tests in _of_items(indicators, column))
    for tests in found:
        if len(tests) and samples and not is_constant and tests["p_value"].isna().all():
            warnings.warn(f"{column.name!r} varies within too few of {samples.heading!r} for a test.", stacklevel=3)
        # Either of two values says what the other does.
        is_twice = column.nunique() == 2
        yield tests.loc[tests["effect_size"].dropna().groupby(tests["group"]).idxmax()] if is_twice else tests


def _is_ranked(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and column.nunique() > 2


def _has_labels(column: pd.Series) -> bool:
    return not _is_ranked(column) or (is_whole(column) and column.nunique() <= min(len(column) ** 0.5, _MOST_LABELS))


def _of_items(indicators: Any, column: pd.Series) -> Iterator[pd.DataFrame]:
    if _has_labels(column):
        yield by_value(indicators, column)
    if not _is_ranked(column):
        return
    if (column == (usual := column.mode()[0])).mean() <= 0.5:
        yield by_rank(indicators, column.to_numpy(np.float64))
    elif not _has_labels(column):
        # With so many ties, the normal approximation of the rank test is far too bold.
        yield by_value(indicators, pd.Series(f"not {usual:g}", column.index).where(column != usual))


def _across_samples(composition: Composition, column: pd.Series, unit: Any) -> Iterator[pd.DataFrame]:
    column = column.iloc[composition.firsts]
    if _has_labels(column):
        yield between_samples(composition, column).assign(n_units=len(column))
    if _is_ranked(column):
        yield trend_over_samples(composition, column.to_numpy(np.float64)).assign(n_units=len(column))
    elif len(single := column[column.map(column.value_counts()).to_numpy(int) < FEWEST_SAMPLES]):
        warnings.warn(
            f"{column.name!r} is tested across each {unit!r}, and only one has {listed(single.tolist())}, so that is "
            "not tested. Name another unit with samples=, or pass samples=False if every item is a replicate.",
            stacklevel=4,
        )


def _paired(pooled: pd.DataFrame, indicators: Any, column: pd.Series, samples: np.ndarray) -> pd.DataFrame:
    """The lines of a test of items, with the effects and p-values of one within samples."""
    parts = []
    for value, lines in pooled.groupby("value", sort=False):
        if value == "":
            scores = 2 * column.groupby(samples).rank(pct=True)
        else:
            scores = column == value if (column == value).any() else column != column.mode()[0]
        parts.append(lines.assign(**within_samples(indicators, samples, scores.to_numpy(float)).set_axis(lines.index)))
    return pd.concat(parts) if parts else pooled
