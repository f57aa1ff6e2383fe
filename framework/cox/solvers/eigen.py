"""Leading eigenvectors of matrices of products."""

import numpy as np
from scipy.linalg import get_lapack_funcs
from scipy.sparse.linalg import eigsh

from coxbench.cox.algebra import Floats, add_scaled, combine, dot, kernel

_LANCZOS_FROM = 400  # the matrix size at which a few eigenvectors are cheaper by iteration
(_syevr,) = get_lapack_funcs(["syevr"], dtype=np.float64)


def leading_eigenvectors(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues that are not zero, and their vectors as rows."""
    size, count = len(matrix), min(count, len(matrix))
    if count == 1 and matrix.any():
        vector = matrix[matrix.diagonal().argmax()]
        vector = vector / np.sqrt(vector @ vector)
        leading_vector(matrix[:0], matrix, size, vector, np.empty((4, size)), 1e-11)
        values, vectors = np.array([vector @ matrix @ vector]), vector[:, None]
    elif size >= max(_LANCZOS_FROM, 10 * count) and matrix.any():
        values, vectors = eigsh(matrix, count, which="LA", tol=1e-10, v0=np.random.default_rng(0).normal(size=size))
    else:
        values, vectors, *_ = _syevr(matrix.T, range="I", il=size - count + 1, iu=size)
    values, vectors = values[:count][::-1], vectors.T[::-1]
    kept = values > max(1e-12 * values[0], 1e-20)
    return values[kept], vectors[kept]


@kernel
def _multiply(values: Floats, products: Floats, size: int, vector: Floats, out: Floats) -> None:
    """The matrix of products of the first `size` rows, times a vector."""
    if size <= len(products):
        for j in range(size):
            out[j] = dot(products[j], vector, size)
    else:
        component = combine(vector[:size], values)
        for j in range(size):
            out[j] = dot(values[j], component, len(component))


@kernel
def leading_vector(values: Floats, products: Floats, size: int, x: Floats, work: Floats, tolerance: float) -> None:
    """Turn `x`, a unit vector or zeros, into the leading eigenvector: conjugate gradients on the sphere.

    The matrix holds the products of the first `size` rows of `values`. It is read from `products` if that is large
    enough.
    """
    ax, p, ap, residual = work[0], work[1], work[2], work[3]
    if dot(x, x, size) == 0.0:
        x[0] = 1.0
    _multiply(values, products, size, x, ax)
    for iteration in range(5000):
        quotient = dot(x, ax, size)
        for j in range(size):
            residual[j] = ax[j] - quotient * x[j]
        if dot(residual, residual, size) <= (tolerance * quotient) ** 2:
            return
        if iteration == 0:
            p[:size] = 0.0
        else:
            stiffness = max(quotient - dot(p, ap, size), 1e-12 * quotient)
            conjugate = (dot(residual, ap, size) - quotient * dot(residual, p, size)) / stiffness
            for j in range(size):
                p[j] *= conjugate
        add_scaled(p, 1.0, residual, size)
        add_scaled(p, -dot(p, x, size), x, size)
        shrink = 1.0 / np.sqrt(dot(p, p, size))
        for j in range(size):
            p[j] *= shrink
        _multiply(values, products, size, p, ap)
        # The best rotation in the plane of x and p solves a 2 × 2 eigenproblem.
        coupling, gap = dot(p, ax, size), (quotient - dot(p, ap, size)) / 2
        lead = abs(gap) + np.sqrt(gap * gap + coupling * coupling)
        shrink = 1.0 / np.sqrt(lead * lead + coupling * coupling)
        cosine, sine = (lead * shrink, coupling * shrink) if gap >= 0.0 else (coupling * shrink, lead * shrink)
        for j in range(size):
            x[j], p[j] = cosine * x[j] + sine * p[j], cosine * p[j] - sine * x[j]
            ax[j], ap[j] = cosine * ax[j] + sine * ap[j], cosine * ap[j] - sine * ax[j]
