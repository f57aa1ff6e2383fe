"""Where the signal is: the genes and gene sets that stand out from the same draws."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from coxbench.cox.algebra import Floats
from coxbench.data.gene_sets.collections import Match
from coxbench.evidence.features import Singles

_STRONG = 4.0  # a squared score that chance gives one gene in twenty
_POOLED_DRAWS = 200  # times the genes, these make enough null scores
_SET_DRAWS = 2000


class Discoveries:
    """Collects the draws' squared scores. `gene_of` gives each feature's position among the matched ids, or −1."""

    def __init__(self, observed: Singles, matches: dict[str, Match], gene_of: np.ndarray) -> None:
        self._observed, self._matches = observed[0], matches
        self._largest: list[Singles] = []
        self._strong: list[Singles] = []
        self._pooled = 0
        self._members = {source: _membership(match, gene_of) for source, match in matches.items()}
        self._set_sums = {source: [members @ observed.T] for source, members in self._members.items()}

    def add(self, squares: Singles) -> None:
        for source, members in self._members.items() if sum(map(len, self._largest)) < _SET_DRAWS else ():
            self._set_sums[source].append(members @ squares.T)
        self._largest.append(squares.max(axis=1))
        if self._pooled < _POOLED_DRAWS or self._pooled * len(self._observed) < 1e6:
            self._strong.append(squares[squares > _STRONG])
            self._pooled += len(squares)

    def genes(self, names: pd.Index, signs: Floats) -> pd.DataFrame:
        """`p_family` is Westfall and Young's. `q` is Benjamini and Hochberg's, on the pooled null scores."""
        order = np.argsort(-self._observed, kind="stable")
        squares, null = self._observed[order].astype(float), np.sort(np.concatenate(self._strong))
        p_family = _share_above(np.concatenate(self._largest), squares)
        by_chance = (len(null) - np.searchsorted(null, squares) + 1) / self._pooled
        rates = np.where(squares > _STRONG, by_chance / np.arange(1, len(order) + 1), 1).clip(max=1)
        q = np.minimum.accumulate(rates[::-1])[::-1]
        return pd.DataFrame({"gene": names[order], "z": signs[order] * np.sqrt(squares), "p_family": p_family, "q": q})

    def gene_sets(self) -> pd.DataFrame:
        """A set's statistic is its genes' summed squares, on a log scale and standardised by the draws."""
        columns = ["collection", "set", "description", "size", "z", "p_family"]
        tables = []
        for source, match in self._matches.items():
            logs = np.log(np.concatenate(self._set_sums[source], axis=1) + 1e-6)
            z = (logs - logs.mean(axis=1, keepdims=True)) / (logs.std(axis=1, keepdims=True) + 1e-12)
            p_family, sizes = _share_above(z[:, 1:].max(axis=0), z[:, 0]), list(map(len, match.members))
            table = dict(
                zip(
                    columns,
                    (source, match.names, match.descriptions, sizes, z[:, 0].astype(float), p_family),
                    strict=True,
                )
            )
            tables.append(pd.DataFrame(table).sort_values("z", ascending=False))
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def _share_above(draws: np.ndarray, values: np.ndarray) -> Floats:
    return (len(draws) - np.searchsorted(np.sort(draws), values) + 1) / (len(draws) + 1)


def _membership(match: Match, gene_of: np.ndarray) -> csr_array:
    """Sets × features. The probes of a gene share its weight."""
    genes, features = np.concatenate(match.members), np.flatnonzero(gene_of >= 0)
    starts = np.cumsum([0, *map(len, match.members)])
    sets = csr_array((np.ones(len(genes), np.float32), genes, starts), (len(match.members), len(match.symbols)))
    shares = 1 / np.bincount(gene_of[features])[gene_of[features]].astype(np.float32)
    return sets @ csr_array((shares, (gene_of[features], features)), (len(match.symbols), len(gene_of)))
