"""What a matrix's values are like, wherever they stand: enough to choose a likelihood and scale its prior."""

from dataclasses import dataclass

import numpy as np

from dcc._numba.jit import kernel

MAX_CLASSES = 256


@dataclass(frozen=True)
class ValueSummary:
    """Moments, the commonest kinds of value, and examples of any that is negative, not a count, or not 0 or 1."""

    count: float
    mean: float
    squares: float
    frequencies: dict[float, int]
    not_count: list[float]
    not_binary: list[float]
    negative: list[float]
    n_zeros: int

    @classmethod
    def of(cls, values: np.ndarray, n_zeros: int) -> "ValueSummary":
        count, (total, n_listed_zeros) = len(values) + n_zeros, _total_and_zeros(values)
        mean = total / max(count, 1)
        squares = _squares_about(values, mean) + n_zeros * mean**2
        # A first look spares sorting a block of continuous values.
        distinct, counts = np.unique(values[: 16 * MAX_CLASSES], return_counts=True)
        if len(distinct) <= MAX_CLASSES:
            distinct, counts = np.unique(values, return_counts=True)
        frequencies = dict(zip(distinct[: MAX_CLASSES + 1].tolist(), counts.tolist(), strict=False))
        if n_zeros:
            frequencies[0.0] = frequencies.get(0.0, 0) + n_zeros
        not_count = not_counts(distinct)
        if not len(not_count) and counts.sum() < len(values):
            not_count = not_counts(values)
        not_binary = distinct[~np.isin(distinct, (0, 1))]
        least = float(values.min(initial=0))
        examples = not_count[:1].tolist(), not_binary[:1].tolist(), [least] if least < 0 else []
        return cls(count, mean, squares, frequencies, *examples, n_zeros + n_listed_zeros)

    @property
    def variance(self) -> float:
        return self.squares / self.count

    def __add__(self, other: "ValueSummary") -> "ValueSummary":
        count, gap = self.count + other.count, other.mean - self.mean
        share = other.count / max(count, 1)
        distinct = sorted({*self.frequencies, *other.frequencies})[: MAX_CLASSES + 1]
        return ValueSummary(
            count,
            self.mean + gap * share,
            self.squares + other.squares + gap**2 * self.count * share,
            {value: self.frequencies.get(value, 0) + other.frequencies.get(value, 0) for value in distinct},
            self.not_count or other.not_count,
            self.not_binary or other.not_binary,
            self.negative or other.negative,
            self.n_zeros + other.n_zeros,
        )


def not_counts(values: np.ndarray) -> np.ndarray:
    return values[(values < 0) | (values > np.floor(values))]


@kernel
def _total_and_zeros(values: np.ndarray) -> tuple[float, int]:
    total, n_zeros = 0.0, 0
    for place in range(len(values)):
        total += values[place]
        n_zeros += values[place] == 0
    return total, n_zeros


@kernel
def _squares_about(values: np.ndarray, mean: float) -> float:
    squares = 0.0
    for place in range(len(values)):
        squares += (values[place] - mean) * (values[place] - mean)
    return squares
