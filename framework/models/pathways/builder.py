"""A training set's gene sets, and their supergenes on any of its rows."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import matmul

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from coxbench.cox.algebra import Floats, Indices
from coxbench.cox.fold import Fold
from coxbench.cox.genes import Genes, RemadeGenes
from coxbench.cox.solvers.supergenes import supergene_loadings
from coxbench.cox.solvers.supervised import HELD_OUT_FOLDS, REPEATS, HeldOut
from coxbench.data.gene_sets.collections import GeneSets
from coxbench.models.pathways.clusters import cluster_genes
from coxbench.models.preparation import standardise
from coxbench.models.sharing import shared
from coxbench.models.training import Training

SMALLEST_SET = 5


@dataclass(frozen=True)
class Projection:
    """From scaled genes to standardised supergenes."""

    loadings: csr_array
    supergenes: Genes


class SupergeneBuilder:
    def __init__(
        self, training: Training, gene_sets: GeneSets, screen_genes: bool, clusters: bool, shuffle: bool, seed: int
    ) -> None:
        self._training, self._screen_genes, self._seed = training, screen_genes, seed
        self.match = match = gene_sets.match(training.gene_names, min_size=SMALLEST_SET)
        self.names, self.descriptions = list(match.names), list(match.descriptions)
        self.members: list[Indices] = list(match.members)
        # What is random goes by name, so that the order of the columns changes nothing.
        by_name = np.argsort(np.asarray(training.gene_names, dtype=str))
        is_unassigned = np.isin(by_name, match.unassigned)
        if shuffle:
            assigned, relabel = by_name[~is_unassigned], np.arange(len(by_name))
            relabel[assigned] = np.random.default_rng(seed).permutation(assigned)
            self.members = [relabel[genes] for genes in self.members]
            self.descriptions = ["random genes"] * len(self.names)
        if clusters and is_unassigned.any():
            self._add_clusters(by_name[is_unassigned])

    def _add_clusters(self, unassigned: Indices) -> None:
        genes, seed = self._training.genes, self._seed
        labels = shared(
            lambda: cluster_genes(genes.values[unassigned], seed), (genes,), ("clusters", unassigned.tobytes(), seed)
        )
        for number, label in enumerate(np.unique(labels), start=1):
            self.names.append(f"cluster {number}")
            self.descriptions.append("co-expressed genes that are in no set")
            self.members.append(unassigned[labels == label])

    def project(self, rows: Indices) -> Projection:
        """Learn the loadings on `rows` alone, and apply them to every training patient."""
        training, halves = self._training, []
        if self._screen_genes:
            for kept, held_out in training.pairs(HELD_OUT_FOLDS, self._seed, REPEATS, within=rows):
                half = Fold(training.risk_sets(kept), training.z, training.genes)
                halves.append((half, HeldOut(training.risk_sets(held_out, "efron"), training.z)))
        loadings = supergene_loadings(training.fold(rows), self.members, halves)
        values = training.genes.values
        loadings.data /= np.repeat(standardise(loadings @ values), np.diff(loadings.indptr))
        return Projection(loadings, RemadeGenes(partial(matmul, loadings, values), len(self.members), values.shape[1]))

    @cached_property
    def whole(self) -> Projection:
        return self.project(self._training.whole.rows)

    @cached_property
    def nested(self) -> Training:
        return replace(self.shortcut, rebuild=self._supergenes_of)

    def _supergenes_of(self, rows: Indices) -> Genes:
        self.whole.supergenes.release()  # a projection needs the room
        return self.project(rows).supergenes

    @cached_property
    def shortcut(self) -> Training:
        """Its folds share supergenes that have seen every training outcome."""
        supergenes, names = self.whole.supergenes, pd.Index(self.names)
        return replace(self._training, genes=supergenes, gene_names=names, gene_scales=np.ones(len(names)))

    def ranked_sets(self, target: Floats, weights: Floats | None) -> pd.DataFrame:
        """The sets by their supergene's absolute correlation with `target`."""
        loadings, supergenes, target = self.whole.loadings, self.whole.supergenes.values, target - target.mean()
        correlation = supergenes @ target / (len(target) * max(target.std(), 1e-300))
        ranks = (np.argsort(self._training.whole.ranking) + 1).tolist()
        selected = [
            sorted(genes.tolist(), key=ranks.__getitem__) for genes in np.split(loadings.indices, loadings.indptr[1:-1])
        ]
        symbols = list(self.match.symbols)
        table = pd.DataFrame(
            {
                "set": self.names,
                "description": self.descriptions,
                "correlation": correlation,
                "weight": np.nan if weights is None else weights,
                "size": [len(genes) for genes in self.members],
                "n_selected": np.diff(loadings.indptr),
                "genes": [", ".join([symbols[gene] for gene in genes]) for genes in selected],
                "univariate_ranks": [", ".join([str(ranks[gene]) for gene in genes]) for genes in selected],
                "is_cluster": np.arange(len(self.names)) >= len(self.match.names),
            }
        )
        return table.iloc[np.argsort(-np.abs(correlation), kind="stable")].reset_index(drop=True)
