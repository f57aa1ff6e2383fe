"""A prepared training set, which hands out its folds."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from coxbench.cox.algebra import Floats, Indices
from coxbench.cox.fold import Fold
from coxbench.cox.genes import Genes
from coxbench.cox.likelihood import RiskSets, risk_sets
from coxbench.data.outcome import Outcome, strata_of
from coxbench.errors import CoxbenchError
from coxbench.models.folds import IndexPair, stratified_folds


class Training:
    """`z` (clinical variables × patients, standardised), `genes` and the outcome `y`.

    Methods reach genes through `whole` and `fold(rows)`, so that the pathway step can give each fold its own.
    """

    def __init__(
        self,
        z: Floats,
        z_names: list[Any],
        genes: Genes,
        gene_names: Any,
        y: Outcome,
        ties: str,
        gene_scales: Floats | None = None,
    ) -> None:
        self.gene_scales = np.ones(genes.count) if gene_scales is None else gene_scales  # what each was divided by
        self.z, self.z_names, self.genes, self.gene_names = z, z_names, genes, gene_names
        self.y, self.ties, self.events = y, ties, int(y["event"].sum())
        strata = strata_of(y)
        self._strata = None if strata is None else np.unique(strata, return_inverse=True)[1]
        self._folds: dict[bytes, Fold] = {}

    def risk_sets(self, rows: Indices | None = None, ties: str | None = None) -> RiskSets:
        return risk_sets(self.y["time"], self.y["event"], self._strata, ties or self.ties, rows)

    @cached_property
    def whole(self) -> Fold:
        return Fold(self.risk_sets(), self.z, self.genes)

    def fold(self, rows: Indices) -> Fold:
        if (key := rows.tobytes()) not in self._folds:
            self._folds[key] = Fold(self.risk_sets(rows), self.z, self.genes_of(rows))
        return self._folds[key]

    def genes_of(self, rows: Indices) -> Genes:
        return self.genes

    def pairs(
        self, cv: int | Iterable[IndexPair], seed: int, repeats: int = 1, within: Indices | None = None
    ) -> list[IndexPair]:
        """The (training, held-out) positions that `cv` stands for, among all rows or those `within`."""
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
        try:
            positions = np.arange(len(self.y))
            pairs = [(positions[np.asarray(kept)], positions[np.asarray(held_out)]) for kept, held_out in cv]
        except (TypeError, ValueError, IndexError):
            pairs = []
        if not pairs:
            raise CoxbenchError("cv must be a number of folds, or a list of (training, held-out) row positions.")
        if not all(len(kept) for kept, _ in pairs):
            raise CoxbenchError("Cross-validation needs at least two groups of patients in the training set.")
        return pairs

    @cached_property
    def canonical_order(self) -> Indices:
        """Rows by outcome, then by profile, so that the folds ignore the order in which rows were given."""
        values = self.genes.values
        profile = np.einsum("ij,ij->j", values, values).astype(np.float32)
        return np.lexsort((*self.z.astype(np.float32), profile, self.y["event"], self.y["time"]))
