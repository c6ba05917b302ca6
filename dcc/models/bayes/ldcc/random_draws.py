"""Drawing every item's memberships. With few entries per item, this costs as much as the entries do."""

import numpy as np

from dcc._numba.jit import kernel

# Above this shape, float32 is too coarse for the acceptance test.
_LARGEST_SHAPE = 1000
_TINY = np.float32(1e-30)


def uniforms(size: int, rng: np.random.Generator) -> np.ndarray:
    """Float32 in (0, 1), from a SplitMix64 stream that `rng` seeds. That vectorises, unlike `rng` itself."""
    numbers = np.empty(size + size % 2, np.float32)
    _fill_uniform(np.uint64(rng.bit_generator.random_raw()), numbers)
    return numbers[:size]


@kernel
def _fill_uniform(seed: np.uint64, numbers: np.ndarray) -> None:
    low, high = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
    for place in range(len(low)):
        bits = seed + np.uint64(place) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        bits ^= bits >> np.uint64(31)
        low[place] = np.float32(np.int32(bits & np.uint64(2**24 - 1) | np.uint64(1))) * np.float32(2**-24)
        high[place] = np.float32(np.int32(bits >> np.uint64(40) | np.uint64(1))) * np.float32(2**-24)


def gamma_draws(shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One round of Marsaglia and Tsang's method on whole arrays; NumPy's scalar sampler redoes the few that fail."""
    flat = shapes.astype(np.float32).ravel()
    radius, angle, accept, boost = uniforms(4 * len(flat), rng).reshape(4, -1)
    normals, cubes = np.cos(np.float32(2 * np.pi) * angle), np.log(radius)
    # NumPy vectorises logarithms and numba does not, so the arithmetic between them is in two kernels.
    _propose(flat, normals, cubes)
    powers = np.log(boost)
    is_redone = _judge(flat, normals, cubes, np.log(cubes), np.log(accept), powers)
    draws = cubes * np.exp(powers)
    redone = np.flatnonzero(is_redone)
    draws[redone] = rng.standard_gamma(flat[redone]) + _TINY
    return draws.reshape(shapes.shape)


@kernel
def _propose(shapes: np.ndarray, normals: np.ndarray, cubes: np.ndarray) -> None:
    """In place, from the cosines and logarithms of Box and Muller's method."""
    for n in range(len(shapes)):
        normals[n] *= np.sqrt(np.float32(-2) * cubes[n])
        root = np.float32(1) + normals[n] / np.sqrt(np.float32(9) * shapes[n] + np.float32(6))
        cubes[n] = root * root * root if root > np.float32(1e-10) else _TINY


@kernel
def _judge(
    shapes: np.ndarray, normals: np.ndarray, cubes: np.ndarray, logs: np.ndarray, limits: np.ndarray, powers: np.ndarray
) -> np.ndarray:
    """Which proposals fail. `cubes` become draws of Gamma(a + 1), and `powers` the log of U^(1/a)."""
    is_redone = np.empty(len(shapes), np.bool_)
    for n in range(len(shapes)):
        scale, power = shapes[n] + np.float32(2 / 3), powers[n] / shapes[n]
        bound = np.float32(0.5) * normals[n] * normals[n] + scale * (np.float32(1) - cubes[n] + logs[n])
        is_redone[n] = (limits[n] >= bound) | (shapes[n] > _LARGEST_SHAPE)
        cubes[n], powers[n] = scale * cubes[n], power if power > np.float32(-60) else np.float32(-60)
    return is_redone


def draw_memberships(shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A Dirichlet draw per row of `shapes`, in float32."""
    draws = gamma_draws(shapes, rng)
    return draws / (draws @ np.ones((shapes.shape[1], 1), np.float32))
