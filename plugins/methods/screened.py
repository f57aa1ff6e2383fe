"""What the forest and boosting share: trees on the clinical covariates and a few screened genes."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

import coxbench


@dataclass(kw_only=True, repr=False, eq=False)
class ScreenedTrees(BaseEstimator):
    """Among thousands of genes a tree would seldom meet a covariate, so only the best few genes go in.

    n_genes: how many, by their score tests adjusted for the covariates. Each fit screens its own rows.
    """

    n_genes: int = 30
    clinical: Sequence[str] = ()
    random_state: int | None = None

    tune_by_default: ClassVar[bool] = False  # a search costs as much as some twenty fits

    def trees(self) -> Any:
        raise NotImplementedError

    def tree_parameters(self) -> dict[str, Any]:
        return {name: value for name, value in self.get_params().items() if name not in ("n_genes", "clinical")}

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        if not isinstance(self.n_genes, Integral) or self.n_genes < 1:
            raise coxbench.CoxbenchError(f"n_genes={self.n_genes!r} must be a whole number, 1 or more.")
        self.genes_: list[str] = []
        if X.shape[1] > len(self.clinical):
            tests = coxbench.screen_genes(X, y, clinical=self.clinical, clip=0)  # clipped already, if at all
            self.genes_ = tests["chi_square"].nlargest(self.n_genes).index.tolist()
        if self.clinical:
            self.cox_: Any = coxbench.make_method("clinical", clinical=self.clinical).fit(X[list(self.clinical)], y)
        self.trees_: Any = self.trees().fit(self._features(X), y)
        return self

    def predict(self, X: pd.DataFrame) -> NDArray[np.float64]:
        return self.trees_.predict(self._features(X))

    def _features(self, X: pd.DataFrame) -> NDArray[np.float64]:
        """With the covariates' Cox score, which lets one split use all of them."""
        covariates = X[sorted(self.clinical)]
        score = [self.cox_.predict(covariates)] if self.clinical else []
        return np.column_stack([*score, covariates, X[self.genes_]])
