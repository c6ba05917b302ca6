"""The base results that `Ensemble.from_results` accepts, checked against each other."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc.matrix.names import Names
from dcc.models.bayes.ensemble.votes import Votes
from dcc.models.bayes.estimator import Bayesian
from dcc.models.bayes.posterior.clustering import grid_regions
from dcc.models.loading import load
from dcc.results.partition import Partition
from dcc.storage.location import Location

_MOST_LABELS = 1000


@dataclass(frozen=True)
class Bases:
    """`fits` is empty unless every result is a dcc fit whose samples can be pooled."""

    votes: tuple[Votes, ...]
    names: tuple[Names, ...]
    fits: list[Bayesian]
    inputs: tuple[Location, ...]
    regions: tuple[np.ndarray, ...] | None


def read_bases(results: Any) -> Bases:
    if isinstance(results, str | os.PathLike) or not hasattr(results, "__iter__") or len(results := list(results)) < 2:
        raise InputError("An ensemble needs a list of at least two results.")
    loaded = [load(result) if isinstance(result, str | os.PathLike) else result for result in results]
    fits = [result for result in loaded if isinstance(result, Bayesian)]
    rows, columns = zip(*map(_labels, loaded), strict=True)
    names = _common_names(rows, "rows"), _common_names(columns, "columns")
    digests = [fit._fit.digest for fit in fits if fit._fit.digest]
    if not all(digests[0].matches(digest) for digest in digests):
        raise InputError("These fits are of different matrices: their shapes agree, but their values do not.")
    inputs = tuple(location for fit in fits for location in fit._fit.provenance.locations)
    votes = as_votes(rows), as_votes(columns)
    regions = nested_blocks(votes, [result._partition if isinstance(result, Bayesian) else None for result in loaded])
    can_pool = len(fits) == len(loaded) and len({fit._fit.result.counts is None for fit in fits}) == 1
    return Bases(votes, names, fits if can_pool else [], inputs, regions)


def nested_blocks(votes: Sequence[Votes], partitions: Sequence[Partition | None]) -> tuple[np.ndarray, ...] | None:
    """For each fit, the block of each pair of its votes. None if all are grids, as those without a partition are."""
    found = []
    for fit, partition in enumerate(partitions):
        if partition is None or partition.regions is None:
            found.append(grid_regions([axis.labels[:, fit].max() + 1 for axis in votes]))
        else:
            occupied = partition.regions[np.ix_(partition.rows.sizes > 0, partition.columns.sizes > 0)]
            found.append(np.unique(occupied, return_inverse=True)[1].reshape(occupied.shape))
    return tuple(found) if any(blocks.max() + 1 < blocks.size for blocks in found) else None


def as_votes(labelings: Any) -> Votes:
    """Labels may be anything hashable. A negative number or a gap means no cluster."""
    numbered = []
    for labels in map(pd.Series, labelings):
        codes, distinct = pd.factorize(
            labels.mask(labels < 0) if labels.dtype.kind in "if" else labels, sort=labels.dtype.kind in "iuf"
        )
        if not 1 <= len(distinct) <= _MOST_LABELS:
            raise InputError(f"A base labeling has {len(distinct):,} clusters; from 1 to {_MOST_LABELS:,} are allowed.")
        numbered.append(codes.astype(np.int16))
    return Votes(np.column_stack(numbered))


def _labels(result: Any) -> tuple[Any, Any]:
    if isinstance(result, Bayesian):
        return pd.Series(result.row_labels_, result.row_names_), pd.Series(result.column_labels_, result.column_names_)
    if hasattr(result, "row_labels_") and hasattr(result, "column_labels_"):
        return result.row_labels_, result.column_labels_
    if isinstance(result, tuple | list) and len(result) == 2 and all(np.ndim(labels) == 1 for labels in result):
        return result[0], result[1]
    raise InputError(
        f"A {type(result).__name__} has no single label per row and column. Pass fitted LDCC, NBCC or Mondrian "
        "models, their paths, or pairs of (row labels, column labels)."
    )


def _common_names(labelings: tuple[Any, ...], axis: str) -> Names:
    sizes = sorted({len(labels) for labels in labelings})
    if len(sizes) > 1:
        raise InputError(f"These results are of different matrices: they have {sizes[0]:,} and {sizes[-1]:,} {axis}.")
    numbered = [
        labels.index for labels in labelings if isinstance(labels, pd.Series) and labels.index.dtype.kind in "iu"
    ]
    found = (Names.of(labels.index) for labels in labelings if isinstance(labels, pd.Series))
    named = [names for names in found if names.labels is not None]
    groups = numbered, [names.index for names in named]
    if not all(index.equals(group[0]) for group in groups for index in group):
        raise InputError(f"These results are of different matrices: their {axis} differ in name or in order.")
    return named[0] if named else Names(sizes[0])
