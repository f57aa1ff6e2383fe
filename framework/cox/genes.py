"""The scaled genes of a training set, and the decompositions that its folds share."""

from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from coxbench.cox.algebra import Floats


class Genes:
    """`values` is genes × patients, each gene centred. A penalty on a gene is multiplied by its one of `factors`."""

    def __init__(self, values: Floats, factors: Floats | None = None) -> None:
        self.values, self.factors = values, factors
        self.count, self.patients = values.shape

    @cached_property
    def gram(self) -> Floats:
        """Patients × patients."""
        return self.values.T @ self.values

    @cached_property
    def rotation(self) -> "Rotation":
        return Rotation(self)


class Rotation:
    """All principal components. A model on `scores` is a model on the genes with the same Σ factor·β²."""

    def __init__(self, genes: Genes) -> None:
        self._scales: Floats | float = 1.0
        if genes.factors is not None:
            self._scales = scales = genes.factors**-0.5
            genes = Genes(scales[:, None] * genes.values)
        self._values, self._wide = genes.values, genes.count >= genes.patients
        products = genes.gram if self._wide else genes.values @ genes.values.T
        squares, vectors = eigh(products, driver="evd", check_finite=False)
        kept = squares > 1e-13 * squares[-1]
        self.squares: Floats = squares[kept]
        self._vectors = np.ascontiguousarray(vectors.T[kept])
        self.scores: Floats = (
            np.sqrt(self.squares)[:, None] * self._vectors if self._wide else self._vectors @ genes.values
        )

    def gene_weights(self, coef: Floats) -> Floats:
        if self._wide:
            return self._scales * (self._values @ (coef / np.sqrt(self.squares) @ self._vectors))
        return self._scales * (coef @ self._vectors)
