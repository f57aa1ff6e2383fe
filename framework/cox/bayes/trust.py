"""How far to trust risk scores that come from elsewhere, given a fit without them."""

import numpy as np
from scipy.special import logsumexp

from coxbench.cox.algebra import Floats
from coxbench.cox.bayes.laplace import Posterior

# A prior's probability, the mean of a lone score's coefficient, and its deviations: for all scores together, and each.
_PRIORS = ((0.2, 0.0, 0.0, 0.0), (0.7, 0.45, 0.22, 0.15), (0.1, 0.0, 0.0, 0.4))


def weigh_scores(fit: Posterior, scores: Floats) -> tuple[float, Floats, Floats]:
    """The change in log evidence, the scores' coefficients, and the change in the fit's own, on its quadratic form.

    The scores are useless, or about as good here as at home, or each anything at all. They overlap, so several
    share the trust that one would get.
    """
    (information, _, products), pull, count = fit.adjusted(scores), scores @ fit.at.residual, len(scores)
    log_weights, modes = [], []
    for probability, mean, together, each in _PRIORS:
        centre, covariance = np.full(count, mean / count**0.5), (together**2 + each**2 * np.eye(count)) / count
        left, system = pull - information @ centre, np.eye(count) + covariance @ information
        step = np.linalg.solve(system, covariance @ left)
        gain = (pull + left) @ centre + left @ step - np.linalg.slogdet(system)[1]
        log_weights.append(np.log(probability) + gain / 2)
        modes.append(centre + step)
    total = logsumexp(log_weights)
    trust = np.exp(log_weights - total) @ modes
    return float(total), trust, -fit.solve(products @ trust)
