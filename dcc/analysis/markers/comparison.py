"""What is compared in a search for markers: which groups, against what, and in which items."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, present
from dcc.analysis.groups import Groups
from dcc.analysis.markers.sums import Request, rank_block, ranked, sum_chosen
from dcc.analysis.markers.widening import widened
from dcc.analysis.passes import Question, Reader, answers
from dcc.matrix.folding import has_layers
from dcc.matrix.matrix import Matrix
from dcc.matrix.names import AXES, OTHER, Names
from dcc.matrix.steps import Binarize, Preparation, Select, Standardize, Transpose, ValueStep
from dcc.results.result import Result


@dataclass(frozen=True)
class Search:
    """Among the `items` of the `matrix`. If those are more than the fit had, `fitted` says where its own are."""

    reader: Reader
    matrix: Matrix
    items: Names
    fitted: np.ndarray | None = None

    @classmethod
    def of(cls, result: Result, reader: Reader, axis: str) -> "Search":
        """For the clusters of `axis`."""
        check_choice("axis", axis, AXES)
        if has_layers(result.fit.columns):
            raise InputError("markers compares rows with columns. For a three-way fit, see block_means_.")
        other, preparation = OTHER[axis], result.fit.preparation
        # Batches of the items themselves have effects that are unknown for the others.
        can_widen = not (result.effects and result.effects.axis == other) and not result.fit.columns.categories
        is_cut = can_widen and reader.given.shape != reader.matrix.shape
        if is_cut and preparation and (wide := widened(reader.given, preparation, other)):
            return cls(reader, wide[0], wide[0].names(other), wide[1])
        return cls(reader, reader.matrix, result.names(other))

    def answers(self, questions: dict[Any, Question]) -> dict[Any, Any]:
        if self.fitted is None:
            return self.reader.answers(questions)
        return answers(self.matrix, questions, self.reader.client)

    def answer(self, question: Question) -> Any:
        return self.answers({0: question})[0]

    def in_fit(self, positions: pd.Series) -> Any:
        """Missing for an item that the fit did not have."""
        if self.fitted is None:
            return positions
        return positions.map(dict(zip(self.fitted, range(len(self.fitted)), strict=True))).astype("Int64")


@dataclass(frozen=True)
class Comparison:
    """Of each group with the other items of its axis, or with those that it is `against`."""

    request: Request
    steps: tuple[ValueStep, ...]

    @classmethod
    def of(
        cls, result: Result, search: Search, axis: str, groups: Groups, against: Groups | None = None
    ) -> "Comparison":
        everyone = np.unique(np.concatenate(groups.members + against.members)) if against else np.arange(groups.n_items)
        effects, members, make_up = result.effects, groups.members, None
        is_within = effects is not None and effects.axis == axis
        if effects and is_within:
            by_batch = pd.Series(everyone).groupby(effects.batches.codes[everyone]).indices.values()
            batches = replace(groups, members=[everyone[places] for places in by_batch])
            members, make_up = members + batches.members, (groups.indicators() @ batches.indicators().T).toarray()
        indicators = replace(groups, members=[*members, everyone]).indicators().tocsc()
        depths = result.size_factors(axis) / np.median(result.size_factors(axis)) if result.is_of_counts else None
        preparation = result.fit.preparation if search.fitted is None else search.matrix.preparation
        shifts, is_table = [] if result.reading else _shifts(preparation), bool(result.fit.columns.categories)
        request = Request(axis, indicators, depths, shifts, make_up, prefers_presence=not is_table)
        keeps_effects = is_within and (present(effects).are_factors or search.fitted is not None)
        return cls(request, result.steps_to_show(keeps_effects))

    def best(self, n: int, sign: int) -> Question:
        request = replace(self.request, n=n, sign=sign)
        return Question(rank_block, request, self.steps, partial(ranked, request))

    def sums_at(self, positions: np.ndarray) -> Question:
        """Per group and item: how many are observed and not zero, their sum, and that of squares."""
        return Question(sum_chosen, (self.request, positions), self.steps)


def _shifts(preparation: Preparation | None) -> list[Standardize]:
    """The fit's `standardize` steps, on the fitted matrix's rows and columns."""
    shifts: list[Standardize] = []
    for step in preparation.steps if preparation else ():
        if isinstance(step, Standardize):
            shifts.append(step)
        elif isinstance(step, Transpose):
            shifts = [replace(shift, axis=OTHER[shift.axis]) for shift in shifts]
        elif isinstance(step, Select):
            shifts = [shift.at(step.positions) if shift.axis == step.axis else shift for shift in shifts]
        elif isinstance(step, Binarize):
            shifts = []
    return shifts
