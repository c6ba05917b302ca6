"""Each vector operation against NumPy."""

import numba
import numpy as np
import pytest

from dcc._numba import simd

RNG = np.random.default_rng(0)


@numba.njit
def apply_all(values, limit):
    first, second = simd.load(values, (0, 0)), simd.load(values, (1, simd.WIDTH))
    results = np.zeros((5, simd.WIDTH), np.float32)
    simd.store(results, (0, 0), first + second)
    simd.store(results, (1, 0), first - second)
    simd.store(results, (2, 0), first * second)
    simd.store(results, (3, 0), simd.maximum(first, second))
    simd.store(results, (4, 0), simd.running_sums(first))
    return results, simd.last(first), simd.count_at_most(first, simd.splat(limit))


@numba.njit
def gathered_row(values, order):
    gathered = np.empty(len(order), values.dtype)
    simd.gather_row(values, len(values) - 1, len(values), order, gathered)
    return gathered


def test_operations_match_numpy():
    for values in RNG.integers(-9, 9, (50, 2, 2 * simd.WIDTH)).astype(np.float32):
        first, second = values[0, : simd.WIDTH], values[1, simd.WIDTH :]
        results, last, count = apply_all(values, first[3])
        expected = [first + second, first - second, first * second, np.maximum(first, second), first.cumsum()]
        np.testing.assert_array_equal(results, expected)
        assert (last, count) == (first[-1], (first <= first[3]).sum())


@pytest.mark.parametrize("length", [1, 7, 8, 21])
def test_padding_and_gathering_take_any_length(length):
    values, order = RNG.random((3, length), np.float32), RNG.permutation(length).astype(np.uint32)
    padded = simd.padded(values)
    np.testing.assert_array_equal(padded, np.pad(values, [(0, 0), (0, -length % simd.WIDTH)]))
    assert padded.ctypes.data % 64 == 0
    np.testing.assert_array_equal(gathered_row(values, order), values[-1, order])
