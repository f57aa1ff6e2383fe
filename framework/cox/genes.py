"""The scaled genes of a training set, and the decompositions that its folds share."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce

import numpy as np
from scipy.linalg import eigh

from coxbench.cox.algebra import Floats
from coxbench.cox.cores import all_cores, product


def gram_of(values: Floats) -> Floats:
    return product(values.T, values)


class Genes:
    """`values` is genes × patients, each gene centred. A penalty on a gene is multiplied by its one of `factors`."""

    def __init__(self, values: Floats, factors: Floats | None = None) -> None:
        self.values, self.factors = values, factors
        self.count, self.patients = values.shape
        self._parts: Sequence[tuple[Genes, float]] = ()

    @classmethod
    def joined(cls, values: Floats, parts: Sequence[tuple["Genes", float]]) -> "Genes":
        """`values` holds the `parts` one after another, each with its factor. Their Gram matrices serve again."""
        genes = cls(values, np.concatenate([np.full(part.count, factor) for part, factor in parts]))
        genes._parts = parts
        return genes

    def release(self) -> None:
        """Called once a fold is done with them. Genes that are cheap to make again free their memory."""

    def products(self) -> Floats:
        """The smaller of the two Gram matrices, with each gene divided by the root of its factor."""
        is_wide = self.count >= self.patients
        if is_wide and (self._parts or self.factors is None):
            return reduce(np.add, (part.gram / factor for part, factor in self._parts)) if self._parts else self.gram
        values = self.values if self.factors is None else self.values * self.factors[:, None] ** -0.5
        return gram_of(values if is_wide else values.T)

    @cached_property
    def gram(self) -> Floats:
        """Patients × patients."""
        return gram_of(self.values)

    @cached_property
    def rotation(self) -> "Rotation":
        return Rotation(self)


class RemadeGenes(Genes):
    """One fold's own genes, which take memory only from their first use until they are released."""

    def __init__(self, make: Callable[[], Floats], count: int, patients: int) -> None:
        self._make, self.count, self.patients, self.factors, self._parts = make, count, patients, None, ()

    @cached_property
    def values(self) -> Floats:  # type: ignore[override]
        return self._make()

    def release(self) -> None:
        for name in ("values", "gram", "rotation"):
            vars(self).pop(name, None)


class Rotation:
    """All principal components. A model on `scores` is a model on the genes with the same Σ factor·β²."""

    def __init__(self, genes: Genes) -> None:
        self._factors = 1.0 if genes.factors is None else genes.factors
        self._values, self._wide = genes.values, genes.count >= genes.patients
        products = genes.products()
        with all_cores(len(products) ** 3 / 3):
            squares, vectors = eigh(products.T, driver="evd", check_finite=False)
        kept = squares > 1e-13 * squares[-1]
        self.squares: Floats = squares[kept]
        self._vectors = np.ascontiguousarray(vectors.T[kept])
        if not self._wide:
            self._vectors /= np.sqrt(self._factors)
        self.scores: Floats = (
            np.sqrt(self.squares)[:, None] * self._vectors if self._wide else product(self._vectors, genes.values)
        )

    def gene_weights(self, coef: Floats) -> Floats:
        if self._wide:
            return self._values @ (coef / np.sqrt(self.squares) @ self._vectors) / self._factors
        return coef @ self._vectors
