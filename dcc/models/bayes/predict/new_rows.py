"""New rows, where each has one cluster. The log likelihoods of a fit's views add, as they did in the fit."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from dcc._utils.errors import InputError
from dcc.matrix.batches import Batches
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import Names, listed
from dcc.models.bayes.likelihoods.features import Features
from dcc.models.bayes.posterior.result import by_features
from dcc.models.bayes.posterior.samples import Posterior
from dcc.models.bayes.predict import new_batches, newcomers, placing
from dcc.models.bayes.predict.fitted import Fitted
from dcc.models.bayes.predict.novelty.judging import are_better_alone, are_in_novel_pools
from dcc.models.bayes.predict.predictor import Predictor
from dcc.prepare.matching import matched_rows
from dcc.prepare.views import naming_faults


@dataclass(frozen=True)
class SeenView:
    """One matrix of new rows. `places` are those of its rows among all, and the `predictor` knows their batches."""

    fitted: Fitted
    matrix: Matrix
    places: np.ndarray
    predictor: Predictor
    evidence: placing.Evidence


@dataclass(frozen=True)
class NewRows:
    names: pd.Index
    views: list[SeenView]

    @classmethod
    def of(cls, given: Sequence[tuple[str, Fitted, Matrix]], batches: Any) -> "NewRows":
        """From each view's name, fit and new matrix."""
        rows, places = given[0][2].rows, [np.arange(given[0][2].shape[0])]
        if len(given) > 1:
            rows, places = matched_rows([(name, matrix) for name, _, matrix in given])
        labels, views = _batch_labels([fitted for _, fitted, _ in given], rows, batches), []
        for (name, fitted, matrix), own in zip(given, places, strict=True):
            with naming_faults(name):
                views.append(_seen(fitted, matrix, own, None if labels is None else labels[own]))
        return cls(rows.index, views)

    @property
    def memberships(self) -> np.ndarray:
        """Of the clusters of the `point_predictor`."""
        scores = self._summed([view.evidence.log_likelihoods for view in self.views], self.views)
        return _memberships(scores, self.views[0].predictor.posterior)

    @property
    def finest_memberships(self) -> np.ndarray:
        scores = self._summed([view.evidence.in_finest for view in self.views], self.views)
        return _memberships(scores, self.views[0].fitted.finest)

    def novel(self) -> np.ndarray:
        """Whether each row fits no cluster."""
        clusters = self.finest_memberships.argmax(axis=1)
        is_novel = np.zeros(len(self.names), bool)
        if plain := [view for view in self.views if not view.predictor.family.has_size_factors]:
            gains = [view.evidence.alone[:, None] - view.evidence.in_finest for view in plain]
            n_cells = self._summed([view.evidence.n_cells for view in plain], plain)
            is_novel = are_better_alone(self._summed(gains, plain).min(axis=1), n_cells)
        for view in self.views:
            # One view's measurements may be odd in a row that the others place well.
            if view.predictor.family.has_size_factors or len(self.views) == 1:
                parts = view.fitted, view.matrix, view.predictor, view.evidence, clusters[view.places]
                is_novel[view.places] |= are_in_novel_pools(*parts)
        return is_novel

    def _summed(self, tables: list[np.ndarray], views: list[SeenView]) -> np.ndarray:
        total = np.zeros((len(self.names), *tables[0].shape[1:]))
        for table, view in zip(tables, views, strict=True):
            total[view.places] += table
        return total

    def placed_table(self) -> pd.DataFrame:
        """A row that fits no cluster is as likely in any."""
        memberships = self.views[0].fitted.membership_table("rows", self.memberships, self.names)
        if (is_novel := self.novel()).any():
            warnings.warn(
                f"{is_novel.sum():,} of {len(is_novel):,} rows fit no cluster, so each cluster has the same "
                f"probability for them: {listed(self.names[is_novel])}. They may be of a new kind.",
                stacklevel=3,
            )
            memberships.loc[is_novel] = np.float32(1 / memberships.shape[1])
        return memberships


def _memberships(log_likelihoods: np.ndarray, point: Posterior) -> np.ndarray:
    prior = by_features(point.rows, Features(), np.empty((1, 0)))[0]
    return softmax(np.log(prior) + log_likelihoods, axis=1).astype(np.float32)


def _seen(fitted: Fitted, matrix: Matrix, places: np.ndarray, batches: Any) -> SeenView:
    predictor = newcomers.with_batches(fitted, "rows", matrix, fitted.point_predictor("rows"), batches)
    parts = [
        placing.evidence_of(predictor, fitted.finest, block, columns, new_batches.of_block(predictor, block, columns))
        for block, columns in newcomers.blocks_to_place(fitted, "columns", matrix, predictor)
    ]
    return SeenView(fitted, matrix, places, predictor, placing.Evidence(*map(np.concatenate, zip(*parts, strict=True))))


def _batch_labels(views: list[Fitted], rows: Names, given: Any) -> np.ndarray | None:
    """One view's annotation serves the others too."""
    fitted = [effects.batches for view in views if (effects := view.result.effects) and effects.axis == "rows"]
    if given is not None and not fitted:
        raise InputError("batches= is for the entries of new rows, after a fit with row_batches=.")
    if given is None and fitted and fitted[0].heading and Batches.is_in(fitted[0].heading, rows):
        given = fitted[0].heading
    if given is None:
        return None
    batches = Batches.of(given, rows, "rows", "batches")
    return batches.names[batches.codes]
