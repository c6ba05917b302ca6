"""Stepwise regression of each row on the patterns of many co-clusters, of which it needs only a few."""

import numpy as np

from dcc._numba.jit import kernel

# This share of a row's variance counts as noise however well it is fitted, since no pattern is known exactly.
# A pattern is redundant if the others leave no more of it than that.
UNEXPLAINED = 0.02


@kernel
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
    lines, factor = np.empty(gram.shape), np.empty(gram.shape)
    for i in range(len(rows)):
        gaps = np.flatnonzero(rows[i] != rows[i])
        count = rows.shape[1] - len(gaps)
        entered = _forward(products[i], by_column, gram, gaps, least_evidence, defers_last, lines, factor)
        if len(entered):
            swept = _swept(lines, products[i], entered, count)
            is_kept = _backward(swept, count, least_shifts, entered, least_evidence)
            for place in range(len(entered)):
                slopes[i, entered[place]] = swept[place, -1] * is_kept[place]
            noise[i] = np.sqrt(max(swept[-1, -1] / count, UNEXPLAINED))
    return slopes, noise


@kernel
def _forward(
    products: np.ndarray,
    by_column: np.ndarray,
    gram: np.ndarray,
    gaps: np.ndarray,
    least_evidence: float,
    defers_last: bool,
    lines: np.ndarray,
    factor: np.ndarray,
) -> np.ndarray:
    """The patterns that enter, in turn. It fills their `lines` of the Gram matrix over the row's observed cells."""
    size, count = len(gram), len(by_column) - len(gaps)
    lost, left, energies, entered = np.zeros(size), np.empty(size), np.empty(size), np.empty(size, np.int64)
    for k in range(size):
        left[k], energies[k] = products[k], gram[k, k]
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
    return entered[:n_entered]


@kernel
def _swept(lines: np.ndarray, products: np.ndarray, entered: np.ndarray, count: int) -> np.ndarray:
    """The normal equations, solved: the last column has the slopes, and then the residual sum of squares."""
    swept = np.empty((len(entered) + 1, len(entered) + 1))
    for place in range(len(entered)):
        for other in range(len(entered)):
            swept[place, other] = lines[place, entered[other]]
        swept[place, -1] = swept[-1, place] = products[entered[place]]
    swept[-1, -1] = count
    for place in range(len(entered)):
        _sweep(swept, place)
    return swept


@kernel
def _backward(
    swept: np.ndarray, count: int, least_shifts: np.ndarray, entered: np.ndarray, least_evidence: float
) -> np.ndarray:
    """Takes out the weakest pattern until all are needed, and says which are left."""
    is_kept = np.ones(len(entered), np.bool_)
    for n_kept in range(len(entered), 0, -1):
        squares, weakest, least = max(swept[-1, -1], UNEXPLAINED * count), -1, 1.0
        for place in range(len(entered)):
            slope = swept[place, -1]
            evidence = (count - n_kept + 1) / 2 * np.log1p(slope**2 / abs(swept[place, place]) / squares)
            strength = min(
                evidence / least_evidence, abs(slope) / np.sqrt(squares / count) / least_shifts[entered[place]]
            )
            if is_kept[place] and strength < least:
                weakest, least = place, strength
        if weakest < 0:
            break
        _sweep(swept, weakest)
        is_kept[weakest] = False
    return is_kept


@kernel
def _sweep(matrix: np.ndarray, place: int) -> None:
    """Goodnight's sweep operator. It takes a variable into a regression, and a second time out of it."""
    line, pivot = matrix[place].copy(), matrix[place, place]
    for i in range(len(line)):
        for j in range(len(line)):
            matrix[i, j] -= line[i] * line[j] / pivot
    for i in range(len(line)):
        matrix[i, place] = matrix[place, i] = line[i] / pivot
    matrix[place, place] = -1 / pivot
