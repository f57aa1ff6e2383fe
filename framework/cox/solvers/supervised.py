"""The pieces of Bair and Tibshirani's supervised PCA, for all genes or for one gene set."""

import numpy as np

from coxbench.cox.algebra import Floats, interpolate, kernel
from coxbench.cox.fold import ClinicalFit
from coxbench.cox.likelihood import Expansion, whiten
from coxbench.cox.newton import EXACT, newton
from coxbench.cox.risk_sets import RiskSets

THRESHOLDS = 20
FEWEST_GENES = 2  # a fold with fewer above the threshold is skipped
HELD_OUT_FOLDS, REPEATS = 2, 5
_GENES_AT_ONCE = 500


@kernel
def moderated_scores(score: Floats, information: Floats) -> Floats:
    """U / (√I + s₀), where s₀ is the median √I of the genes that vary."""
    roots = np.sqrt(information)
    varying = roots[roots > 0.0]
    return score / (roots + (np.median(varying) if len(varying) else 1.0))


@kernel
def threshold_grid(strengths: Floats, fewest: int) -> Floats:
    """Even steps, highest first, from the quantile that keeps `fewest` genes to the smallest |score|."""
    ordered = strengths[ascending(strengths)]
    top = interpolate(ordered, max(1 - fewest / len(ordered), 0.0) * (len(ordered) - 1))
    return ordered[0] + (top - ordered[0]) * np.arange(THRESHOLDS - 1.0, -1.0, -1.0) / (THRESHOLDS - 1)


@kernel
def count_above(strengths: Floats, threshold: float) -> int:
    """The slack keeps the gene whose score is the threshold. A gene that does not vary never counts."""
    count = 0
    for strength in strengths:
        count += strength > threshold * (1 - 1e-12)
    return count


@kernel
def ascending(values: Floats) -> np.ndarray:
    return np.argsort(values)


class HeldOut:
    """Rows on which a score is judged by refitting a Cox model, beside the clinical variables."""

    def __init__(self, sets: RiskSets, z: Floats) -> None:
        self.rows = sets.order
        sets, z = sets._replace(order=np.arange(len(self.rows), dtype=np.uint32)), z[:, self.rows]
        clinical = ClinicalFit(sets, z)
        # The last variable is the slot for the score.
        variables = np.concatenate([clinical.variables, np.zeros((1, z.shape[1]))])
        precision, start = np.append(clinical.precision, 0.0), np.append(clinical.fit.coef, 0.0)
        self.model = (sets, variables, precision, start, clinical.expansion)

    def score_test_terms(self, genes: Floats) -> Floats:
        """For each gene, terms that are linear in its held-out values, so that a component's are their sum.

        The last is the score U. The squares of the others add up to the information, adjusted for z.
        """
        sets, variables, precision, _, at = self.model
        clinical = np.hstack([whiten(sets, at, variables[:-1]), np.diag(np.sqrt(precision[:-1]))])
        terms, basis = np.zeros((len(genes), clinical.shape[1] + 1)), np.linalg.qr(clinical.T).Q
        for first in range(0, len(genes), _GENES_AT_ONCE):
            part, held = terms[first : first + _GENES_AT_ONCE], genes[first : first + _GENES_AT_ONCE].take(self.rows, 1)
            part[:, : len(self.rows)], part[:, -1] = whiten(sets, at, held), held @ at.residual
            part[:, :-1] -= (part[:, :-1] @ basis) @ basis.T
        return terms

    def likelihood_ratio(self, score: Floats) -> float:
        self.model[1][-1] = score[self.rows]
        return likelihood_ratio(*self.model, EXACT)


@kernel
def likelihood_ratio(
    sets: RiskSets, variables: Floats, precision: Floats, start: Floats, at: Expansion, tolerance: float
) -> float:
    """The statistic for adding the last variable to the fit `start`. Never 0, so that it has a logarithm."""
    before = at.loglik
    for j in range(len(start)):
        before -= precision[j] * start[j] ** 2 / 2
    return max(2 * (newton(sets, variables, precision, start, tolerance).objective - before), 1e-12)
