"""Score tests for all genes at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import erfc

from coxbench.cox.cores import one_core
from coxbench.data.schema import Schema
from coxbench.models.method import Method
from coxbench.models.parameters import DEFAULT_CLIP


def screen_genes(
    X: Any,
    y: Any,
    *,
    schema: Schema | None = None,
    clinical: Sequence[Any] | None = None,
    covariates: str | None = None,
    ties: str = "breslow",
    clip: float = DEFAULT_CLIP,
) -> pd.DataFrame:
    """Each gene's Cox score test, U² / (I_gg − I_gz I_zz⁻¹ I_zg), at the fit of the covariates z.

    Parameters
    ----------
    X : pandas.DataFrame, shape = (n_patients, n_columns)
    y : structured array, shape = (n_patients,)
    schema, clinical, covariates, ties, clip
        As for a method. With `covariates="genomic"` the tests are not adjusted.

    Returns
    -------
    tests : pandas.DataFrame, shape = (n_genes, 3)
        `chi_square`, `z` (positive where more is riskier) and `p`, in the order of `X`.
    """
    with one_core():
        estimator = Method(schema=schema, clinical=clinical, covariates=covariates, ties=ties, clip=clip)
        _, scaling, training = estimator.prepare(X, y)
        screen = training.whole.screen
    chi_square = screen.chi_square
    z = np.copysign(np.sqrt(chi_square), screen.score)
    return pd.DataFrame({"chi_square": chi_square, "z": z, "p": erfc(np.abs(z) / np.sqrt(2))}, index=scaling.names)
