"""An ordinary scikit-learn estimator, with a search space for Optuna."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import pandas as pd
from sklearn.base import BaseEstimator

import coxbench


class SignAverage(BaseEstimator):
    """Cox regression on the covariates and the signed mean of the best genes.

    n_genes: how many genes the signature has; tuned unless given.
    """

    search_space: ClassVar[dict[str, Any]] = {"n_genes": (1, 200, "log")}
    shrinks_clinical = False  # without genes it is the plain Cox model

    def __init__(self, n_genes: int = 20, clinical: Sequence[str] = ()) -> None:
        self.n_genes = n_genes
        self.clinical = clinical

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        if X.shape[1] == len(self.clinical):
            raise coxbench.Declined("A signature needs genes.")
        best = coxbench.screen_genes(X, y, clinical=self.clinical, clip=0).nlargest(self.n_genes, "chi_square")
        self.signs_ = best["z"].ge(0) * 2.0 - 1
        features = self._features(X)
        self.cox_ = coxbench.make_method("clinical", clinical=list(features)).fit(features, y)
        return self

    def predict(self, X: pd.DataFrame) -> Any:
        return self.cox_.predict(self._features(X))

    def _features(self, X: pd.DataFrame) -> pd.DataFrame:
        return X[list(self.clinical)].assign(signature=X[self.signs_.index] @ self.signs_ / len(self.signs_))
