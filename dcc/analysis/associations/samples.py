"""The unit that was replicated: as the user names it, or as the annotations show it."""

import re
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dcc.analysis.associations.by_sample import FEWEST_SAMPLES
from dcc.matrix.batches import item_labels
from dcc.matrix.names import counted, known_values, listed, spelled
from dcc.results.result import Result

_UNIT = re.compile(r"donor|patient|subject|individual|participant|mouse|animal|sample|replicate|batch|plate", re.I)
# A finer class is no replicate of a coarser one.
_CLASS = re.compile(r"(?<!geno)type|^label|class|cluster|leiden|louvain|lineage|stage|grade|annot", re.I)
# That an annotation is constant within another by chance alone.
_LARGEST_CHANCE = 1e-3
# Of the items that do not have the commonest value.
_MOST_STRAYS = 0.02
_FIRST_ITEMS = 5000


@dataclass(frozen=True)
class Samples:
    """Item `i` is in the sample `names[codes[i]]`, or with -1 in none. `is_unit` where more than nesting says so."""

    heading: Any
    codes: np.ndarray
    names: pd.Index
    is_unit: bool

    @classmethod
    def of(cls, heading: Any, column: pd.Series) -> "Samples":
        codes, names = pd.factorize(known_values(column), sort=True)
        return cls(heading, codes, pd.Index(names), bool(_UNIT.search(str(heading))))

    def value_of_each(self, values: np.ndarray) -> np.ndarray | None:
        """From the codes of the items' values, if each sample has only one. Samples without any are left out."""
        is_known, found = (values >= 0) & (self.codes >= 0), np.full(len(self.names), -1)
        found[self.codes[is_known]] = values[is_known]
        return None if self.strays(values, found).any() else found[found >= 0]

    def usual_values(self, values: np.ndarray) -> np.ndarray:
        """For each sample, the code that most of its items have, if more than half do. -1 if it has none."""
        is_known, found = (values >= 0) & (self.codes >= 0), np.full(len(self.names), -1)
        medians = pd.Series(values[is_known]).groupby(self.codes[is_known]).median()
        found[medians.index] = medians
        return found

    def strays(self, values: np.ndarray, usual: np.ndarray) -> np.ndarray:
        return (values >= 0) & (self.codes >= 0) & (usual[self.codes] != values)


def is_whole(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and bool((column.dropna() % 1 == 0).all())


def stated_samples(given: Any, table: pd.DataFrame, result: Result, axis: str) -> Samples:
    """From a heading of `table` or of the fit's own annotations, a Series by name, or a label for each item."""
    items, heading = result.names(axis), given if isinstance(given, str) else getattr(given, "name", None) or "sample"
    is_in_table = isinstance(given, str) and given in table
    samples = Samples.of(heading, table[given] if is_in_table else item_labels(given, items, axis, "samples"))
    if (is_unknown := samples.codes < 0).any():
        unknown = f"{counted(is_unknown.sum(), axis[:-1])} of no {heading}"
        warnings.warn(f"Left out {unknown}: {listed(items.index[is_unknown])}.", stacklevel=4)
    return samples


def fitted_samples(result: Result, axis: str) -> Samples | None:
    if (batches := result.batches) is None or batches.axis != axis:
        return None
    return Samples(batches.heading or "batch", batches.codes, pd.Index(batches.names), is_unit=True)


def _possible_samples(table: pd.DataFrame, result: Result, axis: str) -> list[Samples]:
    """The fit's batches, and every annotation that groups the items. The likeliest first, and then the coarsest."""
    own = result.names(axis).table()
    columns = [*table.items(), *own.drop(columns=table.columns, errors="ignore").items()]
    found = [Samples.of(heading, column) for heading, column in columns if column.dtype.kind == "O" or is_whole(column)]
    if batches := fitted_samples(result, axis):
        is_same = [_has_labels_of(samples, batches) for samples in found]
        found = [replace(one, is_unit=one.is_unit or same) for one, same in zip(found, is_same, strict=True)]
        found += [] if any(is_same) else [batches]
    found = [samples for samples in found if samples.is_unit or not _CLASS.search(str(samples.heading))]
    return sorted(found, key=lambda samples: (not samples.is_unit, len(samples.names)))


def _has_labels_of(samples: Samples, batches: Samples) -> bool:
    places = batches.names.get_indexer(spelled(samples.names))
    return np.array_equal(np.append(places, -1)[samples.codes], batches.codes)


@dataclass(frozen=True)
class Replication:
    """The samples that the user has `stated`, or else those that are `possible`."""

    stated: Samples | None
    possible: list[Samples]

    @classmethod
    def of(cls, given: Any, table: pd.DataFrame, result: Result, axis: str) -> "Replication":
        if given is None or given is False:
            return cls(None, _possible_samples(table, result, axis) if given is None else [])
        return cls(stated_samples(given, table, result, axis), [])

    def samples_of(self, heading: Any, column: pd.Series) -> Samples | None:
        """Of those within which the annotation is constant, the first that has replicates enough for a test."""
        values, is_number = pd.factorize(column)[0], column.dtype.kind in "iuf" and column.nunique() > 2
        is_unit = any(samples.is_unit for samples in self.possible if samples.heading == heading)
        untestable = None
        for samples in self.possible:
            each = None if samples.heading == heading else samples.value_of_each(without_strays(values, samples))
            if each is None or not _is_beyond_chance(values, samples, len(each)):
                continue
            n_replicates = np.bincount(each)
            # One value a sample is an age or the like, a trial without replicates, or the samples' other name.
            if n_replicates.max() == 1 and (is_unit or not (samples.is_unit or is_number)):
                continue
            if len(each) >= 2 * FEWEST_SAMPLES if is_number else (n_replicates >= FEWEST_SAMPLES).sum() > 1:
                return samples
            untestable = untestable or samples
        return self.stated or untestable


def without_strays(values: np.ndarray, samples: Samples) -> np.ndarray:
    """With -1 for the few items whose value is not their sample's, as mislabelled cells are. Any more are kept."""
    # Most annotations vary within samples from the first items on.
    for end in _FIRST_ITEMS, len(values):
        part = replace(samples, codes=samples.codes[:end])
        is_stray = part.strays(values[:end], part.usual_values(values[:end]))
        n_unusual = np.sum(values[:end] >= 0) - np.bincount(values[:end] + 1)[1:].max(initial=0)
        if is_stray.sum() > _MOST_STRAYS * (n_unusual if end >= len(values) else end):
            return values
    return np.where(is_stray, -1, values)


def _is_beyond_chance(values: np.ndarray, samples: Samples, n_samples: int) -> bool:
    """And whether most of the items that have a value are in a sample."""
    known = values[(values >= 0) & (samples.codes >= 0)]
    if 2 * len(known) <= (values >= 0).sum():
        return False
    chance_of_equal = np.sum((np.bincount(known) / len(known)) ** 2)
    return bool(chance_of_equal ** (len(known) - n_samples) < _LARGEST_CHANCE)
