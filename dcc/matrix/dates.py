"""The month or the season of items that are named or annotated by dates."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dcc.matrix.names import Names

DATE_PARTS = ("month", "season")
_SEASONS = ("DJF", "MAM", "JJA", "SON")


def date_part(items: Names, part: str) -> pd.Series | None:
    """Of the first dates that the items have. Seasons are named as in xarray."""
    for candidate in _candidates(items):
        # As text, since a climate model's calendar may have a 30 February.
        months = pd.Series(candidate).astype(str).str.extract(r"^\d{4}-(0[1-9]|1[0-2])\b", expand=False)
        if months.notna().all():
            numbers = months.astype(int)
            return numbers if part == "month" else pd.Series(pd.Categorical.from_codes(numbers % 12 // 3, _SEASONS))
    return None


def _candidates(items: Names) -> Iterator[Any]:
    yield items.index
    if items.stacked_index:
        index = items.stacked_index.loaded()
        # A dimension's own dates come before others, such as when a forecast was made.
        ordered = sorted(index.per_item(decodes=True), key=lambda item: item[0] not in index.dims)
        yield from (values for _, values in ordered)
    yield from (np.asarray(annotation.values[:]) for annotation in items.annotations)
