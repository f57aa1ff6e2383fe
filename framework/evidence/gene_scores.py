"""Three statistics of the genes' scores, each suited to another kind of signal."""

import numpy as np

from coxbench.cox.algebra import Floats
from coxbench.evidence.features import Singles, modules

STATISTICS = {"single genes": 0.66, "modules": 0.28, "all genes": 0.06}  # with each one's share in the combined test

_TILT = 0.42  # exp(0.42·z²) is the likelihood ratio of an effect whose prior has a standard deviation of 2.3 errors
_CELLS = 500_000  # handled at a time, so that they stay in the processor's cache


class GeneScores:
    """From residuals r and expected events μ, each draws × patients, to the genes' squared scores and their summaries.

    A gene's score Σ rᵢgᵢ has the variance Σ vᵢgᵢ², with v = (r² + 3μ)/4. Both r² and μ estimate a residual's
    variance. μ is the steadier, and r² keeps the score of a gene that few patients express within bounds.
    """

    def __init__(self, genes: Singles, random: np.random.Generator) -> None:
        self._genes, self._modules = genes, modules(genes, random)
        self._lengths = np.einsum("ij,ij->j", genes, genes)  # the diagonal of the patients' Gram matrix K

    def __call__(self, residuals: Floats, expected: Floats) -> tuple[Floats, Singles]:
        """Draws × `STATISTICS`, and draws × genes."""
        r, v = residuals.astype(np.float32), ((residuals**2 + 3 * expected) / 4).astype(np.float32)
        diagonal = np.square(r) @ self._lengths
        # Σ r² wanders from draw to draw, and would move all genes' scores together.
        v *= (diagonal / (v @ self._lengths))[:, None]
        squares, total = _squared_scores(r, v, self._genes)
        of_modules = _squared_scores(r, v, self._modules)[0]
        return np.column_stack([_evidence(squares), _evidence(of_modules), total / diagonal]), squares


def _squared_scores(r: Singles, v: Singles, features: Singles) -> tuple[Singles, Floats]:
    """Each over its variance, and the plain sum rᵀKr."""
    squares, total, step = np.empty((len(r), len(features)), np.float32), np.zeros(len(r)), max(256, _CELLS // len(r))
    for start in range(0, len(features), step):
        block = features[start : start + step]
        scores = np.square(r @ block.T)
        total += scores.sum(axis=1)
        np.divide(scores, v @ np.square(block).T + 1e-30, out=squares[:, start : start + step])
    return squares, total


def _evidence(squares: Singles) -> Floats:
    """The log of the summed likelihood ratios: close to the largest, but several near ones add up."""
    largest = squares.max(axis=1)
    ratios = squares - largest[:, None]
    ratios *= _TILT
    return _TILT * largest + np.log(np.exp(ratios.clip(-60, out=ratios), out=ratios).sum(axis=1))
