"""The genes as a Bayesian fit sees them: in blocks, each gene with its share of its block's variance."""

from collections.abc import Callable, Mapping
from functools import reduce
from operator import iadd

import numpy as np

from coxbench.cox.algebra import Floats, Indices, scatter
from coxbench.cox.bayes.priors import gene_shares
from coxbench.cox.genes import Genes, gram_of, root_of

_GENES_AT_ONCE = 4000


class GeneBlocks:
    """The genes with their priors. `blocks` gives each block's positions, and `scales` what divided each gene.

    borrowed: sources × patients, risk scores from elsewhere.
    share: a gene's part of its block's variance. `divisor` is its own variance, and infinite if it is constant.
    """

    def __init__(
        self, genes: Genes, scales: Floats, blocks: Mapping[str, Indices], borrowed: Floats | None = None
    ) -> None:
        self.borrowed = genes.values[:0] if borrowed is None else borrowed
        self.values, (self.share, variance) = genes.values, np.zeros((2, genes.count))
        self._grams: dict[str, Floats] = {}
        self.blocks: dict[str, Indices] = {}
        for name, rows in blocks.items():
            own = genes.values if len(rows) == genes.count else genes.values[rows]
            self.share[rows], variance[rows] = gene_shares(own, scales[rows])
            self.blocks |= {name: rows} if variance[rows].any() else {}
        self.divisor: Floats = np.where(variance > 0, variance, np.inf)
        self._factors = np.sqrt(self.share / self.divisor)

    def _gram(self, name: str) -> Floats:
        if name not in self._grams:
            parts = np.array_split(self.blocks[name], 1 + len(self.blocks[name]) // _GENES_AT_ONCE)
            scaled = (self._factors[rows, None] * self.values[rows] for rows in parts)
            self._grams[name] = reduce(iadd, map(gram_of, scaled))
        return self._grams[name]

    def variables(self, amounts: Mapping[str, float]) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Variables whose N(0, 1) effects give each block its amount of variance, and the way back to gene weights."""
        factors = np.zeros(len(self.share))
        for name, amount in amounts.items():
            factors[self.blocks[name]] = amount**0.5 * self._factors[self.blocks[name]]
        if len(used := np.flatnonzero(factors)) <= self.values.shape[1]:
            return factors[used, None] * self.values[used], lambda coef: factors * scatter(used, coef, len(factors))
        root, by_patient = root_of(reduce(iadd, (amount * self._gram(name) for name, amount in amounts.items())))
        return root, lambda coef: factors**2 * (self.values @ by_patient(coef))
