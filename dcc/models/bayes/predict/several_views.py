"""Placing new rows by any of a fit's views. Their log likelihoods add, as they did in the fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from dcc._utils.errors import InputError
from dcc.matrix.batches import Batches
from dcc.matrix.names import Names
from dcc.models.bayes.predict import new_batches, newcomers, placing
from dcc.models.bayes.predict.fitted import Fitted
from dcc.prepare.matching import matched_rows
from dcc.prepare.views import naming_faults


def placed_by_views(given: Sequence[tuple[str, Fitted, Any]], batches: Any) -> tuple[pd.Index, np.ndarray]:
    """From each view's name, fit and new data: the rows' names, and their memberships of the finest clusters."""
    matrices = []
    for name, fitted, X in given:
        with naming_faults(name):
            matrices.append(newcomers.with_fitted_columns(fitted, X))
    rows, places = matched_rows([(name, matrix) for (name, *_), matrix in zip(given, matrices, strict=True)])
    labels = _batch_labels([fitted for _, fitted, _ in given], rows, batches)
    scores = np.tile(np.log(given[0][1].point_predictor("rows").posterior.rows.prior[0]), (rows.size, 1))
    for (name, fitted, _), matrix, own in zip(given, matrices, places, strict=True):
        with naming_faults(name):
            predictor = fitted.point_predictor("rows")
            predictor = newcomers.with_batches(
                fitted, "rows", matrix, predictor, None if labels is None else labels[own]
            )
            for block, columns in newcomers.blocks_to_place(fitted, "columns", matrix, predictor):
                evidence = placing.evidence_of(
                    predictor, block, columns, new_batches.of_block(predictor, block, columns)
                )
                scores[own[block.start : block.start + block.shape[0]]] += evidence[:, 0]
    return rows.index, softmax(scores, axis=1).astype(np.float32)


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
