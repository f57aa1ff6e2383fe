"""What is believed of the coefficients before any outcome is seen. docs/bayes-ridge.md gives the reasons."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from coxbench.cox.algebra import Floats, beyond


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
GENE_VARIANCE = LogNormal(0.4, 0.8)  # due to all genes together
CLINICAL_VARIANCE = LogNormal(0.2, 0.8)  # due to each covariate
SINGLE_GENE_VARIANCE = 0.15  # due to a gene that stands out
NO_BEND, SLIGHT_BEND, CLEAR_BEND = 0.0005, 0.012, 0.08  # due to a covariate's curve, or to an interaction

NO_SPREAD = 0.15  # the probability that only genes which stand out have an effect
ONE_MORE_GENE = 0.4  # the prior odds of k + 1 genes that stand out against k
_WIDEST = 3.0  # times the median: a gene that varies more still is no likelier to matter


class ClinicalPrior:
    """Independent normal effects on `variables`, which are `loadings @ z`.

    A factor has an effect for each level, the reference too, so their order is no matter. A curve's bends, and an
    interaction, are what they have beyond the simpler terms. Each row of `variances` is one prior, with the log
    probability in `log_priors`.
    """

    def __init__(self, z: Floats, terms: Sequence[tuple[Any, range, bool, bool]]) -> None:
        """`terms` are a `Training`'s."""
        unit, plain, bends = np.eye(len(z)), [np.zeros((0, len(z)))], []
        simple = [row for _, rows, _, is_interaction in terms if not is_interaction for row in rows]
        for _, rows, is_factor, is_interaction in (term for term in terms if term[1]):
            if is_interaction:
                bends.append(_loadings_of(z, [*simple, *rows], beyond(z[simple], z[rows])))
            elif is_factor and len(rows) > 1:
                plain.append(_factor_loadings(z[rows]) @ unit[rows])
            else:
                plain.append(unit[rows[:1]])
                # A spline's terms are much alike, so most of their variance goes to the smoothest curve.
                line, curves = z[rows[0]], z[rows[1:]]
                bends.append(_loadings_of(z, rows, curves - np.outer(curves @ line / len(line), line)))
        bends = [found for found in bends if len(found)]
        self.loadings: Floats = np.concatenate([*plain, *bends])
        self.variables: Floats = self.loadings @ z
        # Nothing bends, all may bend slightly, or one term does so clearly.
        shapes = np.vstack(
            [np.full((2, len(bends)), [[NO_BEND], [SLIGHT_BEND]]), np.eye(len(bends)) * CLEAR_BEND + NO_BEND]
        )
        chances = np.append([0.25, 0.45], np.full(len(bends), 0.3 / max(len(bends), 1))) if bends else np.ones(1)
        shapes, steps = shapes[: len(chances)].repeat(list(map(len, bends)), axis=1), range(-5, 6)
        ones = np.ones(sum(map(len, plain)))
        self.central: Floats = np.append(CLINICAL_VARIANCE.median * ones, np.full(shapes.shape[1], SLIGHT_BEND))
        self.variances = np.array(
            [np.append(CLINICAL_VARIANCE.at(step) * ones, own) for step in steps for own in shapes]
        )
        self.log_priors = np.add.outer(list(map(CLINICAL_VARIANCE.log_probability, steps)), np.log(chances)).ravel()


def _loadings_of(z: Floats, used: Sequence[int], variables: Floats) -> Floats:
    """From `z` to these variables, which its `used` rows span, once they are scaled to a total variance of 1."""
    loadings = np.zeros((len(variables), len(z)))
    loadings[:, used] = variables @ np.linalg.pinv(z[list(used)], 1e-10)
    return loadings / np.sqrt(total) if (total := variables.var(axis=1).sum()) > 1e-12 else loadings[:0]


def _factor_loadings(z: Floats) -> Floats:
    """From standardised indicators to one for every level, of total variance 1."""
    frequency = (z > 0).mean(axis=1)
    scale = np.where(frequency > 0, np.sqrt(frequency * (1 - frequency)), 1.0)
    levels = np.vstack([-scale, np.diag(scale)])
    return levels / (np.sqrt((levels @ z).var(axis=1).sum()) or 1)


def gene_shares(values: Floats, scales: Floats) -> tuple[Floats, Floats]:
    """One block's share of its variance for each gene, and each gene's own variance. `scales` divided the genes.

    A gene that hardly varies is mostly measurement error, so its share follows its standard deviation.
    """
    variance = np.einsum("ij,ij->i", values, values) / values.shape[1]
    if not (varies := variance > 0).any():
        return variance, variance
    weights = variance * np.minimum(scales / np.median(scales[varies]), _WIDEST)
    return weights / weights.sum(), variance
