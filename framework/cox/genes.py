"""The scaled genes of a training set, and the decompositions that its folds share."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from operator import iadd

import numpy as np
from scipy.linalg import eigh, solve_triangular
from scipy.linalg.lapack import dpstrf

from coxbench.cox.algebra import Floats, scatter
from coxbench.cox.cores import all_cores, product

_LEADING = 200  # components that are found, where all of them would cost more than they save


def gram_of(values: Floats) -> Floats:
    return product(values.T, values)


class Genes:
    """`values` is genes × patients, each gene centred. A penalty on a gene is multiplied by its one of `factors`."""

    def __init__(self, values: Floats, factors: Floats | None = None) -> None:
        self.values, self.factors = values, factors
        self.count, self.patients = values.shape
        self._parts: Sequence[tuple[Genes, float]] = ()

    @classmethod
    def joined(cls, values: Floats, parts: Sequence[tuple[Genes, float]]) -> Genes:
        """`values` holds the `parts` one after another, each with its factor. Their Gram matrices serve again."""
        genes = cls(values, np.concatenate([np.full(part.count, factor) for part, factor in parts]))
        genes._parts = parts
        return genes

    def release(self) -> None:
        """Called once a fold is done with them. Genes that are cheap to make again free their memory."""

    def penalised_gram(self) -> Floats:
        """A new Gram matrix, with each gene divided by the root of its factor."""
        if self._parts or self.factors is None:
            return reduce(iadd, (part.gram / factor for part, factor in self._parts or [(self, 1.0)]))
        return gram_of(self.values * self.factors[:, None] ** -0.5)

    @cached_property
    def gram(self) -> Floats:
        """Patients × patients."""
        return gram_of(self.values)

    @cached_property
    def rotation(self) -> Rotation:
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


def root_of(gram: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Variables with this Gram matrix, which is overwritten, and the way from their coefficients to patients' weights.

    With more genes than patients, a penalised model on the genes is one on any such variables.
    """
    with all_cores(len(gram) ** 3 / 6):
        root, pivots, rank, _ = dpstrf(gram.T, overwrite_a=True)
    variables = np.triu(root[:rank]).take(np.argsort(pivots), axis=1)

    def by_patient(coef: Floats) -> Floats:
        first = pivots[:rank] - 1
        return scatter(first, solve_triangular(variables.take(first, axis=1), coef, check_finite=False), len(pivots))

    return variables, by_patient


class Rotation:
    """The leading principal components, and then what they leave. A model on `scores` is a model on the genes with
    the same Σ factor·β², however rough the components are.

    squares: each component's sum of squares, and for the other rows the mean of theirs.
    """

    def __init__(self, genes: Genes) -> None:
        self._values, self._factors = genes.values, 1.0 if genes.factors is None else genes.factors
        self._by_patient: Callable[[Floats], Floats] | None = None
        if genes.count >= genes.patients:
            variables, self._by_patient = root_of(genes.penalised_gram())
        else:
            variables = genes.values if genes.factors is None else genes.values * genes.factors[:, None] ** -0.5
        basis = _leading_space(variables) if len(variables) > 2 * _LEADING else np.eye(len(variables))
        leading = product(basis, variables)
        self.squares, vectors = eigh(gram_of(leading.T), driver="evd", check_finite=False)
        self._loadings, self.scores = vectors.T @ basis, vectors.T @ leading
        if len(basis) < len(variables):
            self.scores = np.concatenate([self.scores, variables])
            rest = self.scores[len(basis) :]
            rest -= product(basis.T, leading)
            self.squares = np.append(self.squares, np.full(len(rest), np.vdot(rest, rest) / len(rest)))

    def gene_weights(self, coef: Floats) -> Floats:
        own, rest = np.split(coef, [len(self._loadings)])
        weights = own @ self._loadings + (rest - self._loadings @ rest @ self._loadings if len(rest) else 0.0)
        if self._by_patient:
            return self._values @ self._by_patient(weights) / self._factors
        return weights / np.sqrt(self._factors)


def _leading_space(variables: Floats) -> Floats:
    """Orthonormal rows near the leading loadings, by a random sketch (Halko, Martinsson and Tropp 2011)."""
    sketch = product(np.random.default_rng(0).normal(size=(_LEADING, variables.shape[1])), variables.T)
    return np.linalg.qr(product(product(sketch, variables), variables.T).T).Q.T
