"""Which columns of different cohorts measure the same gene."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.data.gene_sets.gene_ids import gene_keys
from coxbench.data.schema import Schema, among, single_genes
from coxbench.data.text.cells import texts
from coxbench.data.text.tables import read_table
from coxbench.errors import CoxbenchError, some

_PLACEHOLDER = re.compile(r"gene_\d+")  # SurvSet numbers the features that it has no names for


def placeholder_note(names: Iterable[object]) -> str:
    is_numbered = any(_PLACEHOLDER.fullmatch(str(name)) for name in names)
    return " Names such as gene_12 are placeholders: the source does not say which genes these are." * is_numbered


def genes_of(schema: Schema) -> pd.Series:
    """By column of expression, a key for its gene. With a gene map, a probe that it leaves out has none."""
    names = schema.expression.tolist()
    probes = single_genes(schema.gene_map) or dict(zip(names, map(str, names), strict=True))
    known = [name for name in names if name in probes and not _PLACEHOLDER.fullmatch(probes[name])]
    return pd.Series(gene_keys([probes[name] for name in known]), known, dtype=object)


def common_keys(schemas: Sequence[Schema]) -> list[pd.Series]:
    """For each cohort, by column, the key of a feature that all have: its name on one platform, or else its gene."""

    def shared(keys: list[pd.Series]) -> list[pd.Series]:
        common = set.intersection(*(set(own.tolist()) for own in keys))
        return [own[own.map(common.__contains__).astype(bool)] for own in keys]

    names = [pd.Series(schema.expression.tolist(), schema.expression, dtype=object) for schema in schemas]
    if all(set(own) == set(names[0]) for own in names):
        return names
    by_name = shared([own[[not _PLACEHOLDER.fullmatch(str(name)) for name in own]] for own in names])
    by_gene = shared(list(map(genes_of, schemas)))
    return by_gene if by_gene[0].nunique() > len(by_name[0]) else by_name


def by_key(X: pd.DataFrame, keys: pd.Series) -> pd.DataFrame:
    """Patients × keys, in their sorted order. A gene is the median of its probes."""
    table = X[keys.index].set_axis(keys.tolist(), axis=1)
    return table.sort_index(axis=1) if keys.is_unique else table.T.groupby(level=0).median().T


@dataclass(frozen=True)
class Platform:
    """The features that another cohort has, by their names and by their genes."""

    source: str
    names: pd.Index
    genes: pd.Index

    @classmethod
    def of(cls, source: str, schema: Schema) -> Platform:
        return cls(source, schema.expression, pd.Index(genes_of(schema)))

    @classmethod
    def read(cls, path: str) -> Platform:
        """From a list of genes, a table of probes and genes, or an expression table either way round."""
        table = read_table(path, numbers=True).frame
        labels = [table.columns, *(table.iloc[:, place] for place in range(min(3, table.shape[1])))]
        labels = [own for place, own in enumerate(labels) if place < 2 or own.dtype.kind != "f"]
        labels += [table.index] * (table.index.dtype.kind not in "iu")
        return cls.of(Path(path).name, Schema({}, pd.Index([name for own in labels for name in texts(own)]).unique()))

    def has(self, schema: Schema) -> NDArray[np.bool_]:
        """For each column of expression."""
        genes = genes_of(schema).reindex(schema.expression)
        found = among(schema.expression, self.names) | among(pd.Index(genes), self.genes)
        if not found.any():
            raise CoxbenchError(
                f"None of the genes ({some(schema.expression, 3)}) is in {self.source}. "
                "If they are probes, give dataset.gene_map."
            )
        return found

    def note(self, kept: NDArray[np.bool_]) -> str:
        return f"Kept the {kept.sum():,} of {len(kept):,} genes that {self.source} has too."
