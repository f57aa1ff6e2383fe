"""A prepared training set, which hands out its folds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.metadata_routing import get_routing_for_object

from coxbench.cox.algebra import Floats, Indices
from coxbench.cox.fold import Fold
from coxbench.cox.genes import Genes
from coxbench.cox.risk_sets import RiskSets, risk_sets
from coxbench.data.outcome import Outcome, entries_of, groups_of, strata_of
from coxbench.data.schema import EXPRESSION, Schema, among
from coxbench.errors import CoxbenchError
from coxbench.models.clinical.encoding import TermRows
from coxbench.models.folds import IndexPair, stratified_folds


@dataclass(eq=False, repr=False)
class Training:
    """What a method learns from. Variables are in rows, and patients in columns.

    z, z_names, terms: the standardised clinical variables, their names, and the rows of each term.
    genes, gene_names, gene_scales: the scaled genes, their names, and what each was divided by.
    schema: the roles of the columns that they came from.
    rebuild: where the genes have seen the outcome, as supergenes have, builds them anew from a fold's rows.
        So methods reach genes through `whole` and `fold(rows)`.
    """

    z: Floats
    z_names: list[Any]
    terms: list[TermRows]
    genes: Genes
    gene_names: pd.Index
    gene_scales: Floats
    y: Outcome
    ties: str
    schema: Schema
    rebuild: Callable[[Indices], Genes] | None = None

    def __post_init__(self) -> None:
        self.events, strata = int(self.y["event"].sum()), strata_of(self.y)
        self._strata = None if strata is None else np.unique(strata, return_inverse=True)[1]
        self._folds: dict[bytes, Fold] = {}
        self._block_genes: dict[str, Genes] = {}
        self._parent: Training | None = None  # whose folds have the same rows and clinical fits

    @cached_property
    def blocks(self) -> dict[str, Indices]:
        """The genes of each omics block that has any."""
        further = {name: among(self.gene_names, columns) for name, columns in self.schema.blocks.items()}
        masks = {EXPRESSION: ~np.any([np.zeros(self.genes.count, bool), *further.values()], axis=0), **further}
        return {name: np.flatnonzero(mask) for name, mask in masks.items() if mask.any()}

    def of_blocks(self, factors: Mapping[str, float]) -> tuple[Training, Indices]:
        """With only these blocks, each under its own penalty factor, and the positions of their genes."""
        names = [name for name in self.blocks if name in factors]
        kept = np.concatenate([self.blocks[name] for name in names])
        values = self.genes.values[slice(kept[0], kept[-1] + 1) if (np.diff(kept) == 1).all() else kept]
        genes = self._block_genes.setdefault(names[0], Genes(values)) if len(names) == 1 else None
        genes = genes or Genes.joined(values, [(self.of_blocks({name: 1})[0].genes, factors[name]) for name in names])
        part = replace(self, genes=genes, gene_names=self.gene_names[kept], gene_scales=self.gene_scales[kept])
        part._parent = self
        return part, kept

    def risk_sets(self, rows: Indices | None = None, ties: str | None = None) -> RiskSets:
        return risk_sets(
            self.y["time"], self.y["event"], self._strata, ties or self.ties, rows, entry=entries_of(self.y)
        )

    @cached_property
    def whole(self) -> Fold:
        if self._parent:
            return self._parent.whole.with_genes(self.genes)
        return Fold(self.risk_sets(), self.z, self.genes)

    def fold(self, rows: Indices) -> Fold:
        if self._parent:
            return self._parent.fold(rows).with_genes(self.genes)
        if (key := rows.tobytes()) not in self._folds:
            self._folds[key] = Fold(self.risk_sets(rows), self.z, self.rebuild(rows) if self.rebuild else self.genes)
        return self._folds[key]

    def pairs(self, cv: Any, seed: int, repeats: int = 1, within: Indices | None = None) -> list[IndexPair]:
        """The (training, held-out) positions that `cv` stands for, among all rows or those `within`."""
        if hasattr(cv, "get_n_splits"):  # scikit-learn's splitters, which stratify by the event
            takes_groups = get_routing_for_object(cv).consumes("split", ["groups"])
            if takes_groups and groups_of(self.y) is None:
                raise CoxbenchError(
                    f"{type(cv).__name__} needs groups: give them to make_outcome, or in dataset.group."
                )
            groups = {"groups": groups_of(self.y)} if takes_groups else {}
            return self._checked(list(cv.split(self.z.T, self.y["event"], **groups)))
        if not isinstance(cv, int | np.integer):
            return self._checked(cv)
        if cv < 2:
            raise CoxbenchError(f"cv={cv} is too few folds. Use at least 2.")
        rows = self.canonical_order
        rows = rows if within is None else rows[np.isin(rows, within)]
        random = np.random.default_rng(seed)
        pairs = [pair for _ in range(repeats) for pair in stratified_folds(self.y[rows], int(cv), random)]
        return self._checked((np.sort(rows[kept]), np.sort(rows[held_out])) for kept, held_out in pairs)

    def _checked(self, cv: Any) -> list[IndexPair]:
        positions: Indices = np.arange(len(self.y))
        try:
            pairs = [(positions[np.asarray(kept)], positions[np.asarray(held_out)]) for kept, held_out in cv]
        except TypeError, ValueError, IndexError:
            pairs = []
        if not pairs:
            raise CoxbenchError(
                "cv must be a number of folds, a splitter, or a list of (training, held-out) row positions."
            )
        if not all(len(kept) for kept, _ in pairs):
            raise CoxbenchError("Cross-validation needs at least two groups of patients in the training set.")
        return pairs

    @cached_property
    def canonical_order(self) -> Indices:
        """Rows by outcome, then by profile, so that the folds ignore the order in which rows were given."""
        values = self.genes.values
        profile = np.einsum("ij,ij->j", values, values).astype(np.float32)
        return np.lexsort((*self.z.astype(np.float32), profile, self.y["event"], self.y["time"]))
