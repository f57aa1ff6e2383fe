"""Score tests for all genes at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import erfc

from coxbench.models.estimator import DEFAULT_CLIP, CohortEstimator, one_blas_thread


def screen_genes(
    X: Any,
    y: Any,
    *,
    clinical: Sequence[Any] | None = None,
    covariates: str | None = None,
    ties: str = "breslow",
    clip: float = DEFAULT_CLIP,
) -> pd.DataFrame:
    """Each gene's Cox score test, adjusted for the clinical columns unless `covariates` is `genomic`.

    Returns a row a gene, in the order of `X`, with `chi_square`, `z` (positive where more is riskier) and `p`.
    """
    with one_blas_thread():
        estimator = CohortEstimator(clinical=clinical, covariates=covariates, ties=ties, clip=clip)
        _, scaling, training = estimator.prepare(X, y)
        screen = training.whole.screen
    chi_square = screen.chi_square
    z = np.copysign(np.sqrt(chi_square), screen.score)
    return pd.DataFrame({"chi_square": chi_square, "z": z, "p": erfc(np.abs(z) / np.sqrt(2))}, index=scaling.names)
