"""What a fitted Bayesian model predicts with: its predictors, and its items by name."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, present
from dcc.matrix.names import AXES, listed
from dcc.models.bayes.posterior.clustering import Examples
from dcc.models.bayes.posterior.result import CountModel
from dcc.models.bayes.posterior.samples import Posterior
from dcc.models.bayes.predict.counts import CountPredictor
from dcc.models.bayes.predict.filling import Aligned
from dcc.models.bayes.predict.predictor import UNSEEN, Predictor
from dcc.models.labels import sum_by_groups
from dcc.results.fit import Fit
from dcc.results.partition import Partition
from dcc.results.result import Result


@dataclass(frozen=True)
class Fitted:
    result: Result

    @property
    def fit(self) -> Fit:
        return self.result.fit

    @property
    def ranks_choices(self) -> bool:
        """Whether the data says who chose what. `recommend` then places new rows, and gives a reason for each pick."""
        return self.result.reading is not None

    def predictor(self, posterior: Posterior | None = None) -> Predictor:
        result = self.fit.result
        if result.posterior is None:
            raise InputError("Built from labels alone, or from fits of different kinds, this model cannot predict.")
        factors = result.rows.factors[:], result.columns.factors[:]
        if trend := result.counts and result.counts.trend:
            factors = factors[0], factors[1] * np.pad(trend.factors, (0, result.columns.added.size), constant_values=1)
        effects = result.effects and result.effects.with_unseen(*map(len, factors))
        parts = result.family, posterior or result.posterior, *factors, result.weights, result.units, effects
        if result.counts is None:
            return Predictor(*parts)
        # Workers are sent the predictor.
        model = CountModel(result.counts.prior, result.counts.is_binary)
        return CountPredictor(*parts, model=model, gaps_are_zeros=self.ranks_choices)

    def point_predictor(self, axis: str) -> Predictor:
        """Of the one clustering that gave the labels of `axis`."""
        finest = self.fit.result.clustering
        is_refined = finest.level and axis in finest.level.refined_axes
        return self.predictor(present(present(finest.level).refined).point if is_refined else self.finest)

    @property
    def finest(self) -> Posterior:
        """The finest clustering, as one sample."""
        if (point := self.fit.result.clustering.point) is None:
            raise InputError("This consensus never saw the data, so it cannot place new rows or columns. Use fit.")
        return point

    def points(self, means: np.ndarray) -> np.ndarray:
        """From rows' means in the finest column clusters: coordinates that are close where the rows are alike."""
        labels, result = self.finest.columns.members[:][:, 0], self.fit.result
        sizes = np.bincount(labels, result.columns.factors[: len(labels)], means.shape[1])
        if not result.family.has_size_factors:
            return means * np.sqrt(sizes)
        return np.sqrt(means * sizes / np.maximum(np.nansum(means * sizes, axis=1, keepdims=True), 1e-30))

    @property
    def examples(self) -> Examples | None:
        """The sample of rows that the fit kept, if any."""
        hierarchy = self.fit.result.clustering.hierarchy
        return (hierarchy.examples or {}).get("rows") if hierarchy else None

    def beside_examples(self, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `points` of the examples and of new rows, without any column cluster that those lack altogether."""
        is_seen = ~np.isnan(means).all(axis=0)
        known = np.where(is_seen, present(self.examples).means[:], np.nan)
        return self.points(known)[:, is_seen], self.points(means)[:, is_seen]

    def membership_table(self, axis: str, memberships: np.ndarray, names: pd.Index) -> pd.DataFrame:
        """From those of the `point_predictor`, with a column for each reported cluster."""
        codes, titles = pd.factorize(self.result.cluster_titles(axis))
        summed = sum_by_groups(memberships, codes[self.groups(axis)], axis=1)
        return pd.DataFrame(summed, names, pd.Index(titles, name="cluster"))

    def groups(self, axis: str) -> np.ndarray:
        """The reported cluster of each of `_point_predictor`'s."""
        clustering = self.fit.result.clustering
        return clustering.level.groups[axis] if clustering.level else np.arange(clustering.along(axis).n_clusters)

    @property
    def partition(self) -> Partition:
        return cast(Partition, self.result.structure)

    @cached_property
    def labels(self) -> dict[str, np.ndarray]:
        return {axis: self.partition.along(axis).labels[:] for axis in AXES}

    @cached_property
    def occupied(self) -> dict[str, np.ndarray]:
        """By axis, whether each reported cluster has any member."""
        return {axis: self.partition.along(axis).sizes > 0 for axis in AXES}

    def positions(
        self, axis: str, asked: pd.Index, allow_unseen: bool, fate: str = "predicted as unseen"
    ) -> np.ndarray:
        positions = known_positions(self.fit, axis, asked)
        unseen = asked[positions == UNSEEN].unique()
        if len(unseen) and not allow_unseen:
            # A visitor may well choose only new items.
            may_be_new = self.ranks_choices and asked.dtype.kind == getattr(self.fit, axis).first(1).dtype.kind
            if (positions == UNSEEN).all() and not may_be_new:
                raise InputError(
                    f"None of the {axis} asked for ({listed(unseen, 3)}) is among the fitted ones "
                    f"({listed(known_names(self.fit, axis), 3)}). "
                    "Check their type. If all are new, predict and perplexity take allow_unseen=True."
                )
            warnings.warn(f"Unknown {axis} are {fate}: {listed(unseen)}.", stacklevel=4)
        return positions

    def pairs(self, rows: Any, columns: Any, by: str, allow_unseen: bool) -> tuple[np.ndarray, ...]:
        check_choice("by", by, ("name", "position"))
        asked, positions = {"rows": as_index(rows), "columns": as_index(columns)}, []
        if len({len(index) for index in asked.values()} - {1}) > 1:
            raise InputError(f"Pairs need as many rows as columns, not {len(rows)} and {len(columns)}.")
        for axis, index in asked.items():
            size = getattr(self.fit, axis).size + getattr(self.fit.result, axis).added.size
            if by == "name":
                positions.append(self.positions(axis, index, allow_unseen))
            elif len(index) and (index.dtype.kind not in "iu" or index.min() < 0 or index.max() >= size):
                raise InputError(f"Positions of {axis} must be whole numbers from 0 to {size - 1}.")
            else:
                positions.append(index.to_numpy(np.int64))
        return tuple(np.broadcast_arrays(*positions))

    def aligned(self, X: Any, allow_unseen: bool) -> Aligned:
        matrix = self.result.open_new(X)
        rows = self.positions("rows", matrix.row_names, allow_unseen)
        return Aligned(matrix, self.predictor(), rows, self.positions("columns", matrix.column_names, allow_unseen))


def known_names(fit: Fit, axis: str) -> pd.Index:
    """The fitted names, and then those of the items that were placed."""
    fitted, added = getattr(fit, axis), getattr(fit.result, axis).added
    return fitted.index.append(added.index) if added.size else fitted.index


def known_positions(fit: Fit, axis: str, asked: pd.Index) -> np.ndarray:
    """Among `known_names`, or -1. Joining the two lists would hash the long one again."""
    fitted, added = getattr(fit, axis), getattr(fit.result, axis).added
    positions = fitted.positions(asked, axis[:-1])
    if added.size:
        later = added.positions(asked, axis[:-1])
        positions = np.where(later >= 0, fitted.size + later, positions)
    return positions


def as_index(names: Any) -> pd.Index:
    if isinstance(names, set | dict) or np.ndim(names) > 1:
        raise InputError("Rows and columns must each be one name, or a flat list of names.")
    return names if isinstance(names, pd.Index) else pd.Index(names if np.ndim(names) else [names])
