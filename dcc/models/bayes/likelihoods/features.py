"""Side information on rows or columns: a table whose every column gets a likelihood of its own."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.matrix.names import Names, listed
from dcc.models.bayes.likelihoods.categorical import Categorical
from dcc.models.bayes.likelihoods.evidence import Evidence, Part
from dcc.models.bayes.likelihoods.family import Family
from dcc.models.bayes.likelihoods.gaussian import Gaussian
from dcc.models.bayes.likelihoods.value_summary import MAX_CLASSES
from dcc.storage.records import record


@record("Feature")
class Feature:
    """`levels` are the texts of a categorical feature's classes."""

    name: str
    family: Family
    levels: tuple[str, ...] | None = None

    def encode(self, column: pd.Series) -> np.ndarray:
        """A level that the fit never saw counts as a gap."""
        if self.levels is not None:
            codes = pd.Index(self.levels).get_indexer(_texts(column))
            return np.where(codes >= 0, codes, np.nan)
        try:
            values = column.to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError):
            raise InputError(f"The feature {self.name!r} must be numeric, as it was in the fit.") from None
        if np.isinf(values).any():
            raise InputError(f"The feature {self.name!r} has an infinite value. Replace it with NaN.")
        return self.family.encode(values)


@record("Features")
class Features:
    """Turns a table into statistics, laid end to end."""

    each: tuple[Feature, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Features":
        found = [_feature(str(name), column) for name, column in table.items()]
        notes = tuple(
            f"The feature {str(name)!r} has over {MAX_CLASSES} levels and is ignored. Group them."
            for (name, column), feature in zip(table.items(), found, strict=True)
            if feature is None and column.nunique() > MAX_CLASSES
        )
        return cls(tuple(filter(None, found)), notes)

    def encode(self, table: pd.DataFrame) -> np.ndarray:
        table = table.rename(columns=str)
        if lacking := [feature.name for feature in self.each if feature.name not in table]:
            raise InputError(f"The features lack {listed(lacking)}. Add each, with NaN where it is unknown.")
        columns = [feature.encode(table[feature.name]) for feature in self.each]
        return np.array(columns, np.float32).reshape(len(self.each), len(table)).T

    def statistics(self, encoded: np.ndarray) -> np.ndarray:
        parts = [
            feature.family.observed_statistics(column) for feature, column in zip(self.each, encoded.T, strict=True)
        ]
        return np.hstack([np.empty((len(encoded), 0)), *parts])

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(tuple(Part(feature.family, 1) for feature in self.each))


@record("Side")
class Side:
    """One axis's features: encoded in the matrix's order, and for the names that the matrix lacks."""

    features: Features
    encoded: np.ndarray
    other_names: Names
    other_encoded: np.ndarray

    def take(self, items: np.ndarray) -> "Side":
        return replace(self, encoded=self.encoded[items])


def join_features(table: Any, names: Names, option: str) -> Side:
    if table is None:
        return Side(Features(), np.empty((names.size, 0), np.float32), Names(0), np.empty((0, 0), np.float32))
    table = checked_table(table, option)
    is_known = table.index.isin(names.index)
    if not is_known.any():
        raise InputError(
            f"{option} is joined by its index ({listed(table.index, 3)}), which matches none of the matrix's "
            f"names ({listed(names.index, 3)}). Use set_index, and the same type for both."
        )
    features = Features.of(table[is_known])
    encoded = np.vstack([features.encode(table), np.full(len(features.each), np.nan, np.float32)])
    positions = table.index.get_indexer(names.index)
    return Side(features, encoded[positions], Names.of(table.index[~is_known]), encoded[:-1][~is_known])


def checked_table(table: Any, option: str) -> pd.DataFrame:
    if isinstance(table, pd.Series):
        table = table.to_frame()
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{option} must be a DataFrame indexed by name, not {type(table).__name__}.")
    for labels in (table.index, table.columns):
        if labels.has_duplicates:
            raise InputError(f"{option} has {listed(labels[labels.duplicated()])} more than once.")
    return table.set_axis(Names.of(table.index).index)


def _texts(column: pd.Series) -> pd.Series:
    # A gap turns 1 into 1.0, and True into either; they must stay the same level.
    return column.astype(object).map(
        lambda value: f"{value:.15g}" if isinstance(value, int | float | np.number | np.bool_) else str(value), "ignore"
    )


def _feature(name: str, column: pd.Series) -> Feature | None:
    present = column.dropna().infer_objects()
    # Shrunk towards the whole table, or many weak features would cluster items against their entries.
    strength = float(np.clip(len(present) / 30, 1, 50))
    if present.dtype.kind in "iuf" and present.nunique() > 2:
        values = present.to_numpy(np.float64)
        values = values[np.isfinite(values)]
        return Feature(name, Gaussian(values.mean(), values.std() or 1.0, strength / 30, strength / 3, strength / 3))
    counts = _texts(present).value_counts().sort_index()
    if not 1 < len(counts) <= MAX_CLASSES:
        return None
    prior = 0.5 + strength * counts.to_numpy() / len(present)
    return Feature(name, Categorical(np.arange(float(len(counts))), prior), tuple(counts.index))
