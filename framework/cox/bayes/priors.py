"""What is believed of the coefficients before any outcome is seen. docs/bayes-ridge.md gives the reasons."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from coxbench.cox.algebra import Floats, kernel
from coxbench.cox.genes import Genes


class LogNormal(NamedTuple):
    """The prior of a variance, on a grid that doubles at each step from the median."""

    median: float
    deviation: float  # of its logarithm

    def at(self, step: int) -> float:
        return float(self.median * 2.0**step)

    def log_probability(self, step: int) -> float:
        spacing = np.log(2) / self.deviation
        return float(np.log(spacing / np.sqrt(2 * np.pi)) - (step * spacing) ** 2 / 2)


# Variances of the log hazard.
GENE_VARIANCE = LogNormal(0.3, 0.75)  # due to all genes together
CLINICAL_VARIANCE = LogNormal(0.3, 1.0)  # due to each covariate
SINGLE_GENE_VARIANCE = 0.15  # due to a gene that stands out

NO_SPREAD = "none"  # the family in which only genes that stand out have an effect
FAMILY_PROBABILITY = {NO_SPREAD: 0.2, "variable": 0.5, "connected": 0.2, "equal": 0.1}
TREND_SHARES = (0.3, 0.9)  # of a factor's variance: its levels may be in no order, or in order
ONE_MORE_GENE = 0.75  # the prior odds of k + 1 genes that stand out against k


class ClinicalPrior:
    """Independent normal effects on `variables`, which are `loadings @ z`.

    A factor has an effect for each level, the reference too, and a trend along its levels.
    Each row of `variances` is one prior, with the log probability in `log_priors`.
    """

    def __init__(self, z: Floats, terms: Iterable[tuple[Any, range, bool, bool]]) -> None:
        """`terms` are a `Training`'s."""
        blocks, shares = [np.zeros((0, 0))], [np.zeros((len(TREND_SHARES), 0))]
        for _, rows, is_factor, _ in terms:
            if is_factor and len(rows) > 1:
                blocks.append(_factor_loadings(z[rows]))
                shares.append(np.array([[*[1 - t] * (len(rows) + 1), t] for t in TREND_SHARES]))
            elif rows:
                blocks.append(np.eye(len(rows)))
                shares.append(np.ones((2, len(rows))))
        self.loadings: Floats = block_diag(*blocks)
        self.variables: Floats = self.loadings @ z
        share, steps = np.concatenate(shares, axis=1), range(-6, 7)
        self.central: Floats = CLINICAL_VARIANCE.median * share.mean(axis=0)
        self.variances: Floats = np.concatenate([CLINICAL_VARIANCE.at(step) * share for step in steps])
        by_step = np.array([CLINICAL_VARIANCE.log_probability(step) for step in steps])
        self.log_priors: Floats = np.repeat(by_step - np.log(len(share)), len(share))


def _factor_loadings(z: Floats) -> Floats:
    """From standardised indicators to one for every level, of total variance 1, and a trend of variance 1."""
    frequency = (z > 0).mean(axis=1)
    scale = np.where(frequency > 0, np.sqrt(frequency * (1 - frequency)), 1.0)
    levels = np.vstack([-scale, np.diag(scale)])
    trend = np.arange(len(levels)) @ levels
    return np.vstack([levels / (np.sqrt((levels @ z).var(axis=1).sum()) or 1), trend / ((trend @ z).std() or 1)])


class GenePriors:
    """Ways to divide the genes' variance among them, by name in `shares`. A constant gene gets none.

    `scales` are what the genes were divided by.
    """

    def __init__(self, genes: Genes, scales: Floats) -> None:
        self.variance, fourth_moment = _moments(genes.values)
        self.shares: dict[str, Floats] = {}
        if self.variance.any():
            # An infinite divisor turns whatever a constant gene has into 0.
            self.divisor: Floats = np.where(self.variance > 0, self.variance, np.inf)
            kurtosis = np.maximum(fourth_moment / self.divisor**2, 1)
            connectivity = _squared_products(genes) / self.divisor
            weights = {
                "variable": self.variance * scales**2 * connectivity / kurtosis**2,
                "connected": self.variance * connectivity**2 / kurtosis**2,
                "equal": self.variance,
            }
            self.shares = {name: weight / weight.sum() for name, weight in weights.items()}


def _squared_products(genes: Genes) -> Floats:
    """For each gene, the sum of its squared products with all genes."""
    values = genes.values
    if genes.count < genes.patients:
        return np.square(values @ values.T).sum(axis=1)
    return np.vecdot(values @ genes.gram, values)


@kernel
def _moments(values: Floats) -> tuple[Floats, Floats]:
    """The second and fourth moments of centred rows."""
    count, patients = values.shape
    second, fourth = np.empty(count), np.empty(count)
    for row in range(count):
        squares, fourths = 0.0, 0.0
        for i in range(patients):
            square = values[row, i] ** 2
            squares += square
            fourths += square**2
        second[row], fourth[row] = squares / patients, fourths / patients
    return second, fourth
