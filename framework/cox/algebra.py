"""Array types, the compiler settings, and the Cholesky steps that the solvers share.

Throughout this package a matrix holds one variable a row and one patient a column, so that a gene
is contiguous in memory.
"""

import hashlib
import logging
import math
import multiprocessing
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Indices = NDArray[np.integer[Any]]

_LOG2_E, _LN_2 = 1 / math.log(2), math.log(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))  # exact to rounding within ±½·ln 2


@cache
def _numerics_digest() -> str:
    sources = (file.read_bytes() for file in sorted(Path(__file__).parent.rglob("[!.]*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:8]


@cache
def _can_cache() -> bool:
    try:
        numba.njit(cache=True)(lambda: None)
    except RuntimeError:  # neither this folder nor the home can be written to
        if not multiprocessing.parent_process():
            logging.getLogger("coxbench").warning("Every run compiles anew. To keep the code, set NUMBA_CACHE_DIR.")
        return False
    return True


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile once per machine. Sums may be reordered, but infinities and NaN keep their meaning."""
    # numba names its cache after the function, and checks only that function's file. But machine code holds its
    # callees too, so the name takes in this whole package, where every shared kernel lives.
    function.__qualname__ += f"_{_numerics_digest()}"
    options = {"cache": _can_cache(), "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    options |= {"nogil": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options)(function))  # type: ignore[call-overload]


def scatter(positions: Indices, values: Floats, size: int) -> Floats:
    """Zeros, with `values` at `positions`."""
    out = np.zeros(size)
    out[positions] = values
    return out


def beyond(known: Floats, variables: Floats) -> Floats:
    """What standardised `variables` have beyond the `known` ones, as uncorrelated standardised variables."""
    if len(known):
        variables = variables - np.linalg.lstsq(known.T, variables.T)[0].T @ known
    _, lengths, directions = np.linalg.svd(variables, full_matrices=False)
    return directions[lengths > 1e-6 * variables.shape[1] ** 0.5] * variables.shape[1] ** 0.5


@kernel
def dot(left: Floats, right: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += left[i] * right[i]
    return total


@kernel
def add_scaled(target: Floats, factor: float, source: Floats, size: int) -> None:
    for i in range(size):
        target[i] += factor * source[i]


@kernel
def combine(coef: Floats, rows: Floats) -> Floats:
    """`coef @ rows`, of as many rows as there are coefficients. Four rows at a time spare most of the stores."""
    count, total = len(coef), np.zeros(rows.shape[1])
    for j in range(0, count - 3, 4):
        a, b, c, d = coef[j], coef[j + 1], coef[j + 2], coef[j + 3]
        for i in range(len(total)):
            total[i] += a * rows[j, i] + b * rows[j + 1, i] + c * rows[j + 2, i] + d * rows[j + 3, i]
    for j in range(count - count % 4, count):
        a = coef[j]
        for i in range(len(total)):
            total[i] += a * rows[j, i]
    return total


@kernel
def dots_into(out: Floats, rows: Floats, vector: Floats, count: int, size: int) -> None:
    """`rows @ vector`, of the first `count` rows and `size` columns."""
    for first in range(0, count, 4):
        j, k, m = min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)
        a = b = c = d = 0.0
        for i in range(size):
            x = vector[i]
            a, b, c, d = a + rows[first, i] * x, b + rows[j, i] * x, c + rows[k, i] * x, d + rows[m, i] * x
        out[first], out[j], out[k], out[m] = a, b, c, d


@kernel
def exponentiate(values: Floats) -> None:
    """In place, for values up to 700. numba's exp takes one number at a time; Taylor's series takes eight."""
    for i in range(len(values)):
        doublings = np.rint(max(values[i], -700.0) * _LOG2_E)
        rest, series = values[i] - doublings * _LN_2, 0.0
        for coefficient in _TAYLOR:
            series = series * rest + coefficient
        scale = np.int64((np.int64(doublings) + 1023) << 52).view(np.float64)
        values[i] = 0.0 if values[i] < -700.0 else series * scale


@kernel
def interpolate(ordered: Floats, position: float) -> float:
    """The value at a fractional position."""
    below = int(position)
    return ordered[below] + (position - below) * (ordered[min(below + 1, len(ordered) - 1)] - ordered[below])


@kernel
def extend_factor(factor: Floats, row: int, floor: float) -> None:
    """Turn `factor[row, :row + 1]`, a row of a symmetric matrix, into that row of its Cholesky factor.

    The diagonal is stored inverted. It is 0 where the squared pivot is not above `floor`, which
    takes a variable that the earlier ones explain out of every solve.
    """
    entries = factor[row]
    for j in range(row):
        entries[j] = (entries[j] - dot(factor[j], entries, j)) * factor[j, j]
    pivot = entries[row] - dot(entries, entries, row)
    entries[row] = 1.0 / np.sqrt(pivot) if pivot > floor else 0.0


@kernel
def solve_factored(factor: Floats, right: Floats, size: int) -> Floats:
    solution = np.empty(size)
    for j in range(size):
        solution[j] = (right[j] - dot(factor[j], solution, j)) * factor[j, j]
    for j in range(size - 1, -1, -1):
        solution[j] *= factor[j, j]
        add_scaled(solution, -solution[j], factor[j], j)
    return solution


@kernel
def shrink_factor(factor: Floats, row: int, size: int) -> None:
    """Take one variable out of a factor of full rank, by Givens rotations."""
    cosines, sines = np.empty(size), np.empty(size)
    for i in range(row, size - 1):
        source, target = factor[i + 1], factor[i]
        for j in range(row):
            target[j] = source[j]
        carried = source[row]
        for j in range(row, i):
            target[j] = cosines[j] * carried + sines[j] * source[j + 1]
            carried = cosines[j] * source[j + 1] - sines[j] * carried
        diagonal = 1.0 / source[i + 1]
        target[i] = 1.0 / np.sqrt(carried * carried + diagonal * diagonal)
        cosines[i], sines[i] = carried * target[i], diagonal * target[i]
