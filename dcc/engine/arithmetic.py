"""What decides the last bits of a process's sums, and so the path of a chain."""

from collections.abc import Collection
from functools import cache

import numba
import numpy as np
import scipy
from llvmlite.binding import get_host_cpu_name
from numpy.lib.introspect import opt_func_info

from dcc.engine.blas import blas_kernels


@cache
def arithmetic() -> str:
    """The processor, the code that the libraries chose for it, and their versions."""
    simd = sorted({loop["current"] for loops in opt_func_info("^exp$").values() for loop in loops.values()})
    chosen = ", ".join([*simd, *blas_kernels()])
    versions = f"NumPy {np.__version__}, SciPy {scipy.__version__} and numba {numba.__version__}"
    return f"{numba.config.CPU_NAME or get_host_cpu_name()} ({chosen}) with {versions}"  # type: ignore[attr-defined]


def mixture_notes(kinds: Collection[str]) -> tuple[str, ...]:
    if len(kinds) < 2:
        return ()
    return (
        f"Parts of this fit ran on processors or libraries that round differently: {'; '.join(sorted(kinds))}. "
        "The result is valid, but another run with this seed may differ from it as if it had another seed.",
    )
