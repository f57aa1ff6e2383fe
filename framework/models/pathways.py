"""The pathway step of Chen and Wang (2009): genes become one supergene for each gene set."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.base import TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from coxbench.cox.algebra import Floats
from coxbench.data.gene_sets import GeneSets, load_gene_sets
from coxbench.models.base import Method, as_method
from coxbench.models.estimator import CohortEstimator, Prepared, one_blas_thread, parameters
from coxbench.models.model import Learned, Linear, Predictor
from coxbench.models.preparation import as_table
from coxbench.models.sharing import shared
from coxbench.models.supergenes import SupergeneBuilder
from coxbench.models.training import Training

_say_once = cache(logging.getLogger("coxbench").info)


@parameters
class PathwayStep(CohortEstimator):
    """The parameters of the pathway step.

    gene_sets: `go_bp`, a GMT file, or a mapping from set to genes.
    gene_map: probe to gene; by default the cohort's. A gene is the median of its probes.
    screen_genes: give each set its own threshold. Otherwise a supergene is the set's plain first component.
    clusters: add k-means clusters of the genes that are in no set.
    shuffle: a control that fills the sets with random genes, and keeps their sizes and overlaps.
    """

    gene_sets: str | PathLike[str] | Mapping[str, Sequence[str]] | GeneSets = "go_bp"
    gene_map: Mapping[Any, str] | None = None
    screen_genes: bool = True
    clusters: bool = True
    shuffle: bool = False

    def probe_map(self, table: pd.DataFrame) -> Mapping[Any, str] | None:
        given = table.attrs.get("gene_map", {}) if self.gene_map is None else self.gene_map
        genes = {probe: str(gene).strip() for probe, gene in given.items() if not pd.isna(gene)}
        return {probe: gene for probe, gene in genes.items() if gene and "///" not in gene} if len(given) else None

    def builder(self, training: Training) -> SupergeneBuilder:
        settings = (load_gene_sets(self.gene_sets), self.screen_genes, self.clusters, self.shuffle, self.seed)
        builder = shared(lambda: SupergeneBuilder(training, *settings), (training,), settings)
        _say_once(builder.match.summary)
        return builder


@parameters
class Supergenes(TransformerMixin, PathwayStep):
    """The pathway step as a transformer: clinical columns pass through, and genes become supergenes.

    A later step of a `Pipeline` that tunes itself does so on supergenes that have seen the outcome.
    `PathwayModel` rebuilds them in each fold.
    """

    def fit(self, X: Any, y: Any) -> Self:
        with one_blas_thread():
            _, self.scaling_, training = self.prepare(X, y)
            builder = self.builder(training)
            self.loadings_, self.names_ = builder.whole.loadings, builder.names
        self.clinical_ = self.clinical_columns(as_table(X))
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        table = as_table(X)
        supergenes = pd.DataFrame((self.loadings_ @ self.scaling_.apply(table)).T, table.index, self.names_)
        out = pd.concat([table[self.clinical_], supergenes], axis=1)
        out.attrs = {"clinical": self.clinical_}
        return out

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([*self.clinical_, *self.names_], dtype=object)


@dataclass(frozen=True)
class _Projected:
    loadings: csr_array
    on_supergenes: Predictor

    def __call__(self, z: Floats, genes: Floats) -> Floats:
        return self.on_supergenes(z, self.loadings @ genes)


@parameters
class PathwayMethod(PathwayStep):
    """List this before a method among a class's bases, and that method learns on supergenes.

    nested: rebuild the supergenes inside each tuning fold. Without it, as in the paper, the tuning
        sees supergenes that have seen its held-out outcomes, and keeps too many.
    """

    nested: bool = True

    def learn_on_supergenes(self, training: Training) -> Learned:
        return super().learn(training)

    def learn(self, training: Training) -> Learned:
        if not training.genes.count:
            return self.learn_on_supergenes(training)
        builder = self.builder(training)
        learned = self.learn_on_supergenes(builder.nested if self.nested else builder.shortcut)
        inner, loadings, supergenes = learned.predictor, builder.whole.loadings, builder.whole.supergenes.values
        target, components = inner(training.z, supergenes), None
        if learned.loadings is not None and len(learned.loadings):
            target, components = learned.loadings[0] @ supergenes, learned.loadings @ loadings
        table = builder.ranked_sets(target, inner.beta if isinstance(inner, Linear) else None)
        return replace(
            learned,
            predictor=Linear(inner.gamma, inner.beta @ loadings)
            if isinstance(inner, Linear)
            else _Projected(loadings, inner),
            loadings=components,
            details={**learned.details, "pathways": table},
        )


_SHARED = ("clinical", "covariates", "clip", "standardize", "ties", "cv", "random_state")


@parameters
class PathwayModel(PathwayMethod, Method):
    """Any method on supergenes: `PathwayModel(make_method("ridge", clinical=...), gene_sets="sets.gmt")`.

    A shared parameter that is left at None here is the estimator's.
    """

    estimator: Any = field(kw_only=False)
    clip: Any = None
    standardize: Any = None
    ties: Any = None
    cv: Any = None
    random_state: Any = None

    def _method(self) -> Method:
        given = {name: value for name in _SHARED if (value := getattr(self, name)) is not None}
        return as_method(clone(self.estimator)).set_params(**given)

    def prepare(self, X: Any, y: Any, gene_map: Mapping[Any, str] | None = None) -> Prepared:
        return self._method().prepare(X, y, self.probe_map(as_table(X)))

    def learn_on_supergenes(self, training: Training) -> Learned:
        return self._method().learn(training)

    @property
    def seed(self) -> int:
        return self._method().seed

    @property
    def own_folds(self) -> bool:  # type: ignore[override]
        return self._method().own_folds

    @property
    def shrinks_clinical(self) -> bool:  # type: ignore[override]
        return self._method().shrinks_clinical
