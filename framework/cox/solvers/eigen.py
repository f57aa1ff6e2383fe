"""Leading eigenvectors of matrices of products."""

from functools import lru_cache

import numpy as np
from scipy.linalg.lapack import dstemr, dsyevr

from coxbench.cox.algebra import Floats, Indices, add_scaled, combine, dot, dots_into, kernel

_TOLERANCE = 1e-11  # of an eigenvector's residual, as a share of its eigenvalue


def leading_eigenvectors(matrix: Floats, count: int, rows: Indices | None = None) -> tuple[Floats, Floats]:
    """The largest eigenvalues that are not zero, and their vectors as rows.

    With `rows`, they are those of that part of the matrix once it is centred, and the vectors are 0 elsewhere.
    """
    size = len(matrix if rows is None else rows)
    count = min(count, size)
    found = _lanczos(matrix, count, rows) if size > 6 * count + 20 else None
    values, vectors = found or _dense(matrix, count, rows)
    kept = values[::-1] > max(1e-12 * values[-1], 1e-20)
    return values[::-1][kept], vectors[::-1][kept]


def _dense(matrix: Floats, count: int, rows: Indices | None) -> tuple[Floats, Floats]:
    own, vectors = matrix, np.zeros((count, len(matrix)))
    if rows is not None:
        means = (own := matrix[np.ix_(rows, rows)]).mean(axis=0)
        own -= means + (means - means.mean())[:, None]
    values, found, *_ = dsyevr(own.T, range="I", il=len(own) - count + 1, iu=len(own))
    vectors[:, slice(None) if rows is None else rows] = found.T
    return values[:count], vectors


@lru_cache(maxsize=8)
def _start(size: int) -> Floats:
    return np.random.default_rng(0).normal(size=size)


def _lanczos(matrix: Floats, count: int, rows: Indices | None) -> tuple[Floats, Floats] | None:
    """Lanczos's method without restarts (Parlett 1998). None if it ends early, as where eigenvalues repeat."""
    size, inside = len(matrix), np.zeros(0)
    if rows is not None:
        (inside := np.zeros(size))[rows] = 1
    basis, steps, wanted = _start(size)[None], 0, 4 * count + 12
    diagonal, beside = np.empty((2, size))
    while wanted < (size if rows is None else len(rows)) - 1:
        basis = np.concatenate([basis, np.empty((wanted - steps, size))])
        if not _extend_basis(matrix, inside, basis, steps, diagonal, beside):
            break
        steps, wanted = wanted, wanted + wanted // 4
        _, values, vectors, failed = dstemr(diagonal[:steps], beside[:steps].copy(), 2, 0, 0, steps - count + 1, steps)
        if not failed and (beside[steps - 1] * np.abs(vectors[-1, :count]) <= _TOLERANCE * values[:count]).all():
            return values[:count], vectors[:, :count].T @ basis[:steps]
    return None


@kernel
def _extend_basis(matrix: Floats, inside: Floats, basis: Floats, done: int, diagonal: Floats, beside: Floats) -> bool:
    """Fill `basis` after the row `done`, and the tridiagonal matrix that `matrix` is in that basis."""
    size = len(matrix)
    if not done:
        _normalise(basis[0], inside)
    for step in range(done, len(basis) - 1):
        vector = basis[step + 1]
        _symmetric_product(matrix, basis[step], vector)
        diagonal[step] = dot(vector, basis[step], size)
        add_scaled(vector, -diagonal[step], basis[step], size)
        if step:
            add_scaled(vector, -beside[step - 1], basis[step - 1], size)
        length = _normalise(vector, inside)
        add_scaled(vector, -1.0, np.dot(np.dot(basis[: step + 1], vector), basis[: step + 1]), size)
        beside[step] = length * _normalise(vector, inside)
        if not beside[step] > 1e-9 * diagonal[0]:
            return False
    return True


@kernel
def _normalise(vector: Floats, inside: Floats) -> float:
    """Centre it among the rows `inside`, if there are any, and return the length that it then had."""
    if len(inside):
        mean = dot(vector, inside, len(inside)) / dot(inside, inside, len(inside))
        for i in range(len(inside)):
            vector[i] = inside[i] * (vector[i] - mean)
    length = np.sqrt(dot(vector, vector, len(vector)))
    factor = 1 / length
    for i in range(len(vector)):
        vector[i] *= factor
    return length


