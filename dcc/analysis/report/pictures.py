"""A small sample of cells for each cluster or co-cluster, all taken in one pass. The browser paints them."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np

from dcc.analysis.plots.style import evenly
from dcc.engine.statistics import single_pass
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.matrix import Matrix

MOST_ITEMS = 50
# A byte has 127 steps a side, which stand for three standard deviations, and one value for a gap.
_STEPS_PER_DEVIATION, _GAP = 127 / 3, -128


@dataclass(frozen=True)
class Picture:
    """Each of the `lines` is drawn across `members` and then `others`, which lie along `axis`."""

    axis: str
    lines: np.ndarray
    members: np.ndarray
    others: np.ndarray

    @classmethod
    def of(cls, axis: str, lines: np.ndarray, members: np.ndarray, n_items: int) -> "Picture":
        is_other = np.ones(n_items, bool)
        is_other[members] = False
        parts = lines, members, np.flatnonzero(is_other)
        return cls(axis, *(own[evenly(len(own), MOST_ITEMS)] for own in parts))

    @property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Its rows and columns in the matrix."""
        across = np.append(self.members, self.others)
        return (across, self.lines) if self.axis == "rows" else (self.lines, across)


def painted(pictures: list[Picture], matrix: Matrix, are_counts: bool) -> list[dict[str, Any]]:
    """As the page's script reads them, with each line standardised."""
    found = single_pass(matrix, _take_cells, [picture.cells for picture in pictures], None).statistics
    every = [np.empty(tuple(map(len, picture.cells))) for picture in pictures]
    for number, places, values in found:
        every[number][places] = values
    return [_encoded(one, np.log1p(cells) if are_counts else cells) for one, cells in zip(pictures, every, strict=True)]


def _take_cells(work: Work) -> Outcome:
    parts = []
    for number, (rows, columns) in enumerate(work.shared):
        if len(places := np.flatnonzero((work.start <= rows) & (rows < work.stop))):
            block = work.block.take(rows[places] - work.start, "rows").take(columns, "columns")
            parts.append((number, places, block.dense_rows(slice(None))))
    return Outcome(parts)


def _encoded(picture: Picture, cells: np.ndarray) -> dict[str, Any]:
    values = np.ma.masked_invalid(cells.T if picture.axis == "rows" else cells)
    values = values - values.mean(axis=1, keepdims=True)
    values /= np.maximum(values.std(axis=1, keepdims=True).filled(1), 1e-30)
    steps = np.ma.clip(np.ma.round(values * _STEPS_PER_DEVIATION), -127, 127).filled(_GAP).astype(np.int8)
    encoded = base64.b64encode(steps.tobytes()).decode()
    return {"width": steps.shape[1], "members": len(picture.members), "axis": picture.axis, "cells": encoded}
