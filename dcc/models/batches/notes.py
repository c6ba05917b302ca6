"""What the user should know of a fit's clusters and its batches, given or not."""

import re

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score

from dcc.engine.sample import ENOUGH_ITEMS, is_sampled
from dcc.matrix.names import AXES
from dcc.results.batch_effects import BatchEffects
from dcc.results.result import Result
from dcc.storage.records import find

_LIKE_A_BATCH = re.compile(
    r"batch|donor|patient|individual|subject|sample|plate(?!let)|platform|protocol|chemistry|study|dataset|orig.ident"
    r"|(?<![a-z])(lane|run|site|tech|technology|library|chip)(?![a-z])"
)
# Of the information in the clusters or in the batches, the share that they have in common.
_FOLLOWING, _COINCIDING = 0.3, 0.8


def batch_notes(result: Result, are_rows_blurred: bool) -> list[str]:
    if result.effects is None:
        has_batches = any(find(result.views, BatchEffects))
        return [] if has_batches else [note for axis in AXES for note in _unnamed_batch_notes(result, axis)]
    effects = result.effects
    if effects.is_neutral:
        return ["The batches differ no more than by chance, so they have no effects."]
    labels = result.labels(effects.axis)
    is_vague = labels.max() == 0 or (are_rows_blurred and effects.axis == "rows")
    # Batches of columns that have layers are those of the unfolded matrix.
    if len(labels) == len(effects.batches.codes) and (is_vague or _shared(labels, effects.batches.codes) > _COINCIDING):
        return [
            f"The {effects.axis} form no clear clusters that the batches share. If the batches coincide with the "
            "groups that you seek, the data cannot tell the two apart, and both were taken out. Try without them."
        ]
    return []


def _unnamed_batch_notes(result: Result, axis: str) -> list[str]:
    shares = {}
    for annotation in result.names(axis).annotations:
        if _LIKE_A_BATCH.search(annotation.heading.lower()):
            codes, distinct = pd.factorize(annotation.values[:])
            if 1 < len(distinct) <= len(codes) / 2:
                shares[annotation.heading] = _shared(result.labels(axis), codes)
    heading = max(shares, key=shares.__getitem__, default=None)
    if heading is None or shares[heading] <= _FOLLOWING:
        return []
    return [
        f"The {axis[:-1]} clusters follow the annotation {heading!r}. If that is a batch, whose differences should "
        f"not decide them, fit with {axis[:-1]}_batches={heading!r} (--{axis[:-1]}-batches)."
    ]


def _shared(labels: np.ndarray, codes: np.ndarray) -> float:
    is_taken = is_sampled(np.arange(len(labels)), ENOUGH_ITEMS / len(labels)) & (labels >= 0)
    if len(np.unique(labels[is_taken])) < 2:
        return 0.0
    return adjusted_mutual_info_score(codes[is_taken], labels[is_taken], average_method="min")