@kernel
def _symmetric_product(matrix: Floats, x: Floats, out: Floats) -> None:
    """Reads little more than the lower triangle, four rows at a time, since memory sets the pace."""
    size = len(x)
    for first in range(0, size, 16):
        stop = min(first + 16, size)
        for row in range(first, stop):
            out[row] = dot(matrix[row, first:], x[first:], stop - first)
        for row in range(first, stop, 4):
            i, j, k, m = row, min(row + 1, size - 1), min(row + 2, size - 1), min(row + 3, size - 1)
            a, b, c, d = matrix[i], matrix[j], matrix[k], matrix[m]
            xa, xb, xc, xd = x[i], x[j] * (j > i), x[k] * (k > j), x[m] * (m > k)
            ta = tb = tc = td = 0.0
            for n in range(first):
                ta, tb, tc, td = ta + a[n] * x[n], tb + b[n] * x[n], tc + c[n] * x[n], td + d[n] * x[n]
                out[n] += a[n] * xa + b[n] * xb + c[n] * xc + d[n] * xd
            out[i] += ta
            out[j] += tb * (j > i)
            out[k] += tc * (k > j)
            out[m] += td * (m > k)


@kernel
def _multiply(values: Floats, products: Floats, size: int, vector: Floats, out: Floats) -> None:
    """The matrix of products of the first `size` rows, times a vector."""
    if size <= len(products):
        dots_into(out, products, vector, size, size)
    else:
        dots_into(out, values, combine(vector[:size], values), size, values.shape[1])


@kernel
def leading_vector(values: Floats, products: Floats, size: int, x: Floats, work: Floats, tolerance: float) -> None:
    """Turn `x`, a unit vector or zeros, into the leading eigenvector: conjugate gradients on the sphere.

    The matrix holds the products of the first `size` rows of `values`. It is read from `products` if that is large
    enough.
    """
    ax, p, ap = work[0], work[1], work[2]
    if dot(x, x, size) == 0.0:
        x[0] = 1.0
    _multiply(values, products, size, x, ax)
    quotient, curvature = dot(x, ax, size), 0.0
    for j in range(size):
        p[j] = ap[j] = 0.0
    for _ in range(5000):  # most sets are small, so each loop does all that it can
        square = conjugate = along = length = coupling = 0.0
        for j in range(size):
            residual = ax[j] - quotient * x[j]
            square, conjugate = square + residual**2, conjugate + residual * (ap[j] - quotient * p[j])
        if square <= (tolerance * quotient) ** 2:
            return
        conjugate /= max(quotient - curvature, 1e-12 * quotient)
        for j in range(size):
            p[j] = direction = conjugate * p[j] + (ax[j] - quotient * x[j])
            along, length = along + direction * x[j], length + direction**2
        shrink, curvature = 1.0 / np.sqrt(length - along**2), 0.0
        for j in range(size):
            p[j] = shrink * (p[j] - along * x[j])
        _multiply(values, products, size, p, ap)
        for j in range(size):
            coupling, curvature = coupling + p[j] * ax[j], curvature + p[j] * ap[j]
        # The best rotation in the plane of x and p solves a 2 × 2 eigenproblem.
        gap, trace = (quotient - curvature) / 2, quotient + curvature
        lead = abs(gap) + np.sqrt(gap * gap + coupling * coupling)
        shrink, quotient = 1.0 / np.sqrt(lead * lead + coupling * coupling), 0.0
        cosine, sine = (lead * shrink, coupling * shrink) if gap >= 0.0 else (coupling * shrink, lead * shrink)
        for j in range(size):
            x[j], p[j] = cosine * x[j] + sine * p[j], cosine * p[j] - sine * x[j]
            ax[j], ap[j] = cosine * ax[j] + sine * ap[j], cosine * ap[j] - sine * ax[j]
            quotient += x[j] * ax[j]
        curvature = trace - quotient
