"""The rows that one fit may learn from, with their clinical model and gene screen."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from coxbench.cox.algebra import Floats, Indices
from coxbench.cox.genes import Genes
from coxbench.cox.likelihood import expand, white_products, whiten
from coxbench.cox.newton import EXACT, fit_cox, newton
from coxbench.cox.risk_sets import RiskSets
from coxbench.cox.screen import Screen

SEPARATION_PRIOR = 1.0  # the precision of N(0, 1), on standardised variables


class FoldFit(NamedTuple):
    """One candidate model. `eta` covers every training patient, held-out ones too."""

    eta: Floats
    gamma: Floats  # clinical coefficients
    beta: Callable[[], Floats]  # gene weights; only the chosen candidate's are ever computed
    separation: bool
    coef: Floats | None = None  # of `fit_with`, where a larger model may start from them
    loglik: float | None = None  # of the fold's own rows, if the solver knows it


class ClinicalFit:
    """The Cox model on the clinical variables alone, from which every method starts.

    It works in the directions that these rows can identify, so a collinear column or an absent factor
    level needs no care later. If it diverges, it and every model built on it get the separation prior.
    """

    def __init__(self, sets: RiskSets, z: Floats) -> None:
        white = whiten(sets, expand(sets, np.zeros(z.shape[1])), z)
        information, directions = np.linalg.eigh(white_products(sets, white, white))
        directions[~white.any(axis=1)] = 0  # not even rounding gives a constant a coefficient
        self.basis: Floats = directions[:, information > 1e-10 * max(information.max(initial=0), 1)]
        self.variables: Floats = self.basis.T @ z
        self.fit = fit_cox(sets, self.variables)
        self.separation = self.fit.diverged
        self.precision = np.full(len(self.variables), SEPARATION_PRIOR * self.separation)
        if self.separation:
            self.fit = fit_cox(sets, self.variables, self.precision)
        self.expansion = expand(sets, self.fit.eta)


class Fold:
    """Some rows of a training set: those in `sets`. `z` and `genes` keep all of its patients."""

    def __init__(self, sets: RiskSets, z: Floats, genes: Genes) -> None:
        self.sets, self.z, self.genes = sets, z, genes
        self.rows: Indices = np.sort(sets.order).astype(np.intp)

    @cached_property
    def clinical(self) -> ClinicalFit:
        return ClinicalFit(self.sets, self.z)

    @cached_property
    def screen(self) -> Screen:
        clinical = self.clinical
        return Screen.of(self.sets, clinical.fit, clinical.expansion, clinical.variables, self.genes.values)

    @cached_property
    def ranking(self) -> Indices:
        """Genes by their adjusted score test, best first."""
        return np.argsort(-self.screen.chi_square)

    def with_genes(self, genes: Genes) -> Fold:
        fold = Fold(self.sets, self.z, genes)
        fold.clinical = self.clinical
        return fold

    def fit_without_genes(self) -> FoldFit:
        clinical, count = self.clinical, self.genes.count
        gamma = clinical.basis @ clinical.fit.coef
        return FoldFit(clinical.fit.eta, gamma, lambda: np.zeros(count), clinical.separation)

    def fit_with(
        self, features: Floats, gene_weights: Callable[[Floats], Floats], fewer: FoldFit | None = None
    ) -> FoldFit:
        """The unpenalised fit on the clinical variables and a few features made of genes.

        fewer: a fit on the first of these features, to start from.
        """
        clinical, size = self.clinical, len(self.clinical.variables)
        variables = np.concatenate([clinical.variables, features])
        known = clinical.fit.coef if fewer is None or fewer.coef is None else fewer.coef
        precision, start = np.zeros(len(variables)), np.zeros(len(variables))
        precision[:size], start[: len(known)] = clinical.precision, known
        fit = newton(self.sets, variables, precision, start, EXACT)
        coef = None if fit.diverged else fit.coef
        separation = clinical.separation or fit.diverged
        if fit.diverged:
            variances = np.append(np.ones(size), features[:, self.rows].var(axis=1))
            fit = fit_cox(self.sets, variables, SEPARATION_PRIOR * variances)
        return FoldFit(
            fit.eta,
            clinical.basis @ fit.coef[:size],
            lambda: gene_weights(fit.coef[size:]),
            separation,
            coef,
            fit.loglik,
        )
