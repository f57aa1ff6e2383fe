"""The one wrapper that puts the pathway step before a method."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from os import PathLike
from typing import Any, ClassVar, Self

from scipy.sparse import csr_array
from sklearn.base import clone

from coxbench.citations import CHEN_AND_WANG, SHORTCUT
from coxbench.cox.algebra import Floats
from coxbench.data.cohort import Cohort
from coxbench.data.gene_sets import GeneSets, load_gene_sets
from coxbench.data.schema import EXPRESSION, GENE_MAP, Reminder, Schema, single_genes
from coxbench.errors import CoxbenchError
from coxbench.models.factory import as_method
from coxbench.models.fitted import Learned, Linear, Predictor
from coxbench.models.inputs import Prepared
from coxbench.models.method import Method
from coxbench.models.parameters import STEP_OPTIONS, changed_parameters, check_switches, parameters
from coxbench.models.pathways.builder import SupergeneBuilder
from coxbench.models.preparation import as_table
from coxbench.models.sharing import shared
from coxbench.models.training import Training
from coxbench.models.traits import Traits
from coxbench.models.wrapper import Wrapper

_ABLATIONS = {"shuffle": True, "screen_genes": False, "clusters": False}


_say_once = cache(logging.getLogger("coxbench").info)


@dataclass(frozen=True)
class _Projected:
    loadings: csr_array
    on_supergenes: Predictor

    def __call__(self, z: Floats, genes: Floats) -> Floats:
        return self.on_supergenes(z, self.loadings @ genes)


@parameters
class PathwayModel(Wrapper):
    """Any method on supergenes, one for each gene set (Chen and Wang 2009).

    A shared parameter that is left at None here is the estimator's. A subclass with a `preset` needs no estimator.

    Parameters
    ----------
    estimator : method or estimator
    gene_sets : "go_bp", a GMT file, or a mapping from set to genes
    gene_map : mapping, optional
        Probe to gene; by default the schema's. A gene is the median of its probes.
    screen_genes : bool, default: True
        Give each set its own threshold. Otherwise a supergene is the set's plain first component.
    clusters : bool, default: True
        Add k-means clusters of the genes that are in no set.
    shuffle : bool, default: False
        A control that fills the sets with random genes, and keeps their sizes and overlaps.
    nested : bool, default: True
        Rebuild the supergenes inside each tuning fold. Without it, as in the paper, the tuning sees supergenes
        that have seen its held-out outcomes, and keeps too many.
    """

    estimator: Any = field(default=None, kw_only=False)
    gene_sets: str | PathLike[str] | Mapping[str, Sequence[str]] | GeneSets = "go_bp"
    gene_map: Mapping[Any, str] | None = None
    screen_genes: bool = True
    clusters: bool = True
    shuffle: bool = False
    nested: bool = True
    clip: Any = None
    standardize: Any = None
    ties: Any = None
    cv: Any = None
    random_state: Any = None

    preset: ClassVar[type[Method] | None] = None

    @property
    def inner(self) -> Any:
        return self.preset() if self.estimator is None and self.preset else self.estimator

    @property
    def on_genes(self) -> Method:
        """The estimator, with the shared parameters that are set here."""
        given = {name: value for name in Method().get_params() if (value := getattr(self, name)) is not None}
        return as_method(clone(self.inner)).set_params(**given)

    @property
    def step(self) -> dict[str, Any]:
        """The options of the pathway step that differ from their defaults."""
        return {name: value for name, value in changed_parameters(self).items() if name in STEP_OPTIONS}

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        inner = as_method(self.inner).traits
        citations = (*inner.citations, CHEN_AND_WANG, *[SHORTCUT] * (not self.nested))
        return replace(inner, pathways=True, ablations={**inner.ablations, **_ABLATIONS}, citations=citations)

    def settings(self) -> dict[str, Any]:
        if self.preset:
            return dict(sorted((self.on_genes.settings() | self.step).items()))
        step = {f"pathways.{name}": value for name, value in self.step.items() if name != "gene_sets"}
        return self.on_genes.settings() | {"pathways": self.gene_sets} | step

    @property
    def uses_optuna(self) -> bool:
        return self.on_genes.uses_optuna

    @property
    def core(self) -> Any:
        return self if self.preset else self.on_genes.core

    @property
    def seed(self) -> int:
        return self.on_genes.seed

    def seeded(self, seed: int, folds: Callable[[int], Any] | None = None) -> Self:
        method = self.on_genes.seeded(seed, folds)
        return self.set_params(cv=method.cv, random_state=method.random_state)

    def check_settings(self) -> None:
        check_switches(self)
        self._refuse_gene_settings()
        self.on_genes.check_settings()

    def _refuse_gene_settings(self) -> None:
        for name in (name for name in self.traits.of_genes if self.get_params()[name] is not None):
            raise CoxbenchError(f"{name} is about single genes, so it cannot go with the pathway step.")

    def bound_to(self, cohort: Cohort) -> Self:
        return self.set_params(gene_sets=load_gene_sets(self.gene_sets))

    def match(self, schema: Schema) -> str:
        if self.on_genes.blocks is not None and list(schema.chosen_blocks(self.on_genes.blocks)) != [EXPRESSION]:
            raise CoxbenchError("A pathway model takes only the expression block. Leave out method.blocks.")
        probes = single_genes(schema.gene_map if self.gene_map is None else self.gene_map)
        genes = schema.expression if probes is None else schema.expression.map(probes).dropna().unique()
        return super().match(schema) or load_gene_sets(self.gene_sets).match(genes).summary

    def prepare(self, X: Any, y: Any, probes: Any = None) -> Prepared:
        self._refuse_gene_settings()

        def usable_probes(schema: Schema) -> Mapping[Any, str] | None:
            given = schema.gene_map if self.gene_map is None else self.gene_map
            if given is None:
                Reminder.on(as_table(X)).refuse_without(GENE_MAP)
            return single_genes(given)

        return self.on_genes.prepare(X, y, usable_probes)

    def builder(self, training: Training) -> SupergeneBuilder:
        settings = (load_gene_sets(self.gene_sets), self.screen_genes, self.clusters, self.shuffle, self.seed)
        builder = shared(lambda: SupergeneBuilder(training, *settings), (training,), settings)
        _say_once(builder.match.summary)
        return builder

    def learn(self, training: Training) -> Learned:
        if not training.genes.count:
            return self.on_genes.learn(training)
        builder = self.builder(training)
        learned = self.on_genes.learn(builder.nested if self.nested else builder.shortcut)
        inner, loadings, supergenes = learned.predictor, builder.whole.loadings, builder.whole.supergenes.values
        target, components = inner(training.z, supergenes), None
        if learned.loadings is not None and len(learned.loadings):
            target, components = learned.loadings[0] @ supergenes, learned.loadings @ loadings
        linear = inner if isinstance(inner, Linear) else None
        return replace(
            learned,
            predictor=Linear(linear.gamma, linear.beta @ loadings) if linear else _Projected(loadings, inner),
            loadings=components,
            pathways=builder.ranked_sets(target, linear.beta if linear else None),
        )
