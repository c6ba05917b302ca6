"""SIMD vectors of eight float32 values, inside kernels. They add, subtract and multiply lane by lane.

numba vectorises long loops by itself, but not loops over 20 clusters, and it keeps no array in registers.
These are plain LLVM vectors, so they compile for any processor. After changing this file, delete the cached
kernels (`__pycache__`): numba does not notice.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as typed_intrinsic
from numba.extending import models, overload, register_model

from dcc._numba.jit import inlined

# Callers leave out the first argument, which numba's annotations do not know.
intrinsic: Callable[..., Any] = typed_intrinsic
WIDTH = 8
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _Vector(types.Type):
    pass


_VECTOR_TYPE = _Vector("simd_vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def padded(values: np.ndarray, multiple: int = WIDTH) -> np.ndarray:
    """As float32, with zeros up to a whole number of vectors along the last axis."""
    length = values.shape[-1]
    shape = (*values.shape[:-1], length + -length % multiple)
    # Starting on a cache line, so that no load straddles two.
    room = np.zeros(math.prod(shape) + 2 * WIDTH, np.float32)
    wider = room[-room.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)
    wider[..., :length] = values
    return wider


def _address(context: Any, builder: Any, kinds: Any, arguments: Any, is_checked: bool = True) -> Any:
    array = context.make_array(kinds[0])(context, builder, arguments[0])
    parts = zip(cgutils.unpack_tuple(builder, arguments[1]), kinds[1], strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    if is_checked and context.enable_boundscheck:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(WIDTH - 1))]
        cgutils.get_item_pointer(context, builder, kinds[0], array, last, boundscheck=True)
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kinds[0], array, index), _VECTOR.as_pointer())


def _is_loadable(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


def _shuffle(builder: Any, first: Any, second: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), places))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at a tuple `index` of a C-ordered float32 array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature.args, arguments), align=4)

    return (_VECTOR_TYPE(array, index), build) if _is_loadable(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature.args, arguments), align=4)

    return (types.void(array, index, _VECTOR_TYPE), build) if _is_loadable(array) else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching an element from memory. An index past the end is harmless."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, word = (
            builder.bitcast(_address(context, builder, signature.args, arguments, False), cgutils.voidptr_t),
            ir.IntType(32),
        )
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
            [address, word(0), word(3), word(1)],
        )

    return types.void(array, index), build


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """`number` in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        one = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return _shuffle(builder, one, one, [0] * WIDTH)

    return _VECTOR_TYPE(types.float32), build


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _VECTOR_TYPE(_VECTOR_TYPE, _VECTOR_TYPE), build


@intrinsic
def running_sums(_: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for step in (1, 2, 4):
            # Each lane in the upper half of a group adds the last lane of the lower half.
            places = [lane // step * step - 1 if lane & step else WIDTH for lane in range(WIDTH)]
            sums = builder.fadd(sums, _shuffle(builder, sums, _VECTOR(None), places))
        return sums

    return _VECTOR_TYPE(_VECTOR_TYPE), build


@intrinsic
def last(_: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(arguments[0], ir.IntType(32)(WIDTH - 1))

    return types.float32(_VECTOR_TYPE), build


@intrinsic
def count_at_most(_: Any, vector: Any, limits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *arguments), ir.IntType(WIDTH))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.int64(_VECTOR_TYPE, _VECTOR_TYPE), build


@inlined
def gather_row(values: np.ndarray, row: int, following: int, order: np.ndarray, gathered: np.ndarray) -> None:
    """`values[row, order]`, while the `following` row is fetched: the processor cannot foresee so jumpy a read."""
    n_whole = len(order) - len(order) % WIDTH
    for start in range(0, n_whole, WIDTH):
        prefetch(values, (following, start))
        for lane in range(WIDTH):
            gathered[np.uint64(start + lane)] = values[row, order[np.uint64(start + lane)]]
    for j in range(n_whole, len(order)):
        gathered[j] = values[row, order[j]]


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, first: Any, second: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=("contract",))

        return _VECTOR_TYPE(_VECTOR_TYPE, _VECTOR_TYPE), build

    @overload(operation)
    def _(first, second):  # type: ignore[no-untyped-def]
        return (lambda first, second: apply(first, second)) if first == second == _VECTOR_TYPE else None


for _operation, _instruction in {operator.add: "fadd", operator.sub: "fsub", operator.mul: "fmul"}.items():
    _define(_operation, _instruction)
