"""Lasso and elastic-net Cox regression, for all the folds of a training set at once.

Each fold solves on a small working set of genes. One matrix product then checks every gene in every
fold, and a fold with a violator solves again.
"""

from collections.abc import Sequence
from functools import partial
from operator import methodcaller

import numpy as np

from coxbench.cox.algebra import Floats, Indices, scatter
from coxbench.cox.cores import each, product
from coxbench.cox.fold import Fold, FoldFit
from coxbench.cox.solvers.active_set import WorkingSet, minimise
from coxbench.errors import CoxbenchError

_LONGEST_STRIDE = 0.7  # a warm start helps only if the penalty falls by no more than this factor
_ON_THE_WAY = 0.01  # the tolerance at penalties that only serve as warm starts


def largest_penalty(fold: Fold, factors: Floats | None = None) -> float:
    """The smallest penalty that keeps every gene out."""
    gradient = fold.genes.values @ fold.clinical.expansion.residual
    factors = fold.genes.factors if factors is None else factors
    return float(np.abs(gradient if factors is None else gradient / factors).max(initial=0) / len(fold.rows))


class LassoPath:
    """Minimises −l/n + penalty·Σ fⱼ(l1_ratio·|βⱼ| + (1 − l1_ratio)/2·βⱼ²) in each fold, as glmnet does.

    tolerance: bounds the KKT violation, as a share of the penalty.
    factors: f, a positive number for each gene. By default the genes' own, or else 1.
    """

    def __init__(
        self, folds: Sequence[Fold], tolerance: float, l1_ratio: float = 1.0, factors: Floats | None = None
    ) -> None:
        self._genes, self._tolerance, self._l1_ratio = folds[0].genes.values, tolerance, l1_ratio
        factors = folds[0].genes.factors if factors is None else factors
        self._factors, self._solvers = factors, [_FoldSolver(fold, factors) for fold in folds]
        self._check(self._solvers)
        self._level: float = max(solver.pull.max(initial=0) for solver in self._solvers)

    def __call__(self, penalty: float) -> list[FoldFit]:
        level = penalty * self._l1_ratio
        while level < _LONGEST_STRIDE * self._level:
            self._solve(_LONGEST_STRIDE * self._level, _ON_THE_WAY)
        self._solve(level, self._tolerance)
        return [solver.fit() for solver in self._solvers]

    def _solve(self, level: float, tolerance: float) -> None:
        # The strong rule: a gene's pull seldom grows faster than the penalty falls.
        cut, pending = min(max(2 * level - self._level, 0.8 * level), level), self._solvers
        solve = methodcaller("solve", level, level * (1 / self._l1_ratio - 1), cut, tolerance)
        while pending:
            each(solve, pending, 100 * len(pending[0].chosen) * self._genes.shape[1])
            self._check(pending)
            pending = [solver for solver in pending if solver.pull.max(initial=0) > level * (1 + tolerance)]
        self._level = level

    def _check(self, solvers: list[_FoldSolver]) -> None:
        pulls = product(np.array([solver.at.residual / len(solver.fold.rows) for solver in solvers]), self._genes.T)
        if self._factors is not None:
            pulls /= self._factors
        for solver, pull in zip(solvers, np.abs(pulls, out=pulls), strict=True):
            solver.pull = pull
            pull[solver.chosen] = 0


class _FoldSolver:
    def __init__(self, fold: Fold, factors: Floats | None) -> None:
        self.fold, clinical, self._penalty_factors = fold, fold.clinical, factors
        self.chosen: Indices = np.zeros(0, np.intp)  # in the factor's order, after the clinical variables
        self.pull: Floats = np.zeros(0)  # |gradient| / (n·f) of the genes that are not chosen
        self.at = self._factored_at = clinical.expansion
        self._coef, self._eta = clinical.fit.coef, clinical.fit.eta
        self._factor, self._size, self._waste = np.zeros((0, 0)), 0, 0.0

    def solve(self, l1: float, l2: float, cut: float, tolerance: float) -> None:
        fold, clinical = self.fold, self.fold.clinical
        fixed, patients = len(clinical.variables), len(fold.rows)
        entering, most = np.flatnonzero(self.pull > cut), 50 + len(self.chosen)
        if len(entering) > most:
            entering = entering[np.argpartition(self.pull[entering], -most)[-most:]]
        working = np.concatenate([self.chosen, entering])
        count = fixed + len(working)
        variables = WorkingSet(clinical.variables, fold.genes.values, working)
        if count > len(self._factor):
            grown = np.empty((count + 16, count + 16))
            grown[: self._size, : self._size] = self._factor[: self._size, : self._size]
            self._factor = grown
        l1s, l2s, coef = np.zeros((3, count))
        scale = patients * (1.0 if self._penalty_factors is None else self._penalty_factors[working])
        l1s[fixed:], l2s[fixed:], l2s[:fixed] = scale * l1, scale * l2, clinical.precision
        coef[: len(self._coef)] = self._coef
        members, self._eta, self.at, self._factored_at, self._waste, converged = minimise(
            fold.sets, variables, l1s, l2s, coef, self._eta, self._factor, self._size, self._factored_at,
            self._waste, max(0.9 * tolerance * l1s[fixed:].min(initial=patients * l1), 1e-12),
        )  # fmt: skip
        if not converged:
            raise CoxbenchError(f"The lasso did not converge at penalty={l1 + l2:.3g}. Use a larger penalty.")
        self._size, self.chosen = len(members), working[members[fixed:] - fixed]
        self._coef = np.concatenate([coef[:fixed], coef[members[fixed:]]])

    def fit(self) -> FoldFit:
        clinical, fixed = self.fold.clinical, len(self.fold.clinical.variables)
        beta = partial(scatter, self.chosen, self._coef[fixed:], self.fold.genes.count)
        return FoldFit(self._eta, clinical.basis @ self._coef[:fixed], beta, clinical.separation, loglik=self.at.loglik)
