"""Stepwise regression of each row on the patterns of many co-clusters, of which it needs only a few."""

from typing import NamedTuple

import numpy as np

from dcc._numba.jit import inlined, kernel

# This share of a row's variance counts as noise however well it is fitted, since no pattern is known exactly.
# A pattern is redundant if the others leave no more of it than that.
UNEXPLAINED = 0.02


class _Room(NamedTuple):
    """To work in. `sums` has three lines for `_forward`, and one for `_sweep`."""

    gaps: np.ndarray
    entered: np.ndarray
    lines: np.ndarray
    factor: np.ndarray
    sums: np.ndarray
    swept: np.ndarray


def regress(
    rows: np.ndarray,
    products: np.ndarray,
    by_column: np.ndarray,
    gram: np.ndarray,
    least_shifts: np.ndarray,
    least_evidence: float,
    defers_last: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Each standardised row's slopes, which are 0 for the patterns that it does not need, and its noise.

    `products` are those of the rows with the centred patterns, which `by_column` holds transposed. A pattern is needed
    if it adds `least_evidence` to the log likelihood, and its slope is `least_shifts` times the noise.
    With `defers_last`, the last pattern is tried only when the others have had their turn.
    """
    slopes, noise = np.zeros(products.shape, np.float32), np.ones(len(rows), np.float32)
    places, tables = np.empty((2, max(rows.shape[1], len(gram))), np.int64), np.empty((4, len(gram) + 4, len(gram) + 1))
    room = _Room(*places, *tables)
    _regress(rows, products, by_column, gram, least_shifts, least_evidence, defers_last, room, slopes, noise)
    return slopes, noise


@kernel
def _regress(
    rows: np.ndarray,
    products: np.ndarray,
    by_column: np.ndarray,
    gram: np.ndarray,
    least_shifts: np.ndarray,
    least_evidence: float,
    defers_last: bool,
    room: _Room,
    slopes: np.ndarray,
    noise: np.ndarray,
) -> None:
    for i in range(len(rows)):
        n_gaps = _find_gaps(rows[i], room.gaps)
        size = _forward(products[i], by_column, gram, room.gaps[:n_gaps], least_evidence, defers_last, room)
        if size:
            count = rows.shape[1] - n_gaps
            noise[i] = _backward(products[i], size, count, least_shifts, least_evidence, room, slopes[i])


@inlined
def _find_gaps(row: np.ndarray, gaps: np.ndarray) -> int:
    n_gaps = n_found = 0
    for j in range(len(row)):
        n_gaps += row[j] != row[j]
    for j in range(len(row) if n_gaps else 0):
        gaps[n_found] = j
        n_found += row[j] != row[j]
    return n_gaps


@inlined
def _forward(
    products: np.ndarray,
    by_column: np.ndarray,
    gram: np.ndarray,
    gaps: np.ndarray,
    least_evidence: float,
    defers_last: bool,
    room: _Room,
) -> int:
    """How many patterns have `entered`. It fills their `lines` of the Gram matrix over the row's observed cells."""
    size, count, (_, entered, lines, factor, sums, _) = len(gram), len(by_column) - len(gaps), room
    lost, left, energies = sums[0], sums[1], sums[2]
    for k in range(size):
        lost[k], left[k], energies[k] = 0, products[k], gram[k, k]
    for j in gaps:
        for k in range(size):
            lost[k] += by_column[j, k]
            energies[k] -= by_column[j, k] ** 2
    for k in range(size):
        energies[k] -= lost[k] ** 2 / count
    squares, n_entered = float(count), 0
    while n_entered < min(size, count - 3):
        # Half the evidence lets a pattern in, since two may each show only beside the other.
        best, gain = -1, -squares * np.expm1(-least_evidence / (count - n_entered))
        for k in range(size):
            is_waiting = defers_last and k == size - 1 and best >= 0
            if not is_waiting and energies[k] > UNEXPLAINED * gram[k, k] + 1e-3 and left[k] ** 2 > gain * energies[k]:
                best, gain = k, left[k] ** 2 / energies[k]
        if best < 0:
            break
        line, own, length, product = lines[n_entered], factor[n_entered], np.sqrt(energies[best]), left[best]
        for k in range(size):
            line[k] = gram[best, k] - lost[best] * lost[k] / count
        for j in gaps:
            for k in range(size):
                line[k] -= by_column[j, best] * by_column[j, k]
        for k in range(size):
            own[k] = line[k]
            for earlier in range(n_entered):
                own[k] -= factor[earlier, best] * factor[earlier, k]
            own[k] /= length
            left[k] -= own[k] * product / length
            energies[k] -= own[k] ** 2
        squares, entered[n_entered] = max(squares - gain, UNEXPLAINED * count), best
        n_entered += 1
        if defers_last and best == size - 1:
            break
    return n_entered


@inlined
def _backward(
    products: np.ndarray,
    size: int,
    count: int,
    least_shifts: np.ndarray,
    least_evidence: float,
    room: _Room,
    slopes: np.ndarray,
) -> float:
    """Solves the normal equations, and takes out the weakest pattern until all are needed. Returns the noise.

    Column `size` of `swept` has the slopes, and then the residual sum of squares. A pattern that is in the regression
    has a negative pivot.
    """
    _, entered, lines, _, sums, swept = room
    for place in range(size):
        for other in range(size):
            swept[place, other] = lines[place, entered[other]]
        swept[place, size] = swept[size, place] = products[entered[place]]
    swept[size, size] = count
    for place in range(size):
        _sweep(swept, size + 1, place, sums[3])
    for n_kept in range(size, 0, -1):
        squares, weakest, least = max(swept[size, size], UNEXPLAINED * count), size, 1.0
        for place in range(size):
            slope = swept[place, size]
            evidence = (count - n_kept + 1) / 2 * np.log1p(slope**2 / abs(swept[place, place]) / squares)
            strength = min(
                evidence / least_evidence, abs(slope) / np.sqrt(squares / count) / least_shifts[entered[place]]
            )
            if swept[place, place] < 0 and strength < least:
                weakest, least = place, strength
        if weakest == size:
            break
        _sweep(swept, size + 1, weakest, sums[3])
    for place in range(size):
        slopes[entered[place]] = swept[place, size] if swept[place, place] < 0 else 0
    return np.sqrt(max(swept[size, size] / count, UNEXPLAINED))


@inlined
def _sweep(matrix: np.ndarray, size: int, place: int, line: np.ndarray) -> None:
    """Goodnight's sweep operator. It takes a variable into a regression, and a second time out of it."""
    pivot = matrix[place, place]
    for j in range(size):
        line[j] = matrix[place, j]
    for i in range(size):
        for j in range(size):
            matrix[i, j] -= line[i] * line[j] / pivot
        matrix[i, place] = line[i] / pivot
    for j in range(size):
        matrix[place, j] = line[j] / pivot
    matrix[place, place] = -1 / pivot
