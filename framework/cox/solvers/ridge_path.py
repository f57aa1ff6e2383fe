"""Ridge Cox regression, for all the folds of a training set at once.

The genes are rotated to their principal components, where there are at most as many unknowns as
patients and the Hessian is nearly diagonal. Preconditioned conjugate gradients then need two matrix
products a step, which the folds share.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from coxbench.cox.algebra import Floats, add_scaled, dot, kernel
from coxbench.cox.cores import product
from coxbench.cox.fold import Fold, FoldFit
from coxbench.cox.genes import Genes
from coxbench.cox.likelihood import Expansion, expand, white_dot, whiten
from coxbench.cox.risk_sets import RiskSets
from coxbench.errors import CoxbenchError

_MOST_STEPS = 20_000


class RidgePath:
    """Maximises l − (penalty/2)·Σ fⱼβⱼ² in each fold.

    tolerance: bounds the remaining step, in standard errors.
    factors: f, a positive number for each gene. By default the genes' own, or else 1.
    """

    def __init__(self, folds: Sequence[Fold], tolerance: float, factors: Floats | None = None) -> None:
        self._folds, self._tolerance, self._z, genes = folds, tolerance, folds[0].z, folds[0].genes
        self._rotation = (genes if factors is None else Genes(genes.values, factors)).rotation
        clinical = [fold.clinical for fold in folds]
        self._z_precision = np.array([[c.precision.max(initial=0)] for c in clinical])
        self._z_covariance = np.array([c.basis @ np.linalg.solve(c.fit.information, c.basis.T) for c in clinical])
        rates = np.array([[fold.sets.event.sum() / fold.genes.patients] for fold in folds])
        self._gene_information = 0.7 * rates * self._rotation.squares
        gammas = np.array([c.basis @ c.fit.coef for c in clinical])
        self._start = np.concatenate([gammas, np.zeros_like(self._gene_information)], axis=1)
        self._solved: list[tuple[float, Floats]] = []  # (log penalty, folds × coefficients)

    def __call__(self, penalty: float) -> list[FoldFit]:
        size, coef = len(self._z), self._extrapolate(np.log(penalty))
        eta, expansions = self._maximise(coef, penalty)
        self._solved = [*self._solved[-3:], (np.log(penalty), coef)]
        return [
            FoldFit(
                eta[k],
                coef[k, :size],
                partial(self._rotation.gene_weights, coef[k, size:]),
                fold.clinical.separation,
                loglik=expansions[k].loglik,
            )
            for k, fold in enumerate(self._folds)
        ]

    def _extrapolate(self, position: float) -> Floats:
        """Continue the polynomial through the last solutions, while the penalties fall in small steps."""
        positions = [at for at, _ in self._solved]
        steps = -np.diff([*positions, position])
        if not (len(steps) and (steps > 0.05).all() and (steps < 0.7).all()):
            return self._start.copy()
        guess = np.zeros_like(self._start)
        for at, coef in self._solved:
            guess += coef * np.prod([(position - other) / (at - other) for other in positions if other != at])
        return guess

    def _predict(self, coef: Floats) -> Floats:
        return coef[:, : len(self._z)] @ self._z + product(coef[:, len(self._z) :], self._rotation.scores)

    def _maximise(self, coef: Floats, penalty: float) -> tuple[Floats, list[Expansion]]:
        """Move `coef` to the optimum, and return η and the folds' expansions there."""
        size, folds = len(self._z), self._folds
        precision = np.full_like(coef, penalty)
        precision[:, :size] = self._z_precision
        eta = self._predict(coef)
        expansions = [expand(fold.sets, row) for fold, row in zip(folds, eta, strict=True)]
        gradient, direction, scaled = np.empty_like(coef), np.zeros_like(coef), np.zeros_like(coef)
        decrement, diagonal = np.full(len(folds), np.inf), self._gene_information + penalty
        for _ in range(_MOST_STEPS):
            residuals = np.array([at.residual for at in expansions])
            gradient[:, :size], gradient[:, size:] = residuals @ self._z.T, product(residuals, self._rotation.scores.T)
            gradient -= precision * coef
            overlap, previous = np.vecdot(gradient, scaled), decrement
            scaled[:, :size] = np.vecdot(self._z_covariance, gradient[:, None, :size])
            scaled[:, size:] = gradient[:, size:] / diagonal
            decrement = np.vecdot(gradient, scaled) + 1e-300
            moving = np.flatnonzero(decrement > self._tolerance**2).tolist()
            if not moving:
                return eta, expansions
            direction *= np.maximum((decrement - overlap) / np.maximum(previous, self._tolerance**2), 0)[:, None]
            direction += scaled
            move = self._predict(direction)
            for k in moving:
                expansions[k] = _advance(
                    folds[k].sets, expansions[k], precision[k], coef[k], direction[k], eta[k], move[k]
                )
        raise CoxbenchError(f"Ridge did not converge at penalty={penalty:.3g}. Use a larger penalty.")


@kernel
def _advance(
    sets: RiskSets,
    at: Expansion,
    precision: Floats,
    coef: Floats,
    direction: Floats,
    eta: Floats,
    move: Floats,
) -> Expansion:
    """Take the Newton step along `direction`, whose effect on η is `move`; halve it until it helps."""
    white, pull, stiffness = whiten(sets, at, move[None, :])[0], 0.0, 0.0
    for j in range(len(coef)):
        pull += precision[j] * coef[j] * direction[j]
        stiffness += precision[j] * direction[j] ** 2
    length = (dot(at.residual, move, len(move)) - pull) / (white_dot(len(sets.order), white, white) + stiffness)
    add_scaled(eta, length, move, len(eta))
    reached = expand(sets, eta)
    while reached.loglik - length * (pull + length * stiffness / 2) < at.loglik - 1e-12 * (1 + abs(at.loglik)):
        length /= 2
        add_scaled(eta, -length, move, len(eta))
        reached = expand(sets, eta)
    add_scaled(coef, length, direction, len(coef))
    return reached
