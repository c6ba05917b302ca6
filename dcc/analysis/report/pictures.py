"""A small sample of cells for each cluster or co-cluster. The browser paints them."""

import base64
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcc.analysis.passes import Question, cells_question
from dcc.analysis.plots.style import evenly
from dcc.matrix.steps import ValueStep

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
    caption: str

    @classmethod
    def of(cls, axis: str, lines: np.ndarray, members: np.ndarray, n_items: int, caption: str = "") -> "Picture":
        is_other = np.ones(n_items, bool)
        is_other[members] = False
        parts = lines, members, np.flatnonzero(is_other)
        lines, members, others = (own[evenly(len(own), MOST_ITEMS)] for own in parts)
        return cls(axis, lines, members, others, caption)

    def question(self, steps: tuple[ValueStep, ...], are_counts: bool) -> Question:
        """Its answer is as the page's script reads it, with each line standardised."""
        across = np.append(self.members, self.others)
        rows, columns = (across, self.lines) if self.axis == "rows" else (self.lines, across)
        cells = cells_question(rows, columns, steps)

        def finish(parts: Any) -> dict[str, Any]:
            values = cells.finish(parts)
            return _encoded(self, np.log1p(np.maximum(values, 0)) if are_counts else values)

        return replace(cells, finish=finish)


def _encoded(picture: Picture, cells: np.ndarray) -> dict[str, Any]:
    values = np.ma.masked_invalid(cells.T if picture.axis == "rows" else cells)
    values = values - values.mean(axis=1, keepdims=True)
    values /= np.maximum(values.std(axis=1, keepdims=True).filled(1), 1e-30)
    steps = np.ma.clip(np.ma.round(values * _STEPS_PER_DEVIATION), -127, 127).filled(_GAP).astype(np.int8)
    encoded = base64.b64encode(steps.tobytes()).decode()
    about = {"members": len(picture.members), "axis": picture.axis, "caption": picture.caption}
    return {"width": steps.shape[1], "cells": encoded, **about}
