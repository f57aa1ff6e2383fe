"""The score test of every gene, adjusted for the clinical fit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coxbench.cox.algebra import Floats, Indices, add_scaled, dots_into, extend_factor, kernel
from coxbench.cox.late_entry import exposure, weigh
from coxbench.cox.likelihood import Expansion, hessian_product
from coxbench.cox.newton import CoxFit
from coxbench.cox.risk_sets import RiskSets, until_of

_TILE = 32  # genes that take the walk side by side, in the processor's vector registers


class Screen(NamedTuple):
    """Each gene's score U and information I_gg − I_gz I_zz⁻¹ I_zg at the clinical fit."""

    score: Floats
    information: Floats

    @classmethod
    def of(cls, sets: RiskSets, fit: CoxFit, at: Expansion, z: Floats, genes: Floats) -> Screen:
        terms, until = _linear_terms(sets, at, z, fit.information), until_of(sets)
        return cls(
            *_screen(sets, until, np.argsort(until), np.argsort(sets.order).astype(np.uint32), fit.eta, terms, genes)
        )

    @property
    def chi_square(self) -> Floats:
        return self.score**2 / np.where(self.information > 0, self.information, np.inf)


@kernel
def _linear_terms(sets: RiskSets, at: Expansion, z: Floats, z_information: Floats) -> Floats:
    """Rows whose products with a gene are its score and then terms whose squares add up to I_gz I_zz⁻¹ I_zg."""
    factor, terms = z_information.copy(), np.zeros((len(z) + 1, z.shape[1]))
    add_scaled(terms[0], 1.0, at.residual, z.shape[1])
    for k in range(len(z)):
        extend_factor(factor, k, 0.0)
        add_scaled(terms[k + 1], 1.0, hessian_product(sets, at, z[k]), z.shape[1])
        for j in range(k):
            add_scaled(terms[k + 1], -factor[k, j], terms[j + 1], z.shape[1])
        for i in range(z.shape[1]):
            terms[k + 1, i] *= factor[k, k]
    return terms


@kernel
def _screen(
    sets: RiskSets,
    until: NDArray[np.int64],
    leavers: Indices,
    by_patient: Indices,
    eta: Floats,
    terms: Floats,
    genes: Floats,
) -> tuple[Floats, Floats]:
    """I_gg is the difference of squares of late_entry.py, which holds for any outcome."""
    order, closes, size = sets.order, sets.closes, len(sets.order)
    weight, inverse, afresh = np.zeros(size), np.zeros(size), np.zeros(size)
    weigh(sets, until, eta, weight, inverse, afresh)
    exposed = exposure(sets, until, inverse)
    score, information, tile = np.zeros(len(genes)), np.zeros(len(genes)), np.zeros((size, _TILE))
    total, of_tied, squares, of_means = np.empty(_TILE), np.empty(_TILE), np.empty(_TILE), np.empty(_TILE)
    for first in range(0, len(genes), _TILE):
        block = genes[first : first + _TILE]
        for j in range(0, len(block), 4):
            last = len(block) - 1
            a, b, c, d = block[j], block[min(j + 1, last)], block[min(j + 2, last)], block[min(j + 3, last)]
            for i in by_patient:
                patient = order[i]
                tile[i, j], tile[i, j + 1], tile[i, j + 2], tile[i, j + 3] = (
                    a[patient],
                    b[patient],
                    c[patient],
                    d[patient],
                )
        squares[:], of_means[:], start, gone = 0.0, 0.0, 0, 0
        for i in range(size):
            while gone < size and until[leavers[gone]] <= i:
                _add_row(total, -weight[leavers[gone]], tile, leavers[gone])
                gone += 1
            if sets.opens[i] or afresh[i]:
                total[:], start = 0.0, i if sets.opens[i] else start
                for k in range(start, i):
                    _add_row(total, weight[k] * (until[k] > i), tile, k)
            joining, mu, tied = weight[i], weight[i] * exposed[i], closes[i]
            for j in range(_TILE):
                total[j] += joining * tile[i, j]
                squares[j] += mu * tile[i, j] ** 2
            if tied:
                of_tied[:] = 0.0
                for k in range(i - tied + 1, i + 1 if sets.efron else 0):
                    _add_row(of_tied, weight[k], tile, k)
                for r in range(tied):
                    removed, share = r / tied, inverse[i - r]
                    for j in range(_TILE):
                        of_means[j] += ((total[j] - removed * of_tied[j]) * share) ** 2
        for k in range(len(terms) - 1, -1, -1):  # which leaves the scores in `total`
            dots_into(total, block, terms[k], len(block), block.shape[1])
            for j in range(len(block) if k else 0):
                of_means[j] += total[j] ** 2
        for j in range(len(block)):
            if squares[j] - of_means[j] > 1e-11 * squares[j]:
                score[first + j], information[first + j] = total[j], squares[j] - of_means[j]
    return score, information


@kernel
def _add_row(total: Floats, factor: float, tile: Floats, row: int) -> None:
    for j in range(_TILE):
        total[j] += factor * tile[row, j]
