"""The likelihood of data that was made in batches."""

from dataclasses import replace

import numpy as np

from dcc._utils.errors import InputError
from dcc.models.batches.effects import residual_moments
from dcc.models.bayes.likelihoods.family import Family
from dcc.models.bayes.likelihoods.gaussian import Gaussian
from dcc.models.bayes.likelihoods.poisson import Poisson
from dcc.models.bayes.likelihoods.sparse_binary import DenseBinary
from dcc.models.bayes.likelihoods.units import Units
from dcc.models.bayes.likelihoods.value_summary import ValueSummary
from dcc.results.batch_effects import BatchEffects


def family_for_batches(family: Family, values: ValueSummary, asked: str) -> Family:
    """An effect moves a mean, which categories do not have."""
    if isinstance(family, Gaussian | Poisson):
        return family
    if family.name == "bernoulli":
        return DenseBinary.for_data(values, family.name)
    if asked != "auto":
        raise InputError(f"Batches do not apply to likelihood={asked!r}. Use 'gaussian', 'poisson' or 'bernoulli'.")
    return Gaussian.for_data(values, "gaussian")


def within_batches(moments: np.ndarray) -> np.ndarray:
    """Each column's moments, from those by batch, as if all batches had its mean."""
    counts, totals, squares = moments.sum(axis=1)
    between = (moments[1] ** 2 / np.maximum(moments[0], 1)).sum(axis=0) - totals**2 / np.maximum(counts, 1)
    return np.array([counts, totals, squares - between])


def for_residuals(
    effects: BatchEffects, moments: np.ndarray, units: Units | None, is_counted: np.ndarray | slice
) -> tuple[tuple[float, float], BatchEffects]:
    """The mean and the deviation of what added effects leave in some items across, and the effects in the `units`."""
    units = units or Units(np.zeros(1), np.ones(1))
    left = residual_moments(effects, moments).sum(axis=1)
    counts, totals, squares = (left / units.scales ** np.arange(3)[:, None])[:, is_counted].sum(axis=1)
    table, usual = ((own - units.centres) / units.scales for own in (effects.table, effects.usual))
    deviation = float(np.sqrt(max(squares / counts - (totals / counts) ** 2, 0))) or 1.0
    return (float(totals / counts), deviation), replace(effects, table=table, usual=usual)


def in_own_units(effects: BatchEffects | None, units: Units | None) -> tuple[BatchEffects | None, Units | None]:
    """As a fit keeps them: the effects come off the raw values, and take the columns' centres with them."""
    if effects is None or units is None or effects.is_neutral:
        return effects, units
    table, usual = (units.centres + units.scales * own for own in (effects.table, effects.usual))
    return replace(effects, table=table, usual=usual), replace(units, centres=np.zeros_like(units.centres))
