"""Several questions about the fitted matrix, answered in one pass over it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from dcc.engine.statistics import single_pass
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.blocks import Block
from dcc.matrix.digest import Digest
from dcc.matrix.matrix import Matrix
from dcc.matrix.steps import ValueStep
from dcc.results.result import Result

T = TypeVar("T")


@dataclass(frozen=True)
class Question:
    """`of_block` is given each block after the `steps`, and `shared`. `finish` is given the sum of what it returns."""

    of_block: Callable[[Block, Any], Any]
    shared: Any
    steps: tuple[ValueStep, ...] = ()
    finish: Callable[[Any], Any] = lambda total: total
    # Whether it lists the zeros that a sparse block leaves out.
    lists_zeros: bool = False


def answers(matrix: Matrix, questions: dict[Any, Question], client: Any = None) -> dict[Any, Any]:
    if not questions:
        return {}
    if any(own.lists_zeros or any(step.fill_after(0) is None for step in own.steps) for own in questions.values()):
        matrix = matrix.with_zeros_bounded()
    tasks = [(own.of_block, own.shared, own.steps) for own in questions.values()]
    totals = single_pass(matrix, _answer_block, tasks, client).statistics
    return {key: own.finish(total) for (key, own), total in zip(questions.items(), totals, strict=True)}


def _answer_block(work: Work) -> Outcome:
    blocks = {
        steps: reduce(lambda block, step: step.apply(block), steps, work.block)
        for steps in {steps for *_, steps in work.shared}
    }
    return Outcome(tuple(of_block(blocks[steps], shared) for of_block, shared, steps in work.shared))


@dataclass
class Reader:
    """Of the fitted `matrix`, which came from the `given` one. Its first pass also takes the digest of the values."""

    given: Matrix
    matrix: Matrix
    client: Any
    digest: Digest | None = None

    def answers(self, questions: dict[Any, Question]) -> dict[Any, Any]:
        if self.digest:
            return answers(self.matrix, questions, self.client)
        found = answers(self.matrix, questions | {Digest: Question(_digest, None)}, self.client)
        self.digest = found.pop(Digest)
        return found

    def answer(self, question: Question) -> Any:
        return self.answers({0: question})[0]


def with_reader(result: Result, X: Any, client: Any, read: Callable[[Reader], T]) -> T:
    """What `read` finds, if `X` turns out to be the matrix that was fitted."""

    def attempt(given: Matrix, matrix: Matrix) -> tuple[T, Digest | None]:
        return read(reader := Reader(given, matrix, client)), reader.digest

    return result.read_fitted(X, attempt, client)


def _digest(block: Block, _: None) -> Digest:
    return Digest.of(block)


def cells_question(rows: np.ndarray, columns: np.ndarray, steps: tuple[ValueStep, ...] = ()) -> Question:
    """The dense cells at these positions."""

    def gathered(parts: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        cells = np.empty((len(rows), len(columns)))
        for places, values in parts:
            cells[places] = values
        return cells

    return Question(_take_cells, (rows, columns), steps, gathered)


def _take_cells(block: Block, wanted: tuple[np.ndarray, np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
    rows, columns = wanted
    if not len(places := np.flatnonzero((block.start <= rows) & (rows < block.start + block.shape[0]))):
        return []
    return [(places, block.take(rows[places] - block.start, "rows").take(columns, "columns").dense_rows(slice(None)))]
