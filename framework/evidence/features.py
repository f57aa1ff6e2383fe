"""The genes as the test sees them, and their modules. Neither has seen who had an event."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import qr
from scipy.sparse import csr_array
from scipy.special import ndtri

from coxbench.cox.algebra import Floats, Indices, kernel

type Singles = NDArray[np.float32]

_MODULES = 30
_POWER_STEPS = 4


def normal_scores(values: Floats) -> Floats:
    """Each row's ranks as normal quantiles. Ties share their mean, and a missing value is 0."""
    grid = np.arange(values.shape[1] * 2 + 2) / (values.shape[1] * 2 + 1)
    return _ranked(values, np.argsort(values), ndtri(grid.clip(grid[1], grid[-2])))


@kernel
def _ranked(values: Floats, order: Indices, quantiles: Floats) -> Floats:
    scores = np.zeros(values.shape)
    for row in range(len(values)):
        present, start = values.shape[1] - np.isnan(values[row]).sum(), 0
        for stop in range(1, present + 1):
            if stop == present or values[row, order[row, stop]] != values[row, order[row, start]]:
                score = quantiles[round((start + stop + 1) / 2 / (present + 1) * (len(quantiles) - 1))]
                for place in range(start, stop):
                    scores[row, order[row, place]] = score
                start = stop
        if 0 < present < values.shape[1]:  # or else ties would set those without an assay apart
            mean = scores[row].sum() / present
            for place in range(present):
                scores[row, order[row, place]] -= mean
    return scores


class Adjustment:
    """Takes out of a gene what the strata and the clinical variables say of it, by weighted least squares."""

    def __init__(self, variables: Floats, stratum: Indices, weights: Floats) -> None:
        weights = weights + 0.05 * weights.mean()  # those who were hardly at risk are so in some draws
        self._stratum, totals = stratum, np.bincount(stratum, weights)
        self._means = csr_array((weights / totals[stratum], (np.arange(len(stratum)), stratum)))
        self._variables = self._centred(variables)
        self._slopes = np.linalg.pinv(self._variables * np.sqrt(weights), rcond=1e-8) * np.sqrt(weights)[:, None]

    def _centred(self, values: Floats) -> Floats:
        return values - (values @ self._means)[:, self._stratum]

    def __call__(self, values: Floats) -> Floats:
        values = self._centred(values)
        values -= values @ self._slopes @ self._variables
        return values


def modules(genes: Singles, random: np.random.Generator) -> Singles:
    """Weighted means of co-expressed genes, which measure what they share with less noise than any one.

    Each grows from a gene that loads on the leading principal components unlike those before it.
    """
    count = min(_MODULES, *genes.shape)
    basis = random.standard_normal((genes.shape[1], count), np.float32)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(genes.T @ (genes @ basis))[0]
    centres = genes[qr((genes @ basis).T, mode="r", pivoting=True)[1][:count]]
    lengths = np.sqrt(np.einsum("ij,ij->i", genes, genes))
    for power in (3, 5):
        likeness = centres @ genes.T / lengths
        likeness /= np.abs(likeness).max(axis=1, keepdims=True)
        centres = likeness * np.abs(likeness) ** (power - 1) @ genes
    return centres
