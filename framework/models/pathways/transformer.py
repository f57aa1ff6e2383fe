"""The pathway step as a scikit-learn transformer."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from coxbench.cox.cores import one_core
from coxbench.data.schema import Schema
from coxbench.models.method import Method
from coxbench.models.parameters import DEFAULT_CLIP, parameters
from coxbench.models.pathways.pathway_model import PathwayModel
from coxbench.models.preparation import as_table


@parameters
class Supergenes(TransformerMixin, BaseEstimator):
    """Clinical columns pass through, and genes become supergenes. The parameters are those of `PathwayModel`.

    A later step of a `Pipeline` that tunes itself does so on supergenes that have seen the outcome.
    `PathwayModel` rebuilds them in each fold.
    """

    schema: Schema | None = None
    clinical: Sequence[Any] | None = None
    covariates: str | None = None
    clip: float = DEFAULT_CLIP
    standardize: bool = True
    ties: str = "breslow"
    random_state: int | np.random.RandomState | None = 0
    gene_sets: Any = "go_bp"
    gene_map: Mapping[Any, str] | None = None
    screen_genes: bool = True
    clusters: bool = True
    shuffle: bool = False

    def fit(self, X: Any, y: Any) -> Self:
        step = PathwayModel(Method(), **self.get_params())
        with one_core():
            _, self.scaling_, training = step.prepare(X, y)
            builder = step.builder(training)
            self.loadings_, self.names_ = builder.whole.loadings, builder.names
        self.clinical_ = list(step.on_genes.schema_of(as_table(X)).covariates)
        self.feature_names_in_ = as_table(X).columns.to_numpy(dtype=object)
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        table = as_table(X)
        supergenes = pd.DataFrame((self.loadings_ @ self.scaling_.apply(table)).T, table.index, self.names_)
        out = pd.concat([table[self.clinical_], supergenes], axis=1)
        Schema.of(out, self.clinical_).mark(out)
        return out

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([*self.clinical_, *self.names_], dtype=object)
